"""What the model makes of a rep's notes."""

from datetime import date, time
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field, StringConstraints

MAX_SUMMARY = 8000

Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Summary = Annotated[str, StringConstraints(min_length=1, max_length=MAX_SUMMARY)]
Outcome = Literal[
    "connected", "left_live_message", "left_voicemail", "no_answer", "busy", "wrong_number"
]
ChangeKind = Literal[
    "deal_stage",
    "deal_amount",
    "deal_close_date",
    "task_completed",
    "phone",
    "mobile",
    "do_not_call",
]
MAX_TASKS = 10


def _is_near(day: date) -> date:
    if not 2000 <= day.year <= 2200:
        raise ValueError("give a date in this century")
    return day


class Task(BaseModel):
    subject: Line = Field(description="What the rep must do")
    due: Annotated[date, AfterValidator(_is_near)]
    due_time: time | None = Field(
        default=None, description="HH:MM on the rep's clock, only if the notes give a time"
    )


class ProposedChange(BaseModel):
    kind: ChangeKind
    record_id: str = Field(default="", description="The id of the listed deal or task")
    value: str = Field(
        default="",
        description="A stage as it is listed; an amount in plain digits; a date as YYYY-MM-DD; or a"
        " number as the notes write it, and empty if the stored one is wrong",
    )
    quote: str = Field(description="The words in the notes that ask for this, copied exactly")


class CallSummary(BaseModel):
    """A call as it will be logged in the CRM. Use only what the rep's notes say."""

    title: Line
    summary: Summary = Field(
        description="Every fact, in plain text. Of a transcript, what matters, in 300 words at most"
    )
    outcome: Outcome
    tasks: list[Task] = Field(
        max_length=MAX_TASKS,
        description="The rep's follow-ups, if any. One with no date is due the next working day",
    )
    deal_id: str = Field(default="", description="The listed deal that the call was about, if any")
    changes: list[ProposedChange] = Field(
        default=[],
        max_length=20,
        description="Changes to the listed records that the notes ask for or report as settled",
    )
