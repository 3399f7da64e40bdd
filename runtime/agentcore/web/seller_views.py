"""Sellers as the page shows them."""

from datetime import date as Day
from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel

from agentcore.web.sources import web_address
from morpheus_sales import scoring
from morpheus_sales.results.result import Result
from morpheus_sales.scoring import Verdict
from morpheus_sales.sellers.records import Supplied
from morpheus_sales.settings import EnrichmentSettings


class SellerRow(BaseModel):
    key: str | None  # to open it by, with its name. A row that was skipped has none.
    name: str
    domain: str | None
    storefront: str | None
    status: str
    reason: str
    score: int | None
    possible: int | None
    tier: str | None
    coverage: float | None

    @classmethod
    def of(cls, result: Result) -> Self:
        return cls(key=result.key, **result.summary())


class FieldChoice(BaseModel):
    name: str
    type: Literal["text", "number", "boolean", "choice"]
    choices: list[str]
    description: str

    @classmethod
    def all_in(cls, settings: EnrichmentSettings) -> list[Self]:
        return [
            cls(name=name, **field.model_dump(include={*cls.model_fields}))
            for name, field in settings.active_fields.items()
        ]


class SellerFact(BaseModel):
    field: str
    text: str | None = None  # None: it is unknown
    quote: str | None = None
    url: str | None = None
    date: Day | None = None
    supplied_by: str | None = None  # a person, whose value outranks research
    corrected: bool = False  # by a correction, rather than in a list's column

    @classmethod
    def of(cls, result: Result, name: str) -> Self:
        shown = cls(field=name)
        if fact := result.facts.get(name):
            shown.text, shown.date = result.text(name), fact.date
            shown.quote, shown.url = fact.quote or None, web_address(fact.url)
        if isinstance(fact, Supplied):
            shown.supplied_by, shown.corrected = fact.by, fact.column is None
        return shown


class Seller(SellerRow):
    researched_at: datetime | None
    criteria: list[Verdict]
    facts: list[SellerFact]  # one for each field
    fields: list[FieldChoice]  # what a correction may say

    @classmethod
    def of(cls, result: Result) -> Self:
        settings = result.settings
        return cls(
            **dict(SellerRow.of(result)),
            researched_at=result.researched_at,
            criteria=scoring.verdicts(result.facts, settings) if result.score else [],
            facts=[SellerFact.of(result, name) for name in settings.active_fields],
            fields=FieldChoice.all_in(settings),
        )


class ListName(BaseModel):
    name: str
    rows: int


class Sellers(BaseModel):
    # "empty": the stage has no sellers yet. "off": it has no enrichment, so none can be corrected.
    state: Literal["ready", "empty", "off"]
    sellers: list[SellerRow] = []  # best first
    more: bool = False  # more than the limit match
    complete: bool = True  # false: the search stopped early, so others may match
    lists: list[ListName] = []
    tiers: list[str] = []
    fields: list[FieldChoice] = []
