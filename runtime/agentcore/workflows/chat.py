"""A turn of conversation with the caller's persona."""

import asyncio
from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints

from agentcore.access import personas_for
from agentcore.providers.agents.registry import make_agent
from agentcore.workflows.base import BaseWorkflow
from morpheus_llm.guardrail import stage_guardrail


class Prompt(BaseModel):
    model_config = ConfigDict(extra="forbid")

    prompt: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1, max_length=50_000)
    ]


class Answer(BaseModel):
    text: str


class ChatWorkflow(BaseWorkflow[Prompt, Answer]):
    input_model = Prompt
    smoke_test = {"prompt": "Say hello in one word."}

    async def run(self, input: Prompt) -> Answer:
        self.rep.start_introduction()
        persona = self.ctx.persona
        memory = self.options.memory = make_agent(persona).memory_for(self.options)
        may_follow_up = personas_for("dialler", self.ctx, self.config)
        if memory and may_follow_up and not self.ctx.chose_persona:
            # A question that follows a brief is the dialler's to answer.
            query = "" if stage_guardrail() else input.prompt  # it is still to be masked
            turns = await asyncio.wrap_future(memory.start_reading(query))
            if turns and turns[0].persona == "dialler":
                persona = memory.persona = self.options.persona = "dialler"
        return Answer(text=(await self.ask(input.prompt, agent=make_agent(persona))).output)
