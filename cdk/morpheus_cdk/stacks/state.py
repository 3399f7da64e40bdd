"""Everything that holds data, the web app's address, and the topic that all alarms share."""

from typing import Any

from aws_cdk import CfnDeletionPolicy, CfnOutput, CfnResource, RemovalPolicy
from aws_cdk import aws_kms as kms
from aws_cdk import aws_sns as sns
from constructs import Construct

from morpheus_cdk.bundling.bundler import Bundler
from morpheus_cdk.constructs.alarms import AlarmTopic
from morpheus_cdk.constructs.data import DataKey, Memory, Secrets, Table
from morpheus_cdk.constructs.knowledge import KnowledgeBase
from morpheus_cdk.constructs.shared import shared
from morpheus_cdk.constructs.site import Site
from morpheus_cdk.settings.stage import Stage
from morpheus_cdk.stacks.flagged import StackWithFlags
from morpheus_cdk.stateful import PAGE_BUCKET, STATEFUL
from morpheus_llm.settings import id_output


class StateStack(StackWithFlags):
    def __init__(
        self, scope: Construct, id: str, *, stage: Stage, bundler: Bundler, **props: Any
    ) -> None:
        super().__init__(scope, id, **props)
        # With an existing key, ours still encrypts the topic, which needs its own key policy. It
        # also stays in the stack for as long as older secrets and backups may need it.
        own_key = kms.Key(
            self,
            "Key",
            description=f"Morpheus {stage.name}",
            enable_key_rotation=True,
            removal_policy=RemovalPolicy.DESTROY,
        )
        existing = stage.existing.kms_key_arn
        self.key = kms.Key.from_key_arn(self, "ExistingKey", existing) if existing else own_key
        data_key = DataKey(self.key)
        self.secrets = Secrets(self, "Secrets", stage=stage, key=data_key)
        self.table = Table(self, "Table", stage=stage, key=data_key)
        self.memory = Memory(self, "Memory", stage=stage, key=data_key)
        topic = AlarmTopic(self, "Alarms", settings=stage.monitoring, key=own_key).topic
        self.alarm_topic = sns.Topic.from_topic_arn(self, "Topic", shared(self, topic.topic_arn))
        self.knowledge_base = None

        outputs = {
            "TableName": self.table.name,
            "MemoryId": self.memory.id,
            "AlarmTopicArn": self.alarm_topic.topic_arn,
        }
        for name, secret_id in self.secrets.ids.items():
            outputs[id_output(name)] = secret_id
        if stage.knowledge.store == "knowledge_base":
            self.knowledge_base = KnowledgeBase(self, "Knowledge", stage=stage)
            outputs["KnowledgeBaseId"] = self.knowledge_base.id
            outputs["KnowledgeDataSourceId"] = self.knowledge_base.data_source_id
            outputs["KnowledgeBucketName"] = self.knowledge_base.bucket.bucket_name
        for key, value in outputs.items():
            CfnOutput(self, key, value=value)
        self.site = Site(self, "Web", stage=stage, bundler=bundler) if stage.web.enabled else None
        self._retain_data(stage)

    def _retain_data(self, stage: Stage) -> None:
        """A replaced resource is kept even in a disposable stage: nobody asked to destroy it."""
        for resource in self.node.find_all():
            if isinstance(resource, CfnResource) and resource.cfn_resource_type in STATEFUL:
                if self.resolve(resource.logical_id) == PAGE_BUCKET:
                    continue
                # CloudFormation cannot delete a bucket that holds documents.
                delete = stage.disposable and resource.cfn_resource_type != "AWS::S3::Bucket"
                resource.cfn_options.update_replace_policy = CfnDeletionPolicy.RETAIN
                resource.cfn_options.deletion_policy = (
                    CfnDeletionPolicy.DELETE if delete else CfnDeletionPolicy.RETAIN
                )
