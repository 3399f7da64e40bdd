"""Who supplied values for which sellers, so that erasing a person need not read every seller.

Beside a seller is one note for each author, which `index2` lists by a digest of the author.
It is written before the value, so no value is ever without one.
"""

import hashlib
import json
import time
from collections.abc import Iterable

from morpheus_llm.aws.table import Item, Key, Table
from morpheus_sales.sellers.indexes import UNRANKED, key_in
from morpheus_sales.sellers.records import CORRECTED, FROM_COLUMN, Supplied, item_key

ERASED_AUTHOR = "an erased user"
SECONDS_TO_WRITE = 60  # after this long, the value that a note was written for has arrived
_PREFIX = "author#"


def note(table: Table, seller: str, values: Iterable[Supplied | None]) -> None:
    for key in keys_for(seller, values):
        listed = {"index2_pk": key.sk, "index2_sk": "author"}
        table.update(key, {"format": 1, "at": time.time(), "expires_at": None} | listed)


def expire(table: Table, seller: str, values: Iterable[Supplied | None]) -> None:
    """For notes on a seller that was erased meanwhile. The runtime's role may not delete."""
    for key in keys_for(seller, values):
        table.update(key, {"expires_at": int(time.time())}, when="attribute_exists(pk)")


def keys_for(seller: str, values: Iterable[Supplied | None]) -> set[Key]:
    authors = (_author(value.caller, value.by) for value in values if value)
    return {Key(item_key(seller).pk, author) for author in authors}


def stored_keys(table: Table, seller: str) -> list[Key]:
    when = "pk = :pk AND begins_with(sk, :author)"
    items = table.query(when, pk=item_key(seller).pk, author=_PREFIX)
    return [Key(item["pk"], item["sk"]) for item in items]


def erase(table: Table, caller: str, actor_id: str) -> int:
    """Take a person's name off the values that they supplied, which stay. Returns how many."""
    erased, long_ago = 0, time.time() - SECONDS_TO_WRITE
    for author in (_author(caller, ""), _author(None, actor_id)):
        for noted in table.query("index2_pk = :author", "index2", author=author):
            erased += _erase_from(table, table.get(item_key(key_in(noted))) or {}, author)
            table.delete(Key(noted["pk"], noted["sk"]), "#at < :long_ago", long_ago=long_ago)
    return erased


def _erase_from(table: Table, seller: Item, author: str) -> int:
    """The seller is left unranked, so the schedule also writes its sources to HubSpot again."""
    erased = 0
    for attribute in [name for name in seller if name.startswith((CORRECTED, FROM_COLUMN))]:
        value = json.loads(stored := seller[attribute])
        if _author(value.get("caller"), value["by"]) == author:
            changes = {attribute: json.dumps(value | {"by": ERASED_AUTHOR, "caller": None})}
            key, unchanged = Key(seller["pk"], seller["sk"]), f"#{attribute} = :seen"
            done = table.update(key, changes | UNRANKED, {"revision": 1}, unchanged, seen=stored)
            erased += done is not None
    return erased


def _author(caller: str | None, name: str) -> str:
    """A command has no caller. It is credited to the AWS user, often by their email."""
    who = f"caller {caller}" if caller else f"name {name.lower()}"
    return _PREFIX + hashlib.sha256(who.encode(errors="replace")).hexdigest()
