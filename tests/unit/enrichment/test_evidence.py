from datetime import date

import pytest

from enrichment.research import passages
from enrichment.research.evidence import Claim, is_about, verified_facts
from enrichment.research.pace import Pace
from morpheus_llm.errors import MorpheusError
from morpheus_sales.identity import Seller
from morpheus_sales.settings import EnrichmentSettings

URL = "https://acme.com/about"
PAGE = (
    "We\u2019re a **team** of 1,200 staff.\nSales reached $12.5 million. 3 400 000 USD in 2025."
    " 従業員数は45名です. A turnover of $2-5M."
    " Umsatz 1,5 Mio. USD, or exactly 1.234.567,50 dollars."
)


def kept(field, value, quote, url=URL):
    claim = Claim(field=field, value=value, url=url, quote=quote)
    facts = verified_facts([claim], {URL: PAGE}, EnrichmentSettings().fields, date(2027, 1, 2))
    return facts[field].value if facts else None


@pytest.mark.parametrize(
    ("field", "value", "quote", "expected"),
    [
        ("employees", "1,200", "we're a team of 1,200 staff", 1200),
        ("employees", "45", "従業員数は45名", 45),
        ("annual_revenue_usd", "12500000", "Sales reached $12.5 million", 12_500_000),
        ("annual_revenue_usd", "3400000", "3 400 000 USD in 2025", 3_400_000),
        ("category", "Apparel", "Sales reached", "apparel"),
        ("employees", "200", "200 staff", None),
        ("employees", "45000", "従業員数は45名", None),
        ("employees", "1200000", "a team of 1,200 staff", None),
        ("annual_revenue_usd", "125000000", "Sales reached $12.5 million", None),
        ("annual_revenue_usd", "2000000", "turnover of $2-5M", 2_000_000),
        ("annual_revenue_usd", "1500000", "Umsatz 1,5 Mio. USD", 1_500_000),
        ("annual_revenue_usd", "1234567.5", "exactly 1.234.567,50 dollars", 1_234_567.5),
        ("employees", "50", "a team of 50 staff", None),
        ("employees", "120", "a team of 1,200 staff", None),
        ("employees", "nan", "a team of 1,200 staff", None),
        ("sells_online", "maybe", "Sales reached", None),
        ("category", "cars", "Sales reached", None),
        ("country", "unknown", "Sales reached", None),
        ("country", "Spain", "a", None),
        ("country", "Spain", "........", None),
        ("password", "x", "Sales reached", None),
    ],
)
def test_a_value_needs_a_quote_that_the_page_holds(field, value, quote, expected):
    assert kept(field, value, quote) == expected


def test_the_page_must_have_been_retrieved():
    assert kept("employees", "1200", "1,200 staff", URL + "/") == 1200
    assert kept("employees", "1200", "1,200 staff", "https://acme.com/team") is None


@pytest.mark.parametrize(
    ("url", "text", "about"),
    [
        ("https://shop.acme.com/x", "", True),
        ("https://linkedin.com/company/acme", "Website: www.acme.com.", True),
        ("https://news.com/1", "Acme has 9,000 staff", False),
        ("https://news.com/1", "See acme.com.au, or big-acme.com", False),
        ("https://acme.de", "We are not acme.com", False),
        ("https://acme.com.evil.com", "", False),
    ],
)
def test_a_name_alone_does_not_make_a_page_the_sellers(url, text, about):
    assert is_about(url, text, Seller("Acme", "acme.com")) is about


@pytest.mark.parametrize(
    ("url", "text", "about"),
    [
        ("https://www.etsy.com/uk/shop/Fern?section=2", "", True),
        ("https://fern.com", "[Our shop](https://www.etsy.com/shop/Fern?ref=x).", True),
        ("https://www.etsy.com/shop/FernTwo", "", False),
        ("https://www.etsy.com/market/wool", "https://www.etsy.com/shop/Fern", False),
        ("https://news.com/1", "Fern sells on etsy.com, as does etsy.com/shop/FernTwo", False),
    ],
)
def test_evidence_is_tied_to_a_storefront_and_not_to_its_host(url, text, about):
    seller = Seller("Fern", None, storefront="https://www.etsy.com/shop/Fern")
    assert is_about(url, text, seller) is about


@pytest.mark.parametrize(
    ("quote", "value", "claimed", "currency"),
    [
        ("turnover of £4.2m", 4_200_000, "GBP", "GBP"),
        ("turnover of £4.2m", 4_200_000, "", "GBP"),
        ("turnover of £4.2m", 4_200_000, "USD", None),
        ("Umsatz von 3,5 Mio. €", 3_500_000, "EUR", "EUR"),
        ("2 millions d'euros", 2_000_000, "eur", "EUR"),
        ("Revenue (EUR): 900,000", 900_000, "EUR", "EUR"),
        ("€5 million ($5.4 million)", 5_000_000, "USD", None),
        ("€5 million ($5.4 million)", 5_400_000, "USD", "USD"),
        ("sales of $2-5M ARR", 5_000_000, "", "USD"),
        ("sales of $3 million", 3_000_000, "CAD", "CAD"),
        ("sales of A$3 million", 3_000_000, "USD", None),
        ("sales of $3 million CAD", 3_000_000, "USD", None),
        ("sales of CAD $3 million", 3_000_000, "USD", None),
        ("sales of KES 80 million", 80_000_000, "KES", "KES"),
        ("売上高は12億円です", 1_200_000_000, "JPY", "JPY"),
        ("turnover of ₹25 crore", 250_000_000, "INR", "INR"),
        ("sales of 3 million", 3_000_000, "USD", None),
        ("3 million units at $20", 3_000_000, "USD", None),
    ],
)
def test_money_needs_a_quote_that_bears_out_its_currency(quote, value, claimed, currency):
    assert revenue(quote, quote, value, claimed) == (currency and (value, currency))


def test_a_currency_sign_cannot_be_swapped_in_a_quote():
    assert revenue("sales of ¥90 million", "sales of $90 million", 90_000_000, "USD") is None


def revenue(page, quote, value, currency):
    field = "annual_revenue_usd"
    claim = Claim(field=field, value=str(value), url=URL, quote=quote, currency=currency)
    facts = verified_facts([claim], {URL: page}, EnrichmentSettings().fields, date(2027, 1, 2))
    return (facts[field].value, facts[field].currency) if facts else None


def test_trimming_keeps_what_bears_on_a_field_and_then_what_has_figures():
    filler = "\n".join(f"Lovely {'very ' * n}soft jumpers for chilly evenings." for n in range(60))
    page = f"{filler}\nHeadcount\n\n[85](https://acme.com/jobs) at the end of last spring.\n"
    page += f"Wir beschäftigen derzeit 85 Mitarbeiter.\n{filler}"
    found = passages.split(URL, passages.readable(page))
    chosen = [passage.text for passage in passages.choose(found, ["staff, headcount"], 300)]
    assert chosen[0] == "Headcount 85 at the end of last spring."
    assert "Wir beschäftigen derzeit 85 Mitarbeiter." in chosen
    assert sum(map(len, chosen)) <= 300


def test_no_minute_holds_more_calls_than_the_rate(monkeypatch):
    monkeypatch.setattr("time.monotonic", lambda: 0)
    pace = Pace(per_minute=50)
    waits = [pace.reserve(1, longest_wait=100) for _ in range(60)]
    assert sum(wait <= 60 for wait in waits) == 50
    with pytest.raises(MorpheusError, match="Tavily's rate"):
        pace.reserve(1, longest_wait=10)
