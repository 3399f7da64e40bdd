"""Moves sellers from format 1, whose items also held the user's columns, to format 2.

One scan finds them, and notes how far it has come. An older command can still write format 1
afterwards; such an item is always in format 1's partition of the due index, and is found there.
Every step can be repeated, so the schedule and any number of commands may do this at once.
"""

import json
import math
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import batched

from morpheus_llm.aws.table import Item, Key
from morpheus_sales.sellers import authors, indexes, lists
from morpheus_sales.sellers.finding import name_items
from morpheus_sales.sellers.records import FORMAT, Record, item_key
from morpheus_sales.sellers.store import UNCHANGED, Store

_PROGRESS = Key.single("migration", "sellers-2")


def migrate(store: Store, seconds: float = math.inf) -> int:
    """Returns how many sellers were moved. It stops soon after `seconds`."""
    table, until, moved = store.table, time.monotonic() + seconds, 0
    progress = table.get(_PROGRESS) or {}
    after = Key(*json.loads(progress["after"])) if "after" in progress else None
    while not progress.get("done") and time.monotonic() < until:
        items, after = table.scan_page(after, "sk = :kind", kind="seller")
        moved += _upgrade_all(store, items)
        changes = {"after": json.dumps(after)} if after else {"done": True}
        progress = table.update(_PROGRESS, {"format": 1} | changes) or {}
    stragglers = table.query("index1_pk = :due", "index1", due=indexes.FORMAT_1_DUE)
    for batch in batched(stragglers, 200):
        if time.monotonic() < until:
            moved += _upgrade_all(store, batch)
        else:
            break
    return moved


def _upgrade_all(store: Store, items: Iterable[Item]) -> int:
    def upgrade(found: Item) -> bool:
        # Read again: the index may be behind, and the seller may have been erased since.
        while (item := store.table.get(Key(found["pk"], found["sk"]))) and (
            record := store.read(item)
        ):
            if record.format == FORMAT:
                return False
            if _upgrade(store, record, item):
                return True
        return False

    with ThreadPoolExecutor(8) as pool:
        return sum(pool.map(upgrade, (item for item in items if item.get("format") != FORMAT)))


def _upgrade(store: Store, record: Record, item: Item) -> bool:
    """False if the item changed meanwhile."""
    table, old_key = store.table, record.key
    # A name's key now keeps its legal form.
    key = record.seller.key if record.seller.needs_look_up else old_key
    record = record.model_copy(update={"format": FORMAT, "key": key})
    names = {record.name} - {""}
    found_by = names | ({record.research.name} if record.research else set())
    table.put_all(name_items(key, found_by))
    changes: Item = {"format": FORMAT, "key": key, "columns": None}
    if columns := json.loads(item.get("columns", "{}")):
        changes["earlier_list"] = lists.keep_earlier_columns(table, key, record.name, columns)
    # Under no rubric, so the schedule ranks it and corrects its score in HubSpot.
    changes |= indexes.rank_attributes(record, "!", store.settings)
    if "index1_sk" in item:
        lane: indexes.Lane = "due" if record.pending or record.unwritten else "refresh"
        # A queued name's message holds its old key.
        changes |= indexes.due_attributes(
            record, int(item["index1_sk"]) if key == old_key else 1, lane
        )
    add = {"names": names, "search_names": found_by, "revision": 1}
    if key == old_key:
        return bool(store.update(key, changes, add, UNCHANGED, seen=record.revision))
    copy = item | changes | add | {"lease_until": None}
    copy = {name: value for name, value in copy.items() if value is not None and value != set()}
    authors.note(table, key, record.supplied.values())
    table.put(item_key(key), copy, "attribute_not_exists(pk)")
    if record.same_as:
        store.update(record.same_as, {}, {"aliases": {key}})
    old_notes = authors.keys_for(old_key, record.supplied.values())
    table.delete_all([Key.single("kept", old_key), item_key(old_key), *old_notes])
    return True
