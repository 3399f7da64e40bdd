"""5,000 mixed requests from 20 callers to one runtime process, with faults between batches.

It fails if a caller sees another's data, a secret shows anywhere, or a failure has no name.
"""

import json
import random
import re
from concurrent.futures import ThreadPoolExecutor

from benchmarks.runtime import prepared
from tests.runtime_process import running

REQUESTS, BATCH, CALLERS = 5000, 250, 20
PHONE = "+44 20 7946 0958"
SERVICES = ("model", "memory", "hubspot", "hubspot_mcp", "tavily")
FAULTS = ("down", "401", "429", "500", "cut", "malformed", "slow")


def request(runtime, number):
    draw, caller = random.Random(number), f"caller{number % CALLERS}x"
    payload = draw.choice(
        [
            {"prompt": f"My code word is {caller}."},
            {"prompt": f"Search the CRM for {caller}", "persona": "dialler"},
            {"prompt": f"Search the playbook for pricing, {caller}"},
            {"workflow": "research", "prompt": f"Search for {caller}.example"},
            {"workflow": "dialler", "input": {"phone": PHONE}},
            {"workflow": "dialler", "input": {"phone": caller}},
        ]
    )
    session = f"shared-by-every-caller-{draw.randrange(5):020}"
    reply = runtime.invoke(payload | {"actor_id": caller}, session)
    text = json.dumps(reply)
    assert reply["ok"] or reply["error"]["code"] != "internal", text
    assert set(re.findall(r"caller\d+x", text)) <= {caller} and "standin-" not in text, text
    return reply["ok"]


def measure():
    draw, samples, answered = random.Random(1), [], 0
    with prepared() as (standins, folder, env), running(folder, env) as runtime:
        standins["hubspot"].set("searches_per_second", 1000)
        with ThreadPoolExecutor(8) as pool:
            for first in range(0, REQUESTS, BATCH):
                for service in SERVICES:
                    standins[service].fail(draw.choice(FAULTS), times=3, after=draw.randrange(20))
                answered += sum(pool.map(request, [runtime] * BATCH, range(first, first + BATCH)))
                for call in standins["model"].calls[-BATCH:]:
                    assert len(set(re.findall(rb"caller\d+x", call.body))) <= 1
                    assert b"standin-" not in call.body
                standins["model"].set("calls", [])
                process = runtime.process
                samples.append(
                    (process.num_threads(), process.num_fds(), process.memory_info().rss)
                )
        assert not re.search(r"standin-|caller\d|7946 ?0958", runtime.log.read_text())
    yield "Requests answered; the rest got a named error", answered, None, f"of {REQUESTS:,}"
    for done in (1000, REQUESTS // 2, REQUESTS):
        threads, descriptors, memory = samples[done // BATCH - 1]
        yield f"Threads after {done:,}", threads, None, ""
        yield f"Descriptors after {done:,}", descriptors, None, ""
        yield f"Memory after {done:,}", memory / 1e6, None, "MB"
