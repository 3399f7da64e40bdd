"""Seller enrichment: intake → HubSpot queue → writer, and research queue → scorer."""

from typing import Any

from aws_cdk import CfnOutput, CustomResource, Duration, Fn, RemovalPolicy, Token
from aws_cdk import aws_events as events
from aws_cdk import aws_events_targets as targets
from aws_cdk import aws_iam as iam
from constructs import Construct

from morpheus_cdk.bundling.bundler import Bundler, LambdaGroup
from morpheus_cdk.constructs.alarms import add_alarm
from morpheus_cdk.constructs.enrichment import Webhook, WorkQueue
from morpheus_cdk.constructs.function import PythonFunction
from morpheus_cdk.constructs.l1 import resource_of
from morpheus_cdk.constructs.live import LiveAlias
from morpheus_cdk.constructs.models import grant_invoke
from morpheus_cdk.constructs.policy import allow
from morpheus_cdk.constructs.shared import shared
from morpheus_cdk.settings.stage import Stage
from morpheus_cdk.stacks.flagged import StackWithFlags
from morpheus_cdk.stacks.state import StateStack
from morpheus_llm.models import grant_id
from morpheus_llm.settings import SecretName

_WRITER_SECONDS = 60
_INTAKE_SECONDS = 240  # for the schedule's round; the webhook needs a fraction of one
_BATCHES = ["BatchGetItem", "BatchWriteItem"]
_REQUESTS = ["seller#", "name#", "forgotten#"]  # what asking for a seller touches


class EnrichmentStack(StackWithFlags):
    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        stage: Stage,
        state: StateStack,
        bundler: Bundler,
        **props: Any,
    ) -> None:
        super().__init__(scope, id, **props)
        settings = stage.enrichment
        research = WorkQueue(
            self,
            "Research",
            worker_timeout_seconds=settings.scorer_timeout_seconds,
            late_after=Duration.hours(3),
            alarm_topic=state.alarm_topic,
        )
        hubspot = WorkQueue(
            self,
            "Hubspot",
            worker_timeout_seconds=_WRITER_SECONDS,
            late_after=Duration.hours(1),
            alarm_topic=state.alarm_topic,
        )
        self._hubspot_queue = hubspot.queue
        outputs = {}
        self._arns: list[str] = []
        self.lambdas: list[LiveAlias] = []
        self.model = grant_id(settings.model, stage.region, settings.inference_profile)

        def function(
            name: str, group: LambdaGroup, secret: SecretName, seconds: int
        ) -> tuple[PythonFunction, LiveAlias]:
            worker = PythonFunction(
                self,
                name,
                stage=stage,
                bundler=bundler,
                group=group,
                handler=f"enrichment.handlers.{name.lower()}.handler",
                timeout_seconds=seconds,
                memory_mb=settings.memory_mb,
                environment={
                    "TABLE_NAME": state.table.name,
                    "SECRET_ID": state.secrets.ids[secret],
                    "RESEARCH_QUEUE_URL": research.queue.queue_url,
                    "HUBSPOT_QUEUE_URL": hubspot.queue.queue_url,
                },
            )
            state.secrets.grant_read(worker.role, secret)
            add_alarm(
                worker,
                "Crashes",
                topic=state.alarm_topic,
                metric=worker.function.metric_errors(),
                at_least=1,
                periods=3,
                description=f"The {name.lower()} Lambda keeps crashing or timing out."
                " See `morpheus logs`.",
            )
            outputs[f"{name}FunctionName"] = worker.function.function_name
            outputs[f"{name}LogGroup"] = worker.log_group.log_group_name
            self._arns.append(worker.function.function_arn)
            live = LiveAlias(worker, "Live", part=name, worker=worker, table_name=state.table.name)
            self.lambdas.append(live)
            return worker, live

        scorer, live = function("Scorer", "scorer", "tavily", settings.scorer_timeout_seconds)
        research.feed(scorer, live, batch_size=10, concurrency=settings.concurrency)
        state.table.grant(scorer.role, ["UpdateItem"], ["seller#", "day#", "kept#"])
        state.table.grant(scorer.role, ["GetItem", "DeleteItem"], ["kept#"])
        state.table.grant(scorer.role, _BATCHES, _REQUESTS)  # for the seller that a name leads to
        state.table.grant(scorer.role, ["Query"], ["seller#"])  # if that was erased, so is the name
        state.table.grant(scorer.role, ["PutItem"], ["rows#"])
        models = sorted({self.model, *stage.runtime.rollback_scorer_models})
        for model in models:
            grant_invoke(scorer.role, model)
        outputs["ScorerModels"] = ",".join(models)

        # Two is the lowest cap that Lambda takes. HubSpot allows five searches a second.
        writer, live = function("Writer", "lambda", "hubspot", _WRITER_SECONDS)
        hubspot.feed(writer, live, batch_size=100, concurrency=2)
        state.table.grant(writer.role, ["UpdateItem"], ["seller#"])
        state.table.grant(writer.role, _BATCHES, [*_REQUESTS, "company#"])

        intake, live = function("Intake", "lambda", "hubspot-webhook", _INTAKE_SECONDS)
        webhook = Webhook(self, "Webhook", stage=stage, intake=live)
        self._add_schedule(live)
        research.grant_read_backlog(intake)
        state.table.grant(intake.role, ["BatchGetItem"], ["event#", "seller#"])
        state.table.grant(intake.role, ["BatchWriteItem"], ["event#"])
        state.table.grant(intake.role, ["GetItem"], ["day#"])
        state.table.grant(intake.role, ["UpdateItem"], ["seller#", "rubric#"])
        state.table.grant_index_query(intake.role)
        # To move sellers from format 1.
        state.table.grant(intake.role, ["Scan"])
        state.table.grant(intake.role, ["GetItem"], ["migration#", "seller#", "rows#"])
        state.table.grant(intake.role, ["UpdateItem"], ["migration#", "lists#"])
        state.table.grant(intake.role, ["PutItem"], ["seller#"])
        state.table.grant(intake.role, ["BatchWriteItem"], ["seller#", "name#", "rows#", "kept#"])
        self._publish_rubric(intake, live)

        for queue in (research, hubspot):
            queue.grant_send(intake, scorer, writer)
            outputs[f"{queue.node.id}QueueUrl"] = queue.queue.queue_url
            outputs[f"{queue.node.id}DeadLetterQueueUrl"] = queue.dead_letters.queue_url
        outputs |= {"WebhookUrl": webhook.url, "WebhookLogGroup": webhook.log_group.log_group_name}
        for key, value in outputs.items():
            CfnOutput(self, key, value=value)

    def share_function_arns(self) -> list[str]:
        return [shared(self, arn) for arn in self._arns]

    def share_hubspot_queue_url(self) -> str:
        return shared(self, self._hubspot_queue.queue_url)

    def grant_send_to_hubspot(self, role: iam.Role) -> None:
        allow(role, ["sqs:SendMessage"], [shared(self, self._hubspot_queue.queue_arn)])

    def _add_schedule(self, intake: LiveAlias) -> None:
        rule = events.Rule(
            self,
            "Schedule",
            schedule=events.Schedule.rate(Duration.minutes(5)),
            targets=[targets.LambdaFunction(intake.alias)],
        )
        state = Fn.condition_if(intake.exists.logical_id, "ENABLED", "DISABLED")
        resource_of(rule, events.CfnRule).state = Token.as_string(state)

    def _publish_rubric(self, intake: PythonFunction, live: LiveAlias) -> None:
        """A promotion or a rollback ends only once every reader scores by the live rubric."""
        published = CustomResource(
            self,
            "LiveRubric",
            resource_type="Custom::Rubric",
            service_token=live.alias.function_arn,
            service_timeout=Duration.minutes(10),
            # There is nothing to delete, and rolled-back code might never answer the request.
            removal_policy=RemovalPolicy.RETAIN,
            properties={"Version": live.version},
        )
        published.node.add_dependency(intake.role)
        live.omit_until_promoted(published)
