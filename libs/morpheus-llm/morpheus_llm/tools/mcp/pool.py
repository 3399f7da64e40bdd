"""The MCP connections that the process keeps. Used on the background loop only."""

import asyncio
import contextvars
from collections.abc import Callable, Hashable
from typing import Any

from mcp import ClientSession, types
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher

from morpheus_llm.deadline import deadline
from morpheus_llm.tools.mcp.specs import usable_tool

CONNECT_SECONDS = 8
CALL_SECONDS = 30
MAX_CONNECTIONS = 64


class Connection:
    """An open session and its tool list."""

    _dispatcher: JSONRPCDispatcher[Any]

    def __init__(self, open_transport: Callable[[], Any]) -> None:
        self.listed: dict[str, dict[str, Any]] = {}  # by name, as the server described them
        self._usable_tools: dict[str, types.Tool] = {}
        self.opened: asyncio.Future[Exception | None] = asyncio.Future()
        # An empty context, because the connection outlives the request that opened it.
        self.task = asyncio.create_task(
            self._keep_open(open_transport), context=contextvars.Context()
        )

    @property
    def usable(self) -> bool:
        failed = self.opened.done() and self.opened.result()
        return not (failed or self.task.done() or self.task.cancelling())

    def tool(self, name: str) -> types.Tool:
        """A listed tool. Raises ValueError if no model can be offered it."""
        if name not in self._usable_tools:
            self._usable_tools[name] = usable_tool(self.listed[name])
        return self._usable_tools[name]

    async def request(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        """The result as the server sent it.

        `ClientSession` would refuse a whole list for one odd tool, and a result that was paid for
        because it strays from the tool's output schema.
        """
        return await self._dispatcher.send_raw_request(method, params)

    async def _keep_open(self, open_transport: Callable[[], Any]) -> None:
        try:
            async with open_transport() as (read, write):
                self._dispatcher = JSONRPCDispatcher(read, write)
                async with ClientSession(dispatcher=self._dispatcher) as session:
                    self.opened.set_result(await self._handshake(session))
                    if self.usable:
                        await asyncio.Future()  # until the task is cancelled
        finally:
            if not self.opened.done():
                self.opened.set_result(ConnectionError())

    async def _handshake(self, session: ClientSession) -> Exception | None:
        try:
            with deadline(CONNECT_SECONDS):
                async with asyncio.timeout(CONNECT_SECONDS):
                    await session.initialize()
                    await self._list_tools()
        except Exception as error:
            return error
        return None

    async def _list_tools(self) -> None:
        params: dict[str, Any] = {}
        while True:
            page = await self.request("tools/list", params)
            for tool in page["tools"]:
                if isinstance(tool, dict) and isinstance(tool.get("name"), str):
                    self.listed.setdefault(tool["name"], tool)
            if not page.get("nextCursor"):
                return
            params = {"cursor": page["nextCursor"]}


_pool: dict[Hashable, Connection] = {}  # the one used longest ago comes first


async def connect(key: Hashable, open_transport: Callable[[], Any]) -> Connection:
    """The open connection for `key`. Callers that arrive together share one handshake."""
    connection = _pool.pop(key, None)
    if connection is None or not connection.usable:
        connection = Connection(open_transport)
    _pool[key] = connection
    if len(_pool) > MAX_CONNECTIONS:  # keys that were rotated away
        retire(*next(iter(_pool.items())))
    try:
        failure = await asyncio.shield(connection.opened)
    except asyncio.CancelledError:
        retire(key, connection)
        raise
    if failure:
        raise failure
    return connection


def retire(key: Hashable, connection: Connection) -> None:
    """Give new calls a new connection, and let the calls under way on this one finish."""
    if _pool.get(key) is connection:
        del _pool[key]
        asyncio.get_running_loop().call_later(CALL_SECONDS, connection.task.cancel)


async def close_all() -> None:
    while _pool:
        _pool.popitem()[1].task.cancel()
