"""`morpheus demo`: the main job from start to finish, on a deployment of its own."""

import os
import tempfile
from importlib.resources import files
from pathlib import Path

from rich.text import Text

from morpheus_cli.dialler_output import print_brief, print_queue
from morpheus_cli.output import err, out, output_of, print_json
from morpheus_cli.rehearsal import ModelChoice, rehearsal
from morpheus_cli.sellers import results, runs
from morpheus_cli.sellers.upload import Upload
from morpheus_llm.errors import MorpheusError
from morpheus_sales.files.sellers import read_sellers
from morpheus_sales.results import reading
from morpheus_sales.sellers import lists, requests

PHONE = "+44 20 7946 0958"
REP = "rita@morpheus.example"
SELLERS = Path(str(files("morpheus_local") / "samples/sellers.csv"))


def run_demo(model: ModelChoice, as_json: bool) -> None:
    with tempfile.TemporaryDirectory(prefix="morpheus-demo-") as home:
        os.environ["MORPHEUS_HOME"] = home  # leave a stage from `local up` alone
        with rehearsal(model, {"web.enabled": "false"}) as target:  # nobody could open it in time
            # Sellers first, so that the brief has its company's score.
            store, upload = runs.store_of(target), Upload.of(read_sellers(SELLERS))
            listed = lists.new_list(store.table, None, SELLERS, upload.header, upload.rows)
            run = runs.enrich(target, store, upload, listed, requests.by_user())
            ranked = reading.best(reading.companies_among(run.rows()), results.SHOWN)
            if not as_json:
                _heading(f"morpheus enrich {SELLERS.name}")
                results.print_ranking(ranked)
            if not run.counts["scored"]:
                raise MorpheusError("no_answer", f"No seller could be scored: {run}.")
            today = target.invoke({"workflow": "today", "actor_id": REP})
            brief = target.invoke({"workflow": "dialler", "input": {"phone": PHONE}})
            queue, briefed = output_of(today), output_of(brief)
            if as_json:
                sellers = [seller.as_data() for seller in ranked]
                print_json({"ok": True, "today": today, "brief": brief, "sellers": sellers})
            else:
                _heading(f"morpheus today --actor {REP}")
                print_queue(queue)
                _heading(f"morpheus brief {PHONE}")
                print_brief(briefed)
    err.print("\nCleaned up. To keep a stage running: morpheus local up", style="dim")


def _heading(command: str) -> None:
    out.print(Text.assemble("\n", ("$ ", "dim"), (command, "bold green")))
