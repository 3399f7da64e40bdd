import asyncio
import gzip
import json
import threading
from functools import partial
from types import SimpleNamespace

import httpx2
import pytest
from starlette.responses import JSONResponse, Response, StreamingResponse
from strands.tools.mcp import MCPClient

from morpheus_llm import http, loop
from morpheus_llm.deadline import deadline
from morpheus_llm.errors import MorpheusError
from morpheus_llm.tools import create_tavily_mcp
from morpheus_llm.tools.mcp import SharedMCP
from morpheus_llm.tools.mcp import http as mcp_http
from morpheus_llm.tools.mcp import pool as mcp_pool
from morpheus_llm.tools.mcp.auth import KeyAuth
from morpheus_local.standins.bedrock.model import ToolCall
from morpheus_local.standins.bedrock.replies import offered_tools
from morpheus_local.standins.credentials import TAVILY_KEY
from morpheus_local.standins.mcp import LOST_SESSION_ANSWERS
from tests.waiting import eventually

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


def failure_of(client, query="acme.example"):
    with pytest.raises(MorpheusError) as raised:
        search(client, query)
    return raised.value.code


def together(*calls):
    async def gather():
        return await asyncio.gather(*calls, return_exceptions=True)

    return asyncio.run(gather())


def extract(client, domain="acme.example", pages=1):
    return client.call("tavily_extract", {"urls": [f"https://{domain}/{n}" for n in range(pages)]})


def said(text):
    return {"content": [{"type": "text", "text": text}]}


def refusal(text):
    return said(text) | {"isError": True}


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


@pytest.mark.parametrize("with_status", [True, False])
@pytest.mark.parametrize(
    ("status", "code"),
    [
        (400, "invalid_input"),
        (401, "not_configured"),
        (429, "throttled"),
        (432, "quota_exhausted"),
        (433, "quota_exhausted"),
        (500, "unavailable"),
    ],
)
def test_an_error_hidden_in_a_successful_result_is_an_error(
    client, tavily, status, code, with_status
):
    tavily.hide_error(status, with_status=with_status)
    assert failure_of(client()) == code


@pytest.mark.parametrize(
    ("result", "code"),
    [
        ({"structuredContent": {"error": "Failed", "status": 429}}, "throttled"),
        (said('{"error": "Invalid API key store", "status": 503}'), "unavailable"),
        (said('{"error": "Authentication required"}'), "not_configured"),
        (said("Tavily API error: Request failed with status code 432"), "quota_exhausted"),
        (refusal('{"detail": {"error": "No."}, "status": 433}'), "quota_exhausted"),
        (refusal("Error calling tool 'tavily_search': 429, message='API key'"), "throttled"),
        (refusal("Client error '401 Unauthorized' for url"), "not_configured"),
        (refusal("This request exceeds this API key's set usage limit."), "quota_exhausted"),
    ],
)
def test_tavilys_other_ways_to_fail_are_named(client, tavily, result, code):
    tavily.next_results = [result]
    assert failure_of(client()) == code


def test_a_complaint_about_arguments_goes_to_the_model(client, tavily):
    complaint = "1 validation error: query, input_value=['error 429', 'rate limit']"
    tavily.next_results = [refusal(complaint)]
    result = client().call_tool_sync("1", "tavily_search", {"query": "x"})
    assert (result["status"], result["content"]) == ("error", [{"text": complaint}])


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
            patch.setattr(
                mcp_pool, "CALL_SECONDS" if step == "tools/call" else "CONNECT_SECONDS", 0.7
            )
        result = agent.run("go")
    tavily.recover()  # on a busy machine, the time may have run out before the fault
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


@pytest.fixture
def held(tavily, monkeypatch):
    """Searches wait inside the server, from `held.started` until `held.released` is set."""
    held, call = SimpleNamespace(started=threading.Event(), released=threading.Event()), tavily.call

    async def waiting(name, arguments, request):
        if name == "tavily_search":
            held.started.set()
            await asyncio.to_thread(held.released.wait, 30)
        return call(name, arguments, request)

    monkeypatch.setattr(tavily, "call", waiting)
    yield held
    held.released.set()


@pytest.mark.parametrize("answer", LOST_SESSION_ANSWERS)
def test_callers_who_find_the_session_lost_share_a_new_one_and_run_once(
    client, tavily, held, answer
):
    under_way = loop.submit(client().call("tavily_search", {"query": "acme.example"}))
    assert held.started.wait(30)
    tavily.lose_sessions(answer)
    replies = together(*(extract(client(), f"shop{n}.example") for n in range(20)))
    held.released.set()
    assert all(json.loads(reply)["results"] for reply in [*replies, under_way.result()])
    assert (tavily.counts["initialize"], tavily.runs) == (2, 21)


def test_a_server_that_loses_every_session_is_asked_twice(client, tavily):
    tavily.fail(404, times=100, operation="tools/call")
    assert failure_of(client()) == "unavailable"
    assert tavily.counts["tools/call"] == 2


@pytest.mark.parametrize("plain_json", [False, True])
@pytest.mark.parametrize("fault", ["down", "cut", "malformed", "400", "500"])
def test_a_call_that_may_have_run_is_never_sent_again(client, tavily, fault, plain_json):
    tavily.plain_json = plain_json
    tavily.fail(fault, operation="tools/call")
    assert failure_of(client()) == "unavailable"
    assert tavily.counts["tools/call"] == 1
    assert json.loads(search(client()))["results"]
    assert tavily.counts["initialize"] == (2 if fault == "400" else 1)


def test_bad_arguments_answered_with_400_are_not_a_lost_session(client, tavily, monkeypatch):
    body = {"jsonrpc": "2.0", "id": None, "error": {"code": -32602, "message": "No session_id"}}
    monkeypatch.setattr(tavily, "error", lambda status: JSONResponse(body, status))
    tavily.fail(400, operation="tools/call")
    result = client().call_tool_sync("1", "tavily_search", {"query": "x"})
    assert (result["status"], result["content"]) == ("error", [{"text": "No session_id"}])


def test_streamed_replies_leave_their_sockets_for_later_calls(client, tavily, monkeypatch):
    ports = set()
    monkeypatch.setattr(tavily, "refuse", lambda request: ports.add(request.client.port))
    for _ in range(20):
        search(client())
    assert len(ports) < 10


def test_a_stream_that_the_server_leaves_open_is_closed(client, tavily, monkeypatch):
    closed = threading.Event()

    async def events():
        reply = {"jsonrpc": "2.0", "id": tavily.calls[-1].json["id"], "result": said("Early.")}
        try:
            yield f"data: {json.dumps(reply)}\n\n"
            await asyncio.Future()
        finally:
            closed.set()

    endless = StreamingResponse(events(), media_type="text/event-stream")
    monkeypatch.setattr(tavily, "error", lambda status: endless)
    tavily.fail(200, operation="tools/call")
    assert search(client()) == "Early."
    assert closed.wait(30)
    assert json.loads(search(client()))["results"]
    assert tavily.counts["initialize"] == 1


def test_five_long_pages_arrive_whole(client, tavily):
    tavily.long_pages = {"acme.example": 500_000}
    pages = json.loads(asyncio.run(extract(client(), pages=5)))["results"]
    assert [len(page["raw_content"]) for page in pages] == [500_000] * 5


@pytest.mark.parametrize("plain_json", [False, True])
def test_a_reply_over_the_limit_fails_only_that_call(client, tavily, held, plain_json, monkeypatch):
    monkeypatch.setattr(mcp_http, "MAX_REPLY_BYTES", 2**20)
    tavily.plain_json, tavily.long_pages = plain_json, {"long.example": 600_000}
    under_way = loop.submit(client().call("tavily_search", {"query": "acme.example"}))
    assert held.started.wait(30)
    (failure,) = together(extract(client(), "long.example"))
    held.released.set()
    assert (failure.code, "limit of 1 MiB" in failure.message) == ("too_large", True)
    assert json.loads(under_way.result())["results"]
    assert json.loads(search(client()))["results"]
    assert (tavily.counts["initialize"], tavily.runs) == (1, 3)


def test_the_limit_counts_bytes_after_decompression(client, tavily, monkeypatch):
    monkeypatch.setattr(mcp_http, "MAX_REPLY_BYTES", 2**20)

    def compressed(text):
        reply = {"jsonrpc": "2.0", "id": tavily.calls[-1].json["id"], "result": said(text)}
        headers = {"content-encoding": "gzip", "content-type": "application/json"}
        return Response(gzip.compress(json.dumps(reply).encode()), headers=headers)

    texts = ["x" * 2**20, "Short."]
    monkeypatch.setattr(tavily, "error", lambda status: compressed(texts.pop()))
    tavily.fail(200, times=2, operation="tools/call")
    assert search(client()) == "Short."
    assert failure_of(client()) == "too_large"


def test_a_wrong_address_is_named(standins):
    wrong = create_tavily_mcp(api_key=TAVILY_KEY, url=f"{standins.url}/nothing")
    with pytest.raises(MorpheusError, match="Check its address"):
        search(wrong)


def test_a_redirect_within_the_server_is_followed(standins, tavily, monkeypatch, client):
    moved = Response(status_code=307, headers={"location": tavily.path})
    monkeypatch.setattr(tavily, "error", lambda status: moved)
    tavily.fail(307, operation="tools/call")
    assert json.loads(search(client()))["results"]


@pytest.mark.parametrize(("calls", "codes"), [(1, ["tool_failed"]), (2, [])])
def test_an_error_result_warns_unless_the_model_gets_past_it(
    service, model, client, tavily, calls, codes
):
    tavily.next_results = [refusal("Error executing tool: db down")]
    model.script(*[SEARCH] * calls, "Done.")
    assert [w.code for w in service(lambda: [client()]).run("go").warnings] == codes


def test_a_server_that_begins_to_keep_sessions_costs_no_call(client, tavily):
    for tavily.plain_json in (True, False, True):
        assert "acme.example" in search(client())
    assert tavily.runs == 3


STRICT = ["initialize", "notifications/initialized", "tools/list"]
EARLY = ["initialize", "tools/list", "notifications/initialized"]


@pytest.fixture
def listing(standins, tavily):
    """A client of a server that keeps no sessions."""
    tavily.plain_json = True
    server = {"name": "Tavily", "url": standins.endpoints["tavily_mcp"], "key": "any"}
    allowed = frozenset({"tavily_search"})
    return partial(SharedMCP, **server, auth=KeyAuth(TAVILY_KEY), allowed=allowed)


@pytest.mark.parametrize(
    ("sessions", "list_early", "refused", "order"),
    [
        (False, True, 0, EARLY),
        (False, True, 1, [*EARLY, "tools/list"]),
        (True, True, 0, STRICT),
        (False, False, 0, STRICT),
    ],
)
def test_tools_are_listed_early_only_where_the_order_does_not_matter(
    listing, tavily, sessions, list_early, refused, order
):
    tavily.plain_json = not sessions
    tavily.fail(400, refused, "tools/list")
    tools = listing(list_early=list_early).list_tools_sync()
    assert [tool.tool_name for tool in tools] == ["tavily_search"]
    eventually(lambda: len(tavily.calls) == len(order))
    assert [call.operation for call in tavily.calls] == order


@pytest.mark.parametrize("fault", ["down", "silent", "500"])
def test_a_late_notification_that_fails_costs_no_call(listing, tavily, fault):
    tavily.fail(fault, operation="notifications/initialized")
    assert "acme.example" in search(listing(list_early=True))
    eventually(lambda: tavily.counts["notifications/initialized"])
    assert "acme.example" in search(listing(list_early=True))
    assert tavily.counts["initialize"] == 1
