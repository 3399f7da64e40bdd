"""What a wrap-up is sent, and what it answers."""

from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, BaseModel, Field, StringConstraints, model_validator

from agentcore.dialler.crm.contacts import Contact, ContactKeys
from agentcore.dialler.wrap_up.draft import Draft, NewContact
from agentcore.dialler.wrap_up.edits import Edits
from agentcore.dialler.wrap_up.summary import MAX_SUMMARY, Outcome

MAX_NOTES = 150_000  # an hour's transcript, with its speakers and times

Notes = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NOTES)]
DraftId = Annotated[str, Field(max_length=100)]


class WrapUpRequest(ContactKeys):
    """A contact and notes, to preview; or `edit` and `edits`; or `confirm` alone."""

    notes: Notes | None = None
    outcome: Outcome | None = None  # with it no model is asked, and the notes are the summary
    called_at: AwareDatetime | None = None  # by default, now
    utc_offset_minutes: int | None = Field(default=None, ge=-720, le=840)  # for "tomorrow"
    call_id: str | None = Field(default=None, max_length=200)  # the caller's name for this call
    new_contact: NewContact | None = None  # to create, if nobody has the phone number
    edit: DraftId | None = None
    edits: Edits | None = None
    confirm: DraftId | None = None

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        previews = self.names_someone or self.notes or self.called_at or self.new_contact
        if self.confirm and (previews or self.edit or self.edits):
            raise ValueError("send confirm alone: what is written is the draft as previewed")
        if (self.edit or self.edits) and (previews or not (self.edit and self.edits)):
            raise ValueError("send edit, a draft's id, with edits and nothing else")
        if not (self.confirm or self.edit or (self.notes and self.names_someone)):
            raise ValueError("give notes and a phone, query or contact_id, or confirm a draft's id")
        if self.outcome and not 0 < len(self.notes or "") <= MAX_SUMMARY:
            raise ValueError(f"notes are logged as typed only up to {MAX_SUMMARY:,} characters")
        if self.new_contact and (self.contact_id or not self.phone):
            raise ValueError("a new_contact needs a phone, and no contact_id")
        if self.called_at and not 2000 <= self.called_at.year <= 2200:
            raise ValueError("called_at is not the time of a call")
        return self


class WrapUp(BaseModel):
    status: Literal["preview", "logged", "already_logged", "not_found", "ambiguous"]
    contacts: list[Contact]
    draft: Draft | None = None
    confirmed: bool = False  # so it takes no more edits. With "preview", confirm it again.
    record_ids: list[str] = []  # in HubSpot: the call, then each task
    # With a preview: the contact's last wrap-up, if it failed partway. It may be this same call.
    unfinished: Draft | None = None
