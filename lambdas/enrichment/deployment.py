"""The custom resource by which CloudFormation has the live version put its rubric in the table."""

import json
import os
import time
import urllib.request
from typing import Any

from enrichment.config import Config
from morpheus_llm.errors import MorpheusError
from morpheus_sales.sellers import rubric

_ATTEMPTS = 8


def publish_rubric(event: dict[str, Any], config: Config) -> dict[str, Any]:
    if event["RequestType"] != "Delete":
        _check_version(event["ResourceProperties"]["Version"])
    reply = {key: event[key] for key in ("StackId", "RequestId", "LogicalResourceId")}
    reply |= {"PhysicalResourceId": "rubric", "Status": "SUCCESS"}
    try:
        if event["RequestType"] != "Delete":
            _publish(rubric.as_text(config.settings), config)
    except Exception as error:  # CloudFormation waits for an answer, whatever happened
        reply |= {"Status": "FAILED", "Reason": str(error)[:1000]}
    body, headers = json.dumps(reply).encode(), {"Content-Type": ""}  # as the URL was signed
    request = urllib.request.Request(event["ResponseURL"], body, headers, method="PUT")
    urllib.request.urlopen(request, timeout=30).close()
    return reply


def _check_version(wanted: str) -> None:
    """An alias that has just moved may still reach the version before, which has its own rubric.

    CloudFormation calls asynchronously, so Lambda retries a call that raises, a minute later.
    """
    if (running := os.environ["AWS_LAMBDA_FUNCTION_VERSION"]) != wanted:
        raise MorpheusError("unavailable", f"Version {running} was asked for {wanted}'s rubric.")


def _publish(text: str, config: Config) -> None:
    """The role's policy is seconds old, and IAM may not have spread it yet."""
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            rubric.publish(config.store.table, text)
            return
        except MorpheusError:
            if attempt == _ATTEMPTS:
                raise
            time.sleep(attempt)
