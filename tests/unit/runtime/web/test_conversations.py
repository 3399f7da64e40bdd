import json
import threading
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from agentcore.server.request import Payload, answer
from agentcore.web import conversations
from agentcore.web.events import Event
from agentcore.web.sources import sources_in, web_address
from morpheus_cli.operations import forget
from morpheus_llm import aws as aws_clients
from morpheus_llm import loop, memory_ids
from morpheus_llm.aws.table import Table
from morpheus_llm.memory.journal import Journal
from morpheus_llm.memory.messages import capped
from morpheus_llm.memory.session import SessionMemory
from morpheus_local.standins.bedrock.replies import ToolCall, offered_tools
from tests.conftest import MEMORY_ID
from tests.unit.runtime.web.conftest import FIRST, RITA, SECOND
from tests.waiting import eventually

CARD = "4111 1111 1111 1111"


@pytest.fixture(autouse=True)
def _no_rate_limits(standins):
    standins["memory"].rate_limits = False


def listed(user):
    return [(c["id"], c["persona"], c["title"]) for c in user.run("conversations")["conversations"]]


def stored(standins):
    return json.dumps([store.sessions for store in standins["memory"].stores.values()])


def test_conversations_are_listed_and_reopen_as_they_were_answered(rita, standins):
    standins["hubspot"].load_samples()
    standins["model"].script(
        ToolCall("search_crm_objects", {"objectType": "contacts", "query": "Amara"}),
        ToolCall("search_playbook", {"query": "pricing discount"}),
        ToolCall("seller_score", {"company": "no domain"}),
        "See https://invented.example/.\n\nSource: invented.md",
    )
    *events, reply = rita.stream("ask", {"prompt": "Who is\n Amara?"}, conversation=FIRST)
    for event in (*events, reply):
        TypeAdapter(Event).validate_python(event)
    first = reply["output"]
    assert first["text"] == "".join(event.get("text", "") for event in events)
    assert [tool["failed"] for tool in first["tools"]] == [False, False, True]
    record, *passages = first["sources"]
    assert record["title"] == "Amara Okafor" and "/record/contacts/" in record["url"]
    assert passages and all("playbook" in p["title"] and not p["url"] for p in passages)

    rita.ask("What is new in retail?", SECOND, persona="researcher")
    assert "Amara" not in json.dumps(standins["model"].requests[-1])
    second = rita.ask("And her company?")
    assert "Who is" in json.dumps(standins["model"].requests[-1])
    assert listed(rita) == [
        (FIRST, "sales_rep", "Who is Amara?"),
        (SECOND, "researcher", "What is new in retail?"),
    ]
    opened = rita.run("conversation", {"id": FIRST})
    assert (opened["exchanges"], opened["more"]) == ([first, second], False)
    assert first["request_id"] == reply["request_id"]
    assert rita.run("feedback", {"request_id": first["request_id"], "thumb": "up"})


def test_a_turn_too_large_for_the_history_keeps_its_words_and_sources(rita, standins):
    standins["tavily"].long_pages = {"acme.example": 30_000}
    search = ToolCall("tavily_search", {"query": "acme.example", "include_raw_content": True})
    standins["model"].script(*[search] * 5, "Done.")
    fresh = rita.ask("\N{GRINNING FACE}" * 30_000, persona="researcher")
    assert fresh["sources"] and all(s["url"].startswith("https://") for s in fresh["sources"])
    assert rita.run("conversation", {"id": FIRST})["exchanges"] == [fresh]
    assert len(listed(rita)[0][2]) == conversations.TITLE_CHARACTERS


def test_nobody_else_sees_a_conversation(rita, bob, standins):
    rita.ask("My target is Initech.")
    assert listed(bob) == []
    assert bob.refusal("conversation", {"id": FIRST}) == bob.refusal("conversation", {"id": SECOND})
    bob.ask("What is the target?")
    assert "Initech" not in json.dumps(standins["model"].requests[-1])
    assert len(rita.run("conversation", {"id": FIRST})["exchanges"]) == 1


def test_a_conversation_stays_with_its_persona(sign_in, standins):
    both, demoted = sign_in(RITA, "researcher sales_rep"), sign_in(RITA, "researcher")
    both.ask("Which deals are open?", persona="sales_rep")
    both.ask("And closed?")
    assert "search_crm_objects" in offered_tools(standins["model"].requests[-1])
    more = {"input": {"prompt": "More."}, "conversation": FIRST}
    assert "with sales_rep" in both.refusal("ask", persona="researcher", **more)["message"]
    assert listed(demoted) == []
    assert demoted.refusal("conversation", {"id": FIRST})["code"] == "invalid_input"
    assert demoted.refusal("ask", **more)["code"] == "forbidden"


def test_only_what_the_guardrail_let_through_is_kept(rita, guardrail, standins):
    assert rita.ask("Something forbidden", SECOND)["stop_reason"] == "guardrail"
    masked = rita.ask(f"Charge {CARD}")["prompt"]
    assert listed(rita) == [(FIRST, "sales_rep", masked)]
    assert CARD not in stored(standins) and "forbidden" not in stored(standins)


@pytest.mark.parametrize("answered", [False, True])
def test_a_rep_who_leaves_gets_a_whole_entry_or_none(rita, standins, monkeypatch, answered):
    reached, left, ended = threading.Event(), threading.Event(), threading.Event()
    save = SessionMemory.save

    def pause(*_):
        reached.set()
        left.wait(30)
        return "An answer."

    if answered:
        monkeypatch.setattr(SessionMemory, "save", lambda *a, **k: pause() and save(*a, **k))
    else:
        standins["model"].script(pause)
    payload = Payload(workflow="ask", prompt="Hello", conversation=FIRST)
    running = loop.submit(answer(payload, rita.headers, None, None, lambda _: ended.set()))
    assert reached.wait(30) and running.cancel() and ended.wait(30)
    left.set()
    if answered:
        eventually(lambda: listed(rita), 30)
        assert rita.run("conversation", {"id": FIRST})["exchanges"][0]["text"]
    else:
        assert listed(rita) == [] and "Hello" not in stored(standins)


@pytest.mark.parametrize("writes", [0, 1, 2])
def test_an_answer_that_memory_did_not_take_says_so_and_is_not_listed(rita, standins, writes):
    standins["memory"].fail(403, operation="CreateEvent", after=writes)
    reply = rita.send("ask", {"prompt": "Hello"}, conversation=FIRST)
    assert reply["output"]["text"] and reply["warnings"][0]["code"] == "memory_failed"
    assert listed(rita) == []


def test_long_histories_are_cut_and_say_so(rita, monkeypatch):
    monkeypatch.setattr("morpheus_llm.memory.journal._LARGEST_PAGE", 2)
    monkeypatch.setattr(conversations, "MAX_EXCHANGES", 2)
    rita.ask("Zero", SECOND)
    for prompt in ("One", "Two", "Three"):
        rita.ask(prompt)
    opened = rita.run("conversation", {"id": FIRST})
    assert [each["prompt"] for each in opened["exchanges"]] == ["Two", "Three"]
    assert (opened["title"], opened["more"]) == ("One", True)
    assert len(listed(rita)) == 2 and not rita.run("conversations")["more"]
    monkeypatch.setattr(conversations, "TURNS_SEARCHED", 3)
    assert len(listed(rita)) == 1 and rita.run("conversations")["more"]


def test_version_1_is_read_and_a_later_version_is_skipped(rita):
    heading = {"id": FIRST, "persona": "sales_rep", "title": "Hi", "at": "2027-01-02T09:00:00Z"}
    exchange = {"prompt": "Hi", "text": "Hello", "tools": [], "sources": [], "at": heading["at"]}
    exchange |= {"stop_reason": "end_turn", "request_id": None}
    owner = MEMORY_ID, memory_ids.actor_key(None, RITA)
    for version in (1, 2):
        record = {"version": version, "heading": heading}
        Journal(*owner, "conversations").add(json.dumps(record))
        Journal(*owner, f"conversation {FIRST}").add(json.dumps(record | {"exchange": exchange}))
    assert rita.run("conversations")["conversations"] == [heading]
    assert rita.run("conversation", {"id": FIRST})["exchanges"] == [exchange]


def test_a_trial_is_not_listed_and_forget_erases_everything(rita, aws, standins, monkeypatch):
    with monkeypatch.context() as as_a_backend:
        as_a_backend.delenv("CALLERS")
        rita.ask("Initech, on trial.", SECOND, trial=True, actor_id=RITA)
    rita.ask("Initech, for real.")
    assert [id for id, *_ in listed(rita)] == [FIRST]
    monkeypatch.setattr(forget, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(forget, "_may_hold_unindexed_drafts", lambda _: False)
    target = SimpleNamespace(
        aws=aws_clients.clients(), table=Table(aws.table_name), output=lambda _: MEMORY_ID
    )
    assert forget.forget_actor(target, None, RITA)["turns"] == 2
    assert "Initech" not in stored(standins)


def turn_with(tool, text):
    result = capped({"toolUseId": "1", "status": "success", "content": [{"text": text}]})
    return [
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": "1", "name": tool}}]},
        {"role": "user", "content": [{"toolResult": result}]},
    ]


def test_hubspots_own_server_gives_a_template_for_its_links():
    reply = {
        "results": [{"id": 7, "properties": {"hs_object_id": "7"}, "displayName": "Ada"}],
        "urlTemplate": "https://app.hubspot.com/contacts/1/record/0-1/{id}",
    }
    (source,) = sources_in(turn_with("search_crm_objects", json.dumps(reply)))
    assert (source.title, source.url) == ("Ada", "https://app.hubspot.com/contacts/1/record/0-1/7")


@pytest.mark.parametrize(
    "url",
    [
        "javascript:alert(1)",
        "data:text/html,x",
        "//acme.example",
        " https://acme.example",
        "https://acme.example@evil.example/",
        "https://acme.example\\.evil.example/",
        "https://acme.example/\N{RIGHT-TO-LEFT OVERRIDE}",
    ],
)
def test_only_plain_web_addresses_become_links(url):
    pages = [{"url": url, "title": "Planted"}, {"url": "https://acme.example/a?b=@c"}]
    (source,) = sources_in(turn_with("tavily_search", json.dumps({"results": pages})))
    assert source.url == source.title == "https://acme.example/a?b=@c"


KEYS = st.sampled_from(["results", "url", "title", "id", "properties", "urlTemplate", "name"])
LEAVES = st.none() | st.integers() | st.text() | st.just("https://acme.example/{id}")
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=4
)


@settings(max_examples=30)
@given(st.sampled_from(["tavily_search", "get_crm_objects"]), st.dictionaries(KEYS, VALUES))
def test_any_result_gives_sources_that_are_safe_to_show(tool, row):
    for source in sources_in(turn_with(tool, json.dumps(row | {"results": [row]}))):
        assert source.title and source.url == web_address(source.url)
