import json
import re
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from morpheus_llm import aws
from morpheus_llm.deadline import deadline
from morpheus_llm.errors import MorpheusError
from morpheus_llm.memory.messages import well_formed
from morpheus_llm.memory.session import HISTORY_TURNS, SessionMemory
from morpheus_llm.memory_ids import actor_key, anonymous_key, session_key
from morpheus_llm.tools import add_numbers
from morpheus_llm.tools.capabilities import Capability, declare
from morpheus_llm.types import RunOptions
from morpheus_local.standins.bedrock.converse_rules import check_request
from morpheus_local.standins.bedrock.model import ToolCall
from tests.conftest import MEMORY_ID

ANA = {"tenant_id": "acme", "actor_id": "ana+sales@acme.example"}
FIRST = RunOptions(session_id="one", **ANA)
ids = st.text(min_size=1, max_size=256)


def said(role, text):
    return {"role": role, "content": [{"text": text}]}


def memory():
    return SessionMemory(MEMORY_ID, session_id="one", **ANA)


def test_a_turn_is_one_read_one_recall_and_one_write(service, model, standins):
    model.script(ToolCall("add_numbers", {"a": 1, "b": 1}), "Two.")
    service([add_numbers]).run("1 + 1?", FIRST)
    counts = {"ListEvents": 1, "RetrieveMemoryRecords": 1, "CreateEvent": 1}
    assert standins["memory"].counts == counts
    assert ["toolUse" in m["content"][0] for m in memory().history()] == [False, True, False, False]


def test_memory_id_comes_from_the_environment(service, standins, monkeypatch):
    agent = service()
    agent._memory_id = None
    agent.run("hello", FIRST)
    assert not standins["memory"].calls
    monkeypatch.setenv("MEMORY_ID", MEMORY_ID)
    agent.run("hello", FIRST)
    assert standins["memory"].counts["CreateEvent"] == 1


def test_what_one_session_learns_another_recalls_and_never_stores(service, model):
    service().run("I prefer morning calls.", FIRST)
    later = RunOptions(session_id="x" * 180, **ANA)
    service().run("When should we talk?", later)
    assert "morning calls" in json.dumps(model.requests[-1])
    stored = SessionMemory(MEMORY_ID, session_id=later.session_id, **ANA).history()
    assert stored[0] == said("user", "When should we talk?")


@pytest.mark.parametrize(
    "other",
    [
        {"tenant_id": "acme", "actor_id": "ana+sales@acme.example2"},
        {"tenant_id": "globex", "actor_id": ANA["actor_id"]},
        {"tenant_id": "acme"},
    ],
)
def test_nobody_else_sees_it_even_with_the_same_session_id(service, model, other):
    service().run("I prefer morning calls.", FIRST)
    service().run("When should we talk?", RunOptions(session_id="one", **other))
    assert "morning" not in json.dumps(model.requests[-1])


def test_callers_without_an_actor_have_history_but_share_nothing(service, model, standins):
    service().run("I prefer morning calls.", RunOptions(session_id="one"))
    service().run("And?", RunOptions(session_id="one"))
    assert "morning" in json.dumps(model.requests[-1])
    service().run("And?", RunOptions(session_id="two"))
    assert "morning" not in json.dumps(model.requests[-1])
    assert not standins["memory"].stores[MEMORY_ID].records


@pytest.mark.parametrize("form", ["declared", "strands' own", "in a tuple"])
def test_an_agent_that_reaches_any_host_sees_no_other_agents_data(service, model, standins, form):
    from strands import tool
    from strands_tools import http_request

    fetch = declare(tool(name="fetch", description="Web.")(lambda: ""), Capability.REACHES_ANY_HOST)
    on_the_web = service(
        [{"declared": fetch, "strands' own": http_request, "in a tuple": (fetch,)}[form]]
    )
    service().run("My best deal is Initech.", FIRST)
    model.script("Done.", "Done.")
    on_the_web.run("I love deals.", FIRST)
    on_the_web.run("And?", FIRST)
    sent = json.dumps(model.requests[-1])
    assert "I love deals" in sent and "Initech" not in sent
    assert len(standins["memory"].stores[MEMORY_ID].records) == 1


def test_history_is_the_latest_turns_in_order(standins):
    standins["memory"].rate_limits = False
    for number in range(HISTORY_TURNS + 5):
        memory().save([said("user", f"q{number}"), said("assistant", "a")])
    asked = [message["content"][0]["text"] for message in memory().history()[::2]]
    assert asked == [f"q{number}" for number in range(5, HISTORY_TURNS + 5)]


@pytest.mark.parametrize("text", ["x" * 300_000, "😀" * 90_000, '"\x01' * 90_000], ids="abc")
def test_a_turn_past_memorys_size_limit_is_stored_cut(standins, text):
    memory().save([said("user", "q"), said("assistant", text)])
    assert len(standins["memory"].calls[-1].json["payload"][-1]["blob"].encode()) <= 100_000
    assert text.startswith(memory().history()[1]["content"][0]["text"])


@pytest.mark.parametrize(
    ("text", "kept"), [("я" * 45_000, 45_000), ("語" * 50_000, 33_000)], ids="ab"
)
def test_text_in_any_script_is_kept_up_to_the_limit_in_bytes(standins, text, kept):
    memory().save([said("user", text), said("assistant", "Хорошо.")])
    asked, answered = (message["content"][0]["text"] for message in memory().history())
    assert (len(asked) >= kept, answered) == (True, "Хорошо.")


@pytest.mark.parametrize("fault", ["429", "malformed", "silent"])
def test_a_failed_read_is_an_error_not_an_empty_history(service, model, standins, fault):
    standins["memory"].fail(fault, times=9, operation="ListEvents")
    with deadline(1 if fault == "silent" else 30), pytest.raises(MorpheusError):
        service().run("hello", FIRST)
    assert not model.requests


@pytest.mark.parametrize(
    ("operation", "warning"), [("CreateEvent", "not saved"), ("RetrieveMemoryRecords", "recalled")]
)
def test_a_failed_write_or_recall_is_reported_beside_the_answer(
    service, standins, operation, warning
):
    standins["memory"].fail("401", operation=operation)
    result = service().run("hello", FIRST)
    assert result.stop_reason == "end_turn"
    assert [warning in str(problem) for problem in result.warnings] == [True]


def test_a_write_whose_reply_is_lost_is_stored_once(service, standins):
    standins["memory"].fail("cut", operation="CreateEvent")
    assert service().run("hello", FIRST).warnings == []
    assert len(memory().history()) == 2


def test_a_turn_with_a_recall_still_ends_in_the_blob_that_version_1_reads(service, standins):
    service().run("I prefer morning calls.", FIRST)
    service().run("When?", FIRST)
    *_, recall, turn = (item.get("blob") for item in standins["memory"].calls[-1].json["payload"])
    assert json.loads(recall) == {"version": 1, "recalled": ["[stand-in] I prefer morning calls."]}
    stored = {"version": 1, "persona": None, "on_the_web": False}
    assert json.loads(turn) == stored | {"messages": memory().history()[2:]}


def test_version_1_events_open_under_their_stored_ids(standins):
    turn = [said("user", "q"), said("assistant", "a")]
    aws.clients().agentcore.create_event(
        memoryId=MEMORY_ID,
        actorId="9e39e91a0eccb2e128002cc001f81dc2a5d72c27fc26b38e4137ef209356aa46",
        sessionId="20c0152f40905ef0d0e6bdebe35371dec4a83cdaa13dbd7f60663507b1c570ae",
        eventTimestamp=datetime.now(UTC),
        payload=[
            {
                "blob": json.dumps(
                    {"version": 1, "persona": None, "on_the_web": False, "messages": turn}
                )
            }
        ],
    )
    assert memory().history() == turn


@given(st.tuples(ids, ids), st.tuples(ids, ids))
def test_any_ids_map_to_valid_keys_without_collisions(one, other):
    keys = [actor_key(*one), anonymous_key(*one), session_key(one[1])]
    assert all(re.fullmatch(r"[a-zA-Z0-9]{1,100}", key) for key in keys)
    assert len(set(keys)) == 3
    assert (actor_key(*one) == actor_key(*other)) == (one == other)


def test_tenant_and_actor_cannot_trade_characters():
    assert actor_key("a/b", "c") != actor_key("a", "b/c")


@given(st.lists(st.sampled_from(["", " ", "words"]), min_size=5, max_size=5), st.integers(1, 6))
def test_a_turn_cut_at_any_point_settles_into_one_that_converse_takes(texts, length):
    def exchange(number, text):
        use = {"toolUseId": f"t{number}", "name": "tool", "input": {}}
        result = {"toolUseId": f"t{number}", "status": "success", "content": [{"text": "r"}]}
        yield {"role": "assistant", "content": [{"text": text}, {"toolUse": use}]}
        yield {"role": "user", "content": [{"toolResult": result}]}

    turn = [said("user", "q"), *exchange(1, texts[0]), *exchange(2, texts[1])]
    kept = well_formed([*turn, said("assistant", texts[2])][:length], "[Stopped.]")
    spec = {"name": "tool", "description": "d", "inputSchema": {"json": {"type": "object"}}}
    request = {
        "modelId": "us.anthropic.claude-sonnet-4-6",
        "messages": [*kept, said("user", "next")],
        "toolConfig": {"tools": [{"toolSpec": spec}]},
    }
    check_request(request, "us-east-1")
    assert (kept[0], kept[-1]["role"]) == (turn[0], "assistant")
