"""The rep's call queue, in four round trips to HubSpot and with no model.

They are: the rep; their tasks, deals and companies; who is linked to those; those people.
"""

import asyncio
from datetime import date, datetime
from itertools import batched

from pydantic import BaseModel, ConfigDict, Field

from agentcore.dialler.crm import contacts, queries
from agentcore.dialler.today import pace, reasons
from agentcore.dialler.today.queue import Entry, Lead, rank
from agentcore.dialler.today.reasons import Source
from agentcore.dialler.workflow import RepWorkflow
from agentcore.lookups import hubspot_of
from agentcore.rep import OWNERS_SCOPE, Owner, lacks_scope
from agentcore.time_zones import name_of
from morpheus_llm.aws.table import Table
from morpheus_llm.deadline import deadline, remaining
from morpheus_llm.errors import MorpheusError
from morpheus_llm.hubspot import BATCH_SIZE, SEARCH_PAGE_SIZE, HubSpotError, Record

CONTACTS_PER_RECORD = 5


class TodayRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    limit: int = Field(default=25, ge=1, le=500)


class Today(BaseModel):
    rep: Owner
    date: date
    time_zone: str
    queue: list[Entry]
    more: int  # people past `limit`
    left_out: dict[str, int]  # records, by cause: do_not_call, no_number or unread
    missing: list[str]  # of tasks, deals and sellers, those that could not be loaded


class TodayWorkflow(RepWorkflow[TodayRequest, Today]):
    input_model = TodayRequest
    smoke_test = True

    async def run(self, input: TodayRequest) -> Today:
        settings = self.config.settings
        owner, zone = await asyncio.gather(self._owner(), self.zone())
        now = datetime.now(zone)
        sources = reasons.sources(owner.id, now, settings.business)
        seconds = remaining(settings.deadline_seconds)
        table = Table(self.config.table_name)
        searches = sum(len(source.offsets) for source in sources)
        waits = iter(await asyncio.to_thread(pace.waits, table, searches, seconds * 0.7))
        turns = [{offset: next(waits) for offset in source.offsets} for source in sources]
        with deadline(seconds * 0.85):  # a silent search leaves time to finish with the others
            found = await asyncio.gather(*map(self._leads, sources, turns, [now] * len(sources)))
        loaded = [each for each in found if not isinstance(each, MorpheusError)]
        missing = {
            source.name: each
            for source, each in zip(sources, found, strict=True)
            if isinstance(each, MorpheusError)
        }
        if not loaded:
            raise missing["tasks"]
        for name, error in missing.items():
            self.warn(MorpheusError(error.code, f"The queue lacks the {name}. {error}"))

        leads = [lead for some, _ in loaded for lead in some]
        people = await self._people(leads)
        queue, left_out = await asyncio.to_thread(rank, leads, people, now, settings)
        left_out["unread"] = sum(unread for _, unread in loaded)
        return Today(
            rep=owner,
            date=now.date(),
            time_zone=name_of(zone),
            queue=queue[: input.limit],
            more=len(queue[input.limit :]),
            left_out=dict(+left_out),
            missing=sorted(missing),
        )

    async def _owner(self) -> Owner:
        if not self.ctx.email:
            raise MorpheusError(
                "invalid_input",
                "The queue is one rep's. Give their HubSpot email as the actor (--actor),"
                " or in the token's email claim.",
            )
        try:
            owner = await self.rep.owner()
        except MorpheusError as error:
            if lacks_scope(error):
                message = f"The queue needs the scope {OWNERS_SCOPE} on HubSpot's service key."
                raise MorpheusError("not_configured", message) from error
            raise
        if not owner:
            raise MorpheusError(
                "invalid_input",
                "No HubSpot user has this rep's email. Use the one they log in with.",
            )
        return owner

    async def _leads(
        self, source: Source, turns: dict[int, float], now: datetime
    ) -> tuple[list[Lead], int] | MorpheusError:
        """The source's leads in order, and how many more it has. `turns` has each page's wait."""
        hubspot, kind = hubspot_of(self.config), source.object_type
        linked: dict[str, list[str]] = {}

        async def load(offset: int) -> queries.Page:
            await asyncio.sleep(turns[offset])
            page = await asyncio.to_thread(
                queries.first_page,
                hubspot,
                kind,
                source.properties,
                *source.any_of,
                sort=source.sort,
                limit=min(source.limit - offset, SEARCH_PAGE_SIZE),
                skip=offset,
            )
            ids = [each["id"] for each in page.records]
            linked.update(await asyncio.to_thread(queries.links, hubspot, kind, ids, "contacts"))
            return page

        try:
            pages = await asyncio.gather(*map(load, turns))
        except MorpheusError as error:
            # HubSpot refuses a search on a property that it lacks, without naming it.
            if source.name == "sellers" and isinstance(error, HubSpotError) and error.status == 400:
                setup = f"morpheus hubspot setup --stage {self.config.stage}"
                return MorpheusError("not_configured", f"HubSpot holds no scores. Run `{setup}`.")
            return error
        # Pages overlap if a record is added while they are read.
        records = {each["id"]: each for page in pages for each in page.records}.values()
        return [
            Lead(source.reason(each, now), linked.get(each["id"], [])[:CONTACTS_PER_RECORD])
            for each in sorted(records, key=lambda each: source.place(each, now))
        ], pages[-1].unread

    async def _people(self, leads: list[Lead]) -> list[Record]:
        """Any failure is an error, because only the contact says who must not be called."""
        ids = dict.fromkeys(each for lead in leads for each in lead.contact_ids)
        names = contacts.properties(self.config.settings.business.do_not_call_properties)
        read = hubspot_of(self.config).batch_read
        batches = (asyncio.to_thread(read, "contacts", b, names) for b in batched(ids, BATCH_SIZE))
        return [record for batch in await asyncio.gather(*batches) for record in batch]
