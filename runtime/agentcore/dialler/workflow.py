"""What the dialler's workflows share."""

from datetime import UTC, tzinfo

from pydantic import BaseModel

from agentcore.config.loader import load_config
from agentcore.workflows.base import BaseWorkflow
from morpheus_llm.errors import MorpheusError
from morpheus_llm.providers import ClaudeAgentService


class RepWorkflow[In: BaseModel, Out: BaseModel](BaseWorkflow[In, Out]):
    # The dialler's model and prompt without its tools: CRM text can make it do nothing but write.
    agent = ClaudeAgentService(lambda: load_config().agent("dialler"), [])
    persona = "dialler"

    @classmethod
    def needs_crm_tools(cls, from_page: bool) -> bool:
        return from_page  # a backend is trusted to choose who sees what

    async def zone(self) -> tzinfo:
        try:
            return await self.rep.zone()
        except MorpheusError as error:
            self.warn(MorpheusError(error.code, f"Dates are in UTC, not the rep's zone. {error}"))
            return UTC
