"""Retention for a runtime's log groups.

AgentCore makes them as it starts the code, so a group that the template declared would already
exist, and a rollback would delete the log of the crash that caused it.
"""

from collections.abc import Sequence
from pathlib import Path

from aws_cdk import CfnDeletionPolicy, CfnResource, CustomResource, Duration
from constructs import Construct

from morpheus_cdk.bundling.bundler import Bundler
from morpheus_cdk.constructs.function import log_group, script_function
from morpheus_cdk.constructs.l1 import resource_of
from morpheus_cdk.constructs.policy import allow, allow_listing_log_groups, arn
from morpheus_cdk.settings.stage import RUNTIME_LOGS, Stage

HANDLER = Path(__file__).with_name("log_retention.py")


class LogRetention(Construct):
    """CDK's own construct for this may change every log group in the account, so we have ours."""

    def __init__(self, scope: Construct, id: str, *, stage: Stage, bundler: Bundler) -> None:
        super().__init__(scope, id)
        self._stage = stage
        self._setter = setter = script_function(self, "Setter", stage, bundler, HANDLER)
        allow(
            setter.role,
            ["logs:CreateLogGroup", "logs:PutRetentionPolicy", "logs:TagResource"],
            [arn(self, "logs", f"log-group:{prefix}*") for prefix in stage.log_prefixes],
            why_wildcard="It also covers the groups of this stage's earlier runtimes.",
        )
        allow_listing_log_groups(setter.role)

    def apply_to(
        self, scope: Construct, prefix: str, runtime_id: str, endpoints: Sequence[str]
    ) -> None:
        CustomResource(
            scope,
            "Resource",
            resource_type="Custom::RuntimeLogRetention",
            service_token=self._setter.function.function_arn,
            service_timeout=Duration.minutes(10),
            properties={
                "Prefix": prefix,
                "Groups": [f"{RUNTIME_LOGS}{runtime_id}-{name}" for name in endpoints],
                "Days": self._stage.log_retention_days,
                "Tags": self._stage.all_tags,
            },
        )


def keep_earlier_log_groups(runtime: Construct, stage: Stage) -> None:
    """An earlier release declared the runtime's log groups under these ids. This keeps their logs.

    Dropping an id would delete its group under that template's policy. Giving it to an empty group
    is a replacement, which follows this template's policy and leaves the old group in place.
    """
    for id in ("DefaultLogs", "LiveLogs"):
        empty = resource_of(log_group(runtime, id, stage), CfnResource)
        empty.cfn_options.update_replace_policy = CfnDeletionPolicy.RETAIN
        empty.cfn_options.deletion_policy = CfnDeletionPolicy.DELETE
