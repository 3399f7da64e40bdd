"""What the runtime tells AgentCore and the log about the work that it does."""

import json
import logging
import socket
import threading
import time
from unittest import mock

import httpx2
import pytest
import uvicorn

from agentcore.server.app import create_app
from agentcore.server.health import Health
from agentcore.server.logs import _Formatter
from agentcore.server.version import version_of
from agentcore.usage.ledger import Ledger
from morpheus_llm.aws.table import Table
from morpheus_local.standins.bedrock.model import Reply, ToolCall
from tests.waiting import eventually

USED = {"inputTokens": 1_000_000, "outputTokens": 0}
CHAT = {"prompt": "Add them", "persona": "dialler"}


@pytest.fixture
def url(aws, configure):
    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(create_app(), log_config=None))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    eventually(lambda: server.started)
    yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    server.should_exit = True
    thread.join()


@pytest.fixture
def logged(caplog):
    caplog.set_level(logging.INFO, "agentcore")
    return lambda: [record for record in caplog.records if hasattr(record, "outcome")]


def test_a_stream_keeps_ping_busy_and_a_hang_up_is_logged_with_its_cost(url, aws, standins, logged):
    model = standins["model"]
    model.script(Reply([ToolCall("add_numbers", {"a": 1, "b": 2})], usage=USED))
    model.fail("silent", after=1)
    with httpx2.stream("POST", f"{url}/invocations", json=CHAT | {"stream": True}):
        eventually(lambda: len(model.calls) == 2)
        assert httpx2.get(f"{url}/ping").json()["status"] == "HealthyBusy"
    (line,) = eventually(logged)
    assert line.outcome == "hung_up"
    assert 3.3 < line.cost_usd < 3.4  # the first call, and an estimate of the second
    eventually(lambda: httpx2.get(f"{url}/ping").json()["status"] == "Healthy")
    assert eventually(lambda: Ledger(Table(aws.table_name)).receipt(line.request_id))


@pytest.mark.parametrize("stream", [False, True])
def test_no_caller_waits_for_the_receipt_and_ping_is_busy_until_it_is_written(
    url, monkeypatch, stream
):
    writing, may_finish = threading.Event(), threading.Event()
    monkeypatch.setattr(Ledger, "add", lambda *_: writing.set() or may_finish.wait(30))
    reply = httpx2.post(f"{url}/invocations", json=CHAT | {"stream": stream}, timeout=20)
    assert '"ok": true' in reply.text and writing.wait(20)
    assert httpx2.get(f"{url}/ping").json()["status"] == "HealthyBusy"
    may_finish.set()
    eventually(lambda: httpx2.get(f"{url}/ping").json()["status"] == "Healthy")


def test_the_log_line_has_persona_model_tools_and_tokens_and_no_content(invoke, standins, logged):
    add = ToolCall("add_numbers", {"a": 987654, "b": 1})
    standins["model"].script(add, ToolCall("add_numbers", {"a": "marker"}), "A marker.")
    reply = invoke(CHAT | {"prompt": "Add marker", "actor_id": "marker@acme.example"})
    (text,) = map(_Formatter().format, logged())
    line = json.loads(text)
    assert "marker" not in text and "987654" not in text
    same = ("request_id", "version", "cost_usd", "usage")
    assert [line[name] for name in same] == [reply[name] for name in same]
    assert (line["persona"], "sonnet" in line["model"]) == ("dialler", True)
    first, second = line["tools"]
    assert (first["name"], first["status"], second["status"]) == ("add_numbers", "success", "error")
    assert 0 <= first["at_ms"] <= second["at_ms"] <= line["ms"]


def test_a_request_that_fails_after_a_model_call_reports_that_calls_cost(
    invoke, standins, logged, capsys
):
    standins["model"].script(Reply([ToolCall("add_numbers", {"a": 1, "b": 2})], usage=USED))
    standins["model"].fail("401", after=1)
    assert not invoke(CHAT)["ok"]
    assert [(line.outcome, line.cost_usd) for line in logged()] == [("not_configured", 3.3)]
    assert json.loads(capsys.readouterr().out)["EstimatedCostUsd"] == pytest.approx([3.3])


def test_the_version_is_worked_out_once_for_each_settings_object(configure):
    settings = mock.Mock(extensions=(), **{"model_dump_json.return_value": "{}"})
    assert version_of(settings) == version_of(settings)
    assert settings.model_dump_json.call_count == 1
    assert version_of(configure().settings) != version_of(configure(usage_days=2).settings)


class Clocks:
    """Stands in for the `time` module."""

    def __init__(self):
        self.wall, self.steady = time.time(), 0.0
        self.time, self.monotonic = lambda: self.wall, lambda: self.steady

    def wait(self, seconds):
        self.wall += seconds
        self.steady += seconds


def test_the_pings_time_moves_with_work_and_with_a_restore_and_never_otherwise(monkeypatch):
    monkeypatch.setattr("agentcore.server.health.time", clocks := Clocks())
    health, started = Health(), int(clocks.wall)

    def idle_since():
        return health.describe()["time_of_last_update"] - started

    clocks.wait(600)
    assert idle_since() == 0
    with health.busy():  # which no ping sees
        clocks.wait(10)
    assert idle_since() == 610
    clocks.wall += 86_400
    assert idle_since() == 87_010
    clocks.wait(600)
    assert idle_since() == 87_010
