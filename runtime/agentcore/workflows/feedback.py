"""A caller's thumb, and comment, on one of their own requests."""

import asyncio
from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints

from agentcore.usage.items import REQUEST_ID, Receipt, Thumb
from agentcore.usage.ledger import Ledger
from agentcore.workflows.base import BaseWorkflow
from morpheus_llm.aws.table import Table
from morpheus_llm.errors import MorpheusError
from morpheus_llm.guardrail import Blocked, masked, stage_guardrail

# A receipt is written just after its reply, so a quick caller can be here first.
WAITS_SECONDS = (0, 0.1, 0.5)


class Rating(BaseModel):
    model_config = ConfigDict(extra="forbid")

    request_id: Annotated[str, StringConstraints(strip_whitespace=True, pattern=REQUEST_ID)]
    thumb: Thumb
    comment: Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)] = ""


class FeedbackWorkflow(BaseWorkflow[Rating, Rating]):
    input_model = Rating
    smoke_test = False  # it needs an earlier request

    async def run(self, input: Rating) -> Rating:
        ledger = Ledger(Table(self.config.table_name))
        receipt = await self._own_receipt(ledger, input.request_id)
        comment = await self._screened(input.comment)
        if not self.ctx.trial:
            await asyncio.to_thread(ledger.set_feedback, receipt, input.thumb, comment)
        return input.model_copy(update={"comment": comment})

    async def _own_receipt(self, ledger: Ledger, request_id: str) -> Receipt:
        """Someone else's request is answered exactly as one that does not exist."""
        mine = (self.ctx.caller_key, self.ctx.trial)
        for seconds in WAITS_SECONDS:
            await asyncio.sleep(seconds)
            receipt = await asyncio.to_thread(ledger.receipt, request_id)
            if receipt and (receipt.caller, receipt.summary.trial) == mine:
                return receipt
        raise MorpheusError(
            "invalid_input",
            f"You made no request with this id in the last {self.config.settings.usage_days} days."
            " Send feedback as the same tenant and actor or, with no actor, in the same session.",
        )

    async def _screened(self, comment: str) -> str:
        guardrail = stage_guardrail()
        try:
            return str(await masked(guardrail, comment)) if guardrail else comment
        except Blocked:
            message = "The guardrail blocked the comment, so only the thumb was kept. Reword it."
            self.warn(MorpheusError("invalid_input", message))
            return ""
