"""Every change of a seller's state. The table is the truth; queue messages only say where to look.

Every seller with work ahead has a due time in an index. If its message is lost, or a worker dies
between two steps, the schedule finds it there once that time has passed.
"""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self

from pydantic import ValidationError

from morpheus_llm.aws.table import Item, Key, Table
from morpheus_llm.errors import MorpheusError
from morpheus_sales.identity import Seller
from morpheus_sales.sellers import authors, indexes
from morpheus_sales.sellers.days import DAY, HOUR, DailyCounts
from morpheus_sales.sellers.records import (
    FORMAT,
    Failed,
    Identified,
    InHubspot,
    Outcome,
    Record,
    Scored,
    Status,
    Supplied,
    item_key,
)
from morpheus_sales.sellers.rubric import fingerprint, load_rubric
from morpheus_sales.settings import EnrichmentSettings

LONGEST_QUEUE_WAIT = 6 * HOUR  # after which a message is taken for lost
LONGEST_WRITE_WAIT = HOUR
LONGEST_SEARCH_LAG = 900  # after which HubSpot's search has any company that was created
EXISTS = "attribute_exists(#key)"  # so that an update never brings an erased seller back
UNCHANGED = f"{EXISTS} AND (attribute_not_exists(#revision) OR #revision = :seen)"
_PENDING = "#status IN (:queued, :waiting)"
_PENDING_VALUES: dict[str, Any] = {"queued": Status.QUEUED, "waiting": Status.WAITING}

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """Who asks for a seller's result, and how. The default is a webhook's."""

    asked_at: float | None = None  # by a person, or by the look-up of a name that a person gave
    renews: bool = False  # what the seller has cost so far no longer counts against its ceiling
    refreshing: bool = False  # the schedule asks, because the research is stale
    force: bool = False  # research it again even if it is fresh
    create_company: bool = False


@dataclass
class Listing:
    """What a request says about one seller, over all the rows that name it."""

    seller: Seller
    names: set[str] = field(default_factory=set)
    aliases: set[str] = field(default_factory=set)  # the keys of names whose look-up led here
    hubspot_ids: set[str] = field(default_factory=set)
    supplied: dict[str, Supplied] = field(default_factory=dict)  # by attribute
    sited_names: set[str] = field(default_factory=set)  # those that came with its address


class Store:
    """Reads and changes sellers. Each record that it returns is scored under `settings`."""

    def __init__(
        self,
        table: Table,
        settings: EnrichmentSettings,
        warn: Callable[[str], None] = logger.warning,
    ) -> None:
        self.table = table
        self.settings = settings
        self.rubric = fingerprint(settings)
        self.days = DailyCounts(table)
        self.unreadable: set[str] = set()  # the keys of items that were skipped
        self._warn = cache(warn)  # each is named once

    @classmethod
    def open(cls, table: Table, warn: Callable[[str], None] = logger.warning) -> Self:
        """Under the rubric that is deployed, whatever a stage's file says by now."""
        if not (deployed := load_rubric(table)):
            message = "This stage's enrichment is older than this version. Run `morpheus deploy`."
            raise MorpheusError("not_configured", message)
        return cls(table, deployed, warn)

    def read(self, item: Item | None) -> Record | None:
        """An item that this version cannot read is named, once, and skipped."""
        if not item:
            return None
        try:
            return self._with_score(Record.model_validate(item))
        except ValidationError:
            self.unreadable.add(key := item["pk"].removeprefix("seller#"))
            self._warn(
                f"Skipped {key}: this version cannot read its item (format"
                f" {item.get('format')}). Upgrade Morpheus, or forget the seller."
            )
            return None

    def load(self, keys: Iterable[str]) -> dict[str, Record]:
        self.unreadable.difference_update(keys := list(keys))
        records = map(self.read, self.table.get_all(map(item_key, keys)))
        return {record.key: record for record in records if record}

    def resolve(self, keys: Iterable[str]) -> dict[str, Record]:
        """Like `load`, but an identified name gives the seller that it points at."""
        records = self.load(keys)
        names = {k: r.same_as or k for k, r in records.items() if r.status == Status.IDENTIFIED}
        targets = records | self.load(set(names.values()) - records.keys())
        return {
            key: targets[names.get(key, key)] for key in records if names.get(key, key) in targets
        }

    def update(
        self, key: str, changes: Item, add: Item | None = None, when: str = EXISTS, **values: Any
    ) -> Item | None:
        """The seller's item afterwards, or None if the condition fails."""
        return self.table.update(item_key(key), changes, add, when, **values)

    def overdue(self, lane: indexes.Lane, first_page: int | None = None) -> Iterator[Record]:
        return filter(None, map(self.read, indexes.overdue(self.table, lane, first_page)))

    def request(self, listing: Listing, known: Record | None, how: Request) -> Record | None:
        """Queue a seller. The scorer decides whether stored research will do.

        None means that `known` has been erased since it was read, which only a person may undo.
        """
        seller, now = listing.seller, time.time()
        key = known.key if known else seller.key
        changes: Item = {"status": Status.QUEUED, "reason": None, "attempts": 0, "spent_usd": 0}
        changes |= {"refreshing": how.refreshing or None}
        changes |= {name: value.model_dump_json() for name, value in listing.supplied.items()}
        changes |= _without_empty(asked_at=how.asked_at, create_company=how.create_company)
        if not (known and known.name):
            changes |= _without_empty(name=seller.name)
        if not known:
            changes |= {"format": FORMAT, "key": key}
            changes |= _without_empty(
                domain=seller.domain, storefront=seller.storefront, country=seller.country
            )
        record = known or Record.model_validate(_without_empty(**changes))
        if not known:
            changes |= indexes.rank_attributes(record, self.rubric, self.settings)
        if how.force:  # ending the lease stops a worker from answering with stored research
            changes |= {"forced": True, "lease_until": None, "same_as": None, "has_kept": None}
        changes |= indexes.due_attributes(record, now + LONGEST_QUEUE_WAIT, _lane(how.refreshing))
        add: Item = {"names": listing.names, "search_names": listing.names, "revision": 1}
        add |= {"aliases": listing.aliases, "hubspot_ids": listing.hubspot_ids}
        add["sited_names"] = listing.sited_names & listing.names
        authors.note(self.table, key, listing.supplied.values())
        stored = self.read(self.update(key, changes, add, EXISTS if known else ""))
        # Its spending is counted from 0 again only for a person, or once `renews_at` has passed.
        # Otherwise each repeat of a webhook's message would give the seller more to spend.
        if stored and stored.renews_at and (how.renews or stored.renews_at <= now):
            renewed = {"charged_usd": None, "renews_at": None}
            idle = "#renews_at = :seen AND attribute_not_exists(#lease_until)"
            self.update(key, renewed, None, idle, seen=stored.renews_at)
        return stored and self.rerank(stored)

    def claim(self, key: str, seconds: float) -> Record | None:
        """Lease a pending seller. None means that it is done, or that another worker has it."""
        now = time.time()
        changes: Item = {"status": Status.QUEUED, "lease_until": now + seconds}
        changes["index1_sk"] = indexes.sortable_time(now + seconds)
        free = "attribute_not_exists(#lease_until) OR #lease_until < :now"
        when = f"{_PENDING} AND #format <= :newest AND ({free})"
        values = _PENDING_VALUES | {"now": now, "newest": FORMAT}
        return self.read(self.update(key, changes, {"attempts": 1}, when, **values))

    def charge_seller(self, record: Record, total_usd: float) -> bool:
        """Set what counts against a leased seller's ceiling. False if the lease had been lost."""
        if not self._update_leased(record, {"charged_usd": total_usd}):
            return False
        record.charged_usd = total_usd
        return True

    def point_name_at(self, record: Record, domain: str) -> Record | None:
        """Note where a leased name leads, so that erasing the name from now on erases both."""
        return self.read(self._update_leased(record, {"same_as": domain}))

    def keep_replies(self, record: Record, replies: bytes, expires_at: int) -> None:
        item = {"format": 1, "replies": replies, "expires_at": expires_at}
        self.table.update(Key.single("kept", record.key), item)
        record.has_kept = True

    def kept_replies(self, record: Record) -> Item | None:
        return self.table.get(Key.single("kept", record.key))

    def drop_kept_replies(self, key: str) -> None:
        self.table.delete(Key.single("kept", key))

    def release_for_later(
        self, record: Record, status: Status, reason: str, due: float, spent: float
    ) -> Record | None:
        """Give up the lease without an outcome. The seller is due for another attempt at `due`."""
        changes = record.model_dump(include={"attempts", "throttles", "counted_on"})
        changes |= indexes.due_attributes(record, due, _lane(record.refreshing))
        return self._release(record, changes | {"status": status, "reason": reason}, spent)

    def finish(self, record: Record, outcome: Outcome, spent: float) -> Record | None:
        """Store an outcome and give up the lease. None if the lease had been lost."""
        state = self._state_after(record, outcome)
        after = self._with_score(record.model_copy(update=state))
        changes = {name: value or None for name, value in state.items()}
        if isinstance(outcome, Scored):
            changes["research"] = outcome.research.model_dump_json()
        changes |= dict.fromkeys(("forced", "counted_on", "throttles", "refreshing", "asked_at"))
        if record.charged_usd:
            changes["renews_at"] = record.renews_at or time.time() + DAY
        # After a failure too: a company with this domain may hold another seller's facts.
        for_hubspot = bool(after.domain or after.storefront or after.hubspot_ids or after.score)
        changes |= self._result_attributes(
            after, for_hubspot and not isinstance(outcome, Identified)
        )
        stored = self._release(record, changes, spent)
        return stored and self.rerank(stored)

    def supply(
        self, key: str, values: Mapping[str, Supplied | None], confirmed: Iterable[str] = ()
    ) -> Record | None:
        """Set or withdraw supplied values, by attribute. None if the seller has been erased.

        The new rank is part of the same write, so the seller is never out of the ranking.
        """
        texts: Item = {name: value and value.model_dump_json() for name, value in values.items()}
        confirmed = set(confirmed)
        add = {"revision": 1, "confirmed_names": confirmed}
        authors.note(self.table, key, values.values())
        while record := self.load([key]).get(key):
            record.supplied = {name: v for name, v in {**record.supplied, **values}.items() if v}
            record.confirmed_names |= confirmed
            changes = texts | self._changed_result(self._with_score(record))
            if item := self.update(key, changes, add, UNCHANGED, seen=record.revision):
                return self.read(item)
        authors.expire(self.table, key, values.values())
        return None

    def rerank(self, record: Record) -> Record:
        """The record, ranked again and marked for HubSpot if its facts or the rubric changed."""
        rank = indexes.rank_attributes(record, self.rubric, self.settings)["index2_sk"] or ""
        if record.index2_sk == rank:
            return record
        changes = self._changed_result(record)
        item = self.update(record.key, changes, {"revision": 1}, UNCHANGED, seen=record.revision)
        return self.read(item) or record  # whoever changed it meanwhile has done the same

    def postpone(self, record: Record, seconds: float) -> bool:
        """Move an overdue seller's due time. False if the index was behind."""
        now, later = (indexes.sortable_time(time.time() + wait) for wait in (0, seconds))
        when = "#index1_sk <= :now"
        return bool(self.update(record.key, {"index1_sk": later}, None, when, now=now))

    def note_write(self, record: Record, result: InHubspot) -> None:
        """Record how writing to HubSpot went, unless a newer result or request has come since."""
        changes: Item = dict.fromkeys(("hubspot_error", "unwritten", "create_company"))
        changes |= indexes.due_attributes(record, self._refresh_at(record), "refresh")
        self._update_unless_superseded(record, changes | {"hubspot": result})

    def rewrite_changed(self, written: Mapping[str, Record]) -> None:
        """Have those written again that changed while they were on their way to HubSpot.

        The older result may have arrived after another writer's newer one.
        """
        for key, record in self.load(written).items():
            if record.revision != written[key].revision:
                self.update(key, indexes.UNRANKED)

    def note_failed_write(self, record: Record, error: str, retry_in: float) -> None:
        self._update_unless_superseded(
            record,
            {"hubspot_error": error} | indexes.due_attributes(record, time.time() + retry_in),
        )

    def note_companies(self, key: str, company_ids: set[str], created: str | None = None) -> None:
        self.update(key, _without_empty(created_company=created), {"companies": company_ids})

    def begin_creation(self, record: Record) -> bool:
        """False if its company was created, or may have been too lately for a search to show."""
        now = time.time()
        not_lately = "attribute_not_exists(#creating_at) OR #creating_at < :long_ago"
        when = f"{EXISTS} AND attribute_not_exists(#created_company) AND ({not_lately})"
        long_ago = now - LONGEST_SEARCH_LAG
        return bool(self.update(record.key, {"creating_at": now}, None, when, long_ago=long_ago))

    def cancel_creation(self, record: Record) -> None:
        self.update(record.key, {"creating_at": None})

    def _state_after(self, record: Record, outcome: Outcome) -> Item:
        healthy: Item = {"reason": "", "failures": 0, "dead": False, "retry_at": 0}
        match outcome:
            case Scored(research):
                return healthy | {"status": Status.SCORED, "research": research}
            case Identified(domain):
                return healthy | {"status": Status.IDENTIFIED, "same_as": domain}
            case Failed(reason, dead):
                days = max(7, self.settings.fresh_days) if dead else 7
                retry_at = time.time() + days * DAY * 2 ** min(record.failures, 4)
                state: Item = {"status": Status.FAILED, "reason": reason, "same_as": None}
                return state | {"failures": record.failures + 1, "dead": dead, "retry_at": retry_at}

    def _with_score(self, record: Record) -> Record:
        record.score = record.score_as(record.listed_name, self.settings)
        return record

    def _changed_result(self, record: Record) -> Item:
        for_hubspot = bool(record.research or record.companies or record.score)
        return self._result_attributes(record, for_hubspot)

    def _result_attributes(self, record: Record, for_hubspot: bool) -> Item:
        """The seller's score, rank and next step. A pending seller keeps its place in the queue."""
        now = time.time()
        unwritten = now if for_hubspot and self.settings.write_to_hubspot else None
        # Only a runtime from before format 2, after a rollback, reads the stored score.
        changes: Item = {"score": record.score and record.score.model_dump_json()}
        changes |= {"unwritten": unwritten, "hubspot_error": None}
        changes |= indexes.rank_attributes(record, self.rubric, self.settings)
        if record.pending:
            return changes
        if unwritten:
            return changes | indexes.due_attributes(record, now + LONGEST_WRITE_WAIT)
        return changes | indexes.due_attributes(record, self._refresh_at(record), "refresh")

    def _refresh_at(self, record: Record) -> float | None:
        if not record.research:
            return None
        stale_at = record.research.researched_at.timestamp() + self.settings.fresh_days * DAY
        return max(stale_at, record.retry_at)

    def _update_unless_superseded(self, record: Record, changes: Item) -> None:
        same = f"#unwritten = :written AND NOT ({_PENDING})"
        values = _PENDING_VALUES | {"written": record.unwritten}
        self.update(record.key, changes, None, same, **values)

    def _release(self, record: Record, changes: Item, spent: float) -> Record | None:
        money = {"charged_usd": record.charged_usd or None, "has_kept": record.has_kept or None}
        changes = changes | money | {"lease_until": None}
        item = self._update_leased(record, changes, {"spent_usd": spent, "revision": 1})
        if record.has_kept and not item:  # the seller may have been forgotten
            self.drop_kept_replies(record.key)
        return self.read(item)

    def _update_leased(self, record: Record, changes: Item, add: Item | None = None) -> Item | None:
        held = "#lease_until = :lease"
        return self.update(record.key, changes, add, held, lease=record.lease_until)


def _without_empty(**values: Any) -> Item:
    return {name: value for name, value in values.items() if value}


def _lane(refreshing: bool) -> indexes.Lane:
    return "refresh" if refreshing else "due"
