"""A stage's state and its logs."""

import time
from collections.abc import Iterator
from typing import Any, Final

from morpheus_cli.client.target import STACKS, Target
from morpheus_cli.operations.versions import live_version, stray_lambdas
from morpheus_llm import loop

POLL_SECONDS = 2
_LATE_MS = 30_000  # a line can reach CloudWatch this long after a later one


def status(target: Target) -> dict[str, Any]:
    deployed = target.output("RuntimeVersion")
    live = loop.in_thread(live_version, target)
    strays = loop.in_thread(stray_lambdas, target)
    names = target.settings.all_secrets
    secrets = {name: loop.in_thread(target.has_secret, name) for name in names}
    pages = target.aws.cloudwatch.get_paginator("describe_alarms")
    prefixes = tuple(f"{target.settings.stack_name(stack)}-" for stack in STACKS)
    firing = pages.paginate(StateValue="ALARM").search("MetricAlarms[].AlarmName")
    return {
        "stage": target.name,
        "region": target.settings.region,
        "stacks": {name: stack and stack["StackStatus"] for name, stack in target.stacks.items()},
        "deployed_version": deployed,
        "live_version": live.result(),
        "stray_lambdas": [*strays.result()],
        "unset_secrets": [name for name, is_set in secrets.items() if not is_set.result()],
        "alarms": [name for name in firing if name.startswith(prefixes)],
        "dead_letters": sum(
            _length(target, url) for url in target.outputs_ending("DeadLetterQueueUrl").values()
        ),
        "outputs": target.outputs,
    }


def _length(target: Target, queue_url: str) -> int:
    name: Final = "ApproximateNumberOfMessages"
    found = target.aws.sqs.get_queue_attributes(QueueUrl=queue_url, AttributeNames=[name])
    return int(found["Attributes"][name])


def log_groups(target: Target) -> dict[str, list[str]]:
    """By source. Both runtimes' are found by name, since a stack that failed has no outputs."""
    groups = {
        key.removesuffix("LogGroup").lower(): [group]
        for key, group in target.outputs.items()
        if key.endswith("LogGroup") and key != "WebRuntimeLogGroup"
    }
    pages = target.aws.logs.get_paginator("describe_log_groups")
    groups["runtime"] = [
        name
        for prefix in target.settings.log_prefixes
        for name in pages.paginate(logGroupNamePrefix=prefix).search("logGroups[].logGroupName")
    ]
    if not any(groups.values()):
        target.output("RuntimeLogGroup")  # fails, since the stage is not deployed
    return groups


def log_lines(
    target: Target, groups: dict[str, list[str]], since_seconds: float, follow: bool
) -> Iterator[dict[str, Any]]:
    """Each line once, oldest first within each poll. Metric records are left out."""
    pages = target.aws.logs.get_paginator("filter_log_events")
    start = int((time.time() - since_seconds) * 1000)
    seen: set[tuple[str, str]] = set()
    while True:
        polled_at = int(time.time() * 1000)
        events = {
            (source, event.get("eventId") or str(event)): event  # the emulator gives some no id
            for source, names in groups.items()
            for group in names
            for event in pages.paginate(logGroupName=group, startTime=start).search("events[]")
        }
        for key, event in sorted(events.items(), key=lambda item: item[1]["timestamp"]):
            if key not in seen and not event["message"].startswith('{"_aws"'):
                yield {
                    "at": event["timestamp"],
                    "source": key[0],
                    "line": event["message"].rstrip(),
                }
        if not follow:
            return
        seen, start = set(events), max(start, polled_at - _LATE_MS)
        time.sleep(POLL_SECONDS)
