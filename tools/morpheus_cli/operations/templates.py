"""A stage's templates: those that were just synthesized, and those that are deployed."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from botocore.exceptions import ClientError

from morpheus_cdk.record import recorded_stacks
from morpheus_cdk.stateful import Template, Templates
from morpheus_cli.client.target import STACKS, Target, describe_stack
from morpheus_llm.errors import MorpheusError

# A first deploy that was interrupted, or failed, leaves a stack that holds nothing.
_EMPTY = ("REVIEW_IN_PROGRESS", "ROLLBACK_COMPLETE", "DELETE_COMPLETE")


@dataclass(frozen=True)
class Comparison:
    """Templates are by stack's name. A nested stack's name is `Parent/LogicalId`."""

    assembly: Path
    deployed: Templates
    new: Templates
    regions: dict[str, str]  # of every stack, new or deployed, that is not nested
    in_use: set[str]  # the stacks that the last deploy had, or that this one has

    @property
    def dropped(self) -> list[str]:
        """Stacks that are deployed, and that the app no longer has."""
        return [name for name in self.regions if name in self.deployed and name not in self.new]


def compare(target: Target, assembly: Path) -> Comparison:
    new: dict[str, Template] = {}
    regions = {}
    for name, region, file in stacks_in(assembly):
        regions[name] = target.settings.region if region == "unknown-region" else region
        new.update(_synthesized(name, assembly / file))
    ours = {target.settings.stack_name(part): target.settings.region for part in STACKS}
    deployed = _deployed(target, ours | regions)
    recorded = recorded_stacks(deployed.get(target.settings.stack_name("Runtime"), {}))
    deployed |= _deployed(target, {k: v for k, v in recorded.items() if k not in ours | regions})
    in_use = {*regions, *(recorded or ours)}
    return Comparison(assembly, deployed, new, ours | recorded | regions, in_use)


def stacks_in(assembly: Path) -> Iterator[tuple[str, str, str]]:
    """Each one's name, region and template file."""
    for id, artifact in _read(assembly / "manifest.json")["artifacts"].items():
        if artifact["type"] == "aws:cloudformation:stack":
            properties, region = artifact["properties"], artifact["environment"].rpartition("/")[2]
            yield properties.get("stackName", id), region, properties["templateFile"]


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _nested(template: Template) -> dict[str, Template]:
    resources = template.get("Resources", {}).items()
    return {id: item for id, item in resources if item["Type"] == "AWS::CloudFormation::Stack"}


def _synthesized(name: str, path: Path) -> Iterator[tuple[str, Template]]:
    yield name, (template := _read(path))
    for id, resource in _nested(template).items():
        if file := resource.get("Metadata", {}).get("aws:asset:path"):
            yield from _synthesized(f"{name}/{id}", path.parent / file)


def _deployed(target: Target, regions: dict[str, str]) -> dict[str, Template]:
    found: dict[str, Template] = {}
    for name, region in regions.items():
        try:
            found.update(
                _fetch(target.aws.configured(region_name=region).cloudformation, name, name)
            )
        except ClientError as error:
            if not error.response["Error"]["Code"].startswith("AccessDenied"):
                raise
            raise MorpheusError(
                "forbidden",
                f"Nothing was deployed: these credentials may not read the stack {name}, so its"
                " data cannot be checked. The pipeline's role reads stacks that are named like"
                f" {target.settings.stack_name('Billing')}.",
            ) from error
    return found


def _fetch(cloudformation: Any, name: str, stack_id: str) -> Iterator[tuple[str, Template]]:
    stack = describe_stack(cloudformation, stack_id)
    if not stack or stack["StackStatus"] in _EMPTY:
        return
    template = cloudformation.get_template(StackName=stack_id)["TemplateBody"]
    if isinstance(template, str):
        raise MorpheusError(
            "invalid_input",
            f"Nothing was deployed: the stack {name} has a YAML template, so CDK did not make it"
            " and its data cannot be checked. Rename yours, or take it over with `cdk deploy`.",
        )
    yield name, template
    for id, resource in _nested(template).items():
        if "aws:asset:path" in resource.get("Metadata", {}):  # else it is not the app's own
            child = cloudformation.describe_stack_resource(StackName=stack_id, LogicalResourceId=id)
            child_id = child["StackResourceDetail"]["PhysicalResourceId"]
            yield from _fetch(cloudformation, f"{name}/{id}", child_id)
