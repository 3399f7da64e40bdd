"""Erasing a seller from the table and from every list, so that only a person brings it back.

What stays is a mark that holds a hash of the seller's key. It is written first, and a request
looks for it both before and after it adds a seller, so that neither order of events loses.
"""

import hashlib
import time
from collections.abc import Iterable, Iterator, Sequence

from morpheus_llm.aws.table import Item, Key, Table
from morpheus_sales.identity import name_key
from morpheus_sales.names import full_name
from morpheus_sales.sellers import authors, finding, lists
from morpheus_sales.sellers.records import Record, item_key
from morpheus_sales.sellers.store import Listing, Store


def forget(store: Store, text: str) -> dict[str, int]:
    """Returns how many items and rows went. Raises unless the text stands for one seller."""
    table = store.table
    matches = finding.matching_keys(store, text)
    key = finding.only_key(matches.values(), text)
    record = store.load([key]).get(key)
    # The seller stays if the text is only a name that was listed with its website by mistake.
    if record and (record.score or {*map(full_name, record.names)} - {full_name(text)}):
        in_rows = (pointer["name"] for pointer in lists.pointers_to(table, key))
        if wrong := finding.wrongly_listed(record, text, in_rows):
            return _forget_names(store, record, wrong, matches.keys() - {key})
    _mark(table, [key])
    seller = table.get(item_key(key)) or {}
    if "same_as" in seller:  # a look-up ended just before the mark
        _mark(table, [key := seller["same_as"]])
        seller = table.get(item_key(key)) or {}
    aliases = {*seller.get("aliases", ()), *matches} - {key}
    names = [i["key"] for i in table.get_all(map(item_key, aliases)) if i.get("same_as") == key]
    _mark(table, [*names, *_name_marks(seller.get("search_names", ()), seller.get("country"))])
    # The seller itself goes last, so that forgetting can be repeated if it is cut off.
    counts = [_erase(store, each) for each in (*names, key)]
    return {"items": sum(items for items, _ in counts), "rows": sum(rows for _, rows in counts)}


def erase_name(table: Table, name: Record) -> None:
    """For a name whose look-up has just led to a seller that was erased."""
    _mark(table, [name.key])
    _erase_rows(table, name.key, lists.pointers_to(table, name.key))
    table.delete_all(finding.name_items(name.key, name.search_names))
    _delete_seller(table, name.key)


def still_erased(table: Table, listings: Sequence[Listing], asked_at: float | None) -> set[str]:
    """The keys of those that were erased. A person's later request lifts the mark instead."""
    marks = {each.seller.key: [each.seller.key, *each.aliases] for each in listings}
    for each in listings:
        if each.seller.needs_look_up:
            marks[each.seller.key].append(_in_any_country(each.seller.name))
    found = table.get_all(_mark_of(key) for keys in marks.values() for key in keys)
    erased_at = {Key(item["pk"], item["sk"]): float(item["at"]) for item in found}
    lifted = {mark for mark, at in erased_at.items() if asked_at and asked_at > at}
    table.delete_all(lifted)
    standing = erased_at.keys() - lifted
    return {key for key, keys in marks.items() if standing & set(map(_mark_of, keys))}


def erase_late_rows(table: Table, saved: lists.SellerList, rows: Iterable[lists.Row]) -> None:
    """Empty the rows of sellers that were erased while their list was on its way."""
    marks = {_mark_of(row.key): row.key for row in rows if row.key}
    for item in table.get_all(marks):
        if item["at"] >= saved.saved_at:
            key = marks[Key(item["pk"], item["sk"])]
            _erase_rows(table, key, lists.pointers_to(table, key))


def drop_erased_names(table: Table, listings: Sequence[Listing]) -> None:
    """Leave out the names that were erased from a seller that stays."""
    marks = {
        _mark_of(_listed_with(name, each.seller.key)): (each, name)
        for each in listings
        for name in each.names
    }
    for item in table.get_all(marks):
        listing, erased = marks[Key(item["pk"], item["sk"])]
        listing.names = {name for name in listing.names if name_key(name) != name_key(erased)}


def _name_marks(names: Iterable[str], country: str | None) -> Iterator[str]:
    """The keys to mark for names. A namesake is spared only if it is known to be abroad."""
    for name in names:
        yield name_key(name)
        yield name_key(name, country) if country else _in_any_country(name)


def _in_any_country(name: str) -> str:
    return f"{name_key(name)}|*"


def _listed_with(name: str, key: str) -> str:
    return f"{name_key(name)}@{key}"


def _mark_of(key: str) -> Key:
    return Key.single("forgotten", hashlib.sha256(key.encode()).hexdigest())


def _mark(table: Table, keys: Iterable[str]) -> None:
    table.put_all({_mark_of(key): {"format": 1, "at": time.time()} for key in keys})


def _erase(store: Store, key: str) -> tuple[int, int]:
    """Returns how many seller items (one or none) and how many rows went."""
    table = store.table
    seller = table.get(item_key(key)) or {}
    store.drop_kept_replies(key)
    rows = _erase_rows(table, key, lists.pointers_to(table, key))
    links = table.get_all(Key.single("company", id) for id in seller.get("companies", ()))
    table.delete_all(Key(link["pk"], link["sk"]) for link in links if link["seller"] == key)
    table.delete_all(finding.name_items(key, seller.get("search_names", ())))
    _delete_seller(table, key)
    store.drop_kept_replies(key)  # what a worker kept in between
    return bool(seller), rows


def _delete_seller(table: Table, key: str) -> None:
    table.delete_all([*authors.stored_keys(table, key), item_key(key)])
    table.delete_all(authors.stored_keys(table, key))  # of a value that was supplied in between


def _erase_rows(table: Table, key: str, pointers: Sequence[Item]) -> int:
    for pointer in pointers:
        lists.erase_row(table, key, pointer)
    return len(pointers)


def _forget_names(
    store: Store, record: Record, names: set[str], aliases: set[str]
) -> dict[str, int]:
    """Erase a company that was listed with another's website, and leave that other's data.

    `aliases` are the keys under which its name was looked up, and led to that website.
    """
    table = store.table
    listed = (_listed_with(name, record.key) for name in names)
    _mark(table, [*aliases, *listed, *_name_marks(names, None)])
    erased = [_erase(store, alias) for alias in aliases]
    pointers = [p for p in lists.pointers_to(table, record.key) if p["name"] in names]
    rows = _erase_rows(table, record.key, pointers) + sum(rows for _, rows in erased)
    changes: Item = {a: None for a, value in record.supplied.items() if value.listed_as in names}
    name = record.listed_name if record.score else min(record.names - names)
    changes |= {"names": record.names - names or None, "name": name}
    changes |= {"sited_names": record.sited_names - names or None}
    changes |= {"search_names": record.search_names - names or None}
    changes |= {"aliases": record.aliases - aliases or None}
    item = store.update(record.key, changes, {"revision": 1})
    if changed := store.read(item):
        store.rerank(changed)  # its rank holds its name
    table.delete_all(finding.name_items(record.key, names))
    return {"items": sum(items for items, _ in erased), "rows": rows}
