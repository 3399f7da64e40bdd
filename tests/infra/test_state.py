"""The State stack, and that no deploy loses its data unannounced."""

import copy
import json
import re

import pytest
from cfnlint.api import ManualArgs, lint
from cfnlint.schema import PROVIDER_SCHEMA_MANAGER

from morpheus_cdk.stateful import PAGE_BUCKET, STATEFUL
from morpheus_cdk.stateful import data_losses as losses_by_stack
from morpheus_llm.memory_ids import NAMESPACES
from morpheus_llm.settings import OWN_SECRETS
from tests.infra.synthesis import text_of

KEY = "arn:aws:kms:us-east-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab"
SECRET = "arn:aws:secretsmanager:us-east-1:123456789012:secret:crm-key-AbC123"
EXISTING = {"existing.kms_key_arn": KEY, "existing.secrets.hubspot": SECRET}
COPYABLE = {"knowledge.store": "knowledge_base", "account": "123456789012"}

STACK_UUID = {"Fn::Select": [2, {"Fn::Split": ["/", {"Ref": "AWS::StackId"}]}]}
UNIQUE = {"Fn::Select": [0, {"Fn::Split": ["-", STACK_UUID]}]}
TITAN = "arn:aws:bedrock:eu-central-1::foundation-model/amazon.titan-embed-text-v2:0"
PINNED = {
    "Key961B73FD": {},
    "Secretshubspot64A4F7AF": {},
    "SecretshubspotoauthAD2C0BAE": {},
    "SecretshubspotwebhookE42E3C14": {},
    "SecretstavilyD98120E4": {},
    "Table7ABB320E": {
        "KeySchema": [
            {"AttributeName": "pk", "KeyType": "HASH"},
            {"AttributeName": "sk", "KeyType": "RANGE"},
        ]
    },
    "Memory22710B9E": {
        "EncryptionKeyArn": {"Fn::GetAtt": ["Key961B73FD", "Arn"]},
        "Name": {"Fn::Join": ["", ["morpheus_prod_", UNIQUE, "e3b0c4"]]},
    },
    "KnowledgeDocumentsA67F310A": {},
    "KnowledgeVectors080B7020": {},
    "KnowledgeIndex56925C54": {
        "DataType": "float32",
        "Dimension": 1024,
        "DistanceMetric": "cosine",
        "MetadataConfiguration": {
            "NonFilterableMetadataKeys": ["AMAZON_BEDROCK_TEXT", "AMAZON_BEDROCK_METADATA"]
        },
        "VectorBucketArn": {"Fn::GetAtt": ["KnowledgeVectors080B7020", "VectorBucketArn"]},
    },
    "KnowledgeB6F5C7B3": {
        "KnowledgeBaseConfiguration": {
            "Type": "VECTOR",
            "VectorKnowledgeBaseConfiguration": {"EmbeddingModelArn": TITAN},
        },
        "StorageConfiguration": {
            "S3VectorsConfiguration": {
                "IndexArn": {"Fn::GetAtt": ["KnowledgeIndex56925C54", "IndexArn"]}
            },
            "Type": "S3_VECTORS",
        },
    },
    "KnowledgeSourceF4DD34AB": {
        "DataSourceConfiguration": {
            "S3Configuration": {"BucketArn": {"Fn::GetAtt": ["KnowledgeDocumentsA67F310A", "Arn"]}},
            "Type": "S3",
        },
        "KnowledgeBaseId": {"Fn::GetAtt": ["KnowledgeB6F5C7B3", "KnowledgeBaseId"]},
    },
}


# The schemas say that these only sometimes replace. AWS documents at most an interruption.
IN_PLACE = {
    *("AuthToken", "AutoMinorVersionUpgrade", "BackupRetentionPeriod", "DBParameterGroupName"),
    *("IpDiscovery", "MultiAZ", "PerformanceInsightsKMSKeyId", "PreferredMaintenanceWindow"),
    "ProvisionedMemory",
}


def data_losses(deployed, new):
    return losses_by_stack({"Morpheus-prod-State": deployed}, {"Morpheus-prod-State": new})


def stateful(template):
    resources = (item for item in template["Resources"].items() if item[0] != PAGE_BUCKET)
    return {id: found for id, found in resources if found["Type"] in STATEFUL}


def test_pinned_ids_and_replacing_properties(everything):
    """Changing this test's expectation means that users' next deploy starts with empty data."""
    found = {}
    for id, resource in stateful(everything.state).items():
        replacing = {path.split("/")[0] for path in STATEFUL[resource["Type"]].replaced_by}
        properties = resource.get("Properties", {})
        found[id] = {name: properties[name] for name in sorted(replacing & set(properties))}
    assert found == PINNED


@pytest.mark.parametrize("kind", STATEFUL)
def test_the_table_covers_what_cloudformation_replaces_on(kind):
    schema = PROVIDER_SCHEMA_MANAGER.get_resource_schema("us-east-1", kind).schema
    always, sometimes = (
        {pointer.removeprefix("/properties/") for pointer in schema.get(key, [])}
        for key in ("createOnlyProperties", "conditionalCreateOnlyProperties")
    )
    theirs = always | (sometimes - IN_PLACE)
    ours = STATEFUL[kind].replaced_by
    pairs = {(path, our) for path in theirs for our in ours if f"{path}/".startswith(f"{our}/")}
    assert {path for path, _ in pairs} == theirs
    assert {our for _, our in pairs} == set(ours)


def test_data_outlives_replacement_everywhere_and_deletion_unless_disposable(synth, everything):
    for kept in (synth("staging"), synth("prod"), everything):
        for resource in stateful(kept.state).values():
            assert (resource["DeletionPolicy"], resource["UpdateReplacePolicy"]) == ("Retain",) * 2
        assert kept.only("State", "AWS::DynamoDB::Table")["Properties"]["DeletionProtectionEnabled"]
    for resource in stateful(synth("dev").state).values():
        assert (resource["DeletionPolicy"], resource["UpdateReplacePolicy"]) == ("Delete", "Retain")
    assert stateful(everything.runtime) == {}
    assert {found["Type"] for found in stateful(everything.enrichment).values()} == {
        "AWS::SQS::Queue"
    }


def test_no_deploy_can_overwrite_a_secret(prod):
    secrets = prod.of_type("State", "AWS::SecretsManager::Secret")
    names = {secret["Properties"]["Description"].split()[-1] for secret in secrets.values()}
    assert names == set(OWN_SECRETS)
    for secret in secrets.values():
        assert set(secret["Properties"]) == {"Description", "KmsKeyId", "Tags"}


def test_the_table_can_be_restored_and_everything_uses_the_rotating_key(prod):
    ((key_id, key),) = prod.of_type("State", "AWS::KMS::Key").items()
    table = prod.only("State", "AWS::DynamoDB::Table")["Properties"]
    memory = prod.only("State", "AWS::BedrockAgentCore::Memory")["Properties"]
    assert key["Properties"]["EnableKeyRotation"]
    assert table["PointInTimeRecoverySpecification"] == {"PointInTimeRecoveryEnabled": True}
    assert table["TimeToLiveSpecification"] == {"AttributeName": "expires_at", "Enabled": True}
    assert text_of(table["SSESpecification"]["KMSMasterKeyId"]) == f"<{key_id}>"
    assert text_of(memory["EncryptionKeyArn"]) == f"<{key_id}>"


def test_memory_extracts_into_the_namespaces_that_the_code_reads(dev):
    memory = dev.only("State", "AWS::BedrockAgentCore::Memory")["Properties"]
    strategies = [body for strategy in memory["MemoryStrategies"] for body in strategy.values()]
    assert {body["Name"]: body["NamespaceTemplates"] for body in strategies} == {
        name: [template] for name, template in NAMESPACES.items()
    }
    assert memory["EventExpiryDuration"] == 7


def test_the_longest_stage_name_fits_memorys(prod):
    _, parts = prod.only("State", "AWS::BedrockAgentCore::Memory")["Properties"]["Name"]["Fn::Join"]
    name = "".join(part if isinstance(part, str) else "0123abcd" for part in parts)
    assert re.fullmatch(r"[a-zA-Z]\w{0,47}", name.replace("prod", "x" * 20))


def test_an_existing_key_and_secret_are_used_in_place_of_ours(synth):
    stage = synth("prod", **EXISTING)
    assert stage.state["Outputs"]["HubspotSecretId"]["Value"] == SECRET
    assert len(stage.of_type("State", "AWS::SecretsManager::Secret")) == 3
    memory = stage.only("State", "AWS::BedrockAgentCore::Memory")["Properties"]
    assert memory["EncryptionKeyArn"] == KEY
    # The replacement is made before the old one goes, so it needs a name of its own.
    before = synth("prod").only("State", "AWS::BedrockAgentCore::Memory")["Properties"]
    assert memory["Name"] != before["Name"]
    on_keys = [found for found in stage.statements(None) if found["Action"][0].startswith("kms:")]
    assert {text_of(arn) for found in on_keys for arn in found["Resource"]} == {KEY}
    assert all("kms:ViaService" in found["Condition"]["StringEquals"] for found in on_keys)


def test_the_knowledge_base_waits_for_its_policy_and_is_absent_by_default(prod, everything):
    knowledge_base = everything.only("State", "AWS::Bedrock::KnowledgeBase")
    assert any("DefaultPolicy" in id for id in knowledge_base["DependsOn"])
    assert {"KnowledgeBaseId", "KnowledgeDataSourceId", "KnowledgeBucketName"} <= set(
        everything.state["Outputs"]
    )
    assert "bedrock:Retrieve" in everything.actions("Runtime")
    assert not re.search("Knowledge|KNOWLEDGE|S3Vectors", json.dumps(prod.templates))


def test_ordinary_changes_lose_nothing(synth, prod, everything):
    assert data_losses({}, prod.state) == []
    assert data_losses(synth("dev").state, synth("dev").state) == []
    changes = {"memory.expiry_days": "30", "tags.Stage": "live", "account": "123456789012"}
    changed = synth("prod", **changes)
    assert data_losses(prod.state, changed.state) == []
    tags = changed.only("State", "AWS::BedrockAgentCore::Memory")["Properties"]["Tags"]
    assert tags == {"app": "morpheus", "Stage": "live"}
    assert data_losses(prod.state, everything.state) == []


def test_a_loss_names_the_resource_the_property_and_the_setting(synth, prod, everything):
    assert data_losses(prod.state, synth("prod", **EXISTING).state) == [
        "The secret (Secretshubspot64A4F7AF) in Morpheus-prod-State would be left behind with its"
        " data, which the stage no longer uses, because of the setting existing.secrets.hubspot.",
        "Memory (Memory22710B9E) in Morpheus-prod-State would be replaced by an empty one:"
        " EncryptionKeyArn changes, because of the setting existing.kms_key_arn. The old one would"
        " be left behind with its data, which the stage no longer uses.",
    ]
    losses = data_losses(everything.state, prod.state)
    assert len(losses) == 5
    assert all(loss.endswith("the setting knowledge.store.") for loss in losses)


def test_dropping_a_memory_strategy_is_a_loss(prod):
    changed = copy.deepcopy(prod.state)
    changed["Resources"]["Memory22710B9E"]["Properties"]["MemoryStrategies"].pop(0)
    (loss,) = data_losses(prod.state, changed)
    assert "records of its strategy facts" in loss


def test_a_renamed_construct_is_a_loss(prod):
    renamed = json.loads(json.dumps(prod.state).replace("Key961B73FD", "DataKey"))
    key, memory = data_losses(prod.state, renamed)
    assert key.startswith("The key (Key961B73FD) in Morpheus-prod-State would be left behind")
    assert memory.startswith("Memory")
    assert all("the stack's code." in loss for loss in (key, memory))


def test_a_replacement_spreads_to_what_names_it(everything):
    changed = copy.deepcopy(everything.state)
    (index,) = everything.of_type(changed, "AWS::S3Vectors::Index").values()
    index["Properties"]["Dimension"] = 512
    properties = [
        re.search(r": (\w+) changes", loss)[1] for loss in data_losses(everything.state, changed)
    ]
    assert properties == ["Dimension", "StorageConfiguration", "KnowledgeBaseId"]


def test_turning_enrichment_off_is_no_loss(prod):
    assert losses_by_stack({"Morpheus-prod-Enrichment": prod.enrichment}, {}) == []


def test_a_copy_has_none_of_its_parents_names_and_keeps_nothing_that_has_one(synth, everything):
    ours = synth("prod@Feature/" + "x" * 90, **COPYABLE)
    assert set(ours.templates) == {"State", "Runtime", "Enrichment"}
    text = json.dumps([ours.templates, ours.manifest])
    assert not re.search("[Mm]orpheus[-_]prod", text)
    assert ours.stage.agentcore_name not in json.dumps(everything.templates)
    kept = [
        resource
        for template in ours.templates.values()
        for resource in template["Resources"].values()
        if resource.get("DeletionPolicy", "Delete") != "Delete"
        and resource["Type"] != "AWS::Lambda::Version"  # which goes with its function
    ]
    assert [resource["Type"] for resource in kept] == ["Custom::Rubric", "AWS::S3::Bucket"]
    assert "BucketName" not in kept[0]["Properties"]
    _, parts = ours.only("State", "AWS::BedrockAgentCore::Memory")["Properties"]["Name"]["Fn::Join"]
    name = "".join(part if isinstance(part, str) else "0123abcd" for part in parts)
    assert re.fullmatch(r"(?=.{1,48}$)[a-z](_?[a-z0-9])*", name)  # a knowledge base takes no __
    for template in ours.templates.values():
        assert lint(json.dumps(template), config=ManualArgs(ignore_checks=["W3005"])) == []


def test_a_secret_that_is_no_longer_declared_is_named(synth, dev):
    declared = synth("dev", **{"secrets.billing-key.description": "For the billing API"})
    (loss,) = data_losses(declared.state, dev.state)
    assert "deleted with its data" in loss and loss.endswith("the setting secrets.billing-key.")
