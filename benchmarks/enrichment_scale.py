"""What the commands read and hold as the table grows, on the local deployment.

Each command runs in a process of its own. Items are counted from DynamoDB's replies, those that
a filter drops included. The baseline is one scan of the sellers' items alone.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from itertools import batched
from pathlib import Path
from typing import Any

SIZES = (5000, 50_000)
SMALL_LIST = 100
REP = "rita@morpheus.example"

type Row = tuple[str, float, float | None, str]


def _seed(store: Any, numbers: range) -> None:
    """Scored sellers, put straight into the table: researching them would take half an hour."""
    from morpheus_sales.facts import Fact, Research
    from morpheus_sales.sellers import finding, indexes
    from morpheus_sales.sellers.records import item_key

    def items(number: int) -> dict[Any, Any]:
        chance, name, key = random.Random(number), f"Seller {number}", f"seller-{number}.example"
        values = {"summary": f"{name} makes and sells goods for the home. " * 3, "country": "Spain"}
        values |= {"category": "apparel", "founded_year": chance.randrange(1950, 2025)}
        values |= {
            "employees": chance.randrange(900),
            "annual_revenue_usd": chance.randrange(10**7),
        }
        for field in ("sells_online", "sells_on_marketplaces", "ships_internationally"):
            values |= {field: chance.random() < 0.7} if chance.random() < 0.8 else {}
        source = {
            "url": f"https://{key}/about",
            "quote": "A page's words. " * 6,
            "date": date.today(),
        }
        facts = {field: Fact(value=value, **source) for field, value in values.items()}
        research = Research(name=name, facts=facts, researched_at=datetime.now(UTC))
        item = {"format": 2, "key": key, "domain": key, "name": name, "status": "scored"}
        item |= {"names": {name}, "search_names": {name}, "research": research.model_dump_json()}
        record = store.read(item)
        item |= indexes.rank_attributes(record, store.rubric, store.settings)
        item["score"] = record.score.model_dump_json()
        return {item_key(key): item} | finding.name_items(key, [name])

    def put(batch: tuple[int, ...]) -> None:
        store.table.put_all({key: item for n in batch for key, item in items(n).items()})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(put, batched(numbers, 100)))


def _save_list(store: Any, name: str, numbers: range) -> None:
    from morpheus_sales.sellers import lists

    cells = ([f"Seller {n}", f"seller-{n}.example", "Met at the fair"] for n in numbers)
    rows = [lists.Row(number=n, cells=c, name=c[0], key=c[1]) for n, c in enumerate(cells, 2)]
    listed = lists.new_list(store.table, name, Path(name), ["Company", "Website", "Note"], rows)
    lists.save(store.table, listed, rows)


def _work_as_a_rep(store: Any, size: int) -> None:
    """A correction and a draft, for `forget` to find."""
    from morpheus_llm.memory_ids import actor_key
    from morpheus_sales.sellers import corrections

    [record] = store.load([f"seller-{size - 2}.example"]).values()
    corrections.correct(store, record, {"employees": "12"}, REP, caller=actor_key(None, REP))
    preview = ["wrap-up", "+1 303 555 0147", "--notes", "Keen.", "--actor", REP, "--json"]
    subprocess.check_output([sys.executable, "-m", __name__, *preview, "--stage", "local"])


def _commands(size: int, folder: Path) -> Iterator[tuple[str, list[Any], bool]]:
    """A label, the arguments, and whether it exports every seller."""
    yield "the top 20", ["results"], False
    yield "the top 20 of tier B", ["results", "--tier", "B"], False
    yield f"a list of {SMALL_LIST}", ["results", "--list", "small", "-o", folder / "a.csv"], False
    yield "one seller, by name", ["results", "Seller 7"], False
    yield "forget, by name", ["forget", "--seller", f"Seller {size - 1}", "--yes"], False
    yield "forget, a rep", ["forget", "--actor", REP, "--yes"], False
    for ending in ("csv", "html"):
        yield f"all to .{ending}", ["results", "-o", folder / f"all.{ending}"], True
    yield "a list of all to .xlsx", ["results", "--list", size, "-o", folder / "all.xlsx"], True


def measure() -> Iterator[Row]:
    from morpheus_cli.rehearsal import rehearsal
    from morpheus_cli.sellers.runs import store_of

    with tempfile.TemporaryDirectory() as home:
        os.environ["MORPHEUS_HOME"] = home  # apart from any local stage that is running
        with rehearsal() as target:
            store = store_of(target)
            _save_list(store, "small", range(SMALL_LIST))
            for start, size in zip((0, *SIZES), SIZES, strict=False):
                _seed(store, range(start, size))
                _save_list(store, str(size), range(size))
                _work_as_a_rep(store, size)
                for label, arguments, exports in _commands(size, Path(home)):
                    command = [sys.executable, "-m", __name__, *map(str, arguments)]
                    command += ["--stage", "local"]
                    started = time.monotonic()
                    used = json.loads(subprocess.check_output(command).splitlines()[-1])
                    label = f"{size:,} sellers, {label}"
                    yield f"{label}: read", used["items"], None if exports else size, "items"
                    if exports:
                        yield f"{label}: peak memory", used["megabytes"], None, "MB"
                        yield f"{label}: time", time.monotonic() - started, None, "s"


def _run_and_count() -> None:
    """Run the command that this process was given, then print what it used."""
    from botocore.client import BaseClient

    from morpheus_cli.main import main

    counts, call = [], BaseClient._make_api_call

    def counted(client: Any, operation: str, request: Any) -> Any:
        reply = call(client, operation, request)
        batch = sum(len(items) for items in reply.get("Responses", {}).values())
        counts.append(reply.get("ScannedCount", 0) + batch + ("Item" in reply))
        return reply

    BaseClient._make_api_call = counted
    try:
        main()
    finally:
        # Not ru_maxrss, which starts from the size of the process that launched this one.
        peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
        print(json.dumps({"items": sum(counts), "megabytes": int(peak) * 1024 / 1e6}))


if __name__ == "__main__":
    _run_and_count()
