"""Web search and page extraction through Tavily's MCP server."""

import json
import re

from morpheus_llm.errors import MorpheusError
from morpheus_llm.settings import Endpoints
from morpheus_llm.tools.capabilities import Capability, declare
from morpheus_llm.tools.mcp import SharedMCP
from morpheus_llm.tools.mcp.auth import KeyAuth
from morpheus_llm.tools.mcp.http import error_for_status

# Crawling and research can each spend hundreds of credits in one call.
ALLOWED = frozenset({"tavily_search", "tavily_extract"})
# A status in a sentence: "status code 429", "Error 432: ...", "tool 'tavily_search': 400, ...".
_STATUS_IN_TEXT = re.compile(
    r"(?:^|code|status|error|http|'tavily_\w+')[ :'=]*([45]\d\d)\b", re.IGNORECASE
)
# For a failure without a status. The key comes last, because the texts of limits mention it too.
_STATUS_BY_WORDS = {
    r"usage limit|pay-as-you-go": 432,
    r"rate limit|excessive requests|too many requests": 429,
    r"query is too long": 400,
    r"(invalid|missing)[\w ]* api key|unauthorized|authentication required": 401,
}


def create_tavily_mcp(*, api_key: str, url: str = Endpoints().tavily_mcp) -> SharedMCP:
    client = SharedMCP(
        name="Tavily",
        url=url,
        auth=KeyAuth(api_key),
        key=api_key,
        allowed=ALLOWED,
        inspect=_hidden_error,
        inspect_refusal=_error_in_refusal,
    )
    # tavily_extract fetches whatever URL the model writes.
    return declare(client, Capability.READS_OUTSIDERS, Capability.REACHES_ANY_HOST)


def _hidden_error(text: str) -> MorpheusError | None:
    """Tavily reports a bad key, a limit or a refused query inside a successful result."""
    try:
        body = json.loads(text)
    except ValueError:
        body = {"error": text} if text.startswith("Tavily API error") else None
    if not isinstance(body, dict) or not (body.get("error") or body.get("detail")):
        return None
    said = f"{body.get('error', '')} {body.get('detail', '')}"
    return _error_in(said, str(body.get("status"))) or MorpheusError(
        "unavailable", "Tavily could not carry out the request. Try again."
    )


def _error_in_refusal(text: str) -> MorpheusError | None:
    """A validation error quotes the arguments, whose words and numbers say nothing of Tavily."""
    return None if "validation error" in text else _error_in(text)


def _error_in(said: str, stated_status: str = "") -> MorpheusError | None:
    status = int(stated_status) if stated_status.isdecimal() else _status_in(said)
    if status is None:
        return None
    if status not in (400, 422):
        return error_for_status("Tavily", status)
    if "too long" in said.lower():
        return MorpheusError("invalid_input", "Tavily takes queries of up to 400 characters.")
    return MorpheusError(
        "invalid_input", "Tavily refused the arguments. Use fewer or simpler ones."
    )


def _status_in(said: str) -> int | None:
    if found := _STATUS_IN_TEXT.search(said):
        return int(found[1])
    matching = (s for words, s in _STATUS_BY_WORDS.items() if re.search(words, said, re.IGNORECASE))
    return next(matching, None)
