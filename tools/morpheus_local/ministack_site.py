"""Gives the web app local addresses, since its templates are those that AWS gets.

The adapter runs this, and calls `install`.
"""

import os
import re
from collections.abc import Callable
from typing import Any

from ministack.core import iam_evaluator, node_pool
from ministack.services import cognito, s3
from ministack.services.cloudformation import provisioners, stacks

STACKS = "Morpheus-local-"
AGENTCORE = r"https://bedrock-agentcore\.[\w-]+\.amazonaws\.com"
LOGIN_PAGES = r"https://morpheus-[\w-]+\.auth\.[\w-]+\.amazoncognito\.com"
# Not a pool's issuer, which its tokens name as they do on AWS.
DISCOVERY = r"https://cognito-idp\.[\w-]+\.amazonaws\.com(?=/([\w-]+)/\.well-known/)"

pages: set[str] = set()  # the distribution's address on AWS


def with_local_addresses(value: Any) -> Any:
    if isinstance(value, list):
        return [with_local_addresses(item) for item in value]
    if isinstance(value, dict):
        return {key: with_local_addresses(item) for key, item in value.items()}
    if not (isinstance(value, str) and "https://" in value):
        return value
    emulator = os.environ["AWS_ENDPOINT_URL"]
    for page in pages:
        value = value.replace(page, os.environ["MORPHEUS_PAGE"])
    value = re.sub(AGENTCORE, os.environ["AWS_ENDPOINT_URL_BEDROCK_AGENTCORE"], value)
    value = re.sub(LOGIN_PAGES, emulator, value)
    return re.sub(
        DISCOVERY, lambda m: emulator if cognito._get_pool_unscoped(m[1]) else m[0], value
    )


def install(call_standin: Callable[..., None]) -> None:
    resolve, may_read = stacks._resolve_refs, s3._cloudfront_origin_allows
    stock = provisioners._RESOURCE_HANDLERS["AWS::CloudFront::Distribution"]

    def resolve_locally(*args: Any) -> Any:
        """Each resource's properties pass through this, and each output."""
        resolved, stack = resolve(*args), args[5]
        return with_local_addresses(resolved) if stack.startswith(STACKS) else resolved

    def may_read_over_tls(*args: Any) -> Any:
        iam_evaluator.pin_request_origin("127.0.0.1", True)  # as CloudFront calls S3
        return may_read(*args)

    def serve(props: Any, created: Any) -> Any:
        config, domain = props["DistributionConfig"], created[1]["DomainName"]
        if config.get("Comment") == f"{STACKS}Web":
            pages.add(f"https://{domain}")
            call_standin("cloudfront", "deploy", args=[domain, config])
        return created

    def delete(name: str, props: Any) -> None:
        stock["delete"](name, props)
        if props["DistributionConfig"].get("Comment") == f"{STACKS}Web":
            call_standin("cloudfront", "deploy", args=["", {}])

    provisioners._RESOURCE_HANDLERS["AWS::CloudFront::Distribution"] = stock | {
        "delete": delete,
        "create": lambda name, props, *at: serve(props, stock["create"](name, props, *at)),
        "update": lambda name, old, new, *at: serve(new, stock["update"](name, old, new, *at)),
    }
    stacks._resolve_refs, s3._cloudfront_origin_allows = resolve_locally, may_read_over_tls
    node_pool._NODE_BINARY = os.environ["MORPHEUS_NODE"]
