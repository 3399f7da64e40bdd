"""Researches a question on the web, with Tavily's MCP tools."""

from agentcore.providers.agents.registry import make_agent

research_agent = make_agent("research")
