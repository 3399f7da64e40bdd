import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import groupby, pairwise
from types import SimpleNamespace

import pytest

from agentcore.config.settings import RuntimeSettings
from agentcore.dialler.crm import queries
from agentcore.dialler.today import pace
from agentcore.dialler.today.queue import Lead, rank
from agentcore.dialler.today.reasons import Reason
from morpheus_llm.aws.table import Table
from morpheus_llm.errors import MorpheusError

RITA = "rita@morpheus.example"
ALL_DAY = {"calls_from": 0, "calls_until": 24}


@pytest.fixture
def today(rest, invoke, configure, monkeypatch):
    monkeypatch.setattr(pace, "WINDOW_SECONDS", 0)
    monkeypatch.setattr(pace, "SPACING_SECONDS", 0.001)
    configure(business=ALL_DAY)
    rest.crm.define("companies", {"name": "morpheus_score", "type": "number"})
    rest.crm.define("companies", {"name": "morpheus_tier"})

    def today(actor=RITA, time_zone=None, **input):
        payload = {"workflow": "today", "input": input, "actor_id": actor, "time_zone": time_zone}
        return invoke(payload)

    return today


def names(reply):
    return [entry["contact"]["name"].split()[0] for entry in reply["output"]["queue"]]


def at(**offset):
    return f"{datetime.now(UTC) + timedelta(**offset):%Y-%m-%dT%H:%M:%SZ}"


def test_tasks_then_deals_then_quiet_sellers(today, named, standins):
    for company, score in [("Lumen Outdoor", 75), ("Café Olmo", 100), ("Northwind Traders", 90)]:
        named(company)["morpheus_score"] = str(score)

    reply = today()

    assert "warnings" not in reply and not standins["model"].requests
    assert [(e["number"], [r["text"] for r in e["reasons"]]) for e in reply["output"]["queue"]] == [
        ("+442079460958", ["Overdue 2 days: Send the German returns pricing"]),
        (
            "+525555550164",
            [
                "Due at 12:00: Ask about the gift box range",
                "Café Olmo scores 100, quiet for 52 days",
            ],
        ),
        ("+14155550132 x21", ["Closes in 5 days: Spring catalogue (12500 USD)"]),
        ("+13035550147", ["Lumen Outdoor scores 75, never contacted"]),
    ]
    assert all(entry["local_time"] for entry in reply["output"]["queue"])
    assert reply["output"]["left_out"] == {"do_not_call": 1}
    assert names(today("bob@morpheus.example")) == ["Priya", "Jonas"]


@pytest.mark.parametrize(("score", "tier"), [("59", "C"), ("", "unrated"), ("90", "disqualified")])
def test_other_sellers_stay_out(today, named, score, tier):
    named("Lumen Outdoor").update(morpheus_score=score, morpheus_tier=tier)
    assert "Mei" not in names(today())


def test_people_outside_calling_hours_sink(today, named, configure):
    hour = datetime.now(UTC).hour
    configure(business={"calls_from": max(hour - 1, 0), "calls_until": min(hour + 2, 24)})
    for name, zone in [("Amara", "asia_slash_tokyo"), ("Inés", "utc"), ("Dana", "utc")]:
        named(name)["hs_timezone"] = zone
    reply = today()
    assert names(reply) == ["Inés", "Dana", "Amara"]
    assert [entry["in_hours"] for entry in reply["output"]["queue"]] == [True, True, False]


def test_a_deal_whose_contact_was_called_today_sinks(today, named):
    named("Lumen Outdoor")["morpheus_score"] = "80"
    named("Dana")["notes_last_contacted"] = named("Amara")["notes_last_contacted"] = at()
    assert names(today()) == ["Amara", "Inés", "Mei", "Dana"]


def test_today_ends_at_the_reps_midnight(today, rest, named):
    evening = datetime.now(UTC) - timedelta(hours=8)
    due = evening.replace(hour=17, minute=0) + timedelta(hours=8)
    task = {"hs_task_subject": "Ring", "hubspot_owner_id": "18", "hs_task_status": "NOT_STARTED"}
    for name, moment in [("Mei", due), ("Luis", due + timedelta(hours=8))]:
        rest.crm.add(
            "tasks", task | {"hs_timestamp": moment.isoformat()}, [named(name)["hs_object_id"]]
        )
    reply = today("bob@morpheus.example", "-08:00")
    reasons = {e["contact"]["name"]: e["reasons"][0]["text"] for e in reply["output"]["queue"]}
    assert reasons["Mei Tanaka"] == "Due at 17:00: Ring" and "Luis Ferreira" not in reasons


def test_a_deal_goes_to_a_contact_who_may_be_called(today, rest, named):
    rest.crm.define("contacts", {"name": "donotcall", "type": "bool"})
    named("Dana")["donotcall"] = "true"
    assert "Dana" not in names(today())
    rest.crm.links[named("Spring catalogue")["hs_object_id"], "contacts"].append(
        named("Luis")["hs_object_id"]
    )
    assert names(today())[-1] == "Luis"


def test_a_heavy_day_takes_four_round_trips(today, rest):
    for n in range(700):
        person = rest.crm.add("contacts", {"firstname": f"P{n}", "phone": f"+1212556{n:04}"})
        task = {"hs_timestamp": at(days=n - 600), "hs_task_status": "NOT_STARTED"}
        deal = {"closedate": at(days=1), "dealstage": "contractsent"}
        kind, record = ("tasks", task) if n < 500 else ("deals", deal)
        rest.crm.add(kind, record | {"hubspot_owner_id": "17"}, [person])

    reply = today(limit=3)

    assert names(reply) == ["Amara", "Inés", "P499"]
    assert (reply["output"]["more"], reply["output"]["left_out"]) == (
        699,
        {"do_not_call": 1, "unread": 1},
    )
    assert rest.counts == {"owners": 1, "details": 1, "search": 5, "links": 4, "batch_read": 8}
    steps = [step for step, _ in groupby(call.operation for call in rest.calls)]
    assert steps.index("batch_read") == len(steps) - 1


def test_no_search_waits_for_another(today, monkeypatch):
    first_page, together = queries.first_page, threading.Barrier(5, timeout=20)

    def when_all_have_begun(*args, **options):
        together.wait()
        return first_page(*args, **options)

    monkeypatch.setattr(queries, "first_page", when_all_have_begun)
    assert names(today()) == ["Amara", "Inés", "Dana"]


def test_a_backlog_hides_nothing_that_is_due_now(today, rest):
    stale = {"hubspot_owner_id": "17", "hs_timestamp": at(days=-400), "closedate": at(days=-400)}
    for kind, count in [("tasks", 650), ("deals", 250)]:
        for _ in range(count):
            rest.crm.add(kind, stale)
    reply = today()
    assert names(reply) == ["Amara", "Inés", "Dana"]
    assert reply["output"]["left_out"]["unread"] == 53 + 51


def test_the_deal_nearest_its_close_date_comes_first(today, rest, named):
    for name, days in [("Mei", -300), ("Luis", -2)]:
        deal = {"hubspot_owner_id": "17", "closedate": at(days=days)}
        rest.crm.add("deals", deal, [named(name)["hs_object_id"]])
    assert names(today())[2:] == ["Luis", "Dana", "Mei"]


def test_a_toll_free_number_is_not_always_out_of_hours():
    record = {"id": "1", "properties": {"phone": "+1 800 555 0100"}}
    lead = Lead(Reason(kind="task", record_id="2", text=""), ["1"])
    noon_in_chicago = datetime(2027, 3, 2, 18, tzinfo=UTC)
    (entry,), _ = rank([lead], [record], noon_in_chicago, RuntimeSettings())
    assert entry.in_hours is None


def test_25_reps_on_their_own_machines_keep_under_the_search_rate(aws):
    with ThreadPoolExecutor(25) as pool, pytest.MonkeyPatch.context() as patch:
        now = time.time()
        patch.setattr(pace, "time", type("Frozen", (), {"time": staticmethod(lambda: now)}))
        patch.setattr(pace, "TABLE_SECONDS", 60)
        turns = pool.map(lambda _: pace.waits(Table(aws.table_name), 5, 38), range(25))
        waits = sorted(wait for turn in turns for wait in turn)
        with pytest.raises(MorpheusError, match="Many reps"):
            pace.waits(Table(aws.table_name), 5, 10)

    assert waits[:6] == pytest.approx([0] * 5 + [1], abs=0.001)
    assert [b - a for a, b in pairwise(waits[5:])] == pytest.approx([0.25] * 119, abs=0.001)


def test_the_queue_does_not_need_the_table(today, standins):
    today()
    standins["aws"].fail("401", times=100)
    assert names(today()) == ["Amara", "Inés", "Dana"]


def test_a_table_that_does_not_answer_is_not_waited_for(monkeypatch):
    monkeypatch.setattr(pace, "TABLE_SECONDS", 0.01)
    answered = threading.Event()
    table = SimpleNamespace(update=lambda *_, **__: answered.wait(30) and None)
    try:
        assert pace.waits(table, 2, 10) == [0, 0]
    finally:
        answered.set()


def test_a_source_that_failed_is_named_but_unread_contacts_are_an_error(today, rest):
    rest.denied_scopes = ["crm.objects.deals.read"]
    del rest.crm.schema["companies"]["morpheus_score"]
    reply = today()
    assert (names(reply), reply["output"]["missing"]) == (["Amara", "Inés"], ["deals", "sellers"])
    assert "hubspot setup" in reply["warnings"][1]["message"]
    for operation, times in [("batch_read", 1), ("search", 5)]:
        rest.fail("500", times=times, operation=operation)
        assert today()["error"]["code"] == "unavailable"


def test_the_queue_says_why_it_does_not_know_the_rep(today, rest):
    rest.account.add_owner("19", "left@morpheus.example", "Has Left", archived=True)
    assert "--actor" in today("rep-17")["error"]["message"]
    assert "No HubSpot user" in today("left@morpheus.example")["error"]["message"]
    rest.denied_scopes = ["crm.objects.owners.read"]
    assert "crm.objects.owners.read" in today()["error"]["message"]


def test_the_command_prints_the_queue_as_text(today, cli, named):
    named("Amara")["company"] = "[red]N\x1b[2J"
    ran = cli("today", "--actor", RITA, "--limit", "2", "--time-zone", "UTC")
    assert (ran.code, "\x1b" in ran.stdout) == (0, False)
    for part in ("Rita Alvarez", "[red]N", "+442079460958", "Overdue 2 days", "past --limit: 1"):
        assert part in ran.stdout


def test_a_stale_task_follows_todays_and_a_deferred_one_stays_out(today, named):
    task = named("Send the German returns pricing")
    task["hs_timestamp"] = at(days=-62)
    assert names(today())[:2] == ["Inés", "Amara"]
    task["hs_task_status"] = "DEFERRED"
    assert "Amara" not in names(today())
