"""Reaching a property that one of CDK's higher-level constructs does not offer."""

from aws_cdk import CfnResource
from constructs import IConstruct


def resource_of[T: CfnResource](construct: IConstruct, kind: type[T]) -> T:
    """The CloudFormation resource behind a construct, or the construct itself if it is one."""
    resource = construct.node.default_child or construct
    assert isinstance(resource, kind)
    return resource
