"""Where drafts are kept, and how one call is told from another."""

import hashlib
import json
import secrets
import time

from agentcore.dialler.crm.contacts import Contact
from agentcore.dialler.wrap_up.draft import Progress
from agentcore.session import SessionContext
from morpheus_llm.aws.stored_text import StoredText
from morpheus_llm.aws.table import Table
from morpheus_llm.errors import MorpheusError
from morpheus_llm.memory_ids import DEFAULT_TENANT

KEEP_DAYS = 7
POINTER = "to#"  # starts the name of an item that holds only an id


class Busy(MorpheusError):
    """Another request is working on the draft, and will soon be done."""


class Drafts:
    """One caller's drafts. No other tenant or actor can read or confirm them."""

    def __init__(self, table_name: str, ctx: SessionContext) -> None:
        self._table = Table(table_name)
        self._owner = key_prefix(ctx.tenant_id, ctx.actor_id, ctx.session_id)
        self._prefix = self._owner + ("trial#" if ctx.trial else "")

    def load(self, draft_id: str) -> Progress:
        if progress := self._read(draft_id):
            return progress
        raise MorpheusError(
            "invalid_input",
            f"You have no such draft: a preview is kept for {KEEP_DAYS} days. Preview it again.",
        )

    def save(self, old: Progress, **changes: object) -> Progress:
        """Fails if another request has saved the draft since `old` was read."""
        new = old.model_copy(update=changes | {"changed_at": time.time()})
        new.stored = new.model_dump_json()
        if self._item(old.draft.id[:16]).swap(old.stored, new.stored):
            return new
        raise Busy("unavailable", "Another request is working on this draft.")

    def confirm(self, draft_id: str) -> Progress:
        """The draft to write: this one, unless another of the same call was confirmed first."""
        progress = self.load(draft_id)
        if progress.confirmed:
            return progress
        if progress.call_key and not self._pointer(progress.call_key).swap(None, draft_id):
            first = self.load(self._pointer(progress.call_key).read() or "")
            _check_same_contact(first, progress.draft.contact)
            return self.confirm(first.draft.id)
        contact, attempted_at = progress.draft.contact, 0.0
        if not contact.id and (earlier := self.unfinished_for(contact)):
            attempted_at = 0.0 if earlier.draft.contact.id else earlier.attempted_at  # to add them
        self._latest(contact).write(draft_id)
        return self.save(progress, confirmed=True, attempted_at=attempted_at)

    def confirmed_for(self, contact: Contact, call_keys: list[str]) -> Progress | None:
        for key in call_keys:
            if first := self._read(self._pointer(key).read()):
                _check_same_contact(first, contact)
                return first
        return None

    def created(self, contact: Contact) -> StoredText:
        """Holds a new contact's id from its creation, since a search is slow to show it."""
        return self._pointer(digest("created", contact.phone, contact.name))

    def unfinished_for(self, contact: Contact) -> Progress | None:
        """The contact's last confirmed draft, if it is not all in HubSpot."""
        progress = self._read(self._latest(contact).read())
        return progress if progress and not progress.finished else None

    def _read(self, draft_id: str | None) -> Progress | None:
        if not (draft_id and draft_id[:16].isalnum()):
            return None
        stored = self._item(draft_id[:16]).read()
        progress = Progress.parse(stored) if stored else None
        return progress if progress and progress.draft.id == draft_id else None

    def _latest(self, contact: Contact) -> StoredText:
        """By number, so that a new contact has the same key before and after it is created."""
        return self._pointer(digest(contact.phone or contact.id, contact.name))

    def _pointer(self, key: str) -> StoredText:
        return self._item(POINTER + key)

    def _item(self, name: str) -> StoredText:
        return StoredText(self._table, self._prefix + name, KEEP_DAYS, self._owner)


def _check_same_contact(first: Progress, contact: Contact) -> None:
    """Otherwise a reused call_id would drop this call as already logged."""
    other = first.draft.contact
    same = contact.id == other.id if contact.id and other.id else contact.name == other.name
    if not same:
        message = "That call_id was used for another contact. Give each call its own."
        raise MorpheusError("invalid_input", message)


def new_id() -> str:
    return secrets.token_hex(8)


def key_prefix(tenant_id: str | None, actor_id: str | None, session_id: str | None) -> str:
    """Drafts belong to an actor or, where there is none, to the session."""
    owner = digest(tenant_id or DEFAULT_TENANT, actor_id, None if actor_id else session_id)
    return f"wrapup#{owner}#"


def digest(*parts: str | None) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]
