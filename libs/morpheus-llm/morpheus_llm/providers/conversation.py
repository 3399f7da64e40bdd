"""One Strands agent under its service's limits, with its history and long-term memory."""

import weakref
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any

from strands import Agent
from strands.agent import AgentResult as StrandsResult
from strands.handlers import null_callback_handler
from strands.hooks import AfterToolCallEvent, BeforeToolCallEvent, MessageAddedEvent
from strands.models import BedrockModel
from strands.tools.mcp import MCPAgentTool
from strands.types.content import ContentBlock, Messages

from morpheus_llm import loop, spend
from morpheus_llm.deadline import deadline
from morpheus_llm.errors import MorpheusError
from morpheus_llm.guardrail import Blocked, masked
from morpheus_llm.memory.messages import well_formed
from morpheus_llm.providers.arguments import with_json_parsed
from morpheus_llm.providers.events import TextEvent, ToolEvent
from morpheus_llm.providers.parts import AgentParts, save_turn
from morpheus_llm.providers.toolbox import ToolFailure, review
from morpheus_llm.providers.turn import Turn, seconds_to_answer
from morpheus_llm.trial import may_run_tools
from morpheus_llm.types import AgentResult, RunOptions

DEFAULT_SECONDS = 900  # for a caller who sets no deadline
STRUCTURED_OUTPUT_ATTEMPTS = 3


class Conversation:
    def __init__(self, agent: Agent, parts: AgentParts, options: RunOptions) -> None:
        """Blocks until the history is read."""
        self.agent = agent
        self._parts = parts
        self._context = options.context
        self._on_partial_output = options.on_partial_output
        self._on_saved = options.on_saved or (lambda result: None)
        self._max_turns = options.max_turns or parts.config.max_turns
        self._output_model = options.structured_output_model or parts.config.structured_output_model
        self._turn = Turn()
        self._notes: list[ContentBlock] = []
        self._failed_tools: list[ToolFailure] = []
        self._refusals: dict[str, ToolFailure] = {}  # by tool, until the model gets it to work
        self._output_tool = ""  # structured output arrives as a call of a tool with this name
        self._calls: dict[str, spend.ToolCall] = {}  # those under way, by id
        self._busy = False

        unset = [error for error in parts.toolbox.missing if error.code == "not_configured"]
        if unset and not agent.tool_names:
            raise MorpheusError(*unset[0].args)
        agent.messages.extend(parts.history_for(list(agent.tool_registry.registry.values())))
        agent.callback_handler = null_callback_handler  # the default prints to stdout
        agent.trace_attributes.update(options.metadata or {})
        agent.hooks.add_callback(MessageAddedEvent, self._added)
        agent.hooks.add_callback(BeforeToolCallEvent, _parse_json_arguments)
        agent.hooks.add_callback(BeforeToolCallEvent, self._begin_call)
        agent.hooks.add_callback(AfterToolCallEvent, self._review)
        self._model_is_guarded = False
        if (guardrail := parts.config.guardrail) and isinstance(agent.model, BedrockModel):
            self._model_is_guarded = True
            agent.model.update_config(
                guardrail_id=guardrail.id, guardrail_version=guardrail.version
            )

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
        self.agent.cleanup = self._parts.toolbox.close  # type: ignore[method-assign]
        weakref.finalize(self.agent, self._parts.toolbox.close)
        return self.agent

    async def ask(
        self, prompt: str, emit: Callable[[dict[str, str]], None] | None = None
    ) -> AgentResult:
        def forward(event: dict[str, Any]) -> None:
            start = event.get("event", {}).get("contentBlockStart", {}).get("start", {})
            if emit and "data" in event:
                emit(TextEvent(text=event["data"]).model_dump())
            elif emit and "toolUse" in start:
                emit(ToolEvent(name=start["toolUse"]["name"]).model_dump())
            use = event.get("current_tool_use", {})
            if self._on_partial_output and use.get("name") == self._output_tool:
                self._on_partial_output(use["input"])

        return await self._take_turn(prompt, forward, {})

    async def aclose(self) -> None:
        await self._parts.toolbox.aclose()

    async def _take_turn(
        self, prompt: Any, on_event: Callable[[Any], None], arguments: dict[str, Any]
    ) -> AgentResult:
        if self._busy:
            raise MorpheusError("invalid_input", "This session is in a turn. Wait for it to end.")
        if isinstance(prompt, str) and not prompt.strip():
            raise MorpheusError("invalid_input", "The prompt is blank. Write one.")
        output_model = arguments.get("structured_output_model") or self._output_model
        self._output_tool = output_model.__name__ if output_model else ""
        limits = {
            "turns": self._max_turns,
            "structured_output_attempts": STRUCTURED_OUTPUT_ATTEMPTS,
        }
        arguments |= {
            "structured_output_model": output_model,
            "limits": limits | (arguments.get("limits") or {}),
        }
        personal = not output_model  # a structured call's prompt is code's, not the actor's
        warnings: list[MorpheusError] = []
        turn = self._turn = Turn()
        self._failed_tools, self._refusals = [], {}
        self._busy = True
        with deadline(DEFAULT_SECONDS):
            try:
                if guardrail := self._parts.config.guardrail:
                    prompt = await masked(guardrail, prompt)
                query = prompt if personal and isinstance(prompt, str) else ""
                self._notes = await self._make_notes(query, warnings)
                seconds = seconds_to_answer(DEFAULT_SECONDS)
                await turn.run(self.agent, seconds, on_event, prompt, **arguments)
            except Blocked as blocked:
                on_event({"data": str(blocked)})
                return AgentResult(str(blocked), "guardrail", {})
            finally:
                self._busy = False
                # A turn that failed has still been paid for.
                spend.tally().add_tokens(self._parts.config.model_id, turn.usage)
                added = {id(message) for message in turn.messages}
                self.agent.messages[:] = [m for m in self.agent.messages if id(m) not in added]
            messages = self._messages_to_keep(turn)
            self.agent.messages.extend(messages)
            result = self._result(turn, messages, warnings)
            memory, saved = self._parts.memory, partial(self._on_saved, result)
            await save_turn(memory, messages, result.warnings.append, learn=personal, then=saved)
        return result

    async def _make_notes(self, query: str, warnings: list[MorpheusError]) -> list[ContentBlock]:
        """What the model should know beside the prompt. It is shown once and never replayed."""
        notes = await self._parts.notes(query, warnings.append)
        notes += filter(None, [self._context])
        return [{"text": "<context>\n" + "\n".join(notes) + "\n</context>"}] if notes else []

    def _added(self, event: MessageAddedEvent) -> None:
        if self._busy:
            if not self._turn.messages:
                said = event.message["content"]
                # Once a block is marked, the guardrail screens only the caller's marked words.
                event.message["content"] = [*self._notes, *map(self._marked, said)]
            self._turn.messages.append(event.message)

    def _begin_call(self, event: BeforeToolCallEvent) -> None:
        tool, id = event.selected_tool, event.tool_use["toolUseId"]
        if not tool or tool.tool_name == self._output_tool:
            return
        if may_run_tools():
            self._calls[id] = spend.tally().begin_tool(tool.tool_name, id)
        else:
            event.cancel_tool = "This is a test, in which no tool runs. Answer without any."

    def _review(self, event: AfterToolCallEvent) -> None:
        if event.selected_tool:
            event.result, failure = review(event.selected_tool, event.result, event.exception)
            self._failed_tools += filter(None, [failure])
            if call := self._calls.pop(event.tool_use["toolUseId"], None):
                call.end(event.result["status"])
            name = event.selected_tool.tool_name
            self._refusals.pop(name, None)
            # MCP reports a tool that raised just as it does wrong arguments.
            is_error = event.result["status"] == "error" and not failure
            if is_error and isinstance(event.selected_tool, MCPAgentTool):
                self._refusals[name] = ToolFailure("tool_failed", f"{name} reported an error.")

    def _marked(self, block: ContentBlock) -> ContentBlock:
        if self._model_is_guarded and "text" in block:
            return {"guardContent": {"text": {"text": block["text"]}}}
        return block

    def _messages_to_keep(self, turn: Turn) -> Messages:
        for first in turn.messages[:1]:
            first["content"] = [_unmarked(b) for b in first["content"] if b not in self._notes]
        done = "Done." if turn.stop_reason == "end_turn" else f"[Stopped: {turn.stop_reason}.]"
        return well_formed(turn.messages, turn.partial.strip() or done)

    def _result(self, turn: Turn, messages: Messages, warnings: list[MorpheusError]) -> AgentResult:
        failures = [*self._parts.toolbox.missing, *self._failed_tools, *self._refusals.values()]
        lost = {failure.message: failure for failure in failures}.values()
        output = turn.output
        if turn.structured_output is None:
            output += "".join(f"\n\n[A tool was unavailable: {error}]" for error in lost)
        usage, told = dict(turn.usage), [*lost, *warnings]
        return AgentResult(output, turn.stop_reason, usage, turn.structured_output, told, messages)


def _parse_json_arguments(event: BeforeToolCallEvent) -> None:
    if event.selected_tool:
        schema = event.selected_tool.tool_spec["inputSchema"].get("json", {})
        event.tool_use["input"] = with_json_parsed(event.tool_use["input"], schema)


def _unmarked(block: ContentBlock) -> ContentBlock:
    return {"text": block["guardContent"]["text"]["text"]} if "guardContent" in block else block
