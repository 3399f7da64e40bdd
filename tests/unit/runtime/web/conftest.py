import runpy
import sys
from unittest import mock

import jwt
import pytest

from agentcore.workflows import WORKFLOWS
from morpheus_llm import aws as aws_clients

RITA, BOB = "rita@morpheus.example", "bob@morpheus.example"
FIRST, SECOND = "first-conversation", "second-conversation"


class User:
    """Someone who has signed in to the page."""

    def __init__(self, invoke, email, personas, claims):
        self._invoke = invoke
        claims = {"email": email, "custom:persona": personas} | claims
        self.headers = {"Authorization": "Bearer " + jwt.encode(claims, "k" * 32)}

    def stream(self, workflow, input=None, **payload):
        payload |= {"workflow": workflow, "input": input or {}, "stream": True}
        return self._invoke(payload, "one-runtime-session-for-everything", self.headers)

    def send(self, *args, **payload):
        return self.stream(*args, **payload)[-1]

    def run(self, *args, **payload):
        reply = self.send(*args, **payload)
        assert reply["ok"], reply
        return reply["output"]

    def refusal(self, *args, **payload):
        return self.send(*args, **payload)["error"]

    def ask(self, prompt, conversation=FIRST, **payload):
        return self.run("ask", {"prompt": prompt}, conversation=conversation, **payload)


@pytest.fixture
def sign_in(invoke, configure, monkeypatch):
    """Makes the app in this process the web runtime, for one test."""
    monkeypatch.setenv("CALLERS", "web")
    configure(web={"enabled": True})
    with mock.patch.dict(WORKFLOWS):
        sys.modules.pop("agentcore.web.extension", None)
        runpy.run_module("agentcore.web.extension")
        yield lambda email, personas="sales_rep", **claims: User(invoke, email, personas, claims)


@pytest.fixture
def rita(sign_in):
    return sign_in(RITA, "sales_rep researcher")


@pytest.fixture
def bob(sign_in):
    return sign_in(BOB)


@pytest.fixture
def hubspot_queue(aws, monkeypatch):
    url = aws_clients.clients().sqs.create_queue(QueueName="Hubspot")["QueueUrl"]
    monkeypatch.setenv("HUBSPOT_QUEUE_URL", url)
    return url


@pytest.fixture
def guardrail(standins, monkeypatch):
    monkeypatch.setenv("GUARDRAIL_ID", "abc123")
    monkeypatch.setenv("GUARDRAIL_VERSION", "1")
    masks = {"Action": "ANONYMIZE", "InputAction": "ANONYMIZE", "InputEnabled": True}
    standins["model"].pii_entities = [{"Type": "CREDIT_DEBIT_CARD_NUMBER", **masks}]
    standins["model"].blocked_words = ["forbidden"]
