"""Who is signed in, and so which screens the page shows."""

from pydantic import BaseModel, ConfigDict

from agentcore.access import personas_for
from agentcore.workflows import WORKFLOWS
from agentcore.workflows.base import BaseWorkflow


class NoInput(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Me(BaseModel):
    email: str | None
    personas: list[str]  # that they may chat as. The first answers if they name none.
    workflows: list[str]


class MeWorkflow(BaseWorkflow[NoInput, Me]):
    input_model = NoInput
    goes_with = "feedback"  # which every persona may run
    smoke_test = True

    async def run(self, input: NoInput) -> Me:
        return Me(
            email=self.ctx.email,
            personas=personas_for("chat", self.ctx, self.config),
            workflows=[name for name in WORKFLOWS if personas_for(name, self.ctx, self.config)],
        )
