"""One agent's tools in use: a tool that fails costs the agent that tool, never the request."""

import asyncio
import logging
from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError
from strands.tools import ToolProvider
from strands.types.tools import AgentTool, ToolResult

from morpheus_llm import loop
from morpheus_llm.errors import BadArguments, MorpheusError
from morpheus_llm.memory.messages import capped
from morpheus_llm.tools.toolset import Toolset, key_of

CLOSE_SECONDS = 10

logger = logging.getLogger(__name__)


class ToolFailure(MorpheusError):
    """A tool that could not be offered, or that failed when it was called."""


class Toolbox:
    def __init__(self) -> None:
        self.toolset = Toolset()
        self.offered: list[AgentTool] = []  # to the model
        self.missing: list[ToolFailure] = []
        self._owned: list[Any] = []
        self._servers: list[ToolProvider] = []

    def fill(self, toolset: Toolset, *, owned: bool) -> None:
        """Blocks while servers list their tools. Those that are `owned` close with the toolbox."""
        sources = [tool.source for tool in toolset.tools]
        self._owned = sources if owned else []
        toolset.check()
        self.toolset = toolset
        self.missing = [ToolFailure(*error.args) for error in toolset.missing]
        self._servers = [source for source in sources if isinstance(source, ToolProvider)]
        self.offered = [source for source in sources if isinstance(source, AgentTool)]
        if self._servers:
            # Strands' own MCP client blocks as it starts, so it needs a loop to itself.
            may_block = any(getattr(server, "may_block", True) for server in self._servers)
            for tool in (asyncio.run if may_block else loop.wait)(self._list_all()):
                self._offer(tool)

    def _offer(self, tool: AgentTool) -> None:
        if key_of(tool.tool_name) in {key_of(other.tool_name) for other in self.offered}:
            message = f"A second tool named {tool.tool_name} was left out. Allow only one."
            self.missing.append(ToolFailure("not_configured", message))
        else:
            self.offered.append(tool)

    async def _list_all(self) -> list[AgentTool]:
        lists = await asyncio.gather(*map(self._list, self._servers))
        return [tool for tools in lists for tool in tools]

    async def _list(self, server: ToolProvider) -> Sequence[AgentTool]:
        """Left to Strands, a server that cannot list its tools would fail the whole agent."""
        server.add_consumer(self)
        tools: Sequence[AgentTool] = []
        try:
            tools = await server.load_tools()
            lost = getattr(server, "skipped", [])
        except MorpheusError as error:
            lost = [error]
        except Exception:
            logger.exception("A tool server did not start")
            lost = [MorpheusError("unavailable", "A tool server could not be reached.")]
        self.missing += [ToolFailure(error.code, error.message) for error in lost]
        return tools

    def close(self) -> None:
        """Let go of tool servers, and stop what a factory made for this agent. Blocks."""
        servers, owned, self._servers, self._owned = self._servers, self._owned, [], []
        for server in servers:
            _close(server.remove_consumer, self)
        for tool in owned:
            if hasattr(tool, "aclose"):
                _close(_await_closing, tool)
            elif hasattr(tool, "close"):
                _close(tool.close)

    async def aclose(self) -> None:
        await asyncio.shield(asyncio.to_thread(self.close))


def _close(close: Any, *arguments: Any) -> None:
    try:
        close(*arguments)
    except Exception:
        logger.exception("A tool did not close")


def _await_closing(tool: Any) -> None:
    """On the loop where the tool ran. The garbage collector can call this from that very loop."""
    closing = loop.submit(asyncio.wait_for(tool.aclose(), CLOSE_SECONDS))
    if not loop.is_current():
        closing.result()


def review(
    tool: AgentTool, result: ToolResult, raised: BaseException | None
) -> tuple[ToolResult, ToolFailure | None]:
    """A call's result as the model may see it, and the failure that the caller should hear of."""
    if raised is None or _is_the_models_mistake(raised):
        return capped(result), None
    for error in (raised, raised.__cause__):  # Strands' own tools wrap what their sandbox raises
        if isinstance(error, MorpheusError):
            return capped(result), ToolFailure(error.code, error.message)
    logger.warning("Tool %s raised", tool.tool_name, exc_info=raised)
    failure = ToolFailure("tool_failed", f"{tool.tool_name} raised {type(raised).__name__}.")
    # Any other exception's text can hold a URL with its key, and would be stored in Memory.
    if not (isinstance(raised, ValueError) or tool.__module__.startswith("strands.vended_tools")):
        result = {**result, "content": [{"text": failure.message}]}
    return capped(result), failure


def _is_the_models_mistake(error: BaseException) -> bool:
    """Strands wraps the error of arguments that do not fit the tool's signature."""
    misfit = type(error) is ValueError and isinstance(error.__cause__, ValidationError)
    return misfit or isinstance(error, BadArguments)
