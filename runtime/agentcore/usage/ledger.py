"""Where receipts, totals and feedback are in the table.

| Item     | pk            | sk                                    |
| receipt  | request#<id>  | request                               |
| total    | usage#<shard> | <day>#total#<owner>#<workflow>#<part> |
| feedback | usage#<shard> | <day>#feedback#<request id>           |
| spelling | usage#<owner> | <caller whose email differs in case>  |

A span of days is then one query of each shard. `index2` lists the items of one caller.
A receipt and its count are one transaction. Those conflict on a busy total, which then gains parts.
"""

import random
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date
from typing import Any

from agentcore.usage.items import Feedback, Receipt, Row, Thumb, Total
from morpheus_llm import loop, memory_ids
from morpheus_llm.aws.table import Conflict, Item, Key, Table, Update

SHARDS = "0123456789abcdef"  # by the first digit of a caller's key
_RETRIES = 7
_SUCCEEDED = ("end_turn", "end_call", "hung_up")


class Ledger:
    def __init__(self, table: Table) -> None:
        self._table = table

    def add(self, receipt: Receipt) -> None:
        """Adding it again, as botocore does when a reply is lost, changes nothing."""
        _retry_conflicts(lambda attempt: self._add(receipt, random.randrange(2**attempt)))
        if (actor := receipt.actor_id or "") != _plain_spelling(actor):
            # It does not expire, since the long-term memory that it leads to does not.
            key = Key(_spellings_pk(receipt.tenant_id, actor), receipt.caller)
            index = {"index2_pk": f"caller#{receipt.caller}", "index2_sk": "spelling"}
            self._table.put(key, {"format": 1, "actor_id": actor} | index)

    def spellings_of(self, tenant_id: str | None, actor_id: str) -> set[str]:
        """An actor id is stored as it was sent, so one email can be several actors."""
        seen = self._table.query("pk = :pk", pk=_spellings_pk(tenant_id, actor_id))
        return {actor_id, _plain_spelling(actor_id), *(item["actor_id"] for item in seen)}

    def receipt(self, request_id: str) -> Receipt | None:
        found = _unexpired([self._table.get(Key.single("request", request_id))])
        return next((Receipt.model_validate_json(item["receipt"]) for item in found), None)

    def set_feedback(self, receipt: Receipt, thumb: Thumb, comment: str) -> None:
        said = {"request_id": receipt.summary.request_id, "thumb": thumb, "comment": comment}
        key = _feedback_key(receipt)
        self._table.put(key, _row(receipt) | said | _index_and_expiry(receipt, f"usage#{key.sk}"))

    def feedback(self, receipt: Receipt) -> Feedback | None:
        found = _unexpired([self._table.get(_feedback_key(receipt))])
        return next(map(Feedback.model_validate, found), None)

    def between(self, first: date, last: date, caller: str | None = None) -> list[Total | Feedback]:
        """The totals and feedback of these days: everyone's, or one actor's."""
        if caller:
            items = list(
                self._table.get_all(self._keys(caller, f"usage#{first}", f"usage#{last}~"))
            )
        else:
            reads = [loop.in_thread(self._read_shard, shard, first, last) for shard in SHARDS]
            items = [item for read in reads for item in read.result()]
        return [
            Feedback.model_validate(item) if "thumb" in item else Total.model_validate(item)
            for item in _unexpired(items)
        ]

    def erase(self, caller: str) -> dict[str, int]:
        keys = self._keys(caller, "request", "usage~")
        receipts = [key for key in keys if key.sk == "request"]
        for item in self._table.get_all(receipts):
            self._take_off_a_shared_total(item)
        self._table.delete_all(keys)
        return {"requests": len(receipts), "feedback": sum("#feedback#" in key.sk for key in keys)}

    def _add(self, receipt: Receipt, part: int) -> None:
        key, is_new = Key.single("request", receipt.summary.request_id), "attribute_not_exists(pk)"
        item = {"receipt": receipt.model_dump_json()} | _index_and_expiry(receipt, "request")
        if receipt.summary.trial:
            self._table.update(key, item, when=is_new)
        else:
            stored = Update(key, item | {"part": part}, when=is_new)
            self._table.update_together(stored, _total_update(receipt, part, 1))

    def _take_off_a_shared_total(self, item: Item) -> None:
        receipt = Receipt.model_validate_json(item["receipt"])
        if "part" in item and not receipt.actor_id:
            once = Update(
                Key(item["pk"], item["sk"]), {"part": None}, {}, "attribute_exists(#part)"
            )
            count = _total_update(receipt, item["part"], -1)._replace(when="attribute_exists(pk)")
            _retry_conflicts(lambda _: self._table.update_together(once, count))

    def _read_shard(self, shard: str, first: date, last: date) -> list[Item]:
        when = "pk = :pk AND sk BETWEEN :a AND :z"
        return list(self._table.query(when, pk=f"usage#{shard}", a=str(first), z=f"{last}~"))

    def _keys(self, caller: str, first: str, last: str) -> list[Key]:
        when = "index2_pk = :pk AND index2_sk BETWEEN :a AND :z"
        found = self._table.query(when, "index2", pk=f"caller#{caller}", a=first, z=last)
        return [Key(item["pk"], item["sk"]) for item in found]


def _retry_conflicts(write: Callable[[int], object]) -> None:
    """`write` gets the attempt's number, from 0."""
    for attempt in range(_RETRIES):
        with suppress(Conflict):
            write(attempt)
            return
        time.sleep(random.uniform(0, 0.02 * 2**attempt))
    write(_RETRIES)


def _total_update(receipt: Receipt, part: int, times: int) -> Update:
    summary = receipt.summary
    # Sessions without an actor share a total, or there would be one to read for each of them.
    owner = receipt.caller if receipt.actor_id else memory_ids.actor_key(receipt.tenant_id, "")
    key = _usage_key(receipt, f"total#{owner}#{summary.workflow}#{part}")
    changes = _row(receipt) | {"expires_at": receipt.expires_at}
    if receipt.actor_id:
        changes |= _index_and_expiry(receipt, f"usage#{key.sk}")
    added = {
        "requests": times,
        "failed": times * (summary.outcome not in _SUCCEEDED),
        "cost_usd": times * summary.cost_usd,
    }
    return Update(key, changes, added)


def _plain_spelling(actor_id: str) -> str:
    """Only an email means the same in any letter case."""
    return actor_id.lower() if "@" in actor_id else actor_id


def _spellings_pk(tenant_id: str | None, actor_id: str) -> str:
    return f"usage#{memory_ids.actor_key(tenant_id, _plain_spelling(actor_id))}"


def _usage_key(receipt: Receipt, name: str) -> Key:
    return Key(f"usage#{receipt.caller[0]}", f"{receipt.at.date()}#{name}")


def _feedback_key(receipt: Receipt) -> Key:
    return _usage_key(receipt, f"feedback#{receipt.summary.request_id}")


def _row(receipt: Receipt) -> dict[str, Any]:
    who = receipt.model_dump(include={"tenant_id", "actor_id", "rep"})
    row = Row(day=receipt.at.date(), workflow=receipt.summary.workflow, **who)
    return row.model_dump(mode="json", exclude_none=True)


def _index_and_expiry(receipt: Receipt, place: str) -> Item:
    """What lets `erase` find an item, and DynamoDB expire it."""
    index = {"index2_pk": f"caller#{receipt.caller}", "index2_sk": place}
    return index | {"expires_at": receipt.expires_at}


def _unexpired(items: Iterable[Item | None]) -> Iterator[Item]:
    """DynamoDB can take days to delete an item that has expired."""
    return (item for item in items if item and item["expires_at"] > time.time())
