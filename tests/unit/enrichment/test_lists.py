"""Lists, corrections, filters and erasure, through the commands."""

import csv
import getpass
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from morpheus_llm.aws.table import Key, Table
from morpheus_llm.errors import MorpheusError
from morpheus_local.standins.bedrock.scripts.seller import answer
from morpheus_sales.identity import Seller
from morpheus_sales.scores import load_score, load_scores
from morpheus_sales.sellers import authors, corrections, erasure, indexes, lists
from morpheus_sales.sellers.days import DAY
from morpheus_sales.settings import EnrichmentSettings
from tests.aws_calls import unrecorded
from tests.cli import morpheus

ACME = "acme.example"
CONTACTS = [
    ["Company", "Website", "Note", "Note"],
    ["Acme", ACME, " Ann ", "+44 20 7946 0111"],
    ["", "", "no company", ""],
    ["Birch", "birch.example", "two\nlines", "007"],
    ["Acme", f"www.{ACME}", "Ben", ""],
]


@pytest.fixture
def enrich(stage, tmp_path):
    def enrich(rows, *options, name="sellers.csv"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
        return morpheus("enrich", path, *options)

    return enrich


@pytest.fixture
def exported(tmp_path):
    def exported(*options):
        ran = morpheus("results", *options, "-o", tmp_path / "out.csv")
        assert ran.code == 0, ran.stderr
        with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
            return list(csv.reader(file))

    return exported


def column(table, heading):
    return [row[table[0].index(f"morpheus_{heading}")] for row in table[1:]]


def shown(*options):
    return morpheus("results", *options, "--json").json["sellers"]


def test_a_list_gives_every_row_back_and_never_anothers(enrich, exported, standins):
    other = [["Website", "Badge"], [ACME, "17"]]
    assert enrich(CONTACTS).code == enrich(other, name="fair/sellers.csv").code == 0
    assert standins["tavily"].extracts == {ACME: 1, "birch.example": 1}
    first, second = exported("--list", "sellers.csv"), exported("--list", "sellers.csv-2")
    assert [row[:4] for row in first] == CONTACTS and "Badge" not in first[0]
    assert column(first, "status") == ["scored", "skipped", "scored", "scored"]
    assert column(first, "reason")[1]
    assert [row[:2] for row in second] == other and "Ann" not in str(second)


def test_running_a_file_again_replaces_its_list_and_deleting_leaves_no_row(enrich, pipeline):
    enrich(CONTACTS)
    enrich(CONTACTS[:2])
    [listed] = morpheus("lists", "--json").json["lists"]
    assert (listed["name"], listed["rows"]) == ("sellers.csv", 1)
    assert morpheus("lists", "--delete", "sellers.csv", "--yes").code == 0
    assert not any(item["sk"].startswith("row#") or "row" in item for item in pipeline.items())
    assert "No list" in morpheus("results", "--list", "sellers.csv").stderr
    assert len(shown()) == 2


def test_lists_saved_at_once_keep_their_own_rows(pipeline, tmp_path, monkeypatch):
    monkeypatch.setattr(lists, "ROWS_PER_PARTITION", 2)

    def save(name):
        rows = [lists.Row(number=n, cells=[f"{name}{n}"], key=ACME) for n in range(5)]
        lists.save(
            pipeline.table, lists.new_list(pipeline.table, name, tmp_path, [name], rows), rows
        )

    with ThreadPoolExecutor() as pool:
        list(pool.map(save, ("a", "a#b")))
    for name in ("a", "a#b"):
        rows = lists.rows_of(pipeline.table, lists.find_list(pipeline.table, name))
        assert [row.cells for row in rows] == [[f"{name}{n}"] for n in range(5)]


def test_an_oversized_row_fails_alone_and_rows_past_the_limit_say_so(enrich, exported):
    big = ["Big", "big.example", "語" * 125_000, ""]
    assert enrich([*CONTACTS[:2], big, CONTACTS[3]], "--limit", "1").code == 0
    table = exported("--list", "sellers")
    assert column(table, "status") == ["scored", "skipped", "skipped"]
    assert "cut" in column(table, "reason")[1] and "--limit" in column(table, "reason")[2]
    assert morpheus("forget", "--seller", "Birch", "--yes").code == 0
    assert "irch" not in str(exported("--list", "sellers"))


def test_text_stays_text_in_a_workbook(enrich, tmp_path):
    texts = ["=1+1", "<r><t>x</r>", "https://a.example", "007"]
    enrich([["Website", *"ABCD"], [ACME, *texts]], "-o", tmp_path / "out.xlsx")
    sheet = ElementTree.fromstring(
        zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")
    )
    cells = sheet.findall(".//{*}row")[1][1:5]
    assert ["".join(cell.itertext()) for cell in cells] == texts
    assert sheet.find(".//{*}f") is None and sheet.find(".//{*}hyperlink") is None


def test_a_row_with_anothers_website_is_for_review_in_its_own_list_only(enrich, exported, pipeline):
    ran = enrich(
        [["Company", "Website", "Staff"], ["Bolt Bakery", ACME, "3"]],
        "--list",
        "b",
        "--field",
        "employees=Staff",
    )
    assert "0 done, 0 failed, 1 for review" in ran.stderr
    assert [(s["status"], s["score"], s["facts"]) for s in shown("--tier", "review")] == [
        ("review", None, {})
    ]
    assert load_score(pipeline.table.name, ACME) is None
    enrich(CONTACTS[:2], "--list", "a")
    [acme] = shown()
    assert acme["name"] == "Acme" and acme["facts"]["employees"]["quote"]
    assert column(exported("--list", "b"), "score") == [""]
    scores = load_scores(pipeline.table.name, ACME)
    assert (scores("Acme Ltd").score, scores("Bolt Bakery")) == (acme["score"], None)

    assert morpheus("correct", "Bolt Bakery", "employees=1").code == 1
    assert morpheus("forget", "--seller", "Bolt Bakery", "--yes").code == 0
    assert [item["pk"] for item in pipeline.items() if "bolt" in str(item).lower()] == []
    assert shown() == [acme]


def test_a_run_reports_the_sellers_that_hubspot_lacks(enrich, crm):
    crm.add("companies", {"domain": ACME})
    ran = enrich(CONTACTS, "--json")
    assert "1 written, 1 matched no company" in ran.stderr
    assert ran.json["hubspot"]["unmatched"] == ["birch.example"]
    assert "1 written, 1 created" in enrich(CONTACTS, "--create-companies").stderr


def test_supplied_values_outrank_research_and_survive_a_refresh(enrich, exported, pipeline, later):
    rows = [
        ["Company", "Website", "Staff"],
        ["Acme", ACME, "1,200"],
        ["Cedar Works", "", "7"],
        ["Birch", "birch.example", "many"],
    ]
    assert "Row 4: employees takes one number" in enrich(rows, "--field", "employees=staff").stderr
    assert morpheus("correct", "Acme", "employees=40", "annual_revenue_usd=€2m").code == 0
    assert "not a field" in morpheus("correct", "Acme", "size=1").stderr
    enrich(rows, "--field", "employees=staff")
    later(91 * DAY)
    pipeline.sweep()
    assert pipeline.research_queue.messages and pipeline.score() == []
    table, me = exported("--list", "sellers"), getpass.getuser()
    assert column(table, "employees")[:2] == ["40", "7"]
    assert column(table, "employees_source")[:2] == [
        f"supplied by {me}",
        f"supplied by {me}, in the column Staff of sellers.csv",
    ]
    assert column(table, "annual_revenue_usd")[0] == str(pipeline.settings.rates.to_usd(2e6, "EUR"))
    assert "employees: 40" in load_score(pipeline.table.name, ACME).reasons[0]
    morpheus("correct", ACME, "employees=")  # the correction, and then the column
    assert morpheus("correct", ACME, "employees=", "--json").json["facts"]["employees"]["quote"]


@given(st.integers(0, 10**12), st.sampled_from(["", ",", " ", "'"]))
def test_a_number_is_read_however_its_thousands_are_grouped(number, mark):
    text = f"{number:,}".replace(",", mark)
    assert corrections.parse("employees", text, "", EnrichmentSettings()).value == number


@pytest.mark.parametrize("text", ["1.200", "10-50", "nan", "5 XXX", "40 EUR", "1,2,3", "9" * 40])
def test_an_unclear_number_is_refused(text):
    with pytest.raises(MorpheusError, match="one number"):
        corrections.parse("employees", text, "", EnrichmentSettings())


def test_a_number_is_negative_only_in_a_field_whose_rule_expects_that():
    for name, text in (("employees", "-5"), ("annual_revenue_usd", "-2.5m EUR")):
        with pytest.raises(MorpheusError, match=f"{name} cannot be negative"):
            corrections.parse(name, text, "", EnrichmentSettings())
    growth = EnrichmentSettings(
        fields={"growth": {"type": "number", "description": "Yearly growth in percent"}},
        rubric={"growth": {"weight": 1, "min": -10}},
        disqualifiers={},
    )
    assert corrections.parse("growth", "-5", "", growth).value == -5


def test_a_columns_values_stay_when_their_author_is_erased(enrich, pipeline):
    enrich([["Website", " Staff"], [ACME, "44"]], "--field", "employees=Staff")
    assert authors.erase(pipeline.table, "no caller", getpass.getuser()) == 1
    [row] = shown("--list", "sellers", "--where", "Staff>=44")
    fact = row["facts"]["employees"]
    assert (fact["value"], fact["by"]) == (44, "an erased user")


def noted(pipeline):
    return {item["pk"] for item in pipeline.items() if item["sk"].startswith("author#")}


def test_an_author_is_found_without_a_scan_and_leaves_no_trace(enrich, pipeline, monkeypatch):
    enrich([["Company", "Website", "Staff"], ["Acme", "", "44"]], "--field", "employees=Staff")
    enrich([["Website"], ["birch.example"], ["cedar.example"]], "--list", "other")
    birch = pipeline.store.load(["birch.example"])["birch.example"]
    corrections.correct(pipeline.store, birch, {"country": "Spain"}, getpass.getuser().upper())
    corrections.correct(pipeline.store, birch, {"employees": "9"}, getpass.getuser(), caller="bo")

    def erase(caller, actor_id):
        with monkeypatch.context() as patched:
            patched.delattr(Table, "scan")
            return authors.erase(pipeline.table, caller, actor_id)

    assert erase("no caller", getpass.getuser()) == 2  # the column's value, and the country
    assert len(noted(pipeline)) == 3  # so new that a value might still be on its way
    monkeypatch.setattr(authors, "SECONDS_TO_WRITE", 0)
    assert erase("no caller", getpass.getuser()) == 0
    assert noted(pipeline) == {"seller#birch.example"}
    assert erase("bo", "nobody") == 1
    assert noted(pipeline) == set()


def test_an_erased_seller_leaves_nothing_about_its_authors(enrich, pipeline):
    enrich([["Company", "Staff"], ["Acme", "44"]], "--field", "employees=Staff")
    assert morpheus("forget", "--seller", "Acme", "--yes").code == 0
    assert "cme" not in str(pipeline.items())


def test_a_seller_stays_in_the_ranking_while_it_is_corrected(enrich, pipeline, monkeypatch):
    enrich([["Website"], [ACME]])
    store, update, ranked, rivals = pipeline.store, Table.update, [], [{"country": "Spain"}]
    [acme] = store.load([ACME]).values()

    def watched(table, key, *arguments, **values):
        if key.sk == "seller" and rivals:  # another correction gets in first
            corrections.correct(store, acme, rivals.pop(), "Bo")
        item = update(table, key, *arguments, **values)
        ranked.append([key for _, key in indexes.ranking(table, f"{store.rubric}#", 10)])
        return item

    monkeypatch.setattr(Table, "update", watched)
    facts = corrections.correct(store, acme, {"employees": "9"}, "Ana").facts(store.settings)
    assert (facts["employees"].by, facts["country"].by) == ("Ana", "Bo")
    assert ranked and all(keys == [ACME] for keys in ranked)


def test_the_longest_keys_fit_the_table(enrich, pipeline):
    rows = [["𠀀" * 200, "", "4"], ["店" * 200, "etsy.com/shop/" + "店" * 400, "5"]]
    ran = enrich([["Company", "Website", "Staff"], *rows], "--field", "employees=Staff", "--json")
    assert len(ran.json["sellers"]) == 2
    for item in pipeline.items():
        sizes = [len(item.get(name, "").encode()) for name in ("sk", "index1_sk", "index2_sk")]
        assert max(sizes) <= 1024 and len(item["pk"].encode()) <= 2048


def test_filters_and_the_top_agree_with_the_whole_ranking(enrich):
    enrich([["Website", "Rep"], *([f"s{n}.example", "AB"[n % 2]] for n in range(12))])
    morpheus("correct", "s3.example", "country=United Kingdom", "employees=777777")
    every = shown()
    rated = [seller["score"] for seller in every if seller["tier"] in "ABC"]
    assert len(every) == 12 and rated == sorted(rated, reverse=True)
    assert shown("--limit", "5") == every[:5]
    tier = every[-1]["tier"]
    assert shown("--tier", tier.lower()) == [seller for seller in every if seller["tier"] == tier]
    found = shown("--where", "country=UK", "--where", "employees>=700k")
    assert [seller["domain"] for seller in found] == ["s3.example"]
    assert [row["row"] for row in shown("--list", "sellers", "--where", "Rep=b")] == [
        3,
        5,
        7,
        9,
        11,
        13,
    ]
    assert "not a tier" in morpheus("results", "--tier", "Z").stderr


def test_nothing_is_shown_under_a_rubric_that_is_no_longer_deployed(enrich, exported, pipeline):
    enrich(CONTACTS)
    before = shown()
    worst = before[-1]
    year = worst["facts"]["founded_year"]["value"]
    fields = EnrichmentSettings().model_dump()["fields"]
    fields["country"]["enabled"] = False
    pipeline.configure(
        fields=fields, rubric={"founded_year": {"weight": 1, "min": year, "max": year}}
    )
    pipeline.enrich(before[0]["domain"])  # so that one is ranked under each rubric
    assert [(s["domain"], s["score"]) for s in shown("--limit", "1")] == [(worst["domain"], 100)]
    assert load_score(pipeline.table.name, worst["domain"]).score == 100
    assert "morpheus_country" not in exported()[0] and "country" not in shown()[0]["facts"]
    pipeline.configure()
    assert [s["score"] for s in shown()] == [s["score"] for s in before]


def test_an_item_of_an_unknown_format_is_named_and_left_alone(enrich, pipeline, later):
    enrich(CONTACTS)
    pipeline.table.update(Key.single("seller", ACME), {"format": 99})
    item = pipeline.table.get(Key.single("seller", ACME))
    ran = morpheus("results")
    assert ran.code == 0 and "birch" in ran.stdout and f"Skipped {ACME}" in ran.stderr
    assert enrich(CONTACTS).code == 0
    pipeline.configure(fresh_days=1)
    later(DAY)
    assert pipeline.sweep()["rescored"] == 1
    assert pipeline.table.get(Key.single("seller", ACME)) == item


def test_forgetting_by_name_reaches_every_list_and_only_enrich_undoes_it(
    enrich, exported, pipeline, crm
):
    crm.add("companies", {"domain": ACME})
    enrich(CONTACTS)
    enrich([["Company", "Note"], ["Acme", "Cy"]], "--list", "names")
    assert morpheus("forget", "--seller", "acme", "--yes").code == 0
    assert not any(word in str(pipeline.items()) for word in ("cme", " Ann ", '"Ben"', '"Cy"'))
    assert column(exported("--list", "sellers"), "status") == [
        "skipped",
        "skipped",
        "scored",
        "skipped",
    ]
    assert morpheus("forget", "--seller", "acme", "--yes").code == 1
    assert pipeline.ask(ACME, Seller("Acme", None), by_user=False) == []
    enrich([["Company"], ["Acme"]], "--list", "again")
    assert pipeline.ask(ACME, by_user=False) == [ACME]


def test_forgetting_asks_which_namesake(stage, pipeline):
    pipeline.ask(Seller("Summit Inc", "a.example"), Seller("Summit GmbH", "b.example"))
    assert "a.example, b.example" in morpheus("forget", "--seller", "Summit", "--yes").stderr
    assert morpheus("forget", "--seller", "Summit Ltd", "--yes").code == 1
    assert morpheus("forget", "--seller", "summit gmbh", "--yes").code == 0
    assert [seller["domain"] for seller in shown()] == ["a.example"]


@pytest.mark.parametrize("when", ["model", "point_name_at", "request"])
def test_forgetting_during_a_look_up_leaves_nothing(pipeline, standins, monkeypatch, when):
    store = pipeline.store
    pipeline.ask(Seller("Acme", None))
    step = answer if when == "model" else getattr(store, when)

    def forget_first(*args):
        with unrecorded():
            erasure.forget(store, "Acme")
        return step(*args)

    if when == "model":
        standins["model"].backend = forget_first
    else:
        monkeypatch.setattr(store, when, forget_first)
    assert pipeline.score() == []
    assert "cme" not in str(pipeline.items()) and not pipeline.research_queue.messages


@pytest.mark.parametrize(
    ("seller", "typed"),
    [
        (Seller("", "five.drxpro.in"), "https://five.drxpro.in/contact"),
        (Seller("", "easypost.com"), "easypost.com"),
        (Seller("", None, storefront="https://www.etsy.com/shop/Fern"), "etsy.com/shop/fern"),
        (Seller("", ACME), f"shop.{ACME}/about"),
    ],
)
def test_a_score_is_found_under_every_kind_of_key(pipeline, seller, typed):
    pipeline.ask(seller)
    record = corrections.correct(pipeline.store, pipeline[seller.key], {"employees": "40"}, "ana")
    assert load_score(pipeline.table.name, typed) == record.score is not None


def test_an_address_on_a_marketplace_never_stands_for_the_marketplace(stage, pipeline):
    research = pipeline.enrich(ACME).research.model_copy(update={"hosts_others": True})
    changes = {"research": research.model_dump_json(), "name": "Acme"}
    pipeline.table.update(Key.single("seller", ACME), changes)
    for tenant in (f"{ACME}/shops/oak", f"oak.{ACME}"):
        assert load_score(pipeline.table.name, tenant) is None
        assert morpheus("forget", "--seller", tenant, "--yes").code == 1
    assert load_score(pipeline.table.name, ACME)


def test_a_wrongly_listed_row_does_not_displace_the_owners_column(enrich, pipeline):
    for name, staff in (("Acme", "40"), ("Bolt Bakery", "3")):
        rows = [["Company", "Website", "Staff"], [name, ACME, staff]]
        enrich(rows, "--list", name, "--field", "employees=Staff")
    assert shown("--list", "Acme")[0]["facts"]["employees"]["value"] == 40


def test_forgetting_a_name_that_led_to_anothers_website_erases_its_rows(enrich, pipeline):
    enrich(CONTACTS[:2])
    pipeline.ask(Seller("Bolt Bakery", None))
    pipeline.table.update(Key.single("seller", "name:bolt bakery"), {"same_as": ACME})
    pipeline.score()
    enrich([["Company", "Note"], ["Bolt Bakery", "Cy"]], "--list", "names")
    assert morpheus("forget", "--seller", "Bolt Bakery", "--yes").code == 0
    webhooks = (Seller("Bolt Bakery", None), Seller("Bolt Bakery", ACME))
    assert pipeline.ask(*webhooks, by_user=False) == [ACME]
    assert [item["pk"] for item in pipeline.items() if "bolt" in str(item).lower()] == []
    assert pipeline[ACME].score


def test_forgetting_a_row_past_the_limit_spares_the_owner_of_its_website(enrich, pipeline):
    enrich(CONTACTS[:2])
    rows = [["Company", "Website"], ["Birch", "birch.example"], ["Bolt Bakery", ACME]]
    enrich(rows, "--list", "b", "--limit", "1")
    assert morpheus("forget", "--seller", "Bolt Bakery", "--yes").code == 0
    assert "Bolt" not in str(pipeline.items()) and ACME in pipeline.store.load([ACME])


@pytest.mark.parametrize(("country", "queued"), [(None, []), ("UK", ["name:acme|US"])])
def test_a_webhook_that_adds_a_country_brings_no_name_back(pipeline, country, queued):
    pipeline.enrich(Seller("Acme", ACME, country=country))
    with unrecorded():
        erasure.forget(pipeline.store, ACME)
    names = (Seller("Acme", None, country=each) for each in ("United Kingdom", "US"))
    assert pipeline.ask(*names, by_user=False) == queued


def test_a_row_of_an_unknown_format_is_skipped_in_its_place(enrich, exported, pipeline):
    enrich(CONTACTS[:2] + CONTACTS[3:4])
    first = min((item for item in pipeline.items() if "row" in item), key=lambda item: item["sk"])
    pipeline.table.put(Key(first["pk"], first["sk"]), {"format": 99})
    table = exported("--list", "sellers")
    assert column(table, "status") == ["skipped", "scored"]
    assert "format 99" in column(table, "reason")[0]
    assert morpheus("lists", "--delete", "sellers", "--yes").code == 0


def test_forgetting_while_a_list_is_saved_leaves_no_row(enrich, pipeline, monkeypatch):
    def forget_first(*args, save=lists.save):
        erasure.forget(pipeline.store, ACME)
        save(*args)

    monkeypatch.setattr(lists, "save", forget_first)
    assert enrich(CONTACTS).code == 0
    assert "cme" not in str(pipeline.items()) and "birch" in str(pipeline.items())


def test_a_name_that_turns_out_to_be_an_erased_seller_is_erased_too(stage, exported, pipeline):
    pipeline.enrich(ACME)
    rows = [lists.Row(number=2, cells=["Acme", "Odile"], key="name:acme", name="Acme")]
    pipeline.ask(Seller("Acme", None))
    listed = lists.new_list(pipeline.table, "names", Path("n.csv"), ["Company", "Buyer"], rows)
    lists.save(pipeline.table, listed, rows)
    erasure.forget(pipeline.store, ACME)

    assert pipeline.score() == []

    assert [item for item in pipeline.items() if "cme" in str(item) or "Odile" in str(item)] == []
    assert column(exported("--list", "names"), "reason") == ["erased with `morpheus forget`"]


def test_a_list_of_an_unknown_format_is_named(enrich, pipeline):
    enrich(CONTACTS[:2])
    pipeline.table.put(Key("lists#all", "fair#1.csv#abc"), {"format": 99})
    ran = morpheus("lists")
    assert "sellers.csv" in ran.stdout and "Skipped fair#1.csv" in ran.stderr
    assert "upgrade" in morpheus("results", "--list", "fair#1.csv").stderr.lower()


def test_namesakes_that_lead_to_one_site_go_to_review(enrich, exported, pipeline):
    rows = [["Company", "Website", "Country"], ["Nordlicht", "", "Peru"], ["Nordlicht", "", "Fiji"]]
    enrich([*rows, ["Acme Ltd", "", ""], ["Acme Inc", "", ""]])
    assert column(exported("--list", "sellers"), "status") == ["review"] * 4
    assert pipeline["nordlicht.example"].score is None

    rows[1][1] = "nordlicht.example"
    enrich(rows, name="mended.csv")
    assert column(exported("--list", "mended"), "status") == ["scored", "review"]

    assert morpheus("forget", "--seller", "Acme Inc", "--yes").code == 0
    assert [row[0] for row in exported("--list", "sellers")[3:]] == ["Acme Ltd", ""]
    assert "Acme Inc" not in str(pipeline.items())


def test_a_name_with_another_legal_form_erases_nobody(enrich):
    enrich(CONTACTS)
    assert morpheus("forget", "--seller", "Birch GmbH", "--yes").code == 1
    assert "birch.example" in morpheus("forget", "--seller", "Birch", "--yes").stderr


def test_a_sample_keeps_the_results_that_the_list_has(enrich, exported):
    enrich(CONTACTS)
    enrich([*CONTACTS, ["Cedar", "cedar.example", "", ""]], "--limit", "1")
    statuses = column(exported("--list", "sellers"), "status")
    assert statuses == ["scored", "skipped", "scored", "scored", "skipped"]
    assert len(shown("--list", "sellers", "--where", "status=skipped")) == 2


def test_a_workbooks_numbers_and_dates_come_back_as_such(stage, tmp_path):
    cells = ["Acme", ACME, 40, "0123", 1200.5, datetime(2027, 1, 2, 9, 30), True, "17"]
    book = openpyxl.Workbook()
    book.active.append(["Company", "Website", *"ABCDEF"])
    book.active.append(cells)
    book.save(tmp_path / "in.xlsx")
    assert morpheus("enrich", tmp_path / "in.xlsx").code == 0
    assert morpheus("results", "--list", "in", "-o", tmp_path / "out.xlsx").code == 0
    assert [c.value for c in openpyxl.load_workbook(tmp_path / "out.xlsx").active[2]][:8] == cells


def test_a_lists_own_columns_filter_by_number_and_country(enrich):
    rows = [[ACME, "40", "UK"], ["birch.example", "8", "Peru"], ["cedar.example", "", ""]]
    enrich([["Website", "Staff", "Country"], *rows])
    for where in ("Staff>=40", "Country=GB"):
        assert [each["domain"] for each in shown("--list", "sellers", "--where", where)] == [ACME]


def test_a_column_outlasts_a_correction_and_a_row_about_another_company(enrich, pipeline):
    rows = [["Company", "Website", "Staff"], ["Zinc Works", ACME, "3"], ["Acme", ACME, "44"]]
    enrich(rows, "--field", "employees=Staff")
    morpheus("correct", ACME, "employees=50")
    morpheus("correct", ACME, "employees=")
    assert pipeline[ACME].facts(pipeline.settings)["employees"].value == 44


def test_a_name_that_fits_two_lists_is_refused_with_both(enrich):
    for name in ("sellers.csv", "sellers.txt"):
        assert enrich(CONTACTS[:2], name=name).code == 0
    assert "sellers.csv or sellers.txt" in morpheus("results", "--list", "sellers").stderr
