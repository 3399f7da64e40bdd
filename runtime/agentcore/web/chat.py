"""Chat whose conversations can be listed and opened again."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property

from bedrock_agentcore.runtime import BedrockAgentCoreContext
from pydantic import BaseModel, ConfigDict, Field

from agentcore.access import personas_for
from agentcore.providers.agents.registry import make_agent
from agentcore.web.conversations import (
    Conversation,
    Conversations,
    ConversationStore,
    Exchange,
    Heading,
    title_of,
)
from agentcore.web.me import NoInput
from agentcore.web.sources import sources_in, tools_in
from agentcore.workflows.base import BaseWorkflow
from agentcore.workflows.chat import ChatWorkflow, Prompt
from morpheus_llm.errors import MorpheusError
from morpheus_llm.memory.messages import text_of
from morpheus_llm.memory.session import SessionMemory
from morpheus_llm.types import AgentResult

_NOT_FOUND = "You have no such conversation. It may have expired. Start a new one."


class ConversationId(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: str = Field(min_length=1, max_length=256)


class _ChatWorkflow[In: BaseModel, Out: BaseModel](BaseWorkflow[In, Out]):
    goes_with = "chat"

    @cached_property
    def memory(self) -> SessionMemory:
        if memory := make_agent(self.ctx.persona).memory_for(self.options):
            return memory
        raise MorpheusError("not_configured", "MEMORY_ID is not set. Deploy the stage again.")

    @cached_property
    def store(self) -> ConversationStore:
        return ConversationStore(*self.memory.owner)

    @cached_property
    def personas(self) -> list[str]:
        return personas_for("chat", self.ctx, self.config)


class AskWorkflow(_ChatWorkflow[Prompt, Exchange]):
    input_model = Prompt
    smoke_test = ChatWorkflow.smoke_test

    async def run(self, input: Prompt) -> Exchange:
        at, request_id = datetime.now(UTC), BedrockAgentCoreContext.get_request_id()
        self.rep.start_introduction()
        self.memory.start_reading()
        earlier = await asyncio.to_thread(self.store.heading, self.ctx.session_id)
        persona = self.memory.persona = self._persona_of(earlier)

        def exchange_of(result: AgentResult) -> Exchange:
            return Exchange(
                # A turn that the guardrail blocked has no messages, and is kept nowhere.
                prompt=text_of(result.messages[0]) if result.messages else input.prompt,
                text=result.output,
                tools=tools_in(result.messages),
                sources=sources_in(result.messages),
                stop_reason=result.stop_reason,
                request_id=request_id,
                at=at,
            )

        def keep(result: AgentResult) -> None:
            exchange = exchange_of(result)
            title = earlier.title if earlier else title_of(exchange.prompt)
            heading = Heading(id=self.ctx.session_id, persona=persona, title=title, at=at)
            self.store.add(heading, exchange)

        self.options = replace(self.options, persona=persona, memory=self.memory, on_saved=keep)
        return exchange_of(await self.ask(input.prompt, agent=make_agent(persona)))

    def _persona_of(self, earlier: Heading | None) -> str:
        """A conversation stays with the persona that began it."""
        if not earlier:
            return self.ctx.persona
        if earlier.persona not in self.personas:
            message = "This conversation is with a persona that you do not have. Start a new one."
            raise MorpheusError("forbidden", message)
        if self.ctx.chose_persona and self.ctx.persona != earlier.persona:
            message = f"This conversation is with {earlier.persona}. Start a new one."
            raise MorpheusError("invalid_input", message)
        return earlier.persona


class ConversationsWorkflow(_ChatWorkflow[NoInput, Conversations]):
    input_model = NoInput
    smoke_test = True

    async def run(self, input: NoInput) -> Conversations:
        return await asyncio.to_thread(self.store.listed, self.personas)


class ConversationWorkflow(_ChatWorkflow[ConversationId, Conversation]):
    input_model = ConversationId
    smoke_test = {"id": "smoke-test-conversation"}

    async def run(self, input: ConversationId) -> Conversation:
        """Someone else's is answered exactly as one that does not exist."""
        if found := await asyncio.to_thread(self.store.open, input.id, self.personas):
            return found
        raise MorpheusError("invalid_input", _NOT_FOUND)
