"""The web app's workflows, registered as any extension's are."""

from agentcore.web.chat import AskWorkflow, ConversationsWorkflow, ConversationWorkflow
from agentcore.web.me import MeWorkflow
from agentcore.web.sellers import CorrectWorkflow, SellersWorkflow, SellerWorkflow
from agentcore.workflows import WORKFLOWS

WORKFLOWS |= {
    "me": MeWorkflow,
    "ask": AskWorkflow,
    "conversations": ConversationsWorkflow,
    "conversation": ConversationWorkflow,
    "sellers": SellersWorkflow,
    "seller": SellerWorkflow,
    "correct": CorrectWorkflow,
}
