"""A wrap-up as it is previewed and stored: what will be written, and how far the writing got."""

import json
from datetime import UTC, date, datetime, time, tzinfo
from typing import Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from agentcore.dialler.crm.contacts import Contact
from agentcore.dialler.wrap_up.changes import Change
from agentcore.dialler.wrap_up.summary import Line, Outcome, Task
from agentcore.rep import Owner
from agentcore.time_zones import name_of

TASKS_DUE_AT = time(17)


class FollowUp(BaseModel):
    subject: str
    due: date
    due_at: AwareDatetime

    @classmethod
    def of(cls, task: Task, zone: tzinfo) -> Self:
        # Models add a Z to fit the schema's format, and still mean the rep's clock.
        due_at = datetime.combine(task.due, task.due_time or TASKS_DUE_AT, zone)
        return cls(subject=task.subject, due=task.due, due_at=due_at)


class Call(BaseModel):
    title: str
    summary: str
    outcome: Outcome
    tasks: list[FollowUp]


class NewContact(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Line
    email: str = Field(default="", max_length=200, pattern=r"^([^\s@]+@[^\s@]+\.[^\s@]+)?$")
    company: str = Field(default="", max_length=200)
    title: str = Field(default="", max_length=200)


class Link(BaseModel):
    object_type: Literal["companies", "deals"]
    id: str
    name: str


class Draft(BaseModel):
    id: str
    contact: Contact  # with no id until a new contact is created
    called_at: AwareDatetime
    time_zone: str
    call: Call
    owner: Owner | None = None  # credited with the call
    task_owner: Owner | None = None
    links: list[Link] = []  # of the call, beside the contact
    changes: list[Change] = []


class Progress(BaseModel):
    format: Literal[2] = 2
    draft: Draft
    changed_at: float
    call_key: str = ""  # shared by drafts that are known to be of one call
    confirmed: bool = False
    written: list[str] = []  # HubSpot's ids: the call, then each task
    attempted_at: float = 0  # when the next record was sent, if its fate is unknown
    attempt: str = ""  # tells one sender from another, until it gives up
    stored: str | None = Field(default=None, exclude=True)  # as it was read, to swap against

    @property
    def finished(self) -> bool:
        pending = any(change.apply and not change.result for change in self.draft.changes)
        return len(self.written) > len(self.draft.call.tasks) and not pending

    @classmethod
    def parse(cls, stored: str) -> Self:
        data = json.loads(stored)
        if data["format"] == 1:
            # Its tasks went to the contact's owner, and were due at 17:00 in the call's offset.
            draft = data["draft"]
            called_at = datetime.fromisoformat(draft["called_at"])
            owner_id = draft["contact"]["owner_id"]
            draft["time_zone"] = name_of(called_at.tzinfo or UTC)
            draft["task_owner"] = {"id": owner_id} if owner_id else None
            for task in draft["call"]["tasks"]:
                task["due_at"] = f"{task['due']}T{TASKS_DUE_AT}{draft['time_zone']}"
            data |= {"format": 2, "confirmed": bool(data["written"] or data["attempted_at"])}
        return cls.model_validate(data | {"stored": stored})
