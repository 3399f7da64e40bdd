import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from morpheus_sales.domains import company_domain
from morpheus_sales.identity import name_key


@pytest.mark.parametrize(
    ("text", "domain"),
    [
        ("https://www.Acme.co.uk:443/about?x=a@b.com#top", "acme.co.uk"),
        (" shop.acme.com. ", "acme.com"),
        ("mailto:ada@mail.acme.com", "acme.com"),
        ("Ada Lovelace <ada+crm@acme.com>", "acme.com"),
        ("https://münchen.de", "xn--mnchen-3ya.de"),
        ("acme.myshopify.com/products/1", "acme.myshopify.com"),
        ("www.acme.squarespace.com", "acme.squarespace.com"),
        ("acme.example", "acme.example"),
    ],
)
def test_an_address_reduces_to_the_companys_domain(text, domain):
    assert company_domain(text) == domain


@pytest.mark.parametrize(
    "text",
    [
        *("ada@gmail.com", "ada@yahoo.co.uk", "gmail.com", "x@marketplace.amazon.de"),
        *("etsy.com/shop/acme", "acme.etsy.com", "https://www.ebay.co.uk/str/acme"),
        *("https://uk.linkedin.com/company/acme", "sites.google.com/view/acme"),
        *("myshopify.com", "www.squarespace.com", "co.uk", "192.0.2.1", "localhost"),
        *("", "n/a", "Acme Ltd", "report.xlsx", "javascript:alert(1)"),
    ],
)
def test_what_identifies_no_company(text):
    assert company_domain(text) is None


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(max_size=30), st.sampled_from(["", ".com", ".co.uk", ".weebly.com"]))
def test_a_domain_is_its_own_domain(text, suffix):
    domain = company_domain(text + suffix)
    assert domain is None or (domain.isascii() and company_domain(domain) == domain)


def test_names_match_however_they_are_typed():
    assert name_key("Café  Olmo & Sons, Ltd.") == name_key("cafe olmo and sons limited")
    assert name_key("Acme") != name_key("Acme Freight")
    assert name_key("東京商事") != name_key("大阪商事")
