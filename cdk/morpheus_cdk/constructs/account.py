"""Options that concern the whole account, so one stage per account should turn them on."""

import json

from aws_cdk import Stack
from aws_cdk import aws_budgets as budgets
from aws_cdk import aws_logs as logs
from aws_cdk import aws_sns as sns
from aws_cdk import aws_xray as xray
from constructs import Construct

from morpheus_cdk.constructs.policy import arn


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
    """Creating it fails if Transaction Search is already on in the region."""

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
        search = xray.CfnTransactionSearchConfig(self, "Resource", indexing_percentage=1)
        search.node.add_dependency(policy)
