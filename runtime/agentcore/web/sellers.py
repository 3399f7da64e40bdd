"""Searching sellers, showing one's evidence, and correcting a fact."""

import asyncio
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from agentcore.web.seller_views import FieldChoice, ListName, Seller, SellerRow, Sellers
from agentcore.workflows.base import BaseWorkflow
from morpheus_llm.aws.table import Table
from morpheus_llm.errors import MorpheusError
from morpheus_llm.trial import before_writing_to
from morpheus_sales.queues import Queue
from morpheus_sales.results.browsing import BoundedSearch
from morpheus_sales.results.filters import Filter
from morpheus_sales.results.result import Result
from morpheus_sales.sellers import corrections, indexes, lists
from morpheus_sales.sellers.records import Record
from morpheus_sales.sellers.rubric import load_rubric
from morpheus_sales.sellers.store import Store

Text = Annotated[str, Field(max_length=2000)]
_OFF = "This stage has no enrichment. Set enrichment.enabled, and deploy."


class Search(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    query: str = Field(default="", max_length=200)  # part of a name or website
    where: list[Text] = Field(default=[], max_length=20)
    list: str | None = Field(default=None, max_length=lists.MAX_NAME_LENGTH)
    tier: str | None = Field(default=None, max_length=200)
    limit: int = Field(default=50, ge=1, le=500)


class WhichSeller(BaseModel):
    model_config = ConfigDict(extra="forbid")

    key: str = Field(min_length=1, max_length=500)
    name: Text | None = None  # the row's, since the website may prove to be another company's


class Correction(WhichSeller):
    field: str = Field(max_length=200)
    value: Text  # empty withdraws what was supplied


class _SellerWorkflow[In: BaseModel, Out: BaseModel](BaseWorkflow[In, Out]):
    @classmethod
    def needs_crm_tools(cls, from_page: bool) -> bool:
        return True

    def store(self) -> Store | None:
        """None until enrichment has been deployed."""
        table = Table(self.config.table_name)
        deployed = load_rubric(table)
        return Store(table, deployed, self._skipped) if deployed else None

    def find(self, which: WhichSeller) -> tuple[Store, Record]:
        if (store := self.store()) and (record := store.resolve([which.key]).get(which.key)):
            return store, record
        raise MorpheusError("invalid_input", "This seller is not stored. Search for it again.")

    def _skipped(self, message: str) -> None:
        self.warn(MorpheusError("not_configured", message))


class SellersWorkflow(_SellerWorkflow[Search, Sellers]):
    input_model = Search
    smoke_test = {"limit": 1}

    async def run(self, input: Search) -> Sellers:
        return await asyncio.to_thread(self._search, input)

    def _search(self, input: Search) -> Sellers:
        is_on = bool(self.config.hubspot_queue_url)
        if not (store := self.store()):
            return Sellers(state="empty" if is_on else "off")
        settings, every_list = store.settings, lists.every_list(store.table)
        listed = lists.find_list(store.table, input.list) if input.list else None
        only = Filter.of(settings, input.tier, input.where, listed.header if listed else ())
        search = BoundedSearch(store, only, input.query)
        found = search.best(listed, input.limit + 1)
        is_empty = not (found or indexes.any_ranked(store.table))
        return Sellers(
            state="off" if not is_on else "empty" if is_empty else "ready",
            sellers=[SellerRow.of(result) for result in found[: input.limit]],
            more=len(found) > input.limit,
            complete=search.complete,
            lists=[ListName(name=each.name, rows=each.rows) for each in every_list],
            tiers=indexes.groups(settings),
            fields=FieldChoice.all_in(settings),
        )


class SellerWorkflow(_SellerWorkflow[WhichSeller, Seller]):
    input_model = WhichSeller
    smoke_test = {"key": "smoke-test.example"}

    async def run(self, input: WhichSeller) -> Seller:
        store, record = await asyncio.to_thread(self.find, input)
        return Seller.of(Result.of(record, store.settings, input.name, input.key))


class CorrectWorkflow(_SellerWorkflow[Correction, Seller]):
    input_model = Correction
    smoke_test = False  # all that it does is write

    async def run(self, input: Correction) -> Seller:
        before_writing_to("a seller")
        if not (by := self.ctx.email or self.ctx.actor_id):
            raise MorpheusError("invalid_input", "A correction is credited. Give an actor_id.")
        if not (queue_url := self.config.hubspot_queue_url):
            raise MorpheusError("not_configured", _OFF)
        return await asyncio.to_thread(self._correct, input, by, Queue(queue_url))

    def _correct(self, input: Correction, by: str, queue: Queue) -> Seller:
        store, record = self.find(input)
        if reason := record.review_reason(input.name or record.listed_name, input.key):
            message = f"{reason} Until that is settled, its facts cannot be corrected."
            raise MorpheusError("invalid_input", message)
        values = {input.field: input.value}
        record = corrections.correct(store, record, values, by, caller=self.ctx.caller_key)
        try:
            corrections.send_to_hubspot(record, queue)
        except MorpheusError as error:
            late = "The correction is saved, but may take an hour to reach HubSpot."
            self.warn(MorpheusError(error.code, late))
        return Seller.of(Result.of(record, store.settings, input.name, input.key))
