"""A Python Lambda with its own role, log group and bundle."""

from collections.abc import Mapping
from pathlib import Path

from aws_cdk import Duration, RemovalPolicy, Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from constructs import Construct

from morpheus_cdk.bundling.bundler import Bundler, LambdaGroup
from morpheus_cdk.constructs.l1 import resource_of
from morpheus_cdk.constructs.policy import allow, exempt
from morpheus_cdk.settings.stage import Stage

# What Lambda itself needs from the role to attach a function to a VPC.
VPC_ACTIONS = (
    "ec2:AssignPrivateIpAddresses",
    "ec2:CreateNetworkInterface",
    "ec2:DeleteNetworkInterface",
    "ec2:DescribeNetworkInterfaces",
    "ec2:DescribeSubnets",
    "ec2:UnassignPrivateIpAddresses",
)


def log_group(scope: Construct, id: str, stage: Stage, name: str | None = None) -> logs.LogGroup:
    """A stage that keeps its data also keeps its logs, until they expire."""
    keep = RemovalPolicy.DESTROY if stage.disposable else RemovalPolicy.RETAIN
    group = logs.LogGroup(scope, id, log_group_name=name, removal_policy=keep)
    resource = resource_of(group, logs.CfnLogGroup)
    resource.retention_in_days = stage.log_retention_days  # the L2 takes only named periods
    return group


class PythonFunction(Construct):
    """`.role` starts with permission to write `.log_group`, and nothing else."""

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        stage: Stage,
        bundler: Bundler,
        group: LambdaGroup,
        handler: str,
        timeout_seconds: int,
        memory_mb: int = 512,
        script: Path | None = None,
        environment: Mapping[str, str] = {},
    ) -> None:
        super().__init__(scope, id)
        # Lambda gives no source ARN or account when it assumes a role, so there is no condition.
        self.role = iam.Role(self, "Role", assumed_by=iam.ServicePrincipal("lambda.amazonaws.com"))
        self.log_group = log_group(self, "Logs", stage)
        allow(
            self.role, ["logs:CreateLogStream", "logs:PutLogEvents"], [self.log_group.log_group_arn]
        )

        if not Stack.of(self).bundling_required:
            bundle = bundler.placeholder()
        else:
            bundle = bundler.for_script(group, script) if script else bundler.for_lambda(group)
        is_arm = stage.architecture == "arm64"
        self.function = lambda_.Function(
            self,
            "Function",
            code=lambda_.Code.from_asset(str(bundle.path), asset_hash=bundle.digest),
            handler=handler,
            runtime=lambda_.Runtime.PYTHON_3_12,
            architecture=lambda_.Architecture.ARM_64 if is_arm else lambda_.Architecture.X86_64,
            role=self.role,
            log_group=self.log_group,
            timeout=Duration.seconds(timeout_seconds),
            memory_size=memory_mb,
            environment={"STAGE": stage.name, **environment},
        )
        self._resource = resource_of(self.function, lambda_.CfnFunction)
        self.bundle_key: str = Stack.of(self).resolve(self._resource.code)["s3Key"]
        exempt(self.function, "L1", "The bundle's wheels and bytecode are built for Python 3.12.")
        if stage.network.subnet_ids:
            self._attach_to_vpc(stage)

    def _attach_to_vpc(self, stage: Stage) -> None:
        """The L2 wants a whole VPC object, which takes a look-up."""
        self._resource.vpc_config = lambda_.CfnFunction.VpcConfigProperty(
            subnet_ids=[*stage.network.subnet_ids],
            security_group_ids=[*stage.network.security_group_ids],
        )
        allow(
            self.role,
            VPC_ACTIONS,
            ["*"],
            # Only calls from the function's own code carry this key, so only Lambda is allowed.
            conditions={"Null": {"lambda:SourceFunctionArn": "true"}},
            why_wildcard="Lambda refuses a role whose network actions name a resource.",
        )


def script_function(
    scope: Construct, id: str, stage: Stage, bundler: Bundler, script: Path
) -> PythonFunction:
    """For a custom resource, whose code is one file with a `handler`."""
    return PythonFunction(
        scope,
        id,
        stage=stage,
        bundler=bundler,
        group="lambda",
        script=script,
        handler=f"{script.stem}.handler",
        timeout_seconds=120,
    )
