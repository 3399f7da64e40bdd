from collections import Counter
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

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
    monkeypatch.setattr(forget, "_may_hold_unindexed_drafts", lambda _: upgraded)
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


@pytest.mark.parametrize("typed", ["ana@acme.example", "Ana@Acme.example", "aNA@acme.example"])
def test_an_email_names_one_person_in_any_letter_case(invoke, aws, monkeypatch, typed):
    monkeypatch.setattr(Target, "outputs", {"MemoryId": MEMORY_ID, "TableName": aws.table_name})
    for actor in ("Ana@Acme.example", "ANA@ACME.EXAMPLE", "ana@acme.example", "aB3", "Ab3"):
        assert invoke({"prompt": "Hello", "actor_id": actor})["ok"]
    assert invoke({"prompt": "Hello", "actor_id": "Ana@Acme.example", "tenant_id": "other"})["ok"]
    for actor, count in ((typed, 3), ("aB3", 1)):
        flags = ("--actor", actor, "--stage", "dev", "--json")
        assert morpheus("usage", *flags).json["total"]["requests"] == count
        assert morpheus("forget", *flags, "--yes").json["erased"]["turns"] == count
    naming = Table(aws.table_name).scan("attribute_exists(actor_id)")
    assert sorted(item["actor_id"] for item in naming) == ["Ab3", *["Ana@Acme.example"] * 2]


@pytest.mark.parametrize(
    ("went_live", "first_release", "table_days", "scans"),
    [
        ({0: 1}, [], 0, False),  # a new stage
        ({0: 1}, [], 90, True),  # a new runtime over an old table
        ({0: 2}, [1], 0, True),  # just upgraded
        ({15: 2}, [1], 90, False),
        ({15: 1, 13: 2}, [1], 90, True),  # the upgrade first failed its gate
        ({30: 2, 9: 1, 8: 2}, [1], 90, True),  # rolled back for a day
        ({30: 2, 20: 1, 19: 2, 1: 3}, [1], 90, False),
    ],
)
def test_the_table_is_scanned_only_while_it_may_hold_the_first_releases_drafts(
    went_live, first_release, table_days, scans, monkeypatch
):
    def ago(days):
        return datetime.now(UTC) - timedelta(days=days)

    def describe(_, version):
        return {}, None if int(version) in first_release else "contents"

    history = [{"LastModifiedDate": ago(days), "Value": str(v)} for days, v in went_live.items()]
    monkeypatch.setattr(forget, "history_entries", lambda _: history)
    monkeypatch.setattr(forget, "describe_version", describe)
    created = {"State": table_days, "Runtime": 90 if first_release and table_days else 0}
    stacks = {name: {"CreationTime": ago(days)} for name, days in created.items()}
    assert forget._may_hold_unindexed_drafts(SimpleNamespace(stacks=stacks)) is scans
