"""What an agent is made from, for text and for voice alike: its settings, tools and memory."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass, field

from strands.types.content import Messages
from strands.types.tools import AgentTool

from morpheus_llm.deadline import remaining
from morpheus_llm.errors import MorpheusError
from morpheus_llm.memory.session import SessionMemory
from morpheus_llm.providers.toolbox import Toolbox
from morpheus_llm.tools.capabilities import Capability
from morpheus_llm.tools.toolset import Toolset
from morpheus_llm.types import AgentConfig

MEMORY_SECONDS = 20

logger = logging.getLogger(__name__)

type Warn = Callable[[MorpheusError], None]


@dataclass
class AgentParts:
    config: AgentConfig
    memory: SessionMemory | None
    toolbox: Toolbox = field(default_factory=Toolbox)

    def history_for(self, tools: list[AgentTool]) -> Messages:
        """The turns that an agent with these tools may see. Refuses a dangerous mix of them.

        It takes the agent's own list, because a provider can add to what it was offered.
        """
        added = [tool for tool in tools if tool not in self.toolbox.offered]
        held = Toolset.of([self.toolbox.toolset.tools, added])
        held.check()
        if self.memory is None:
            return []
        self.memory.on_the_web = Capability.REACHES_ANY_HOST in held.capabilities
        return self.memory.history()

    async def notes(self, query: str, warn: Warn) -> list[str]:
        """The tools that are missing, and the long-term memories that bear on `query`."""
        notes = [f"A tool is unavailable; do not guess: {error}" for error in self.toolbox.missing]
        if not (self.memory and query):
            return notes
        try:
            recalled = await _with_time_limit(self.memory.recall, query, share=1 / 4)
        except MorpheusError as error:
            warn(MorpheusError("memory_failed", f"Nothing was recalled. {error}"))
            return notes
        self.memory.shown = recalled
        return notes + [f"Remembered about this user: {record}" for record in recalled]


async def save_turn(
    memory: SessionMemory | None,
    messages: Messages,
    warn: Warn,
    *,
    learn: bool = True,
    then: Callable[[], None] = lambda: None,
) -> None:
    def save(memory: SessionMemory) -> None:
        memory.save(messages, learn=learn)
        then()

    try:
        if memory:
            await _with_time_limit(lambda: save(memory), share=0.9)
    except MorpheusError as error:
        logger.warning("A turn was not saved: %s", error)
        warn(MorpheusError("memory_failed", f"This turn was not saved. {error}"))


async def _with_time_limit[T](call: Callable[..., T], *args: str, share: float) -> T:
    """A Memory call that may use only its share of the time left."""
    try:
        seconds = remaining(MEMORY_SECONDS) * share
        return await asyncio.wait_for(asyncio.to_thread(call, *args), seconds)
    except TimeoutError as error:
        raise MorpheusError("unavailable", "AgentCore Memory did not answer in time.") from error
