"""HubSpot's remote MCP server, limited to the tools that only read."""

import asyncio
from collections.abc import AsyncGenerator

import httpx2

from morpheus_llm.deadline import remaining
from morpheus_llm.errors import MorpheusError
from morpheus_llm.hubspot.oauth import LEASE_SECONDS
from morpheus_llm.hubspot.tokens import AccessTokens, tokens_for
from morpheus_llm.settings import Endpoints
from morpheus_llm.tools.capabilities import Capability, declare
from morpheus_llm.tools.mcp import SharedMCP

MCP_URL = Endpoints().hubspot_mcp
TOKEN_URL = Endpoints().hubspot_token

# The server can also edit records and publish pages, and gains tools without notice.
READ_ONLY_TOOLS = frozenset(
    {
        "discover_hubspot_schema",
        "get_crm_objects",
        "get_organization_details",
        "get_properties",
        "get_user_details",
        "query_crm_data",
        "search_conversations",
        "search_crm_objects",
        "search_owners",
        "search_properties",
        "tool_guidance",
    }
)


class _BearerAuth(httpx2.Auth):
    """Signs each request, so that a token can expire inside an open session."""

    def __init__(self, tokens: AccessTokens) -> None:
        self._tokens = tokens

    async def async_auth_flow(
        self, request: httpx2.Request
    ) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        token = None
        for _ in range(2):
            # Shielded, because other requests wait for the same renewal.
            token = await asyncio.shield(asyncio.wrap_future(self._tokens.get(refused=token)))
            request.headers["Authorization"] = f"Bearer {token}"
            response = yield request
            if response.status_code != 401:
                return


def create_hubspot_mcp(
    *,
    client_id: str,
    client_secret: str,
    refresh_token: str,
    url: str = MCP_URL,
    token_url: str = TOKEN_URL,
) -> SharedMCP:
    """HubSpot's read-only tools. Making the client does no I/O.

    A refresh token from `GrantStore.load()` has its successors saved and shared between
    processes. Those of a plain string last as long as this process.
    """
    tokens = tokens_for(client_id, client_secret, refresh_token, token_url)
    client = SharedMCP(
        name="HubSpot",
        url=url,
        auth=_BearerAuth(tokens),
        key=tokens,
        allowed=READ_ONLY_TOOLS,
        optional=READ_ONLY_TOOLS - {"search_crm_objects"},  # the list differs between accounts
        list_early=True,
    )
    return declare(client, Capability.READS_OUTSIDERS, Capability.HOLDS_CRM_DATA)


def refresh_hubspot_access_token(
    client_id: str, client_secret: str, refresh_token: str, token_url: str = TOKEN_URL
) -> str:
    """An access token with time left on it. HubSpot is asked only when a new one is needed."""
    timeout = remaining(LEASE_SECONDS * 2)
    try:
        return tokens_for(client_id, client_secret, refresh_token, token_url).get().result(timeout)
    except TimeoutError:
        raise MorpheusError("deadline", "HubSpot gave no token in time. Try again.") from None
