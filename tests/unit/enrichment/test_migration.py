"""`format_1.jsonl` is a scan of a table that the code of commit 5b9f224 filled."""

import csv
import json
import time
from datetime import datetime
from pathlib import Path

import pytest

from morpheus_llm import aws as clients
from morpheus_sales.identity import Seller
from morpheus_sales.queues import Message
from morpheus_sales.scores import load_score
from morpheus_sales.sellers import authors, corrections, migration
from tests.cli import morpheus

ITEMS = [
    json.loads(line) for line in Path(__file__).with_name("format_1.jsonl").read_text().splitlines()
]
SELLERS = {item["name"]["S"]: item for item in ITEMS if "columns" in item}


def store_format_1(pipeline, later):
    written_at = json.loads(SELLERS["Acme"]["research"]["S"])["researched_at"]
    later(datetime.fromisoformat(written_at).timestamp() + 60 - time.time())
    for item in ITEMS:
        clients.clients().dynamodb.put_item(TableName=pipeline.table.name, Item=item)


@pytest.fixture
def released(pipeline, later):
    store_format_1(pipeline, later)


def test_every_seller_opens_whole_before_the_schedule_has_run(released, stage, pipeline, tmp_path):
    assert load_score(pipeline.table.name, "acme.example").possible
    shown = {seller["name"]: seller for seller in morpheus("results", "--json").json["sellers"]}
    assert shown.keys() == SELLERS.keys() and len(shown) == 6
    for name, item in SELLERS.items():
        research = json.loads(item.get("research", {}).get("S", "{}"))
        assert shown[name]["columns"] == json.loads(item["columns"]["S"])
        assert shown[name]["facts"] == research.get("facts", {})
        assert shown[name]["researched_at"] == research.get("researched_at")
        assert shown[name]["status"] == item["status"]["S"]
        assert morpheus("results", name, "--json").json == shown[name]
    assert not any("columns" in item for item in pipeline.items())

    earlier = sorted(morpheus("lists", "--json").json["lists"], key=lambda each: each["rows"])
    assert [(each["rows"], each["columns"]) for each in earlier] == [
        (1, ["Name", "Badge"]),
        (5, ["Company", "Website", "Note"]),
    ]
    for chosen in ([], ["--list", earlier[1]["name"]]):
        morpheus("results", *chosen, "-o", tmp_path / "out.csv")
        with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
            notes = {row["Company"]: row["Note"] for row in csv.DictReader(file)}
        assert notes["Acme"] == "Żółta; =1+1" and notes["Elm GmbH"] == "still queued"


def test_work_carries_on_and_nothing_is_researched_again(released, pipeline, crm, standins):
    company = crm.add("companies", {"domain": "acme.example", "morpheus_score": "101"})
    pipeline.research_queue.send(Message(id=key) for key in ("fir.example", "name:elm"))
    in_flight = pipeline.research_queue.take()
    pipeline.score({"Records": in_flight["Records"][:1]})  # before the migration
    assert [pipeline.sweep()["migrated"] for _ in range(2)] == [7, 0]
    pipeline.score(in_flight)
    pipeline.enrich("acme.example", Seller("Cedar Works Ltd", None))
    pipeline.write()
    assert standins["tavily"].extracts.keys() == {"fir.example", "elm-gmbh.example"}
    assert len(standins["model"].requests) == 3
    assert pipeline["fir.example"].earlier_list and pipeline["birch.example"].hubspot_ids == {"77"}
    written = crm.objects["companies"][company]["morpheus_score"]
    assert written == str(pipeline["acme.example"].score.score)


def test_a_migration_that_is_cut_off_loses_and_doubles_nothing(
    released, stage, pipeline, monkeypatch
):
    def cut_off(table, *args, keep=migration.lists.keep_earlier_columns):
        keep(table, *args)
        raise ConnectionError

    with monkeypatch.context() as patch, pytest.raises(ConnectionError):
        patch.setattr(migration.lists, "keep_earlier_columns", cut_off)
        migration.migrate(pipeline.store)
    assert sum(each["rows"] for each in morpheus("lists", "--json").json["lists"]) == 6


def test_what_an_older_command_writes_later_is_moved_too(pipeline, stage, later):
    pipeline.sweep()
    store_format_1(pipeline, later)
    assert morpheus("results", "Birch", "--json").json["columns"]["Badge"] == "17"


def test_forgetting_takes_earlier_columns(released, stage, pipeline):
    assert morpheus("forget", "--seller", "Cedar Works", "--yes").code == 0
    assert "cedar" not in str(pipeline.items()).lower()


def test_a_correction_to_a_name_keeps_its_author_when_the_key_changes(released, pipeline):
    [elm] = pipeline.store.load(["name:elm"]).values()
    corrections.correct(pipeline.store, elm, {"employees": "9"}, "ana")
    migration.migrate(pipeline.store)
    assert not any(item["pk"] == "seller#name:elm" for item in pipeline.items())
    assert authors.erase(pipeline.table, "no caller", "ana") == 1
