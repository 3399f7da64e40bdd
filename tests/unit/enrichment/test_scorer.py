import json
import re
import time

import pytest

from enrichment.research.attempt import MAX_ATTEMPTS
from morpheus_llm.errors import MorpheusError
from morpheus_local.standins.bedrock.replies import ToolCall, offered_tools, parts, text_of
from morpheus_local.standins.bedrock.scripts.seller import claims_in
from morpheus_local.standins.credentials import TAVILY_KEY
from morpheus_local.standins.tavily.pages import site_of
from morpheus_sales.identity import Seller
from morpheus_sales.scores import load_score
from morpheus_sales.sellers.days import DAY, HOUR
from morpheus_sales.sellers.records import Failed

ACME = "acme.example"


def researched(pipeline, domain=ACME):
    return pipeline.standins["tavily"].extracts[domain]


def test_one_model_call_finds_every_fact_on_the_sellers_pages(pipeline, standins, capsys):
    record = pipeline.enrich(Seller("Acme", ACME))
    pages = {page.url: page.text for page in site_of(ACME).values()}
    assert record.research.facts.keys() == {claim["field"] for claim in claims_in(pages)}
    assert all(fact.quote in pages[fact.url] for fact in record.research.facts.values())
    assert load_score(pipeline.aws.table_name, f"https://www.{ACME}") == record.score
    assert load_score(pipeline.aws.table_name, "other.example") is None

    [request] = standins["model"].requests
    assert offered_tools(request).keys() == {"tavily_search", "tavily_extract", "Findings"}
    assert "Freight" not in json.dumps(request)
    log = capsys.readouterr().out
    assert json.loads(log)["EstimatedCostUsd"] == pytest.approx([record.spent_usd], abs=1e-6)
    assert TAVILY_KEY not in log + json.dumps(request)


def test_invented_quotes_and_a_namesakes_facts_are_dropped(pipeline, standins):
    home, namesake = f"https://{ACME}", "https://acme-freight.test/company"
    claims = [
        {"field": "summary", "value": "A shop", "url": home, "quote": "Acme makes and sells"},
        {"field": "country", "value": "Peru", "url": home, "quote": "based in Peru"},
        {"field": "employees", "value": "12000", "url": namesake, "quote": "has 12000 employees"},
    ]
    standins["model"].script(
        ToolCall("tavily_extract", {"urls": [namesake]}),
        ToolCall("Findings", {"company_name": "Acme", "claims": claims}),
    )
    assert pipeline.enrich(ACME).research.facts.keys() == {"summary"}


def test_follow_ups_stop_at_the_caps_on_searches_and_page_text(pipeline, standins):
    pipeline.configure(max_searches=5, max_page_tokens=1000)
    standins["model"].script([ToolCall("tavily_search", {"query": f"{ACME} " * 99})] * 4)
    assert pipeline.enrich(ACME).status == "scored"
    assert standins["tavily"].counts["tools/call"] == 5
    opening, _, follow_ups = standins["model"].requests[-1]["messages"]
    results = [block for result in parts(follow_ups, "toolResult") for block in result["content"]]
    pages = re.findall(r'<page url=".*?">(.*?)</page>', text_of(opening["content"] + results), re.S)
    assert 3000 < len("".join(pages).replace("\n", "")) <= 4000


def test_a_model_that_never_answers_fails_after_its_turns_and_attempts(pipeline, standins):
    pipeline.configure(max_turns=2)
    standins["model"].backend = lambda _: ToolCall("tavily_extract", {"urls": ["nonsense"]})
    record = pipeline.enrich(ACME)
    assert (record.status, record.score) == ("failed", None)
    assert "max_turns" in record.reason
    assert len(standins["model"].requests) == 2 * MAX_ATTEMPTS


def test_a_failed_follow_up_is_not_taken_for_nothing_found(pipeline, standins):
    def search_and_fail(_):
        standins["tavily"].hide_error(500)
        return ToolCall("tavily_search", {"query": ACME})

    standins["model"].script(search_and_fail)
    pipeline.ask(ACME)
    pipeline.score()
    assert (pipeline[ACME].status, pipeline[ACME].score) == ("queued", None)


def test_a_name_leads_to_its_domain_and_shares_that_research(pipeline, standins):
    name = Seller("Acme Ltd", None, {"7"})
    assert pipeline.enrich(name, ACME).same_as == ACME
    assert pipeline[ACME].hubspot_ids == {"7"}
    assert pipeline.enrich(name).key == ACME
    assert len(standins["model"].requests) == 2


@pytest.mark.parametrize("answer", ["", "never-offered.com"])
def test_a_name_that_settles_on_no_offered_site_fails(pipeline, standins, answer):
    standins["model"].script(ToolCall("Identity", {"domain": answer}))
    assert "Add its website" in pipeline.enrich(Seller("Acme", None)).reason


def test_fresh_research_is_reused_unless_forced(pipeline):
    pipeline.enrich(ACME, ACME, ACME)
    assert (pipeline.enrich(ACME).spent_usd, researched(pipeline)) == (0, 1)
    pipeline.enrich(ACME, force=True)
    pipeline.enrich(ACME)
    assert researched(pipeline) == 2


def test_could_not_research_leaves_the_earlier_result(pipeline, standins):
    before = pipeline.enrich(ACME)
    standins["tavily"].unreachable = [ACME]
    after = pipeline.enrich(ACME, force=True)
    assert (after.status, after.score, after.research) == ("failed", before.score, before.research)
    assert "Check the website" in after.reason


@pytest.mark.parametrize("service", ["tavily", "model"])
@pytest.mark.parametrize("fault", ["down", "silent", "401", "429", "500", "cut", "malformed"])
def test_a_fault_ends_in_a_reason_and_the_next_try_works(
    pipeline, standins, no_pauses, service, fault
):
    pipeline.configure(max_seconds=1 if fault == "silent" else 90)
    standins[service].fail(fault, 100, "tools/call" if service == "tavily" else None)
    pipeline.ask(ACME)
    assert pipeline.score() == []
    record = pipeline[ACME]
    assert record.score is None and record.reason and "broke" not in record.reason
    assert record.status == ("failed" if fault == "401" else "queued")
    standins[service].recover()
    pipeline.configure()
    assert pipeline.enrich(ACME).status == "scored"


@pytest.mark.parametrize("service", ["tavily", "model"])
def test_a_slow_service_is_waited_for(pipeline, standins, service):
    standins[service].fail("slow", seconds=0.2)
    assert pipeline.enrich(ACME).attempts == 1


def test_a_bad_key_inside_a_successful_result_fails_with_the_remedy(pipeline, standins):
    standins["tavily"].hide_error(401)
    assert "Tavily refused the credentials" in pipeline.enrich(ACME).reason


def test_throttling_uses_up_neither_receives_nor_attempts_nor_the_cap(pipeline, standins):
    pipeline.configure(sellers_per_day=1, retry_seconds=1)
    pipeline.ask(ACME)
    for _ in range(MAX_ATTEMPTS + 2):
        standins["tavily"].hide_error(429, times=3)
        assert pipeline.score() == []
    assert min(pipeline.research_queue.delays[1:]) >= pipeline.settings.retry_seconds
    standins["tavily"].reset()
    pipeline.score()
    assert pipeline[ACME].status == "scored"


@pytest.mark.parametrize("status", [432, 433])
def test_a_spent_plan_makes_sellers_wait_for_the_schedule(pipeline, standins, later, status):
    standins["tavily"].hide_error(status)
    assert pipeline.enrich(ACME).status == "waiting"
    later(HOUR + 1)
    pipeline.sweep()
    pipeline.score()
    assert pipeline[ACME].status == "scored"


def test_work_past_the_daily_cap_waits_for_the_next_day(pipeline, later):
    pipeline.configure(sellers_per_day=1, write_to_hubspot=False)
    pipeline.enrich(ACME)
    assert pipeline.enrich("b.example").status == "waiting"
    assert pipeline.enrich(ACME).status == "scored"  # reuse is free
    assert pipeline.sweep()["overdue"] == 0
    later(DAY)
    pipeline.sweep()
    pipeline.score()
    assert pipeline["b.example"].status == "scored"


def test_a_dead_workers_seller_is_left_alone_until_its_lease_ends(pipeline, later):
    pipeline.ask(ACME)
    dead = pipeline.store.claim(ACME, 100)
    assert (pipeline.score(), researched(pipeline)) == ([], 0)
    later(101)
    pipeline.sweep()
    pipeline.score()
    assert pipeline.store.finish(dead, Failed("Late."), 0) is None
    assert pipeline[ACME].status == "scored"


def test_a_seller_that_keeps_killing_its_worker_fails(pipeline):
    pipeline.ask(ACME)
    for _ in range(MAX_ATTEMPTS):
        pipeline.store.claim(ACME, -1)
    pipeline.score()
    assert ("cut off" in pipeline[ACME].reason, researched(pipeline)) == (True, 0)


def test_lost_messages_are_sent_again_and_research_is_not_repeated(pipeline, later):
    pipeline.ask(ACME)
    pipeline.research_queue.take()
    later(7 * HOUR)
    pipeline.sweep()
    delivery = pipeline.research_queue.take()
    pipeline.score(delivery)
    pipeline.hubspot_queue.take()
    pipeline.score(delivery)  # as after a crash between storing and telling the writer
    assert len(pipeline.hubspot_queue.take()["Records"]) == 1
    later(2 * HOUR)
    pipeline.sweep()
    assert [message.id for message in pipeline.hubspot_queue.messages] == [ACME]
    assert researched(pipeline) == 1


def test_a_poison_message_fails_alone(pipeline):
    pipeline.ask(ACME)
    event = pipeline.research_queue.take()
    event["Records"].insert(0, {"messageId": "bad", "body": "[" * 100_000})
    assert pipeline.score(event) == [{"itemIdentifier": "bad"}]
    assert pipeline[ACME].status == "scored"


@pytest.mark.parametrize(("code", "handed_back"), [("throttled", 0), ("unavailable", 1)])
def test_only_a_failing_table_hands_a_message_back(pipeline, monkeypatch, code, handed_back):
    def refuse(*_):
        raise MorpheusError(code, "DynamoDB failed.")

    pipeline.ask(ACME)
    monkeypatch.setattr(pipeline.store, "claim", refuse)
    assert len(pipeline.score()) == handed_back
    assert len(pipeline.research_queue.messages) == 1 - handed_back


@pytest.mark.parametrize(("refresh", "times"), [(True, 2), (False, 1)])
def test_the_schedule_refreshes_stale_results(pipeline, later, refresh, times):
    pipeline.configure(write_to_hubspot=False, refresh=refresh)
    pipeline.enrich(ACME)
    later(89 * DAY)
    assert pipeline.sweep()["overdue"] == 0
    later(2 * DAY)
    pipeline.sweep()
    pipeline.score()
    assert researched(pipeline) == times


def test_a_new_rubric_rescores_stored_facts_for_free(pipeline):
    pipeline.enrich(ACME)
    pipeline.hubspot_queue.take()
    assert pipeline.sweep()["rescored"] == 0
    pipeline.configure(rubric={"founded_year": {"weight": 1, "max": 1900}})
    assert [pipeline.sweep()["rescored"] for _ in range(2)] == [1, 0]
    assert (pipeline[ACME].score.score, researched(pipeline)) == (0, 1)
    assert len(pipeline.hubspot_queue.messages) == 1


def test_a_dead_website_is_tried_ever_less_often_and_not_for_webhooks(pipeline, standins, later):
    pipeline.configure(write_to_hubspot=False)
    pipeline.enrich(ACME)
    standins["tavily"].unreachable = [ACME]
    tried_on = []
    for month in range(1, 14):
        later(31 * DAY)
        if pipeline.sweep()["refreshed"]:
            pipeline.score()
            tried_on.append(month)
            assert pipeline.ask(ACME, by_user=False) == []
    assert (tried_on, pipeline[ACME].status) == ([3, 6, 12], "failed")
    standins["tavily"].unreachable = []
    assert pipeline.enrich(ACME).status == "scored"


def test_refreshes_take_neither_a_lists_turn_nor_its_daily_cap(pipeline, later):
    later(DAY * 1.5 - time.time() % DAY)
    pipeline.configure(write_to_hubspot=False)
    stale = [f"old-{n}.example" for n in range(3)]
    pipeline.enrich(*stale)
    later(92 * DAY)
    pipeline.configure(write_to_hubspot=False, sellers_per_day=2, usd_per_day=10)
    pipeline.ask(ACME)
    assert pipeline.sweep()["refreshed"] == 0  # a list is queued
    pipeline.score()
    assert pipeline.sweep()["refreshed"] == 2
    assert pipeline.research_queue.delays[-2:] == [0, 150]
    pipeline.score()
    assert pipeline.sweep()["refreshed"] == 0
    assert pipeline.enrich("b.example").status == "scored"


def test_a_refresh_that_meets_a_list_in_the_queue_steps_aside(pipeline, later):
    pipeline.configure(write_to_hubspot=False)
    pipeline.enrich(ACME)
    later(91 * DAY)
    pipeline.sweep()
    refresh = pipeline.research_queue.take()
    pipeline.ask(*(f"new-{n}.example" for n in range(10)))
    pipeline.score(refresh)
    assert (pipeline[ACME].status, researched(pipeline)) == ("waiting", 1)
    pipeline.research_queue.take()
    later(301)
    pipeline.sweep()
    pipeline.score()
    assert (pipeline[ACME].status, researched(pipeline)) == ("scored", 2)
