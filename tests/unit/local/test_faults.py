import json

import httpx2
import pytest
from botocore.exceptions import ClientError

from morpheus_local.standins.control import RemoteStandIns
from morpheus_local.standins.credentials import TAVILY_KEY
from tests.waiting import eventually

ACTORS = "/memories/test-0123456789/actors"


@pytest.fixture
def http(standins):
    with httpx2.Client(base_url=standins.url, timeout=10, trust_env=False, verify=False) as client:
        yield client


@pytest.mark.parametrize(
    ("kind", "failure"),
    [
        ("down", httpx2.TransportError),
        ("silent", httpx2.ReadTimeout),
        ("slow", httpx2.ReadTimeout),
        ("cut", httpx2.RemoteProtocolError),
        ("malformed", ValueError),
        ("401", httpx2.HTTPStatusError),
        ("429", httpx2.HTTPStatusError),
        ("500", httpx2.HTTPStatusError),
    ],
)
def test_each_fault_spoils_one_call(standins, http, kind, failure):
    standins["memory"].fail(kind, seconds=60)
    timeout = 0.1 if failure is httpx2.ReadTimeout else 10
    with pytest.raises(failure):
        http.post(ACTORS, timeout=timeout).raise_for_status().json()
    eventually(lambda: standins["memory"].calls)
    assert http.post(ACTORS).json() == {"actorSummaries": []}


def test_a_fault_can_wait_for_its_operation_and_its_turn(standins, http):
    standins["memory"].fail("500", operation="CreateEvent")
    standins["memory"].fail("429", times=2, operation="ListActors", after=1)
    assert [http.post(ACTORS).status_code for _ in range(4)] == [200, 429, 429, 200]


def test_an_unknown_fault_is_refused(standins):
    with pytest.raises(ValueError, match="not a fault"):
        standins["memory"].fail("broken")


def test_the_control_route_sets_faults_and_reads_calls(standins, http):
    memory = RemoteStandIns(standins.control_url)["memory"]
    memory.delay = 0.001
    memory.fail("429")
    assert http.post(ACTORS, json={"maxResults": 1}).status_code == 429
    (call,) = memory.calls
    assert (call.operation, call.json) == ("ListActors", {"maxResults": 1})
    assert memory.delay == standins["memory"].delay == 0.001
    assert http.post("/control/" + "0" * 32, json={}).status_code == 404


def test_aws_calls_pass_through_and_can_be_throttled(standins, aws, connect):
    secrets = connect("secretsmanager", f"{standins.url}/aws")
    standins["aws"].fail("429", operation="GetSecretValue")
    assert len(secrets.list_secrets()["SecretList"]) == 4
    with pytest.raises(ClientError, match="ThrottlingException"):
        secrets.get_secret_value(SecretId=aws.secret_ids["tavily"])


@pytest.fixture
def tavily(http):
    """Posts one JSON-RPC request to Tavily's stand-in, in a session that is already open."""
    http.headers["authorization"] = f"Bearer {TAVILY_KEY}"
    http.headers["accept"] = "application/json, text/event-stream"

    def post(method, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return http.post("/tavily/mcp/", json=message)

    assert post("tools/list").status_code == 400  # there is no session yet
    client = {"name": "test", "version": "1"}
    opened = post("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
    http.headers["mcp-session-id"] = opened.headers["mcp-session-id"]
    return post


def test_tavily_streams_a_failure_as_a_successful_result_in_two_forms(standins, tavily):
    standins["tavily"].hide_error(429)
    reply = tavily("tools/call", name="tavily_search", arguments={"query": "x"})
    (event,) = httpx2.EventSource(reply)
    result = event.json()["result"]
    assert result["isError"] is False
    assert json.loads(result["content"][0]["text"]) == result["structuredContent"]
    assert list(result["structuredContent"]) == ["error", "status", "detail", "documentation"]
    assert result["structuredContent"]["detail"]["error"].endswith("production API keys.")


@pytest.mark.parametrize(
    ("answer", "status", "code"),
    [("404", 404, -32600), ("404-32001", 404, -32001), ("400", 400, -32000)],
)
def test_a_lost_session_is_answered_in_each_way(standins, tavily, answer, status, code):
    assert tavily("ping").status_code == 200
    standins["tavily"].lose_sessions(answer)
    reply = tavily("ping")
    assert (reply.status_code, reply.json()["error"]["code"]) == (status, code)
