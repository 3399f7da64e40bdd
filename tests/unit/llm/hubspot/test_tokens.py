import asyncio
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from morpheus_llm.aws import clients
from morpheus_llm.errors import MorpheusError
from morpheus_llm.hubspot import oauth as hubspot_oauth
from morpheus_llm.hubspot import tokens as hubspot_tokens
from morpheus_llm.hubspot.oauth import Grant, GrantStore
from morpheus_llm.hubspot.tokens import AccessTokens
from morpheus_llm.providers import ClaudeAgentService
from morpheus_llm.tools import create_hubspot_mcp, refresh_hubspot_access_token
from morpheus_llm.tools.capabilities import Capability, capabilities_of
from morpheus_llm.types import AgentConfig
from morpheus_llm.utils import AgentModelIds
from morpheus_local.standins import credentials
from morpheus_local.standins.bedrock.replies import ToolCall, offered_tools
from tests.waiting import eventually

FIRST = Grant(
    credentials.HUBSPOT_CLIENT_ID,
    credentials.HUBSPOT_CLIENT_SECRET,
    credentials.HUBSPOT_REFRESH_TOKEN,
)


@pytest.fixture(autouse=True)
def new_process(monkeypatch):
    monkeypatch.setattr(hubspot_tokens, "_known", {})


@pytest.fixture
def server(standins):
    return standins["hubspot_mcp"]


@pytest.fixture
def store(aws):
    return GrantStore(aws.secret_ids["hubspot-oauth"], aws.table_name, "dev")


@pytest.fixture
def process(standins, store):
    """Each call gives the tokens of another process that shares the store."""
    return lambda: AccessTokens(FIRST, standins.endpoints["hubspot_token"], store)


@pytest.fixture
def advance(server, monkeypatch):
    """Moves our clock and HubSpot's together."""
    clock = SimpleNamespace(time=lambda: time.time() + server.oauth.clock_ahead, sleep=time.sleep)
    monkeypatch.setattr(hubspot_oauth, "time", clock)
    monkeypatch.setattr(hubspot_tokens, "time", clock)
    return server.advance_clock


def arguments(standins, grant=FIRST):
    return {
        "client_id": grant.client_id,
        "client_secret": grant.client_secret,
        "refresh_token": grant.refresh_token,
        "token_url": standins.endpoints["hubspot_token"],
    }


def mcp(standins, grant=FIRST):
    return create_hubspot_mcp(**arguments(standins, grant), url=standins.endpoints["hubspot_mcp"])


def who_am_i(standins, grant=FIRST):
    return json.loads(asyncio.run(mcp(standins, grant).call("get_user_details", {})))["userId"]


def unavailable(*_):
    raise MorpheusError("unavailable", "It is down.")


def start_processes(standins, store, count):
    program = Path(__file__).with_name("refreshers.py")
    where = [store.secret_id, store.table_name, standins.endpoints["hubspot_token"]]
    command = [sys.executable, program, str(count), *where]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True)


def test_making_a_client_asks_nothing_and_declares_its_risks(standins, server):
    assert capabilities_of(mcp(standins)) == {Capability.READS_OUTSIDERS, Capability.HOLDS_CRM_DATA}
    assert not server.calls


def test_a_model_cannot_see_or_call_the_tool_that_writes(standins, server, rest):
    write = {"createRequest": {"objects": [{"objectType": "companies", "properties": {}}]}}
    standins["model"].script(ToolCall("manage_crm_objects", write), "Done.")
    config = AgentConfig(AgentModelIds.CLAUDE_HAIKU_4_5, "Help.", max_tokens=100, max_turns=3)

    ClaudeAgentService(config, lambda: [mcp(standins)]).run("Hello")

    offered = offered_tools(standins["model"].requests[0])
    assert offered.keys() == {"get_user_details", "search_crm_objects", "get_crm_objects"}
    assert not rest.crm.writes
    server.call("manage_crm_objects", write, None)
    assert rest.crm.writes  # so the allow-list is what stopped it


def test_a_private_connection_closes_without_delete(standins, server):
    with mcp(standins) as connected:
        assert "manage_crm_objects" not in [tool.tool_name for tool in connected.list_tools_sync()]
    assert server.counts["DELETE"] == 0


def test_a_token_is_reused_then_renewed_before_it_expires(standins, server, advance):
    first = refresh_hubspot_access_token(**arguments(standins))
    advance(1600)
    assert refresh_hubspot_access_token(**arguments(standins)) == first
    advance(100)
    assert refresh_hubspot_access_token(**arguments(standins)) != first
    assert server.oauth.accepts(first)
    assert server.oauth.refreshes == 2


@pytest.mark.parametrize("stored", [False, True])
def test_one_connection_outlives_rotations(standins, server, store, advance, stored):
    for _ in range(4):
        assert who_am_i(standins, store.load() if stored else FIRST) == 1
        advance(1801)
    assert (server.oauth.refreshes, server.counts["initialize"]) == (4, 1)
    assert server.counts["tools/call"] == 4  # none was refused first
    assert (store.read().refresh_token in server.oauth.refresh_tokens) == stored


def test_a_401_inside_an_open_session_refreshes_once(standins, server):
    who_am_i(standins)
    server.oauth.expiries.clear()
    assert who_am_i(standins) == 1
    assert (server.oauth.refreshes, server.counts["initialize"]) == (2, 1)

    server.fail("401", times=5, operation="tools/call")
    with pytest.raises(MorpheusError, match="HubSpot"):
        who_am_i(standins)
    assert (server.oauth.refreshes, server.counts["tools/call"]) == (3, 5)


def test_a_token_that_was_refused_never_comes_back(process):
    tokens = process()
    first = tokens.get().result()
    second = tokens.get(refused=first).result()
    assert tokens.get(refused=second).result() not in (first, second)


def test_twenty_processes_cause_one_refresh(standins, server, store):
    server.fail("slow", operation="token", seconds=0.3)
    tokens = start_processes(standins, store, 20).communicate(timeout=120)[0].split()

    saved = store.read()
    assert tokens == [saved.access_token] * 20
    assert server.counts["token"] == 1
    assert server.oauth.refresh_tokens == {saved.refresh_token}


def test_the_lock_of_a_killed_process_lapses(standins, server, store, process, advance):
    server.fail("silent", operation="token")
    with start_processes(standins, store, 1) as holder:
        eventually(lambda: server.counts["token"])
        os.killpg(holder.pid, signal.SIGKILL)

    waiting = process().get()
    with pytest.raises(TimeoutError):
        waiting.result(0.2)
    advance(hubspot_oauth.LEASE_SECONDS)
    assert server.oauth.accepts(waiting.result())


def test_a_stale_read_of_the_secret_never_spends_a_token_twice(server, store, process, advance):
    process().get().result()
    advance(1801)
    latest = process().get().result()
    store.read = lambda: FIRST

    assert process().get().result() == latest
    assert server.counts["token"] == 2


def test_a_grant_whose_save_failed_is_found_and_saved_by_the_next_process(
    aws, server, store, process
):
    store.save = unavailable
    token = process().get().result()
    del store.save
    assert store.read() == FIRST

    assert process().get().result() == token
    assert server.oauth.refresh_tokens == {store.read().refresh_token}
    table = str(clients().dynamodb.scan(TableName=aws.table_name)["Items"])
    assert "successor" in table
    assert "standin-" not in table  # as every token and secret begins


def test_a_grant_that_could_be_saved_nowhere_is_saved_later(server, store, process):
    store.save = store.record_successor = unavailable
    assert server.oauth.accepts(process().get().result())
    del store.save, store.record_successor
    eventually(lambda: store.read().refresh_token in server.oauth.refresh_tokens)


def test_a_deadline_in_mid_refresh_does_not_lose_the_grant(standins, server, store, monkeypatch):
    grant = store.load()
    server.fail("slow", operation="token", seconds=0.4)
    monkeypatch.setattr("morpheus_llm.tools.hubspot_mcp.remaining", lambda _: 0)
    with pytest.raises(MorpheusError) as caught:
        refresh_hubspot_access_token(**arguments(standins, grant))
    assert caught.value.code == "deadline"
    eventually(lambda: store.read().access_token)
    assert server.oauth.refresh_tokens == {store.read().refresh_token}


@pytest.mark.parametrize("fault", ["500", "down", "401"])
def test_a_failed_refresh_frees_the_lock(server, process, fault):
    server.fail(fault, operation="token")
    code = "not_configured" if fault == "401" else "unavailable"
    assert process().get().exception().code == code
    assert server.oauth.accepts(process().get().result(10))


def test_endless_401s_stay_within_the_secrets_version_quota(server, process, advance):
    tokens, token = process(), None
    for _ in range(24):  # two hours
        token = tokens.get(refused=token).result()
        assert server.oauth.accepts(token)
        advance(300)
    assert server.oauth.refreshes * 12 <= 144  # a day's worth, at one every ten minutes


def test_a_dead_grant_names_the_login_and_a_new_one_revives_it(standins, server, store):
    server.oauth.refresh_tokens = {"after-a-new-login"}
    with pytest.raises(MorpheusError, match="morpheus hubspot login --stage dev") as caught:
        who_am_i(standins, store.load())
    assert caught.value.code == "grant_dead"

    store.save(Grant(FIRST.client_id, FIRST.client_secret, "after-a-new-login"))
    assert who_am_i(standins, store.load()) == 1


@pytest.mark.parametrize("text", ["marker", '{"refresh_token": "marker"}', '["marker"]'])
def test_a_secret_that_is_no_grant_is_not_quoted(store, text):
    clients().secretsmanager.put_secret_value(SecretId=store.secret_id, SecretString=text)
    with pytest.raises(MorpheusError, match="hubspot login") as caught:
        store.load()
    assert "marker" not in caught.value.message
    assert caught.value.__suppress_context__
    assert "standin" not in repr(FIRST)


def test_hubspots_tools_are_listed_early_if_it_keeps_no_sessions(standins):
    server = standins["hubspot_mcp"]
    server.plain_json = True
    assert mcp(standins).list_tools_sync()
    eventually(lambda: server.counts["notifications/initialized"])
    order = [call.operation for call in server.calls]
    assert order[-3:] == ["initialize", "tools/list", "notifications/initialized"]
