"""MCP clients that are cheap to make for each request, over connections that the process keeps."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Hashable, Sequence
from functools import partial
from typing import Any

import httpx2
from mcp import ClientSession, MCPError, types
from strands.tools.mcp import MCPAgentTool, MCPClient
from strands.tools.mcp.mcp_types import MCPToolResult
from strands.types.tools import AgentTool

from morpheus_llm import loop
from morpheus_llm.deadline import deadline, remaining
from morpheus_llm.errors import MorpheusError
from morpheus_llm.tools.mcp_http import NAMED_FAILURE, transport

CONNECT_SECONDS = 8
CALL_SECONDS = 30
MAX_CONNECTIONS = 8
_COMBINATORS = ("anyOf", "oneOf", "allOf")  # Bedrock refuses these at the top of a schema


class _Connection:
    """An open session and its tool list. Used on the background loop only."""

    def __init__(self, open_transport: Callable[[], Any]) -> None:
        self.tools: list[types.Tool] = []
        self.session: asyncio.Future[ClientSession | Exception] = asyncio.Future()
        # An empty context, because the connection outlives the request that opened it.
        self.task = asyncio.create_task(self._hold(open_transport), context=contextvars.Context())

    @property
    def usable(self) -> bool:
        failed = self.session.done() and isinstance(self.session.result(), Exception)
        return not (failed or self.task.done() or self.task.cancelling())

    async def _hold(self, open_transport: Callable[[], Any]) -> None:
        async with open_transport() as (read, write), ClientSession(read, write) as session:
            try:
                with deadline(CONNECT_SECONDS):
                    await asyncio.wait_for(self._greet(session), CONNECT_SECONDS)
            except Exception as error:
                self.session.set_result(error)
                return
            self.session.set_result(session)
            await asyncio.Future()

    async def _greet(self, session: ClientSession) -> None:
        await session.initialize()
        page = await session.list_tools()
        self.tools = list(page.tools)
        while page.next_cursor:
            cursor = types.PaginatedRequestParams(cursor=page.next_cursor)
            page = await session.list_tools(params=cursor)
            self.tools += page.tools
        for tool in self.tools:
            for keyword in _COMBINATORS:
                tool.input_schema.pop(keyword, None)


_pool: dict[Hashable, _Connection] = {}


async def close_all() -> None:
    """Drop the pooled connections. Run it on the background loop."""
    while _pool:
        _pool.popitem()[1].task.cancel()


class SharedMCP(MCPClient):
    """Agents given the same `url` and `key` share one connection. `with` opens a private one.

    `inspect` finds an error in the text of a result.
    """

    def __init__(
        self,
        *,
        name: str,
        url: str,
        auth: httpx2.Auth,
        key: Hashable,
        allowed: frozenset[str],
        inspect: Callable[[str], MorpheusError | None] | None = None,
    ) -> None:
        self.name = name
        self._open_transport = partial(transport, name, url, auth)
        self._pool_key = (url, key)
        self._allowed = allowed
        self._inspect = inspect
        super().__init__(self._open_transport, tool_filters={"allowed": [*allowed]})

    async def load_tools(self, **kwargs: Any) -> Sequence[AgentTool]:
        connection, _ = await self._bounded(self._connect, CONNECT_SECONDS)
        return [MCPAgentTool(tool, self) for tool in connection.tools if tool.name in self._allowed]

    async def call(self, name: str, arguments: dict[str, Any] | None) -> str:
        """Call a tool from code. Raises MorpheusError unless the call succeeded."""
        text, refused = await self._bounded(partial(self._call, name, arguments), CALL_SECONDS)
        if refused:
            raise MorpheusError("unavailable", f"{self.name} refused a call of {name}.")
        return text

    async def call_tool_async(
        self,
        tool_use_id: str,
        name: str,
        arguments: dict[str, Any] | None = None,
        *_: Any,
        **__: Any,
    ) -> MCPToolResult:
        """A refusal goes to the model, which can mend its arguments. A failure is raised."""
        text, refused = await self._bounded(partial(self._call, name, arguments), CALL_SECONDS)
        return MCPToolResult(
            toolUseId=tool_use_id,
            status="error" if refused else "success",
            content=[{"text": text}],
        )

    def call_tool_sync(self, *args: Any, **kwargs: Any) -> MCPToolResult:
        return loop.wait(self.call_tool_async(*args, **kwargs))

    async def _bounded[T](self, work: Callable[[], Awaitable[T]], at_most: float) -> T:
        """Half the time left at most, so that the model can still answer without this server."""
        seconds = remaining(2 * at_most) / 2

        async def run() -> T:
            with deadline(seconds):
                return await asyncio.wait_for(work(), seconds)

        try:
            return await asyncio.wrap_future(loop.submit(run()))
        except MorpheusError:
            raise
        except Exception as error:
            raise self._named(error) from error

    def _named(self, error: Exception) -> MorpheusError:
        if isinstance(error, MCPError) and error.error.code == NAMED_FAILURE:
            return MorpheusError(error.error.data, error.error.message)
        what = "did not answer in time" if isinstance(error, TimeoutError) else "sent a bad reply"
        return MorpheusError("unavailable", f"{self.name} {what}. Try again.")

    async def _connect(self) -> tuple[_Connection, ClientSession]:
        connection = _pool.pop(self._pool_key, None)
        if connection is None or not connection.usable:
            connection = _Connection(self._open_transport)
        _pool[self._pool_key] = connection
        if len(_pool) > MAX_CONNECTIONS:  # keys that were rotated away
            _pool.pop(next(iter(_pool))).task.cancel()
        try:
            session = await asyncio.shield(connection.session)
        except asyncio.CancelledError:
            self._retire(connection)
            raise
        if isinstance(session, Exception):
            raise self._named(session)
        return connection, session

    def _retire(self, connection: _Connection) -> None:
        """After a timeout it may be stuck. Calls under way can finish; new ones start afresh."""
        if _pool.get(self._pool_key) is connection:
            del _pool[self._pool_key]
            asyncio.get_running_loop().call_later(CALL_SECONDS, connection.task.cancel)

    async def _call(
        self, name: str, arguments: dict[str, Any] | None, reconnect: bool = True
    ) -> tuple[str, bool]:
        if name not in self._allowed:
            raise MorpheusError("forbidden", f"{name} is not among the tools that may be called.")
        connection, session = await self._connect()
        try:
            result = await session.call_tool(name, arguments)
        except asyncio.CancelledError:
            self._retire(connection)
            raise
        except MCPError as error:
            if error.error.code == types.INVALID_PARAMS:
                return error.error.message, True
            if reconnect and error.error.code in (types.INVALID_REQUEST, types.CONNECTION_CLOSED):
                connection.task.cancel()  # the server has ended the session
                return await self._call(name, arguments, reconnect=False)
            raise
        text = "\n".join(p.text for p in result.content if isinstance(p, types.TextContent))
        if self._inspect and (hidden := self._inspect(text)):
            raise hidden
        return text, bool(result.is_error)
