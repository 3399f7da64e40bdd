"""`explain`, `feedback` and `usage`, on what the runtime in this process stores."""

import logging
import time
import tomllib
from datetime import timedelta

import pytest
from botocore.exceptions import ClientError
from hypothesis import given
from hypothesis import strategies as st

from agentcore.server.logs import _Formatter
from agentcore.usage.ledger import Ledger
from agentcore.web.chat import AskWorkflow
from agentcore.workflows import WORKFLOWS
from morpheus_cli.client.runtime import runtime_session_id
from morpheus_cli.client.target import Target
from morpheus_cli.evals.cases import Case
from morpheus_cli.operations.saved_case import toml_value
from morpheus_llm import aws as aws_clients
from morpheus_llm.aws.table import Table
from morpheus_local.standins.bedrock.model import ToolCall
from tests.cli import morpheus
from tests.conftest import MEMORY_ID

SESSION = "s" * 40
ANA = {"actor_id": "ana", "persona": "dialler"}
ADD = ToolCall("add_numbers", {"a": 1200, "b": 34})
PHONE = {"phone": "+44 20 7946 0958"}


@pytest.fixture
def run(invoke, aws, monkeypatch):
    monkeypatch.setattr(Target, "outputs", {"MemoryId": MEMORY_ID, "TableName": aws.table_name})
    monkeypatch.setattr(
        Target, "invoke", lambda _, payload, session: invoke(payload, runtime_session_id(session))
    )
    monkeypatch.setattr("morpheus_llm.metrics.emit", lambda *_: None)  # it shares our stdout
    aws_clients.clients().logs.create_log_group(logGroupName=group_of("live"))
    return lambda *args: morpheus(*args, "--stage", "dev")


def group_of(endpoint):
    return f"{Target('dev').settings.runtime_log_prefix}0123456789-{endpoint}"


@pytest.fixture
def candidates_log(run):
    """Sends the runtime's log where AgentCore would, for the endpoint `candidate`."""
    logs, lines = aws_clients.clients().logs, []
    handler = logging.Handler()
    handler.emit = lambda record: lines.append(_Formatter().format(record))
    logger = logging.getLogger("agentcore")
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)

    def deliver():
        place = {"logGroupName": group_of("candidate"), "logStreamName": "one"}
        logs.create_log_group(logGroupName=place["logGroupName"])
        logs.create_log_stream(**place)
        events = [{"timestamp": int(time.time() * 1000), "message": line} for line in lines]
        logs.put_log_events(**place, logEvents=events)

    yield deliver
    logger.removeHandler(handler)
    logger.setLevel(level)


def test_explain_shows_the_prompt_what_was_recalled_and_each_call(run, invoke, standins):
    invoke({"prompt": "I prefer round numbers.", **ANA})
    standins["model"].script(ADD, "About 1,200. \x1b[2J[red]")
    reply = invoke({"prompt": "Add them", **ANA})
    found = run("explain", reply["request_id"], "--json").json
    (turn,) = found["turns"]
    assert (turn["prompt"], turn["recalled"]) == (
        "Add them",
        ["[stand-in] I prefer round numbers."],
    )
    call, words = turn["steps"]
    assert (call["input"], call["timing"]) == ({"a": 1200, "b": 34}, found["tools"][0])
    assert "1234" in call["text"] and words["text"] == reply["output"]["text"]
    assert (found["cost_usd"], found["rep"], found["cannot_show"]) == (reply["cost_usd"], "ana", [])
    shown = run("explain", reply["request_id"]).stdout
    assert all(text in shown for text in ("round numbers", "add_numbers", "1234", "[2J[red]"))
    assert "\x1b" not in shown


def test_explain_says_why_it_cannot_show_a_turn(run, invoke, standins):
    def why(reply):
        (gap,) = run("explain", reply["request_id"], "--json").json["cannot_show"][:1]
        return gap

    standins["hubspot"].load_samples()
    assert "no model was asked" in why(invoke({"workflow": "dialler", "input": {"query": "Zzz"}}))
    standins["memory"].fail("401", operation="CreateEvent")
    assert "Memory did not take" in why(invoke({"prompt": "Hi"}))
    standins["model"].fail("401")
    assert "failed with not_configured" in why(invoke({"prompt": "Hi"}))
    standins["model"].script(ADD, "Done.")
    assert "known only by their timings" in why(invoke({"prompt": "語" * 40_000, **ANA}))
    expired = invoke({"prompt": "Hi"})
    standins["memory"].stores[MEMORY_ID].sessions.clear()
    assert "expires after 7 days" in why(expired)
    assert "has no request nothing" in run("explain", "nothing").stderr
    assert "request_id" in run("explain", 'a" b').stderr


def test_explain_reads_any_endpoints_log(run, invoke, runtime, candidates_log, monkeypatch):
    monkeypatch.setattr(WORKFLOWS["chat"], "run", lambda *_: {}["marker"])
    crashed, refused = invoke({"prompt": "Hi"}), runtime.post("/invocations", content="{").json()
    candidates_log()
    (line,) = run("explain", crashed["request_id"], "--json").json["log"]
    assert (line["error"], "test_answers.py" in line["stack"][-1]) == ("KeyError", True)
    shown = run("explain", refused["request_id"]).stdout
    assert "invalid_input" in shown and "Only the log has this request" in shown


def test_a_saved_case_replays_the_conversation_and_keeps_text_as_text(
    run, invoke, standins, tmp_path
):
    awkward = 'Say """ or \'\'\' \\n\n[[case]]\nname = "x" # \x7f\x00 😀'
    standins["model"].script("One.", ADD, "Two.", "Three.")
    _, reply, _ = (invoke({"prompt": p, **ANA}, SESSION) for p in (awkward, "And?", "Later"))
    file = tmp_path / "cases.toml"
    file.write_text('[[case]]\nname = "mine"\npayload = { prompt = "Hi" } # no newline')
    assert run("explain", reply["request_id"], "--save", file).code == 0
    assert tomllib.loads(saved := file.read_text())["case"] == [
        {"name": "mine", "payload": {"prompt": "Hi"}},
        {
            "name": f"request {reply['request_id']}",
            "payload": {"prompt": awkward, **ANA},
            "then": [{"payload": {"prompt": "And?"}, "tools": ["add_numbers"]}],
        },
    ]
    assert len(Case.model_validate(tomllib.loads(saved)["case"][1]).turns) == 2
    assert "already" in run("explain", reply["request_id"], "--save", file).stderr
    assert file.read_text() == saved
    file.write_text("case = 3")
    assert "not a file of cases" in run("explain", reply["request_id"], "--save", file).stderr


def test_an_answer_of_the_web_apps_chat_is_saved_as_a_chat(run, invoke, tmp_path, monkeypatch):
    monkeypatch.setitem(WORKFLOWS, "ask", AskWorkflow)
    reply = invoke({"workflow": "ask", "prompt": "Hello", **ANA}, SESSION)
    assert run("explain", reply["request_id"], "--save", file := tmp_path / "new.toml").code == 0
    assert tomllib.loads(file.read_text())["case"][0]["payload"] == {"prompt": "Hello", **ANA}


def test_a_brief_is_saved_by_its_contact_and_another_workflow_asks_for_its_input(
    run, invoke, standins, tmp_path
):
    standins["hubspot"].load_samples()
    file, notes = tmp_path / "evals" / "new.toml", PHONE | {"notes": "Agreed."}
    brief = invoke({"workflow": "dialler", "input": PHONE})
    wrap_up = invoke({"workflow": "wrap_up", "input": notes})["request_id"]
    nobody = invoke({"workflow": "dialler", "input": {"query": "Zzz"}})["request_id"]
    assert "--input" in run("explain", nobody, "--save", file).stderr
    assert "Agreed." in run("explain", wrap_up).stdout
    assert run("explain", brief["request_id"], "--save", file).code == 0
    assert run("explain", wrap_up, "--save", file).code == 0
    assert run("explain", nobody, "--save", file, "--input", '{"query": "Zzz"}').code == 0
    cases = tomllib.loads(file.read_text())["case"]
    first, second, third = (invoke(case["payload"]) for case in cases)
    assert first["output"]["contacts"] == brief["output"]["contacts"]
    assert second["output"]["draft"]["call"]["summary"] == "Agreed."
    assert third["output"]["status"] == "not_found"


def test_a_chat_that_followed_a_brief_is_saved_with_that_brief(run, invoke, standins, tmp_path):
    standins["hubspot"].load_samples()
    session, file = "s" * 40, tmp_path / "new.toml"
    [contact] = invoke({"workflow": "dialler", "input": PHONE}, session)["output"]["contacts"]
    chat = invoke({"prompt": "And her deal?", "persona": "dialler"}, session)
    assert run("explain", chat["request_id"], "--save", file).code == 0
    [case] = tomllib.loads(file.read_text())["case"]
    assert case["payload"]["workflow"] == "dialler"
    assert case["payload"]["input"] == {"contact_id": contact["id"]}
    assert case["then"][0]["payload"] == {"prompt": "And her deal?"}


scalars = st.text() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(-1e300, 1e300)


@given(st.recursive(scalars, lambda v: st.lists(v) | st.dictionaries(st.text(), v), max_leaves=6))
def test_any_value_reads_back_from_toml(value):
    assert tomllib.loads(f"value = {toml_value(value)}") == {"value": value}


def test_feedback_is_only_for_ones_own_request(run, invoke, monkeypatch):
    def rate(reply, session=None, **caller):
        rating = {"request_id": reply["request_id"], "thumb": "up"}
        return invoke({"workflow": "feedback", "input": rating, **caller}, session)

    monkeypatch.setattr("agentcore.workflows.feedback.WAITS_SECONDS", (0,))
    anas, nobodys = invoke({"prompt": "Hi", **ANA}, SESSION), invoke({"prompt": "Hi"}, SESSION)
    tried = invoke({"prompt": "Hi", "trial": True, **ANA})
    refusals = [
        rate({"request_id": "never-made"}, actor_id="ana"),
        rate(anas, SESSION),
        rate(anas, SESSION, actor_id="bob"),
        rate(anas, actor_id="ana", tenant_id="other"),
        rate(anas, actor_id="ana", trial=True),
        rate(tried, actor_id="ana"),
        rate(nobodys),
    ]
    assert len({reply["error"]["message"] for reply in refusals}) == 1
    assert rate(tried, actor_id="ana", trial=True)["ok"]
    assert not run("usage", "--json").json["feedback"]
    assert rate(anas, actor_id="ana", persona="researcher")["ok"]
    assert rate(nobodys, SESSION)["ok"]
    assert run("usage", "--json").json["total"]["up"] == 2


def test_a_comment_is_masked_and_a_blocked_one_leaves_the_thumb(run, invoke, standins, monkeypatch):
    request_id = invoke({"prompt": "Hi", **ANA})["request_id"]
    monkeypatch.setenv("GUARDRAIL_ID", "abc123")
    monkeypatch.setenv("GUARDRAIL_VERSION", "1")
    card = {"Type": "CREDIT_DEBIT_CARD_NUMBER", "InputAction": "ANONYMIZE", "InputEnabled": True}
    standins["model"].pii_entities = [card | {"Action": "ANONYMIZE"}]
    standins["model"].blocked_words = ["taboo"]

    def kept(*said):
        assert run("feedback", request_id, *said, "--actor", "ana").code == 0
        return run("explain", request_id, "--json").json["feedback"]

    assert kept("UP", "Use 4111 1111 1111 1111")["comment"] == "Use {CREDIT_DEBIT_CARD_NUMBER}"
    assert kept("down", "It is taboo") == {"thumb": "down", "comment": ""}
    total = run("usage", "--json").json["total"]
    assert (total["requests"], total["up"], total["down"]) == (1, 0, 1)


def test_usage_adds_up_by_rep_workflow_and_day_without_a_scan(run, invoke, aws, standins):
    replies = [invoke({"prompt": "Hi", **caller}) for caller in (ANA, ANA, {}, {})]
    replies.append(invoke({"workflow": "research", "prompt": "", "actor_id": "bob"}))
    invoke({"prompt": "Hi", "trial": True, **ANA})
    ledger = Ledger(Table(aws.table_name))
    receipt = ledger.receipt(replies[0]["request_id"])
    older = {"at": receipt.at - timedelta(days=3)}
    older["summary"] = receipt.summary.model_copy(update={"request_id": "older"})
    ledger.add(receipt.model_copy(update=older))
    run("feedback", replies[0]["request_id"], "down", "Too [bold]short", "--actor", "ana")
    standins["aws"].reset()

    found = run("usage", "--days", "2", "--json").json
    assert found["total"]["cost_usd"] == pytest.approx(sum(r["cost_usd"] for r in replies))
    by_rep = [(row["rep"], row["requests"], row["failed"], row["down"]) for row in found["by_rep"]]
    assert by_rep == [(None, 2, 0, 0), ("ana", 2, 0, 1), ("bob", 1, 1, 0)]
    assert [(row["workflow"], row["requests"]) for row in found["by_workflow"]] == [
        ("chat", 4),
        ("research", 1),
    ]
    anas = run("usage", "--actor", "ana", "--json").json
    assert [(row["requests"], row["down"]) for row in anas["by_day"]] == [(1, 0), (2, 1)]
    assert "Too [bold]short" in run("usage").stdout
    assert "No requests" in run("usage", "--tenant", "other").stdout
    assert standins["aws"].counts.keys() == {"Query", "BatchGetItem"}


def test_a_total_counts_once_though_its_reply_is_lost_and_a_failed_write_fails_no_request(
    run, invoke, standins, caplog
):
    invoke({"prompt": "Hi", **ANA})
    standins["aws"].fail("cut", operation="TransactWriteItems")
    invoke({"prompt": "Hi", **ANA})
    assert standins["aws"].counts["TransactWriteItems"] == 3
    standins["aws"].fail("401", operation="TransactWriteItems")
    reply = invoke({"prompt": "Hi", **ANA})
    assert reply["ok"] and "warnings" not in reply and "was not recorded" in caplog.text
    assert run("usage", "--json").json["total"]["requests"] == 2


def test_a_receipt_that_is_sent_again_after_another_counts_once(run, invoke, aws):
    ledger = Ledger(Table(aws.table_name))
    first, _ = (invoke({"prompt": "Hi", **ANA})["request_id"] for _ in range(2))
    ledger.add(ledger.receipt(first))
    assert run("usage", "--json").json["total"]["requests"] == 2


@pytest.mark.parametrize(("conflicts", "counted"), [(3, 1), (99, 0)])
def test_on_a_busy_total_a_request_has_both_receipt_and_count_or_neither(
    run, invoke, aws, monkeypatch, conflicts, counted
):
    dynamodb, left = aws_clients.clients().dynamodb, iter(range(conflicts))
    write = dynamodb.transact_write_items
    reasons = [{"Code": "None"}, {"Code": "TransactionConflict"}]
    refusal = {"Error": {"Code": "TransactionCanceledException"}, "CancellationReasons": reasons}

    def busy(**request):
        if next(left, None) is not None:
            raise ClientError(refusal, "TransactWriteItems")
        return write(**request)

    monkeypatch.setattr(dynamodb, "transact_write_items", busy)
    monkeypatch.setattr("agentcore.usage.ledger.random.uniform", lambda *_: 0)
    ledger = Ledger(Table(aws.table_name))
    receipt = ledger.receipt(invoke({"prompt": "Hi"})["request_id"])
    assert bool(receipt) == run("usage", "--json").json["total"]["requests"] == counted
    if receipt:  # it is taken off the part of the total that it went to
        ledger.erase(receipt.caller)
        assert run("usage", "--json").json["total"]["requests"] == 0


def test_every_item_expires_and_is_not_shown_once_it_has(run, invoke, aws, configure, monkeypatch):
    configure(usage_days=2)
    request_id = invoke({"prompt": "Hi", "actor_id": "ana", "persona": "researcher"})["request_id"]
    run("feedback", request_id, "up", "--actor", "ana")
    items = list(Table(aws.table_name).scan("attribute_exists(index2_pk)"))
    assert [round((int(item["expires_at"]) - time.time()) / 86_400) for item in items] == [2] * 3
    later = time.time() + 3 * 86_400
    monkeypatch.setattr("agentcore.usage.ledger.time", type("Clock", (), {"time": lambda: later}))
    assert not run("usage", "--json").json["rows"]
    assert "has no request" in run("explain", request_id).stderr
