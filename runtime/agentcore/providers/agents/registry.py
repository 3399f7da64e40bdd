"""Agents and personas by name: the stage's settings, with the tools registered for that name."""

from functools import cache
from typing import Any

from agentcore.config.loader import load_config
from agentcore.session import SessionContext, current_session
from agentcore.tools import tools_for
from morpheus_llm.memory_ids import DEFAULT_TENANT
from morpheus_llm.providers import ClaudeAgentService


@cache
def make_agent(name: str) -> ClaudeAgentService:
    config = load_config()

    def tools() -> list[Any]:
        ctx = current_session.get(None) or SessionContext.anonymous(DEFAULT_TENANT, name)
        return tools_for(name, ctx, config)

    return ClaudeAgentService(config=lambda: config.agent(name), tools=tools)
