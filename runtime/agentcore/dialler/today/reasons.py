"""Why to call someone today: what to search HubSpot for, and how to say it."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from typing import Literal, NamedTuple

from pydantic import BaseModel

from agentcore.config.settings import Business
from agentcore.dialler.crm import items, text
from agentcore.dialler.crm.items import Deal, OpenTask
from agentcore.dialler.crm.queries import Filter, where
from morpheus_llm.hubspot import SEARCH_PAGE_SIZE, Record
from morpheus_sales.properties import PREFIX

SCORE, TIER, LAST_CONTACTED = f"{PREFIX}score", f"{PREFIX}tier", "notes_last_contacted"
STALE = timedelta(days=14)


class Reason(BaseModel):
    kind: Literal["task", "deal", "seller"]
    record_id: str
    text: str


class Source(NamedTuple):
    name: str
    object_type: str
    properties: tuple[str, ...]
    any_of: list[list[Filter]]
    sort: str  # what is past `limit` goes unread, so the stalest come last
    limit: int
    place: Callable[[Record, datetime], float]  # in the queue, lowest first
    reason: Callable[[Record, datetime], Reason]

    @property
    def offsets(self) -> range:
        """Where each page starts. All are asked for at once, which saves a round trip."""
        return range(0, self.limit, SEARCH_PAGE_SIZE)


def sources(owner_id: str, now: datetime, business: Business) -> list[Source]:
    """In the order of the queue."""

    def midnight(days: int) -> int:
        day = datetime.combine(now.date() + timedelta(days), time(), now.tzinfo)
        return int(day.timestamp() * 1000)

    mine = where("hubspot_owner_id", "EQ", owner_id)
    due = [
        mine,
        where("hs_task_status", "NEQ", "COMPLETED"),
        where("hs_task_status", "NEQ", "DEFERRED"),
        where("hs_timestamp", "LT", midnight(1)),
    ]
    closing = [
        mine,
        where("hs_is_closed", "NEQ", "true"),
        where("closedate", "LT", midnight(business.closing_days + 1)),
    ]
    good = [mine, where(SCORE, "GTE", business.good_score), where(TIER, "NEQ", "disqualified")]
    quiet = [
        [*good, where(LAST_CONTACTED, "LT", midnight(1 - business.quiet_days))],
        [*good, where(LAST_CONTACTED, "NOT_HAS_PROPERTY")],
    ]
    seller = ("name", SCORE, LAST_CONTACTED)
    return [
        Source("tasks", "tasks", items.TASK, [due], "-hs_timestamp", 600, _oldest, _task),
        Source("deals", "deals", items.DEAL, [closing], "-closedate", 200, _nearest, _deal),
        Source("sellers", "companies", seller, quiet, f"-{SCORE}", 100, _best, _seller),
    ]


def last_contacted(record: Record, now: datetime) -> date | None:
    moment = text.moment(record, LAST_CONTACTED)
    return moment.astimezone(now.tzinfo).date() if moment else None


def _oldest(task: Record, now: datetime) -> float:
    """A stale backlog follows today's tasks, or it would push them off the page."""
    age = now - (text.moment(task, "hs_timestamp") or now)
    return (age if age > STALE else -age).total_seconds()


def _nearest(deal: Record, now: datetime) -> float:
    return abs(((items.close_date(deal, now.tzinfo) or now.date()) - now.date()).days)


def _best(seller: Record, _: datetime) -> float:
    return -float(text.raw(seller, SCORE) or 0)


def _task(record: Record, now: datetime) -> Reason:
    task = OpenTask.of(record, now)
    due = task.due_at or now
    when = f"Overdue {_days(due.date(), now.date())}" if task.overdue else f"Due at {due:%H:%M}"
    return Reason(kind="task", record_id=task.id, text=f"{when}: {task.subject}")


def _deal(record: Record, now: datetime) -> Reason:
    deal, today = Deal.of(record, {}, now), now.date()
    day = deal.close_date or today
    when = "Closes today" if day == today else f"Closes in {_days(today, day)}"
    when = f"Was to close {_days(day, today)} ago" if deal.overdue else when
    worth = f" ({f'{deal.amount} {deal.currency}'.strip()})" if deal.amount else ""
    return Reason(kind="deal", record_id=deal.id, text=f"{when}: {deal.name}{worth}")


def _seller(record: Record, now: datetime) -> Reason:
    last = last_contacted(record, now)
    silence = f"quiet for {_days(last, now.date())}" if last else "never contacted"
    said = f"{text.field(record, 'name')} scores {text.field(record, SCORE)}, {silence}"
    return Reason(kind="seller", record_id=record["id"], text=said)


def _days(start: date, end: date) -> str:
    days = (end - start).days
    return f"{days} day{'' if days == 1 else 's'}"
