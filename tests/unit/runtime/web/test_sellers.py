# ruff: noqa: F401, F811 (fixtures imported from another folder)
import json
import time
from pathlib import Path

import pytest

from morpheus_cli.client.target import Target
from morpheus_llm import aws as aws_clients
from morpheus_sales.identity import Seller
from morpheus_sales.results import browsing
from morpheus_sales.sellers import authors, erasure, lists
from morpheus_sales.sellers.records import item_key
from tests.aws_calls import unrecorded
from tests.cli import morpheus
from tests.conftest import MEMORY_ID
from tests.unit.enrichment.conftest import crm, pipeline, stage
from tests.unit.runtime.web.conftest import BOB, RITA

ACME = {"key": "acme.example"}
SELLERS = [
    Seller("Acme", "acme.example"),
    Seller("Café Birch", "cafe-birch.example"),
    Seller("Cedar Tools", "cedar-tools.example"),
    Seller("Ridge", None),
    Seller("Bolt Bakery", "acme.example"),  # listed with another company's website
]


@pytest.fixture
def stocked(pipeline, hubspot_queue, standins):
    standins["tavily"].short_pages = True
    pipeline.enrich(*SELLERS, "unlisted.example")
    rows = [
        lists.Row(
            number=n, cells=[each.name, "north" if n % 2 else ""], key=each.key, name=each.name
        )
        for n, each in enumerate(SELLERS, 2)
    ]
    rows.append(lists.Row(number=9, name="Nobody", reason="no company"))
    fair = lists.new_list(pipeline.table, "fair", Path(), ["Company", "Hall"], rows)
    lists.save(pipeline.table, fair, rows)


def names(user, **search):
    return [row["name"] for row in user.run("sellers", search)["sellers"]]


def test_searches_and_filters_agree_with_the_command(stocked, bob, stage):
    for search, options in [
        ({"where": ["employees>=50"]}, ["--where", "employees>=50"]),
        ({"list": "fair", "where": ["Hall=north"]}, ["--list", "fair", "--where", "Hall=north"]),
        ({"list": "fair", "tier": "review"}, ["--list", "fair", "--tier", "review"]),
    ]:
        printed = morpheus("results", *options, "--limit", 50, "--json").json["sellers"]
        assert names(bob, **search) == [each["name"] for each in printed] != []
    assert names(bob, list="fair", where=["status=skipped"]) == ["Nobody"]

    for query, name in [
        ("CAFE b", "Café Birch"),
        ("https://www.cedar-t", "Cedar Tools"),
        ("https://cedar-tools.example/about", "Cedar Tools"),
        ("ridge.ex", "Ridge"),
    ]:
        assert names(bob, query=query, list="fair") == [name]
    assert names(bob, query="dar-too") == ["Cedar Tools"]
    assert names(bob, query="%") == []

    found = bob.run("sellers", {"limit": 2})
    assert (found["state"], found["more"], found["complete"]) == ("ready", True, True)
    assert found["lists"] == [{"name": "fair", "rows": 6}] and found["tiers"][0] == "A"
    for wrong in ({"tier": "Z"}, {"where": ["size=1"]}, {"list": "none"}, {"limit": 501}):
        assert bob.refusal("sellers", wrong)["code"] == "invalid_input"

    # A row opens as it was listed, whichever way its key leads to a seller.
    for row in bob.run("sellers", {"list": "fair"})["sellers"]:
        opened = bob.run("seller", {"key": row["key"], "name": row["name"]})
        assert {name: opened[name] for name in row} == row
        assert bool(opened["criteria"]) == (row["status"] == "scored")


def test_what_is_read_is_bounded_and_the_answer_says_so(stocked, bob, pipeline, monkeypatch):
    in_list = names(bob, list="fair")
    research = pipeline["unlisted.example"].research.model_copy(update={"name": "Quiet Goods"})
    pipeline.table.update(item_key("unlisted.example"), {"research": research.model_dump_json()})
    monkeypatch.setattr(browsing, "MOST_SELLERS", 3)
    assert names(bob, list="fair", limit=2) == in_list[:2]
    monkeypatch.setattr(browsing, "MOST_SELLERS", 2)
    found = bob.run("sellers", {"query": "quiet"})  # the index lacks it, but rules out the rest
    assert [row["name"] for row in found["sellers"]] == ["Quiet Goods"] and found["complete"]
    assert not bob.run("sellers", {"where": ["employees=123456"]})["complete"]
    monkeypatch.setattr(browsing, "MOST_SELLERS", 5)
    rows = [lists.Row(number=n, key=SELLERS[3].key, name="Ridge") for n in range(6)]
    lists.save(pipeline.table, lists.new_list(pipeline.table, "names", Path(), [], rows), rows)
    assert names(bob, list="names") == ["Ridge"]
    monkeypatch.setattr(browsing, "MOST_SELLERS", 2)
    monkeypatch.setattr(browsing, "MOST_NAMES", 1)
    found = bob.run("sellers", {"query": "Cedar Tools"})
    assert [row["name"] for row in found["sellers"]] == ["Cedar Tools"] and not found["complete"]
    monkeypatch.setattr(browsing, "MOST_NAMES", 100)
    pipeline.configure(tiers={"Good": 50, "Other": 0})  # nothing is ranked under this yet
    found = bob.run("sellers", {"limit": 1})
    assert found["sellers"][0]["tier"] in ("Good", "Other") and not found["complete"]


def test_a_correction_is_credited_rescored_and_reaches_hubspot(pipeline, crm, bob, hubspot_queue):
    company = crm.add("companies", {"name": "Acme", "domain": "acme.example"})
    pipeline.enrich(*SELLERS[::4])
    before = bob.run("seller", ACME)
    assert sum(each["points"] for each in before["criteria"]) == before["score"] > 0
    assert [fact["field"] for fact in before["facts"]] == [f["name"] for f in before["fields"]]
    assert all(fact["quote"] and fact["url"] for fact in before["facts"] if fact["text"])

    closed = ACME | {"field": "out_of_business", "value": "Yes"}
    assert "trial" in bob.refusal("correct", closed, trial=True)["message"]
    for wrong in ({"value": "maybe"}, {"field": "x"}, {"name": "Bolt Bakery"}, {"key": "no.test"}):
        assert bob.refusal("correct", closed | wrong)["code"] == "invalid_input"
    assert bob.run("seller", ACME) == before

    after = bob.run("correct", closed)
    fact = after["facts"][-1]
    assert (fact["text"], fact["supplied_by"], fact["corrected"]) == ("yes", BOB, True)
    assert after["tier"] == "disqualified" and after["criteria"][0]["disqualifies"]
    (message,) = aws_clients.clients().sqs.receive_message(QueueUrl=hubspot_queue)["Messages"]
    pipeline.write({"Records": [{"messageId": "1", "body": message["Body"]}]})
    assert "disqualified" in json.dumps(crm.objects["companies"][company])

    aws_clients.clients().sqs.delete_queue(QueueUrl=hubspot_queue)
    reply = bob.send("correct", closed | {"value": ""})
    assert reply["output"] == before and "an hour" in reply["warnings"][0]["message"]


def test_correcting_a_seller_as_it_is_erased_leaves_only_an_expired_note(
    pipeline, bob, hubspot_queue, monkeypatch
):
    pipeline.enrich(SELLERS[0])
    note = authors.note

    def erase_first(*arguments):
        with unrecorded():
            erasure.forget(pipeline.store, "acme.example")
        note(*arguments)

    monkeypatch.setattr(authors, "note", erase_first)
    reply = bob.send("correct", ACME | {"field": "employees", "value": "40"})
    assert "just been erased" in reply["error"]["message"]
    [left] = [item for item in pipeline.items() if "acme" in str(item)]
    assert left["expires_at"] <= time.time()


def test_forgetting_an_actor_takes_their_email_off_their_corrections(
    pipeline, crm, bob, rita, hubspot_queue, aws, monkeypatch
):
    monkeypatch.setattr(Target, "outputs", {"MemoryId": MEMORY_ID, "TableName": aws.table_name})
    company = crm.add("companies", {"name": "Acme", "domain": "acme.example"})
    pipeline.enrich(SELLERS[0])
    bob.run("correct", ACME | {"field": "employees", "value": "40"})
    rita.run("correct", ACME | {"field": "founded_year", "value": "1999"})
    pipeline.write()
    assert BOB in json.dumps(crm.objects["companies"][company])

    for tenant, signatures in (("another", 0), ("default", 1)):
        ran = morpheus(
            "forget", "--actor", BOB, "--tenant", tenant, "--stage", "dev", "-y", "--json"
        )
        assert ran.json["erased"]["names_on_corrections"] == signatures
    pipeline.sweep()
    pipeline.write()
    assert BOB not in str([pipeline.items(), crm.objects["companies"][company]])
    facts = pipeline["acme.example"].facts(pipeline.settings)
    assert (facts["employees"].value, facts["founded_year"].by) == (40, RITA)


def test_a_stage_without_sellers_or_enrichment_says_so(bob, request, monkeypatch):
    assert bob.run("sellers")["state"] == "off"
    assert bob.refusal("seller", ACME)["code"] == "invalid_input"
    assert bob.refusal("correct", ACME | {"field": "a", "value": ""})["code"] == "not_configured"
    request.getfixturevalue("hubspot_queue")
    assert bob.run("sellers")["state"] == "empty"
    pipeline = request.getfixturevalue("pipeline")
    assert bob.run("sellers", {"query": "acme"})["state"] == "empty"
    pipeline.ask("acme.example")
    assert bob.run("sellers", {"query": "other"})["state"] == "ready"
