"""Finds the data that a deploy would lose, by comparing deployed templates with new ones."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from morpheus_cdk.stateful_kinds import STATEFUL as STATEFUL

type Template = Mapping[str, Any]
type Templates = Mapping[str, Template]  # by stack

CODE = "a change to the stack's code"
# The logical ids of our own resources that a setting removes or replaces.
_MEMORY = "Memory22710B9E"
_KNOWLEDGE = (
    *("KnowledgeDocumentsA67F310A", "KnowledgeVectors080B7020", "KnowledgeIndex56925C54"),
    *("KnowledgeB6F5C7B3", "KnowledgeSourceF4DD34AB"),
)
USER_POOL = "UserPool"
PAGE_BUCKET = "WebFiles"  # which holds no data, only what a deploy uploads
_LEFT_BEHIND = "left behind with its data, which the stage no longer uses"
_FATES = {"Delete": "deleted with its data", "Snapshot": "deleted after a snapshot"}


def data_losses(deployed: Templates, new: Templates) -> list[str]:
    """What becomes of each stateful resource that the stage would stop using, and why."""
    losses = []
    for stack, template in deployed.items():
        found = _in_stack(stack, deployed, new) if stack in new else _in_dropped(stack, template)
        for id, loss in found:
            label = STATEFUL[template["Resources"][id]["Type"]].label
            losses.append(f"{label[0].upper()}{label[1:]} ({id}) in {stack} {loss}")
    return losses


def why_dropped(stack: str) -> str:
    settings = {"Enrichment": "enrichment.enabled", "Pipeline": "pipeline.repository"}
    setting = settings.get(_our_part(stack))
    return f"the setting {setting}" if setting else "a change to the app's code"


def _our_part(stack: str) -> str:
    """`State` for Morpheus-prod-State."""
    found = re.fullmatch(r"Morpheus-[a-z0-9-]+-(\w+)", stack)
    return found[1] if found else ""


def _in_dropped(stack: str, template: Template) -> Iterator[tuple[str, str]]:
    """CDK never deletes a stack that the app has stopped making."""
    # Our own queues hold work for the pipeline that is being turned off.
    is_enrichment = _our_part(stack) == "Enrichment"
    ours = _outputs_of(template, "(Research|Hubspot)(DeadLetter)?QueueUrl") if is_enrichment else {}
    for id, resource in _stateful(template).items():
        if id not in ours:
            kept = _deletion_policy(resource) not in _FATES
            later = "keep it too" if kept else "delete it"
            yield (
                id,
                (
                    f"would be {_LEFT_BEHIND}: the app no longer has that stack, because of"
                    f" {why_dropped(stack)}. Deleting the stack would {later}."
                ),
            )


def _in_stack(stack: str, deployed: Templates, new: Templates) -> Iterator[tuple[str, str]]:
    before, after = _stateful(deployed[stack]), new[stack].get("Resources", {})
    losses = {}
    for id, resource in before.items():
        if after.get(id, {}).get("Type") != resource["Type"]:
            fate = _FATES.get(_deletion_policy(resource), _LEFT_BEHIND)
            losses[id] = f"would be {fate}, because {_why_removed(id, stack, deployed, new)}."
    # A replacement spreads to resources that name the replaced one, so repeat until none is new.
    for _ in before:
        for id, resource in before.items():
            if id not in losses and (path := _replacing_property(resource, after[id], losses)):
                cause = _why_replaced(id, path, resource, after[id])
                fate = _FATES.get(after[id].get("UpdateReplacePolicy", "Delete"), _LEFT_BEHIND)
                losses[id] = (
                    f"would be replaced by an empty one: {path} changes, because of {cause}."
                    f" The old one would be {fate}."
                )
    for id, resource in before.items():
        if id not in losses and (gone := _strategies(resource) - _strategies(after[id])):
            losses[id] = f"would lose the records of its strategy {min(gone)}, because of {CODE}."
    yield from losses.items()


def _stateful(template: Template) -> dict[str, Template]:
    return {
        id: resource
        for id, resource in template.get("Resources", {}).items()
        if resource["Type"] in STATEFUL and id != PAGE_BUCKET
    }


def _deletion_policy(resource: Template) -> str:
    in_cluster = resource["Type"].endswith("Instance") and _property(
        resource, "DBClusterIdentifier"
    )
    takes_snapshot = resource["Type"].startswith("AWS::RDS::") and not in_cluster
    return str(resource.get("DeletionPolicy", "Snapshot" if takes_snapshot else "Delete"))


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


def _why_replaced(id: str, path: str, old: Template, new: Template) -> str:
    values = [_property(resource, path) for resource in (old, new)]
    # Our own key is a reference in the template, and an existing one is its ARN.
    is_given = any(isinstance(value, str) for value in values)
    if id == _MEMORY and path == "EncryptionKeyArn" and is_given:
        return "the setting existing.kms_key_arn"
    return CODE


def _why_removed(id: str, stack: str, deployed: Templates, new: Templates) -> str:
    kind = deployed[stack]["Resources"][id]["Type"]
    for other, template in new.items():
        arrives = id not in _stateful(deployed.get(other, {}))
        if arrives and _stateful(template).get(id, {}).get("Type") == kind:
            return f"the code moves it to {other}, where it would start empty"
    if _our_part(stack) == "State":
        outputs = new[stack].get("Outputs", {})
        if id in _KNOWLEDGE and "KnowledgeBaseId" not in outputs:
            return "of the setting knowledge.store"
        if id == USER_POOL and "WebUrl" not in outputs:
            return "of the setting web.enabled"
        if id == USER_POOL and "UserPoolId" not in outputs:
            return "of the setting web.oidc.discovery_url, or identity.mode"
        output = _outputs_of(deployed[stack], r"\w+SecretId").get(id)
        if output and id.startswith("Secrets"):
            name = str(_property(deployed[stack]["Resources"][id], "Description")).split()[-1]
            if output not in outputs:
                return f"the stage no longer has the setting secrets.{name}"
            if isinstance(outputs[output]["Value"], str):
                return f"of the setting existing.secrets.{name}"
    return f"of {CODE}"


def _outputs_of(template: Template, pattern: str) -> dict[str, str]:
    """The names of the outputs that match, by the resource that each refers to."""
    return {
        output["Value"]["Ref"]: name
        for name, output in template.get("Outputs", {}).items()
        if re.fullmatch(pattern, name)
        and isinstance(output["Value"], dict)
        and "Ref" in output["Value"]
    }
