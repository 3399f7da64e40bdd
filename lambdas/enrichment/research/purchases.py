"""Tavily's replies for one seller: charged to its budget, and kept so that a retry buys none again.

They have an item of their own, outside the index, so the seller's item stays cheap to update.
"""

import asyncio
import json
import time
import zlib
from datetime import UTC, date, datetime
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from enrichment.research.budget import Budget
from morpheus_llm.errors import MorpheusError
from morpheus_llm.tools.mcp import SharedMCP
from morpheus_sales.cost import USD_PER_TAVILY_CALL
from morpheus_sales.sellers.days import DAY
from morpheus_sales.sellers.records import Record
from morpheus_sales.sellers.store import Store

KEPT_SECONDS = 7 * DAY
MAX_KEPT_BYTES = 350_000  # compressed. An item holds 400 KB.
MAX_PAGE_LENGTH = 60_000
# Tavily turned the call away, at no charge. After any other failure it may have done the work.
_REFUSED = ("throttled", "quota_exhausted", "not_configured", "invalid_input")


class Result(BaseModel):
    url: str
    content: str | None = None
    raw_content: str | None = None

    def shortened(self, length: int) -> "Result":
        content, page = (self.content or "")[:length], (self.raw_content or "")[:length]
        return Result(url=self.url, content=content, raw_content=page)


class _Reply(BaseModel):
    results: list[Result]


_REPLIES = TypeAdapter(dict[str, list[Result]])


class Purchases:
    def __init__(self, record: Record, store: Store, budget: Budget) -> None:
        self.replies: dict[str, list[Result]] = {}  # by call
        self._record = record
        self._store = store
        self._budget = budget
        self._first_bought_at = time.time()
        self._unsaved = False

    @property
    def retrieved_on(self) -> date:
        return datetime.fromtimestamp(self._first_bought_at, UTC).date()

    async def buy(self, tavily: SharedMCP, name: str, arguments: dict[str, Any]) -> list[Result]:
        call = json.dumps([name, arguments], sort_keys=True)
        if call in self.replies:
            return self.replies[call]
        charge = await asyncio.to_thread(self._budget.charge, USD_PER_TAVILY_CALL)
        try:
            reply = _Reply.model_validate_json(await tavily.call(name, arguments))
        except ValidationError as error:
            raise MorpheusError("unavailable", "Tavily sent an unreadable reply.") from error
        except MorpheusError as error:
            if error.code in _REFUSED:
                charge.usd = 0
            raise
        self.replies[call], self._unsaved = reply.results, True
        return reply.results

    def load(self) -> None:
        """Read what earlier attempts kept. DynamoDB can take days to delete an expired item."""
        kept = self._store.kept_replies(self._record) if self._record.has_kept else None
        if kept and kept["expires_at"] > time.time():
            self.replies = _REPLIES.validate_json(zlib.decompress(bytes(kept["replies"])))
            self._first_bought_at = int(kept["expires_at"]) - KEPT_SECONDS

    def save(self) -> None:
        """Keep the replies for a later attempt, with the longest pages cut until they fit."""
        length = MAX_PAGE_LENGTH
        while self._unsaved and length:
            replies = {
                call: [result.shortened(length) for result in results]
                for call, results in self.replies.items()
            }
            packed = zlib.compress(_REPLIES.dump_json(replies))
            if len(packed) <= MAX_KEPT_BYTES:
                self._store.keep_replies(
                    self._record, packed, int(self._first_bought_at) + KEPT_SECONDS
                )
                self._unsaved = False
            length //= 2
