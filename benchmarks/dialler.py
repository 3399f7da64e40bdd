"""A brief and the day's queue, against a plain Strands agent that fetches the same records.

Both sides use the same stand-ins and warm clients. Ours also reads the score and saves the turn.
"""

import json
import os
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from datetime import UTC, datetime, timedelta
from io import StringIO
from typing import Any
from unittest import mock
from uuid import uuid4

from strands import Agent, tool
from strands.models import BedrockModel

from agentcore import lookups
from agentcore.config.loader import load_config
from agentcore.config.settings import RuntimeSettings
from agentcore.dialler.brief.words import CallBrief
from agentcore.dialler.crm import contacts, queries
from agentcore.dialler.crm.records import KINDS
from agentcore.dialler.today import pace, reasons
from agentcore.rep import OWNERS
from agentcore.server.request import Payload, answer
from morpheus_llm import aws, loop
from morpheus_llm.hubspot import HubSpot
from morpheus_local.standins.bedrock.replies import ToolCall
from morpheus_local.standins.credentials import HUBSPOT_KEY
from morpheus_local.standins.server import StandIns
from tests.conftest import create_state
from tests.moto_server import serving_moto

MODEL_SECONDS = 0.5
CRM_SECONDS = 0.08
MEMORY_SECONDS = 0.02
RUNS = 5
TASKS, DEALS = 500, 198  # with the sample's, the deals fill their page
PHONE = "+44 20 7946 0958"
RITA = "rita@morpheus.example"
DIGITS = "2079460958"
PROPERTIES = {"companies": ("name", "domain", "industry")} | {
    name: KINDS[name].properties for name in ("deals", "tasks", "calls", "notes")
}


def measure() -> list[tuple[str, float, float, str]]:
    with _stage() as standins:
        model = standins["model"]
        ours = _median_ms(_brief)
        our_calls = model.counts.total() / (RUNS + 1)
        in_turns = _median_ms(_plain_agent(standins, together=False))
        their_calls = model.counts.total() / (RUNS + 1) - our_calls
        together = _median_ms(_plain_agent(standins, together=True))
        facts = statistics.median(_ms_to_facts() for _ in range(RUNS))
        short = _queues(standins, people=3)
        _add_a_backlog(standins)
        long = _queues(standins, people=3 + TASKS + DEALS)
    return [
        ("Dialler brief; the agent fetches one record type a turn", ours, in_turns, "ms"),
        ("Dialler brief; the agent fetches all five types in one turn", ours, together, "ms"),
        ("Dialler brief; model calls", our_calls, their_calls, "calls"),
        ("Dialler brief, first facts; the agent fetches in one turn", facts, together, "ms"),
        ("Today's queue, sample CRM", *short, "ms"),
        (f"Today's queue, {TASKS} more tasks and {DEALS} more deals", *long, "ms"),
    ]


@contextmanager
def _stage() -> Iterator[StandIns]:
    config = load_config()
    with (
        serving_moto() as url,
        StandIns() as standins,
        mock.patch.dict(os.environ, standins.aws_env, AWS_ENDPOINT_URL=url),
    ):
        aws.reset_clients()
        os.environ.update(create_state(url).env)
        config.settings = RuntimeSettings.model_validate({"endpoints": standins.endpoints})
        standins["hubspot"].load_samples()
        standins["hubspot"].crm.define("companies", {"name": reasons.SCORE, "type": "number"})
        standins["hubspot"].crm.define("companies", {"name": reasons.TIER})
        standins["hubspot"].requests_per_ten_seconds = 10_000
        standins["hubspot"].searches_per_second = 100  # HubSpot's five would throttle the baseline
        standins["hubspot"].delay = CRM_SECONDS
        standins["model"].delay = MODEL_SECONDS
        standins["memory"].delay = MEMORY_SECONDS
        try:
            yield standins
        finally:
            config.__dict__.clear()
            aws.reset_clients()


def _ask(workflow: str, input: dict[str, str], emit: Any = None) -> Any:
    payload = Payload(workflow=workflow, input=input, actor_id=RITA)
    with (
        redirect_stdout(StringIO()),  # the request's metrics
        mock.patch.dict(lookups._lookups, clear=True),  # as in a session's first request
    ):
        reply = loop.wait(answer(payload, {}, str(uuid4()), emit))
    assert reply["ok"] and "warnings" not in reply, reply
    return reply["output"]


def _brief() -> None:
    assert _ask("dialler", {"phone": PHONE})["brief"]["talking_points"]


def _ms_to_facts() -> float:
    started, arrived = time.perf_counter(), []
    _ask("dialler", {"phone": PHONE}, lambda _: arrived.append(time.perf_counter()))
    return (arrived[0] - started) * 1000


def _queues(standins: StandIns, people: int) -> tuple[float, float]:
    def today() -> None:
        reply = _ask("today", {})
        assert len(reply["queue"]) + reply["more"] == people

    ours = _median_ms(today, pause=pace.WINDOW_SECONDS)
    return ours, _median_ms(_plain_queue(standins, has_backlog=people > TASKS))


def _add_a_backlog(standins: StandIns) -> None:
    """Each task and deal is for another person."""
    crm, now = standins["hubspot"].crm, datetime.now(UTC)
    for n in range(TASKS + DEALS):
        person = crm.add("contacts", {"firstname": f"P{n}", "phone": f"+1212556{n:04}"})
        due, closes = (f"{now + timedelta(hours=hours):%FT%TZ}" for hours in (-n, 24))
        task = {"hs_timestamp": due, "hs_task_status": "NOT_STARTED", "hs_task_subject": "Call"}
        deal = {"closedate": closes, "dealstage": "contractsent", "dealname": f"Deal {n}"}
        kind, record = ("tasks", task) if n < TASKS else ("deals", deal)
        crm.add(kind, record | {"hubspot_owner_id": "17"}, [person])


def _plain_agent(standins: StandIns, together: bool) -> Callable[[], None]:
    hubspot = HubSpot(HUBSPOT_KEY, standins.endpoints["hubspot_api"])
    model = BedrockModel(model_id=load_config().agent("dialler").model_id)

    def search(kind: str, name: str, value: str, properties: tuple[str, ...]) -> str:
        match = {"propertyName": name, "operator": "EQ", "value": value}
        return json.dumps(hubspot.search(kind, [{"filters": [match]}], properties))

    @tool
    def find_contact(digits: str) -> str:
        """Find a contact by phone number."""
        names = ("firstname", "lastname", "jobtitle")
        return search("contacts", "hs_searchable_calculated_phone_number", digits, names)

    @tool
    def list_records(contact_id: str, kind: str) -> str:
        """List a contact's companies, deals, tasks, calls or notes."""
        return search(kind, "associations.contact", contact_id, PROPERTIES[kind])

    contact_id = json.loads(find_contact(DIGITS))[0]["id"]
    fetches = [ToolCall("list_records", {"contact_id": contact_id, "kind": k}) for k in PROPERTIES]

    def run() -> None:
        standins["model"].script(
            ToolCall("find_contact", {"digits": DIGITS}),
            *([fetches] if together else fetches),
            ToolCall("CallBrief", {"who": "Amara Okafor", "history": [], "talking_points": []}),
        )
        agent = Agent(model, tools=[find_contact, list_records], callback_handler=None)
        result = agent(f"Brief me for a call to {PHONE}.", structured_output_model=CallBrief)
        assert result.structured_output and "EU marketplace launch" in str(agent.messages)

    return run


def _plain_queue(standins: StandIns, has_backlog: bool) -> Callable[[], None]:
    """The same three searches. Its tool follows their links to contacts, which saves it a turn."""
    hubspot = HubSpot(HUBSPOT_KEY, standins.endpoints["hubspot_api"])
    model = BedrockModel(model_id=load_config().agent("dialler").model_id)
    business = load_config().settings.business

    @tool
    def find_owner(email: str) -> str:
        """Find a HubSpot owner by email."""
        return json.dumps(hubspot.results("GET", f"{OWNERS}?email={email}"))

    @tool
    def pressing(owner_id: str, name: str, skip: int = 0) -> str:
        """List an owner's due tasks, closing deals or quiet sellers, with their contacts."""
        sources = reasons.sources(owner_id, datetime.now(UTC), business)
        source = next(each for each in sources if each.name == name)
        kind = source.object_type
        found, more = queries.first_page(
            hubspot, kind, source.properties, *source.any_of, skip=skip
        )
        linked = queries.links(hubspot, kind, [each["id"] for each in found], "contacts")
        ids = [each for some in linked.values() for each in some]
        names = contacts.properties(business.do_not_call_properties)
        return json.dumps([found, more, linked, hubspot.batch_read("contacts", ids, names)])

    later_pages = [
        ToolCall("pressing", {"owner_id": "17", "name": "tasks", "skip": skip})
        for skip in (200, 400)
    ]

    def run() -> None:
        names = ("tasks", "deals", "sellers")
        standins["model"].script(
            ToolCall("find_owner", {"email": RITA}),
            [ToolCall("pressing", {"owner_id": "17", "name": name}) for name in names],
            *([later_pages] if has_backlog else []),
            "Call Amara, then Inés, then Dana.",
        )
        agent = Agent(model, tools=[find_owner, pressing], callback_handler=None)
        agent(f"I am {RITA}. Whom should I call today?")
        assert "Whitlock" in str(agent.messages)

    return run


def _median_ms(run: Callable[[], None], pause: float = 0) -> float:
    run()  # warms the clients
    times = []
    for _ in range(RUNS):
        time.sleep(pause)
        started = time.perf_counter()
        run()
        times.append((time.perf_counter() - started) * 1000)
    return statistics.median(times)
