"""One Strands agent under its service's limits, with its history and long-term memory."""

import asyncio
import logging
import weakref
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from typing import Any

from strands import Agent
from strands.agent import AgentResult as StrandsResult
from strands.handlers import null_callback_handler
from strands.hooks import AfterToolCallEvent, AgentInitializedEvent, HookRegistry, MessageAddedEvent
from strands.session import SessionManager
from strands.types.content import ContentBlock, Messages

from morpheus_llm import loop
from morpheus_llm.deadline import deadline, remaining
from morpheus_llm.errors import MorpheusError
from morpheus_llm.memory import SessionMemory
from morpheus_llm.messages import settled
from morpheus_llm.providers.toolbox import Toolbox
from morpheus_llm.providers.turn import Turn, seconds_to_answer
from morpheus_llm.types import AgentConfig, AgentResult, RunOptions

DEFAULT_SECONDS = 900  # for a caller who sets no deadline
STRUCTURED_OUTPUT_ATTEMPTS = 3
logger = logging.getLogger(__name__)


class History(SessionManager[Agent]):
    """Loads a session's history into a new agent."""

    def __init__(self, memory: SessionMemory) -> None:
        self._memory = memory

    def register_hooks(self, registry: HookRegistry, **_: Any) -> None:
        registry.add_callback(AgentInitializedEvent, lambda event: self.initialize(event.agent))

    def initialize(self, agent: Agent, **_: Any) -> None:
        agent.messages.extend(self._memory.history())

    def sync_agent(self, *_: Any, **__: Any) -> None:
        """Strands calls these in mid-turn, but a turn is saved whole."""

    append_message = redact_latest_message = sync_agent


class Conversation:
    agent: Agent

    def __init__(
        self, config: AgentConfig, options: RunOptions, memory: SessionMemory | None
    ) -> None:
        self.options = replace(options, memory=memory)
        self.toolbox = Toolbox()
        self.model_id = config.model_id
        self._memory = memory
        self._max_turns = options.max_turns or config.max_turns
        self._output_model = options.structured_output_model or config.structured_output_model
        self._turn = Turn()
        self._notes: list[ContentBlock] = []
        self._busy = False

    def start_reading(self, prompt: str) -> None:
        """Read Memory while the tools connect."""
        if self._memory:
            self._memory.start_reading("" if self._output_model else prompt)

    def adopt(self, agent: Agent) -> None:
        self.agent = agent
        agent.callback_handler = null_callback_handler  # the default prints to stdout
        agent.trace_attributes.update(self.options.metadata or {})
        agent.hooks.add_callback(MessageAddedEvent, self._added)
        agent.hooks.add_callback(AfterToolCallEvent, self.toolbox.after_call)
        unset = [error for error in self.toolbox.missing if error.code == "not_configured"]
        if unset and not agent.tool_names:
            raise MorpheusError(*unset[0].args)

    def as_agent(self) -> Agent:
        """The agent itself, with every way of calling it routed through this conversation."""

        def stream_async(prompt: Any = None, **arguments: Any) -> AsyncIterator[Any]:
            async def work(emit: Callable[[Any], None]) -> dict[str, StrandsResult]:
                result = await self._take_turn(prompt, emit, arguments)
                return {
                    "result": StrandsResult(
                        stop_reason=result.stop_reason,  # type: ignore[arg-type]
                        message={"role": "assistant", "content": [{"text": result.output}]},
                        metrics=self.agent.event_loop_metrics,
                        state={"usage": result.usage, "warnings": result.warnings},
                        structured_output=result.structured_output,
                    )
                }

            return loop.relay(work)

        self.agent.stream_async = stream_async  # type: ignore[method-assign]
        self.agent.cleanup = self.toolbox.close  # type: ignore[method-assign]
        weakref.finalize(self.agent, self.toolbox.close)
        return self.agent

    async def ask(
        self, prompt: str, emit: Callable[[dict[str, str]], None] | None = None
    ) -> AgentResult:
        def forward(event: dict[str, Any]) -> None:
            start = event.get("event", {}).get("contentBlockStart", {}).get("start", {})
            if emit and "data" in event:
                emit({"type": "text", "text": event["data"]})
            elif emit and "toolUse" in start:
                emit({"type": "tool", "name": start["toolUse"]["name"]})

        return await self._take_turn(prompt, forward, {})

    async def aclose(self) -> None:
        await self.toolbox.aclose()

    async def _take_turn(
        self, prompt: Any, on_event: Callable[[Any], None], arguments: dict[str, Any]
    ) -> AgentResult:
        if self._busy:
            raise MorpheusError("invalid_input", "This session is in a turn. Wait for it to end.")
        if isinstance(prompt, str) and not prompt.strip():
            raise MorpheusError("invalid_input", "The prompt is blank. Write one.")
        output_model = arguments.get("structured_output_model") or self._output_model
        limits = {
            "turns": self._max_turns,
            "structured_output_attempts": STRUCTURED_OUTPUT_ATTEMPTS,
        }
        arguments |= {
            "structured_output_model": output_model,
            "limits": limits | (arguments.get("limits") or {}),
        }
        # A structured call's prompt is code's, not the actor's. An agent that reaches any host
        # could send long-term memory out, or fill it with what a web page says.
        personal = not (output_model or self.toolbox.reaches_any_host)
        warnings: list[MorpheusError] = []
        turn = self._turn = Turn()
        self.toolbox.failed.clear()
        self._busy = True
        with deadline(DEFAULT_SECONDS):
            try:
                query = prompt if personal and isinstance(prompt, str) else ""
                self._notes = await self._make_notes(query, warnings)
                seconds = seconds_to_answer(DEFAULT_SECONDS)
                await turn.run(self.agent, seconds, on_event, prompt, **arguments)
            finally:
                self._busy = False
                added = {id(message) for message in turn.messages}
                self.agent.messages[:] = [m for m in self.agent.messages if id(m) not in added]
            messages = self._settle(turn)
            self.agent.messages.extend(messages)
            await self._save(messages, warnings, learn=personal)
        return self._result(turn, warnings)

    async def _make_notes(self, query: str, warnings: list[MorpheusError]) -> list[ContentBlock]:
        """What the model should know beside the prompt. It is shown once and never stored."""
        notes = [f"A tool is unavailable; do not guess: {error}" for error in self.toolbox.missing]
        if self._memory and query:
            try:
                recalled = await _bounded(self._memory.recall, query, share=1 / 4)
                notes += [f"Remembered about this user: {record}" for record in recalled]
            except MorpheusError as error:
                warnings.append(MorpheusError("memory_failed", f"Nothing was recalled. {error}"))
        return [{"text": "<context>\n" + "\n".join(notes) + "\n</context>"}] if notes else []

    def _added(self, event: MessageAddedEvent) -> None:
        if self._busy:
            if not self._turn.messages:
                event.message["content"] = [*self._notes, *event.message["content"]]
            self._turn.messages.append(event.message)

    def _settle(self, turn: Turn) -> Messages:
        for first in turn.messages[:1]:
            first["content"] = [block for block in first["content"] if block not in self._notes]
        done = "Done." if turn.stop_reason == "end_turn" else f"[Stopped: {turn.stop_reason}.]"
        return settled(turn.messages, turn.partial.strip() or done)

    async def _save(self, messages: Messages, warnings: list[MorpheusError], learn: bool) -> None:
        if memory := self._memory:
            try:
                await _bounded(lambda: memory.save(messages, learn=learn), share=0.9)
            except MorpheusError as error:
                logger.warning("A turn was not saved: %s", error)
                warnings.append(MorpheusError("memory_failed", f"This turn was not saved. {error}"))

    def _result(self, turn: Turn, warnings: list[MorpheusError]) -> AgentResult:
        lost = list({e.message: e for e in self.toolbox.missing + self.toolbox.failed}.values())
        output = turn.output
        if turn.structured_output is None:
            output += "".join(f"\n\n[A tool was unavailable: {error}]" for error in lost)
        call = self.agent.event_loop_metrics.latest_agent_invocation
        usage: Any = call.usage if call else {}
        return AgentResult(
            output, turn.stop_reason, dict(usage), turn.structured_output, [*lost, *warnings]
        )


async def _bounded[T](call: Callable[..., T], *args: Any, share: float) -> T:
    """A Memory call that may use only its share of the time left."""
    try:
        seconds = remaining(DEFAULT_SECONDS) * share
        return await asyncio.wait_for(asyncio.to_thread(call, *args), seconds)
    except TimeoutError as error:
        raise MorpheusError("unavailable", "AgentCore Memory did not answer in time.") from error
