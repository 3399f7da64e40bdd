"""A question, answered from the web."""

from agentcore.providers.agents.research_agent import research_agent
from agentcore.workflows.base import BaseWorkflow
from agentcore.workflows.chat import Answer, ChatWorkflow, Prompt


class ResearchWorkflow(BaseWorkflow[Prompt, Answer]):
    input_model = Prompt
    agent = research_agent
    persona = "research"
    smoke_test = ChatWorkflow.smoke_test

    async def run(self, input: Prompt) -> Answer:
        return Answer(text=(await self.ask(input.prompt)).output)
