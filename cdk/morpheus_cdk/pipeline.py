"""The pipeline's stages. `python -m morpheus_cdk.pipeline` prints them for the workflow."""

import json
import sys
from pathlib import Path

from pydantic import ValidationError

from morpheus_cdk.settings.inheritance import FOLDER
from morpheus_cdk.settings.layers import read_file
from morpheus_cdk.settings.pipeline import Pipeline
from morpheus_cdk.settings.refusals import refusal
from morpheus_cdk.settings.stage import Stage
from morpheus_cdk.stages import find_project, load_stage, stage_names
from morpheus_llm.errors import MorpheusError

_BASE = f"{FOLDER}/base.toml"


def check_accounts(stage: Stage, project: Path) -> None:
    """A deploy role assumes CDK's, which can change every stack in its account."""
    if not stage.pipeline.repository or stage.pipeline.allow_shared_account:
        return
    if unknown := {*stage.pipeline.stages} - {*stage_names(project)}:
        raise refusal(_BASE, f"pipeline.stages: there is no stage {min(unknown)}. List yours.")
    names = [name for name in stage_names(project) if name not in (stage.name, "local")]
    stages = [stage, *(load_stage(name, project=project) for name in names)]
    for less_trusted in stages:
        has_copies = less_trusted.pipeline.copies_of == less_trusted.name
        if not (less_trusted.pipeline.repository and (less_trusted.disposable or has_copies)):
            continue
        for protected in stages:
            is_listed = protected.name in (stage.name, *stage.pipeline.stages)
            in_use = is_listed or protected.account or protected.pipeline.repository
            in_other_accounts = (
                less_trusted.account
                and protected.account
                and less_trusted.account != protected.account
            )
            involves_this_stage = stage in (less_trusted, protected)
            if involves_this_stage and in_use and not (protected.disposable or in_other_accounts):
                raise _shared_account(less_trusted, protected)


def _shared_account(less_trusted: Stage, protected: Stage) -> MorpheusError:
    who = (
        f"the disposable stage {less_trusted.name}"
        if less_trusted.disposable
        else f"copies of {less_trusted.name}"
    )
    remedy = f"Set a different `account` in {less_trusted.name}.toml and {protected.name}.toml"
    if less_trusted is protected:
        remedy = "Set pipeline.copies_of to a disposable stage"
    return MorpheusError(
        "forbidden",
        f"pipeline: the role that deploys {who} could also change the protected stage"
        f" {protected.name}, as it can any stack in its account. {remedy}, or accept that with"
        " pipeline.allow_shared_account = true.",
    )


def workflow_outputs(project: Path) -> str:
    """As lines for $GITHUB_OUTPUT."""
    given = read_file(project, _BASE).values if (project / _BASE).exists() else {}
    try:
        pipeline = Pipeline.model_validate(given.get("pipeline", {}))
    except ValidationError as error:
        problem = error.errors()[0]
        raise refusal(_BASE, f"pipeline.{problem['loc'][0]}: {problem['msg']}.") from None
    for name in filter(None, (*pipeline.stages, pipeline.copies_of)):
        own = load_stage(name, project=project).pipeline
        if (own.stages, own.copies_of) != (pipeline.stages, pipeline.copies_of):
            message = "set pipeline.stages and pipeline.copies_of in base.toml alone."
            raise refusal(f"{FOLDER}/{name}.toml", message)
    first = pipeline.stages[0].replace("-", "_")  # as in the name of a repository variable
    return f"stages={json.dumps(pipeline.stages)}\nfirst={first}\ncopies_of={pipeline.copies_of}"


if __name__ == "__main__":
    try:
        print(workflow_outputs(find_project()))
    except MorpheusError as error:
        sys.exit(error.message)
