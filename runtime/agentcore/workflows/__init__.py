"""The workflows that a payload can name."""

from typing import Any

from agentcore.workflows.base import BaseWorkflow
from agentcore.workflows.chat import ChatWorkflow
from agentcore.workflows.dialler import DiallerWorkflow
from agentcore.workflows.research import ResearchWorkflow
from agentcore.workflows.wrap_up import WrapUpWorkflow

WORKFLOWS: dict[str, type[BaseWorkflow[Any, Any]]] = {
    "chat": ChatWorkflow,
    "dialler": DiallerWorkflow,
    "research": ResearchWorkflow,
    "wrap_up": WrapUpWorkflow,
}
