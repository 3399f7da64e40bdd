"""Writing a confirmed wrap-up to HubSpot, each record at most once.

HubSpot has no idempotency key for creating records. So each write is noted in the table before it
is sent, and carries a reference by which a retry can find it if the reply was lost.
"""

import math
import re
import time
import uuid
from collections.abc import Callable
from functools import partial

from agentcore.dialler.crm import queries, text
from agentcore.dialler.crm.contacts import ContactKeys
from agentcore.dialler.crm.directory import Directory
from agentcore.dialler.wrap_up import writes
from agentcore.dialler.wrap_up.changes import Change, Result
from agentcore.dialler.wrap_up.draft import Progress
from agentcore.dialler.wrap_up.drafts import Busy, Drafts
from agentcore.dialler.wrap_up.writes import Write
from morpheus_llm.deadline import deadline
from morpheus_llm.errors import MorpheusError
from morpheus_llm.hubspot import OBJECTS, HubSpot, HubSpotError

WRITE_SECONDS = 20
WRITE_LAG_SECONDS = 60  # a write that has not appeared by then is taken as lost
SEARCH_LAG_SECONDS = 900  # likewise for a new contact, which only a search can find


class CallLog:
    def __init__(
        self, hubspot: HubSpot, directory: Directory, drafts: Drafts, progress: Progress
    ) -> None:
        self._hubspot = hubspot
        self._directory = directory
        self._drafts = drafts
        self._progress = progress

    def finish(self) -> Progress:
        """Write what is not yet written. Safe to call again after any failure."""
        try:
            self._add_contact()
            self._add_activities()
            self._apply_changes()
        except MorpheusError as error:
            kind = Busy if isinstance(error, Busy) else MorpheusError
            draft, written = self._progress.draft, len(self._progress.written)
            remedy = f"Confirm draft {draft.id} again to finish; nothing is written twice."
            if isinstance(error, HubSpotError) and error.status in (400, 404):
                remedy += " If the contact was deleted, wrap up with another in its place."
            logged = f"{written} of {len(draft.call.tasks) + 1} records are known to be logged."
            raise kind(error.code, f"{error.message} {logged} {remedy}") from error
        return self._progress

    def _add_contact(self) -> None:
        draft = self._progress.draft
        if draft.contact.id:
            return

        created = self._drafts.created(draft.contact)

        def find() -> str | None:
            if (known := created.read()) and self._exists("contacts", known):
                return known
            found = self._directory.find(ContactKeys(phone=draft.contact.phone))
            return next((each.id for each in found if each.name == draft.contact.name), None)

        # Another draft may have added them since the preview.
        known = None if self._progress.attempted_at else find()
        try:
            contact_id = known or self._create_once(writes.contact(draft), find)
        except HubSpotError as error:  # a contact has been given that email since the preview
            if not (error.status == 409 and (holder := re.search(r"ID: (\d+)", error.detail))):
                raise
            contact_id = holder[1]
        created.write(contact_id)
        contact = draft.contact.model_copy(update={"id": contact_id})
        self._save(draft=draft.model_copy(update={"contact": contact}), attempted_at=0.0)

    def _add_activities(self) -> None:
        draft, done = self._progress.draft, len(self._progress.written)
        # HubSpot refuses a call that is linked to a deleted record.
        links = [] if done else [to for to in draft.links if self._exists(to.object_type, to.id)]
        try:
            self._create_all(writes.activities(draft, links))
        except HubSpotError as error:  # a key that may log calls may yet not link them to deals
            if not (error.status == 403 and links and not self._progress.written):
                raise
            self._save(draft=draft.model_copy(update={"links": []}))
            self._create_all(writes.activities(draft, []))

    def _create_all(self, activities: list[Write]) -> None:
        for write in activities[len(self._progress.written) :]:
            record_id = self._create_once(write, partial(self._find, write))
            self._save(written=[*self._progress.written, record_id], attempted_at=0.0)

    def _exists(self, object_type: str, record_id: str) -> bool:
        return bool(self._hubspot.batch_read(object_type, [record_id], ["hs_object_id"]))

    def _create_once(self, write: Write, find: Callable[[], str | None]) -> str:
        # Taken before looking, so that "not there" is known to be from after the wait.
        lag = SEARCH_LAG_SECONDS if write.object_type == "contacts" else WRITE_LAG_SECONDS
        wait = self._progress.attempted_at + lag - time.time()
        if self._progress.attempted_at and (record_id := find()):
            return record_id
        if wait > 0:
            message = f"An earlier attempt may still reach HubSpot: wait {math.ceil(wait)} seconds."
            is_being_sent = self._progress.attempt and lag - wait < WRITE_SECONDS
            raise (Busy if is_being_sent else MorpheusError)("unavailable", message)
        self._save(attempted_at=time.time(), attempt=uuid.uuid4().hex)
        try:
            with deadline(WRITE_SECONDS):
                path = f"{OBJECTS}/{write.object_type}"
                return str(self._hubspot.request("POST", path, write.body)["id"])
        except MorpheusError as error:
            if isinstance(error, HubSpotError) and error.maybe_applied:
                self._save(attempt="")
            else:
                self._save(attempted_at=0.0)
            raise

    def _find(self, write: Write) -> str | None:
        """Reads associations, because a fresh record is missing from searches."""
        contact_id, kind = self._progress.draft.contact.id, write.object_type
        body = writes.BODY[kind]
        for ids in queries.all_links(self._hubspot, "contacts", contact_id, kind):
            for record in self._hubspot.batch_read(kind, ids, [body]):
                if write.reference in text.raw(record, body):
                    return str(record["id"])
        return None

    def _apply_changes(self) -> None:
        """A deal's changes go together, since HubSpot re-dates a deal as it closes.

        Others go alone, so that a refused number does not take do-not-call with it.
        """
        draft = self._progress.draft
        updates: dict[str, list[Change]] = {}
        for change in draft.changes:
            if change.apply and not change.result:
                key = f"deal {change.record_id}" if change.object_type == "deals" else change.id
                updates.setdefault(key, []).append(change)
        for changes in updates.values():
            record_id = changes[0].record_id or draft.contact.id
            results = self._update(changes[0].object_type, record_id, changes)
            with_results = [
                each.model_copy(update={"result": results.get(each.id, each.result)})
                for each in self._progress.draft.changes
            ]
            self._save(draft=draft.model_copy(update={"changes": with_results}))

    def _update(self, object_type: str, record_id: str, changes: list[Change]) -> dict[str, Result]:
        """Sets only what still has its previewed value, which also makes it safe to repeat."""
        results: dict[str, Result] = {change.id: "changed_since" for change in changes}
        due = []
        names = [change.property for change in changes]
        names += ["hs_is_closed"] if object_type == "deals" else []
        for record in self._hubspot.batch_read(object_type, [record_id], names):
            is_closed = text.is_ticked(record, "hs_is_closed")
            for change in changes:
                if change.holds(record, change.stored_new):
                    results[change.id] = "applied"
                elif change.holds(record, change.stored_old) and not is_closed:
                    due.append(change)
        values = {change.property: change.stored_new for change in due}
        try:
            refused = bool(due and self._hubspot.batch_update(object_type, {record_id: values}))
        except HubSpotError as error:
            if error.code != "not_configured" or error.status == 401:
                raise
            refused = True  # for lack of a scope or a property
        return results | {change.id: "refused" if refused else "applied" for change in due}

    def _save(self, **changes: object) -> None:
        self._progress = self._drafts.save(self._progress, **changes)
