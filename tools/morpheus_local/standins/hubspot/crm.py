"""The records behind the HubSpot stand-ins, and what HubSpot refuses to store or search for."""

import itertools
import operator
import re
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Any

import phonenumbers

type Properties = dict[str, str]

DEAL_STAGES = {
    "appointmentscheduled": "Appointment scheduled",
    "qualifiedtobuy": "Qualified to buy",
    "contractsent": "Contract sent",
    "closedwon": "Closed won",
    "closedlost": "Closed lost",
}
# name, or name:type, or name=option|option. An enumeration holds values joined by semicolons.
_BUILT_IN = {
    "contacts": "firstname lastname email jobtitle company phone mobilephone hs_timezone city"
    " country hubspot_owner_id lifecyclestage lastmodifieddate:datetime"
    " hs_email_optout:bool hs_additional_emails:enumeration notes_last_contacted:datetime"
    " hs_searchable_calculated_phone_number hs_searchable_calculated_mobile_number",
    "companies": "name domain website description phone city state country founded_year"
    " linkedin_company_page numberofemployees:number annualrevenue:number"
    " hs_additional_domains:enumeration hubspot_owner_id notes_last_contacted:datetime"
    " industry=RETAIL|WHOLESALE|FURNITURE|SPORTING_GOODS|CONSUMER_GOODS|COMPUTER_SOFTWARE",
    "deals": "dealname hubspot_owner_id pipeline deal_currency_code amount:number"
    f" closedate:datetime hs_is_closed:bool dealstage={'|'.join(DEAL_STAGES)}",
    "calls": "hs_timestamp:datetime hs_call_title hs_call_body hs_call_disposition"
    " hubspot_owner_id hs_call_status=COMPLETED|BUSY|CANCELED|FAILED|NO_ANSWER",
    "notes": "hs_timestamp:datetime hs_note_body",
    "meetings": "hs_timestamp:datetime hs_meeting_title hs_meeting_body"
    " hs_meeting_outcome=SCHEDULED|COMPLETED|RESCHEDULED|NO_SHOW|CANCELED",
    "emails": "hs_timestamp:datetime hs_email_subject hs_email_text"
    " hs_email_direction=EMAIL|INCOMING_EMAIL|FORWARDED_EMAIL",
    "tasks": "hs_timestamp:datetime hs_task_subject hs_task_body hubspot_owner_id"
    " hs_task_type=CALL|EMAIL|TODO"
    " hs_task_status=NOT_STARTED|IN_PROGRESS|WAITING|COMPLETED|DEFERRED",
}
_SEARCHABLE = {
    "phone": "hs_searchable_calculated_phone_number",
    "mobilephone": "hs_searchable_calculated_mobile_number",
}
# What a search's `query` is looked for in.
_QUERIED = {
    "contacts": "firstname lastname email phone mobilephone company hs_additional_emails",
    "companies": "name domain website phone",
}
_ORDERINGS = {"LT": operator.lt, "LTE": operator.le, "GT": operator.gt, "GTE": operator.ge}
MAX_VALUE_CHARS = 65_536


class Refusal(Exception):
    def __init__(
        self, message: str, status: int = 400, category: str = "VALIDATION_ERROR", **extra: Any
    ) -> None:
        self.status = status
        self.body = {"status": "error", "message": message, "category": category, **extra}
        self.body["correlationId"] = "00000000-0000-4000-8000-000000000000"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Crm:
    def __init__(self) -> None:
        self.objects: dict[str, dict[str, Properties]] = {kind: {} for kind in _BUILT_IN}
        self.schema = {
            kind: {row["name"]: row for row in map(_definition, f"hs_object_id {names}".split())}
            for kind, names in _BUILT_IN.items()
        }
        self.groups = {kind: {"information"} for kind in _BUILT_IN}
        self.links: defaultdict[tuple[str, str], list[str]] = defaultdict(list)  # (id, to type)
        # What callers wrote, as (type, id, properties). Seeding with `add` is not recorded.
        self.writes: deque[tuple[str, str, Properties]] = deque(maxlen=100_000)
        # Told (type, id, the properties whose value changed), as webhooks are.
        self.on_change: list[Callable[[str, str, Properties], None]] = []
        # An admin's validation rules: given (type, id, properties), each may return a refusal.
        self.rules: list[Callable[[str, str, Properties], str | None]] = []
        # How long a record that a caller created is missing from searches.
        self.index_seconds = 5.0
        self._created: dict[str, float] = {}
        self._ids = itertools.count(1001)

    def add(self, kind: str, properties: Mapping[str, Any], links: Iterable[str] = ()) -> str:
        """Seed a record, associated with the records whose ids are in `links`."""
        values = {name: str(value) for name, value in properties.items()}
        record_id = values.pop("hs_object_id", "")
        while not record_id.isdecimal() or any(record_id in held for held in self.objects.values()):
            record_id = str(next(self._ids))
        self.objects[kind][record_id] = {"hs_object_id": record_id, "hs_createdate": now()}
        self._store(kind, record_id, values)
        for other in links:
            other_kind = next(name for name, records in self.objects.items() if other in records)
            self.links[record_id, other_kind].append(other)
            self.links[other, kind].append(record_id)
        self._note_contact(kind, record_id)
        return record_id

    def _note_contact(self, kind: str, record_id: str) -> None:
        """A call, meeting or email dates the last contact with whoever it is linked to."""
        when = self.objects[kind][record_id].get("hs_timestamp")
        if not when or kind not in ("calls", "meetings", "emails"):
            return
        for to in ("contacts", "companies"):
            for other in self.links.get((record_id, to), ()):
                stored = self.objects[to][other]
                stored["notes_last_contacted"] = max(stored.get("notes_last_contacted", ""), when)

    def define(self, kind: str, definition: Mapping[str, Any]) -> None:
        self.schema[kind][definition["name"]] = _definition(definition["name"]) | dict(definition)

    def create(self, kind: str, properties: Mapping[str, Any], links: Iterable[str] = ()) -> str:
        checked = self.check(kind, "", properties)
        if "hs_timestamp" in self.schema[kind] and not checked.get("hs_timestamp"):
            raise Refusal("Some required properties were not set: hs_timestamp")
        email = checked.get("email", "").lower()
        for other, stored in self.objects[kind].items() if email else ():
            if stored.get("email", "").lower() == email:
                raise Refusal(f"Contact already exists. Existing ID: {other}", 409, "CONFLICT")
        record_id = self.add(kind, {}, links)
        self._created[record_id] = time.monotonic()
        self.update(kind, record_id, checked)
        self._note_contact(kind, record_id)
        return record_id

    def update(self, kind: str, record_id: str, checked: Properties) -> None:
        stored = self.objects[kind][record_id]
        changed = {name: value for name, value in checked.items() if stored.get(name, "") != value}
        self._store(kind, record_id, checked)
        self.writes.append((kind, record_id, checked))
        for observer in self.on_change if changed else ():
            observer(kind, record_id, changed)

    def check(self, kind: str, record_id: str, properties: Mapping[str, Any]) -> Properties:
        values = {
            name: str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in properties.items()
        }
        for name, value in values.items():
            if code := _fault(self.schema[kind].get(name), value):
                detail = {"message": name, "code": code, "context": {"propertyName": [name]}}
                raise Refusal(f"Property values were not valid: {name}: {code}", errors=[detail])
        for rule in self.rules:
            if reason := rule(kind, record_id, values):
                raise Refusal(reason)
        return values

    def view(self, kind: str, record_id: str, names: Iterable[str]) -> dict[str, Any]:
        """HubSpot gives null for a blank, and leaves out a property that does not exist."""
        stored = self.objects[kind][record_id]
        known = [name for name in (*names, "hs_object_id") if name in self.schema[kind]]
        return {
            "id": record_id,
            "properties": {name: stored.get(name) or None for name in known},
            "createdAt": stored["hs_createdate"],
            "updatedAt": stored["hs_lastmodifieddate"],
            "archived": False,
            "url": f"https://stand-in.example/contacts/1/record/{kind}/{record_id}",
        }

    def search(
        self, kind: str, groups: list[dict[str, Any]], sort: str = "", query: str = ""
    ) -> list[str]:
        sizes = [len(group["filters"]) for group in groups]
        if len(sizes) > 5 or max(sizes, default=0) > 6 or sum(sizes) > 18:
            raise Refusal("A search takes 5 groups of 6 filters, and 18 filters in all.")
        tests = [[self._test(kind, each) for each in group["filters"]] for group in groups] or [[]]
        records, indexed_until = self.objects[kind], time.monotonic() - self.index_seconds
        found = [
            record_id
            for record_id, stored in records.items()
            if self._created.get(record_id, indexed_until) <= indexed_until
            and any(all(test(stored) for test in group) for group in tests)
            and (not query or _has_words(kind, stored, query))
        ]
        if name := sort.removeprefix("-"):
            ranked = self.schema[kind].get(name, {}).get("type") in ("number", "date", "datetime")

            def key(record_id: str) -> Any:
                held = records[record_id].get(name, "")
                return _as_number(held or "0") if ranked else held

            found.sort(key=key, reverse=name != sort)
        return found

    def _test(self, kind: str, condition: dict[str, Any]) -> Callable[[Properties], bool]:
        name, how = condition["propertyName"], condition["operator"]
        value, values = str(condition.get("value", "")).lower(), set(condition.get("values", ()))
        if name.startswith("associations."):
            linked = set(self.links.get((value, kind), ()))
            return lambda stored: stored["hs_object_id"] in linked
        if name not in self.schema[kind]:
            raise Refusal(f"There was a problem with the request: no property {name}.")
        if how.endswith("IN") and not 0 < len(values) <= 100:
            raise Refusal(f"{how} takes 1 to 100 values.")
        tests: dict[str, Callable[[str], bool]] = {
            "EQ": lambda held: held == value,
            "NEQ": lambda held: held != value,
            "IN": lambda held: held in values,  # so, as in HubSpot, values must be in lower case
            "NOT_IN": lambda held: held not in values,
            "HAS_PROPERTY": bool,
            "NOT_HAS_PROPERTY": operator.not_,
            "CONTAINS_TOKEN": lambda held: any(fnmatchcase(word, value) for word in held.split()),
        }
        if how in _ORDERINGS:
            tests[how] = lambda held: (
                bool(held) and _ORDERINGS[how](_as_number(held), _as_number(value))
            )
        if how not in tests:
            raise Refusal(f"The stand-in has no operator {how}.")
        if self.schema[kind][name]["type"] == "enumeration":  # each of its values is indexed
            agree = all if how.startswith("N") else any
            return lambda stored: agree(map(tests[how], stored.get(name, "").lower().split(";")))
        return lambda stored: tests[how](stored.get(name, "").lower())

    def _store(self, kind: str, record_id: str, values: Properties) -> None:
        stored = self.objects[kind][record_id]
        stored |= values | {"hs_lastmodifieddate": now()}
        if stage := values.get("dealstage"):
            stored["hs_is_closed"] = str(stage.startswith("closed")).lower()
        if kind == "contacts":
            stored |= {to: _searchable(stored.get(name, "")) for name, to in _SEARCHABLE.items()}


def _definition(entry: str) -> dict[str, Any]:
    entry, _, options = entry.partition("=")
    name, _, kind = entry.partition(":")
    return {
        "name": name,
        "label": name,
        "description": "",
        "groupName": "information",
        "type": "enumeration" if options else kind or "string",
        "fieldType": "select" if options else "text",
        "options": [{"label": v, "value": v, "hidden": False} for v in options.split("|") if v],
    }


def _fault(definition: Mapping[str, Any] | None, value: str) -> str | None:
    """HubSpot's code for what is wrong with a value. A blank clears any property."""
    if definition is None:
        return "PROPERTY_DOESNT_EXIST"
    if len(value) > MAX_VALUE_CHARS:
        return "INVALID_LENGTH"
    options = {option["value"] for option in definition["options"]}
    day = r"\d{4}-\d\d-\d\d"
    valid, code = {
        "number": (re.fullmatch(r"-?\d+(\.\d+)?", value), "INVALID_DECIMAL"),
        "bool": (value in ("true", "false"), "INVALID_BOOLEAN"),
        "enumeration": (not options or set(value.split(";")) <= options, "INVALID_OPTION"),
        "date": (re.fullmatch(rf"{day}|\d+00000", value), "INVALID_DATE"),
        "datetime": (re.fullmatch(rf"{day}(T[\d:.]+(Z|[+-][\d:]+))?|\d+", value), "INVALID_LONG"),
    }.get(definition["type"], (True, ""))
    return code if value and not valid else None


def _has_words(kind: str, stored: Properties, query: str) -> bool:
    text = " ".join(stored.get(name, "") for name in _QUERIED.get(kind, "").split())
    words = re.findall(r"\w+", text.lower())
    wanted = re.findall(r"\w+", query.lower())
    return all(any(word.startswith(start) for word in words) for start in wanted)


def _as_number(value: str) -> float:
    try:
        return float(value)
    except ValueError:
        return datetime.fromisoformat(value.upper()).timestamp() * 1000


def _searchable(phone: str) -> str:
    """A number without its country code. HubSpot's rule is not published: this one does little."""
    with suppress(phonenumbers.NumberParseException):
        if phone.startswith("+"):
            return phonenumbers.national_significant_number(phonenumbers.parse(phone))
    return phonenumbers.normalize_digits_only(phone)
