"""Every event of a stream that the page reads. Its TypeScript types are made from these."""

from agentcore.dialler.brief.events import FactsEvent, WordsEvent
from agentcore.server.reply import Failure, Problem, Success
from morpheus_llm.providers.events import TextEvent, ToolEvent

__all__ = [
    "Event",
    "FactsEvent",
    "Failure",
    "Problem",
    "Success",
    "TextEvent",
    "ToolEvent",
    "WordsEvent",
]

type Event = TextEvent | ToolEvent | FactsEvent | WordsEvent | Success | Failure
