"""A user's lists. A list owns its rows, and a row points at a seller.

Each row also has a pointer in its seller's partition, by which erasure finds it. Saving a list
writes a new version beside the old one, so that no reader sees half of each.
"""

import hashlib
import json
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched, count
from pathlib import PurePath
from typing import Literal
from uuid import uuid4

from pydantic import BaseModel

from morpheus_llm.aws.table import Item, Key, Table
from morpheus_llm.errors import MorpheusError
from morpheus_sales.sellers import indexes
from morpheus_sales.sellers.finding import name_items
from morpheus_sales.sellers.records import Record, item_key

MAX_NAME_LENGTH = 200
MAX_ROW_BYTES = 350_000  # an item holds 400 KB
ROWS_PER_PARTITION = 500
PAST_LIMIT = "past --limit"
_CATALOGUE = "lists#all"
_CUT_CELL = 1000


class Row(BaseModel):
    format: Literal[1] = 1
    number: int | None  # as a spreadsheet shows it. Format 1 sellers' columns have none.
    cells: list[str] = []
    typed: list[int] = []  # the cells that a workbook held as numbers, dates or booleans
    key: str | None = None  # of its seller
    name: str = ""  # the company, as this row names it
    reason: str = ""  # why no result was asked for


class SellerList(BaseModel):
    format: Literal[1] = 1
    id: str
    name: str
    header: list[str]
    rows: int
    partitions: int
    saved_at: float
    complete: bool = False
    origin: str = ""  # hashes of its file's path, and of its contents
    contents: str = ""

    @property
    def key(self) -> Key:
        return Key(_CATALOGUE, f"{self.name}#{self.id}")


def every_list(table: Table, starting: str = "") -> list[SellerList]:
    """The newest complete version of each."""
    versions = sorted(_versions(table, starting), key=lambda each: each.saved_at)
    newest = {each.name: each for each in versions if each.complete}
    return [newest[name] for name in sorted(newest)]


def unreadable(table: Table, starting: str = "") -> list[str]:
    """A sentence on each list that a newer version saved."""
    return [
        f"Skipped {item['sk'].rpartition('#')[0]}: this version cannot read a list of format"
        f" {item['format']}. Upgrade Morpheus."
        for item in _catalogue(table, starting)
        if item["format"] != 1
    ]


def find_list(table: Table, name: str) -> SellerList:
    """By its name, with or without the file's ending."""
    close = every_list(table, name)
    found = [each for each in close if each.name == name]
    found = found or [each for each in close if PurePath(each.name).stem == name]
    if not found and (newer := unreadable(table, name)):
        raise MorpheusError("not_configured", newer[0])
    if len(found) > 1:
        names = " or ".join(each.name for each in found)
        raise MorpheusError("invalid_input", f"Several lists are named {name}. Give {names}.")
    if not found:
        raise MorpheusError("invalid_input", f"No list is named {name}. See `morpheus lists`.")
    return found[0]


def new_list(
    table: Table, name: str | None, path: PurePath, header: list[str], rows: Sequence[Row]
) -> SellerList:
    """A list that is ready to save. By default it takes its file's name, unless another has."""
    origin, digest = _hash(str(path)), hashlib.sha256()
    for cells in (header, *(row.cells for row in rows)):
        digest.update(json.dumps(cells).encode())
    contents = digest.hexdigest()[:16]
    if name is None:
        base = path.name[-(MAX_NAME_LENGTH - 10) :]
        others = (v for v in _versions(table, base) if v.origin != origin)
        taken = {version.name for version in others if version.contents != contents}
        names = (base if number == 1 else f"{base}-{number}" for number in count(1))
        name = next(each for each in names if each not in taken)
    if not (name.strip() and len(name) <= MAX_NAME_LENGTH):
        raise MorpheusError("invalid_input", f"Name the list in 1 to {MAX_NAME_LENGTH} characters.")
    if len(json.dumps(header)) > MAX_ROW_BYTES:
        raise MorpheusError("too_large", "The header row is too long. Remove some columns.")
    return SellerList(
        id=uuid4().hex[:12],
        name=name,
        header=header,
        rows=len(rows),
        partitions=math.ceil(len(rows) / ROWS_PER_PARTITION),
        saved_at=time.time(),
        origin=origin,
        contents=contents,
    )


def cut_to_fit(row: Row) -> Row:
    """A row that is too large to store is cut, says so, and asks for no seller."""
    length = _CUT_CELL
    while len(row.model_dump_json().encode()) > MAX_ROW_BYTES:
        cells = [cell[:length] for cell in row.cells] if length else []
        reason = f"over {MAX_ROW_BYTES:,} bytes, so its cells were cut; remove the longest"
        row = row.model_copy(update={"cells": cells, "typed": [], "reason": reason})
        length //= 2
    return row


def save(table: Table, saved: SellerList, rows: Sequence[Row]) -> None:
    """Store the list, in place of any older one of its name."""
    table.put(saved.key, saved.model_dump())  # first, so that a save that is cut off can be cleared

    def write(partition: int) -> None:
        start = partition * ROWS_PER_PARTITION
        items: dict[Key, Item] = {}
        for position, row in enumerate(rows[start : start + ROWS_PER_PARTITION], start):
            items |= _items(_row_key(saved.id, partition, f"{position:09d}"), row)
        table.put_all(items)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(saved.partitions)))
    if not table.update(saved.key, {"complete": True}, None, "attribute_exists(pk)"):
        _delete(table, saved)  # it was deleted or replaced meanwhile
    for version in _versions_named(table, saved.name):
        if version.saved_at < saved.saved_at - 1e-5:  # the table rounds a time to microseconds
            _delete(table, version)


def rows_of(table: Table, listed: SellerList) -> Iterator[Row]:
    return map(_row_in, _row_items(table, listed))


def delete(table: Table, name: str) -> SellerList:
    """Delete a list and its rows. Its sellers stay."""
    versions = _versions_named(table, name)  # incomplete ones too, which `find_list` passes over
    found = max(versions, key=lambda each: each.saved_at) if versions else find_list(table, name)
    for version in _versions_named(table, found.name):
        _delete(table, version)
    return found


def pointers_to(table: Table, key: str) -> list[Item]:
    return list(table.query("pk = :pk AND begins_with(sk, :row)", pk=item_key(key).pk, row="row#"))


def erase_row(table: Table, key: str, pointer: Item) -> None:
    """An empty row keeps its place, so that an export still lines up with the file."""
    at, number = Key(pointer["row_pk"], pointer["row_sk"]), pointer["number"]
    erased = Row(number=number, reason="erased with `morpheus forget`")
    table.put(at, {"format": 1, "row": erased.model_dump_json()}, "attribute_exists(pk)")
    # With a reason, the pointers include any item that leads from the row's name.
    table.delete_all(_pointers(at, Row(number=number, key=key, name=pointer["name"], reason="any")))


def keep_earlier_columns(table: Table, key: str, name: str, columns: dict[str, str]) -> str:
    """Move a format 1 seller's columns to the list of all that had those headings."""
    header = list(columns)
    list_id = f"earlier-{_hash(json.dumps(header))[:8]}"
    listed = SellerList(
        id=list_id,
        name=list_id,
        header=header,
        rows=0,
        partitions=indexes.SHARDS,
        saved_at=time.time(),
        complete=True,
    )
    at = _earlier_row_key(list_id, key)
    is_new = not table.get(at)
    table.put_all(_items(at, Row(number=None, cells=[*columns.values()], key=key, name=name)))
    table.update(listed.key, listed.model_dump(exclude={"rows"}), {"rows": int(is_new)})
    return list_id


def earlier_lists(table: Table) -> dict[str, SellerList]:
    return {each.id: each for each in every_list(table, "earlier-") if each.id == each.name}


def earlier_headings(table: Table) -> list[str]:
    return list(dict.fromkeys(h for each in earlier_lists(table).values() for h in each.header))


def earlier_rows(table: Table, records: Iterable[Record]) -> dict[str | None, Row]:
    keys = [_earlier_row_key(r.earlier_list, r.key) for r in records if r.earlier_list]
    rows = map(_row_in, table.get_all(keys))
    return {row.key: row for row in rows}


def _catalogue(table: Table, starting: str) -> Iterator[Item]:
    if starting:
        return table.query("pk = :pk AND begins_with(sk, :name)", pk=_CATALOGUE, name=starting)
    return table.query("pk = :pk", pk=_CATALOGUE)


def _versions(table: Table, starting: str) -> list[SellerList]:
    items = _catalogue(table, starting)
    return [SellerList.model_validate({"rows": 0} | item) for item in items if item["format"] == 1]


def _versions_named(table: Table, name: str) -> list[SellerList]:
    return [version for version in _versions(table, f"{name}#") if version.name == name]


def _row_in(item: Item) -> Row:
    if item["format"] != 1:
        reason = f"this version cannot read a row of format {item['format']}; upgrade Morpheus"
        return Row(number=None, reason=reason)
    return Row.model_validate_json(item["row"])


def _row_key(list_id: str, partition: int, position: str) -> Key:
    return Key(f"rows#{list_id}#{partition}", position)


def _earlier_row_key(list_id: str, key: str) -> Key:
    return _row_key(list_id, indexes.shard(key), _hash(key))


def _row_items(table: Table, listed: SellerList) -> Iterator[Item]:
    for partition in range(listed.partitions):
        yield from table.query("pk = :pk", pk=_row_key(listed.id, partition, "").pk)


def _items(at: Key, row: Row) -> dict[Key, Item]:
    return _pointers(at, row) | {at: {"format": 1, "row": row.model_dump_json()}}


def _pointers(at: Key, row: Row) -> dict[Key, Item]:
    if not row.key:
        return {}
    address = f"row#{at.pk}#{at.sk}"
    pointer = {"format": 1, "row_pk": at.pk, "row_sk": at.sk, "name": row.name}
    items = {Key(item_key(row.key).pk, address): pointer | {"number": row.number}}
    # A seller that was not asked for has no item of its own to be found by.
    return items | (name_items(row.key, [row.name], address) if row.reason else {})


def _delete(table: Table, listed: SellerList) -> None:
    table.update(listed.key, {"complete": False}, None, "attribute_exists(pk)")

    def delete_rows(items: Sequence[Item]) -> None:
        rows = {Key(item["pk"], item["sk"]): _row_in(item) for item in items}
        table.delete_all(key for at, row in rows.items() for key in _items(at, row))

    with ThreadPoolExecutor(8) as pool:
        for items in batched(_row_items(table, listed), 2000):
            list(pool.map(delete_rows, batched(items, 250)))
    table.delete(listed.key)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
