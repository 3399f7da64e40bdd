import asyncio
import json

import httpx2
import pytest
from strands.tools.mcp import MCPClient

from morpheus_llm import http
from morpheus_llm.deadline import deadline
from morpheus_llm.errors import MorpheusError
from morpheus_llm.tools import create_tavily_mcp, mcp
from morpheus_local.standins.credentials import TAVILY_KEY
from morpheus_local.standins.model import ToolCall
from morpheus_local.standins.replies import offered_tools

SEARCH = ToolCall("tavily_search", {"query": "acme.example"})


@pytest.fixture
def tavily(standins, monkeypatch):
    monkeypatch.setattr(http, "BASE_SECONDS", 0.01)
    return standins["tavily"]


@pytest.fixture
def client(standins, tavily):
    url = standins.endpoints["tavily_mcp"]
    return lambda key=TAVILY_KEY: create_tavily_mcp(api_key=key, url=url)


def search(client, query="acme.example"):
    return asyncio.run(client.call("tavily_search", {"query": query}))


def test_agents_share_one_connection_and_get_only_search_and_extract(
    service, model, client, tavily
):
    agent = service(lambda: [client()])
    model.script(SEARCH, "One.", SEARCH, "Two.")
    assert [agent.run("go").output, agent.run("go").output] == ["One.", "Two."]
    assert (tavily.counts["initialize"], tavily.counts["tools/call"]) == (1, 2)
    offered = set(offered_tools(model.requests[0]))
    assert offered == {"tavily_search", "tavily_extract"}
    assert {call.headers["authorization"] for call in tavily.calls} == {f"Bearer {TAVILY_KEY}"}
    assert not any(TAVILY_KEY in call.path for call in tavily.calls)


def test_it_works_as_a_plain_mcp_client(client, tavily):
    made = client()
    assert isinstance(made, MCPClient)
    assert not tavily.calls
    with made:
        assert {tool.tool_name for tool in made.list_tools_sync()} == made._allowed
        assert made.call_tool_sync("1", "tavily_search", {"query": "x"})["status"] == "success"
    assert not any(call.method == "DELETE" for call in tavily.calls)


def test_a_tool_off_the_list_cannot_be_called(client, tavily):
    with pytest.raises(MorpheusError, match="tavily_research"):
        asyncio.run(client().call("tavily_research", {"input": "x"}))
    assert not tavily.calls


@pytest.mark.parametrize(
    ("status", "code"),
    [(401, "not_configured"), (429, "throttled"), (432, "quota_exhausted"), (500, "unavailable")],
)
def test_an_error_hidden_in_a_successful_result_is_an_error(client, tavily, status, code):
    tavily.hide_error(status)
    with pytest.raises(MorpheusError) as raised:
        search(client())
    assert raised.value.code == code


def test_a_bad_key_and_a_long_query_are_not_read_as_nothing_found(client):
    with pytest.raises(MorpheusError, match="refused the credentials"):
        search(client("wrong"))
    with pytest.raises(MorpheusError, match="400 characters"):
        search(client(), "x" * 401)


def test_429_is_retried_four_times(client, tavily):
    tavily.fail(429, times=4, operation="tools/call")
    assert json.loads(search(client()))["results"]
    tavily.fail(429, times=5, operation="tools/call")
    with pytest.raises(MorpheusError, match="throttling"):
        search(client())
    assert tavily.counts["tools/call"] == 10


def test_the_waits_after_a_429():
    def wait(attempt, text="", **headers):
        return http.backoff_seconds(httpx2.Response(429, text=text, headers=headers), attempt)

    assert [wait(attempt) for attempt in range(5)] == [1, 2, 4, 8, None]
    assert [wait(0, **{"Retry-After": asked}) for asked in ("7", "900", "soon")] == [7, 30, 1]
    assert wait(0, '{"policyName": "DAILY"}') is None
    with deadline(3):
        assert [wait(0), wait(2)] == [1, None]


@pytest.mark.parametrize("step", ["initialize", "tools/list", "tools/call"])
@pytest.mark.parametrize("fault", ["down", "silent", "401", "500", "cut", "malformed"])
def test_a_failing_server_costs_that_tool_and_the_next_request_works(
    service, model, client, tavily, fault, step, monkeypatch
):
    from morpheus_llm.tools import add_numbers

    agent = service(lambda: [client(), add_numbers])
    tavily.fail(fault, operation=step)
    model.script(*[SEARCH] * (step == "tools/call"), "Sorry.")
    with monkeypatch.context() as patch:
        if fault == "silent":
            patch.setattr(mcp, "CALL_SECONDS" if step == "tools/call" else "CONNECT_SECONDS", 0.7)
        result = agent.run("go")
    assert result.stop_reason == "end_turn"
    assert result.output.startswith("Sorry.\n\n[A tool was unavailable: Tavily")
    assert len(result.warnings) == 1
    assert "Tavily" in json.dumps(model.requests[-1]["messages"])
    model.script(SEARCH, "Found.")
    assert agent.run("go").output == "Found."


def test_a_server_that_fell_silent_is_usable_as_soon_as_it_is_back(client, tavily):
    search(client())
    tavily.fail("silent", times=100)
    with deadline(1), pytest.raises(MorpheusError, match="in time"):
        search(client())
    tavily.recover()
    with deadline(10):
        assert json.loads(search(client()))["results"]


def test_a_session_that_the_server_ended_is_reopened(client, tavily, monkeypatch):
    from starlette.responses import JSONResponse

    ended = {"jsonrpc": "2.0", "id": None, "error": {"code": -32600, "message": "No session"}}
    monkeypatch.setattr(tavily, "error", lambda status: JSONResponse(ended, status))
    tavily.fail(404, operation="tools/call")
    assert json.loads(search(client()))["results"]
    assert tavily.counts["initialize"] == 2


def test_a_schema_with_a_top_level_any_of_does_not_ruin_the_agent(
    service, client, tavily, monkeypatch
):
    tools = tavily.tools()
    tools[0]["inputSchema"]["anyOf"] = [{"required": ["query"]}]
    monkeypatch.setattr(tavily, "tools", lambda: tools)
    assert service(lambda: [client()]).run("hello").stop_reason == "end_turn"
