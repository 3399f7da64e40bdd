"""A turn with one MCP call, through the runtime's bundle and through `plain_runtime.py`."""

import os
import shutil
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from uuid import uuid4

from morpheus_cdk.constructs.agent_runtime import TRACE_SETTINGS
from morpheus_cdk.settings.stage import MALLOC_SETTINGS
from morpheus_llm import aws
from morpheus_llm.memory.session import SessionMemory
from morpheus_local.standins.control import standins_process
from tests.collector import collecting
from tests.conftest import MEMORY_ID, create_state
from tests.moto_server import serving_moto
from tests.runtime_process import running, unpack_bundle

DELAYS = {"memory": 0.02, "hubspot_mcp": 0.08}
SCRIPTS = ("main.py", "plain_runtime.py")
PROMPT = "Search the CRM for Okafor"
SESSION_LENGTHS = (0, 20, 1000)


def turn(runtime, session=None):
    started = time.perf_counter()
    reply = runtime.invoke({"prompt": PROMPT, "persona": "dialler", "actor_id": "rep"}, session)
    assert "search_crm_objects gave" in reply["output"]["text"], reply
    assert "warnings" not in reply, reply
    return (time.perf_counter() - started) * 1000


def seed(turns):
    """One session with the same turns in both stored forms, which use different ids."""
    from bedrock_agentcore.memory.integrations.strands import config, session_manager
    from strands import Agent

    session = str(uuid4())
    ours = SessionMemory(
        MEMORY_ID, tenant_id=None, actor_id="rep", session_id=session, persona="dialler"
    )
    ids = config.AgentCoreMemoryConfig(memory_id=MEMORY_ID, session_id=session, actor_id="rep")
    stock = session_manager.AgentCoreMemorySessionManager(ids)
    agent = Agent(session_manager=stock)
    for number in range(turns):
        messages = [
            {"role": "user", "content": [{"text": f"What about deal {number}?"}]},
            {"role": "assistant", "content": [{"text": "It closes next month. " * 10}]},
        ]
        ours.save(messages)
        for message in messages:
            stock.append_message(message, agent)
    return session


def cpu_once_idle(runtime):
    """A turn's receipt counts towards its CPU time. The ping that shows it is done does not."""
    while True:
        time.sleep(0.1)
        seconds = sum(runtime.process.cpu_times()[:2])
        if runtime.ping()["status"] == "Healthy":
            return seconds


def warm_turns(runtimes, sessions):
    for length, session in sessions.items():
        label = f"{length:,}-turn session" if length else "new session"
        times, cpu = ([], []), [0, 0]
        rounds = 30 if length < 1000 else 7
        for _ in range(rounds):
            for side, runtime in enumerate(runtimes):
                before = sum(runtime.process.cpu_times()[:2])
                times[side].append(turn(runtime, session))
                cpu[side] += (cpu_once_idle(runtime) - before) * 1000 / rounds
        yield f"Warm turn, {label}", *map(median, times), "ms"
        yield f"Warm turn, {label}: mean CPU", *cpu, "ms"


def fifty_at_once(runtime):
    pings, memory = [], []
    with ThreadPoolExecutor(50) as pool:
        started = time.perf_counter()
        turns = [pool.submit(turn, runtime) for _ in range(50)]
        while not all(running.done() for running in turns):
            asked = time.perf_counter()
            runtime.ping()
            pings.append((time.perf_counter() - asked) * 1000)
            memory.append(runtime.process.memory_info().rss / 1e6)
            time.sleep(0.02)
        seconds = time.perf_counter() - started
    for finished in turns:
        finished.result()
    return seconds, max(memory), max(pings)


def first_turns(folder, env, server):
    """HubSpot's server is reported to keep no sessions. With them, its handshake is longer."""
    for stateless, label in ((True, "no MCP session"), (False, "with an MCP session")):
        server.set("plain_json", stateless)
        times = defaultdict(list)
        for script in SCRIPTS * 5:
            with running(folder, env, script, bytecode=False) as runtime:
                times[script].append(turn(runtime))
        yield f"First turn after the first ping (V2), {label}", *map(median, times.values()), "ms"


def cold_starts(folder, env):
    """Only Morpheus is told its platform, or the launcher would leave the baseline untraced."""
    with collecting() as collector:
        for tracing, label in (({}, "untraced"), (TRACE_SETTINGS | collector.env, "traced")):
            times = defaultdict(list)
            for script in SCRIPTS * 5:
                platform = {"PLATFORM_VERSION": "V1"} if script == "main.py" else {}
                started = time.perf_counter()
                with running(folder, env | tracing | platform, script, False, tracing) as runtime:
                    turn(runtime)
                    times[script].append(time.perf_counter() - started)
            yield f"Process start to first answer (V1), {label}", *map(median, times.values()), "s"


@contextmanager
def prepared():
    with (
        serving_moto() as url,
        standins_process() as standins,
        tempfile.TemporaryDirectory() as folder,
    ):
        os.environ.update(standins.aws_env, AWS_ENDPOINT_URL=url)
        aws.reset_clients()
        standins["memory"].set("rate_limits", False)
        standins["hubspot"].call("load_samples")
        unpack_bundle(folder, standins.endpoints)
        shutil.copy(Path(__file__).with_name("plain_runtime.py"), folder)
        env = create_state(url).env
        with running(folder, env, bytecode=False) as runtime:
            turn(runtime)  # stores an access token
        yield standins, folder, env


def measure():
    with prepared() as (standins, folder, env):
        sessions = {length: seed(length) if length else None for length in SESSION_LENGTHS}
        for service, seconds in DELAYS.items():
            standins[service].delay = seconds
        rows = [*first_turns(folder, env, standins["hubspot_mcp"]), *cold_starts(folder, env)]
        as_deployed = env | MALLOC_SETTINGS
        with running(folder, as_deployed) as ours, running(folder, env, SCRIPTS[1]) as plain:
            for runtime in (ours, plain, ours, plain):
                turn(runtime)
            rows += warm_turns((ours, plain), sessions)
            loads = [
                [median(figures) for figures in zip(*map(fifty_at_once, [side] * 3), strict=True)]
                for side in (ours, plain)
            ]
    labels = {"": "s", ": peak memory": "MB", ": slowest /ping": "ms"}
    for (label, unit), *pair in zip(labels.items(), *loads, strict=True):
        rows.append((f"50 turns at once{label}", *pair, unit))
    return rows
