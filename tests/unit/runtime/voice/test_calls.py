import asyncio
import json
import threading

import httpx2
import jwt
import pytest
from strands import tool
from strands.bidi.models.model import ConnectionTimeoutError
from strands.bidi.types import events

from agentcore.server.app import create_app
from agentcore.tools import PERSONA_TOOL_FACTORIES
from agentcore.usage.ledger import Ledger
from agentcore.voice import call_socket
from agentcore.voice import tools as tools_module
from agentcore.voice.call import make_model
from morpheus_llm.aws.table import Table
from morpheus_llm.errors import MorpheusError
from tests.unit.runtime.voice.conftest import PLAIN, SESSION
from tests.unit.runtime.voice.scripted import SPEECH, answer, heard, said, sound, use
from tests.waiting import eventually, skip

CLOSED = 1000


def texts(messages):
    return [block["text"] for message in messages for block in message["content"]]


@pytest.fixture
def give(monkeypatch):
    def give(*tools):
        monkeypatch.setitem(PERSONA_TOOL_FACTORIES, "plain", [lambda ctx, config: list(tools)])

    return give


@pytest.fixture
def patient(monkeypatch):
    """So that a busy machine cannot make a quick tool late."""
    monkeypatch.setattr(tools_module, "ANSWER_SECONDS", 20)


def test_ws_is_served_only_where_voice_is_on(configure):
    assert "/ws" not in [route.path for route in create_app().routes]
    configure(voice={"enabled": True})
    assert "/ws" in [route.path for route in create_app().routes]


def test_nova_sonic_is_set_up_from_the_settings_and_renewed_before_eight_minutes(configure):
    nova = make_model(configure(voice={"model": "amazon.nova-2-5-sonic"}))
    assert (nova.model_id, nova.region) == ("amazon.nova-2-5-sonic", "us-east-1")
    assert {side["sample_rate"] for side in nova.get_audio_config().values()} == {16000}
    assert 0 < nova.get_connection_config()["restart_after_s"] < 8 * 60


def test_audio_and_transcripts_go_both_ways_in_frames_that_agentcore_takes(dial, model):
    audio, words = bytes(range(256)) * 1000, "😀" * 12_000
    model.turns = [[*heard("Hello"), *answer(words, audio)]]
    call = dial()
    call.ask()
    assert model.audio.startswith(SPEECH)
    assert call.audio == audio
    first, *rest = call.of("transcript")
    assert (first["role"], first["text"]) == ("user", "Hello")
    assert "".join(part["text"] for part in rest) == words
    assert max(map(len, call.frames)) < 32_000


def test_an_interruption_reaches_the_caller_between_the_two_answers(dial, model):
    model.turns = [
        [*heard("Tell me all"), sound(b"aa")],
        [events.BidiBargeInEvent(), *heard("Stop"), *answer("Yes?", b"bb")],
    ]
    call = dial()
    call.speak()
    call.speak()
    call.until("interrupted")
    assert call.audio == b"aa"
    call.until("turn_end")
    assert call.audio == b"aabb"


def test_the_persona_has_its_tools_except_the_slow_ones(aws, dial, model, configure, patient):
    configure(agents={"sales_rep": {"tools": ["shell", "editor", "python_repl"]}})
    model.turns = [
        [*heard("Discounts?"), *use("search_playbook", query="discount")],
        use("get_user_details"),
        answer("Two points."),
    ]
    call = dial(persona="sales_rep", tenant_id="tenant-marker")
    call.ask()
    offered = {spec["name"] for spec in model.starts[0]["tools"]}
    assert {"search_playbook", "seller_score", "search_crm_objects"} <= offered
    assert not offered & {"shell", "python_repl", "editor_read", "manage_crm_objects"}
    playbook, user = (block.content[0]["text"] for block in model.blocks)
    assert "two points" in playbook
    assert "rep@stand-in.example" in user
    assert call.of("tool")[0]["name"] == "search_playbook"
    assert "tenant-marker" not in json.dumps(model.starts)


@pytest.mark.parametrize("blocks_its_loop", [False, True])
def test_a_slow_tool_says_still_looking_and_its_result_follows(
    dial, model, give, monkeypatch, blocks_its_loop
):
    assert tools_module.ANSWER_SECONDS < 1
    monkeypatch.setattr(tools_module, "ANSWER_SECONDS", 0.05)
    release, calls = threading.Event(), []

    @tool
    async def stock(item: str) -> str:
        """Look up stock."""
        calls.append(item)
        release.wait(20) if blocks_its_loop else await asyncio.to_thread(release.wait, 20)
        return "42 left"

    give(stock)
    model.turns = [
        [*heard("Any tents?"), *use("stock", item="tent")],
        use("stock", item="tent"),
        answer("Looking."),
        [*heard("Thanks"), *answer("Welcome.")],
        [events.BidiResponseStartEvent("response"), *answer("There are 42.")],
    ]
    call = dial()
    assert call.ask()["pending"] == 1
    assert [block.content[0]["text"][:13] for block in model.blocks] == ["Still looking"] * 2
    call.ask()
    release.set()
    assert call.until("turn_end")["pending"] == 0
    assert "42 left" in model.blocks[-1].text
    assert calls == ["tent"]
    call.hang_up()
    dial()
    assert texts(model.starts[-1]["messages"])[-1] == "There are 42."


def test_a_failing_tool_costs_only_its_answer(dial, model, give, patient):
    @tool
    def broken() -> str:
        """Fail."""
        raise MorpheusError("unavailable", "The warehouse is down.")

    give(broken, MorpheusError("not_configured", "A secret is not set."))
    model.turns = [[*heard("Stock?"), *use("broken")], use("no_such_tool"), answer("I cannot.")]
    call = dial()
    call.ask()
    assert [block.status for block in model.blocks] == ["error", "error"]
    assert [warning["code"] for warning in call.of("warning")] == ["not_configured", "unavailable"]
    assert "A secret is not set." in model.starts[0]["prompt"]


def test_a_tool_that_never_ends_is_given_up_aloud(dial, model, give, monkeypatch):
    monkeypatch.setattr(tools_module, "ANSWER_SECONDS", 0.01)
    monkeypatch.setattr(
        "agentcore.voice.call.VoiceTools", lambda _, warn: tools_module.VoiceTools(30, warn)
    )

    @tool
    async def silent() -> str:
        """Never answer."""
        await asyncio.Future()

    give(silent)
    model.turns = [[*heard("Well?"), *use("silent")], answer("Looking."), answer("It failed.")]
    call = dial()
    call.ask()
    skip(30)
    call.socket.send(bytes(2))  # which wakes the server's loop
    call.until("turn_end")
    assert "has ended in error" in model.blocks[-1].text


def test_voice_and_text_share_history_and_memory(dial, model, invoke, standins):
    caller = {"tenant_id": "acme", "actor_id": "ann"}
    standins["model"].script("Noted.")
    invoke({"prompt": "I prefer morning calls.", **caller}, SESSION)
    model.turns = [[*heard("Book one"), *answer("Booked.")]]
    call = dial(**caller)
    call.ask()
    call.hang_up()
    assert texts(model.starts[0]["messages"]) == ["I prefer morning calls.", "Noted."]
    assert "I prefer morning calls." in model.starts[0]["prompt"]
    invoke({"prompt": "And?", **caller}, SESSION)
    assert "Booked." in json.dumps(standins["model"].requests[-1])

    for other in ({"tenant_id": "globex", "actor_id": "ann"}, {"tenant_id": "acme"}):
        dial(**other).hang_up()
        assert "morning" not in json.dumps(model.starts[-1])


def test_a_persona_on_the_web_gets_nothing_that_another_has_learnt(aws, dial, model):
    model.turns = [[*heard("I prefer the Initech deal."), *answer("Noted.")]]
    call = dial(actor_id="ann")
    call.ask()
    call.hang_up()
    dial(actor_id="ann", persona="researcher").hang_up()
    assert "Initech" not in json.dumps(model.starts[-1])


def test_under_jwt_the_token_names_the_caller(dial, model, configure):
    issuer = "https://issuer.example/.well-known/openid-configuration"
    configure(agents=PLAIN, identity={"mode": "jwt", "discovery_url": issuer, "clients": ["app"]})
    token = jwt.encode({"sub": "ann", "tenant_id": "acme", "persona": "plain"}, "k" * 32)
    headers = {"Authorization": f"Bearer {token}"}
    assert dial(expect="error").events[-1]["code"] == "forbidden"
    assert (
        dial(headers=headers, tenant_id="globex", expect="error").events[-1]["code"] == "forbidden"
    )
    assert model.starts == []
    dial(headers=headers)
    assert model.starts[0]["prompt"].startswith("Be plain.")


@pytest.mark.parametrize(
    ("first", "code"),
    [
        (SPEECH, "invalid_input"),
        ("not json", "invalid_input"),
        ("[" * 10_000, "invalid_input"),
        ('{"type": "start", "tenant": "misspelt"}', "invalid_input"),
        ('{"type": "start", "persona": "nobody"}', "forbidden"),
    ],
    ids=["audio", "text", "nested", "misspelt", "persona"],
)
def test_a_bad_start_is_refused_before_the_model_is_called(dial, model, first, code):
    assert dial(first, expect="error").events[-1]["code"] == code
    assert model.starts == []


@pytest.mark.parametrize(
    ("frame", "code"),
    [(bytes(64_002), "too_large"), (b"odd", "invalid_input"), ('{"type": 1}', "invalid_input")],
    ids=["large", "odd", "unknown"],
)
def test_a_bad_frame_ends_the_call_with_its_reason(dial, frame, code):
    call = dial()
    call.socket.send(frame)
    assert call.until("error")["code"] == code


def test_a_caller_who_sends_nothing_is_not_kept_on_the_line(dial, monkeypatch):
    call = dial()
    monkeypatch.setattr(call_socket, "QUIET_SECONDS", 0.05)
    call.socket.send(bytes(2))
    assert "Keep sending audio" in call.until("error")["message"]


@pytest.mark.parametrize("limit", ["scheduled", "reached"])
def test_the_call_outlasts_the_models_connection(dial, model, limit):
    first = [*heard("One"), *answer("First.")]
    if limit == "scheduled":
        model.config["connection"] = {"restart_after_s": 1}
    else:
        first.append(ConnectionTimeoutError("Eight minutes have passed."))
    model.turns = [first, [*heard("Two"), *answer("Second.")]]
    call = dial()
    call.ask()
    eventually(lambda: any(texts(start["messages"]) == ["One", "First."] for start in model.starts))
    call.ask()
    assert call.of("transcript")[-1]["text"] == "Second."


def test_a_dropped_socket_stops_everything_and_keeps_what_was_said(dial, model, give, standins):
    started, cancelled, closed = threading.Event(), threading.Event(), threading.Event()

    @tool
    async def endless() -> str:
        """Never answer."""
        started.set()
        try:
            await asyncio.Future()
        finally:
            cancelled.set()

    endless.close = closed.set
    give(endless)
    model.turns = [[*heard("Last words"), *use("endless")]]
    call = dial()
    call.speak()
    assert started.wait(20)
    call.socket.socket.shutdown(2)
    assert closed.wait(20)
    assert cancelled.wait(20)
    assert not model.connected
    dial()
    assert texts(model.starts[-1]["messages"])[0] == "Last words"


def test_a_model_failure_is_named_without_its_text_and_counted(dial, model, capsys):
    model.turns = [[ConnectionError("marker-in-the-exception")]]
    call = dial()
    call.speak()
    error = call.until("error")
    assert error["code"] == "unavailable"
    assert "marker" not in error["message"]
    assert list(call.socket) == []
    assert '"Workflow": "voice", "Requests": [1.0], "Errors": [1.0]' in capsys.readouterr().out


def test_memory_failures_are_reported(dial, model, standins):
    standins["memory"].fail(403, operation="ListEvents")
    assert "Memory" in dial(expect="error").events[-1]["message"]
    standins["memory"].fail(403, operation="CreateEvent")
    model.turns = [heard("Unanswered")]
    call = dial()
    call.speak()
    call.until("transcript")
    call.hang_up()
    assert "not saved" in call.of("warning")[0]["message"]
    assert call.socket.close_code == CLOSED


@pytest.mark.parametrize("role", ["user", "assistant"])
def test_the_guardrail_ends_a_call_and_keeps_the_words_out_of_memory(
    dial, model, standins, monkeypatch, role
):
    monkeypatch.setenv("GUARDRAIL_ID", "abc123")
    monkeypatch.setenv("GUARDRAIL_VERSION", "1")
    standins["model"].blocked_words = ["taboo"]
    model.turns = [[*heard("Call +44 20 7946 0958"), *answer("Fine.", b"aa")]]
    model.turns.append([*said(role, "Something taboo"), *answer("More.", b"bb")])
    call = dial()
    call.ask()
    call.speak()
    assert call.until("error")["code"] == "forbidden"
    assert call.audio == b"aa"
    dial()
    assert texts(model.starts[-1]["messages"]) == ["Call +44 20 7946 0958", "Fine."]


def test_a_call_is_named_logged_with_its_tools_and_recorded(aws, dial, model):
    model.turns = [[*heard("Add"), *use("add_numbers", a=1, b=2)], answer("Three.")]
    call = dial(actor_id="ana")
    call.ask()
    call.hang_up()
    ready = call.events[0]
    receipt = eventually(lambda: Ledger(Table(aws.table_name)).receipt(ready["request_id"]))
    summary = receipt.summary
    assert (summary.workflow, summary.persona, summary.version) == (
        "voice",
        "plain",
        ready["version"],
    )
    assert "sonic" in summary.model and len(receipt.events) == 1
    assert [(tool.name, tool.status) for tool in summary.tools] == [("add_numbers", "success")]


def test_a_call_keeps_ping_busy_and_reports_its_cost(dial, model, voice_url, capsys):
    heard_tokens = {"audio": 1_000_000, "text": 1_000_000}
    usage = events.BidiUsageEvent(2_000_000, 1_000_000, 3_000_000, heard_tokens, {"audio": 1e6})
    model.turns = [[*heard("Hello"), usage, *answer("Hi.")]]
    call = dial()
    call.ask()
    ping = voice_url.replace("ws:", "http:").replace("/ws", "/ping")
    assert httpx2.get(ping).json()["status"] == "HealthyBusy"
    call.hang_up()
    metrics = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert (metrics["Tokens"], metrics["EstimatedCostUsd"]) == ([3e6], pytest.approx([15.33]))


def test_a_long_transcript_in_any_script_comes_in_frames_under_32_kb(dial, model):
    model.turns = [[*heard("Hello"), *answer("😀" * 6000)]]
    call = dial()
    call.ask()
    assert max(map(len, call.frames)) < 32_000
    assert "".join(event["text"] for event in call.of("transcript")[1:]) == "😀" * 6000
