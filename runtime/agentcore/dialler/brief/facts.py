"""The part of a brief that code makes, and the sources that the model is shown."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel

from agentcore.config.settings import Business
from agentcore.dialler.crm import phones
from agentcore.dialler.crm.contacts import Contact, Status
from agentcore.dialler.crm.items import ACTIVITIES, Activity, Deal, OpenTask
from agentcore.dialler.crm.records import Records
from morpheus_sales.scores import SellerScore

MAX_OPEN = 10


class Brief(BaseModel):
    who: str  # code's plain line, until the model's replaces it
    history: list[str] = []
    talking_points: list[str] = []
    dropped: int = 0  # the model's lines that the sources did not support
    cautions: list[str]
    open_items: list[str]  # `deals` and `tasks`, each as a line
    deals: list[Deal]
    tasks: list[OpenTask]
    activity: list[Activity]  # latest first
    company: dict[str, str] | None
    to_dial: dict[str, str]  # by field, phone or mobile. Empty if they must not be called.
    local_time: str | None
    score: SellerScore | None
    missing: list[str]  # the parts that could not be loaded


class Briefing(BaseModel):
    status: Status
    contacts: list[Contact]
    brief: Brief | None = None


def brief_of(
    contact: Contact, records: Records, now: datetime, dialled: str | None, region: str
) -> Brief:
    deals, tasks = records.deals(now), records.tasks(now)
    activity = [each for name in ACTIVITIES for each in records.activity(name, now)]
    activity.sort(key=lambda each: each.at.timestamp() if each.at else 0, reverse=True)
    company = (records.company or {}).get("name") or contact.company
    number = phones.read(dialled or contact.phone or contact.mobile, region)
    cautions = {
        "Do not call: this contact is marked so in HubSpot.": contact.do_not_call,
        "This contact has opted out of all email.": contact.email_opt_out,
    }
    return Brief(
        who=", ".join(filter(None, [contact.name or contact.email, contact.title, company])),
        cautions=[caution for caution, applies in cautions.items() if applies],
        open_items=_lines("Deal", deals) + _lines("Task", tasks),
        deals=deals[:MAX_OPEN],
        tasks=tasks[:MAX_OPEN],
        activity=activity,
        company=records.company,
        to_dial={} if contact.do_not_call else _numbers(contact, region),
        local_time=phones.local_time(number, contact.time_zone, now),
        score=records.score,
        missing=sorted(records.missing),
    )


def sources_of(contact: Contact, brief: Brief, now: datetime, business: Business) -> dict[str, Any]:
    score = brief.score
    return {
        "today": f"{now:%A %Y-%m-%d}",
        "our_company": business.model_dump(include={"name", "sells", "customers"}),
        "local_time": brief.local_time,
        "contact": contact.model_dump(include={"id", "name", "title", "company", "email"}),
        "cautions": brief.cautions,
        "company": brief.company,
        "score": score
        and {
            "of_100": score.score,
            "coverage": f"{score.coverage:.0%}",
            **score.model_dump(include={"possible", "tier", "reasons"}),
        },
        "open_deals": [str(deal) for deal in brief.deals],
        "open_tasks": [str(task) for task in brief.tasks],
        **{
            name: [str(each) for each in brief.activity if f"{each.kind}s" == name]
            for name in ACTIVITIES
        },
        "unknown_because_not_loaded": brief.missing,
    }


def _numbers(contact: Contact, region: str) -> dict[str, str]:
    fields = {"phone": contact.phone, "mobile": contact.mobile}
    found = {name: phones.to_dial([stored], region) for name, stored in fields.items()}
    return {name: phones.spaced(number) for name, number in found.items() if number}


def _lines(label: str, items: list[Deal] | list[OpenTask]) -> list[str]:
    more = [f"More open {label.lower()}s are in HubSpot"] if len(items) > MAX_OPEN else []
    return [f"{label}: {item}" for item in (*items[:MAX_OPEN], *more)]
