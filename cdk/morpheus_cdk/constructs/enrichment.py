"""Enrichment's queues, and the endpoint that HubSpot calls."""

from aws_cdk import Duration
from aws_cdk import aws_apigatewayv2 as http
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sns as sns
from aws_cdk import aws_sqs as sqs
from aws_cdk.aws_apigatewayv2_integrations import HttpLambdaIntegration
from constructs import Construct

from morpheus_cdk.constructs.alarms import add_alarm
from morpheus_cdk.constructs.function import PythonFunction, log_group
from morpheus_cdk.constructs.l1 import resource_of
from morpheus_cdk.constructs.live import LiveAlias
from morpheus_cdk.constructs.policy import allow, exempt
from morpheus_cdk.settings.stage import Stage

WEBHOOK_PATH = "/hubspot"
_RETENTION = Duration.days(14)


class WorkQueue(Construct):
    """A queue with its dead letters, and alarms on both."""

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        worker_timeout_seconds: int,
        late_after: Duration,
        alarm_topic: sns.ITopic,
    ) -> None:
        super().__init__(scope, id)
        encryption = sqs.QueueEncryption.SQS_MANAGED
        self.dead_letters = sqs.Queue(
            self,
            "DeadLetters",
            encryption=encryption,
            enforce_ssl=True,
            retention_period=_RETENTION,
        )
        self.queue = sqs.Queue(
            self,
            "Queue",
            encryption=encryption,
            enforce_ssl=True,
            retention_period=_RETENTION,
            visibility_timeout=Duration.seconds(6 * worker_timeout_seconds),
            dead_letter_queue=sqs.DeadLetterQueue(queue=self.dead_letters, max_receive_count=5),
        )
        add_alarm(
            self,
            "Age",
            topic=alarm_topic,
            metric=self.queue.metric_approximate_age_of_oldest_message(),
            at_least=late_after.to_seconds(),
            description=f"The {id} queue is {late_after.to_human_string()} behind. Look for"
            " throttling in `morpheus logs`, and at enrichment.tavily_per_minute.",
        )
        add_alarm(
            self,
            "DeadLettersWaiting",
            topic=alarm_topic,
            metric=self.dead_letters.metric_approximate_number_of_messages_visible(),
            at_least=1,
            description=f"The {id} queue has dead letters. Find the cause in `morpheus logs`,"
            " mend it, then run `morpheus redrive`.",
        )

    def grant_send(self, *senders: PythonFunction) -> None:
        for sender in senders:
            allow(sender.role, ["sqs:SendMessage"], [self.queue.queue_arn])

    def grant_read_backlog(self, reader: PythonFunction) -> None:
        allow(reader.role, ["sqs:GetQueueAttributes"], [self.queue.queue_arn])

    def feed(
        self, worker: PythonFunction, live: LiveAlias, *, batch_size: int, concurrency: int
    ) -> None:
        """The cap sits here: reserved concurrency would throttle, which uses up receives."""
        polling = ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"]
        allow(worker.role, polling, [self.queue.queue_arn])
        source = worker.function.add_event_source_mapping(
            "Source",
            event_source_arn=self.queue.queue_arn,
            batch_size=batch_size,
            max_batching_window=Duration.seconds(1),
            max_concurrency=concurrency,
            report_batch_item_failures=True,
        )
        # Made on the function, so that it keeps its logical id and is updated in place.
        mapping = resource_of(source, lambda_.CfnEventSourceMapping)
        mapping.function_name = live.alias.function_arn
        live.omit_until_promoted(mapping)
        # A worker retries by sending itself a delayed message. Lambda would take the sixteenth
        # for a runaway loop, and drop it.
        resource = resource_of(worker.function, lambda_.CfnFunction)
        resource.recursive_loop = "Allow"


class Webhook(Construct):
    def __init__(self, scope: Construct, id: str, *, stage: Stage, intake: LiveAlias) -> None:
        super().__init__(scope, id)
        self.log_group = log_group(self, "Logs", stage)
        api = http.HttpApi(
            self, "Api", api_name=stage.stack_name("Webhook"), create_default_stage=False
        )
        # The default stage adds nothing to the path, so the Lambda sees the URL that was signed.
        default_stage = api.add_stage(
            "Stage",
            auto_deploy=True,
            throttle=http.ThrottleSettings(rate_limit=10, burst_limit=20),
        )
        api_stage = resource_of(default_stage, http.CfnStage)
        api_stage.access_log_settings = http.CfnStage.AccessLogSettingsProperty(
            destination_arn=self.log_group.log_group_arn,
            format="$context.requestTime $context.identity.sourceIp $context.status"
            " $context.responseLatency $context.requestId",
        )
        [route] = api.add_routes(
            path=WEBHOOK_PATH,
            methods=[http.HttpMethod.POST],
            integration=HttpLambdaIntegration("Intake", intake.alias),
        )
        intake.omit_until_promoted(route)
        exempt(route, "APIG4", "HubSpot can send no token. The Lambda checks its signature.")
        self.url = api.api_endpoint + WEBHOOK_PATH
