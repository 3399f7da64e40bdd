"""5,000 mixed requests from 20 callers to a runtime and a web runtime, with faults in each batch.

It fails if a caller sees another's data, a secret shows anywhere, a failure has no name, or a call
or a request is counted twice.
"""

import io
import json
import random
import re
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from itertools import count

from morpheus_cdk.settings.stage import MALLOC_SETTINGS
from morpheus_llm import aws
from morpheus_llm.aws.table import Key, Table
from tests.e2e.faults import stood_in
from tests.moto_server import serving_moto
from tests.runtime_process import running, unpack_bundle
from tests.unit.enrichment.conftest import Pipeline

REQUESTS, VISITS_IN_A_BATCH, CALLERS = 5000, 160, 20
PHONE = "+44 20 7946 0958"
SERVICES = ("model", "memory", "hubspot", "hubspot_mcp", "tavily", "aws")
FAULTS = ("down", "401", "429", "500", "cut", "malformed", "slow")


class Visit:
    """One caller does one thing, in up to three requests. Callers share their session ids."""

    def __init__(self, number, runtimes, contacts):
        self.draw = random.Random(number)
        self.side = self.draw.choice([*runtimes])
        self.runtime, self.is_web = runtimes[self.side], self.side == "Web runtime"
        self.number = number % CALLERS
        self.word, self.contact = f"caller{self.number}x", contacts[self.number]
        self.session = f"shared-by-every-caller-{self.draw.randrange(5):020}"
        self.replies, self.logged = [], []

    def make(self):
        both = [self.brief, self.today, self.wrap_up, self.rate, self.mistype]
        own = [self.ask, self.reopen, self.sellers] if self.is_web else [self.chat, self.research]
        self.draw.choice(both + own * 2)()
        return self

    def send(self, workflow, persona=None, **input):
        """The output, or None after a named error."""
        email, stream = f"{self.word}@morpheus.example", self.is_web or self.draw.random() < 0.5
        payload = {"workflow": workflow, "input": input, "persona": persona, "stream": stream}
        if self.is_web:
            reply = self.runtime.invoke(payload, self.session, email=email)
        else:
            reply = self.runtime.invoke(payload | {"actor_id": email}, self.session)
        text = json.dumps(reply)
        assert reply["ok"] or reply["error"]["code"] != "internal", text
        assert set(re.findall(r"caller\d+x", text)) <= {self.word} and "standin-" not in text, text
        self.replies.append(reply)
        return reply.get("output")

    def prompt(self):
        starts = ("My code word is", "Search the CRM for", "Search the playbook for pricing,")
        return f"{self.draw.choice(starts)} {self.word}"

    def chat(self):
        self.send("chat", self.draw.choice([None, "dialler"]), prompt=self.prompt())

    def research(self):
        self.send("research", prompt=f"Search for {self.word}.example")

    def brief(self):
        self.send("dialler", phone=PHONE)

    def mistype(self):
        self.send("dialler", phone=self.word)

    def today(self):
        self.send("today")

    def wrap_up(self):
        if preview := self.send("wrap_up", contact_id=self.contact, notes=f"Said {self.word}."):
            draft = preview["draft"]["id"]
            self.send("wrap_up", edit=draft, edits={"title": self.word})
            if self.send("wrap_up", confirm=draft) or self.send("wrap_up", confirm=draft):
                self.logged.append(draft)

    def rate(self):
        self.send("me") if self.is_web else self.chat()
        request_id = self.replies[-1]["request_id"]
        self.send("feedback", request_id=request_id, thumb="up", comment=self.word)

    def ask(self):
        self.send("ask", prompt=self.prompt())

    def reopen(self):
        for latest in (self.send("conversations") or {}).get("conversations", [])[:1]:
            self.send("conversation", id=latest["id"])

    def sellers(self):
        key = f"shop{self.number}.example"  # their own, since a correction is credited
        self.send("sellers", query=key)
        self.send("correct", key=key, field="employees", value=str(self.draw.randrange(1, 900)))
        self.send("seller", key=key)


def add_callers(services):
    """Each is a HubSpot owner, with a seller and a task. Returns their contacts' ids."""
    hubspot, contacts = services["hubspot"], []
    for number in range(CALLERS):
        owner = str(100 + number)
        hubspot.account.add_owner(owner, f"caller{number}x@morpheus.example", f"Rep {number}")
        person = {"firstname": f"Buyer{number}", "phone": f"+1 202 555 01{number + 10}"}
        contacts.append(hubspot.crm.add("contacts", person))
        task = {"hs_timestamp": "2020-01-01T12:00:00Z", "hs_task_status": "NOT_STARTED"}
        hubspot.crm.add("tasks", task | {"hubspot_owner_id": owner}, contacts[-1:])
    with redirect_stdout(io.StringIO()):
        Pipeline(services.account, services).enrich(*(f"shop{n}.example" for n in range(CALLERS)))
    return contacts


def take_receipts(table):
    """Counts them, and then expires what requests have stored: moto's queries read every item."""
    items = list(table.scan("attribute_exists(expires_at)"))
    receipts = sum("receipt" in item for item in items)
    assert receipts == sum(item.get("requests", 0) for item in items if "#total#" in item["sk"])
    spent = (item for item in items if item["pk"].startswith(("request#", "usage#", "wrapup#")))
    table.delete_all(Key(item["pk"], item["sk"]) for item in spent)
    return receipts


def batches(services, runtimes):
    """Yields each one's visits, and how many receipts it left."""
    draw, contacts = random.Random(1), add_callers(services)
    for first in count(0, VISITS_IN_A_BATCH):
        for name in SERVICES:
            services[name].fail(draw.choice(FAULTS), times=6, after=draw.randrange(20))
        with ThreadPoolExecutor(8) as pool:
            numbers = range(first, first + VISITS_IN_A_BATCH)
            visits = list(pool.map(lambda n: Visit(n, runtimes, contacts).make(), numbers))
        for runtime in runtimes.values():
            runtime.settle()
        for call in services["model"].calls:
            assert len(set(re.findall(rb"caller\d+x", call.body))) <= 1
            assert b"standin-" not in call.body
        for name in SERVICES:
            services[name].recover()
            services[name].calls.clear()
        yield visits, take_receipts(Table(services.account.table_name))


def soak(services, runtimes):
    sent, totals, logged, samples = Counter(), Counter(), [], []
    for visits, receipts in batches(services, runtimes):
        totals["receipts"] += receipts
        for visit in visits:
            sent[visit.side] += len(visit.replies)
            totals["answered"] += sum(reply["ok"] for reply in visit.replies)
            logged += visit.logged
        samples.append({side: (sent[side], *use(each.process)) for side, each in runtimes.items()})
        if sent.total() >= REQUESTS:
            break
    calls = str(services["hubspot"].crm.objects["calls"])
    written = Counter(re.findall(r"\(Morpheus (\w+)\)", calls))
    assert written.keys() >= set(logged) and set(written.values()) == {1}

    yield "Answered; the rest got a named error", totals["answered"], None, f"of {sent.total():,}"
    yield "Receipts stored; feedback gets none", totals["receipts"], None, ""
    yield "Calls logged, each once", len(written), None, ""
    for side in runtimes:
        for quarter in (1, 2, 3, 4):
            done, threads, descriptors, memory = samples[len(samples) * quarter // 4 - 1][side]
            yield f"{side}: threads after {done:,}", threads, None, ""
            yield f"{side}: descriptors after {done:,}", descriptors, None, ""
            yield f"{side}: memory after {done:,}", memory / 1e6, None, "MB"


def use(process):
    return process.num_threads(), process.num_fds(), process.memory_info().rss


def measure():
    with serving_moto() as url, stood_in(url) as services, tempfile.TemporaryDirectory() as folder:
        unpack_bundle(folder, services.endpoints)
        queue = aws.clients().sqs.create_queue(QueueName="Hubspot")["QueueUrl"]
        env = services.account.env | MALLOC_SETTINGS
        with (
            running(folder, env) as backend,
            running(folder, env | {"CALLERS": "web", "HUBSPOT_QUEUE_URL": queue}) as web,
        ):
            yield from soak(services, {"Runtime": backend, "Web runtime": web})
            for runtime in (backend, web):
                assert not re.search(r"standin-|caller\d|7946 ?0958", runtime.log.read_text())
