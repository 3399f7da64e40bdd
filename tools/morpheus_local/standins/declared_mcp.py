"""Stands in for any MCP server that a stage declares. Its address lists the tools to offer."""

import json

from starlette.requests import Request

from morpheus_local.mcp_servers import PATH
from morpheus_local.standins.mcp import McpService
from morpheus_local.standins.service import Json


class DeclaredMcp(McpService):
    name = "declared_mcp"
    path = PATH

    def tools(self, request: Request) -> list[Json]:
        """The real arguments are unknown, so each tool takes a query and anything else."""
        query = {"query": {"type": "string"}}
        return [
            {
                "name": name,
                "description": f"[stand-in] {name.replace('_', ' ')}",
                "inputSchema": {"type": "object", "properties": query},
            }
            for name in request.query_params.getlist("tool")
        ]

    def call(self, name: str, arguments: Json, request: Request) -> str:
        server = request.query_params["server"]
        return f"[stand-in] {name} of {server} was called with {json.dumps(arguments)}."
