"""A seller's result, as it is shown to one row or in the ranking."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

from morpheus_sales.facts import Fact
from morpheus_sales.labels import column_labels
from morpheus_sales.scores import SellerScore
from morpheus_sales.scoring import text_of, value_of
from morpheus_sales.sellers import indexes
from morpheus_sales.sellers.indexes import REVIEW
from morpheus_sales.sellers.lists import Row
from morpheus_sales.sellers.records import Record, Status, Supplied
from morpheus_sales.settings import EnrichmentSettings

SKIPPED = "skipped"


@dataclass(slots=True)
class Result:
    settings: EnrichmentSettings = field(repr=False)
    name: str
    status: str  # a seller's status, or "review" or "skipped"
    reason: str = ""
    score: SellerScore | None = None
    facts: dict[str, Fact] = field(default_factory=dict)
    record: Record | None = None
    row: Row | None = None
    header: list[str] = field(default_factory=list)  # of the row's list
    key: str | None = None  # that it was asked for under, which may be a name's

    @classmethod
    def of(
        cls,
        record: Record,
        settings: EnrichmentSettings,
        name: str | None = None,
        key: str | None = None,
    ) -> Self:
        """For the company of that name: research is shared, but may be about another company."""
        listed, asked = record.listed_name, key or record.key
        name = listed if name is None else name
        if reason := record.review_reason(name, key):
            return cls(settings, name, REVIEW, reason, record=record, key=asked)
        score = record.score if name == listed else record.score_as(name, settings)
        name = name or (score.name if score else "")
        facts = record.facts(settings)
        status = record.status.value
        return cls(settings, name, status, record.reason, score, facts, record, key=asked)

    @property
    def rank(self) -> str:
        name = (self.record.name or self.record.key) if self.record else self.name
        return indexes.rank_text(self.score, self.status == REVIEW, name, self.settings)

    @property
    def identity(self) -> tuple[str, str] | None:
        """The same for all rows about one company. None for a row without a seller."""
        if not self.record:
            return None
        return self.record.key, self.name if self.status == REVIEW else ""

    @property
    def researched_at(self) -> datetime | None:
        research = self.record.research if self.record and self.score else None
        return research.researched_at if research else None

    @property
    def note(self) -> str:
        return "" if self.status == Status.SCORED else f"{self.status}: {self.reason}".rstrip(": ")

    @property
    def columns(self) -> dict[str, str]:
        """The row's cells, by their columns' labels."""
        cells = self.row.cells if self.row else []
        header = self.header + [""] * (len(cells) - len(self.header))
        return dict(zip(column_labels(header), cells, strict=False))

    def value(self, name: str) -> bool | float | str | None:
        return value_of(self.facts[name], self.settings) if name in self.facts else None

    def text(self, name: str) -> str:
        return text_of(self.facts[name], self.settings)

    def source(self, name: str) -> str:
        fact = self.facts[name]
        return fact.source if isinstance(fact, Supplied) else fact.url

    def summary(self) -> dict[str, Any]:
        record, score = self.record, self.score
        return {
            "name": self.name,
            "domain": record and record.domain,
            "storefront": record and record.storefront,
            "status": self.status,
            "reason": self.reason,
            "score": score and score.score,
            "possible": score and score.possible,
            "tier": score and score.tier,
            "coverage": score and score.coverage,
        }

    def as_data(self) -> dict[str, Any]:
        record, at = self.record, self.researched_at
        return {"format": 1, **self.summary()} | {
            "key": record and record.key,
            "reasons": self.score.reasons if self.score else [],
            "researched_at": at and at.isoformat().replace("+00:00", "Z"),
            "facts": {name: self._fact_data(name) for name in self.facts},
            "row": self.row and self.row.number,
            "columns": self.columns,
            "hubspot": record and record.hubspot,
            "hubspot_error": (record and record.hubspot_error) or None,
        }

    def _fact_data(self, name: str) -> dict[str, Any]:
        """`value` is in US dollars, as it is everywhere else. `amount` is what the source said."""
        fact = self.facts[name]
        data = fact.model_dump(
            mode="json", exclude={"listed_as", "at", "caller"}, exclude_none=True
        )
        if fact.currency in (None, "USD"):
            return data
        rated_on = self.settings.rates.as_of.isoformat()
        return data | {"value": self.value(name), "amount": fact.value, "rate_of": rated_on}
