"""The three Lambdas' zips, away from the repository, against each dependency's each fault."""

# ruff: noqa: F401, F811 (fixtures imported from another file)
import json
import os
import re
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import product
from uuid import uuid4

import pytest
from moto.core import DEFAULT_ACCOUNT_ID
from moto.sqs.models import sqs_backends

from morpheus_cdk.bundling.bundler import Bundler
from morpheus_cdk.settings.stage import this_machine
from morpheus_cdk.stages import find_project, load_stage
from morpheus_llm import aws as aws_clients
from morpheus_llm.aws.table import Table
from morpheus_sales.queues import Message
from morpheus_sales.sellers.records import item_key
from morpheus_sales.sellers.store import Store
from tests.e2e.faults import CODES, SECRETS, WAITED_OUT, failing, services
from tests.unit.enrichment.webhooks import change, signature_headers

pytestmark = pytest.mark.deploys

# What Lambda's own loop does: one process answers event after event, and survives an exception.
LOOP = """
import importlib, json, os, sys, traceback
answers = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)
handler = importlib.import_module(sys.argv[1]).handler
for line in sys.stdin:
    try:
        answer = handler(json.loads(line), None)
    except Exception as error:
        traceback.print_exc()
        answer = {"errorType": type(error).__name__, "errorMessage": str(error)}
    print(json.dumps(answer), file=answers)
"""
LAMBDAS = {  # each one's bundle and secret
    "intake": ("lambda", "hubspot-webhook"),
    "writer": ("lambda", "hubspot"),
    "scorer": ("scorer", "tavily"),
}
# A new company's way from the webhook to its score in HubSpot: each step's Lambda, and its queue.
STEPS = {
    "announce": ("intake", None),
    "look up": ("writer", "HUBSPOT_QUEUE_URL"),
    "score": ("scorer", "RESEARCH_QUEUE_URL"),
    "write": ("writer", "HUBSPOT_QUEUE_URL"),
}
# The name that each dependency's failure gives, and the steps that need it.
MATRIX = {
    "secrets": ("Secrets Manager", tuple(STEPS)),
    "table": ("DynamoDB", tuple(STEPS)),
    "table writes": ("DynamoDB", tuple(STEPS)),
    "queues": ("SQS", ("announce", "look up", "score")),
    "hubspot": ("HubSpot", ("look up", "write")),
    "tavily": ("Tavily", ("score",)),
    "model": ("Bedrock|model", ("score",)),
}
QUICK = [fault for fault in CODES if fault not in WAITED_OUT]
# Silence and 429s take seconds to wait out. The unit tests have the rest, with shorter timeouts.
CASES = [*product(("table", "queues", "hubspot", "tavily", "model"), QUICK)]
CASES += [("table", "429"), ("table writes", "500"), ("table writes", "cut")]


@pytest.fixture(scope="module")
def stage(services):
    endpoints = {f"endpoints.{name}": url for name, url in services.endpoints.items()}
    return load_stage("local", this_machine() | endpoints | {"enrichment.max_seconds": "90"})


@pytest.fixture(scope="module")
def queues(services):
    create = aws_clients.clients().configured(read_timeout=30).sqs.create_queue
    names = ("HUBSPOT_QUEUE_URL", "RESEARCH_QUEUE_URL")
    return {name: create(QueueName=uuid4().hex)["QueueUrl"] for name in names}


@pytest.fixture(scope="module")
def start(services, stage, queues, tmp_path_factory):
    """Starts the Lambdas. Each is then a function from an event to its answer and its log."""
    folder, bundler = tmp_path_factory.mktemp("lambdas"), Bundler(stage, find_project())
    for group in ("lambda", "scorer"):
        with zipfile.ZipFile(bundler.for_lambda(group).path) as bundle:
            bundle.extractall(folder / group)
    env = {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
    env |= {"STAGE": "test", "TABLE_NAME": services.account.table_name, **queues}

    @contextmanager
    def start():
        with ExitStack() as stack:
            yield {
                name: stack.enter_context(
                    running(name, folder / group, env | {"SECRET_ID": secret_ids[secret]})
                )
                for name, (group, secret) in LAMBDAS.items()
            }

    secret_ids = services.account.secret_ids
    return start


@contextmanager
def running(name, folder, env):
    command = [sys.executable, "-S", "-u", "-c", LOOP, f"enrichment.handlers.{name}"]
    log = folder / f"{uuid4().hex}.log"
    options = {"cwd": folder, "env": env, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        log.open("w") as output,
        log.open() as logged,
        subprocess.Popen(command, stderr=output, text=True, **options) as process,
    ):

        def invoke(event):
            print(json.dumps(event), file=process.stdin, flush=True)
            answer = process.stdout.readline()
            assert answer, log.read_text()
            return json.loads(answer), logged.read()

        try:
            yield invoke
        finally:
            process.kill()
    assert [secret for secret in SECRETS if secret in log.read_text()] == []


@pytest.fixture(scope="module")
def warm(start):
    with start() as lambdas:
        yield lambdas


class Company:
    """A new one in HubSpot. Its messages are delivered as SQS would, but with no delay."""

    def __init__(self, services, stage, queues):
        self.services, self.domain = services, f"shop-{uuid4().hex[:8]}.example"
        self.store = Store(Table(services.account.table_name), stage.enrichment)
        self.id = services["hubspot"].crm.add("companies", {"domain": self.domain})
        held = sqs_backends[DEFAULT_ACCOUNT_ID]["us-east-1"].queues
        self.queues = {name: held[url.rpartition("/")[2]]._messages for name, url in queues.items()}
        for messages in self.queues.values():
            messages.clear()

    @property
    def record(self):
        return self.store.load([self.domain])[self.domain]

    def take(self, step, lambdas, event_id=1):
        """Returns the answer and the log. Messages that were not dealt with stay queued."""
        name, queue = STEPS[step]
        if not queue:
            return lambdas[name](webhook([change(self.id, "domain", event_id)]))
        delivered = {message.id: message for message in self.queues[queue]}
        records = [{"messageId": id, "body": each.body} for id, each in delivered.items()]
        answer, log = lambdas[name]({"Records": records})
        if "errorType" not in answer:
            for id in delivered.keys() - {f["itemIdentifier"] for f in answer["batchItemFailures"]}:
                self.queues[queue].remove(delivered[id])
        return answer, log

    def meet(self, dependency, fault, lambdas, afterwards):
        """Each step that needs the dependency meets the fault, and is then taken again."""
        name, steps = MATRIX[dependency]
        for step in STEPS:
            if step in steps:
                with failing(self.services, dependency, fault) as spoiled:
                    answer, log = self.take(step, lambdas)
                    assert spoiled(), step
                assert re.search(name, log) and not re.search(r" broke\b", log), (step, log)
                assert answer.get("errorType", "MorpheusError") == "MorpheusError", log
                assert step != "announce" or answer["statusCode"] == 503  # so HubSpot sends again
                self.wait(step, fault, afterwards)
            answer, log = self.take(step, afterwards)
            assert answer.get("statusCode") == 200 or answer == {"batchItemFailures": []}, log

    def wait(self, step, fault, lambdas):
        """What the next hours bring: a lease ends, and the schedule finds what is overdue."""
        if step == "score":
            self.store.table.update(item_key(self.domain), {"lease_until": None})
            if self.record.status == "failed":  # until someone mends the key, and asks again
                assert fault == "401" and "morpheus " in self.record.reason
                self.take("announce", lambdas, event_id=2)
                self.take("look up", lambdas)
        if step == "write" and self.record.unwritten and not self.queues["HUBSPOT_QUEUE_URL"]:
            self.store.table.update(item_key(self.domain), {"index1_sk": "0"})
            assert lambdas["intake"]({"source": "aws.events"})[0]["overdue"] == 1

    def check(self):
        record, written = self.record, self.services["hubspot"].crm.objects["companies"][self.id]
        assert (record.status, record.unwritten, record.hubspot_error) == ("scored", None, "")
        assert written["morpheus_tier"] == record.score.tier
        assert not any(self.queues.values())


def webhook(events):
    body = json.dumps(events)
    headers = signature_headers("https://api.example/hubspot", body.encode())
    request = {"requestContext": {"domainName": "api.example"}, "rawPath": "/hubspot"}
    return request | {"headers": headers, "body": body}


@pytest.mark.parametrize(("dependency", "fault"), CASES)
def test_a_fault_is_named_and_the_score_still_reaches_hubspot(
    services, stage, queues, warm, dependency, fault
):
    company = Company(services, stage, queues)
    company.meet(dependency, fault, warm, afterwards=warm)
    company.check()


def test_faults_in_secrets_manager(services, stage, queues, start, warm):
    with start() as cold:  # which have no secret cached until the last round
        for fault in QUICK:
            company = Company(services, stage, queues)
            company.meet("secrets", fault, cold, afterwards=warm)
            company.check()
        company = Company(services, stage, queues)
        for step in STEPS:
            company.take(step, cold)
        company.check()


def test_a_silent_table_does_not_hold_a_lambda_until_it_is_killed(services, queues, warm):
    message = {"messageId": "1", "body": Message(id="unknown.example").model_dump_json()}
    batch = {"Records": [message]}
    events = {"intake": webhook([change(1)]), "writer": batch, "scorer": batch}
    with failing(services, "table", "silent") as spoiled, ThreadPoolExecutor() as pool:
        for _, log in pool.map(lambda name: warm[name](events[name]), events):
            assert "DynamoDB could not be reached (ReadTimeoutError)" in log
        assert spoiled() == 3 * 3  # each gave up after one call's attempts, of 3 s each
