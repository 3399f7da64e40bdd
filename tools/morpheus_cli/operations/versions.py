"""Which version of the runtime, and of each Lambda, callers get, and how to change that."""

import signal
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError
from pydantic import ValidationError

from morpheus_cdk.release import NEWEST, NONE, RUNTIME, STACKS, ReleaseContents, part_of
from morpheus_cdk.settings.stage import ENDPOINT
from morpheus_cli.client.target import Target
from morpheus_llm.aws.errors import for_operator
from morpheus_llm.errors import MorpheusError

type Versions = dict[str, str]  # by part: the runtime, and each Lambda

_MOVE_SECONDS = 1800
_POLL_SECONDS = 1


def live_version(target: Target) -> str | None:
    """The runtime's. None until a first version has been promoted."""
    if "RuntimeId" not in target.outputs:
        return None
    try:
        return version_on(target, ENDPOINT)
    except target.aws.agentcore_control.exceptions.ResourceNotFoundException:
        return None


def version_on(target: Target, endpoint: str) -> str | None:
    version: str | None = _endpoint(target, endpoint).get("liveVersion")
    return version


def describe_version(target: Target, version: str) -> tuple[Any, ReleaseContents | None]:
    """AgentCore's record of a version, and what it holds. None for one from before the gate."""
    found = target.aws.agentcore_control.get_agent_runtime(
        agentRuntimeId=target.output("RuntimeId"), agentRuntimeVersion=version
    )
    if not found.get("description"):
        return found, None
    try:
        return found, ReleaseContents.model_validate_json(found["description"])
    except ValidationError:
        message = f"Version {version} was made by hand, or by a newer Morpheus. Upgrade to read it."
        raise MorpheusError("not_configured", message) from None


def live_versions(target: Target) -> Versions:
    """What callers reach, by part. A Lambda from before versions is on its newest code."""
    chosen = dict.fromkeys(target.outputs_ending("FunctionName") if target.outputs else (), NEWEST)
    chosen |= parameter_values(target)
    chosen[RUNTIME] = live_version(target) or NONE
    newest = newest_versions(target)
    return {
        part: newest.get(part, value) if value == NEWEST else value
        for part, value in chosen.items()
        if value != NONE
    }


def parameter_values(target: Target) -> dict[str, str]:
    """By part. Each is a number, `newest` or `none`."""
    return {part: value for s in STACKS for part, (_, value) in _parameters_of(target, s).items()}


def newest_versions(target: Target) -> Versions:
    return {part: target.output(f"{part}Version") for part in parameter_values(target)}


def lambdas_of(target: Target, contents: ReleaseContents | None) -> dict[str, list[str]]:
    """Each Lambda's versions that hold this release's code, the oldest first. There may be none."""
    labels = contents.lambdas if contents else {}
    pages = target.aws.lambda_.get_paginator("list_versions_by_function")
    found = {}
    for part, function in target.outputs_ending("FunctionName").items():
        numbers = [
            each["Version"]
            for each in pages.paginate(FunctionName=function).search("Versions[]")
            if each.get("Description", "").partition(" ")[0] == labels.get(part)
            and each["Version"] != "$LATEST"  # which has the newest version's label too
        ]
        found[part] = sorted(numbers, key=int)
    return found


def stray_lambdas(target: Target) -> Versions:
    """Those that are not on the live runtime's release, each with the version that is."""
    live = live_versions(target)
    if RUNTIME not in live or not _parameters_of(target, "Enrichment"):
        return {}
    try:
        _, contents = describe_version(target, live[RUNTIME])
    except MorpheusError:  # it was made by hand, and `status` must still answer
        return {}
    fitting = lambdas_of(target, contents).items()
    return {part: found[-1] for part, found in fitting if found and live.get(part) not in found}


def make_live(target: Target, versions: Versions) -> None:
    """Both stacks' updates start at once, and CloudFormation ends them even if we are stopped.

    Sessions under way keep the version that they began on.
    """
    for name in STACKS:
        status = (target.stacks[name] or {}).get("StackStatus", "")
        if _parameters_of(target, name) and not status.endswith("_COMPLETE"):
            message = f"Nothing moved, because the {name} stack is {status}. Wait, or mend that."
            raise MorpheusError("unavailable", message)
    newest = newest_versions(target)
    before = parameter_values(target)
    wanted = {part: NEWEST if to == newest.get(part) else to for part, to in versions.items()}
    if problem := _set_parameters(target, wanted):
        undone = (
            "Some parts did move: see `morpheus status`." if _set_parameters(target, before) else ""
        )
        message = f"`live` did not move to version {versions[RUNTIME]}: {problem} {undone}"
        raise MorpheusError("unavailable", message.strip())
    point_endpoint(target, ENDPOINT, versions[RUNTIME])  # in case someone had moved it by hand


def point_endpoint(target: Target, endpoint: str, version: str) -> None:
    """Moves an endpoint directly, without CloudFormation. Returns once it serves `version`."""
    if version_on(target, endpoint) == version:
        return
    target.aws.agentcore_control.update_agent_runtime_endpoint(
        agentRuntimeId=target.output("RuntimeId"),
        endpointName=endpoint,
        agentRuntimeVersion=version,
    )
    give_up_at = time.monotonic() + _MOVE_SECONDS
    while True:
        found = _endpoint(target, endpoint)
        if (found["status"], found.get("liveVersion")) == ("READY", version):
            return
        if found["status"].endswith("FAILED") or time.monotonic() > give_up_at:
            reason = found.get("failureReason") or f"it is {found['status']}"
            raise MorpheusError(
                "unavailable", f"`{endpoint}` did not move to version {version}: {reason}"
            )
        time.sleep(_POLL_SECONDS)


def _parameters_of(target: Target, stack: str) -> dict[str, tuple[str, str]]:
    """Each part's parameter, and its value. An Enrichment stack that is turned off has none."""
    if stack == "Enrichment" and "ScorerFunctionName" not in target.outputs:
        return {}
    return {
        part: (each["ParameterKey"], each["ParameterValue"])
        for each in (target.stacks[stack] or {}).get("Parameters", [])
        if (part := part_of(each["ParameterKey"]))
    }


def _set_parameters(target: Target, wanted: Mapping[str, str]) -> str | None:
    """Set these parts' parameters, and wait. Returns what went wrong, if anything did."""
    with _uninterrupted():
        started, problems = _start_updates(target, wanted)
    give_up_at = time.monotonic() + _MOVE_SECONDS
    while True:
        target.refresh()
        statuses = {stack: target.stacks[stack]["StackStatus"] for stack in started}
        if not any(s.endswith("IN_PROGRESS") for s in statuses.values()):
            break
        if time.monotonic() > give_up_at:
            break
        time.sleep(_POLL_SECONDS)
    problems += [
        f"The {stack} stack is {status}; its events in CloudFormation say why."
        for stack, status in statuses.items()
        if status != "UPDATE_COMPLETE"
    ]
    return " ".join(problems) or None


def _start_updates(target: Target, wanted: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """The stacks whose updates began, and why the next one's did not."""
    started = []
    for stack in STACKS:
        changes = {
            name: wanted[part]
            for part, (name, value) in _parameters_of(target, stack).items()
            if wanted.get(part, value) != value
        }
        try:
            if changes:
                _update(target, target.stacks[stack], changes)
                started.append(stack)
        except (BotoCoreError, ClientError) as error:
            if "No updates are to be performed" not in str(error):
                return started, [for_operator(error).message]
    return started, []


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """A request to stop takes effect afterwards."""
    held: list[int] = []
    stops = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    before = {each: signal.signal(each, lambda number, _: held.append(number)) for each in stops}
    try:
        yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
        for number in held:
            signal.raise_signal(number)


def _update(target: Target, stack: Any, changes: Mapping[str, str]) -> None:
    names = [each["ParameterKey"] for each in stack["Parameters"]]
    target.aws.cloudformation.update_stack(
        StackName=stack["StackName"],
        UsePreviousTemplate=True,
        Parameters=[
            {"ParameterKey": name, "ParameterValue": changes[name]}
            if name in changes
            else {"ParameterKey": name, "UsePreviousValue": True}
            for name in names
        ],
        Capabilities=["CAPABILITY_NAMED_IAM", "CAPABILITY_AUTO_EXPAND"],
    )


def _endpoint(target: Target, name: str) -> Any:
    return target.aws.agentcore_control.get_agent_runtime_endpoint(
        agentRuntimeId=target.output("RuntimeId"), endpointName=name
    )
