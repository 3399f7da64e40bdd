"""A session's history and an actor's long-term memory, in AgentCore Memory.

One event holds one whole turn, so a process killed at any point leaves no half turn behind.
"""

import json
from bisect import bisect
from concurrent.futures import Future
from contextlib import suppress
from datetime import UTC, datetime
from operator import itemgetter
from typing import Any, Literal
from uuid import uuid4

from pydantic import BaseModel, ValidationError
from strands.types.content import Messages

from morpheus_llm import aws, loop, memory_ids, spend
from morpheus_llm.aws.errors import calling
from morpheus_llm.errors import MorpheusError
from morpheus_llm.memory.messages import text_of, well_formed
from morpheus_llm.trial import in_a_trial

HISTORY_TURNS = 20
HISTORY_CHARACTERS = 200_000
TURNS_WITH_TOOLS = 3  # older turns are replayed as their text alone
RECALLED_RECORDS = 5
ITEM_BYTES = 100_000  # Memory's limit on one item of an event
SERVICE = "AgentCore Memory"


class StoredTurn(BaseModel):
    version: Literal[1] = 1
    persona: str | None
    on_the_web: bool = False
    messages: list[Any]


class StoredRecall(BaseModel):
    """The long-term records that a turn was shown. Only `morpheus explain` reads it."""

    version: Literal[1] = 1
    recalled: list[str]


class SessionMemory:
    """One caller's view of Memory. Turns are replayed only to the persona that had them."""

    def __init__(
        self,
        memory_id: str,
        *,
        tenant_id: str | None,
        actor_id: str | None,
        session_id: str,
        persona: str | None = None,
        trial: bool = False,
    ) -> None:
        self.persona = persona
        # An agent that reaches any host could send out what it is shown, or plant what a page says.
        # So it sees only such agents' turns, and neither reads nor feeds long-term memory.
        self.on_the_web = False
        self.shown: list[str] = []  # the long-term records that the turn under way was given
        trial = trial or in_a_trial()  # a workflow may make its own RunOptions
        self._long_term = bool(actor_id) and not trial
        caller = memory_ids.caller_key(tenant_id, actor_id, session_id)
        self._keys: dict[str, Any] = {
            "memoryId": memory_id,
            "actorId": memory_ids.trial_key(caller) if trial else caller,
            "sessionId": memory_ids.session_key(session_id),
        }
        self._turns: Future[list[StoredTurn]] | None = None
        self._recalled: dict[str, Future[list[str]]] = {}

    @property
    def owner(self) -> tuple[str, str]:
        """The memory's id, and the actor's key in it."""
        return self._keys["memoryId"], self._keys["actorId"]

    def start_private_session(self) -> None:
        """Use a new, empty session of the caller's, for a turn that no other may see."""
        self._keys["sessionId"] = memory_ids.session_key(uuid4().hex)
        self._turns = Future()
        self._turns.set_result([])

    def start_reading(self, query: str = "") -> Future[list[StoredTurn]]:
        """Begin the one read of the history, and beside it the recall for `query`."""
        if query and self._long_term and query not in self._recalled:
            self._recalled[query] = loop.in_thread(self._retrieve, query)
        self._turns = self._turns or loop.in_thread(self._list)
        return self._turns

    def history(self) -> Messages:
        turns = [
            turn
            for turn in self.start_reading().result()
            if turn.persona == self.persona and (turn.on_the_web or not self.on_the_web)
        ]
        history: Messages = []
        size = 0
        for age, turn in enumerate(turns):
            messages = turn.messages if age < TURNS_WITH_TOOLS else _text_only(turn.messages)
            size += len(json.dumps(messages, ensure_ascii=False))
            if size > HISTORY_CHARACTERS:
                break
            history[:0] = messages
        return history

    def recall(self, query: str) -> list[str]:
        started = self._recalled.pop(query, None)
        if self.on_the_web or not self._long_term:
            return []
        return started.result() if started else self._retrieve(query)

    def save(self, messages: Messages, *, learn: bool = True) -> None:
        """Store one turn. With `learn`, its text also feeds the actor's long-term memory."""
        shown, self.shown = self.shown, []
        turn = well_formed(messages, "[No answer.]", ("text", "toolUse", "toolResult"))
        if not turn:
            return
        spoken = _text_only(turn)
        payload: list[Any] = [
            {
                "conversational": {
                    "role": m["role"].upper(),
                    "content": {"text": _within_item_limit(text_of(m))},
                }
            }
            for m in spoken[-98:]
        ]
        if shown:  # ahead of the turn, which every release looks for at the end
            payload.append({"blob": json.dumps(StoredRecall(recalled=shown).model_dump())})
        payload.append({"blob": self._encode(turn, spoken)})
        learns = learn and self._long_term and not self.on_the_web
        skip: dict[str, Any] = {} if learns else {"extractionMode": "SKIP"}
        with calling(SERVICE):
            saved = aws.clients().agentcore.create_event(
                **self._keys, eventTimestamp=datetime.now(UTC), payload=payload, **skip
            )
        if event_id := saved.get("event", {}).get("eventId"):
            ids = {name: self._keys[name] for name in ("actorId", "sessionId")}
            spend.tally().events.append(ids | {"eventId": event_id})

    def _encode(self, turn: Messages, spoken: Messages) -> str:
        """The fullest form of the turn that fits: with its tool calls, without, or cut short."""

        def encode(messages: Messages) -> bytes:
            stored = StoredTurn(persona=self.persona, on_the_web=self.on_the_web, messages=messages)
            return json.dumps(stored.model_dump(), ensure_ascii=False).encode(errors="replace")

        def cut_to(size: int) -> bytes:
            return encode([{**m, "content": [{"text": text_of(m).strip()[:size]}]} for m in spoken])

        for form in (turn, spoken):
            with suppress(TypeError):  # a tool returned an image
                if len(blob := encode(form)) <= ITEM_BYTES:
                    return blob.decode()
        longest = bisect(range(1, ITEM_BYTES), ITEM_BYTES, key=lambda size: len(cut_to(size)))
        return cut_to(longest).decode()

    def _list(self) -> list[StoredTurn]:
        """The latest turns, newest first."""
        with calling(SERVICE):
            events = aws.clients().agentcore.list_events(
                **self._keys, includePayloads=True, maxResults=HISTORY_TURNS
            )
        try:
            return [
                StoredTurn.model_validate_json(str(event["payload"][-1]["blob"]))
                for event in sorted(
                    events["events"], key=itemgetter("eventTimestamp"), reverse=True
                )
            ]
        except (KeyError, IndexError, ValidationError) as error:
            raise MorpheusError(
                "unavailable",
                "This session's history could not be read. Try again, or start a new session.",
            ) from error

    def _retrieve(self, query: str) -> list[str]:
        with calling(SERVICE):
            found = aws.clients().agentcore.retrieve_memory_records(
                memoryId=self._keys["memoryId"],
                namespacePath=memory_ids.ACTOR_PATH.format(**self._keys),
                searchCriteria={"searchQuery": query[:2000], "topK": RECALLED_RECORDS},
            )
        if "memoryRecordSummaries" not in found:
            raise MorpheusError("unavailable", f"{SERVICE} sent a malformed reply. Try again.")
        return [record["content"]["text"][:1000] for record in found["memoryRecordSummaries"]]


def _text_only(messages: Messages) -> Messages:
    return well_formed(messages, "[No answer.]", ("text",))


def _within_item_limit(text: str) -> str:
    return text.strip().encode(errors="replace")[:ITEM_BYTES].decode(errors="ignore")
