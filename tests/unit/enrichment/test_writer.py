import pytest

from enrichment.crm.search import Search
from morpheus_llm.aws.table import Key
from morpheus_llm.hubspot import HubSpot, HubSpotError
from morpheus_sales.identity import Seller
from morpheus_sales.queues import Message
from morpheus_sales.sellers import corrections
from morpheus_sales.sellers.days import HOUR
from morpheus_sales.sellers.records import Record
from morpheus_sales.settings import EnrichmentSettings
from tests.aws_calls import unrecorded

ACME = "acme.example"


def test_only_our_properties_of_matching_companies_are_written(pipeline, crm, standins):
    before = {"name": "Acme", "domain": f"www.{ACME}", "numberofemployees": "1"}
    by_domain = crm.add("companies", before)
    by_id = crm.add("companies", {"name": "ACME"})
    stranger = crm.add("companies", {"name": "Acme", "domain": "acme.de"})
    record = pipeline.enrich(ACME, "absent.example", Seller("Acme", None, {by_id, stranger, "404"}))
    assert pipeline.write() == []

    companies = crm.objects["companies"]
    assert companies.keys() == {by_domain, by_id, stranger}
    assert companies[by_domain].items() >= before.items()
    assert companies[by_domain]["morpheus_score"] == str(record.score.score)
    assert f"https://{ACME}/about" in companies[by_id]["morpheus_sources"]
    assert "morpheus_score" not in companies[stranger]
    [update] = [call.json for call in standins["hubspot"].calls if call.operation == "batch_update"]
    for written in update["inputs"]:
        assert all(n.startswith("morpheus_") and v for n, v in written["properties"].items())
    assert pipeline[ACME].unwritten is None


def test_a_score_that_a_new_rubric_withdraws_is_cleared(pipeline, crm):
    company = crm.add("companies", {"domain": ACME})
    pipeline.enrich(ACME)
    pipeline.write()
    assert crm.objects["companies"][company]["morpheus_score"]
    unknown = {"out_of_business": {"weight": 1, "any_of": [False]}}
    pipeline.configure(rubric=unknown)
    pipeline.sweep()
    pipeline.write()
    assert not crm.objects["companies"][company].get("morpheus_score")


def test_force_looks_a_name_up_again(pipeline, standins):
    pipeline.enrich(Seller("Acme", None))
    standins["model"].requests.clear()
    pipeline.enrich(Seller("Acme", None), force=True)
    assert "Identity" in str(standins["model"].requests[0]["toolConfig"])


def test_an_unchanged_result_is_not_written_again(pipeline, crm, standins):
    crm.add("companies", {"domain": ACME})
    for _ in range(2):
        pipeline.enrich(ACME)
        pipeline.write()
    assert standins["hubspot"].counts["batch_update"] == 1


def test_standard_properties_are_filled_only_where_blank(pipeline, crm):
    fields = EnrichmentSettings().model_dump()["fields"]
    fields["employees"]["fills"] = "numberofemployees"
    pipeline.configure(fields=fields)
    blank = crm.add("companies", {"domain": ACME})
    filled = crm.add("companies", {"domain": ACME, "numberofemployees": "0"})
    employees = pipeline.enrich(ACME).research.facts["employees"].value
    pipeline.write()
    assert crm.objects["companies"][blank]["numberofemployees"] == str(employees)
    assert crm.objects["companies"][filled]["numberofemployees"] == "0"


def test_one_refused_record_does_not_stop_its_batch(pipeline, crm):
    good, bad = (crm.add("companies", {"domain": domain}) for domain in (ACME, "b.example"))
    crm.rules.append(lambda _, company_id, __: "Locked by a rule" if company_id == bad else None)
    pipeline.enrich(ACME, "b.example")
    event = pipeline.hubspot_queue.take()
    event["Records"].append({"messageId": "poison", "body": "{}"})
    assert pipeline.write(event) == [{"itemIdentifier": "poison"}]
    assert "morpheus_tier" in crm.objects["companies"][good]
    assert "Locked by a rule" in pipeline["b.example"].hubspot_error


def test_a_small_batch_takes_one_search(pipeline, crm, standins):
    ids = [crm.add("companies", {name: ACME}) for name in ("domain", "hs_additional_domains")]
    pipeline.enrich(ACME, "b.example")
    pipeline.write()
    assert all("morpheus_tier" in crm.objects["companies"][company] for company in ids)
    assert sum(b"filterGroups" in call.body for call in standins["hubspot"].calls) == 1


def test_a_hundred_long_domains_fit_hubspots_search_limits(pipeline, crm):
    domains = [f"{'long-' * (n % 12)}{n}.example" for n in range(100)]
    ids = {crm.add("companies", {"domain": domain}) for domain in domains}
    config = pipeline.config("hubspot")
    records = [Record(format=2, key=domain, domain=domain, status="scored") for domain in domains]
    search = Search(HubSpot(config.secret, config.endpoints.hubspot_api), records)
    assert set().union(*search.ids.values()) == ids


@pytest.mark.parametrize("fault", ["down", "silent", "401", "429", "500", "cut", "malformed"])
def test_a_fault_delays_the_write_and_dead_letters_nothing(
    pipeline, crm, standins, later, no_pauses, monkeypatch, fault
):
    company = crm.add("companies", {"domain": ACME})
    pipeline.enrich(ACME)
    standins["hubspot"].fail(fault, times=9, operation="batch_update")
    with monkeypatch.context() as patch:
        if fault == "silent":
            patch.setattr("enrichment.crm.delivery.HUBSPOT_SECONDS", 1)
        assert pipeline.write() == []
    assert pipeline[ACME].unwritten
    standins["hubspot"].recover()
    if fault == "401":  # left to the schedule
        assert "secrets set hubspot" in pipeline[ACME].hubspot_error
        later(HOUR + 1)
        pipeline.sweep()
    pipeline.write()
    assert "morpheus_tier" in crm.objects["companies"][company]
    assert (pipeline[ACME].unwritten, pipeline[ACME].hubspot_error) == (None, "")


def test_the_daily_limit_is_not_retried_soon(pipeline, crm, standins):
    pipeline.enrich(ACME)
    pipeline.hubspot_queue.send([Message(kind="company", id="1")])
    standins["hubspot"].daily_left = 0
    assert pipeline.write() == []
    assert len(standins["hubspot"].calls) == 2
    assert (len(pipeline.hubspot_queue.messages), pipeline.hubspot_queue.delays[-1]) == (1, 900)
    assert "daily" in pipeline[ACME].hubspot_error


def test_missing_properties_name_the_set_up_command(pipeline, standins):
    standins["hubspot"].crm.add("companies", {"domain": ACME})
    pipeline.enrich(ACME)
    assert pipeline.write() == []
    assert "morpheus hubspot setup" in pipeline[ACME].hubspot_error


def test_a_seller_that_cannot_be_read_holds_up_no_other(pipeline, crm):
    company = crm.add("companies", {"domain": ACME})
    pipeline.enrich("b.example")
    pipeline.enrich(ACME)
    pipeline.store.table.update(Key.single("seller", "b.example"), {"format": 99})
    assert pipeline.write() == []
    assert "morpheus_tier" in crm.objects["companies"][company]


def ours(crm, company):
    values = crm.objects["companies"][company].items()
    return {name: value for name, value in values if name.startswith("morpheus_") and value}


def announce(pipeline, company):
    pipeline.hubspot_queue.send([Message(kind="company", id=company)])
    assert pipeline.write() == pipeline.score() == pipeline.write() == []


def test_an_unrated_seller_has_a_tier_but_no_score(pipeline, crm):
    company = crm.add("companies", {"domain": ACME})
    rubric = {
        "employees": {"weight": 1, "min": 1},
        "out_of_business": {"weight": 9, "any_of": [False]},
    }
    pipeline.configure(rubric=rubric)
    assert pipeline.enrich(ACME).score.score == 10
    pipeline.write()
    assert ours(crm, company)["morpheus_tier"] == "unrated"
    assert "morpheus_score" not in ours(crm, company)


@pytest.mark.parametrize("rescored", [True, False])
def test_reverting_a_rubric_restores_the_scores(pipeline, crm, rescored):
    company = crm.add("companies", {"domain": ACME})
    good = pipeline.enrich(ACME).score
    pipeline.configure(rubric={"founded_year": {"weight": 1, "max": 1}})
    if rescored:
        pipeline.sweep()
    pipeline.write()
    assert ours(crm, company)["morpheus_score"] == "0"
    pipeline.configure()
    pipeline.sweep()
    pipeline.write()
    assert ours(crm, company)["morpheus_score"] == str(good.score) != "0"


@pytest.mark.parametrize("how", ["webhook", "file", "before links"])
def test_a_corrected_domain_clears_the_others_facts_though_research_fails(
    pipeline, crm, standins, how
):
    fields = EnrichmentSettings().model_dump()["fields"]
    fields["employees"]["fills"], fields["country"]["fills"] = "numberofemployees", "country"
    pipeline.configure(fields=fields)
    company = crm.add("companies", {"domain": ACME})
    announce(pipeline, company)
    stored = crm.objects["companies"][company]
    assert ours(crm, company) and stored["numberofemployees"]
    stored |= {"domain": "dead.example", "country": "Typed by a rep"}
    standins["tavily"].unreachable = ["dead.example"]
    if how == "before links":
        pipeline.table.delete(Key.single("company", company))
    if how == "file":
        pipeline.enrich("dead.example")
        pipeline.write()
    else:
        announce(pipeline, company)
    assert (pipeline["dead.example"].status, ours(crm, company)) == ("failed", {})
    assert stored["country"] == "Typed by a rep"
    assert how == "before links" or not stored["numberofemployees"]


def test_a_new_domain_keeps_no_fact_that_only_the_old_one_had(pipeline, crm):
    company = crm.add("companies", {"domain": ACME})
    announce(pipeline, company)
    crm.objects["companies"][company] |= {"domain": "b.example", "morpheus_out_of_business": "true"}
    pipeline.enrich("b.example")
    pipeline.write()
    assert "morpheus_out_of_business" not in ours(crm, company)
    assert ACME not in str(ours(crm, company))


def test_an_additional_domain_matches_until_the_main_one_has_a_result(pipeline, crm):
    more = {"domain": "b.example", "hs_additional_domains": f"c.example;{ACME}"}
    company = crm.add("companies", more)
    for asked, shown in ((ACME, ACME), ("b.example", "b.example"), (ACME, "b.example")):
        pipeline.enrich(asked, create=True)
        pipeline.write()
        assert f"https://{shown}" in ours(crm, company)["morpheus_sources"]
    assert (len(crm.objects["companies"]), pipeline[ACME].hubspot) == (1, "withheld")


def test_a_company_with_anothers_website_gets_nothing_until_it_is_confirmed(pipeline, crm):
    owner = crm.add("companies", {"name": "Acme", "domain": ACME})
    other = crm.add("companies", {"name": "Bolt Bakery", "domain": ACME})
    record = pipeline.enrich(ACME)
    pipeline.write()
    assert ours(crm, owner) and not ours(crm, other)
    corrections.correct(pipeline.store, record, {}, "ana", ["Bolt Bakery"])
    announce(pipeline, other)
    assert ours(crm, other) == ours(crm, owner)


def test_a_correction_is_written_and_its_withdrawal_too(pipeline, crm):
    company = crm.add("companies", {"domain": ACME})
    record = pipeline.enrich(ACME)
    for value, expected in (("no", "false"), ("", None)):
        corrections.correct(pipeline.store, record, {"out_of_business": value}, "ana")
        pipeline.hubspot_queue.send([Message(id=ACME)])
        pipeline.write()
        assert ours(crm, company).get("morpheus_out_of_business") == expected


def test_a_company_is_created_once_though_search_lags(pipeline, crm):
    crm.index_seconds = 1000
    crm.add("companies", {"name": "Birch"})  # may be the same company
    pipeline.enrich(ACME)
    pipeline.write()
    assert pipeline[ACME].hubspot == "unmatched"
    for expected in ("created", "written"):
        pipeline.enrich(ACME, Seller("Birch", "birch.example"), create=True)
        delivery = pipeline.hubspot_queue.take()
        pipeline.write(delivery)
        pipeline.write(delivery)
        assert (pipeline[ACME].hubspot, pipeline["birch.example"].hubspot) == (expected, "withheld")
    _, made = crm.objects["companies"].values()
    assert (made["name"], made["domain"]) == ("Acme", ACME) and made["morpheus_tier"]


def test_a_creation_whose_reply_is_lost_is_not_repeated(pipeline, crm, monkeypatch, later):
    def lose_reply(hubspot, method, path, json=None, request=HubSpot.request):
        reply = request(hubspot, method, path, json)
        if path.endswith("/companies"):
            raise HubSpotError("unavailable", "Cut off.", maybe_applied=True)
        return reply

    monkeypatch.setattr(HubSpot, "request", lose_reply)
    crm.index_seconds = 1000
    for _ in range(2):
        pipeline.enrich(ACME, create=True)
        pipeline.write()
    crm.index_seconds = 0
    later(HOUR + 1)
    pipeline.sweep()
    pipeline.write()
    assert (len(crm.objects["companies"]), pipeline[ACME].hubspot) == (1, "written")


def test_a_record_that_always_fails_does_not_hold_its_batch(pipeline, crm, standins):
    companies = {
        f"s{n}.example": crm.add("companies", {"domain": f"s{n}.example"}) for n in range(5)
    }
    standins["hubspot"].broken_records = [broken := companies["s2.example"]]
    pipeline.enrich(*companies, create=True)
    pipeline.hubspot_queue.send(Message(kind="company", id=id) for id in (broken, "404"))
    assert pipeline.write() == []
    assert [key for key, id in companies.items() if not ours(crm, id)] == ["s2.example"]
    assert "500" in pipeline["s2.example"].hubspot_error
    assert {message.id for message in pipeline.hubspot_queue.messages} == {"s2.example", broken}
    standins["hubspot"].broken_records = []
    pipeline.write()
    assert ours(crm, broken) and len(crm.objects["companies"]) == 5


@pytest.mark.parametrize("domain", ["five.drxpro.in", "easypost.com"])
@pytest.mark.parametrize("held_in", ["domain", "hs_additional_domains"])
def test_a_domain_that_only_a_file_shows_to_be_a_sellers_gets_no_twin(
    pipeline, crm, domain, held_in
):
    company = crm.add("companies", {"domain": "b.example"} | {held_in: domain})
    pipeline.enrich(domain, create=True)
    pipeline.write()
    assert (len(crm.objects["companies"]), pipeline[domain].hubspot) == (1, "written")
    assert ours(crm, company)


def test_a_slow_writer_does_not_leave_an_older_result(pipeline, crm, monkeypatch):
    company = crm.add("companies", {"domain": ACME})
    record = pipeline.enrich(ACME)
    send = HubSpot.batch_update

    def overtaken(*args):
        patch.undo()
        with unrecorded():
            corrections.correct(pipeline.store, record, {"employees": "7777"}, "ana")
        pipeline.hubspot_queue.send([Message(id=ACME)])
        pipeline.write()
        return send(*args)

    with monkeypatch.context() as patch:
        patch.setattr(HubSpot, "batch_update", overtaken)
        pipeline.write()
    pipeline.sweep()
    pipeline.write()
    assert ours(crm, company)["morpheus_employees"] == "7777"
