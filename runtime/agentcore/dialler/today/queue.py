"""The order in which to call people."""

from collections import Counter
from datetime import datetime, timedelta
from typing import NamedTuple

from pydantic import BaseModel

from agentcore.config.settings import Business, RuntimeSettings
from agentcore.dialler.crm import phones
from agentcore.dialler.crm.contacts import Contact
from agentcore.dialler.today.reasons import Reason, last_contacted
from morpheus_llm.hubspot import Record

WIDEST_SPAN = timedelta(hours=5)  # a number whose zones are further apart says little of the time


class Lead(NamedTuple):
    reason: Reason
    contact_ids: list[str]  # anyone who could be called about it


class Entry(BaseModel):
    contact: Contact
    number: str  # to dial: E.164, with any extension
    spaced_number: str  # to read
    local_time: str | None
    in_hours: bool | None  # None if the time there is unknown
    contacted_today: bool
    reasons: list[Reason]  # the most pressing first


def rank(
    leads: list[Lead], records: list[Record], now: datetime, settings: RuntimeSettings
) -> tuple[list[Entry], Counter[str]]:
    """One entry for each person, and how many leads were left out and why.

    `leads` come most pressing first.
    """
    do_not_call = settings.business.do_not_call_properties
    contacts = {record["id"]: Contact.of(record, do_not_call) for record in records}
    reachable = {
        record["id"]: entry
        for record in records
        if (entry := _entry(contacts[record["id"]], record, now, settings))
    }
    queue: dict[str, Entry] = {}
    left_out: Counter[str] = Counter()
    for reason, ids in leads:
        if choices := [reachable[each] for each in ids if each in reachable]:
            entry = min(choices, key=lambda e: (e.in_hours is False, e.contact.id not in queue))
            queue.setdefault(entry.contact.id, entry).reasons.append(reason)
        elif any(contacts[each].do_not_call for each in ids if each in contacts):
            left_out["do_not_call"] += 1
        else:
            left_out["no_number"] += 1
    return sorted(queue.values(), key=_goes_later), left_out


def _goes_later(entry: Entry) -> tuple[bool, bool]:
    """People outside calling hours go last. Before them go those who were already called today,
    unless a task for them is still open."""
    return entry.in_hours is False, entry.contacted_today and entry.reasons[0].kind != "task"


def _entry(
    contact: Contact, record: Record, now: datetime, settings: RuntimeSettings
) -> Entry | None:
    stored = (contact.phone, contact.mobile)
    dialled = phones.to_dial(stored, settings.phone_region)
    if contact.do_not_call or not dialled:
        return None
    shown, number = dialled
    return Entry(
        contact=contact,
        number=shown,
        spaced_number=phones.spaced(dialled),
        local_time=phones.local_time(number, contact.time_zone, now),
        in_hours=_in_hours(phones.local_times(number, contact.time_zone, now), settings.business),
        contacted_today=last_contacted(record, now) == now.date(),
        reasons=[],
    )


def _in_hours(times: list[datetime], business: Business) -> bool | None:
    """`times` are those that it may be there, earliest first."""
    if not times:
        return None
    fits = [business.calls_from <= time.hour < business.calls_until for time in times]
    span = times[-1].replace(tzinfo=None) - times[0].replace(tzinfo=None)
    return None if span > WIDEST_SPAN and len(set(fits)) > 1 else all(fits)
