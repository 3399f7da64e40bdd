"""Custom metrics, written to the log in CloudWatch's embedded format."""

import json
import sys
import time
from collections.abc import Mapping
from enum import StrEnum

NAMESPACE = "Morpheus"
# Alarms read the stage's totals, and the dashboard each workflow's share.
DIMENSIONS = (("Stage",), ("Stage", "Workflow"))


class Metric(StrEnum):
    REQUESTS = "Requests"
    ERRORS = "Errors"
    THROTTLES = "Throttles"
    LATENCY_MS = "LatencyMs"
    TOKENS = "Tokens"
    COST_USD = "EstimatedCostUsd"
    TOOL_FAILURES = "ToolFailures"
    GRANT_DEAD = "HubSpotGrantDead"


def emit(stage: str, workflow: str, values: Mapping[Metric, float]) -> None:
    """Powertools writes one dimension set per line and shares state between threads."""
    directive = {
        "Namespace": NAMESPACE,
        "Dimensions": DIMENSIONS,
        "Metrics": [{"Name": metric} for metric in values],
    }
    header = {"Timestamp": int(time.time() * 1000), "CloudWatchMetrics": [directive]}
    named = {metric.value: value for metric, value in values.items()}
    record = {"_aws": header, "Stage": stage, "Workflow": workflow, **named}
    sys.stdout.write(json.dumps(record) + "\n")
    sys.stdout.flush()
