"""The runtime's zip, booted as AgentCore boots it, against each dependency's each fault."""

# ruff: noqa: F401, F811 (fixtures imported from another file)
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from morpheus_local.standins.service import FAULTS
from tests.e2e.faults import CODES, WAITED_OUT, boot, in_time, outcomes, ran_out, services
from tests.waiting import eventually

PHONE = "+44 20 7946 0958"
BRIEF = {"workflow": "dialler", "input": {"phone": PHONE}}
CRM_CHAT = {"prompt": "Search the CRM for Okafor", "persona": "dialler", "actor_id": "rep-marker"}
RESEARCH = {"workflow": "research", "prompt": "Search for prompt-marker.example"}
# A request that needs each dependency, and a word that only the right answer has.
NEEDS = {
    "model": (CRM_CHAT, "Okafor"),
    "memory": (CRM_CHAT, "Okafor"),
    "aws": (RESEARCH, "tavily_search gave"),
    "hubspot": (BRIEF, "amara@"),
    "hubspot_mcp": (CRM_CHAT, "amara@"),
    "tavily": (RESEARCH, "tavily_search gave"),
}
# How each dependency's failure reaches the caller, and the name that its message gives.
REPORTED = {
    "model": ("error", "Bedrock|model"),
    "memory": ("error", "Memory|history"),
    "aws": ("warning", "Secrets Manager"),
    "hubspot": ("error", "HubSpot"),
    "hubspot_mcp": ("warning", "HubSpot"),
    "tavily": ("warning", "Tavily"),
}
SPECIAL_CASES = {
    ("model", "silent"): ("stop", "deadline"),  # what was said so far is the answer
    ("memory", "silent"): ("error", "deadline"),
    ("hubspot", "silent"): ("error", "deadline"),
    ("aws", "silent"): ("error", "deadline"),
    ("aws", "401"): ("error", "not_configured"),  # the agent would have no tool at all
}


@pytest.fixture(scope="module")
def warm(boot):
    with boot() as runtime:
        yield runtime


@pytest.fixture(scope="module")
def hurried(boot):
    with boot(hurried=True) as runtime:
        yield runtime


def check(runtime, service, fault):
    payload, word = NEEDS[service.name]
    usual, name = REPORTED[service.name]
    expected = SPECIAL_CASES.get((service.name, fault), (usual, CODES.get(fault)))
    service.fail(fault, times=1000, seconds=0.3)

    def met_the_fault():
        reply = runtime.invoke(payload, timeout=60)
        is_late = ran_out(reply) and [each[:2] for each in outcomes(reply)] != [expected]
        return service.faults[0].times < 1000 and not is_late and reply

    try:
        reply = eventually(met_the_fault, 60)
    finally:
        service.recover()
    assert "standin-" not in json.dumps(reply)
    healthy = in_time(lambda: runtime.invoke(payload))
    assert word in json.dumps(healthy.get("output")), healthy
    assert "warnings" not in healthy
    if fault == "slow":
        assert word in json.dumps(reply["output"])
        assert outcomes(reply) == []
        return
    ((how, code, message),) = outcomes(reply)
    assert (how, code) == expected
    assert code == "deadline" or re.search(name, message)
    assert how != "warning" or message in reply["output"]["text"]


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("service", [name for name in NEEDS if name != "aws"])
def test_a_fault_ends_in_time_is_named_and_the_next_request_works(
    warm, hurried, services, service, fault
):
    runtime = hurried if fault in WAITED_OUT else warm
    # So that the fault meets an open connection, whichever test ran before.
    assert in_time(lambda: runtime.invoke(NEEDS[service][0]))["ok"]
    check(runtime, services[service], fault)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_secrets_manager(boot, services, fault):
    with boot(hurried=fault == "silent") as runtime:  # a new process, which has no secret cached
        check(runtime, services["aws"], fault)


def test_no_secret_reaches_the_model_or_memory(warm, services):
    for payload in (BRIEF, CRM_CHAT, RESEARCH):
        assert warm.invoke(payload)["ok"]
    sent = b"".join(call.body for name in ("model", "memory") for call in services[name].calls)
    assert b"standin-" not in sent


def test_at_its_first_ping_the_process_has_called_nothing(boot, services):
    # Any other call needs a secret, and so begins with one to AWS.
    with boot(AWS_ACCESS_KEY_ID="just-started") as runtime:
        calls = [call for service in services.services.values() for call in [*service.calls]]
        assert not any("just-started" in str(call.headers) for call in calls)
        port = int(runtime.url.rpartition(":")[2])
        assert {socket.laddr.port for socket in runtime.process.net_connections()} == {port}


def test_ping_answers_while_fifty_requests_wait_on_the_model(boot, services):
    model = services["model"]
    model.fail("silent", times=50)
    with ThreadPoolExecutor(50) as pool, boot() as runtime:
        waiting = [pool.submit(runtime.invoke, {"prompt": "Hello"}) for _ in range(50)]
        eventually(lambda: runtime.ping() and not model.faults[0].times)
        assert runtime.ping()["status"] == "HealthyBusy"
        assert not any(request.done() for request in waiting)
    model.recover()


def test_each_request_logs_its_ids(warm):
    warm.invoke(CRM_CHAT, "s" * 40)
    lines = [json.loads(line) for line in warm.log.read_text().splitlines()]
    (line,) = (line for line in lines if line.get("session_id") == "s" * 40)
    assert (line["workflow"], line["outcome"], bool(line["request_id"])) == (
        "chat",
        "end_turn",
        True,
    )


def test_a_runtime_killed_at_each_write_of_a_wrap_up_finishes_it_once(boot, services):
    crm, rep = services["hubspot"].crm, {"workflow": "wrap_up", "actor_id": "rita@morpheus.example"}
    notes = {"query": "Dana", "notes": "Make it 14k, that task is done. Book a demo."}
    before, draft = len(crm.writes), None
    for _ in range(4):
        with boot() as runtime:
            draft = draft or runtime.invoke(rep | {"input": notes})["output"]["draft"]
            # HubSpot has stored the write, and the runtime never hears of it.
            crm.on_change[:] = [lambda *_, process=runtime.process: process.kill()]
            with pytest.raises(OSError):
                runtime.invoke(rep | {"input": {"confirm": draft["id"]}})
    crm.on_change.clear()
    with boot() as runtime:
        logged = runtime.invoke(rep | {"input": {"confirm": draft["id"]}})["output"]

    assert [change["result"] for change in logged["draft"]["changes"]] == ["applied"] * 2
    assert [kind for kind, _, _ in crm.writes][before:] == ["calls", "tasks", "deals", "tasks"]
