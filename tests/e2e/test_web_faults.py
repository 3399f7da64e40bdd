"""The web runtime's zip, called as the page calls it, against each dependency's each fault."""

# ruff: noqa: F401, F811 (fixtures imported from another file)
import json
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from itertools import count
from uuid import uuid4

import pytest

from agentcore.usage.ledger import Ledger
from morpheus_llm import aws as aws_clients
from morpheus_llm.aws.table import Key, Table
from tests.e2e.faults import (
    CODES,
    WAITED_OUT,
    boot,
    failing,
    in_time,
    outcomes,
    ran_out,
    services,
)
from tests.unit.enrichment.conftest import Pipeline
from tests.waiting import eventually

pytestmark = pytest.mark.deploys

RITA, BOB = "rita@morpheus.example", "bob@morpheus.example"
SESSION = "one-runtime-session-for-every-caller"
EARLIER = "an-earlier-conversation"
ACME = {"key": "acme.example"}
# The name that each dependency's failure gives, and what it does to each job that uses it.
MATRIX = {
    "hubspot": ("HubSpot", dict.fromkeys(("today", "brief", "preview", "confirm"), "error")),
    "model": ("Bedrock|model", {"brief": "warning", "preview": "error", "ask": "error"}),
    "memory": ("Memory|history", dict.fromkeys(("ask", "conversations", "conversation"), "error")),
    "memory writes": ("Memory", dict.fromkeys(("brief", "preview", "ask"), "warning")),
    "table": (
        "DynamoDB",
        {"today": "nothing", "ask": "nothing", "brief": "warning"}
        | dict.fromkeys(("preview", "edit", "confirm", "feedback"), "error")
        | dict.fromkeys(("sellers", "seller", "correct"), "error"),
    ),
    "table writes": (
        "DynamoDB",
        dict.fromkeys(("preview", "edit", "confirm", "feedback", "correct"), "error"),
    ),
    "queues": ("reach HubSpot", {"correct": "warning"}),
}

# Where only writes fail, what matters is whether they were made.
ONLY_WRITES = ("memory writes", "table writes", "queues")
CASES = [
    (dependency, fault)
    for dependency in MATRIX
    for fault in (("500", "cut", "malformed") if dependency in ONLY_WRITES else CODES)
]


class Rep:
    """Each job is a payload, and a test of its output that only a whole answer passes."""

    numbers = count(1)

    def __init__(self, runtime, services, email=RITA):
        self.runtime, self.email, self.crm = runtime, email, services["hubspot"].crm
        self.table = Table(services.account.table_name)
        self.ledger = Ledger(self.table)

    def send(self, payload):
        return self.runtime.invoke(payload | {"stream": True}, SESSION, 60, self.email)

    def run(self, workflow, conversation=None, **input):
        payload = {"workflow": workflow, "input": input, "conversation": conversation}
        reply = in_time(lambda: self.send(payload))
        assert reply["ok"], reply
        return reply

    def draft(self):
        notes = {"notes": "Said notes-marker.", "outcome": "connected"}
        return self.run("wrap_up", query="Dana", **notes)["output"]["draft"]["id"]

    def times_logged(self, draft):
        return sum(draft in str(values) for _, _, values in [*self.crm.writes])

    def skip_the_line(self):
        """Or each `today` would wait a second for its turn at HubSpot's search."""
        self.table.delete(Key.single("pace", "hubspot-search"))

    def today(self):
        self.skip_the_line()
        return _job("today"), _says("Amara Okafor")

    def brief(self):
        return _job("dialler", phone="+44 20 7946 0958"), _says("[scripted]")

    def preview(self):
        notes = "Said notes-marker. Send the quote on Friday."
        return _job("wrap_up", phone="+1 303 555 0147", notes=notes), _says("Send the quote")

    def edit(self):
        return _job("wrap_up", edit=self.draft(), edits={"title": "Retitled"}), _says("Retitled")

    def confirm(self):
        draft = self.draft()
        return _job("wrap_up", confirm=draft), lambda _: self.times_logged(draft) == 1

    def feedback(self):
        request_id = self.run("me")["request_id"]
        receipt = eventually(lambda: self.ledger.receipt(request_id))
        job = _job("feedback", request_id=request_id, thumb="up", comment="comment-marker")
        return job, lambda _: self.ledger.feedback(receipt).comment == "comment-marker"

    def ask(self):
        job = _job("ask", prompt="Hello prompt-marker") | {"conversation": uuid4().hex}
        return job, _says("prompt-marker")

    def conversations(self):
        return _job("conversations"), _says(EARLIER)

    def conversation(self):
        return _job("conversation", id=EARLIER), _says("rita-marker")

    def sellers(self):
        return _job("sellers"), _says("acme.example")

    def seller(self):
        return _job("seller", **ACME), _says("criteria")

    def correct(self):
        value = str(770_000 + next(self.numbers))
        job = _job("correct", **ACME, field="employees", value=value)
        return job, lambda output: value in json.dumps(output).replace(",", "")


def _job(workflow, **input):
    return {"workflow": workflow, "input": input}


def _says(words):
    return lambda output: words in json.dumps(output)


@pytest.fixture(scope="module")
def runtimes(boot, services):
    """One with the stage's deadline and one with a short one, on a stage that has been used."""
    Pipeline(services.account, services).enrich("acme.example")
    queue = aws_clients.clients().sqs.create_queue(QueueName=uuid4().hex)["QueueUrl"]
    env = {"CALLERS": "web", "HUBSPOT_QUEUE_URL": queue}
    with boot(**env) as warm, boot(hurried=True, **env) as hurried:
        for email, word in ((RITA, "rita-marker"), (BOB, "bob-marker")):
            Rep(warm, services, email).run("ask", EARLIER, prompt=f"Hello {word}")
        for runtime in (warm, hurried):  # so that each has read its secrets
            Rep(runtime, services).run("ask", prompt="Hello")
            Rep(runtime, services).run("today")
        yield warm, hurried


@pytest.fixture
def rita(runtimes, services):
    return Rep(runtimes[0], services)


@pytest.mark.parametrize(("dependency", "fault"), CASES)
def test_a_fault_is_named_and_the_same_request_then_works(runtimes, services, dependency, fault):
    rep, (name, effects) = Rep(runtimes[fault in WAITED_OUT], services), MATRIX[dependency]
    jobs = {job: getattr(rep, job)() for job in effects}

    def under_the_fault(job):
        def answered():
            reply = rep.send(jobs[job][0])
            # Where a part of the answer is due, a busy machine may have lost it.
            return (reply["ok"] or effects[job] == "error" or not ran_out(reply)) and reply

        return eventually(answered, 60)

    with ThreadPoolExecutor(len(jobs)) as pool:
        with failing(services, dependency, fault) as spoiled:
            replies = dict(zip(jobs, pool.map(under_the_fault, jobs), strict=True))
            assert spoiled()
        rep.skip_the_line()
        afterwards = list(pool.map(lambda job: in_time(lambda: rep.send(job[0])), jobs.values()))

    for (job, reply), after in zip(replies.items(), afterwards, strict=True):
        assert not re.search("standin-|bob-marker", json.dumps([reply, after])), job
        assert outcomes(after) == [] and jobs[job][1](after["output"]), (job, after)
        told = [each for each in outcomes(reply) if each[0] != "stop"]
        if fault in WAITED_OUT and ran_out(reply):
            named = (CODES[fault], "deadline", "unavailable", "memory_failed")
            assert all(code in named for _, code, _ in told), job
            continue
        assert [how for how, _, _ in told] == [effects[job]] * (effects[job] != "nothing"), job
        for _, code, message in told:
            assert code in (CODES[fault], "memory_failed") and re.search(name, message), job


def test_a_brief_streams_its_facts_while_the_model_is_down(rita, services):
    with failing(services, "model", "down"):
        reply = rita.send(rita.brief()[0])
    (facts,) = reply["events"]
    assert facts["type"] == "facts" and "EU marketplace launch" in json.dumps(facts)
    assert reply["output"]["brief"]["missing"] == ["summary"]


@pytest.mark.parametrize("fault", ["down", "429", "500", "cut", "malformed"])
def test_a_passing_fault_neither_loses_a_receipt_nor_counts_it_twice(runtimes, services, fault):
    rep = Rep(runtimes[0], services, f"{uuid4().hex}@morpheus.example")
    for runtime in runtimes:
        runtime.settle()
    services["aws"].fail(fault, operation="TransactWriteItems")
    request_id = rep.run("me")["request_id"]
    receipt = eventually(lambda: rep.ledger.receipt(request_id))
    rep.runtime.settle()
    assert [each.times for each in services["aws"].faults] == [0]
    services["aws"].recover()
    (total,) = rep.ledger.between(date.min, date.max, receipt.caller)
    assert total.requests == 1


def test_a_call_is_logged_once_whichever_write_of_the_table_fails(rita, services):
    for writes in count():
        payload, is_logged_once = rita.confirm()
        services["aws"].fail("500", 1000, "PutItem", after=writes)
        first = rita.send(payload)
        services["aws"].recover()
        second = rita.send(payload)
        assert second["output"]["status"] == "logged" and is_logged_once(second)
        if first["ok"]:
            break
    assert writes >= 4  # so one of them came after HubSpot's
