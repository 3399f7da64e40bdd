"""The official SDK's MCP server, with sessions and streams, for stand-ins to fill with tools."""

import asyncio
import inspect
import json
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

from mcp import MCPError, types
from mcp.server import Server
from mcp.server.context import CallNext, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from morpheus_local.standins.service import Json, Service

# How servers answer a session that they do not know: HTTP status, JSON-RPC code and message.
LOST_SESSION_ANSWERS = {
    "404": (404, -32600, "Session not found"),
    "404-32001": (404, -32001, "Session not found"),
    "400": (400, -32000, "Bad Request: No valid session ID provided"),
}


class ToolError(Exception):
    """Becomes a tool result with `isError` set."""


class McpService(Service):
    """Operations are JSON-RPC methods (`initialize`, `tools/call`), or `GET` and `DELETE`."""

    path: str

    def __init__(self) -> None:
        super().__init__()
        self._managers: dict[bool, asyncio.Future[StreamableHTTPSessionManager]] = {}
        self._tasks: list[asyncio.Task[None]] = []  # the loop holds its tasks only weakly

    def reset(self) -> None:
        super().reset()
        self.plain_json = False  # answer as the simplest servers do, with no session or stream
        self.page_size = 100  # of the tool list
        self.extra_tools: list[Any] = []  # listed as given, however odd; they echo their arguments
        self.next_results: list[Json] = []  # sent as given, in place of the next calls' results
        self.runs = 0  # calls that reached a tool
        self._sessions: set[str] = set()
        self._lost_sessions: dict[str, tuple[int, int, str]] = {}

    @abstractmethod
    def tools(self, request: Request) -> list[Json]:
        """Each tool's `name`, `description` and `inputSchema`, and perhaps `outputSchema`."""

    @abstractmethod
    def call(self, name: str, arguments: Json, request: Request) -> Any:
        """Run a listed tool (`async def` works too). Return text, or data to be sent as JSON."""

    def refuse(self, request: Request) -> Response | None:
        """The reply to a request with a bad credential, or None to let it in."""
        return None

    def lose_sessions(self, answer: str = "404") -> None:
        """Forget the open sessions, as a restart does. Calls under way still finish."""
        self._lost_sessions |= dict.fromkeys(self._sessions, LOST_SESSION_ANSWERS[answer])
        self._sessions = set()

    def routes(self) -> list[Route]:
        return [Route(self.path, self._handle, methods=["GET", "POST", "DELETE"], name="mcp")]

    def operation(self, route: Route, headers: Mapping[str, str], body: bytes) -> str:
        if route.name != "mcp":
            return route.name
        try:
            return str(json.loads(body)["method"])
        except (ValueError, KeyError, TypeError):
            return "GET" if "text/event-stream" in headers.get("accept", "") else "DELETE"

    async def _handle(self, request: Request) -> ASGIApp:
        if refusal := self.refuse(request):
            return refusal
        session = request.headers.get("mcp-session-id", "")
        if session in self._lost_sessions:
            status, code, message = self._lost_sessions[session]
            error = {"code": code, "message": message}
            return JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, status)
        if session:
            self._sessions.add(session)
        if self.plain_json not in self._managers:
            self._managers[self.plain_json] = asyncio.Future()
            self._tasks.append(asyncio.create_task(self._run_manager(self.plain_json)))
        return (await self._managers[self.plain_json]).handle_request

    async def _run_manager(self, plain_json: bool) -> None:
        """Runs until the stand-ins' event loop ends."""
        server: Server[Any] = Server(
            f"{self.name} stand-in", on_list_tools=self._list_tools, on_call_tool=self._call_tool
        )
        server.middleware = [self._add_oddities]
        manager = StreamableHTTPSessionManager(
            server, json_response=plain_json, stateless=plain_json
        )
        async with manager.run():
            self._managers[plain_json].set_result(manager)
            await asyncio.Future()

    async def _add_oddities(self, ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> Any:
        """The SDK checks what handlers return. Other servers do not, so these go around it."""
        params = ctx.params or {}
        if ctx.method == "tools/call":
            self.runs += 1
            if self.next_results:
                return self.next_results.pop(0)
            if params["name"] in [t.get("name") for t in self.extra_tools if isinstance(t, dict)]:
                return {"content": [{"type": "text", "text": json.dumps(params.get("arguments"))}]}
        result: Any = await call_next(ctx)
        if ctx.method == "tools/list" and "nextCursor" not in result:
            result["tools"] += self.extra_tools
        return result

    async def _list_tools(
        self, ctx: ServerRequestContext[Any, Any], params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        assert ctx.request
        tools = [types.Tool.model_validate(tool) for tool in self.tools(ctx.request)]
        start = int(params.cursor or 0) if params else 0
        end = start + self.page_size
        cursor = str(end) if end < len(tools) else None
        return types.ListToolsResult(tools=tools[start:end], next_cursor=cursor)

    async def _call_tool(
        self, ctx: ServerRequestContext[Any, Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        assert ctx.request
        tool = next((tool for tool in self.tools(ctx.request) if tool["name"] == params.name), None)
        if tool is None:
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool: {params.name}")
        arguments = params.arguments or {}
        try:
            for required in tool["inputSchema"].get("required", ()):
                if required not in arguments:
                    raise ToolError(f"Missing required argument: {required}")
            value = self.call(params.name, arguments, ctx.request)
            if inspect.isawaitable(value):
                value = await value
        except ToolError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        text = value if isinstance(value, str) else json.dumps(value)
        result = types.CallToolResult(content=[types.TextContent(text=text)])
        if "outputSchema" in tool:
            result.structured_content = value
        return result
