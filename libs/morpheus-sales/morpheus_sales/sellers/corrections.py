"""Values that people supply, by a correction or in a column. They outrank research."""

from collections.abc import Iterable, Mapping
from datetime import date

from morpheus_llm.errors import MorpheusError
from morpheus_sales.queues import Message, Queue
from morpheus_sales.sellers.days import today
from morpheus_sales.sellers.records import CORRECTED, Record, Supplied, field_of
from morpheus_sales.sellers.store import Store
from morpheus_sales.settings import EnrichmentSettings
from morpheus_sales.values import field_named, parse_value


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


def _may_be_negative(name: str, settings: EnrichmentSettings) -> bool:
    """Counts and revenues cannot be. A rule with a bound below 0 shows a field such as growth."""
    rules = filter(None, (settings.rubric.get(name), settings.disqualifiers.get(name)))
    return any((bound or 0) < 0 for rule in rules for bound in (rule.min, rule.max))
