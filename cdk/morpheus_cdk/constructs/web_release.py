"""The web app's share of a release: its page and, beside IAM callers, a runtime for tokens."""

import json

from aws_cdk import CfnOutput, CustomResource, Duration, Fn, RemovalPolicy, Stack, Token
from aws_cdk import aws_s3_assets as assets
from aws_cdk import aws_ssm as ssm
from constructs import Construct

from morpheus_cdk.bundling.bundler import Bundle
from morpheus_cdk.constructs.agent_runtime import (
    AgentRuntime,
    add_endpoint,
    deny_default_endpoint,
    require_jwt,
)
from morpheus_cdk.constructs.live import LiveVersion, name_parameters_after_release
from morpheus_cdk.constructs.sign_in import SignIn
from morpheus_cdk.constructs.site import Site, agentcore_origin
from morpheus_cdk.release import NONE, WEB_RUNTIME, web_history_path
from morpheus_cdk.settings.stage import ENDPOINT, RUNTIME_LOGS, Stage


class WebRuntime(Construct):
    """It has no `candidate` endpoint, which any rep's token would open."""

    def __init__(
        self, scope: Construct, id: str, *, stage: Stage, agents: AgentRuntime, sign_in: SignIn
    ) -> None:
        super().__init__(scope, id)
        runtime = agents.add_runtime(self, stage.web_runtime_name, {"CALLERS": "web"})
        # An account's first runtime makes a service-linked role, and IAM can throttle that.
        runtime.node.add_dependency(agents.resource)
        require_jwt(runtime, sign_in.discovery_url, audiences=[sign_in.audience])
        self.arn, id = runtime.attr_agent_runtime_arn, runtime.attr_agent_runtime_id
        logs = Construct(self, "LogRetention")
        agents.log_retention.apply_to(logs, stage.web_log_prefix, id, ("DEFAULT", ENDPOINT))
        deny_default_endpoint(self, runtime)
        newest = runtime.attr_agent_runtime_version
        live = LiveVersion(self, "LiveVersion", part=WEB_RUNTIME, newest=newest)
        name_parameters_after_release(agents.resource, [live])
        endpoint = add_endpoint(self, "Live", runtime, ENDPOINT, live.version)
        live.excuse_default_in(endpoint)
        live.omit_until_promoted(endpoint)

        stack = Stack.of(self)
        pair = Fn.condition_if(
            live.exists.logical_id, f"{agents.live.version} {live.version}", NONE
        )
        path = web_history_path(stack.stack_name)
        ssm.CfnParameter(self, "History", name=path, type="String", value=Token.as_string(pair))
        CfnOutput(stack, "WebRuntimeArn", value=self.arn)
        CfnOutput(stack, "WebRuntimeId", value=id)
        CfnOutput(stack, "WebRuntimeLogGroup", value=f"{RUNTIME_LOGS}{id}-{ENDPOINT}")


class Page(Construct):
    """Each version of the agents' runtime has a page, and reps get that of the live one."""

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        stage: Stage,
        site: Site,
        page: Bundle,
        agents: AgentRuntime,
        runtime_arn: str,
    ) -> None:
        super().__init__(scope, id)
        self._site, self._runtime = site, agents.resource
        files = assets.Asset(self, "Files", path=str(page.path), asset_hash=page.digest)
        version = agents.resource.attr_agent_runtime_version
        config = _config(stage, site.sign_in, runtime_arn) | {"version": version}
        upload = self._resource(
            "Upload",
            "PageUpload",
            version,
            ZipBucket=files.s3_bucket_name,
            ZipKey=files.s3_object_key,
            # CloudFormation would take a `{{` in the notice for a reference to resolve.
            Config=json.dumps(config).replace("{{", r"{\u007b"),
        )
        live = self._resource("Live", "LivePage", agents.live.version)
        live.node.add_dependency(upload, agents.live_endpoint)
        agents.live.omit_until_promoted(live)

    def _resource(self, id: str, kind: str, version: str, **properties: str) -> CustomResource:
        folder = f"versions/{self._runtime.attr_agent_runtime_id}/{version}/"
        return CustomResource(
            self,
            id,
            resource_type=f"Custom::{kind}",
            service_token=self._site.service_token,
            service_timeout=Duration.minutes(10),
            properties={"Bucket": self._site.bucket_name, "Folder": folder, **properties},
            # When the web app is turned off, the Lambda that would be told has gone already.
            removal_policy=RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
        )


def _config(stage: Stage, sign_in: SignIn, runtime_arn: str) -> dict[str, object]:
    return {
        "format": 1,
        "endpoint": agentcore_origin(stage),
        "runtimeArn": runtime_arn,
        "qualifier": ENDPOINT,
        "notice": stage.web.notice,
        "auth": {
            "issuer": sign_in.issuer,
            "discoveryUrl": sign_in.discovery_url,
            "clientId": sign_in.client_id,
            "scope": sign_in.scope,
            "token": sign_in.token,
            "cognito": stage.has_user_pool,
        },
    }
