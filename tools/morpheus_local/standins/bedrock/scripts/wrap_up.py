"""A call's summary: the notes as they are, with the tasks and changes that set phrases ask for."""

import re
from collections.abc import Iterator
from datetime import date, timedelta

from morpheus_local.standins.bedrock.replies import (
    Answer,
    ToolCall,
    offered_tools,
    text_of,
)
from morpheus_local.standins.bedrock.scripts.brief import data_in
from morpheus_local.standins.service import Json

_PROMISE = r"\b(send|call (\w+ )?back|follow up|book|email|schedule|share)\b"
_DONE = r"\b(done|completed?|sent)\b"
_OUTCOMES = {
    "voicemail": "left_voicemail",
    "no answer": "no_answer",
    "wrong number": "wrong_number",
}


def answer(request: Json) -> Answer | None:
    if "CallSummary" not in offered_tools(request) or not (known := data_in(request)):
        return None
    prompt = text_of(request["messages"][0]["content"]).partition("\n</context>\n")[2]
    notes = prompt.partition("\n")[2]
    today = date.fromisoformat(known["today"][-10:])
    sentences = re.split(r"(?<=[.!?])\s+|\n+", notes)
    tasks = [
        {"subject": each[:200], "due": str(_day(each, today)), "due_time": _time(each)}
        for each in sentences
        if _says(_PROMISE, each) and not _says(_DONE, each)
    ]
    changes = [
        change | {"quote": clause}
        for sentence in sentences
        for clause in re.split(r"[,;] ", sentence)
        for change in (
            *_deal_changes(clause, notes, known, today),
            *_task_and_contact_changes(clause, known),
        )
    ]
    outcome = next((name for words, name in _OUTCOMES.items() if words in notes.lower()), None)
    summary = {
        "title": f"[scripted] Call with {known['contact']}"[:200],
        "summary": notes[:5000],
        "outcome": outcome or "connected",
        "tasks": tasks[:10],
        "changes": changes[:20],
    }
    return ToolCall("CallSummary", summary)


def _deal_changes(clause: str, notes: str, known: Json, today: date) -> Iterator[Json]:
    if not (deal := _likeliest(known["open_deals"], "deal", notes)):
        return
    on_deal = {"record_id": deal["id"]}
    if stage := next((s for s in deal["stages"] if s.lower() in clause.lower()), None):
        yield on_deal | {"kind": "deal_stage", "value": stage}
    elif _says(r"\bclos(e|es|ing)\b.*(\d{4}-|day\b|tomorrow|next week)", clause):
        yield on_deal | {"kind": "deal_close_date", "value": str(_day(clause, today))}
    if amount := _says(
        r"\b(\d+(?:\.\d+)?k)\b|(?:[£€$]|\bamount (?:is|to) (?:now )?)(\d[\d,]*)", clause
    ):
        yield on_deal | {"kind": "deal_amount", "value": amount[1] or amount[2]}


def _task_and_contact_changes(clause: str, known: Json) -> Iterator[Json]:
    if _says(_DONE, clause) and (task := _likeliest(known["open_tasks"], "task", clause)):
        yield {"kind": "task_completed", "record_id": task["id"]}
    if number := _says(r"\b(number|phone|mobile)\b\D*?(\+?\(?\d[\d ()-]{7,}\d)", clause):
        yield {"kind": "mobile" if _says("mobile", clause) else "phone", "value": number[2]}
    elif _says("wrong number", clause):
        dialled_mobile = (known["dialled"] or "-")[-6:] in re.sub(r"\D", "", known["mobile"])
        yield {"kind": "mobile" if dialled_mobile or not known["phone"] else "phone", "value": ""}
    if _says(r"\b(do not|don't|never|stop|not to) call", clause):
        yield {"kind": "do_not_call"}


def _likeliest(records: list[Json], name: str, said: str) -> Json | None:
    """The record that shares the most words with what was said, or else the first."""
    words = set(re.findall(r"\w{4,}", said.lower()))

    def shared(record: Json) -> int:
        return len(words & set(re.findall(r"\w+", record[name].rpartition("(")[0].lower())))

    return max(records, key=shared, default=None)


def _says(pattern: str, words: str) -> re.Match[str] | None:
    return re.search(pattern, words, re.IGNORECASE)


def _day(words: str, today: date) -> date:
    if written := re.search(r"20\d\d-(0[1-9]|1[0-2])-([0-2]\d|3[01])", words):
        return date.fromisoformat(written[0])
    week = [today + timedelta(days) for days in range(1, 8)]
    named = (day for day in week if _says(f"{day:%A}", words))
    usual = today if _says("today", words) else week[6] if _says("next week", words) else week[0]
    return next(named, usual)


def _time(words: str) -> str | None:
    if not (said := _says(r"\bat ([01]?\d|2[0-3])(?::([0-5]\d))? ?(am|pm)?\b(?![%.,]\d|%)", words)):
        return None
    afternoon = (said[3] or "").lower() == "pm" and int(said[1]) < 12
    return f"{int(said[1]) + 12 * afternoon:02}:{said[2] or '00'}"
