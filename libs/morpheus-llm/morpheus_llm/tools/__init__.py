"""Tools for agents."""

from morpheus_llm.tools.browser import create_agentcore_browser
from morpheus_llm.tools.builtin.add_numbers import add_numbers
from morpheus_llm.tools.hubspot_mcp import create_hubspot_mcp, refresh_hubspot_access_token
from morpheus_llm.tools.tavily_mcp import create_tavily_mcp

__all__ = [
    "add_numbers",
    "create_agentcore_browser",
    "create_hubspot_mcp",
    "create_tavily_mcp",
    "refresh_hubspot_access_token",
]
