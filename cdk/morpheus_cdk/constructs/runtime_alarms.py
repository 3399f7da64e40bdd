"""Alarms on the metrics that the code emits, and on AgentCore's own count of failed calls."""

from collections.abc import Iterable
from functools import partial

from aws_cdk import Duration
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_sns as sns
from constructs import Construct

from morpheus_cdk.constructs.alarms import add_alarm
from morpheus_cdk.settings.stage import ENDPOINT, Stage
from morpheus_llm.metrics import NAMESPACE, Metric


def add_runtime_alarms(
    scope: Construct,
    *,
    stage: Stage,
    topic: sns.ITopic,
    runtime_arn: str,
    web_arn: str | None,
    workflows: Iterable[str],
) -> None:
    def total(metric: Metric, statistic: str = "Sum", minutes: int = 5) -> cloudwatch.Metric:
        return cloudwatch.Metric(
            namespace=NAMESPACE,
            metric_name=metric.value,
            dimensions_map={"Stage": stage.name},
            statistic=statistic,
            period=Duration.minutes(minutes),
        )

    alarm = partial(add_alarm, scope, topic=topic)
    read_logs = f"Read `morpheus logs --stage {stage.name}`."
    alarm(
        "Errors",
        metric=total(Metric.ERRORS),
        at_least=5,
        description=f"Requests are failing. {read_logs}",
    )
    alarm(
        "ServiceErrors",
        metric=_service_errors(stage.agentcore_name, runtime_arn),
        at_least=5,
        description=f"AgentCore is failing calls before our code can answer them. {read_logs}",
    )
    if web_arn:
        alarm(
            "WebServiceErrors",
            metric=_service_errors(stage.web_runtime_name, web_arn),
            at_least=5,
            description=f"AgentCore is failing or refusing the web app's calls. {read_logs}",
        )
    for workflow in workflows:  # the stage's total includes enrichment, which may take longer
        alarm(
            f"Latency-{workflow}",
            metric=total(Metric.LATENCY_MS, "p95").with_(
                dimensions_map={"Stage": stage.name, "Workflow": workflow}
            ),
            at_least=0.8 * stage.deadline_seconds * 1000,
            periods=3,
            description=f"{workflow} requests take over 80% of their deadline. {read_logs}",
        )
    alarm(
        "Throttles",
        metric=total(Metric.THROTTLES),
        at_least=10,
        periods=2,
        description=f"A service is throttling us. {read_logs} Then raise its quota.",
    )
    alarm(
        "ToolFailures",
        metric=total(Metric.TOOL_FAILURES),
        at_least=10,
        description=f"Agents are losing their tools. Run `morpheus doctor --stage {stage.name}`.",
    )
    alarm(
        "HubSpotGrantDead",
        metric=total(Metric.GRANT_DEAD),
        at_least=1,
        description=f"HubSpot needs consent. Run `morpheus hubspot login --stage {stage.name}`.",
    )
    alarm(
        "Cost",
        metric=total(Metric.COST_USD, minutes=60),
        at_least=stage.monitoring.hourly_cost_alarm_usd,
        description="Models cost more than usual this hour. The dashboard shows which workflow.",
    )


def _service_errors(runtime_name: str, runtime_arn: str) -> cloudwatch.IMetric:
    """Code that cannot start emits nothing. AgentCore counts its 424s among user errors."""
    dimensions = {
        "Operation": "InvokeAgentRuntime",
        "Name": f"{runtime_name}::{ENDPOINT}",
        "Resource": runtime_arn,
    }
    counts = {
        id: cloudwatch.Metric(
            namespace="AWS/Bedrock-AgentCore",
            metric_name=name,
            dimensions_map=dimensions,
            statistic="Sum",
        )
        for id, name in (("system", "SystemErrors"), ("user", "UserErrors"))
    }
    return cloudwatch.MathExpression(
        expression="FILL(system, 0) + FILL(user, 0)", using_metrics=counts
    )
