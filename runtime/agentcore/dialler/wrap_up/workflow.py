"""A rep's notes as a logged call, tasks and changes: previewed, then written on confirmation."""

import asyncio
import json
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cached_property

from agentcore.dialler.crm import contacts, phones, text
from agentcore.dialler.crm.contacts import Contact, ContactKeys
from agentcore.dialler.crm.directory import Directory
from agentcore.dialler.crm.records import Records
from agentcore.dialler.workflow import RepWorkflow
from agentcore.dialler.wrap_up.call_log import CallLog
from agentcore.dialler.wrap_up.changes import Change
from agentcore.dialler.wrap_up.draft import Call, Draft, FollowUp, Link, NewContact, Progress
from agentcore.dialler.wrap_up.drafts import Busy, Drafts, digest, new_id
from agentcore.dialler.wrap_up.edits import Edits, edited, reinterpreted, screened
from agentcore.dialler.wrap_up.proposals import Proposals
from agentcore.dialler.wrap_up.request import WrapUp, WrapUpRequest
from agentcore.dialler.wrap_up.summary import CallSummary
from agentcore.lookups import hubspot_of
from agentcore.rep import Owner, Rep, lacks_scope
from agentcore.time_zones import name_of
from morpheus_llm.deadline import remaining
from morpheus_llm.errors import MorpheusError
from morpheus_llm.guardrail import stage_guardrail

BUSY_SECONDS = 0.5
_NOT_APPLIED = {
    "changed_since": "Someone changed, closed or deleted it after the preview.",
    "refused": "HubSpot refused it: `morpheus doctor` checks the key's scopes. Change it there.",
}


class WrapUpWorkflow(RepWorkflow[WrapUpRequest, WrapUp]):
    input_model = WrapUpRequest
    smoke_test = {"phone": "+1 202 555 0100", "notes": "No answer."}

    @cached_property
    def _drafts(self) -> Drafts:
        return Drafts(self.config.table_name, self.ctx)

    @cached_property
    def _directory(self) -> Directory:
        return Directory(hubspot_of(self.config), self.config.settings)

    async def run(self, input: WrapUpRequest) -> WrapUp:
        if input.confirm:
            return await self._confirm_when_free(input.confirm)
        if input.edit and input.edits:
            return await self._edit(input.edit, input.edits)
        found = await asyncio.to_thread(self._directory.find, input)
        if not found and input.new_contact:
            found = [await self._new_contact(input.new_contact, input.phone or "")]
        if (status := contacts.status_of(found)) != "found":
            return WrapUp(status=status, contacts=found)
        return await self._preview(found[0], input)

    async def _confirm_when_free(self, draft_id: str) -> WrapUp:
        """After a double click or a retry, wait for the other request and give its answer."""
        gives_up = time.monotonic() + remaining(self.config.settings.deadline_seconds) / 2
        while True:
            try:
                return await asyncio.to_thread(self._confirm, draft_id)
            except Busy:
                if time.monotonic() > gives_up:
                    raise
            await asyncio.sleep(BUSY_SECONDS)

    def _confirm(self, draft_id: str) -> WrapUp:
        if self.ctx.trial:
            message = "A trial never writes to the CRM, so it cannot confirm. Check the preview."
            raise MorpheusError("forbidden", message)
        progress = self._drafts.confirm(draft_id)
        log = CallLog(hubspot_of(self.config), self._directory, self._drafts, progress)
        reply = _reply(progress := log.finish())
        for change in progress.draft.changes:
            if why := _NOT_APPLIED.get(change.result or ""):
                what = f"Change {change.id} ({change.kind.replace('_', ' ')}) was not made."
                self.warn(MorpheusError("invalid_input", f"{what} {why}"))
        reply.status = "logged" if progress.draft.id == draft_id else "already_logged"
        return reply

    async def _edit(self, draft_id: str, edits: Edits) -> WrapUp:
        progress = await asyncio.to_thread(self._drafts.load, draft_id)
        if progress.confirmed:
            raise MorpheusError("invalid_input", "This draft is confirmed. Change it in HubSpot.")
        region = self.config.settings.phone_region
        draft = await edited(progress.draft, edits, stage_guardrail(), region)
        self._warn_of_mistakes(draft)
        for message in reinterpreted(edits, draft):
            self.warn(MorpheusError("invalid_input", message))
        return _reply(await asyncio.to_thread(self._drafts.save, progress, draft=draft))

    async def _new_contact(self, new: NewContact, phone: str) -> Contact:
        number = phones.parse(phone, self.config.settings.phone_region)
        new = await screened(stage_guardrail(), new, *NewContact.model_fields)
        if new.email:  # HubSpot would refuse a second contact with it
            for other in await asyncio.to_thread(
                self._directory.find, ContactKeys(query=new.email)
            ):
                message = f"Contact {other.id} has that email. Give its id in place of the number."
                raise MorpheusError("invalid_input", message)
        values = {"firstname": new.name, "email": new.email, "company": new.company}
        values |= {"jobtitle": new.title, "phone": phones.written(number)}
        return Contact.of({"id": "", "properties": values})

    async def _preview(self, contact: Contact, input: WrapUpRequest) -> WrapUp:
        call_keys = _call_keys(contact, input)
        if earlier := await asyncio.to_thread(self._drafts.confirmed_for, contact, call_keys):
            return _reply(earlier)
        records = Records(self.config, contact, ("deals", "tasks"))
        owner, zone, unfinished, _ = await asyncio.gather(
            self._owner(),
            self._zone_of(input),
            asyncio.to_thread(self._drafts.unfinished_for, contact),
            records.load(score=False) if contact.id else records.load_new(contact),
        )
        for part, error in records.missing.items():
            self.warn(MorpheusError(error.code, f"The draft ignores the {part}. {error}"))
        called_at = (input.called_at or datetime.now(UTC)).astimezone(zone).replace(microsecond=0)
        proposals = Proposals(contact, records, owner, zone, self.config)
        said = await self._summarise(contact, input, called_at, proposals)
        changes, warnings = await asyncio.to_thread(
            proposals.checked, said.changes, input.notes or ""
        )
        for warning in warnings:
            self.warn(warning)
        tasks = [FollowUp.of(task, zone) for task in said.tasks]
        draft = Draft(
            id=new_id(),
            contact=contact,
            called_at=called_at,
            time_zone=name_of(zone),
            call=Call(title=said.title, summary=said.summary, outcome=said.outcome, tasks=tasks),
            owner=owner,
            task_owner=owner or (Owner(id=contact.owner_id) if contact.owner_id else None),
            links=_links(records, said.deal_id, changes),
            changes=changes,
        )
        self._warn_of_mistakes(draft)
        progress = Progress(draft=draft, changed_at=0, call_key=next(iter(call_keys), ""))
        reply = _reply(await asyncio.to_thread(self._drafts.save, progress))
        if unfinished:
            reply.unfinished = unfinished.draft
            message = f"Draft {unfinished.draft.id} for this contact failed partway. Confirm it"
            self.warn(MorpheusError("unavailable", f"{message} to finish it."))
        return reply

    def _warn_of_mistakes(self, draft: Draft) -> None:
        mistakes = [
            f"Task {number} is due before the call, on {task.due}. Check its date."
            for number, task in enumerate(draft.call.tasks, 1)
            if task.due < draft.called_at.date()
        ]
        if draft.contact.do_not_call and draft.call.tasks:
            mistakes.append("This contact must not be called. Check the tasks.")
        for mistake in mistakes:
            self.warn(MorpheusError("invalid_input", mistake))

    async def _owner(self) -> Owner | None:
        """Raises if HubSpot could not say, since the call would be credited to nobody."""
        try:
            owner = await self.rep.owner()
        except MorpheusError as error:
            if lacks_scope(error):
                return None
            raise
        if self.ctx.email and not owner:
            message = "No HubSpot user has this rep's email, so the call is credited to nobody."
            self.warn(MorpheusError("not_configured", message))
        return owner

    async def _zone_of(self, input: WrapUpRequest) -> tzinfo:
        minutes = input.utc_offset_minutes
        offset = None if minutes is None else timedelta(minutes=minutes)
        offset = input.called_at.utcoffset() if input.called_at else offset
        if self.ctx.time_zone or offset is None:
            return await self.zone()
        said = timezone(offset)
        zone = await Rep(replace(self.ctx, time_zone=name_of(said)), self.config).zone()
        return zone if zone.utcoffset(input.called_at or datetime.now(zone)) == offset else said

    async def _summarise(
        self, contact: Contact, input: WrapUpRequest, called_at: datetime, proposals: Proposals
    ) -> CallSummary:
        if input.outcome and input.notes:
            title = f"Call with {contact.name or contact.email or 'a contact'}"[:200]
            typed = CallSummary(title=title, summary=input.notes, outcome=input.outcome, tasks=[])
            return await screened(stage_guardrail(), typed, "summary")
        known = {
            "today": f"{called_at:%A %Y-%m-%d}",
            "time": f"{called_at:%H:%M}",
            "contact": contact.name or contact.email or "the contact",
            "dialled": input.phone
            and phones.written(phones.parse(input.phone, self.config.settings.phone_region)),
        } | proposals.listed()
        # The notes are the prompt, which the guardrail masks. The session's history stays out.
        context = json.dumps(known, ensure_ascii=False)
        if memory := self.agent.memory_for(self.options):
            memory.start_private_session()  # only `morpheus explain` reads this turn
        self.options = replace(self.options, memory=memory, context=context)
        who = f"contact {contact.id}" if contact.id else "a new contact"
        prompt = f"Write up my call with {who} from these notes or this transcript.\n{input.notes}"
        said: CallSummary = (await self.ask(prompt, output=CallSummary)).structured_output
        return said


def _call_keys(contact: Contact, input: WrapUpRequest) -> list[str]:
    """This call's key, then any that it had before. Equal words alone never make one call."""
    if input.call_id:
        return [digest(input.call_id)]
    if not input.called_at:
        return []
    # By id, since a wrap-up can change the number. A contact had no id before it was created.
    names = filter(None, [contact.id, f"{contact.phone} {contact.name}"])
    return [digest(name, text.timestamp(input.called_at), input.notes) for name in names]


def _links(records: Records, deal_id: str, changes: list[Change]) -> list[Link]:
    """The company, and the deals that the notes are about or else the only open one."""
    deals = records.found["deals"]
    named = {deal_id, *(each.record_id for each in changes if each.object_type == "deals")}
    links = [
        Link(object_type="deals", id=deal["id"], name=text.field(deal, "dealname"))
        for deal in deals
        if deal["id"] in named or len(deals) == 1
    ]
    if records.company_id and records.company:
        name = records.company["name"]
        links.insert(0, Link(object_type="companies", id=records.company_id, name=name))
    return links


def _reply(progress: Progress) -> WrapUp:
    return WrapUp(
        status="already_logged" if progress.finished else "preview",
        contacts=[progress.draft.contact],
        draft=progress.draft,
        confirmed=progress.confirmed,
        record_ids=progress.written,
    )
