"""How an agent uses Memory: history when it is made, recall before a turn, and a save after it."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from strands import Agent
from strands.hooks import AgentInitializedEvent, HookRegistry
from strands.session import SessionManager
from strands.types.content import Messages

from morpheus_llm.deadline import remaining
from morpheus_llm.errors import MorpheusError
from morpheus_llm.memory import SessionMemory
from morpheus_llm.providers.toolbox import Toolbox

MEMORY_SECONDS = 20
logger = logging.getLogger(__name__)

type Warn = Callable[[MorpheusError], None]


class History(SessionManager[Agent]):
    """Loads a session's history into a new agent."""

    def __init__(self, memory: SessionMemory, toolbox: Toolbox) -> None:
        self._memory = memory
        self._toolbox = toolbox

    def register_hooks(self, registry: HookRegistry, **_: Any) -> None:
        registry.add_callback(AgentInitializedEvent, lambda event: self.initialize(event.agent))

    def initialize(self, agent: Agent, **_: Any) -> None:
        self._memory.on_the_web = self._toolbox.reaches_any_host
        agent.messages.extend(self._memory.history())

    def sync_agent(self, *_: Any, **__: Any) -> None:
        """Strands calls these in mid-turn, but a turn is saved whole."""

    append_message = redact_latest_message = sync_agent


async def notes_for(
    toolbox: Toolbox, memory: SessionMemory | None, query: str, warn: Warn
) -> list[str]:
    """The tools that are missing, and the long-term memories that bear on `query`."""
    notes = [f"A tool is unavailable; do not guess: {error}" for error in toolbox.missing]
    try:
        recalled = await _bounded(memory.recall, query, share=1 / 4) if memory and query else []
    except MorpheusError as error:
        warn(MorpheusError("memory_failed", f"Nothing was recalled. {error}"))
        return notes
    return notes + [f"Remembered about this user: {record}" for record in recalled]


async def save_turn(
    memory: SessionMemory | None, messages: Messages, warn: Warn, *, learn: bool = True
) -> None:
    try:
        if memory:
            await _bounded(lambda: memory.save(messages, learn=learn), share=0.9)
    except MorpheusError as error:
        logger.warning("A turn was not saved: %s", error)
        warn(MorpheusError("memory_failed", f"This turn was not saved. {error}"))


async def _bounded[T](call: Callable[..., T], *args: Any, share: float) -> T:
    """A Memory call that may use only its share of the time left."""
    try:
        seconds = remaining(MEMORY_SECONDS) * share
        return await asyncio.wait_for(asyncio.to_thread(call, *args), seconds)
    except TimeoutError as error:
        raise MorpheusError("unavailable", "AgentCore Memory did not answer in time.") from error
