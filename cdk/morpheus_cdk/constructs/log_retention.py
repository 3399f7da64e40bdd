"""A custom resource's Lambda, which sets retention and tags on log groups that a service makes.

It never deletes a group: a stack rolls back when its runtime cannot start, and the log says why.
"""

import time
from collections.abc import Callable
from typing import Any

import boto3
from botocore.exceptions import ClientError

from morpheus_cdk.constructs.custom_resource import answering_cloudformation

ATTEMPTS = 5


def handler(event: dict[str, Any], context: object) -> None:
    wanted = event["ResourceProperties"]
    with answering_cloudformation(event, wanted["Prefix"]):
        if event["RequestType"] != "Delete":
            apply(wanted)


def apply(wanted: dict[str, Any]) -> None:
    """Covers every group under the prefix, so also those that a failed deploy left."""
    logs = boto3.client("logs")
    for name in wanted["Groups"]:  # the service may not make one until its first line
        _change(logs.create_log_group, logGroupName=name)
    pages = logs.get_paginator("describe_log_groups").paginate(logGroupNamePrefix=wanted["Prefix"])
    for group in pages.search("logGroups[]"):
        name, days = group["logGroupName"], int(wanted["Days"])
        _change(logs.put_retention_policy, logGroupName=name, retentionInDays=days)
        _change(logs.tag_resource, resourceArn=group["arn"].removesuffix(":*"), tags=wanted["Tags"])


def _change(call: Callable[..., Any], **params: Any) -> None:
    """The service may be making the same group at this moment."""
    for attempt in range(1, ATTEMPTS + 1):
        try:
            call(**params)
            return
        except ClientError as error:
            code = error.response["Error"]["Code"]
            if code == "ResourceAlreadyExistsException":
                return
            if code != "OperationAbortedException" or attempt == ATTEMPTS:
                raise
            time.sleep(attempt)
