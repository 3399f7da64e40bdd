from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from morpheus_sales.countries import same_country
from morpheus_sales.currencies import Rates
from morpheus_sales.facts import Research
from morpheus_sales.files.sellers import read_sellers
from morpheus_sales.identity import Seller, keys_for, keys_in_format_1, mismatch_reason


@pytest.fixture
def keys(tmp_path):
    def keys(*rows):
        path = tmp_path / "sellers.csv"
        path.write_text("\n".join(["Company,Website,Email,Country", *rows]))
        return [row.seller and row.seller.key for row in read_sellers(path).rows]

    return keys


CASES = {
    "legal forms": {
        "Ridge Inc,ridge-usa.com": "ridge-usa.com",
        "Ridge GmbH": "name:ridge gmbh",
        "Ridge": "name:ridge",
        "RIDGE Incorporated": "ridge-usa.com",
    },
    "countries": {
        "Ridge,ridge.com,,US": "ridge.com",
        "Ridge,,,UK": "name:ridge|GB",
        "Ridge,,,Reino Unido": "name:ridge|GB",
        "Ridge,,,United States": "ridge.com",
    },
    "storefronts": {
        "Best Buys,amazon.fr/sp?ie=UTF8&seller=A1B2": "shop:amazon.fr/sp?seller=a1b2",
        "Best Buys,www.amazon.fr/s?me=A1B2&marketplaceID=X": "shop:amazon.fr/sp?seller=a1b2",
        "Best Buys,amazon.fr/sp?seller=C3D4": "shop:amazon.fr/sp?seller=c3d4",
        ",https://www.etsy.com/de/shop/FernAndFlax?ref=x": "shop:etsy.com/shop/fernandflax",
        ",fernandflax.etsy.com": "shop:etsy.com/shop/fernandflax",
        "Elm,ebay.de/str/elm,kim@postbox.example": "shop:ebay.de/str/elm",
        "Fir Co,ebay.de/str/fir,kim@fir.example": "fir.example",
        "Ash,https://www.amazon.com/": "name:ash",
    },
    "an unknown marketplace": {
        "Oak,https://mall.example/v/17": "shop:mall.example/v/17",
        "Elm,https://mall.example/v/18?utm_source=x": "shop:mall.example/v/18",
        "Fir,fir.mall.example": "fir.mall.example",
        "Ash,mall.example": "name:ash",
    },
    "one name, two numbered shops": {
        "Oak,mall.example/v/1001": "shop:mall.example/v/1001",
        "Oak,mall.example/v/2002": "shop:mall.example/v/2002",
    },
    "alone on a host that spells out its name": {
        "Fern Wool,bazaar.example/shops/fern-wool": "shop:bazaar.example/shops/fern-wool",
        "Lumi Kahvi Oy,www.lumikahvi.sitemaker.example/menu": "lumikahvi.sitemaker.example",
    },
    "an unknown mail provider": {
        "Oak,,a@postbox.example": "name:oak",
        "Elm,,b@postbox.example": "name:elm",
        ",,c@postbox.example": None,
    },
    "an odd mailbox among free ones": {
        "Oak,,a@gmail.com": "name:oak",
        "Elm,,b@yahoo.com": "name:elm",
        "Fir,,c@postbox.example": "name:fir",
    },
    "one company, typed in several ways": {
        "Fern Wool,shop.fernwool.com/about": "fernwool.com",
        "Fern Wool Ltd,,ann@fernwool.com": "fernwool.com",
        "FW Holdings,fernwool.com": "fernwool.com",
        ",,bo@fernwool.com": "fernwool.com",
    },
    "a company that is on a list of hosts": {
        "Fastmail Pty Ltd,fastmail.com": "fastmail.com",
        "Etsy Inc,https://www.etsy.com/": "etsy.com",
        "Oak,gmail.com": "name:oak",
    },
}


@pytest.mark.parametrize("case", CASES)
def test_who_counts_as_which_company_in_any_order(keys, case):
    rows, expected = list(CASES[case]), list(CASES[case].values())
    assert keys(*rows) == expected
    assert keys(*rows[::-1]) == expected[::-1]


def test_a_hubspot_record_and_typed_text_find_the_same_seller():
    url = "https://www.etsy.com/shop/FernAndFlax"
    seller = Seller.from_company("7", {"name": "Fern", "domain": "etsy.com", "website": url})
    assert (seller.domain, seller.needs_look_up) == (None, False)
    assert keys_for(url) == keys_for(seller.key) == [seller.key]
    assert keys_for("fir.mall.example")[1:] == ["fir.mall.example", "mall.example"]


def test_what_format_1_stored_can_be_found():
    assert keys_in_format_1(Seller("Ridge Co. Ltd", None, country="UK")) == ["name:ridge"]
    assert keys_in_format_1("https://shop.ridge.co.uk/a") == ["ridge.co.uk"]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sampled_from(["", "etsy.com/", "amazon.de/sp?seller=", "a.mall.com/"]), st.text())
def test_a_key_is_its_own_key(start, text):
    key = keys_for(start + text)[-1]
    assert keys_for(key)[-1] == key


def research(name, **more):
    return Research(name=name, facts={}, researched_at=datetime.now(UTC), **more)


@pytest.mark.parametrize(
    ("listed", "found", "same"),
    [
        ("", research("Fern"), True),
        ("site.example", research("Fern"), True),
        ("Fern Wool", research("Fern", owner="Fern Wool Ltd"), True),
        ("Fern", research("Fern", owner="Mill Lane Holdings Ltd"), True),
        ("Mill Lane Holdings", research("Fern", owner="Mill Lane Holdings Ltd"), True),
        ("Old Mill", research("Fern", other_names=["The Old Mill"]), True),
        ("Mueller & Soehne", research("Müller Söhne GmbH"), True),
        ("BMW AG", research("Bayerische Motoren Werke"), True),
        ("Fern LLC", research("Fern, Inc."), True),
        ("Postbox", research("Postbox", owner="Postbox SA", hosts_others=True), True),
        ("Fern GmbH", research("Fern", owner="Fern Inc"), False),
        ("Oak Teas", research("Fern"), False),
        ("Pharmacy One", research("Pharmacy Two"), False),
        ("Shop 1", research("Shop 12"), False),
        ("Mall Flowers", research("Mall", hosts_others=True), False),
        ("", research("Postbox", hosts_others=True), False),
    ],
)
def test_research_counts_only_for_the_company_that_runs_the_site(listed, found, same):
    reason = mismatch_reason(Seller(listed, "site.example"), found)
    assert reason is None if same else f"run by {found.owner or found.name}" in reason


def test_countries_match_however_they_are_written():
    for text in ("UK", "U.K.", "GB", "gbr", "the United Kingdom", "Scotland", "Royaume-Uni"):
        assert same_country(text, "United Kingdom")
    assert same_country("Atlantis", "ATLANTIS")
    for pair in (("UK", "Ukraine"), ("Austria", "Australia"), ("Atlantis", "Narnia")):
        assert not same_country(*pair)


def test_rates_that_are_set_lie_over_the_defaults():
    rates = Rates(usd_per={"GBP": 2, "ARS": 0.001})
    amounts = [rates.to_usd(5000, code) for code in ("GBP", "ARS", "USD", None, "XXX")]
    assert amounts == [10_000, 5, 5000, 5000, None]
    assert rates.to_usd(10_000, "EUR") == 10_939


@pytest.mark.parametrize("url", ["amazon.de/dp/B0123456", "etsy.com/listing/17/mug"])
def test_a_products_page_is_no_storefront(keys, url):
    assert keys(f"Oak,{url},,") == ["name:oak"]
