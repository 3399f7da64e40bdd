"""Bringing HubSpot companies in line with the seller that each one is now.

A company's link, an item in our table, says whose result it holds. So when its domain is
corrected, the other seller's facts are cleared, whether or not there are new ones.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from enrichment.crm.faults import call_isolating_faults
from enrichment.crm.search import ADDITIONAL_DOMAINS
from enrichment.crm.values import SOURCES, field_values, our_values, was_supplied
from morpheus_llm.aws.table import Item, Key
from morpheus_llm.hubspot import HubSpot
from morpheus_sales.identity import Seller, address_keys, keys_for, search_name
from morpheus_sales.names import forms_conflict
from morpheus_sales.properties import PREFIX
from morpheus_sales.results.result import Result
from morpheus_sales.sellers.indexes import REVIEW
from morpheus_sales.sellers.records import Record
from morpheus_sales.sellers.store import Store
from morpheus_sales.settings import IDENTITY_PROPERTIES, RESULT_COLUMNS


@dataclass
class Company:
    id: str
    properties: dict[str, str]  # those that are not blank
    seller: Seller | None
    linked_key: str | None = None  # the key of the seller whose result was last written to it
    filled: dict[str, str] = field(default_factory=dict)  # standard properties that we wrote
    matches: list[Result] = field(default_factory=list)  # the surest first

    @property
    def keys(self) -> list[str]:
        """The keys of the sellers that it could be, the surest first."""
        website, domain = (address_keys(self.properties.get(n, "")) for n in ("website", "domain"))
        keys = [*website[:-1], *domain[:-1], *([self.seller.key] if self.seller else [])]
        if not self.seller or self.seller.needs_look_up:
            keys += domain  # a file may have shown that a listed mail provider is the seller
        more = self.properties.get(ADDITIONAL_DOMAINS, "").split(";")
        return [*keys, *(key for each in more for key in address_keys(each))]

    @property
    def result(self) -> Result | None:
        return next((match for match in self.matches if match.score), None)

    def is_named_like(self, record: Record) -> bool:
        name = self.properties.get("name", "")
        known = filter(
            None, {record.name, record.score.name if record.score else "", *record.names}
        )
        return any(
            search_name(n) == search_name(name) and not forms_conflict(n, name) for n in known
        )


def link(company_id: str, key: str, filled: dict[str, str]) -> dict[Key, Item]:
    item = {"format": 1, "id": company_id, "seller": key, "filled": json.dumps(filled)}
    return {Key.single("company", company_id): item}


class Companies:
    """Reads the companies with these ids from HubSpot, and can then update them."""

    def __init__(self, hubspot: HubSpot, store: Store, ids: Iterable[str]) -> None:
        self.found: dict[str, Company] = {}
        self.refused: dict[str, str] = {}  # HubSpot's reason, by id
        self._hubspot, self._store, settings = hubspot, store, store.settings
        self._fills = {name: f.fills for name, f in settings.active_fields.items() if f.fills}
        self._our_properties = [PREFIX + name for name in (*RESULT_COLUMNS, *settings.fields)]
        self.failed = call_isolating_faults(ids, self._read)  # worth trying again, by id

    def update(self, batch: Sequence[Record] = ()) -> None:
        """Write each company's result, and clear any other's. `batch` may name it by its id."""
        self._match(batch)
        ours = {id: self._our_changes(company) for id, company in self.found.items()}
        standard = {id: self._standard_changes(company) for id, company in self.found.items()}
        # Apart, so that a value that a standard property will not take cannot block the score.
        unfilled = self._send(standard)
        unwritten = self._send(ours)
        sent = (company.result for id, company in self.found.items() if ours[id])
        self._store.rewrite_changed({r.record.key: r.record for r in sent if r and r.record})
        for id, company in self.found.items():
            if id not in unwritten:
                self._relink(company, {} if id in unfilled else standard[id])

    def _read(self, ids: list[str]) -> None:
        identity = (*IDENTITY_PROPERTIES, "country", ADDITIONAL_DOMAINS)
        wanted = dict.fromkeys((*identity, *self._our_properties, *self._fills.values()))
        for found in self._hubspot.batch_read("companies", ids, wanted):
            id, values = found["id"], found["properties"]
            given = {name: value for name, value in values.items() if value and value.strip()}
            self.found[id] = Company(id, given, Seller.from_company(id, values))

    def _match(self, batch: Sequence[Record]) -> None:
        store, companies = self._store, self.found.values()
        for item in store.table.get_all(Key.single("company", id) for id in self.found):
            company = self.found[item["id"]]
            company.linked_key, company.filled = item["seller"], json.loads(item["filled"])
        keys = {key for company in companies for key in (*company.keys, company.linked_key) if key}
        # Ranked under this rubric first, so that reverting the rubric has them written again.
        records = {key: store.rerank(record) for key, record in store.resolve(keys).items()}
        for company in companies:
            matching = [records[key] for key in company.keys if key in records]
            if company.seller and company.seller.needs_look_up:
                # An id is only a hint, since it may come from another account.
                held = [records[company.linked_key]] if company.linked_key in records else []
                hinted = [record for record in batch if company.id in record.hubspot_ids]
                matching += filter(company.is_named_like, (*held, *hinted))
            name, key = (company.seller.name, company.seller.key) if company.seller else ("", None)
            company.matches = [Result.of(record, store.settings, name, key) for record in matching]

    def _holds_another_sellers_result(self, company: Company) -> bool:
        result = company.result
        if company.linked_key:
            now = result.record.key if result and result.record else None
            return company.linked_key != now and company.linked_key not in self._store.unreadable
        # Format 1 kept no links, so there the sources tell whose facts a company holds.
        if result or any(match.status == REVIEW for match in company.matches):
            return not result or not self._sources_are_its_own(company)
        has_domain = bool(company.seller and company.seller.domain)
        return has_domain and not self._sources_are_its_own(company)

    def _sources_are_its_own(self, company: Company) -> bool:
        sources = company.properties.get(SOURCES, "")
        keys = [*company.keys, *(match.record.key for match in company.matches if match.record)]
        cited = {
            key for word in sources.split() if word.startswith("http") for key in keys_for(word)
        }
        return not sources or not cited.isdisjoint(keys)

    def _our_changes(self, company: Company) -> dict[str, str]:
        current, result = company.properties, company.result
        stale = self._our_properties
        if not self._holds_another_sellers_result(company):
            # Only a correction that has been withdrawn goes.
            stale = [n for n in stale if result and was_supplied(n, current.get(SOURCES, ""))]
        values = dict.fromkeys(stale, "") | (our_values(result) if result else {})
        return {name: value for name, value in values.items() if current.get(name, "") != value}

    def _standard_changes(self, company: Company) -> dict[str, str]:
        """A value that we filled in goes with its seller, unless someone has changed it since."""
        current, changes = company.properties, {}
        if self._holds_another_sellers_result(company):
            changes = {name: "" for name, v in company.filled.items() if current.get(name) == v}
        known = field_values(company.result) if company.result else {}
        for source, name in self._fills.items():
            if source in known and (name in changes or name not in current):
                changes[name] = known[source]
        return changes

    def _send(self, changes: dict[str, dict[str, str]]) -> set[str]:
        """Returns the ids whose changes were not made."""
        refused: dict[str, str] = {}

        def send(ids: list[str]) -> None:
            refused.update(self._hubspot.batch_update("companies", {id: changes[id] for id in ids}))

        failed = call_isolating_faults((id for id in changes if changes[id]), send)
        self.failed |= failed
        self.refused |= refused
        return {*failed, *refused}

    def _relink(self, company: Company, written: dict[str, str]) -> None:
        record = company.result.record if company.result else None
        if not record:
            if company.linked_key and self._holds_another_sellers_result(company):
                self._store.table.delete_all([Key.single("company", company.id)])
            return
        if company.id not in record.companies:  # first, so that erasing the seller finds the link
            self._store.note_companies(record.key, {company.id})
        if company.linked_key != record.key or written:
            filled = (company.filled if company.linked_key == record.key else {}) | written
            filled = {name: value for name, value in filled.items() if value}
            self._store.table.put_all(link(company.id, record.key, filled))
