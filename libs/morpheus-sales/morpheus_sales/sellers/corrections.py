"""Values that people supply, by a correction or in a column. They outrank research."""

import json
from collections.abc import Iterable, Mapping
from datetime import date

from morpheus_llm.aws.table import Key, Table
from morpheus_llm.errors import MorpheusError
from morpheus_sales.queues import Message, Queue
from morpheus_sales.sellers.days import today
from morpheus_sales.sellers.indexes import UNRANKED
from morpheus_sales.sellers.records import CORRECTED, FROM_COLUMN, Record, Supplied, field_of
from morpheus_sales.sellers.store import Store
from morpheus_sales.settings import EnrichmentSettings
from morpheus_sales.values import field_named, parse_value

ERASED_AUTHOR = "an erased user"


def parse(
    name: str, text: str, by: str, settings: EnrichmentSettings, caller: str | None = None
) -> Supplied:
    """A value to store for a field. Raises MorpheusError if the text does not fit it."""
    value, currency = parse_value(name, text, settings)
    if not isinstance(value, str) and value < 0 and not _may_be_negative(name, settings):
        message = f"{name} cannot be negative. Give 0 or more, not {text.strip()[:60]!r}."
        raise MorpheusError("invalid_input", message)
    day = date.fromisoformat(today())
    return Supplied(value=value, currency=currency, date=day, by=by, caller=caller)


def correct(
    store: Store,
    record: Record,
    values: Mapping[str, str],
    by: str,
    owners: Iterable[str] = (),
    caller: str | None = None,
) -> Record:
    """Set fields of a seller. An empty value withdraws the correction, or else any column's.

    `owners` are names that the person confirms for the website, which ends their review.
    """
    changes: dict[str, Supplied | None] = {}
    for name, text in values.items():
        field_named(name, store.settings)
        if text.strip():
            changes[CORRECTED + name] = parse(name, text, by, store.settings, caller)
        elif CORRECTED + name in record.supplied:
            changes[CORRECTED + name] = None
        else:
            columns = (attribute for attribute in record.supplied if field_of(attribute) == name)
            changes |= dict.fromkeys((CORRECTED + name, *columns))
    if not (corrected := store.supply(record.key, changes, owners)):
        raise MorpheusError("invalid_input", f"{record.key} has just been erased.")
    return corrected


def send_to_hubspot(record: Record, queue: Queue) -> None:
    """Have a corrected result written at once. Otherwise the schedule does so within an hour."""
    if record.unwritten:
        queue.send([Message(id=record.key)])


def erase_author(table: Table, caller: str, actor_id: str) -> int:
    """Take a person's name off the values that they supplied, which stay. Returns how many.

    The seller is left unranked, so the schedule also writes its sources to HubSpot again.
    """
    erased = 0
    for item in table.scan("attribute_exists(#has_supplied)"):
        for attribute in [name for name in item if name.startswith((CORRECTED, FROM_COLUMN))]:
            value = json.loads(stored := item[attribute])
            # A command has no caller. It is credited to the AWS user, often by their email.
            by_command = not value.get("caller") and value["by"].lower() == actor_id.lower()
            if by_command or value.get("caller") == caller:
                changes = {attribute: json.dumps(value | {"by": ERASED_AUTHOR, "caller": None})}
                key, unchanged = Key(item["pk"], item["sk"]), f"#{attribute} = :seen"
                table.update(key, changes | UNRANKED, {"revision": 1}, unchanged, seen=stored)
                erased += 1
    return erased


def _may_be_negative(name: str, settings: EnrichmentSettings) -> bool:
    """Counts and revenues cannot be. A rule with a bound below 0 shows a field such as growth."""
    rules = filter(None, (settings.rubric.get(name), settings.disqualifiers.get(name)))
    return any((bound or 0) < 0 for rule in rules for bound in (rule.min, rule.max))
