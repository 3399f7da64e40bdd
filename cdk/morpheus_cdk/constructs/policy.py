"""Explicit IAM statements, and cdk-nag exemptions that sit on one resource with their reason."""

from collections.abc import Mapping, Sequence
from typing import Any

from aws_cdk import Acknowledgment, Stack, Validations
from aws_cdk import aws_iam as iam
from constructs import Construct, IConstruct


def exempt(resource: IConstruct, rule: str, reason: str) -> None:
    Validations.of(resource).acknowledge(Acknowledgment(id=f"AwsSolutions-{rule}", reason=reason))


def arn(scope: Construct, service: str, resource: str, **parts: Any) -> str:
    """An ARN in the stack's partition, and in its `region` and `account` unless they are given."""
    return Stack.of(scope).format_arn(service=service, resource=resource, **parts)


def allow(
    role: iam.Role,
    actions: Sequence[str],
    resources: Sequence[str],
    *,
    conditions: Mapping[str, Any] | None = None,
    why_wildcard: str = "",
) -> None:
    """cdk-nag refuses a resource with a `*` in it unless `why_wildcard` explains it."""
    role.add_to_policy(
        iam.PolicyStatement(actions=[*actions], resources=[*resources], conditions=conditions)
    )
    if why_wildcard:
        policy = role.node.find_child("DefaultPolicy")
        for resource in resources:
            finding = _as_cdk_nag_names_it(Stack.of(role).resolve(resource))
            if "*" in finding:
                exempt(policy, f"IAM5[Resource::{finding}]", why_wildcard)


def allow_listing_log_groups(role: iam.Role) -> None:
    why = "Listing log groups cannot be limited to some of them."
    allow(role, ["logs:DescribeLogGroups"], [arn(role, "logs", "log-group:*")], why_wildcard=why)


def service_role(scope: Construct, id: str, service: str, source: str) -> iam.Role:
    """A role that `service` may assume only on behalf of this account's `source` resources."""
    conditions = {
        "StringEquals": {"aws:SourceAccount": Stack.of(scope).account},
        "ArnLike": {"aws:SourceArn": arn(scope, service, source)},
    }
    principal = iam.ServicePrincipal(f"{service}.amazonaws.com", conditions=conditions)
    return iam.Role(scope, id, assumed_by=principal)


def _as_cdk_nag_names_it(value: Any) -> str:
    match value:
        case {"Fn::Join": [separator, parts]}:
            return str(separator.join(map(_as_cdk_nag_names_it, parts)))
        case {"Fn::GetAtt": [resource, attribute]}:
            return f"<{resource}.{attribute}>"
        case {"Ref": name}:
            return f"<{name}>"
    return str(value)
