"""What holds a stage's data, and who may use it.

Grants are explicit statements on the caller's role. CDK's own add actions that our code never
calls, and across stacks they edit the key's policy, which makes a dependency cycle.
"""

import hashlib
from collections.abc import Sequence

from aws_cdk import Aws, Fn, Stack
from aws_cdk import aws_bedrockagentcore as agentcore
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_secretsmanager as secretsmanager
from constructs import Construct

from morpheus_cdk.constructs.policy import allow, exempt
from morpheus_cdk.constructs.shared import shared
from morpheus_cdk.settings.stage import Stage
from morpheus_llm.memory_ids import NAMESPACES
from morpheus_llm.settings import SecretName

DUE_INDEX, RANK_INDEX = "index1", "index2"


def stack_uuid() -> str:
    return Fn.select(2, Fn.split("/", Aws.STACK_ID))


def unique_name(stage: Stage) -> str:
    """For services that generate no names. A fixed one would collide with what was retained.

    It is new for each creation of the stack, and for each key, since a new key is a replacement.
    """
    key = hashlib.sha256(stage.existing.kms_key_arn.encode()).hexdigest()[:6]
    return f"{stage.agentcore_name}_{Fn.select(0, Fn.split('-', stack_uuid()))}{key}"


class DataKey:
    """The key that encrypts the data. A role may use it only through the service that needs it."""

    def __init__(self, key: kms.IKey) -> None:
        self.resource, self.arn = key, key.key_arn
        self._shared_arn = shared(key, self.arn)
        self._granted: set[tuple[object, ...]] = set()

    def grant(self, role: iam.Role, service: str, *actions: str) -> None:
        if (role, service, actions) not in self._granted:
            self._granted.add((role, service, actions))
            via = {"kms:ViaService": f"{service}.{Stack.of(role).region}.amazonaws.com"}
            allow(role, actions, [self._shared_arn], conditions={"StringEquals": via})


class Secrets(Construct):
    """Created with no value in the template, so no later deploy can displace what is stored."""

    def __init__(self, scope: Construct, id: str, *, stage: Stage, key: DataKey) -> None:
        super().__init__(scope, id)
        self._key = key
        self.ids: dict[SecretName, str] = {
            name: stage.existing.secrets.get(name) or self._create(name, stage)
            for name in stage.all_secrets
        }

    def _create(self, name: SecretName, stage: Stage) -> str:
        secret = secretsmanager.CfnSecret(
            self, name, description=f"Morpheus {stage.name}: {name}", kms_key_id=self._key.arn
        )
        exempt(secret, "SMG4", "Another service issues this value, so AWS cannot rotate it.")
        return shared(self, secret.ref)

    def grant_read(self, role: iam.Role, *names: SecretName) -> None:
        allow(role, ["secretsmanager:GetSecretValue"], [self.ids[name] for name in names])
        self._key.grant(role, "secretsmanager", "kms:Decrypt")

    def grant_write(self, role: iam.Role, name: SecretName) -> None:
        allow(role, ["secretsmanager:PutSecretValue"], [self.ids[name]])
        self._key.grant(role, "secretsmanager", "kms:Decrypt", "kms:GenerateDataKey")


class Table(Construct):
    def __init__(self, scope: Construct, id: str, *, stage: Stage, key: DataKey) -> None:
        super().__init__(scope, id)
        self._key = key
        table = dynamodb.Table(
            self,
            "Resource",
            partition_key=_text("pk"),
            sort_key=_text("sk"),
            time_to_live_attribute="expires_at",
            billing_mode=dynamodb.BillingMode.PAY_PER_REQUEST,
            encryption=dynamodb.TableEncryption.CUSTOMER_MANAGED,
            encryption_key=key.resource,
            deletion_protection=not stage.disposable,
            point_in_time_recovery_specification=dynamodb.PointInTimeRecoverySpecification(
                point_in_time_recovery_enabled=True
            ),
        )
        # CloudFormation adds one index in an update, so a release can bring only one.
        for index, projection in (
            (DUE_INDEX, None),
            (RANK_INDEX, dynamodb.ProjectionType.KEYS_ONLY),
        ):
            table.add_global_secondary_index(
                index_name=index,
                partition_key=_text(f"{index}_pk"),
                sort_key=_text(f"{index}_sk"),
                projection_type=projection,
            )
        self.name = shared(self, table.table_name)
        self.arn = shared(self, table.table_arn)

    def grant(self, role: iam.Role, actions: Sequence[str], prefixes: Sequence[str] = ()) -> None:
        """Allow `actions` ("GetItem") on items whose `pk` starts with a prefix, or else on all."""
        leading = {"dynamodb:LeadingKeys": [f"{prefix}*" for prefix in prefixes]}
        conditions = {"ForAllValues:StringLike": leading} if prefixes else None
        allow(role, [f"dynamodb:{name}" for name in actions], [self.arn], conditions=conditions)
        self._key.grant(role, "dynamodb", "kms:Decrypt")

    def grant_read_scores(self, role: iam.Role) -> None:
        self.grant(role, ["GetItem"], ["seller#", "rubric#"])

    def grant_search_sellers(self, role: iam.Role) -> None:
        self.grant(role, ["BatchGetItem"], ["seller#"])
        self.grant(role, ["Query"], ["lists#", "name#", "rows#", "seller#"])
        self.grant_index_query(role, [RANK_INDEX])

    def grant_index_query(
        self, role: iam.Role, indexes: Sequence[str] = (DUE_INDEX, RANK_INDEX)
    ) -> None:
        allow(role, ["dynamodb:Query"], [f"{self.arn}/index/{index}" for index in indexes])
        self._key.grant(role, "dynamodb", "kms:Decrypt")


def _text(name: str) -> dynamodb.Attribute:
    return dynamodb.Attribute(name=name, type=dynamodb.AttributeType.STRING)


class Memory(Construct):
    """Built-in strategies need no role. The L2 would make one, with wildcard actions on the key."""

    def __init__(self, scope: Construct, id: str, *, stage: Stage, key: DataKey) -> None:
        super().__init__(scope, id)
        self._key = key
        cfn = agentcore.CfnMemory
        facts = cfn.SemanticMemoryStrategyProperty(
            name="facts", namespace_templates=[NAMESPACES["facts"]]
        )
        preferences = cfn.UserPreferenceMemoryStrategyProperty(
            name="preferences", namespace_templates=[NAMESPACES["preferences"]]
        )
        memory = cfn(
            self,
            "Resource",
            name=unique_name(stage),
            event_expiry_duration=stage.memory.expiry_days,
            encryption_key_arn=key.arn,
            memory_strategies=[
                cfn.MemoryStrategyProperty(semantic_memory_strategy=facts),
                cfn.MemoryStrategyProperty(user_preference_memory_strategy=preferences),
            ],
        )
        self.id = shared(self, memory.attr_memory_id)
        self.arn = shared(self, memory.attr_memory_arn)

    def grant_use(self, role: iam.Role) -> None:
        actions = ["CreateEvent", "ListEvents", "RetrieveMemoryRecords"]
        allow(role, [f"bedrock-agentcore:{action}" for action in actions], [self.arn])
        key_actions = ["kms:Decrypt", "kms:DescribeKey", "kms:GenerateDataKey"]
        self._key.grant(role, "bedrock-agentcore", *key_actions)
