"""The ceilings, judged by what the stand-ins were asked for and not by our own count."""

import json
import random
import re
import time
from collections import Counter
from contextlib import suppress

import pytest
from botocore.retries.standard import ExponentialBackoff
from pydantic import ValidationError

from enrichment.research.attempt import MAX_ATTEMPTS
from enrichment.research.budget import Budget
from enrichment.research.purchases import KEPT_SECONDS, MAX_KEPT_BYTES, Purchases, Result
from morpheus_llm import aws as clients
from morpheus_llm.aws.table import Key
from morpheus_llm.errors import MorpheusError
from morpheus_llm.models import MODELS
from morpheus_local.standins.bedrock.replies import Reply, ToolCall
from morpheus_local.standins.bedrock.scripts import seller as script
from morpheus_sales import cost
from morpheus_sales.identity import Seller
from morpheus_sales.sellers import erasure
from morpheus_sales.sellers.days import DAY, HOUR, today
from morpheus_sales.settings import EnrichmentSettings

ACME = "acme.example"
SEARCH = ToolCall("tavily_search", {"query": ACME})
UNPRICED = "us.anthropic.claude-unheard-of-9"


class Killed(BaseException):
    """Nothing catches it, so nothing more is written."""


@pytest.fixture(autouse=True)
def at_noon_with_quick_retries(monkeypatch, later, no_pauses):
    monkeypatch.setattr(ExponentialBackoff, "delay_amount", lambda *_: 0)
    later(DAY * 1.5 - time.time() % DAY)


def bought(pipeline):
    return [call for call in pipeline.standins["tavily"].calls if call.operation == "tools/call"]


def item(pipeline, pk):
    return pipeline.store.table.get(Key.single(*pk.split("#", 1)))


def charged_on(pipeline, day):
    return float(item(pipeline, f"day#{day}")["charged_usd"])


def throttled_once(pipeline, seller=ACME):
    pipeline.standins["model"].fail(429, 3)
    [key] = pipeline.ask(seller)
    pipeline.score()
    return key


@pytest.fixture
def lost_replies(pipeline):
    """While it holds anything, botocore sends each update again, as after a lost reply."""
    losing = []

    def again(attempts, **_):
        return 0 if losing and attempts == 1 else None

    events = clients.clients().dynamodb.meta.events
    events.register("needs-retry.dynamodb.UpdateItem", again)
    yield losing
    events.unregister("needs-retry.dynamodb.UpdateItem", again)


@pytest.mark.parametrize(("seller", "calls"), [(ACME, 3), (Seller("Acme", None), 1)])
def test_lasting_throttling_backs_off_and_buys_nothing_twice(
    pipeline, standins, later, seller, calls
):
    pipeline.configure(write_to_hubspot=False)
    standins["model"].fail(429, 1000)
    [key] = pipeline.ask(seller)
    while pipeline.research_queue.messages:
        pipeline.score()
    delays = pipeline.research_queue.delays[1:]
    assert len(delays) >= 3 and all(60 <= delay / 2**n <= 120 for n, delay in enumerate(delays))
    assert (pipeline[key].status, pipeline[key].attempts) == ("waiting", 0)
    assert charged_on(pipeline, today()) == pytest.approx(calls * 0.008)
    standins["model"].recover()
    later(2 * HOUR)
    pipeline.sweep()
    pipeline.score()
    assert not pipeline[key].pending and not pipeline[key].reason
    assert (len(bought(pipeline)), item(pipeline, f"kept#{key}")) == (calls, None)


def test_a_daily_quota_waits_an_hour_and_facts_keep_their_day(pipeline, monkeypatch, later):
    def refuse(*_):
        raise MorpheusError("quota_exhausted", "Too many tokens today.")

    with monkeypatch.context() as patch:
        patch.setattr("enrichment.research.metering.Meter.run", refuse)
        assert pipeline.enrich(ACME).status == "waiting"
    assert pipeline.sweep()["overdue"] == 0
    bought_on = today()
    later(DAY)
    pipeline.sweep()
    pipeline.score()
    assert {str(fact.date) for fact in pipeline[ACME].research.facts.values()} == {bought_on}
    assert len(bought(pipeline)) == 3


def test_one_refused_search_does_not_lose_the_other_two(pipeline, standins):
    standins["tavily"].hide_error(429)
    assert pipeline.enrich(ACME).status == "scored"
    assert len(bought(pipeline)) == 4


def test_a_failure_after_a_tool_call_keeps_its_usage_and_its_search(pipeline, standins):
    standins["model"].script(Reply([SEARCH], usage={"inputTokens": 4000, "outputTokens": 1000}))
    standins["model"].fail(429, 3, after=1)
    pipeline.ask(ACME)
    pipeline.score()
    assert pipeline[ACME].spent_usd == pytest.approx(4 * 0.008 + 1.1 * (0.004 + 0.005))
    standins["model"].script(SEARCH)
    pipeline.score()
    assert (pipeline[ACME].status, len(bought(pipeline))) == ("scored", 4)


@pytest.mark.parametrize("how", ["expired", "forced"])
def test_kept_pages_are_not_used_once_expired_or_forced(pipeline, later, how):
    throttled_once(pipeline)
    kept = item(pipeline, f"kept#{ACME}")
    assert 0 < int(kept["expires_at"]) - time.time() <= KEPT_SECONDS and "index1_pk" not in kept
    later(KEPT_SECONDS if how == "expired" else 0)
    pipeline.enrich(ACME, force=how == "forced")
    assert len(bought(pipeline)) == 6


@pytest.mark.parametrize("seller", [ACME, Seller("Acme", None)])
def test_forgetting_takes_kept_pages_even_from_a_worker_under_way(pipeline, seller):
    key = throttled_once(pipeline, seller)
    working = pipeline.store.claim(key, 100)
    assert item(pipeline, f"kept#{key}")
    erasure.forget(pipeline.store, key)
    assert not item(pipeline, f"kept#{key}")
    pipeline.store.keep_replies(working, b"pages", 0)
    pipeline.store.release_for_later(working, "queued", "", 0, 0)
    assert not item(pipeline, f"kept#{key}")


def test_pages_too_long_for_an_item_are_cut_to_fit(pipeline):
    pipeline.ask(ACME)
    record, noise = pipeline.store.claim(ACME, 100), random.Random(0)
    first, second = (Purchases(record, pipeline.store, None) for _ in range(2))
    pages = [Result(url=str(n), raw_content=noise.randbytes(50_000).hex()) for n in range(30)]
    first.replies, first._unsaved = {"call": pages}, True
    first.save()
    assert len(bytes(item(pipeline, f"kept#{ACME}")["replies"])) <= MAX_KEPT_BYTES
    second.load()
    assert [p.raw_content[:10_000] for p in second.replies["call"]] == [
        page.raw_content[:10_000] for page in pages
    ]


@pytest.mark.parametrize("fault", ["down", "500", "cut"])
def test_calls_that_may_be_billed_end_at_the_sellers_ceiling(pipeline, standins, fault):
    pipeline.configure(usd_per_seller=0.1)
    standins["model"].fail(fault, 100)
    record = pipeline.enrich(ACME)
    assert record.status == "failed" and "$0.10 (usd_per_seller)" in record.reason
    assert standins["model"].counts.total() == 2  # each at about $0.035, botocore's retries too

    standins["model"].recover()
    pipeline.ask(ACME, by_user=False)  # as a repeated webhook does
    assert pipeline[ACME].charged_usd == record.charged_usd
    assert (pipeline.enrich(ACME).status, len(bought(pipeline))) == ("scored", 3)


def test_the_schedule_renews_a_sellers_ceiling(pipeline, later):
    pipeline.configure(usd_per_seller=0.07, write_to_hubspot=False)
    first = pipeline.enrich(ACME)
    later(91 * DAY)
    pipeline.sweep()
    pipeline.score()
    assert pipeline[ACME].research.researched_at > first.research.researched_at


def test_refreshes_leave_most_of_the_days_money_to_lists(pipeline, later):
    pipeline.configure(usd_per_day=0.4, write_to_hubspot=False)
    pipeline.enrich(*(f"s{n}.example" for n in range(4)))
    later(91 * DAY)
    for _ in range(4):
        pipeline.sweep()
        pipeline.score()
    assert 0 < charged_on(pipeline, today()) <= 0.1


def test_sellers_wait_at_the_days_ceiling_and_buy_nothing(pipeline, later):
    pipeline.configure(usd_per_day=0.07, write_to_hubspot=False)
    spent = pipeline.enrich(ACME).spent_usd
    assert charged_on(pipeline, today()) == pytest.approx(spent, abs=2e-6)
    waiting = pipeline.enrich("b.example")
    assert (waiting.status, waiting.charged_usd, len(bought(pipeline))) == ("waiting", 0, 3)
    assert "usd_per_day" in waiting.reason
    later(DAY)
    pipeline.sweep()
    pipeline.score()
    assert pipeline["b.example"].status == "scored"


def test_a_call_after_midnight_needs_room_in_the_new_day(pipeline, later):
    pipeline.configure(usd_per_day=1)
    pipeline.ask(ACME)
    budget = Budget(pipeline.store.claim(ACME, 100), pipeline.store, pipeline.settings)
    budget.reserve(0.3)
    first_day = budget.charge(0.1).day
    later(DAY)
    pipeline.store.days.charge(today(), 0.95, 1)
    with pytest.raises(MorpheusError, match="usd_per_day"):
        budget.charge(0.1)
    budget.close()
    assert (charged_on(pipeline, first_day), charged_on(pipeline, today())) == (0.1, 0.95)
    with pytest.raises(MorpheusError, match="over"):
        budget.charge(0.01)


def test_a_refund_whose_reply_is_lost_is_not_made_twice(pipeline, lost_replies):
    pipeline.store.days.charge(today(), 0.5, 1)
    lost_replies.append(True)
    pipeline.store.days.refund(today(), 0.2)
    assert charged_on(pipeline, today()) == 0.3


def test_items_from_before_the_ceilings_carry_on(pipeline):
    old = {"format": 1, "key": ACME, "domain": ACME, "status": "queued", "spent_usd": 9}
    pipeline.store.table.put(Key.single("seller", ACME), old)
    pipeline.store.table.put(Key.single("day", today()), {"format": 1, "sellers": 5})
    pipeline.score({"Records": [{"messageId": "m", "body": json.dumps({"id": ACME})}]})
    assert pipeline[ACME].status == "scored"


@pytest.mark.parametrize("model", ["CLAUDE_OPUS_5_5", "NOVA_MICRO", UNPRICED])
def test_default_ceilings_let_any_model_research_a_full_day(pipeline, model):
    pipeline.configure(model=model, sellers_per_day=3, max_turns=1, max_searches=3)
    keys = pipeline.ask(*(f"s{n}.example" for n in range(3)))
    pipeline.score()
    assert all(pipeline[key].score and pipeline[key].spent_usd > 3 * 0.008 for key in keys)


def test_default_ceilings_follow_the_settings_and_useless_ones_are_refused():
    default = EnrichmentSettings()
    assert (cost.seller_ceiling(default), cost.day_ceiling(default)) == (0.48, 62.12)
    assert cost.day_ceiling(EnrichmentSettings(sellers_per_day=50_000)) > 49 * 62.12
    assert all(facts.usd_per_million < cost.UNKNOWN_MODEL_PRICES for facts in MODELS.values())
    priced = EnrichmentSettings(model=UNPRICED, usd_per_million_tokens=(1, 5))
    assert cost.seller_ceiling(priced) == 0.44
    for name in ("usd_per_seller", "usd_per_day"):
        with pytest.raises(ValidationError, match=f"{name} is below"):
            EnrichmentSettings(model="CLAUDE_OPUS_5_5", **{name: 0.2})


@pytest.mark.parametrize("seed", range(3))
def test_no_mix_of_faults_passes_a_ceiling(
    pipeline, standins, later, monkeypatch, lost_replies, seed
):
    chance, model = random.Random(seed), standins["model"]
    pipeline.configure(usd_per_seller=0.15, usd_per_day=0.3, write_to_hubspot=False)
    keys = pipeline.ask(*(f"s{n}.example" for n in range(4)))
    bodies = [{"messageId": f"{n}", "body": json.dumps({"id": k})} for n, k in enumerate(keys * 2)]
    bills, deaths, takeovers = [], [], []  # a bill is (seller, day, dollars)
    lease = pipeline.settings.scorer_timeout_seconds

    def seller_in(text):
        return re.search(r"s\d\.example", text)[0]

    def deliver():
        with suppress(Killed):
            pipeline.score({"Records": bodies})

    def dearest_answer(request):
        key = seller_in(json.dumps(request["messages"]))
        read = len(json.dumps(request, ensure_ascii=False).encode())
        written = request["inferenceConfig"]["maxTokens"]
        bills.append((key, today(), (1.25 * read + 5 * written) / 1e6))
        with suppress(IndexError):
            takeovers.pop()
            later(lease + 1)
            deliver()
        loop = ToolCall("tavily_search", {"query": f"{key} {chance.random()}"})
        invalid = ToolCall("Findings", {"claims": 7})
        block = chance.choice([loop, loop, invalid, "No.", script.answer(request)])
        usage = {"inputTokens": 0, "cacheWriteInputTokens": read, "outputTokens": written}
        return Reply([block], usage=usage)

    def close_or_die(budget, close=Budget.close):
        if budget._record.key in deaths:
            raise Killed
        return close(budget)

    model.backend = dearest_answer
    monkeypatch.setattr(Budget, "close", close_or_die)
    for turn in range(MAX_ATTEMPTS + 2):
        model.fail(chance.choice(["429", "500", "cut", "malformed"]), chance.randrange(4))
        standins["tavily"].fail(chance.choice(["cut", "500"]), chance.randrange(2), "tools/call")
        deaths[:] = chance.sample(keys, chance.randrange(2))
        takeovers[:] = [True] * chance.randrange(2)
        lost_replies.clear()
        for key in chance.sample(keys, 2):  # webhooks, and a name that led here
            pipeline.ask(key, force=chance.random() < 0.3, by_user=False)
        lost_replies.extend([True] * (chance.random() < 0.2))
        deliver()
        bills += [(seller_in(call.body.decode()), today(), 0.008) for call in bought(pipeline)]
        standins["tavily"].calls.clear()
        later(13 * HOUR if turn == 2 else lease + 1)

    by_seller, by_day = Counter(), Counter()
    for key, day, usd in bills:
        by_seller[key] += usd
        by_day[day] += usd
    assert max(by_seller.values()) <= 0.15 and 0.1 < max(by_day.values()) <= 0.3
    assert all(usd <= pipeline[key].charged_usd + 1e-6 for key, usd in by_seller.items())
    assert all(usd <= charged_on(pipeline, day) + 1e-6 for day, usd in by_day.items())
