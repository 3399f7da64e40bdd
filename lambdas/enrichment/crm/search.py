"""Finding the HubSpot companies that may be a seller."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from enrichment.crm.faults import call_isolating_faults
from morpheus_llm.hubspot import HubSpot
from morpheus_sales.sellers.records import Record

ADDITIONAL_DOMAINS = "hs_additional_domains"
# HubSpot takes 100 values in a filter, and 3,000 characters in a whole search.
_MAX_VALUES = 100
_MAX_FILTER_CHARACTERS = 2800


class Search:
    """HubSpot allows five searches a second, so each one covers many sellers and properties."""

    def __init__(self, hubspot: HubSpot, records: Sequence[Record]) -> None:
        self.ids = {r.key: r.hubspot_ids | r.companies for r in records}  # by the seller's key
        self.failed: dict[str, str] = {}  # HubSpot's error, by the seller's key
        self._hubspot = hubspot
        self._terms = {r.key: {(name, value.lower()) for name, value in _terms(r)} for r in records}
        for keys in self._batches():
            self.failed |= call_isolating_faults(keys, self._search)

    def _search(self, keys: list[str]) -> None:
        filters = self._filters(keys)
        names = [each["propertyName"] for each in filters]
        for company in self._hubspot.search("companies", _any_of(filters), names):
            held = {name: (company["properties"].get(name) or "").lower() for name in names}
            terms = {(name, value) for name, v in held.items() for value in (v, *v.split(";"))}
            for key in keys:
                if terms & self._terms[key]:
                    self.ids[key].add(company["id"])

    def _batches(self) -> Iterator[list[str]]:
        """The sellers' keys, as many at a time as one search can hold."""
        batch: list[str] = []
        for key in filter(self._terms.get, self._terms):
            filters = self._filters([*batch, key])
            too_many = any(len(each["values"]) > _MAX_VALUES for each in filters)
            if batch and (too_many or len(json.dumps(_any_of(filters))) > _MAX_FILTER_CHARACTERS):
                yield batch
                batch = []
            batch.append(key)
        yield batch

    def _filters(self, keys: Iterable[str]) -> list[dict[str, Any]]:
        values = defaultdict(list)
        for name, value in sorted({term for key in keys for term in self._terms[key]}):
            values[name].append(value)
        return [{"propertyName": name, "operator": "IN", "values": values[name]} for name in values]


def _any_of(filters: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A company matches a search if it matches any one group."""
    return [{"filters": [each]} for each in filters]


def _terms(record: Record) -> Iterator[tuple[str, str]]:
    """The properties and values by which the seller's company could be found."""
    if record.domain:
        for name in ("domain", ADDITIONAL_DOMAINS):
            yield from ((name, record.domain), (name, f"www.{record.domain}"))
    if record.storefront:
        yield "website", record.storefront
    # A storefront has many spellings, and a company that is there by name must not be created.
    if record.score and record.score.name and (record.storefront or record.create_company):
        yield "name", record.score.name
