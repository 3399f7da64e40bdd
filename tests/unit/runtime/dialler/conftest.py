from types import SimpleNamespace

import pytest

from agentcore.dialler.crm import records
from morpheus_llm import http


@pytest.fixture
def rest(standins, monkeypatch):
    monkeypatch.setattr(http, "BASE_SECONDS", 0.01)
    monkeypatch.setattr(records, "DETAIL_SECONDS", 20)  # a busy machine must not decide the result
    rest = standins["hubspot"]
    rest.load_samples()
    rest.searches_per_second = 1000
    return rest


@pytest.fixture
def amara(rest):
    """The id of the sample contact with the number +44 20 7946 0958."""
    contacts = rest.crm.objects["contacts"]
    return next(key for key, row in contacts.items() if row["firstname"] == "Amara")


@pytest.fixture
def cli(aws, rest, invoke, monkeypatch):
    """The `morpheus` command, with the app in this process as its stage."""
    from tests.cli import morpheus

    target = SimpleNamespace(
        notice="",
        invoke=invoke,
        stream=lambda payload, session: invoke(payload | {"stream": True}, session),
    )
    monkeypatch.setattr("morpheus_cli.client.target.Target", lambda *_: target)
    monkeypatch.setattr("morpheus_llm.metrics.emit", lambda *_: None)  # it shares our stdout
    return morpheus


@pytest.fixture
def named(rest):
    """The stored properties of the sample record that has this name, first name or subject."""

    def named(name):
        records = (row for kind in rest.crm.objects.values() for row in kind.values())
        keys = ("firstname", "name", "dealname", "hs_task_subject")
        return next(row for row in records if name in map(row.get, keys))

    return named
