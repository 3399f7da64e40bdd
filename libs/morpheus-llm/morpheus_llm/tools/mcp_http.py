"""HTTP beneath an MCP connection.

The MCP client reduces 401, 429 and 500 to one message, and closes the whole connection when one
request raises. So each failure is named here and handed up as that request's JSON-RPC error.
"""

import asyncio
import itertools
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp.client.streamable_http import streamable_http_client

from morpheus_llm import http
from morpheus_llm.errors import MorpheusError

NAMED_FAILURE = -31000  # a JSON-RPC code outside the reserved range; its data is an ErrorCode


def error_for_status(name: str, status: int) -> MorpheusError:
    if status in (401, 403):
        return MorpheusError(
            "not_configured", f"{name} refused the credentials. Run `morpheus doctor`."
        )
    if status in (432, 433):
        return MorpheusError("quota_exhausted", f"{name}'s plan limit is used up. Raise it.")
    if status == 429:
        return MorpheusError("throttled", f"{name} is throttling. Try again shortly.")
    return MorpheusError("unavailable", f"{name} answered HTTP {status}. Try again.")


@asynccontextmanager
async def transport(name: str, url: str, auth: httpx2.Auth) -> AsyncIterator[Any]:
    async with (
        _Client(name, auth) as client,
        # HubSpot answers the closing DELETE with 405.
        streamable_http_client(url, http_client=client, terminate_on_close=False) as streams,
    ):
        yield streams


class _Client(httpx2.AsyncClient):
    def __init__(self, name: str, auth: httpx2.Auth) -> None:
        super().__init__(auth=auth, timeout=httpx2.Timeout(30, connect=3))
        self._name = name

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if request.method != "POST":
            return await super().send(request, **options)
        try:
            return await self._send_with_retries(request, options)
        except MorpheusError as error:
            failure = error
        except httpx2.HTTPError:
            failure = MorpheusError("unavailable", f"{self._name} could not be reached. Try again.")
        reply = {
            "jsonrpc": "2.0",
            "id": json.loads(request.content).get("id"),
            "error": {"code": NAMED_FAILURE, "message": failure.message, "data": failure.code},
        }
        return httpx2.Response(200, json=reply, request=request)

    async def _send_with_retries(
        self, request: httpx2.Request, options: dict[str, Any]
    ) -> httpx2.Response:
        attempts = itertools.count()
        while True:
            response = await super().send(request, **options)
            streamed = "text/event-stream" in response.headers.get("content-type", "")
            if not (streamed and response.is_success):
                await response.aread()
            if response.status_code < 400 or response.status_code == 404:  # 404: session ended
                return response
            seconds = http.backoff_seconds(response, next(attempts))
            if seconds is not None:
                await asyncio.sleep(seconds)
            elif response.status_code == 429 and http.is_daily_limit(response):
                raise MorpheusError(
                    "quota_exhausted", f"{self._name}'s daily limit is used up. Try tomorrow."
                )
            else:
                raise error_for_status(self._name, response.status_code)
