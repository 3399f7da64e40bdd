"""Answering CloudFormation. It is the only module of ours that a one-file Lambda may import."""

import json
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def answering_cloudformation(event: dict[str, Any], physical_id: str) -> Iterator[None]:
    reply = {key: event[key] for key in ("StackId", "RequestId", "LogicalResourceId")}
    reply |= {"PhysicalResourceId": physical_id, "Status": "SUCCESS"}
    try:
        yield
    except Exception as error:  # CloudFormation waits for an answer, whatever happened
        reply |= {"Status": "FAILED", "Reason": str(error)[:1000]}
    body, headers = json.dumps(reply).encode(), {"Content-Type": ""}  # as the URL was signed
    request = urllib.request.Request(event["ResponseURL"], body, headers, method="PUT")
    urllib.request.urlopen(request, timeout=30).close()
