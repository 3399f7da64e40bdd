"""The construct that holds one stage's stacks."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from aws_cdk import (
    Annotations,
    App,
    DefaultStackSynthesizer,
    Environment,
    PermissionsBoundary,
    Stack,
    Tags,
)
from aws_cdk import Stage as CdkStage
from constructs import Construct, IConstruct

from morpheus_cdk.bundling.bundler import Bundler
from morpheus_cdk.constructs.dashboard import Dashboard
from morpheus_cdk.constructs.record import Record
from morpheus_cdk.needs import needs_of
from morpheus_cdk.pipeline import check_accounts
from morpheus_cdk.settings.stage import AGENTCORE_REGIONS, Stage
from morpheus_cdk.stacks.enrichment import EnrichmentStack
from morpheus_cdk.stacks.pipeline import PipelineStack
from morpheus_cdk.stacks.runtime import RuntimeStack
from morpheus_cdk.stacks.state import StateStack


class Morpheus(Construct):
    """One stage. `project` is the folder with its extensions and `corpora/`.

    Its stacks stand beside it in `scope`, so that the CDK CLI knows them as `<id>-<stage>-State`
    and so on. Their names in CloudFormation depend on the stage alone.
    """

    def __init__(self, scope: Construct, id: str, *, stage: Stage, project: Path) -> None:
        super().__init__(scope, id)
        self.stage = stage
        check_accounts(stage, project)
        needs, bundler = needs_of(stage, project), Bundler(stage, project)
        self.state = StateStack(scope, bundler=bundler, **self._props("State"))
        shared: dict[str, Any] = {"state": self.state, "bundler": bundler}
        self.enrichment = (
            EnrichmentStack(scope, **shared, **self._props("Enrichment"))
            if stage.enrichment.enabled
            else None
        )
        self.runtime = RuntimeStack(
            scope, needs=needs, enrichment=self.enrichment, **shared, **self._props("Runtime")
        )
        self.stacks: list[Stack] = [*filter(None, (self.state, self.enrichment, self.runtime))]
        Dashboard(self.runtime, "Dashboard", stage=stage, stacks=self.stacks[::-1])
        if stage.pipeline.repository:
            arns = self.enrichment.share_function_arns() if self.enrichment else []
            self.stacks.append(PipelineStack(scope, function_arns=arns, **self._props("Pipeline")))
        Record(self.runtime, "Record", stage=stage, stacks=self.stacks)
        for stack in self.stacks:
            for key, text in stage.all_tags.items():
                Tags.of(stack).add(key, text)
        if stage.region not in AGENTCORE_REGIONS:
            Annotations.of(self.state).add_warning_v2(
                "morpheus:region", f"Check that {stage.region} has AgentCore Memory and Runtime V2."
            )

    def _props(self, part: str) -> dict[str, Any]:
        stage, boundary = self.stage, self.stage.permissions_boundary
        name = PermissionsBoundary.from_arn if ":" in boundary else PermissionsBoundary.from_name
        return {
            "id": stage.stack_name(part).replace("Morpheus", self.node.id, 1),
            "stack_name": stage.stack_name(part),
            "stage": stage,
            "env": Environment(account=stage.account or None, region=stage.region),
            "termination_protection": not stage.disposable,
            "permissions_boundary": name(boundary) if boundary else None,
            "synthesizer": DefaultStackSynthesizer(qualifier=stage.bootstrap_qualifier),
        }


type Extend = Callable[[Morpheus], object]


def add_stage(app: App, stage: Stage, project: Path, extend: Extend | None = None) -> list[Stack]:
    """What `main` puts in its app."""
    morpheus = Morpheus(app, "Morpheus", stage=stage, project=project)
    if extend:
        before = list(_stacks_under(app))
        extend(morpheus)
        morpheus.stacks += [stack for stack in _stacks_under(app) if stack not in before]
    return morpheus.stacks


def _stacks_under(scope: IConstruct) -> Iterator[Stack]:
    for child in scope.node.children:
        if isinstance(child, Stack):
            yield child
        elif not isinstance(child, CdkStage):
            yield from _stacks_under(child)
