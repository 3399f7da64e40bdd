"""The agents: everything here can be rebuilt from the repository."""

from typing import Any

import jsii
from aws_cdk import CfnOutput
from aws_cdk import aws_iam as iam
from constructs import Construct

from agentcore.needs import Needs
from morpheus_cdk.bundling.bundler import Bundler
from morpheus_cdk.constructs.account import Budget, TransactionSearch
from morpheus_cdk.constructs.agent_runtime import AgentRuntime
from morpheus_cdk.constructs.guardrail import Guardrail
from morpheus_cdk.constructs.parameters import RuntimeParameters, parameter_path
from morpheus_cdk.constructs.runtime_alarms import add_runtime_alarms
from morpheus_cdk.constructs.tool_grants import grant_needs, granted_models
from morpheus_cdk.constructs.web_release import Page, WebRuntime
from morpheus_cdk.settings.stage import Stage
from morpheus_cdk.stacks.enrichment import EnrichmentStack
from morpheus_cdk.stacks.flagged import StackWithFlags
from morpheus_cdk.stacks.state import StateStack
from morpheus_llm.settings import OWN_SECRETS, id_variable


@jsii.implements(iam.IGrantable)
class RuntimeStack(StackWithFlags):
    """A grant to this stack, as in `bucket.grant_read(runtime)`, goes to the agents' role."""

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        stage: Stage,
        state: StateStack,
        bundler: Bundler,
        needs: Needs,
        enrichment: EnrichmentStack | None,
        **props: Any,
    ) -> None:
        super().__init__(scope, id, **props)
        guardrail = Guardrail(self, "Guardrail", stage=stage) if stage.has_guardrail else None
        environment = {
            "STAGE": stage.name,
            "AWS_REGION": stage.region,
            "AWS_DEFAULT_REGION": stage.region,
            "MEMORY_ID": state.memory.id,
            "TABLE_NAME": state.table.name,
            "PARAMETER_PATH": parameter_path(self),
        }
        for name in filter(OWN_SECRETS.__contains__, stage.runtime_secrets):
            environment[id_variable(name)] = state.secrets.ids[name]
        if guardrail:
            environment |= {"GUARDRAIL_ID": guardrail.id, "GUARDRAIL_VERSION": guardrail.version}
        if state.knowledge_base:
            environment["KNOWLEDGE_BASE_ID"] = state.knowledge_base.id
        environment |= _variables_for_corrections(stage, enrichment)

        in_use = {
            "voice": stage.voice.enabled,
            "browser": needs.browser,
            "strands-tools": needs.strands_tools,
        }
        groups = [group for group, used in in_use.items() if used]
        bundle = bundler.for_runtime(groups) if self.bundling_required else bundler.placeholder()
        page = None
        if state.site:
            page = bundler.for_page() if self.bundling_required else bundler.placeholder()
        runtime = AgentRuntime(
            self,
            "Agents",
            stage=stage,
            bundler=bundler,
            bundle=bundle,
            environment=environment,
            models={*needs.models, enrichment.model} if enrichment else needs.models,
            lambdas=enrichment.lambdas if enrichment else [],
            page=page,
        )
        web_arn = None
        if (site := state.site) and page:
            if stage.has_web_runtime:
                web = WebRuntime(self, "Web", stage=stage, agents=runtime, sign_in=site.sign_in)
                web_arn = web.arn
            arn = web_arn or runtime.arn
            Page(self, "Page", stage=stage, site=site, page=page, agents=runtime, runtime_arn=arn)

        self.role = role = runtime.role
        grant_needs(role, needs, stage)
        state.memory.grant_use(role)
        state.secrets.grant_read(role, *stage.runtime_secrets)
        state.secrets.grant_write(role, "hubspot-oauth")  # HubSpot rotates the refresh token
        state.table.grant_read_scores(role)
        state.table.grant(role, ["GetItem", "PutItem"], ["lock#", "wrapup#"])
        state.table.grant(role, ["GetItem"], ["request#"])
        state.table.grant(role, ["PutItem"], ["usage#"])
        state.table.grant(role, ["UpdateItem"], ["pace#", "request#", "usage#"])
        _grant_sellers(role, stage, state, enrichment)
        if guardrail:
            guardrail.grant_apply(role)
        if state.knowledge_base:
            state.knowledge_base.grant_retrieve(role)

        self._parameters = RuntimeParameters(
            self, "Parameters", stage=stage, role=role, wanted=needs.added_values
        )
        for name in stage.secrets:
            self._parameters.add_secret_id(name, state.secrets.ids[name])

        topic = state.alarm_topic
        add_runtime_alarms(
            self,
            stage=stage,
            topic=topic,
            runtime_arn=runtime.arn,
            web_arn=web_arn,
            workflows=needs.workflows,
        )
        if stage.monitoring.monthly_budget_usd:
            Budget(self, "Budget", monthly_usd=stage.monitoring.monthly_budget_usd, topic=topic)
        if stage.monitoring.transaction_search:
            TransactionSearch(self, "TransactionSearch")

        CfnOutput(self, "RuntimeArn", value=runtime.arn)
        CfnOutput(self, "RuntimeId", value=runtime.id)
        CfnOutput(self, "RuntimeLogGroup", value=runtime.log_group_name)
        CfnOutput(self, "RuntimeModels", value=",".join(granted_models(needs, stage)))

    @property
    def grant_principal(self) -> iam.IPrincipal:
        return self.role

    def add_value(self, name: str, value: str) -> None:
        """Let tools read `value`, such as a bucket's name, with `config.value(name)`."""
        self._parameters.add_value(name, value)


def _variables_for_corrections(stage: Stage, enrichment: EnrichmentStack | None) -> dict[str, str]:
    if stage.web.enabled and enrichment:
        return {"HUBSPOT_QUEUE_URL": enrichment.share_hubspot_queue_url()}
    return {}


def _grant_sellers(
    role: iam.Role, stage: Stage, state: StateStack, enrichment: EnrichmentStack | None
) -> None:
    """The web app searches sellers, and corrects them where enrichment runs."""
    if stage.web.enabled:
        state.table.grant_search_sellers(role)
        if enrichment:
            state.table.grant(role, ["UpdateItem"], ["seller#"])
            enrichment.grant_send_to_hubspot(role)
