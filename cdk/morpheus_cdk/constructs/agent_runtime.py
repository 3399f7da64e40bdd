"""An AgentCore Runtime from a code zip, with its role, its logs and its endpoints.

It uses the L1 resources: the L2 lets the role read the whole assets bucket, mint workload tokens
and write to every runtime's logs, whichever role it is given.
"""

from collections.abc import Iterable, Mapping, Sequence

from aws_cdk import Acknowledgment, Stack, Validations
from aws_cdk import aws_bedrockagentcore as agentcore
from aws_cdk import aws_s3_assets as assets
from aws_cdk import aws_ssm as ssm
from constructs import Construct

from morpheus_cdk.bundling.bundler import Bundle, Bundler
from morpheus_cdk.constructs.live import LiveAlias, LiveVersion, name_parameters_after_release
from morpheus_cdk.constructs.policy import allow, allow_listing_log_groups, arn, service_role
from morpheus_cdk.constructs.runtime_logs import LogRetention, keep_earlier_log_groups
from morpheus_cdk.release import RUNTIME, ReleaseContents, history_path, short_ids
from morpheus_cdk.settings.stage import CANDIDATE, ENDPOINT, MALLOC_SETTINGS, RUNTIME_LOGS, Stage

XRAY_ACTIONS = ("GetSamplingRules", "GetSamplingTargets", "PutTelemetryRecords", "PutTraceSegments")
TRACE_SETTINGS = {
    # Spans go to Transaction Search's group. For the runtime's own group, the default, the role
    # would need to write resource policies.
    "UNIFIED_TRACES_DESTINATION_ENABLED": "false",
    # Traces show calls, timings and tokens, and not what anyone said.
    "OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_unredacted_attributes=",
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "false",
    "AWS_REDACT_SPAN_ATTRIBUTES": "gen_ai.tool.call.arguments,gen_ai.tool.call.result",
    # Strands labels its metrics with an id for each model call. The SDK would keep every series
    # for good, and export each as a metric of its own. Ours go through the log.
    "OTEL_METRICS_EXPORTER": "none",
}

INVOKE_ACTIONS = tuple(
    f"bedrock-agentcore:InvokeAgentRuntime{way}{caller}"
    for way in ("", "WithWebSocketStream")
    for caller in ("", "ForUser")
)

Cfn = agentcore.CfnRuntime


class AgentRuntime(Construct):
    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        stage: Stage,
        bundler: Bundler,
        bundle: Bundle,
        environment: Mapping[str, str],
        models: Iterable[str],
        lambdas: Sequence[LiveAlias],
        page: Bundle | None,
    ) -> None:
        super().__init__(scope, id)
        self._stage, name = stage, stage.agentcore_name
        self.role = service_role(self, "Role", "bedrock-agentcore", f"runtime/{name}*")
        self._grant_logging(stage)
        if stage.runtime.tracing:
            self._grant_tracing()
            environment = {**environment, **TRACE_SETTINGS}
        if stage.runtime.platform_version == "V1":  # see the runtime's main.py
            environment = {**environment, "PLATFORM_VERSION": "V1"}
        self._environment = {**environment, **MALLOC_SETTINGS}
        self._code = self._artifact(bundle, stage.runtime.tracing)
        self.resource = runtime = self.add_runtime(self, name, {})
        runtime.description = ReleaseContents(
            models=short_ids(models),
            lambdas={each.part: each.label for each in lambdas},
            bundles={each.part: each.bundle_key for each in lambdas},
            page=page.digest[:16] if page else None,
        ).model_dump_json(exclude_none=True)
        if stage.identity.mode == "jwt":
            identity = stage.identity
            require_jwt(runtime, identity.discovery_url, identity.audiences, identity.clients)

        self.id = runtime.attr_agent_runtime_id
        self.arn = runtime.attr_agent_runtime_arn
        self.log_group_name = f"{RUNTIME_LOGS}{self.id}-{ENDPOINT}"
        self.log_retention = logs = LogRetention(self, "LogRetention", stage=stage, bundler=bundler)
        logs.apply_to(logs, stage.runtime_log_prefix, self.id, ("DEFAULT", ENDPOINT, CANDIDATE))
        keep_earlier_log_groups(self, stage)
        newest = runtime.attr_agent_runtime_version
        self.live = LiveVersion(self, "LiveVersion", part=RUNTIME, newest=newest)
        name_parameters_after_release(runtime, [self.live, *lambdas])
        candidate = add_endpoint(self, "Candidate", runtime, CANDIDATE, newest)
        self.live_endpoint = self._add_live(self.live)
        # One at a time, since AgentCore can refuse a change while another is under way.
        self.live_endpoint.node.add_dependency(candidate)
        deny_default_endpoint(self, runtime)

    def add_runtime(self, scope: Construct, name: str, variables: Mapping[str, str]) -> Cfn:
        """One that runs this code, with this role."""
        stage = self._stage
        runtime = Cfn(
            scope,
            "Resource",
            agent_runtime_name=name,
            role_arn=self.role.role_arn,
            agent_runtime_artifact=self._code,
            platform_version=stage.runtime.platform_version,
            protocol_configuration="HTTP",
            environment_variables={**self._environment, **variables},
            network_configuration=_network(stage),
            lifecycle_configuration=Cfn.LifecycleConfigurationProperty(
                idle_runtime_session_timeout=stage.runtime.idle_seconds,
                max_lifetime=stage.runtime.lifetime_seconds,
            ),
        )
        if stage.architecture == "x86_64":
            _run_on_x86(runtime)
        runtime.node.add_dependency(self.role)  # and its policy: the code starts at once
        return runtime

    def _add_live(self, live: LiveVersion) -> agentcore.CfnRuntimeEndpoint:
        endpoint = add_endpoint(self, "Live", self.resource, ENDPOINT, live.version)
        path = history_path(Stack.of(self).stack_name)
        history = ssm.CfnParameter(self, "History", name=path, type="String", value=live.version)
        history.node.add_dependency(endpoint)
        live.excuse_default_in(endpoint)
        live.omit_until_promoted(endpoint)
        live.omit_until_promoted(history)
        return endpoint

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

    def _grant_logging(self, stage: Stage) -> None:
        """The service makes its log groups with this role, and logs nothing if it cannot."""
        actions = ("CreateLogGroup", "CreateLogStream", "DescribeLogStreams", "PutLogEvents")
        allow(
            self.role,
            [f"logs:{action}" for action in actions],
            [arn(self, "logs", f"log-group:{prefix}*") for prefix in stage.log_prefixes],
            why_wildcard="The groups are named after the runtime's id, which comes after its role.",
        )
        allow_listing_log_groups(self.role)

    def _grant_tracing(self) -> None:
        why = "X-Ray's actions and PutMetricData take no resource."
        allow(self.role, [f"xray:{action}" for action in XRAY_ACTIONS], ["*"], why_wildcard=why)
        ours = {"StringEquals": {"cloudwatch:namespace": "bedrock-agentcore"}}
        allow(self.role, ["cloudwatch:PutMetricData"], ["*"], conditions=ours)


def add_endpoint(
    scope: Construct, id: str, runtime: Cfn, name: str, version: str
) -> agentcore.CfnRuntimeEndpoint:
    runtime_id = runtime.attr_agent_runtime_id
    return agentcore.CfnRuntimeEndpoint(
        scope, id, name=name, agent_runtime_id=runtime_id, agent_runtime_version=version
    )


def deny_default_endpoint(scope: Construct, runtime: Cfn) -> None:
    """A call that names no endpoint goes to DEFAULT, which has the newest, untested version."""
    default = f"{runtime.attr_agent_runtime_arn}/runtime-endpoint/DEFAULT"
    deny = {"Effect": "Deny", "Principal": "*", "Action": [*INVOKE_ACTIONS]}
    policy = {"Version": "2012-10-17", "Statement": [deny | {"Resource": default}]}
    agentcore.CfnResourcePolicy(
        scope, "NoDefault", resource_arn=default, policy=Stack.of(scope).to_json_string(policy)
    )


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


def require_jwt(
    runtime: Cfn, discovery_url: str, audiences: Sequence[str], clients: Sequence[str] = ()
) -> None:
    runtime.authorizer_configuration = Cfn.AuthorizerConfigurationProperty(
        custom_jwt_authorizer=Cfn.CustomJWTAuthorizerConfigurationProperty(
            discovery_url=discovery_url,
            allowed_audience=[*audiences] or None,
            allowed_clients=[*clients] or None,
        )
    )
    # The code reads tenant, actor and persona from the token, and sees only listed headers.
    runtime.request_header_configuration = Cfn.RequestHeaderConfigurationProperty(
        request_header_allowlist=["Authorization"]
    )
