"""HTTP beneath an MCP connection.

The MCP client reduces 401, 429 and 500 to one message, and closes the whole connection when one
request raises. So each failure is named here and handed up as that request's JSON-RPC error.
"""

import asyncio
import json
import re
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any, cast, get_args

import httpx2
from mcp import MCPError, types
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client

from morpheus_llm import http
from morpheus_llm.errors import ErrorCode, MorpheusError

MAX_REPLY_BYTES = 32 * 2**20

# Our own JSON-RPC codes, outside the reserved range. The error's data is an ErrorCode.
FAILED = -31000
SESSION_LOST = -31001  # the server did not know the session, so it did not run the request
SESSION_IN_DOUBT = -31002  # an unexplained 400, which may or may not mean the same

_ABOUT_THE_SESSION = re.compile(r"session|not initiali[sz]ed", re.IGNORECASE)
_BAD_ARGUMENTS = re.compile(rf'"code"\s*:\s*{types.INVALID_PARAMS}\b')


def error_for_status(name: str, status: int) -> MorpheusError:
    if status in (401, 403):
        return MorpheusError(
            "not_configured", f"{name} refused the credentials. Run `morpheus doctor`."
        )
    if status in (432, 433):
        return MorpheusError("quota_exhausted", f"{name}'s plan limit is used up. Raise it.")
    if status == 429:
        return MorpheusError("throttled", f"{name} is throttling. Try again shortly.")
    remedy = "Check its address." if status in (404, 405) else "Try again."
    return MorpheusError("unavailable", f"{name} answered HTTP {status}. {remedy}")


def named_error(name: str, error: Exception) -> MorpheusError:
    """What a caller is told. The server's own text can quote input, so it stays out."""
    if isinstance(error, TimeoutError):
        return MorpheusError("unavailable", f"{name} did not answer in time. Try again.")
    if isinstance(error, MCPError):
        ours = error.code in (FAILED, SESSION_LOST, SESSION_IN_DOUBT)
        if ours and error.data in get_args(ErrorCode.__value__):
            return MorpheusError(error.data, error.message)
        # The SDK has no code of its own for an event that is over the limit.
        if error.code == types.CONNECTION_CLOSED and "byte limit" in error.message:
            return _too_large(name)
    return MorpheusError("unavailable", f"{name} sent a bad reply. Try again.")


def _too_large(name: str) -> MorpheusError:
    limit = f"{MAX_REPLY_BYTES / 2**20:g} MiB"
    return MorpheusError("too_large", f"{name}'s reply is over the limit of {limit}. Ask for less.")


@asynccontextmanager
async def transport(name: str, url: str, auth: httpx2.Auth, list_early: bool) -> AsyncIterator[Any]:
    async with (
        (_EarlyListingClient if list_early else _Client)(name, auth) as client,
        streamable_http_client(
            url,
            http_client=client,
            terminate_on_close=False,  # HubSpot answers the closing DELETE with 405
            max_sse_event_size=MAX_REPLY_BYTES,
        ) as streams,
    ):
        yield streams


class _Client(httpx2.AsyncClient):
    def __init__(self, name: str, auth: httpx2.Auth) -> None:
        timeout = httpx2.Timeout(30, connect=3)
        direct = http.NO_PROXY_FOR_LOOPBACK
        super().__init__(auth=auth, timeout=timeout, verify=http.tls(), mounts=direct)
        self._name = name

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if request.method == "GET" and "last-event-id" not in request.headers:
            # The SDK would hold a stream open for the server's announcements. Nothing reads them.
            return httpx2.Response(405, request=request)
        if request.method != "POST":
            return await super().send(request, **options)
        try:
            return self._checked(await http.unthrottled(lambda: self._send_once(request, options)))
        except MorpheusError as error:
            return _error_reply(request, FAILED, error)
        except httpx2.HTTPError:
            message = f"{self._name} could not be reached. Try again."
            return _error_reply(request, FAILED, MorpheusError("unavailable", message))

    async def _send_once(self, request: httpx2.Request, options: dict[str, Any]) -> httpx2.Response:
        response = await super().send(request, **options)
        streamed = "text/event-stream" in response.headers.get("content-type", "").lower()
        if streamed and response.is_success:
            response.stream = _ReadToTheEnd(cast(httpx2.AsyncByteStream, response.stream))
            return response
        return response if response.has_redirect_location else await self._read(response)

    async def _read(self, response: httpx2.Response) -> httpx2.Response:
        """The reply with its body in memory. The limit counts bytes after decompression."""
        body = bytearray()
        async with aclosing(response.aiter_bytes()) as chunks:
            async for chunk in chunks:
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    raise _too_large(self._name)
        response.headers.pop("content-encoding", None)
        return httpx2.Response(
            response.status_code,
            headers=response.headers,
            content=bytes(body),
            request=response.request,
        )

    def _checked(self, response: httpx2.Response) -> httpx2.Response:
        request, status = response.request, response.status_code
        if status < 400 or (status == 400 and _BAD_ARGUMENTS.search(response.text)):
            return response
        if status == 429 and http.is_daily_limit(response):
            raise MorpheusError(
                "quota_exhausted", f"{self._name}'s daily limit is used up. Try tomorrow."
            )
        failure = error_for_status(self._name, status)
        # Even with no session, a 400 may come from a server that has begun to keep them.
        if status != 400 and not (status == 404 and MCP_SESSION_ID in request.headers):
            raise failure
        # The specification says 404 for a lost session, but many servers say 400.
        if status == 404 or _ABOUT_THE_SESSION.search(response.text):
            lost = MorpheusError("unavailable", f"{self._name} lost the session. Try again.")
            return _error_reply(request, SESSION_LOST, lost)
        return _error_reply(request, SESSION_IN_DOUBT, failure)


class _EarlyListingClient(_Client):
    """Sends `initialized` after the tool list's request, if the server has given no session id.

    Such a server cannot tell its clients apart, so it should have no use for the notification.
    """

    _held: httpx2.Request | None = None
    _sending: asyncio.Task[httpx2.Response] | None = None

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if request.method != "POST" or MCP_SESSION_ID in request.headers:
            return await super().send(request, **options)
        if json.loads(request.content).get("method") == "notifications/initialized":
            self._held = request
            return httpx2.Response(202, request=request)
        response = await super().send(request, **options)
        held, self._held = self._held, None
        if held and response.is_closed and b'"result"' not in response.content:
            await super().send(held)  # in case the server does insist on the order
            return await super().send(request, **options)
        if held:
            self._sending = asyncio.create_task(super().send(held))
        return response

    async def __aexit__(self, *error: Any) -> None:
        if self._sending:
            self._sending.cancel()
        await super().__aexit__(*error)


class _ReadToTheEnd(httpx2.AsyncByteStream):
    """Keeps a stream's socket for the next call, which saves that call a TLS handshake.

    The SDK closes a stream as soon as it has handed on the result, and httpx drops a socket with
    anything left unread.
    """

    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream
        self._chunks = aiter(stream)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._chunks:
            yield chunk

    async def aclose(self) -> None:
        async with aclosing(self._stream):
            with suppress(TimeoutError, httpx2.HTTPError):
                async with asyncio.timeout(0.5):
                    async for _ in self._chunks:
                        pass


def _error_reply(request: httpx2.Request, code: int, failure: MorpheusError) -> httpx2.Response:
    reply = {
        "jsonrpc": "2.0",
        "id": json.loads(request.content).get("id"),
        "error": {"code": code, "message": failure.message, "data": failure.code},
    }
    return httpx2.Response(200, json=reply, request=request)
