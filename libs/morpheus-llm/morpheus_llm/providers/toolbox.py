"""One agent's tools: a tool that fails costs the agent that tool, never the request."""

import asyncio
import logging
from collections.abc import Sequence
from functools import partial
from typing import Any

from strands.hooks import AfterToolCallEvent
from strands.tools import ToolProvider

from morpheus_llm.errors import MorpheusError
from morpheus_llm.messages import capped
from morpheus_llm.tools.capabilities import Capability, capabilities_of

logger = logging.getLogger(__name__)


class ToolFailure(MorpheusError):
    """A tool that could not be offered, or could not reach its service."""


class Toolbox:
    def __init__(self) -> None:
        self.missing: list[ToolFailure] = []  # for the agent's life
        self.failed: list[ToolFailure] = []  # in the current turn
        self.reaches_any_host = False
        self._owned: list[Any] = []
        self._providers: list[ToolProvider] = []

    def fill(self, tools: list[Any], *, owned: bool) -> list[Any]:
        """The tools to give Strands. Blocks. An error in the list stands for a missing tool."""
        self.missing += [ToolFailure(*t.args) for t in tools if isinstance(t, MorpheusError)]
        usable = [tool for tool in tools if not isinstance(tool, MorpheusError)]
        self.reaches_any_host = any(
            Capability.REACHES_ANY_HOST in capabilities_of(tool) for tool in usable
        )
        if owned:
            self._owned += usable
        return [each for tool in usable for each in self._offered_by(tool)]

    def _offered_by(self, tool: Any) -> Sequence[Any]:
        """Left to Strands, a server that cannot list its tools would fail the whole agent."""
        if not isinstance(tool, ToolProvider):
            return [tool]
        tool.add_consumer(self)
        self._providers.append(tool)
        try:
            return asyncio.run(tool.load_tools())
        except MorpheusError as error:
            self.missing.append(ToolFailure(error.code, error.message))
        except Exception:
            logger.exception("A tool server did not start")
            self.missing.append(ToolFailure("unavailable", "A tool server could not be reached."))
        return []

    def after_call(self, event: AfterToolCallEvent) -> None:
        event.result = capped(event.result)
        # Strands' own tools wrap what their sandbox raises.
        for error in (event.exception, event.exception and event.exception.__cause__):
            if isinstance(error, MorpheusError):
                self.failed.append(ToolFailure(error.code, error.message))
                return
        if event.exception and event.selected_tool:
            logger.warning("Tool %s raised", event.tool_use["name"], exc_info=event.exception)

    def close(self) -> None:
        """Let go of tool servers, and stop what a factory made for this agent. Blocks."""
        closers = [partial(provider.remove_consumer, self) for provider in self._providers]
        closers += [tool.close for tool in self._owned if hasattr(tool, "close")]
        self._providers, self._owned = [], []
        for close in closers:
            try:
                close()
            except Exception:
                logger.exception("A tool did not close")

    async def aclose(self) -> None:
        await asyncio.to_thread(self.close)
