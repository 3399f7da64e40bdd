"""Which tools each agent holds. Extensions fill the two registries here."""

import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from agentcore import extensions
from agentcore.config.loader import AppConfig
from agentcore.config.settings import RuntimeSettings
from agentcore.session import SessionContext
from agentcore.tools import factories
from agentcore.tools.lifecycle import shut_down, warm_up
from agentcore.tools.sub_agent import SubAgentConfig, make_sub_agent_tool
from morpheus_llm.errors import MorpheusError
from morpheus_llm.tools import (
    add_numbers,
    create_agentcore_browser,
    create_hubspot_mcp,
    create_tavily_mcp,
)
from morpheus_llm.tools.capabilities import Capability, capabilities_of
from morpheus_llm.tools.toolset import Toolset, check_every_agent

__all__ = [
    "NAMED_TOOL_FACTORIES",
    "PERSONA_TOOL_FACTORIES",
    "SubAgentConfig",
    "add_numbers",
    "create_agentcore_browser",
    "create_hubspot_mcp",
    "create_tavily_mcp",
    "factories",
    "factories_of",
    "holds_crm_tools",
    "make_sub_agent_tool",
    "persona_names",
    "shut_down",
    "tools_for",
    "warm_up",
]

logger = logging.getLogger(__name__)
check_every_agent()  # here, because this module is imported before any extension

# Returns a tool, an MCP client or a list of them. Synthesis calls it too, so it uses no network.
type ToolFactory = Callable[[SessionContext, AppConfig], Any]

# The tools that a persona holds in every stage.
PERSONA_TOOL_FACTORIES: dict[str, list[ToolFactory]] = defaultdict(list)

# What a stage can name in `agents.<name>.tools`.
NAMED_TOOL_FACTORIES: dict[str, ToolFactory] = {}

# Corpora with a description of their own. Any other gets one made from its name.
_CORPUS_FACTORIES: dict[str, ToolFactory] = {
    "playbook": factories.make_playbook_tool,
    "objections": factories.make_objections_tool,
}


def persona_names(settings: RuntimeSettings) -> list[str]:
    extensions.load(settings)
    return sorted({*settings.agents, *PERSONA_TOOL_FACTORIES})


def tools_for(name: str, ctx: SessionContext, config: AppConfig) -> Toolset:
    """The agent's tools, bound to one caller."""
    if ctx.persona != name:  # a workflow runs its own agent, whatever the caller's persona
        ctx = replace(ctx, persona=name)
    tools: list[Any] = []
    for factory in factories_of(name, config):
        try:
            tools.append(factory(ctx, config))
        except MorpheusError as error:
            tools.append(error)
        except Exception as error:
            logger.exception("A tool factory of %s raised", name)
            failure = MorpheusError("tool_failed", f"Making a tool raised {type(error).__name__}.")
            failure.__cause__ = error
            tools.append(failure)
    return Toolset.of(tools)


def holds_crm_tools(name: str, config: AppConfig) -> bool:
    """By its factories' own declarations, since making the tools would read secrets."""
    declared = map(capabilities_of, factories_of(name, config))
    return any(Capability.HOLDS_CRM_DATA in each for each in declared)


def factories_of(name: str, config: AppConfig) -> list[ToolFactory]:
    agents = config.settings.agents
    if name not in (known := persona_names(config.settings)):
        raise MorpheusError("invalid_input", f"Unknown persona. Use one of: {', '.join(known)}.")
    chosen = list(PERSONA_TOOL_FACTORIES.get(name, []))
    if agent := agents.get(name):
        servers = config.settings.mcp_servers
        named = NAMED_TOOL_FACTORIES | {s: partial(factories.make_mcp_tools, s) for s in servers}
        for tool in agent.tools:
            if tool not in named:
                raise MorpheusError(
                    "not_configured",
                    f"agents.{name}.tools: there is no tool named {tool}. Use any of:"
                    f" {', '.join(named)}. If it is your own, list its module in `extensions`.",
                )
            chosen.append(named[tool])
        for corpus in dict.fromkeys(agent.corpora):
            chosen.append(
                _CORPUS_FACTORIES.get(corpus) or partial(factories.make_corpus_tool, corpus)
            )
    return list(dict.fromkeys(chosen))
