"""Would a deploy lose data? Compares two templates of the State stack, without CDK or AWS."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

type Template = Mapping[str, Any]


class Kind(NamedTuple):
    label: str
    replaced_by: tuple[str, ...] = ()  # properties whose change makes a new, empty resource


STATEFUL = {
    "AWS::KMS::Key": Kind("the key"),
    "AWS::SecretsManager::Secret": Kind("the secret", ("Name",)),
    "AWS::DynamoDB::Table": Kind(
        "the table", ("TableName", "KeySchema", "ImportSourceSpecification")
    ),
    "AWS::BedrockAgentCore::Memory": Kind("Memory", ("EncryptionKeyArn", "Name")),
    "AWS::S3::Bucket": Kind(
        "the knowledge base's documents", ("BucketName", "BucketNamePrefix", "BucketNamespace")
    ),
    "AWS::S3Vectors::VectorBucket": Kind(
        "the knowledge base's vector bucket", ("VectorBucketName", "EncryptionConfiguration")
    ),
    "AWS::S3Vectors::Index": Kind(
        "the knowledge base's index",
        (
            *("DataType", "Dimension", "DistanceMetric", "EncryptionConfiguration", "IndexName"),
            "MetadataConfiguration/NonFilterableMetadataKeys",
            *("VectorBucketArn", "VectorBucketName"),
        ),
    ),
    "AWS::Bedrock::KnowledgeBase": Kind(
        "the knowledge base", ("StorageConfiguration", "KnowledgeBaseConfiguration")
    ),
    "AWS::Bedrock::DataSource": Kind(
        "the knowledge base's data source",
        (
            *("KnowledgeBaseId", "DataSourceConfiguration/Type"),
            "VectorIngestionConfiguration/ChunkingConfiguration",
            "VectorIngestionConfiguration/ParsingConfiguration",
        ),
    ),
}
CODE = "a change to the stack's code"


def data_losses(deployed: Template, new: Template) -> list[str]:
    """One sentence for each stateful resource that deploying `new` would replace or delete."""
    before = {
        id: resource
        for id, resource in deployed.get("Resources", {}).items()
        if resource["Type"] in STATEFUL
    }
    after = new.get("Resources", {})
    losses = {
        id: f"would be deleted from the stack, because of {_cause_of_deletion(resource, after)}"
        for id, resource in before.items()
        if after.get(id, {}).get("Type") != resource["Type"]
    }
    # A replacement spreads to resources that name the replaced one, so repeat until none is new.
    for _ in before:
        for id, resource in before.items():
            if id not in losses and (path := _replacing_property(resource, after[id], losses)):
                cause = _cause_of_replacement(path, resource, after[id])
                losses[id] = (
                    f"would be replaced by an empty one: {path} changes, because of {cause}"
                )
    for id, resource in before.items():
        if id not in losses and (gone := _strategies(resource) - _strategies(after[id])):
            losses[id] = f"would lose the records of its strategy {min(gone)}, because of {CODE}"
    sentences = [
        f"{STATEFUL[before[id]['Type']].label} ({id}) {why}." for id, why in losses.items()
    ]
    return [sentence[0].upper() + sentence[1:] for sentence in sentences]


def _replacing_property(old: Template, new: Template, lost: Mapping[str, str]) -> str | None:
    for path in STATEFUL[old["Type"]].replaced_by:
        was, now = _property(old, path), _property(new, path)
        names_a_lost_one = any(f'"{id}"' in json.dumps(now) for id in lost)
        if was != now or names_a_lost_one:
            return path
    return None


def _strategies(resource: Template) -> set[str]:
    strategies = _property(resource, "MemoryStrategies")
    return {strategy["Name"] for by_kind in strategies for strategy in by_kind.values()}


def _property(resource: Template, path: str) -> Any:
    value = resource.get("Properties", {})
    for name in path.split("/"):
        value = value.get(name, {})
    return value


def _cause_of_replacement(path: str, old: Template, new: Template) -> str:
    # Our own key is a reference in the template, and an existing one is its ARN.
    is_given = any(isinstance(_property(resource, path), str) for resource in (old, new))
    return "the setting existing.kms_key_arn" if path == "EncryptionKeyArn" and is_given else CODE


def _cause_of_deletion(resource: Template, after: Template) -> str:
    label = STATEFUL[resource["Type"]].label
    if "knowledge base" in label:
        still_on = any(other["Type"] == "AWS::Bedrock::KnowledgeBase" for other in after.values())
        return CODE if still_on else "the setting knowledge.store"
    if description := _property(resource, "Description") if label == "the secret" else "":
        renamed = any(_property(other, "Description") == description for other in after.values())
        return CODE if renamed else f"the setting existing.secrets.{description.split()[-1]}"
    return CODE
