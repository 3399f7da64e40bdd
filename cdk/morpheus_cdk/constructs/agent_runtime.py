"""An AgentCore Runtime from a code zip, with its role, its logs and the `live` endpoint.

It uses the L1 resources: the L2 lets the role read the whole assets bucket, mint workload tokens
and write to every runtime's logs, whichever role it is given.
"""

from collections.abc import Mapping

from aws_cdk import Acknowledgment, Validations
from aws_cdk import aws_bedrockagentcore as agentcore
from aws_cdk import aws_s3_assets as assets
from constructs import Construct

from morpheus_cdk.bundling import Bundle
from morpheus_cdk.constructs.function import log_group
from morpheus_cdk.constructs.policy import allow, arn, service_role
from morpheus_cdk.settings import ENDPOINT, Stage

LOG_PREFIX = "/aws/bedrock-agentcore/runtimes/"
XRAY_ACTIONS = ("GetSamplingRules", "GetSamplingTargets", "PutTelemetryRecords", "PutTraceSegments")
TRACE_SETTINGS = {
    # Spans go to Transaction Search's group. For the runtime's own group, the default, the role
    # would need to write resource policies.
    "UNIFIED_TRACES_DESTINATION_ENABLED": "false",
    # Traces show calls, timings and tokens, and not what anyone said.
    "OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_unredacted_attributes=",
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "false",
    "AWS_REDACT_SPAN_ATTRIBUTES": "gen_ai.tool.call.arguments,gen_ai.tool.call.result",
}

Cfn = agentcore.CfnRuntime


class AgentRuntime(Construct):
    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        stage: Stage,
        bundle: Bundle,
        environment: Mapping[str, str],
    ) -> None:
        super().__init__(scope, id)
        name = stage.agentcore_name
        self.role = service_role(self, "Role", "bedrock-agentcore", f"runtime/{name}*")
        self._grant_logging(name)
        if stage.runtime.tracing:
            self._grant_tracing()
            environment = {**environment, **TRACE_SETTINGS}
        runtime = Cfn(
            self,
            "Resource",
            agent_runtime_name=name,
            role_arn=self.role.role_arn,
            agent_runtime_artifact=self._artifact(bundle, stage.runtime.tracing),
            platform_version=stage.runtime.platform_version,
            protocol_configuration="HTTP",
            environment_variables=environment,
            network_configuration=_network(stage),
            lifecycle_configuration=Cfn.LifecycleConfigurationProperty(
                idle_runtime_session_timeout=stage.runtime.idle_seconds,
                max_lifetime=stage.runtime.lifetime_seconds,
            ),
        )
        if stage.architecture == "x86_64":
            _run_on_x86(runtime)
        if stage.identity.mode == "jwt":
            _require_jwt(runtime, stage)
        runtime.node.add_dependency(
            self.role
        )  # its policy too: the service starts the code at once

        self.id = runtime.attr_agent_runtime_id
        self.arn = runtime.attr_agent_runtime_arn
        self.version = runtime.attr_agent_runtime_version
        log_group(self, "DefaultLogs", stage, f"{LOG_PREFIX}{self.id}-DEFAULT")
        self.log_group = log_group(self, "LiveLogs", stage, f"{LOG_PREFIX}{self.id}-{ENDPOINT}")
        endpoint = agentcore.CfnRuntimeEndpoint(
            self,
            "Live",
            name=ENDPOINT,
            agent_runtime_id=self.id,
            agent_runtime_version=self.version,
        )
        endpoint.node.add_dependency(self.log_group)

    def _artifact(self, bundle: Bundle, tracing: bool) -> Cfn.AgentRuntimeArtifactProperty:
        asset = assets.Asset(self, "Code", path=str(bundle.path), asset_hash=bundle.digest)
        allow(self.role, ["s3:GetObject"], [asset.bucket.arn_for_objects(asset.s3_object_key)])
        location = Cfn.S3LocationProperty(bucket=asset.s3_bucket_name, prefix=asset.s3_object_key)
        return Cfn.AgentRuntimeArtifactProperty(
            code_configuration=Cfn.CodeConfigurationProperty(
                code=Cfn.CodeProperty(s3=location),
                runtime="PYTHON_3_12",
                entry_point=["opentelemetry-instrument", "main.py"] if tracing else ["main.py"],
            )
        )

    def _grant_logging(self, name: str) -> None:
        """The service makes log groups with this role, and sets no retention on them.

        So we make them. `live`'s exists before its endpoint does. DEFAULT's endpoint comes with the
        runtime, and the service would get there first if the role let it.
        """
        groups = arn(self, "logs", f"log-group:{LOG_PREFIX}{name}-*")
        why = "The groups are named after the runtime's id, which comes after its role."
        writing = ["logs:CreateLogStream", "logs:DescribeLogStreams", "logs:PutLogEvents"]
        allow(self.role, writing, [groups], why_wildcard=why)
        live = [f"{groups}-{ENDPOINT}", f"{groups}-{ENDPOINT}:*"]
        allow(self.role, ["logs:CreateLogGroup"], live, why_wildcard=why)
        allow(
            self.role,
            ["logs:DescribeLogGroups"],
            [arn(self, "logs", "log-group:*")],
            why_wildcard="Listing log groups cannot be limited to some of them.",
        )

    def _grant_tracing(self) -> None:
        why = "X-Ray's actions and PutMetricData take no resource."
        allow(self.role, [f"xray:{action}" for action in XRAY_ACTIONS], ["*"], why_wildcard=why)
        ours = {"StringEquals": {"cloudwatch:namespace": "bedrock-agentcore"}}
        allow(self.role, ["cloudwatch:PutMetricData"], ["*"], conditions=ours)


def _network(stage: Stage) -> Cfn.NetworkConfigurationProperty:
    if not stage.network.subnet_ids:
        return Cfn.NetworkConfigurationProperty(network_mode="PUBLIC")
    vpc = Cfn.VpcConfigProperty(
        subnets=[*stage.network.subnet_ids], security_groups=[*stage.network.security_group_ids]
    )
    return Cfn.NetworkConfigurationProperty(network_mode="VPC", network_mode_config=vpc)


def _run_on_x86(runtime: Cfn) -> None:
    runtime.add_property_override("CpuConfigurations", [{"Architecture": "X86_64"}])
    reason = "CloudFormation's schema has CpuConfigurations; CDK's copy of it is older."
    Validations.of(runtime).acknowledge(
        Acknowledgment(id="CloudFormation-Validate::F3002", reason=reason)
    )


def _require_jwt(runtime: Cfn, stage: Stage) -> None:
    runtime.authorizer_configuration = Cfn.AuthorizerConfigurationProperty(
        custom_jwt_authorizer=Cfn.CustomJWTAuthorizerConfigurationProperty(
            discovery_url=stage.identity.discovery_url,
            allowed_audience=[*stage.identity.audiences] or None,
            allowed_clients=[*stage.identity.clients] or None,
        )
    )
    # The code reads tenant, actor and persona from the token, and sees only listed headers.
    runtime.request_header_configuration = Cfn.RequestHeaderConfigurationProperty(
        request_header_allowlist=["Authorization"]
    )
