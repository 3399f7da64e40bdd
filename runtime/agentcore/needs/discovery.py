"""Finding a stage's agents, and making each one's tools to see what it needs."""

import importlib
import pkgutil
import sys
from typing import Any

from agentcore.config.loader import load_config
from agentcore.config.settings import RuntimeSettings, no_such_secret
from agentcore.knowledge.corpus import SHIPPED_CORPORA
from agentcore.needs import Needs, Question
from agentcore.needs.mentions import Mentions, mentions_in
from agentcore.needs.placeholders import Placeholders
from agentcore.needs.registration import register, reporting_failures_of
from agentcore.needs.uses import files_of
from agentcore.providers import agents
from agentcore.providers.agents.registry import make_agent
from agentcore.tools import persona_names
from agentcore.workflows import WORKFLOWS
from morpheus_llm.errors import MorpheusError
from morpheus_llm.models import grant_id
from morpheus_llm.providers import BaseAgentService
from morpheus_llm.tools.capabilities import Capability


def needs_of(question: Question) -> Needs:
    """Takes over this process's config. Raises MorpheusError for what would fail when deployed."""
    config, settings, placeholders = load_config(), question.settings, Placeholders()
    config.settings, config.resources = settings, placeholders
    config.corpora_dirs = (question.corpora, SHIPPED_CORPORA)
    register(settings)
    services = _services(settings)
    placeholders.importing = False

    mentions = _mentions(settings)
    models = {_grant(model, "", question.region, "An extension") for model in mentions.models}
    capabilities: set[Capability] = set()
    for service, name in services.items():
        with reporting_failures_of(f"Agent {name}"):
            agent, toolset = service.describe()
            for error in toolset.missing:
                raise (error.code == "tool_failed" and error.__cause__) or error
        toolset.check(f"Agent {name}")
        capabilities |= toolset.capabilities
        models.add(_grant(agent.model_id, agent.inference_profile, question.region, name))
    return Needs(
        models=frozenset(models),
        workflows=tuple(WORKFLOWS),
        added_values=frozenset(
            placeholders.values_asked_for | mentions.values - {*settings.values}
        ),
        sandbox=Capability.USES_CODE_INTERPRETER in capabilities
        or "CodeInterpreter" in mentions.names,
        browser=Capability.USES_BROWSER in capabilities
        or "create_agentcore_browser" in mentions.names,
        strands_tools="strands_tools" in sys.modules.keys() | mentions.packages,
    )


def _services(settings: RuntimeSettings) -> dict[BaseAgentService, str]:
    """Every persona, and every agent that a module or a workflow holds."""
    found: dict[Any, str] = {make_agent(name): name for name in persona_names(settings)}
    modules = pkgutil.iter_modules(agents.__path__, f"{agents.__name__}.")
    owners: list[Any] = [
        *(importlib.import_module(module.name) for module in modules),
        *(m for name, m in sys.modules.items() if name.partition(".")[0] in settings.extensions),
        *(sys.modules[workflow.__module__] for workflow in WORKFLOWS.values()),
        *(cls for workflow in WORKFLOWS.values() for cls in workflow.__mro__),
    ]
    for owner in owners:
        for name, value in vars(owner).items():
            if isinstance(value, BaseAgentService):
                found.setdefault(value, f"{owner.__name__}.{name}")
    return found


def _mentions(settings: RuntimeSettings) -> Mentions:
    files = [file for extension in settings.extensions for file in files_of(extension)]
    with reporting_failures_of("An extension"):
        mentions = mentions_in(files)
    if undeclared := mentions.secrets - settings.runtime_secrets.keys():
        raise MorpheusError("invalid_input", no_such_secret(min(undeclared)))
    return mentions


def _grant(model_id: str, inference_profile: str, region: str, user: str) -> str:
    try:
        return grant_id(model_id, region, inference_profile)
    except ValueError as error:
        raise MorpheusError("invalid_input", f"{user}: {error}.") from error
