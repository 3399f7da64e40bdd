"""Web search and page extraction through Tavily's MCP server."""

import json
import re
from collections.abc import Generator

import httpx2

from morpheus_llm.errors import MorpheusError
from morpheus_llm.settings import Endpoints
from morpheus_llm.tools.capabilities import Capability, declare
from morpheus_llm.tools.mcp import SharedMCP
from morpheus_llm.tools.mcp_http import error_for_status

# Crawling and research can each spend hundreds of credits in one call.
ALLOWED = frozenset({"tavily_search", "tavily_extract"})
_STATUS_BY_WORDS = {
    r"\b401\b|api key|unauthorized": 401,
    r"\b43[23]\b|usage limit|pay-as-you-go": 432,
    r"\b429\b|rate limit|excessive requests": 429,
}


def create_tavily_mcp(*, api_key: str, url: str = Endpoints().tavily_mcp) -> SharedMCP:
    client = SharedMCP(
        name="Tavily",
        url=url,
        auth=_Bearer(api_key),
        key=api_key,
        allowed=ALLOWED,
        inspect=_hidden_error,
    )
    # tavily_extract fetches whatever URL the model writes.
    return declare(client, Capability.READS_OUTSIDERS, Capability.REACHES_ANY_HOST)


class _Bearer(httpx2.Auth):
    """The key goes in a header, because URLs are logged."""

    def __init__(self, api_key: str) -> None:
        self._api_key = api_key

    def auth_flow(self, request: httpx2.Request) -> Generator[httpx2.Request, httpx2.Response]:
        request.headers["Authorization"] = f"Bearer {self._api_key}"
        yield request


def _hidden_error(text: str) -> MorpheusError | None:
    """Tavily reports a bad key, a limit or a refused query inside a successful result."""
    try:
        body = json.loads(text)
        failed = isinstance(body, dict) and bool(body.get("error") or body.get("detail"))
    except ValueError:
        failed = text.startswith("Tavily API error")
    if not failed:
        return None
    for words, status in _STATUS_BY_WORDS.items():
        if re.search(words, text, re.IGNORECASE):
            return error_for_status("Tavily", status)
    if "too long" in text.lower():
        return MorpheusError("invalid_input", "Tavily takes queries of up to 400 characters.")
    return MorpheusError("unavailable", "Tavily could not carry out the request. Try again.")
