"""Many sellers through the local deployment while things break.

The stand-ins add no delay, and serve short pages. Every hundred sellers, Tavily, the model and
HubSpot each answer with a 429 and a 500. Sellers that are under way or just stored are delivered
again, scorers are killed in the run's first half, and one website in a hundred is dead.

A last, small run meets lasting throttling, then cut replies, with little of the day's money left.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import psutil

from morpheus_cli.client.target import Target
from morpheus_cli.rehearsal import rehearsal
from morpheus_cli.sellers.runs import queue_of, store_of
from morpheus_local.deployment import standins_of
from morpheus_local.standins.bedrock.replies import as_reply, content_block, tokens
from morpheus_local.standins.bedrock.scripts.seller import answer
from morpheus_local.state import Deployment, load_deployment
from morpheus_sales import cost
from morpheus_sales.identity import Seller
from morpheus_sales.queues import Message
from morpheus_sales.sellers.days import today
from morpheus_sales.sellers.indexes import sortable_time
from morpheus_sales.sellers.records import Record
from morpheus_sales.sellers.requests import by_user, listings, submit
from morpheus_sales.sellers.store import Store

type Row = tuple[str, float, None, str]

SIZES = (1000, 10_000)
OVERRIDES = {"enrichment.concurrency": "3", "enrichment.max_seconds": "8"}
THROTTLED_SELLERS = 10
USD_LEFT_TODAY = 2.0
KILL_AT = (0.05, 0.2, 0.35)  # shares of the run
SCHEDULE_SECONDS = 5  # in place of five minutes, which would dominate a short run
_HAS_A_DUE_TIME = "attribute_exists(#index1_sk)"


class Saboteur:
    """Breaks things in step with a run's progress, and notes each result when first seen."""

    def __init__(self, deployment: Deployment, target: Target, domains: list[str]) -> None:
        self.deployment, self.target, self.domains = deployment, target, domains
        self.store = store_of(target)
        self.standins = standins_of(deployment)
        self.first_seen: dict[str, tuple[datetime, int]] = {}  # researched at, times fetched
        self.done: Counter[str] = Counter()
        self.last_round = 0.0
        self.standins["tavily"].call("reset")
        self.standins["tavily"].set("short_pages", True)
        self.standins["tavily"].set("unreachable", domains[99::100])

    def step(self) -> None:
        fetched = self.standins["tavily"].get("extracts")
        records = self.store.load(fetched.keys() - self.first_seen.keys())
        # Straight to a scorer: through the queue, they would wait behind the whole backlog.
        again = [Message(id=key).model_dump_json() for key in list(records)[::10]]
        if again:
            self.invoke("Scorer", {"Records": [{"messageId": m, "body": m} for m in again]})
        self.done["duplicate deliveries"] += len(again)
        fetched = self.standins["tavily"].get("extracts")
        for key, record in records.items():
            if record.research:
                self.first_seen[key] = (record.research.researched_at, fetched[key])
        while self.done["rounds of 429s and 500s"] < len(fetched) // 100:
            self.done["rounds of 429s and 500s"] += 1
            for service in ("tavily", "model", "hubspot"):
                for status in (429, 500):
                    self.standins[service].fail(status)
        if self.done["killed workers"] < sum(len(fetched) > s * len(self.domains) for s in KILL_AT):
            self._kill_a_scorer()
        if time.monotonic() - self.last_round > SCHEDULE_SECONDS:
            self.last_round = time.monotonic()
            self.invoke("Intake", {})

    def invoke(self, function: str, event: object) -> None:
        name = self.target.output(f"{function}FunctionName")
        self.target.aws.lambda_.invoke(
            FunctionName=name, InvocationType="Event", Payload=json.dumps(event)
        )

    def _kill_a_scorer(self) -> None:
        scorer = self.target.output("ScorerFunctionName")
        for process in psutil.Process(self.deployment.pid).children(recursive=True):
            with suppress(psutil.Error):
                if process.environ().get("AWS_LAMBDA_FUNCTION_NAME") == scorer:
                    process.kill()
                    self.done["killed workers"] += 1
                    return


def run(deployment: Deployment, target: Target, size: int, file: Path) -> list[Row]:
    domains = [f"seller-{number}-of-{size}.example" for number in range(size)]
    file.write_text("\n".join(["Website,Owner", *(f"{domain},Sam" for domain in domains)]))
    saboteur, store = Saboteur(deployment, target, domains), store_of(target)
    command = [Path(sys.executable).with_name("morpheus"), "enrich", file, "--stage", "local"]
    started, memory = time.monotonic(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as cli:
        while cli.poll() is None:
            memory = max(memory, psutil.Process(cli.pid).memory_info().rss)
            saboteur.step()
            time.sleep(2)
    seconds = time.monotonic() - started
    saboteur.standins["hubspot"].recover()
    late = _unwritten(store, domains, 20)
    for record in late:  # the schedule would take it up within the hour
        print(f"Left to the schedule: {record.key}. {record.hubspot_error}", file=sys.stderr)
        store.update(record.key, {"index1_sk": sortable_time(1)}, None, _HAS_A_DUE_TIME)
    saboteur.invoke("Intake", {})
    assert not _unwritten(store, [record.key for record in late], 120), "A result was lost"

    records, fetched = store.load(domains), saboteur.standins["tavily"].get("extracts")
    scored = sum(record.status == "scored" for record in records.values())
    failed = sum(record.status == "failed" and bool(record.reason) for record in records.values())
    repeated = sum(
        not (research := records[key].research) or (research.researched_at, fetched[key]) != first
        for key, first in saboteur.first_seen.items()
    )
    dead = sum(queue_of(target, f"{name}DeadLetter").backlog() for name in ("Research", "Hubspot"))
    assert (scored + failed, repeated, dead) == (size, 0, 0), (scored, failed, repeated, dead)
    faults = ", ".join(f"{count:,} {fault}" for fault, count in saboteur.done.items())
    return [
        (f"{size:,} sellers with {faults}: scored", scored, None, ""),
        (f"{size:,} sellers: failed with a reason", failed, None, ""),
        (f"{size:,} sellers: written only by the schedule", len(late), None, ""),
        (f"{size:,} sellers: time for each", 1000 * seconds / size, None, "ms"),
        (f"{size:,} sellers: the command's peak memory", memory / 1e6, None, "MB"),
    ]


def _unwritten(store: Store, keys: list[str], seconds: float) -> list[Record]:
    """The results that HubSpot still lacks after so long."""
    until = time.monotonic() + seconds
    while True:
        records = [record for record in store.load(keys).values() if record.unwritten]
        if not (keys := [record.key for record in records]) or time.monotonic() > until:
            return records
        time.sleep(2)


def run_to_the_ceilings(deployment: Deployment, target: Target) -> list[Row]:
    domains = [f"costly-{number}.example" for number in range(4 * THROTTLED_SELLERS)]
    saboteur, store = Saboteur(deployment, target, domains), store_of(target)
    tavily, model = saboteur.standins["tavily"], saboteur.standins["model"]
    settings, queue = target.settings.enrichment, queue_of(target, "Research")
    _, spent = store.days.so_far()
    ceiling = cost.day_ceiling(settings)
    assert store.days.charge(today(), ceiling - spent - USD_LEFT_TODAY, ceiling)

    model.call("reset")
    model.fail(429, 1_000_000)
    first, rest = domains[:THROTTLED_SELLERS], domains[THROTTLED_SELLERS:]
    submit(store, queue, listings(Seller("", domain) for domain in first), by_user())
    patience = time.monotonic() + 16 * settings.scorer_timeout_seconds
    while min(record.throttles for record in store.load(first).values()) < 3:
        assert time.monotonic() < patience, "Throttled sellers were not tried again"
        time.sleep(1)
    refused, searches = sum(model.get("counts").values()), tavily.get("counts")["tools/call"]
    assert searches == cost.OPENING_CALLS * len(first), searches

    model.recover()
    model.fail("cut", len(domains) // 2)
    submit(store, queue, listings(Seller("", domain) for domain in rest), by_user())
    while any(record.status == "queued" for record in store.load(domains).values()):
        assert time.monotonic() < patience, "Some sellers neither ended nor waited"
        saboteur.step()
        time.sleep(2)

    billed = _billed(saboteur)
    waiting = sum("usd_per_day" in record.reason for record in store.load(domains).values())
    dearest, total, each = max(billed.values()), sum(billed.values()), cost.seller_ceiling(settings)
    assert dearest <= each and total <= USD_LEFT_TODAY and waiting, (dearest, total, waiting)
    return [
        (f"{len(first)} sellers throttled {refused} times: Tavily calls", searches, None, ""),
        (f"Billed for the dearest seller, of {100 * each:.0f}", 100 * dearest, None, "cents"),
        (f"Billed for the day, of {100 * USD_LEFT_TODAY:.0f}", 100 * total, None, "cents"),
        (f"{len(domains)} sellers: waiting at the day's ceiling", waiting, None, ""),
    ]


def _billed(saboteur: Saboteur) -> dict[str, float]:
    """Dollars for each seller, from the stand-ins' own logs. A cut reply counts in full."""
    calls = [call for call in saboteur.standins["tavily"].calls if call.operation == "tools/call"]
    bills = [(call.body.decode(), cost.USD_PER_TAVILY_CALL) for call in calls]
    for request in saboteur.standins["model"].get("requests"):
        written = [content_block(block) for block in as_reply(answer(request) or "").blocks]
        usage = {"inputTokens": tokens(request), "outputTokens": tokens(written)}
        usd = cost.model_usd(saboteur.target.settings.enrichment, usage)
        bills.append((json.dumps(request), usd))
    billed = dict.fromkeys(saboteur.domains, 0.0)
    for text, usd in bills:
        billed[re.findall(r"costly-\d+\.example", text)[0]] += usd
    return billed


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as home:
        os.environ["MORPHEUS_HOME"] = home  # apart from any local stage that is running
        with rehearsal(overrides=OVERRIDES) as target:
            file = Path(home, "sellers.csv")
            rows = [row for size in SIZES for row in run(load_deployment(), target, size, file)]
            return rows + run_to_the_ceilings(load_deployment(), target)
