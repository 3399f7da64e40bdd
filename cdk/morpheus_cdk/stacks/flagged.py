"""A stack with the feature flags that our templates depend on, whichever app it is in."""

from typing import Any

from aws_cdk import Stack
from constructs import Construct

FEATURE_FLAGS = {
    "@aws-cdk/core:checkSecretUsage": True,
    "@aws-cdk/core:enablePartitionLiterals": True,
    # An export cannot be withdrawn while it is imported, so an option could never be turned off.
    "@aws-cdk/core:defaultCrossStackReferences": "weak",
}


class StackWithFlags(Stack):
    def __init__(self, scope: Construct, id: str, **props: Any) -> None:
        super().__init__(scope, id, **props)
        for flag, value in FEATURE_FLAGS.items():
            self.node.set_context(flag, value)
