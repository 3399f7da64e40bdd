"""What every workflow shares: typed input and output, and asking an agent for this caller."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from pydantic import BaseModel
from strands import Agent

from agentcore.config.loader import AppConfig
from agentcore.rep import Rep
from agentcore.session import SessionContext
from morpheus_llm.errors import MorpheusError
from morpheus_llm.providers import BaseAgentService
from morpheus_llm.types import AgentResult

_NO_ANSWER = {
    "max_tokens": "The model's answer was cut short. Raise the agent's max_tokens.",
    "max_turns": "The model used all its turns. Raise the agent's max_turns.",
    "guardrail": "The guardrail blocked this request. Reword it.",
    "deadline": "The model did not answer in time. Try again.",
}


class BaseWorkflow[In: BaseModel, Out: BaseModel](ABC):
    """One instance serves one request."""

    input_model: type[In]
    agent: BaseAgentService
    # Turns are replayed only to the persona that had them. None is the caller's.
    persona: ClassVar[str | None] = None
    # May each deploy run it in a trial? True sends a made-up input, and a dict sends that one,
    # which `run` may refuse as `invalid_input`. None leaves it to `smoke_guard`. A subclass
    # inherits only False.
    smoke_test: ClassVar[dict[str, Any] | bool | None] = None
    # The entry of a persona's `workflows` that allows it. None is its own name.
    goes_with: ClassVar[str | None] = None

    def __init__(
        self,
        ctx: SessionContext,
        config: AppConfig,
        emit: Callable[[dict[str, Any]], None] | None = None,
    ) -> None:
        self.ctx = ctx
        self.config = config
        self.rep = Rep(ctx, config)
        self.options = ctx.run_options(self.persona)
        self.stop_reason = "end_turn"
        self.warnings: list[MorpheusError] = []
        self._emit = emit

    @abstractmethod
    async def run(self, input: In) -> Out: ...

    @classmethod
    def needs_crm_tools(cls, from_page: bool) -> bool:
        """Whether only a persona that holds CRM tools may run it."""
        return False

    def emit(self, event: dict[str, Any]) -> None:
        """Send an event ahead of the reply, if the caller asked for a stream."""
        if self._emit:
            self._emit(event)

    def warn(self, error: MorpheusError) -> None:
        """Tell the caller of a failure that the answer survived."""
        if all(error.message != told.message for told in self.warnings):
            self.warnings.append(error)

    async def ask(
        self,
        prompt: str,
        output: type[BaseModel] | None = None,
        agent: BaseAgentService | None = None,
    ) -> AgentResult:
        """One turn. With `output`, the result holds a valid one or this raises."""
        (result,) = await self.execute_steps([prompt], output, agent)
        if output and result.structured_output is None:
            raise MorpheusError(
                "deadline" if result.stop_reason == "deadline" else "no_answer",
                _NO_ANSWER.get(result.stop_reason, "The model gave no valid answer. Try again."),
            )
        return result

    async def execute_steps(
        self,
        prompts: Sequence[str],
        output: type[BaseModel] | None = None,
        agent: BaseAgentService | None = None,
    ) -> list[AgentResult]:
        """Turns of one session, each seeing those before it. Stops at one that ends early."""
        options = replace(self.options, structured_output_model=output)
        if not output:
            self.rep.start_introduction()
        conversation = await (agent or self.agent).open(options, prompts[0])
        results = []
        try:
            if not output:
                await self._introduce_rep(conversation.agent)
            for prompt in prompts:
                result = await conversation.ask(prompt, None if output else self._emit)
                results.append(result)
                self.stop_reason = result.stop_reason
                for warning in result.warnings:
                    self.warn(warning)
                if result.stop_reason != "end_turn":
                    break
        finally:
            await conversation.aclose()
        return results

    async def _introduce_rep(self, agent: Agent) -> None:
        told = await self.rep.introduction(list(agent.tool_registry.registry.values()))
        agent.system_prompt = f"{agent.system_prompt or ''}\n\n{told}".lstrip()
