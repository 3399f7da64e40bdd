"""A stateless MCP server over Streamable HTTP, for stand-ins to fill with tools."""

import inspect
import json
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from morpheus_local.standins.service import Service

PROTOCOL_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26")


class ToolError(Exception):
    """Becomes a tool result with `isError` set."""


class McpService(Service):
    """Operations are JSON-RPC methods (`initialize`, `tools/call`), or `GET` and `DELETE`."""

    path: str

    @abstractmethod
    def tools(self) -> list[dict[str, Any]]:
        """Each tool's `name`, `description` and `inputSchema`."""

    @abstractmethod
    def call(self, name: str, arguments: dict[str, Any], request: Request) -> Any:
        """Run a listed tool (`async def` works too). Return text, or data to be sent as JSON."""

    def refuse(self, request: Request) -> Response | None:
        """The reply to a request with a bad credential, or None to let it in."""
        return None

    def routes(self) -> list[Route]:
        return [Route(self.path, self._handle, methods=["GET", "POST", "DELETE"], name="mcp")]

    def operation(self, route: Route, headers: Mapping[str, str], body: bytes) -> str:
        if route.name != "mcp":
            return route.name
        try:
            return str(json.loads(body)["method"])
        except (ValueError, KeyError, TypeError):
            return "GET" if "text/event-stream" in headers.get("accept", "") else "DELETE"

    async def _handle(self, request: Request) -> Response:
        if refusal := self.refuse(request):
            return refusal
        if request.method != "POST":
            return Response(status_code=405, headers={"Allow": "POST"})
        try:
            message = await request.json()
            method = message["method"]
        except (ValueError, KeyError, TypeError):
            return JSONResponse({"jsonrpc": "2.0", "id": None, **_error(-32700, "Not JSON")}, 400)
        if "id" not in message:
            return Response(status_code=202)
        answer = await self._answer(method, message.get("params") or {}, request)
        return JSONResponse({"jsonrpc": "2.0", "id": message["id"], **answer})

    async def _answer(
        self, method: str, params: dict[str, Any], request: Request
    ) -> dict[str, Any]:
        match method:
            case "initialize":
                asked = params.get("protocolVersion")
                result: dict[str, Any] = {
                    "protocolVersion": asked
                    if asked in PROTOCOL_VERSIONS
                    else PROTOCOL_VERSIONS[0],
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": f"{self.name} stand-in", "version": "1"},
                }
                return {"result": result}
            case "ping":
                return {"result": {}}
            case "tools/list":
                return {"result": {"tools": self.tools()}}
            case "tools/call":
                return await self._call(params.get("name"), params.get("arguments") or {}, request)
        return _error(-32601, "Method not found")

    async def _call(self, name: Any, arguments: dict[str, Any], request: Request) -> dict[str, Any]:
        tool = next((tool for tool in self.tools() if tool["name"] == name), None)
        if tool is None:
            return _error(-32602, f"Unknown tool: {name}")
        try:
            for required in tool["inputSchema"].get("required", ()):
                if required not in arguments:
                    raise ToolError(f"Missing required argument: {required}")
            value = self.call(name, arguments, request)
            if inspect.isawaitable(value):
                value = await value
            text, failed = value if isinstance(value, str) else json.dumps(value), False
        except ToolError as error:
            text, failed = str(error), True
        return {"result": {"content": [{"type": "text", "text": text}], "isError": failed}}


def _error(code: int, message: str) -> dict[str, Any]:
    return {"error": {"code": code, "message": message}}
