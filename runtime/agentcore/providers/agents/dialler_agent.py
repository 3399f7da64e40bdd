"""Answers a rep's questions about a contact, with HubSpot's read-only MCP tools."""

from agentcore.providers.agents.registry import make_agent

dialler_agent = make_agent("dialler")
