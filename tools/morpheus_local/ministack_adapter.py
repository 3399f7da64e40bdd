"""Run ministack with the CloudFormation resource types that it lacks.

This script runs beside ministack's packages, where Morpheus cannot be imported. Every private name
of ministack's that we depend on is in these ministack_*.py files, so its version is pinned.
"""

import asyncio
import gc
import json
import os
import re
import runpy
import signal
import sys
import threading
import time
import urllib.request
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

type Json = dict[str, Any]
type Created = tuple[str, Json]  # the physical id, and what Fn::GetAtt can read

# Accepted and given ids, but nothing runs behind them. Values are their attributes.
INERT = {
    "AWS::Bedrock::Guardrail": ("GuardrailId", "GuardrailArn", "Version"),
    "AWS::Bedrock::GuardrailVersion": ("GuardrailId", "GuardrailArn", "Version"),
    "AWS::Bedrock::KnowledgeBase": ("KnowledgeBaseId", "KnowledgeBaseArn"),
    "AWS::Budgets::Budget": (),
    "AWS::CloudWatch::CompositeAlarm": ("Arn",),
    "AWS::IAM::OIDCProvider": ("Arn",),
    "AWS::Logs::Delivery": ("Arn", "DeliveryId"),
    "AWS::Logs::DeliveryDestination": ("Arn",),
    "AWS::Logs::DeliverySource": ("Arn",),
    "AWS::S3Vectors::Index": ("IndexArn",),
    "AWS::S3Vectors::VectorBucket": ("VectorBucketArn",),
    "AWS::XRay::TransactionSearchConfig": ("AccountId",),
}
REPLACED_BY = {
    "Memory": {"Name", "EncryptionKeyArn"},
    "Runtime": {"AgentRuntimeName", "CpuConfigurations"},
    "RuntimeEndpoint": {"AgentRuntimeId", "Name"},
    "ResourcePolicy": {"ResourceArn"},
}
BUSY = re.compile(rb"<StackStatus>(?!REVIEW)\w+_IN_PROGRESS<")
STRATEGY_KINDS = {"SEMANTIC": "facts", "USER_PREFERENCE": "preferences"}


def call_standin(service: str, member: str, **order: Any) -> None:
    """Call or set a member of one of our stand-ins."""
    body = json.dumps({"service": service, "member": member, "kwargs": {}, **order}).encode()
    with urllib.request.urlopen(os.environ["MORPHEUS_CONTROL_URL"], body, timeout=180) as reply:
        if error := json.load(reply).get("error"):
            raise ValueError(error)


def as_request(value: Any) -> Any:
    """CloudFormation's properties with the API's names. The keys of maps are data, and stay."""
    if isinstance(value, list):
        return [as_request(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key[0].lower() + key[1:]: item
        if key in ("EnvironmentVariables", "Tags")
        else as_request(item)
        for key, item in value.items()
    }


def agentcore(function: str, *args: Any) -> Json:
    from ministack.services import bedrock_agentcore

    args = tuple(json.dumps(as_request(arg)) if isinstance(arg, dict) else arg for arg in args)
    status, _, body = getattr(bedrock_agentcore, function)(*args)
    if status >= 400:
        raise ValueError(json.loads(body)["message"])
    return dict(json.loads(body))


def memory_attributes(reply: Json) -> Created:
    memory = reply["memory"]
    namespaces = {
        STRATEGY_KINDS[strategy["type"]]: template
        for strategy in memory["strategies"]
        for template in strategy["namespaceTemplates"] or strategy["namespaces"]
        if strategy["type"] in STRATEGY_KINDS
    }
    call_standin("memory", "create_memory", args=[memory["id"], namespaces])
    return memory["arn"], {"MemoryId": memory["id"], "MemoryArn": memory["arn"]}


def update_memory(arn: str, old: Json, new: Json, stack: str) -> Created:
    memory_id = arn.rpartition("/")[2]
    strategies = agentcore("_get_memory", memory_id, None)["memory"]["strategies"]
    changes = {
        "DeleteMemoryStrategies": [{"MemoryStrategyId": s["strategyId"]} for s in strategies],
        "AddMemoryStrategies": new.get("MemoryStrategies"),
    }
    reply = agentcore("_update_memory", memory_id, new | {"MemoryStrategies": changes})
    return memory_attributes(reply)


def delete_memory(arn: str, props: Json) -> None:
    call_standin(
        "memory", "delete_memory", args=[agentcore("_delete_memory", arn.split("/")[1])["memoryId"]]
    )


def put_runtime(props: Json, runtime_id: str | None = None) -> Created:
    optional: Json = {"AuthorizerConfiguration": None, "RequestHeaderConfiguration": None}
    protocol = {"ServerProtocol": props.get("ProtocolConfiguration", "HTTP")}
    request = optional | props | {"ProtocolConfiguration": protocol}
    if runtime_id:
        reply = agentcore("_update_agent_runtime", runtime_id, request)
    else:
        reply = agentcore("_create_agent_runtime", request)
    if props.get("PlatformVersion") == "V2":  # code that cannot start fails the stack
        try:
            call_standin("runtime", "snapshot", args=[reply["agentRuntimeArn"]])
        except ValueError:
            if not runtime_id:
                delete_runtime(reply["agentRuntimeId"], props)
            raise
    names = ("Id", "Arn", "Version")
    return reply["agentRuntimeId"], {f"AgentRuntime{n}": reply[f"agentRuntime{n}"] for n in names}


def delete_runtime(runtime_id: str, props: Json) -> None:
    agentcore("_delete_agent_runtime", runtime_id)
    call_standin("runtime", "stop", args=[runtime_id])


def endpoint_attributes(reply: Json) -> Created:
    arn = reply["agentRuntimeEndpointArn"]
    call_standin("runtime", "warm_up", args=[reply["agentRuntimeArn"], arn.rpartition("/")[2]])
    versions = dict.fromkeys(("LiveVersion", "TargetVersion"), reply["targetVersion"])
    return arn, {"AgentRuntimeEndpointArn": arn, "Id": arn.rpartition("/")[2], **versions}


def delete_endpoint(arn: str, props: Json) -> None:
    agentcore("_delete_agent_runtime_endpoint", props["AgentRuntimeId"], props["Name"])
    call_standin("runtime", "stop", args=[props["AgentRuntimeId"]])


def put_policy(props: Json) -> Created:
    agentcore("_put_resource_policy", props["ResourceArn"], props)
    call_standin("runtime", "set_policy", args=[props["ResourceArn"], props["Policy"]])
    return props["ResourceArn"], {}


def delete_policy(arn: str, props: Json) -> None:
    from ministack.services import bedrock_agentcore

    bedrock_agentcore._delete_resource_policy(arn)
    call_standin("runtime", "set_policy", args=[arn, "{}"])


AGENTCORE: dict[str, dict[str, Callable[..., Any]]] = {
    "Memory": {
        "create": lambda _, props, stack: memory_attributes(agentcore("_create_memory", props)),
        "update": update_memory,
        "delete": delete_memory,
    },
    "Runtime": {
        "create": lambda _, props, stack: put_runtime(props),
        "update": lambda runtime_id, old, new, stack: put_runtime(new, runtime_id),
        "delete": delete_runtime,
    },
    "RuntimeEndpoint": {
        "create": lambda _, props, stack: endpoint_attributes(
            agentcore("_create_agent_runtime_endpoint", props["AgentRuntimeId"], props)
        ),
        "update": lambda arn, old, new, stack: endpoint_attributes(
            agentcore("_update_agent_runtime_endpoint", new["AgentRuntimeId"], new["Name"], new)
        ),
        "delete": delete_endpoint,
    },
    "ResourcePolicy": {
        "create": lambda _, props, stack: put_policy(props),
        "update": lambda arn, old, new, stack: put_policy(new),
        "delete": delete_policy,
    },
}


def inert(attributes: tuple[str, ...]) -> Json:
    def describe(resource_id: str, *_: Any) -> Created:
        arn = f"arn:aws:local:::{resource_id}"
        values = {name: arn if name.endswith("Arn") else resource_id for name in attributes}
        return resource_id, values | {"Version": "1"}

    return {
        "create": lambda *_: describe(uuid.uuid4().hex[:10]),
        "update": describe,
        "delete": lambda *_: None,
    }


def guardrails_that_mask(stock: Json) -> Json:
    """The model stand-in has one guardrail: the one that was deployed last."""

    def configure(props: Json, created: Created) -> Created:
        policy = props.get("SensitiveInformationPolicyConfig", {})
        call_standin("model", "pii_entities", value=policy.get("PiiEntitiesConfig", []))
        return created

    return stock | {
        "create": lambda name, props, *_: configure(props, stock["create"]()),
        "update": lambda name, old, new, *_: configure(new, stock["update"](name)),
    }


def create_data_source(logical_id: str, props: Json, stack: str) -> Created:
    bucket_arn = props["DataSourceConfiguration"]["S3Configuration"]["BucketArn"]
    call_standin("knowledge_ingestion", "bucket", value=bucket_arn.rpartition(":")[2])
    source_id = uuid.uuid4().hex[:10]
    return source_id, {"DataSourceId": source_id}


def secrets_as_on_aws(stock: Json) -> Json:
    """On AWS a secret's Ref is its ARN, and one that is declared without a value has no version."""
    from ministack.services import secretsmanager

    def create(logical_id: str, props: Json, stack: str) -> Created:
        name, attributes = stock["create"](logical_id, props, stack)
        if not props.keys() & {"SecretString", "GenerateSecretString"}:
            secretsmanager._secrets[name]["Versions"].clear()
        return attributes["Arn"], attributes

    def update(arn: str, *rest: Any) -> Created:
        _, attributes = stock["update"](secretsmanager._resolve(arn)[0], *rest)
        return attributes["Arn"], attributes

    def delete(arn: str, props: Json) -> None:
        stock["delete"](secretsmanager._resolve(arn)[0], props)

    return stock | {"create": create, "update": update, "delete": delete}


def alarms_with_metric_math(stock: Json) -> Json:
    """ministack refuses them. Its alarms never fire, so any metric will do."""

    def simple(props: Json) -> Json:
        if "Metrics" not in props:
            return props
        return props | {"Metrics": None, "Namespace": "Local", "MetricName": "MetricMath"}

    return stock | {
        "create": lambda name, props, stack: stock["create"](name, simple(props), stack),
        "update": lambda name, old, new, *at: stock["update"](name, simple(old), simple(new), *at),
    }


def log_groups_as_on_aws(stock: Json) -> Json:
    """ministack would empty a group that exists already, where AWS refuses to declare it."""
    from ministack.services import cloudwatch_logs

    def create(logical_id: str, props: Json, stack: str) -> Any:
        if props.get("LogGroupName", "") in cloudwatch_logs._log_groups:
            raise ValueError(f"The log group {props['LogGroupName']} already exists.")
        return stock["create"](logical_id, props, stack)

    return stock | {"create": create}


def mappings_that_follow_an_alias(stock: Json) -> Json:
    """ministack would go on calling $LATEST after an update that names an alias."""
    from ministack.services import lambda_svc

    def update(mapping_id: str, old: Json, new: Json, stack: str) -> Created:
        mapping_id, attributes = stock["update"](mapping_id, old, new, stack)
        _, qualifier = lambda_svc._resolve_name_and_qualifier(new["FunctionName"])
        lambda_svc._esms[mapping_id]["Qualifier"] = qualifier
        return mapping_id, attributes

    return stock | {"update": update}


def mappings_that_start_their_worker(stock: Json) -> Json:
    """So that a queue's Lambda loads its code while the other stacks deploy."""
    from ministack.services import lambda_svc

    def create(logical_id: str, props: Json, stack: str) -> Any:
        created = stock["create"](logical_id, props, stack)
        name, qualifier = lambda_svc._resolve_name_and_qualifier(props["FunctionName"])
        if version := lambda_svc._get_func_record_for_qualifier(name, qualifier)[0]:
            # With a copy, since this marks the version as failed if its code cannot start.
            copy = version | {"config": {**version["config"]}}
            lambda_svc._snapstart_provision_version_async(name, copy)
        return created

    return stock | {"create": create}


def answering_once_the_stack_is_done(stock: Callable[..., Any]) -> Callable[..., Any]:
    """The CDK CLI sleeps for five seconds whenever it finds a stack busy, so it is kept waiting."""

    async def handle(method: str, path: str, headers: Json, body: bytes, query: Json) -> Any:
        from_cdk = "aws-cdk" in headers.get("user-agent", "")
        waits = from_cdk and b"Action=DescribeStacks&" in body and b"StackName=arn" in body
        give_up_at = time.monotonic() + 30 * waits
        while True:
            reply = await stock(method, path, headers, body, query)
            if time.monotonic() >= give_up_at or not BUSY.search(reply[2]):
                return reply
            await asyncio.sleep(0.1)

    return handle


def end_with_the_host() -> None:
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


def main() -> None:
    gc.set_threshold(100_000)  # imports make many objects, and little garbage
    packages = sys.argv.pop()
    sys.path.append(packages)  # and not PYTHONPATH, which Lambda functions would inherit
    from ministack import app
    from ministack.services import cloudformation
    from ministack.services.cloudformation import provisioners, stacks

    handlers = provisioners._RESOURCE_HANDLERS
    handlers |= {kind: inert(attributes) for kind, attributes in INERT.items()}
    handlers["AWS::Bedrock::DataSource"] = inert(("DataSourceId",)) | {"create": create_data_source}
    handlers["AWS::Bedrock::Guardrail"] = guardrails_that_mask(handlers["AWS::Bedrock::Guardrail"])
    secret, alarm = "AWS::SecretsManager::Secret", "AWS::CloudWatch::Alarm"
    handlers[alarm] = alarms_with_metric_math(handlers[alarm])
    handlers[secret] = secrets_as_on_aws(handlers[secret])
    handlers["AWS::Logs::LogGroup"] = log_groups_as_on_aws(handlers["AWS::Logs::LogGroup"])
    mapping = "AWS::Lambda::EventSourceMapping"
    handlers[mapping] = mappings_that_follow_an_alias(handlers[mapping])
    handlers[mapping] = mappings_that_start_their_worker(handlers[mapping])
    # Starting a runtime calls back into ministack, so it must not hold ministack's event loop.
    threaded, runtime = stacks._runs_on_worker_thread, "AWS::BedrockAgentCore::Runtime"
    stacks._runs_on_worker_thread = lambda kind: kind == runtime or threaded(kind)
    for name, handler in AGENTCORE.items():
        handlers[f"AWS::BedrockAgentCore::{name}"] = handler
        provisioners._REPLACING_PROPERTIES[f"AWS::BedrockAgentCore::{name}"] = REPLACED_BY[name]
    cloudformation.handle_request = answering_once_the_stack_is_done(cloudformation.handle_request)
    kept_in = Path(packages).with_name("lambda-packages")
    runpy.run_path(str(Path(__file__).with_name("ministack_packages.py")))["install"](kept_in)
    runpy.run_path(str(Path(__file__).with_name("ministack_cognito.py")))
    runpy.run_path(str(Path(__file__).with_name("ministack_site.py")))["install"](call_standin)
    threading.Thread(target=end_with_the_host, daemon=True).start()
    app.main()


if __name__ == "__main__":
    main()
