from collections import Counter

import pytest

from morpheus_cli.client.runtime import runtime_session_id
from morpheus_cli.client.target import Target
from morpheus_cli.operations import forget
from morpheus_llm import aws as aws_clients
from morpheus_llm.aws.table import Table
from tests.cli import morpheus
from tests.conftest import MEMORY_ID

BACKENDS_SESSION = "a.backend's:session/" + "x" * 20
CALLERS = {
    ("--actor", "ana"): ({"actor_id": "ana"}, None),
    ("--actor", "ana", "--tenant", "acme"): ({"actor_id": "ana", "tenant_id": "acme"}, None),
    ("--session", "call-1"): ({}, runtime_session_id("call-1")),
    ("--session", BACKENDS_SESSION): ({}, BACKENDS_SESSION),
}


@pytest.fixture
def stored(invoke, aws, standins, monkeypatch):
    """Each caller has had a turn and a trial, logged a call, and given a thumb.

    Returns a count of turns, and the table's items.
    """
    monkeypatch.setattr(Target, "outputs", {"MemoryId": MEMORY_ID, "TableName": aws.table_name})
    standins["hubspot"].load_samples()
    notes = {"phone": "+44 20 7946 0958", "notes": "Agreed.", "call_id": "1"}
    for caller, session in CALLERS.values():
        assert invoke({"prompt": "Hello", "trial": True, **caller}, session)["ok"]
        rating = {"request_id": invoke({"prompt": "Hello", **caller}, session)["request_id"]}
        rating |= {"thumb": "down", "comment": "Curt."}
        assert invoke({"workflow": "feedback", "input": rating, **caller}, session)["ok"]
        wrap_up = {"workflow": "wrap_up", **caller}
        draft = invoke(wrap_up | {"input": notes}, session)["output"]["draft"]
        assert invoke(wrap_up | {"input": {"confirm": draft["id"]}}, session)["ok"]

    def count():
        actors = standins["memory"].stores[MEMORY_ID].sessions.values()
        items = aws_clients.clients().dynamodb.scan(TableName=aws.table_name)["Items"]
        kept = [item for item in items if not item["pk"]["S"].startswith("lock#")]
        return sum(len(events) for actor in actors for events in actor.values()), kept

    return count


@pytest.mark.parametrize("upgraded", [True, False])
def test_forget_erases_all_that_each_caller_stored_and_nobody_elses(stored, upgraded, monkeypatch):
    monkeypatch.setattr(forget, "_may_have_run_the_first_release", lambda _: upgraded)
    if not upgraded:
        monkeypatch.delattr(Table, "scan")
    for done, flags in enumerate(CALLERS, 1):
        ran = morpheus("forget", *flags, "--stage", "dev", "--yes", "--json")
        erased = {"turns": 3, "memories": 0, "drafts": 1, "requests": 4, "feedback": 1}
        assert ran.json["erased"] == erased | (
            {"names_on_corrections": 0} if "--actor" in flags else {}
        )
        left, (turns, items) = len(CALLERS) - done, stored()
        kinds = Counter(item["pk"]["S"].partition("#")[0] for item in items)
        assert (turns, kinds["wrapup"], kinds["request"]) == (3 * left, 3 * left, 4 * left)
        total = morpheus("usage", "--stage", "dev", "--json").json["total"]
        assert (total["requests"], total["down"]) == (3 * left, left)
    # Only the emptied totals that callers with no actor share, which name nobody.
    assert {item["requests"]["N"] for item in items} == {"0"}
    assert not any(item.keys() & {"actor_id", "rep", "index2_pk"} for item in items)


def test_an_email_in_capitals_also_names_the_web_apps_user(invoke, aws, monkeypatch):
    monkeypatch.setattr(Target, "outputs", {"MemoryId": MEMORY_ID, "TableName": aws.table_name})
    for actor in ("Ana@Acme.example", "ana@acme.example"):
        assert invoke({"prompt": "Hello", "actor_id": actor})["ok"]
    flags = ("--actor", "Ana@Acme.example", "--stage", "dev", "--json")
    assert morpheus("usage", *flags).json["total"]["requests"] == 2
    assert morpheus("forget", *flags, "--yes").json["erased"]["turns"] == 2
