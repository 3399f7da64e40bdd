"""Records the AWS calls that each component makes in any test, as IAM would see them."""

import importlib
import inspect
import re
from contextlib import contextmanager
from functools import wraps
from typing import NamedTuple

import pytest
from botocore.client import BaseClient

ENTRY_POINTS = {
    "agentcore.server.app.answer": "Agents",
    "agentcore.server.app.record": "Agents",
    "agentcore.tools.shut_down": "Agents",
    "agentcore.voice.converse": "Agents",
    "enrichment.handlers.intake.process": "Intake",
    "enrichment.handlers.scorer.process": "Scorer",
    "enrichment.handlers.writer.process": "Writer",
    "morpheus_cdk.constructs.page_files.handler": "WebKeeper",
}
_ACTIONS = {
    "ConverseStream": "bedrock:InvokeModelWithResponseStream",
    "Converse": "bedrock:InvokeModel",
    "TransactWriteItems": "dynamodb:UpdateItem",  # `Table` puts nothing else in one
    "DeleteObjects": "s3:DeleteObject",
    "ListObjectsV2": "s3:ListBucket",
    "SendMessageBatch": "sqs:SendMessage",
}


class Call(NamedTuple):
    component: str
    action: str
    resource: str  # what it is in a stage, such as `table` or `secret/tavily`
    keys: tuple[str, ...] = ()  # the prefixes of the partition keys that it touches


CALLS: set[Call] = set()
_running: list[str] = []  # not a context variable, which worker threads would lose


def start_recording(patch: pytest.MonkeyPatch):
    make_call = BaseClient._make_api_call

    def recorded(client, operation, params):
        for component in _running[-1:]:
            CALLS.update(_calls(component, client, operation, params))
        return make_call(client, operation, params)

    patch.setattr(BaseClient, "_make_api_call", recorded)
    for path, component in ENTRY_POINTS.items():
        module, _, name = path.rpartition(".")
        entry = getattr(importlib.import_module(module), name)
        patch.setattr(path, _as_component(entry, component))


@contextmanager
def unrecorded():
    """For what a test does, as someone else, in the middle of a component's work."""
    interrupted, _running[:] = _running[:], []
    try:
        yield
    finally:
        _running[:] = interrupted


def _as_component(entry, component):
    @contextmanager
    def running():
        _running.append(component)
        try:
            yield
        finally:
            _running.remove(component)

    @wraps(entry)
    async def awaited(*args):
        with running():
            return await entry(*args)

    return awaited if inspect.iscoroutinefunction(entry) else running()(entry)


def _calls(component, client, operation, params):
    service = client.meta.service_model.signing_name
    action = _ACTIONS.get(operation, f"{service}:{operation}")
    keys = {key.partition("#")[0] for key in re.findall(r"'pk': {'S': '([^']*)", repr(params))}
    keys = set() if operation == "Scan" else keys  # its only key is where it starts
    yield Call(component, action, _resource(service, operation, params), tuple(sorted(keys)))
    if "guardrailConfig" in params:
        yield Call(component, "bedrock:ApplyGuardrail", "guardrail")
    # These services use the stage's key on the caller's behalf.
    if service in ("secretsmanager", "dynamodb") or "memoryId" in params:
        yield Call(component, "kms:Decrypt", f"key/{service}")
    if operation in ("PutSecretValue", "CreateEvent"):
        yield Call(component, "kms:GenerateDataKey", f"key/{service}")


def _resource(service, operation, params):
    match service, params:
        case "dynamodb", {"IndexName": index}:
            return f"table/index/{index}"
        case "dynamodb", _:
            return "table"
        case "secretsmanager", {"SecretId": arn}:
            named = re.search(r"hubspot-oauth|hubspot-webhook|hubspot|tavily", arn)
            return f"secret/{named[0]}" if named else "test's own"
        case "s3", {"Bucket": bucket}:
            (first, *_) = params.get("Delete", {}).get("Objects", [params])
            return f"bucket/{bucket}/{first.get('Key', '')}".rstrip("/")
        case "sqs", {"QueueUrl": url}:
            return f"queue/{url.rpartition('/')[2]}"
        case _, {"modelId": model}:
            return f"model/{model}"
        case _, {"guardrailIdentifier": _}:
            return "guardrail"
        case _, {"memoryId": _}:
            return "memory"
        case _, {"knowledgeBaseId": _}:
            return "knowledge-base"
        case _, {"browserIdentifier": name}:
            return f"browser/{name}"
        case _, {"codeInterpreterIdentifier": name}:
            return f"code-interpreter/{name}"
    return f"unknown to this recorder: {service} {operation}"
