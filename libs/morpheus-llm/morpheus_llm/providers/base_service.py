"""What every provider shares: tools, memory, limits, and the ways to call an agent."""

import asyncio
import os
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from contextvars import ContextVar
from typing import Any

from strands import Agent

from morpheus_llm import loop
from morpheus_llm.deadline import deadline, remaining
from morpheus_llm.errors import MorpheusError
from morpheus_llm.memory import SessionMemory
from morpheus_llm.providers.conversation import DEFAULT_SECONDS, Conversation
from morpheus_llm.providers.remembering import History
from morpheus_llm.types import AgentConfig, AgentResult, RunOptions

type Emit = Callable[[dict[str, str]], None]

# The conversation whose agent `_make_agent` is building.
_building: ContextVar[Conversation] = ContextVar("conversation")


class BaseAgentService(ABC):
    """An agent's definition. It lives for the process; each call gets a fresh `Agent`.

    `config` and `tools` may each be a function, which is called for every new agent.
    """

    def __init__(
        self,
        config: AgentConfig | Callable[[], AgentConfig],
        tools: list[Any] | Callable[[], list[Any]],
        memory_id: str | None = None,
    ) -> None:
        self._config_source = config
        self._tools = tools
        self._memory_id = memory_id

    @abstractmethod
    def _make_agent(self, options: RunOptions | None = None) -> Any:
        """A Strands `Agent` given `_resolve_tools()` and `_make_session_manager(options)`."""

    @property
    def _config(self) -> AgentConfig:
        source = self._config_source
        return source() if callable(source) else source

    def describe(self) -> tuple[AgentConfig, list[Any]]:
        """The settings and tools that a new agent would get."""
        return self._config, list(self._tools() if callable(self._tools) else self._tools)

    def _resolve_tools(self) -> list[Any]:
        tools, conversation = self.describe()[1], _building.get(None)
        if conversation is None:
            return tools
        return conversation.toolbox.fill(tools, owned=callable(self._tools))

    def _make_session_manager(self, options: RunOptions) -> History | None:
        memory, conversation = self.memory_for(options), _building.get(None)
        return History(memory, conversation.toolbox) if memory and conversation else None

    def memory_for(self, options: RunOptions) -> SessionMemory | None:
        memory_id = self._memory_id or os.environ.get("MEMORY_ID")
        if options.memory is None and memory_id and options.session_id:
            return SessionMemory(
                memory_id,
                tenant_id=options.tenant_id,
                actor_id=options.actor_id,
                session_id=options.session_id,
                persona=options.persona,
            )
        return options.memory

    async def open(self, options: RunOptions | None = None, prompt: str = "") -> Conversation:
        """A fresh agent, for turns with `await ask(...)`. `await aclose()` frees its tools."""
        options = options or RunOptions()
        conversation = Conversation(self._config, options, self.memory_for(options))
        conversation.start_reading(prompt)

        def build() -> None:
            _building.set(conversation)
            try:
                conversation.adopt(self._make_agent(conversation.options))
            except Exception:
                conversation.toolbox.close()
                raise

        try:
            await asyncio.wait_for(asyncio.to_thread(build), remaining(DEFAULT_SECONDS))
        except TimeoutError as error:
            raise MorpheusError(
                "deadline", "Secrets or history were not read in time. Try again."
            ) from error
        return conversation

    def new_session(self, options: RunOptions | None = None) -> Agent:
        """A fresh `Agent` that keeps its messages, and this service's limits, across calls."""
        return loop.wait(self.open(options)).as_agent()

    def run(self, prompt: str, options: RunOptions | None = None) -> AgentResult:
        return loop.wait(self._run(prompt, options))

    async def run_async(self, prompt: str, options: RunOptions | None = None) -> AgentResult:
        return await asyncio.wrap_future(loop.submit(self._run(prompt, options)))

    def stream(
        self, prompt: str, options: RunOptions | None = None
    ) -> AsyncIterator[dict[str, str] | AgentResult]:
        """Yield `{"type": "text", "text"}` and `{"type": "tool", "name"}`, then the result."""
        return loop.relay(lambda emit: self._run(prompt, options, emit))

    async def _run(
        self, prompt: str, options: RunOptions | None, emit: Emit | None = None
    ) -> AgentResult:
        with deadline(DEFAULT_SECONDS):
            conversation = await self.open(options, prompt)
            try:
                return await conversation.ask(prompt, emit)
            finally:
                await conversation.aclose()
