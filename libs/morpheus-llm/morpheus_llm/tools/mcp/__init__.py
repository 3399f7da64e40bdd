"""MCP clients that are cheap to make for each request, over connections that the process keeps."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from functools import partial
from typing import Any

import httpx2
from mcp import MCPError, types
from strands.tools.mcp import MCPAgentTool, MCPClient
from strands.tools.mcp.mcp_types import MCPToolResult
from strands.types import PaginatedList
from strands.types.tools import AgentTool

from morpheus_llm import loop
from morpheus_llm.deadline import deadline, remaining
from morpheus_llm.errors import MorpheusError
from morpheus_llm.tools.mcp import pool
from morpheus_llm.tools.mcp.http import SESSION_IN_DOUBT, SESSION_LOST, named_error, transport
from morpheus_llm.tools.mcp.results import result_text
from morpheus_llm.tools.mcp.specs import name_for_model
from morpheus_llm.tools.toolset import key_of

type FindError = Callable[[str], MorpheusError | None]


class SharedMCP(MCPClient):
    """Agents given the same `url` and `key` share one connection.

    Only the `allowed` tools are offered. After `load_tools`, `skipped` has an error for each one
    that could not be, apart from `optional` ones that the server does not have.

    `inspect` finds a failure in the text of any result. `inspect_refusal` finds one in a result
    that is marked `isError`, which otherwise goes to the model as a complaint about its arguments.

    With `list_early`, a server that keeps no session lists its tools a round trip sooner.
    """

    may_block = False

    def __init__(
        self,
        *,
        name: str,
        url: str,
        auth: httpx2.Auth,
        key: Hashable,
        allowed: frozenset[str],
        optional: frozenset[str] = frozenset(),
        inspect: FindError = lambda text: None,
        inspect_refusal: FindError = lambda text: None,
        list_early: bool = False,
    ) -> None:
        self.name = name
        self.required = allowed - optional
        self.skipped: list[MorpheusError] = []
        self._open_transport = partial(transport, name, url, auth, list_early)
        self._pool_key = (url, key)
        self._allowed = allowed
        self._inspect = inspect
        self._inspect_refusal = inspect_refusal
        super().__init__(self._open_transport)

    async def load_tools(self, **kwargs: Any) -> Sequence[AgentTool]:
        return await self._with_time_limit(self._load_tools, pool.CONNECT_SECONDS)

    def list_tools_sync(self) -> PaginatedList[MCPAgentTool]:  # type: ignore[override]
        return PaginatedList(
            loop.wait(self._with_time_limit(self._load_tools, pool.CONNECT_SECONDS))
        )

    async def call(self, name: str, arguments: dict[str, Any] | None) -> str:
        """Call a tool from code. Raises MorpheusError unless the call succeeded."""
        text, refused = await self._call(name, arguments)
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
        text, refused = await self._call(name, arguments)
        return MCPToolResult(
            toolUseId=tool_use_id,
            status="error" if refused else "success",
            content=[{"text": text}],
        )

    def call_tool_sync(self, *args: Any, **kwargs: Any) -> MCPToolResult:
        return loop.wait(self.call_tool_async(*args, **kwargs))

    async def _with_time_limit[T](self, work: Callable[[], Awaitable[T]], at_most: float) -> T:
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
            raise named_error(self.name, error) from error

    async def _load_tools(self) -> list[MCPAgentTool]:
        connection = await pool.connect(self._pool_key, self._open_transport)
        tools: dict[str, MCPAgentTool] = {}
        skipped = [
            MorpheusError("not_configured", f"{self.name} has no tool {name}. Check the name.")
            for name in sorted(self.required - connection.listed.keys())
        ]
        for name in filter(self._allowed.__contains__, connection.listed):
            offered_as = name_for_model(name)
            key = key_of(offered_as)
            try:
                if key in tools:
                    raise ValueError(f"its name is too like {tools[key].mcp_tool.name}")
                tools[key] = MCPAgentTool(connection.tool(name), self, name_override=offered_as)
            except ValueError as reason:
                message = (
                    f"{self.name}'s tool {name} was left out, because {reason}."
                    " Have the server changed, or stop allowing the tool."
                )
                skipped.append(MorpheusError("unavailable", message))
        self.skipped = skipped
        return list(tools.values())

    async def _call(self, name: str, arguments: dict[str, Any] | None) -> tuple[str, bool]:
        """The result's text, and whether it is a refusal."""
        if name not in self._allowed:
            raise MorpheusError("forbidden", f"{name} is not among the tools that may be called.")
        send = partial(self._send, {"name": name, "arguments": arguments or {}})
        text, refused = await self._with_time_limit(send, pool.CALL_SECONDS)
        if failure := self._inspect(text) or (refused and self._inspect_refusal(text)):
            raise failure
        return text, refused

    async def _send(self, call: dict[str, Any], may_repeat: bool = True) -> tuple[str, bool]:
        connection = await pool.connect(self._pool_key, self._open_transport)
        try:
            result = await connection.request("tools/call", call)
        except asyncio.CancelledError:
            pool.retire(self._pool_key, connection)  # after a timeout, it may be stuck
            raise
        except MCPError as error:
            if error.code == types.INVALID_PARAMS:
                return error.message, True
            if error.code in (SESSION_LOST, SESSION_IN_DOUBT, types.INVALID_REQUEST):
                pool.retire(self._pool_key, connection)
            # After any other failure the tool may have run, and a second run could write or pay.
            if error.code == SESSION_LOST and may_repeat:
                return await self._send(call, may_repeat=False)
            raise
        return result_text(self.name, result), bool(result.get("isError"))
