"""A seller as it is stored, and the states that it passes through."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, time
from enum import StrEnum
from typing import Any, Literal
from zlib import crc32

from pydantic import BaseModel, Json, model_validator

from morpheus_llm.aws.table import Key
from morpheus_sales import scoring
from morpheus_sales.facts import Fact, Research
from morpheus_sales.identity import Seller, is_key_of, mismatch_reason, namesake_reason
from morpheus_sales.names import full_name
from morpheus_sales.scores import SellerScore
from morpheus_sales.settings import EnrichmentSettings

FORMAT = 2
# A supplied value has an attribute of its own, so that two people never overwrite each other's.
# These are their prefixes. A correction outranks a column, and both outrank research.
FROM_COLUMN, CORRECTED = "supplied_column_", "supplied_correction_"


def item_key(key: str) -> Key:
    return Key.single("seller", key)


def column_attribute(field: str, listed_as: str) -> str:
    """One for each name, so that a row with the wrong website overwrites no other's value."""
    return f"{FROM_COLUMN}{field}_{crc32(full_name(listed_as).encode(errors='replace')):08x}"


def field_of(attribute: str) -> str:
    if attribute.startswith(CORRECTED):
        return attribute.removeprefix(CORRECTED)
    return attribute.removeprefix(FROM_COLUMN).rpartition("_")[0]


class Status(StrEnum):
    """A request makes any seller QUEUED. A worker leases it, and leaves it in any of these."""

    QUEUED = "queued"  # a message is on its way
    WAITING = "waiting"  # for a cap or a quota; the schedule queues it again
    SCORED = "scored"
    FAILED = "failed"  # any earlier research stands
    IDENTIFIED = "identified"  # a name, which now points at the seller with its domain


class InHubspot(StrEnum):
    WRITTEN = "written"
    CREATED = "created"
    UNMATCHED = "unmatched"  # no company has this seller's domain or id
    WITHHELD = "withheld"  # a company matches, but may be another one, or has another's result


@dataclass(frozen=True)
class Scored:
    research: Research


@dataclass(frozen=True)
class Failed:
    reason: str
    dead: bool = False  # the website is at fault, so trying again soon would not help


@dataclass(frozen=True)
class Identified:
    domain: str


type Outcome = Scored | Failed | Identified


class Supplied(Fact):
    """A value that a person gave."""

    url: str = ""
    quote: str = ""
    by: str
    # The key of a runtime's caller, whose email may not be their actor id.
    caller: str | None = None
    column: str | None = None  # the heading and the list that it came from
    list: str | None = None
    listed_as: str = ""  # the company that its row named
    at: float = 0  # of several columns' values, the latest counts

    @property
    def source(self) -> str:
        where = f", in the column {self.column} of {self.list}" if self.column else ""
        return f"supplied by {self.by}{where}"


class Record(BaseModel):
    """A seller's item in the table. Times are seconds since 1970."""

    format: Literal[1, 2]
    key: str
    revision: int = 0  # counts the changes that bear on the result

    # Who it is
    name: str = ""  # as it was first listed
    domain: str | None = None
    storefront: str | None = None
    country: str | None = None
    names: set[str] = set()  # all that it has been listed under
    sited_names: set[str] = set()  # those that came with its address, and not by a look-up
    confirmed_names: set[str] = set()  # those that a person says are this website's owner
    search_names: set[str] = set()  # those that it can be found by
    aliases: set[str] = set()  # the keys of names that led here
    same_as: str | None = None  # the domain of an identified name

    # The latest request
    status: Status
    reason: str = ""  # why it failed or waits
    asked_at: float | None = None  # by a person
    refreshing: bool = False  # only the schedule asked
    forced: bool = False  # by --force
    attempts: int = 0  # without those that were throttled or had to wait
    throttles: int = 0
    counted_on: str = ""  # the day whose cap it has been counted against
    lease_until: float = 0  # until when one worker has it to itself
    spent_usd: float = 0
    charged_usd: float = 0  # against the seller's ceiling, with what a worker has reserved
    renews_at: float | None = None  # from when any new request starts that count again
    has_kept: bool = False  # whether an earlier attempt kept Tavily's replies

    # What is known
    research: Json[Research] | None = None
    supplied: dict[str, Json[Supplied]] = {}  # by attribute
    score: SellerScore | None = None  # under the reader's rubric: the store works it out
    index2_sk: str = ""  # its rank
    failures: int = 0  # in a row
    dead: bool = False  # the last failure was the website's fault
    retry_at: float = 0  # after a failure, the earliest refresh
    earlier_list: str | None = None  # where the columns that format 1 kept here went

    # HubSpot
    hubspot_ids: set[str] = set()  # given by a file or a webhook
    companies: set[str] = set()  # that its result has been written to
    unwritten: float | None = None  # when the result that HubSpot still lacks was stored
    hubspot: InHubspot | None = None
    hubspot_error: str = ""
    create_company: bool = False
    created_company: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_item(cls, item: dict[str, Any]) -> dict[str, Any]:
        supplied = {name: value for name, value in item.items() if name.startswith("supplied_")}
        return item | {"supplied": supplied, "score": None}

    @property
    def seller(self) -> Seller:
        return Seller(self.name, self.domain, self.hubspot_ids, self.storefront, self.country)

    @property
    def pending(self) -> bool:
        return self.status in (Status.QUEUED, Status.WAITING)

    @property
    def hosts_others(self) -> bool:
        """If so, a page or subdomain of its site is likely another company's."""
        return bool(self.research and self.research.hosts_others)

    def review_reason(self, name: str, key: str | None = None) -> str | None:
        """Why the research is not about the company of that name, if it is not.

        `key` is the one that a row asked under.
        """
        if not self.research or full_name(name) in map(full_name, self.confirmed_names):
            return None
        if reason := mismatch_reason(replace(self.seller, name=name), self.research):
            return reason
        looked_up = [alias for alias in self.aliases if is_key_of(alias, name)]
        # A row that gave the website itself does not depend on what another row's look-up found.
        if looked_up and full_name(name) in map(full_name, self.sited_names):
            looked_up = [alias for alias in looked_up if alias == key]
        reasons = (namesake_reason(alias, self.aliases, self.research) for alias in looked_up)
        return next(filter(None, reasons), None)

    def _is_from_a_wrong_row(self, value: Supplied) -> bool:
        return bool(value.listed_as and self.review_reason(value.listed_as))

    @property
    def listed_name(self) -> str:
        """The name to show outside a list: one that fits the research, if any does."""
        names = filter(None, [self.name, *sorted(self.names - {self.name})])
        return next((name for name in names if not self.review_reason(name)), self.name)

    def facts(self, settings: EnrichmentSettings) -> dict[str, Fact]:
        facts = scoring.usable_facts(self.research.facts if self.research else {}, settings)
        for prefix in (FROM_COLUMN, CORRECTED):
            given = {
                field_of(attribute): value
                for attribute, value in sorted(self.supplied.items(), key=lambda each: each[1].at)
                if attribute.startswith(prefix) and not self._is_from_a_wrong_row(value)
            }
            facts |= scoring.usable_facts(given, settings)
        return facts

    def score_as(self, name: str, settings: EnrichmentSettings) -> SellerScore | None:
        """None if nothing is known, or if what is known is about another company."""
        facts = self.facts(settings)
        if not (self.research or facts) or self.review_reason(name):
            return None
        if self.research:
            name, at = name or self.research.name, self.research.researched_at
        else:
            at = datetime.combine(max(fact.date for fact in facts.values()), time(), UTC)
        return scoring.score(self.key, name, facts, at, settings)
