"""One agent's tools: a tool that fails costs the agent that tool, never the request."""

import asyncio
import inspect
import logging
from collections.abc import Sequence
from typing import Any

from strands.hooks import AfterToolCallEvent
from strands.tools import ToolProvider
from strands.types.tools import AgentTool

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

    def fill(self, tools: list[Any], *, owned: bool) -> list[Any]:
        """The tools to give Strands. An error in the list stands for a tool that is missing."""
        self.missing += [ToolFailure(*t.args) for t in tools if isinstance(t, MorpheusError)]
        usable = [tool for tool in tools if not isinstance(tool, MorpheusError)]
        self.reaches_any_host = any(
            Capability.REACHES_ANY_HOST in capabilities_of(tool) for tool in usable
        )
        if owned:
            self._owned += usable
        return [_Optional(t, self.missing) if isinstance(t, ToolProvider) else t for t in usable]

    def after_call(self, event: AfterToolCallEvent) -> None:
        event.result = capped(event.result)
        # Strands' own tools wrap what their sandbox raises.
        for error in (event.exception, event.exception and event.exception.__cause__):
            if isinstance(error, MorpheusError):
                self.failed.append(ToolFailure(error.code, error.message))
                break

    async def aclose(self) -> None:
        """Stop what a factory made for this agent, such as a sandbox."""
        while self._owned:
            tool = self._owned.pop()
            close = getattr(tool, "aclose", None) or getattr(tool, "close", None)
            try:
                if inspect.iscoroutinefunction(close):
                    await close()
                elif close:
                    await asyncio.to_thread(close)
            except Exception:
                logger.exception("A tool did not close")


class _Optional(ToolProvider):
    """Offers nothing, and records why, when its provider cannot list its tools."""

    def __init__(self, provider: ToolProvider, missing: list[ToolFailure]) -> None:
        self._provider = provider
        self._missing = missing

    async def load_tools(self, **kwargs: Any) -> Sequence[AgentTool]:
        try:
            return await self._provider.load_tools(**kwargs)
        except MorpheusError as error:
            self._missing.append(ToolFailure(error.code, error.message))
        except Exception:
            logger.exception("A tool server did not start")
            self._missing.append(ToolFailure("unavailable", "A tool server could not be reached."))
        return []

    def add_consumer(self, consumer_id: Any, **kwargs: Any) -> None:
        self._provider.add_consumer(consumer_id, **kwargs)

    def remove_consumer(self, consumer_id: Any, **kwargs: Any) -> None:
        self._provider.remove_consumer(consumer_id, **kwargs)
