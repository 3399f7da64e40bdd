"""A caller's conversations as the page shows them, kept in Memory beside the model's history."""

import logging
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ValidationError

from agentcore.web.sources import Source, ToolUse
from morpheus_llm.memory.journal import Journal

MAX_CONVERSATIONS = 100
MAX_EXCHANGES = 50
TURNS_SEARCHED = 500  # for the conversations that they belong to
TITLE_CHARACTERS = 80

logger = logging.getLogger(__name__)


class Exchange(BaseModel):
    prompt: str  # as the guardrail masked it
    text: str
    tools: list[ToolUse]
    sources: list[Source]
    stop_reason: str
    request_id: str | None
    at: datetime


class Heading(BaseModel):
    id: str
    persona: str
    title: str
    at: datetime  # of its latest turn


class Conversations(BaseModel):
    conversations: list[Heading]  # latest first
    more: bool  # older ones were left out


class Conversation(BaseModel):
    id: str
    persona: str
    title: str
    exchanges: list[Exchange]  # oldest first
    more: bool  # older ones were left out


class _ListEntry(BaseModel):
    version: Literal[1] = 1
    heading: Heading


class _StoredExchange(_ListEntry):
    exchange: Exchange


class ConversationStore:
    """Every call blocks."""

    def __init__(self, memory_id: str, actor_key: str) -> None:
        self._owner = memory_id, actor_key
        self._list = Journal(*self._owner, "conversations")

    def add(self, heading: Heading, exchange: Exchange) -> None:
        """The exchange comes first, so that whatever is listed can be opened."""
        self._journal_of(heading.id).add(
            _StoredExchange(heading=heading, exchange=exchange).model_dump_json()
        )
        self._list.add(_ListEntry(heading=heading).model_dump_json())

    def heading(self, id: str) -> Heading | None:
        return next(
            (each.heading for each in _read(_ListEntry, self._journal_of(id).latest(1))), None
        )

    def listed(self, personas: Collection[str]) -> Conversations:
        found: dict[str, Heading] = {}
        turns = list(self._list.latest(TURNS_SEARCHED))
        for heading in (each.heading for each in _read(_ListEntry, turns)):
            found.setdefault(heading.id, heading)
        mine = [heading for heading in found.values() if heading.persona in personas]
        more = len(mine) > MAX_CONVERSATIONS or len(turns) == TURNS_SEARCHED
        return Conversations(conversations=mine[:MAX_CONVERSATIONS], more=more)

    def open(self, id: str, personas: Collection[str]) -> Conversation | None:
        stored = list(_read(_StoredExchange, self._journal_of(id).latest(MAX_EXCHANGES + 1)))
        if not stored or (heading := stored[0].heading).persona not in personas:
            return None
        # Two first turns that were sent at once can have had different personas.
        shown = [each.exchange for each in stored if each.heading.persona == heading.persona]
        return Conversation(
            id=id,
            persona=heading.persona,
            title=heading.title,
            exchanges=shown[:MAX_EXCHANGES][::-1],
            more=len(stored) > MAX_EXCHANGES,
        )

    def _journal_of(self, id: str) -> Journal:
        return Journal(*self._owner, f"conversation {id}")


def title_of(prompt: str) -> str:
    line = " ".join(prompt.split())
    return line if len(line) <= TITLE_CHARACTERS else line[: TITLE_CHARACTERS - 1].rstrip() + "…"


def _read[M: BaseModel](model: type[M], texts: Iterable[str]) -> Iterator[M]:
    for text in texts:
        try:
            yield model.model_validate_json(text)
        except ValidationError:  # a later release wrote it, and has been rolled back
            logger.warning("Skipped a conversation's record that this version cannot read")
