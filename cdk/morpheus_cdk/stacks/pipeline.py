"""The roles that GitHub Actions assumes through OIDC, to deploy a stage or read its diff."""

from contextlib import suppress
from string import ascii_uppercase
from typing import Any

from aws_cdk import CfnOutput, Duration, RemovalPolicy
from aws_cdk import aws_iam as iam
from constructs import Construct

from morpheus_cdk.constructs.models import grant_invoke
from morpheus_cdk.constructs.policy import allow, arn
from morpheus_cdk.quotas import QUOTAS, SERVICE_CODE
from morpheus_cdk.release import STACKS, history_path, web_history_path
from morpheus_cdk.settings.pipeline import COPIES_ENVIRONMENT
from morpheus_cdk.settings.stage import Stage
from morpheus_cdk.stacks.flagged import StackWithFlags
from morpheus_llm.models import grant_id

ISSUER = "token.actions.githubusercontent.com"
AUDIENCE = "sts.amazonaws.com"
RUNTIME_ACTIONS = (
    *("GetAgentRuntime", "InvokeAgentRuntime"),
    *("GetAgentRuntimeEndpoint", "UpdateAgentRuntimeEndpoint"),
)
READS = ["cloudformation:DescribeStacks", "cloudformation:GetTemplate"]
DEPLOY_READS = [*READS, "cloudformation:DescribeStackResource"]  # to find nested stacks
ANY_COPY = "?" * 12 + "-*"  # every copy's slug starts with a number of this length


class PipelineStack(StackWithFlags):
    def __init__(
        self, scope: Construct, id: str, *, stage: Stage, function_arns: list[str], **props: Any
    ) -> None:
        super().__init__(scope, id, **props)
        self._stage = stage
        version = f"parameter/cdk-bootstrap/{stage.bootstrap_qualifier}/version"
        self._bootstrap_version = arn(self, "ssm", version)
        self._provider_arn = arn(self, "iam", f"oidc-provider/{ISSUER}", region="")
        if not stage.existing.github_oidc_provider:
            provider = iam.CfnOIDCProvider(
                self, "GitHub", url=f"https://{ISSUER}", client_id_list=[AUDIENCE]
            )
            provider.apply_removal_policy(RemovalPolicy.RETAIN)  # other stages come to rely on it
            self._provider_arn = provider.attr_arn
        repository = f"repo:{stage.pipeline.repository}"

        # Not CDK's lookup role, which can read every bucket and table in the account.
        self._role("Diff", stage.slug, READS, sub=f"{repository}:pull_request")

        # A pull request's workflow can name any environment, but cannot run on main.
        environment = f"{repository}:environment"
        deploy = self._role(
            "Deploy",
            stage.slug,
            DEPLOY_READS,
            sub=f"{environment}:{stage.name}",
            ref="refs/heads/main",
        )
        self._grant_deploy(deploy, stage.slug, function_arns)
        if stage.pipeline.copies_of == stage.name:
            copies = self._role(
                "Copies", ANY_COPY, DEPLOY_READS, sub=f"{environment}:{COPIES_ENVIRONMENT}"
            )
            functions = arn(self, "lambda", f"function:Morpheus-{ANY_COPY}")
            self._grant_deploy(copies, ANY_COPY, [functions])

    def _stacks(self, slug: str) -> list[str]:
        """Morpheus-prod-* would also match the stage prod-eu. Stages' names have no capitals."""
        starts = [""] if slug == ANY_COPY else [f"-{letter}*" for letter in ascii_uppercase]
        return [arn(self, "cloudformation", f"stack/Morpheus-{slug}{start}") for start in starts]

    def _grant_deploy(self, deploy: iam.Role, slug: str, function_arns: list[str]) -> None:
        """What `morpheus deploy` and `morpheus rollback` call."""
        stage = self._stage
        suffix = f"role-{self.account}-{self.region}"
        cdk_roles = [
            arn(self, "iam", f"role/cdk-{stage.bootstrap_qualifier}-{kind}-{suffix}", region="")
            for kind in ("deploy", "file-publishing")
        ]
        allow(deploy, ["sts:AssumeRole"], cdk_roles)
        allow(
            deploy,
            [f"bedrock-agentcore:{action}" for action in RUNTIME_ACTIONS],
            [arn(self, "bedrock-agentcore", f"runtime/morpheus_{slug.replace('-', '_')}-*")],
            why_wildcard="The gate acts on a runtime whose id comes later.",
        )
        if function_arns:
            allow(
                deploy,
                ["lambda:InvokeFunction", "lambda:ListVersionsByFunction"],
                [each for function in function_arns for each in (function, f"{function}:*")],
                why_wildcard="The smoke test starts each Lambda's newest version.",
            )
        allow(
            deploy,
            ["cloudformation:UpdateStack"],
            [arn(self, "cloudformation", f"stack/Morpheus-{slug}-{part}/*") for part in STACKS],
            why_wildcard="Promotion sets these stacks' parameters. Their ARNs end in a random id.",
        )
        allow(
            deploy,
            ["ssm:GetParameters"],
            [
                self._bootstrap_version,
                *(arn(self, "ssm", f"parameter/Morpheus-{slug}-{s}/*") for s in ("State", *STACKS)),
            ],
            why_wildcard="UpdateStack may read, as its caller, the ids that the stacks share.",
        )
        histories = [history_path, web_history_path] if stage.has_web_runtime else [history_path]
        allow(
            deploy,
            ["ssm:GetParameterHistory"],
            [
                arn(self, "ssm", f"parameter{path(f'Morpheus-{slug}-Runtime')}")
                for path in histories
            ],
            why_wildcard="Each pull request's copy has a name of its own.",
        )
        with suppress(ValueError):  # the region has no such model, as a judged case will say
            grant_invoke(deploy, grant_id(stage.evals.judge_model, stage.region))
        assets = stage.assets_bucket(self.account)
        allow(
            deploy,
            ["s3:GetObject"],
            [arn(self, "s3", f"{assets}/*.zip", region="", account="")],
            why_wildcard="The diff reads the deployed bundles, which are named by their hashes.",
        )
        quotas = [arn(self, "servicequotas", f"{SERVICE_CODE}/{code}") for code in QUOTAS]
        allow(deploy, ["servicequotas:GetServiceQuota"], quotas)

    def _role(self, name: str, slug: str, reads: list[str], **claims: str) -> iam.Role:
        """A role for tokens with these claims, which can read the stage's templates."""
        required = {f"{ISSUER}:{key}": value for key, value in {"aud": AUDIENCE, **claims}.items()}
        role = iam.Role(
            self,
            name,
            assumed_by=iam.WebIdentityPrincipal(self._provider_arn, {"StringEquals": required}),
            max_session_duration=Duration.hours(1),
        )
        allow(
            role,
            reads,
            self._stacks(slug),
            why_wildcard="The user may add stacks, and a stack's ARN ends in a random id.",
        )
        allow(role, ["ssm:GetParameter"], [self._bootstrap_version])
        CfnOutput(self, f"{name}RoleArn", value=role.role_arn)
        return role
