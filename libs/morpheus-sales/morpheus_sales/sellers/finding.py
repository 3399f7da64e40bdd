"""Finding a seller by what a person types. Each of its names has an item that points at it."""

import hashlib
from collections.abc import Iterable

from morpheus_llm.aws.table import Item, Key, Table
from morpheus_llm.errors import MorpheusError
from morpheus_sales.identity import keys_for, keys_in_format_1, name_key, search_name
from morpheus_sales.names import full_name, has_legal_form
from morpheus_sales.sellers.records import Record, Status, item_key
from morpheus_sales.sellers.store import Store


def name_items(key: str, names: Iterable[str], row: str = "") -> dict[Key, Item]:
    """The items that lead from names to a seller. With `row`, they go when that row is deleted."""

    def key_of(name: str) -> Key:
        """With a digest, since a sort key holds only 1,024 bytes."""
        what = f"{key}#{full_name(name)}#{row}".encode(errors="replace")
        return Key(f"name#{search_name(name)}", hashlib.sha256(what).hexdigest())

    item = {"format": 1, "key": key}
    return {key_of(name): item | {"name": name} for name in names if search_name(name)}


def add_name(store: Store, record: Record, name: str) -> None:
    if name not in record.search_names and store.update(record.key, {}, {"search_names": {name}}):
        store.table.put_all(name_items(record.key, [name]))


def matching_keys(store: Store, text: str) -> dict[str, str]:
    """The keys that an address, a key or a name fits, each with the seller that it leads to."""
    keys = _stored_at(store, text) or _by_name(store.table, text)
    records = store.load(keys)
    return {key: (key in records and records[key].same_as) or key for key in keys}


def find(store: Store, text: str) -> Record:
    records = list(store.load(matching_keys(store, text).values()).values())
    # A name that led nowhere has often been listed again since, with its website.
    located = [r for r in records if not (r.seller.needs_look_up and r.status == Status.FAILED)]
    only_key([record.key for record in located or records], text)
    return (located or records)[0]


def wrongly_listed(record: Record, text: str, more_names: Iterable[str] = ()) -> set[str]:
    """The spellings of that name, if it was listed with this website but does not own it."""
    names = {*record.names, *more_names}
    spellings = (name for name in names if full_name(name) == full_name(text))
    return {name for name in spellings if record.review_reason(name)}


def only_key(found: Iterable[str], text: str) -> str:
    """Raises unless the text led to exactly one seller."""
    if len(keys := sorted(set(found))) == 1:
        return keys[0]
    if keys:
        message = f"Several sellers have that name. Give one of: {', '.join(keys)}"
    else:
        message = f"No seller {text} is stored. Check the spelling, or try its website."
    raise MorpheusError("invalid_input", message)


def _stored_at(store: Store, text: str) -> list[str]:
    """The narrowest key that is stored. A marketplace never stands in for a page on it."""
    keys = _by_address(text)
    stored = [key for key in keys if _exists(store.table, key)][:1]
    if stored != keys[:1] and any(record.hosts_others for record in store.load(stored).values()):
        return []
    return stored


def _by_address(text: str) -> list[str]:
    keys = keys_for(text.strip())
    if keys == [name_key(text)]:
        return []
    return list(dict.fromkeys([*keys, *keys_in_format_1(text)]))


def _exists(table: Table, key: str) -> bool:
    """A seller that was never asked for can still have rows."""
    return any(table.query("pk = :pk", first_page=1, pk=item_key(key).pk))


def _by_name(table: Table, text: str) -> list[str]:
    if not search_name(text):
        return []
    named = list(table.query("pk = :pk", pk=f"name#{search_name(text)}"))
    exact = [item for item in named if full_name(item["name"]) == full_name(text)]
    # `Summit` may be short for `Summit GmbH`, but not the other way about.
    return sorted(item["key"] for item in exact or ([] if has_legal_form(text) else named))
