"""Records that are kept in Memory beside a caller's turns, and expire and are erased with them."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from operator import itemgetter
from typing import Any

from morpheus_llm import aws, memory_ids
from morpheus_llm.aws.errors import calling
from morpheus_llm.memory.session import ITEM_BYTES, SERVICE

_LARGEST_PAGE = 100


@dataclass(frozen=True)
class Journal:
    """A session of the actor's that no agent is shown. Each event holds one text."""

    memory_id: str
    actor_key: str
    name: str

    def add(self, text: str) -> None:
        size = ITEM_BYTES // 5  # a character takes up to four bytes
        payload: list[Any] = [{"blob": text[at : at + size]} for at in range(0, len(text), size)]
        with calling(SERVICE):
            aws.clients().agentcore.create_event(
                **self._keys,
                eventTimestamp=datetime.now(UTC),
                payload=payload,
                extractionMode="SKIP",
            )

    def latest(self, most: int) -> Iterator[str]:
        """Newest first. A page is read only when it is reached."""
        request = self._keys
        while most > 0:
            with calling(SERVICE):
                page = aws.clients().agentcore.list_events(
                    **request, includePayloads=True, maxResults=min(most, _LARGEST_PAGE)
                )
            for event in sorted(page["events"], key=itemgetter("eventTimestamp"), reverse=True):
                yield "".join(str(item["blob"]) for item in event["payload"])
            if not page.get("nextToken"):
                return
            request["nextToken"], most = page["nextToken"], most - len(page["events"])

    @property
    def _keys(self) -> dict[str, Any]:
        session = memory_ids.journal_key(self.name)
        return {"memoryId": self.memory_id, "actorId": self.actor_key, "sessionId": session}
