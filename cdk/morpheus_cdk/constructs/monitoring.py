"""Alarms and a dashboard on the metrics that the code emits; the budget; Transaction Search."""

import json

from aws_cdk import Duration, Stack
from aws_cdk import aws_budgets as budgets
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_logs as logs
from aws_cdk import aws_sns as sns
from aws_cdk import aws_xray as xray
from constructs import Construct

from morpheus_cdk.constructs.alarms import add_alarm
from morpheus_cdk.constructs.policy import arn
from morpheus_cdk.settings import Stage
from morpheus_llm.metrics import NAMESPACE, Metric

GRAPHS = {
    "Requests": (Metric.REQUESTS, "Sum"),
    "Errors": (Metric.ERRORS, "Sum"),
    "Latency, p95 (ms)": (Metric.LATENCY_MS, "p95"),
    "Throttles": (Metric.THROTTLES, "Sum"),
    "Tokens": (Metric.TOKENS, "Sum"),
    "Estimated model cost (USD)": (Metric.COST_USD, "Sum"),
    "Tool failures": (Metric.TOOL_FAILURES, "Sum"),
    "Dead HubSpot grant": (Metric.GRANT_DEAD, "Sum"),
}


class RuntimeMonitoring(Construct):
    def __init__(
        self, scope: Construct, id: str, *, stage: Stage, topic: sns.ITopic, runtime_arn: str
    ) -> None:
        super().__init__(scope, id)
        self._stage = stage
        self._topic = topic
        self._alarms: list[cloudwatch.IAlarm] = []
        logs_hint = f"Read `morpheus logs --stage {stage.name}`."
        self._alarm("Errors", self._total(Metric.ERRORS), 5, f"Requests are failing. {logs_hint}")
        self._alarm(
            "Latency",
            self._total(Metric.LATENCY_MS, "p95"),
            stage.deadline_seconds * 800,
            f"Requests are taking over 80% of their deadline. {logs_hint}",
            periods=3,
        )
        self._alarm(
            "Throttles",
            self._total(Metric.THROTTLES),
            10,
            f"A service is throttling us. {logs_hint} Then raise its quota.",
            periods=2,
        )
        self._alarm(
            "ToolFailures",
            self._total(Metric.TOOL_FAILURES),
            10,
            f"Agents are losing their tools. Run `morpheus doctor --stage {stage.name}`.",
        )
        self._alarm(
            "HubSpotGrantDead",
            self._total(Metric.GRANT_DEAD),
            1,
            f"HubSpot needs fresh consent. Run `morpheus hubspot login --stage {stage.name}`.",
        )
        self._alarm(
            "Cost",
            self._total(Metric.COST_USD, minutes=60),
            stage.monitoring.hourly_cost_alarm_usd,
            "Models cost more than usual this hour. The dashboard shows which workflow.",
        )
        self._alarm(
            "ServiceErrors",
            _service_errors(stage, runtime_arn),
            5,
            f"AgentCore is failing calls before our code can answer them. {logs_hint}",
        )
        self.dashboard = cloudwatch.Dashboard(
            self, "Dashboard", dashboard_name=f"Morpheus-{stage.name}-{stage.region}"
        )
        self.dashboard.add_widgets(cloudwatch.AlarmStatusWidget(alarms=self._alarms, width=24))
        self.dashboard.add_widgets(*(self._graph(title, *what) for title, what in GRAPHS.items()))

    def _total(self, metric: Metric, statistic: str = "Sum", minutes: int = 5) -> cloudwatch.Metric:
        return cloudwatch.Metric(
            namespace=NAMESPACE,
            metric_name=metric.value,
            dimensions_map={"Stage": self._stage.name},
            statistic=statistic,
            period=Duration.minutes(minutes),
        )

    def _alarm(
        self, id: str, metric: cloudwatch.IMetric, at_least: float, text: str, periods: int = 1
    ) -> None:
        self._alarms.append(
            add_alarm(
                self,
                id,
                topic=self._topic,
                metric=metric,
                at_least=at_least,
                description=text,
                periods=periods,
            )
        )

    def _graph(self, title: str, metric: Metric, statistic: str) -> cloudwatch.GraphWidget:
        """One line per workflow. A search finds workflows that are added later."""
        query = f'{{{NAMESPACE},Stage,Workflow}} MetricName="{metric}" Stage="{self._stage.name}"'
        lines = cloudwatch.SearchExpression(
            expression=f"SEARCH('{query}', '{statistic}', 300)", label="${PROP('Dim.Workflow')}"
        )
        return cloudwatch.GraphWidget(title=title, left=[lines], width=6)


def _service_errors(stage: Stage, runtime_arn: str) -> cloudwatch.IMetric:
    """Code that cannot start emits nothing. AgentCore counts its 424s among user errors."""
    dimensions = {
        "Operation": "InvokeAgentRuntime",
        "Name": f"{stage.agentcore_name}::live",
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


class Budget(Construct):
    def __init__(self, scope: Construct, id: str, *, monthly_usd: int, topic: sns.ITopic) -> None:
        super().__init__(scope, id)
        cfn = budgets.CfnBudget
        subscriber = cfn.SubscriberProperty(subscription_type="SNS", address=topic.topic_arn)
        cfn(
            self,
            "Resource",
            budget=cfn.BudgetDataProperty(
                budget_type="COST",
                time_unit="MONTHLY",
                budget_limit=cfn.SpendProperty(amount=monthly_usd, unit="USD"),
            ),
            notifications_with_subscribers=[
                cfn.NotificationWithSubscribersProperty(
                    notification=cfn.NotificationProperty(
                        comparison_operator="GREATER_THAN",
                        notification_type=kind,
                        threshold=percent,
                    ),
                    subscribers=[subscriber],
                )
                for kind, percent in (("ACTUAL", 80), ("ACTUAL", 100), ("FORECASTED", 100))
            ],
        )


class TransactionSearch(Construct):
    """A setting of the whole account and region: creating it fails if it is on already."""

    def __init__(self, scope: Construct, id: str) -> None:
        super().__init__(scope, id)
        stack = Stack.of(self)
        groups = ("aws/spans", "/aws/application-signals/data")
        statement = {
            "Effect": "Allow",
            "Principal": {"Service": "xray.amazonaws.com"},
            "Action": "logs:PutLogEvents",
            "Resource": [arn(self, "logs", f"log-group:{group}:*") for group in groups],
            "Condition": {
                "ArnLike": {"aws:SourceArn": arn(self, "xray", "*")},
                "StringEquals": {"aws:SourceAccount": stack.account},
            },
        }
        policy = logs.CfnResourcePolicy(
            self,
            "Policy",
            policy_name=f"{stack.stack_name}-TransactionSearch",
            policy_document=json.dumps({"Version": "2012-10-17", "Statement": [statement]}),
        )
        xray.CfnTransactionSearchConfig(self, "Resource", indexing_percentage=1).add_dependency(
            policy
        )
