"""The stage as it is saved, and how its infrastructure differs from the deployed one's."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentcore.needs import Needs
from morpheus_cdk.bundling.code import LIBRARIES, RuntimeCode, runtime_code
from morpheus_cdk.bundling.sources import Files
from morpheus_cdk.needs import question_of
from morpheus_cdk.settings.schema import leaves
from morpheus_cdk.settings.stage import Stage
from morpheus_cdk.stages import load_stage
from morpheus_local.state import Deployment

# Settings that reach a template only through the runtime's zip and the agents' needs.
# Any other, a new one included, takes a deploy.
RELOADED = (
    "agents",
    "business",
    "default_persona",
    "extensions",
    "mcp_servers",
    "phone_region",
    "values",
)


@dataclass(frozen=True)
class SavedStage:
    stage: Stage
    code: RuntimeCode
    question: str  # that synthesis asks the agents

    @property
    def shared_with_lambdas(self) -> Files:
        folders = tuple(f"{library.__name__}/" for library in LIBRARIES)
        shared = {name: data for name, data in self.code.ours.items() if name.startswith(folders)}
        return shared if self.stage.enrichment.enabled else {}


def load_saved(deployment: Deployment) -> SavedStage:
    project = Path(deployment.project)
    stage = load_stage("local", deployment.settings(), project)
    return SavedStage(stage, runtime_code(stage, project), question_of(stage, project))


def settings_to_deploy(deployed: Stage, saved: Stage, read_by_app: Collection[str]) -> list[str]:
    """The changed settings that a reload cannot apply."""

    def fixed(stage: Stage) -> dict[str, Any]:
        settings = stage.model_dump(exclude={*RELOADED} - {*read_by_app})
        found = {".".join(key): value for key, value in leaves(settings)}
        found |= {"enrichment": stage.enrichment.model_dump_json()}  # as text, since order counts
        # Values' names count too, since synthesis checks them against those that app.py adds.
        return {f"values.{name}": "" for name in stage.values} | found

    old, new = fixed(deployed), fixed(saved)
    keys = sorted(key for key in old | new if old.get(key, ...) != new.get(key, ...))
    return [key for key in keys if not any(other.startswith(f"{key}.") for other in keys)]


def needs_to_deploy(deployed: Needs, saved: Needs) -> list[str]:
    """What the agents need more or less of, each with the names that differ."""
    changes = []
    for kind, old in deployed:
        if (new := getattr(saved, kind)) != old:
            names = sorted({*old} ^ {*new}) if isinstance(old, tuple | frozenset) else []
            changes.append(kind.replace("_", " ") + (f" ({', '.join(names)})" if names else ""))
    return changes
