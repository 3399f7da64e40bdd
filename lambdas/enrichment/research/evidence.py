"""Code's check on what the model claims: the right company, a real page, a real quote."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from datetime import date
from functools import cache

from pydantic import BaseModel, Field

from enrichment.research.amounts import NUMBER, quoted_currency, quoted_number
from morpheus_sales import names
from morpheus_sales.domains import Address, label_of, parse_address
from morpheus_sales.facts import Fact
from morpheus_sales.identity import Seller
from morpheus_sales.settings import ResearchField
from morpheus_sales.storefronts import storefront_id, storefront_url
from morpheus_sales.values import is_money

_QUOTE_LENGTHS = range(6, 601)


class Claim(BaseModel):
    field: str
    value: str = Field(description="Plain digits for a number; true or false for a boolean")
    url: str = Field(description="The page that says so")
    quote: str = Field(description="The words that say so, copied exactly from one passage")
    currency: str | None = Field(None, description="ISO code. Never convert money")


def is_about(url: str, text: str, seller: Seller) -> bool:
    """A name is never enough, since names are shared: the page must be the seller's or cite it."""
    page = parse_address(url)
    if page is None:
        return False
    if domain := seller.domain:
        if f".{page.host}".endswith(f".{domain}"):
            return True
        label = page.label
        if names.same_core(label, seller.name) or names.same_core(label, label_of(domain)):
            return False  # a namesake's own site, which may well say "not to be confused with"
        cited = rf"(?<![\w-]){re.escape(domain)}(?![\w-]|\.[a-z])"
        return bool(re.search(cited, f"{url} {text}".lower()))
    shop = parse_address(seller.storefront or "")
    if shop is None:
        return False
    wanted = storefront_id(seller.storefront or "")
    if page.label == shop.label:  # the host's other pages link to many sellers
        return _is_within(page, wanted)
    links = re.findall(rf"(?<![\w.-])[\w.-]*{re.escape(shop.domain)}[^\s\"<>()\[\]]*", text)
    return any(_is_within(parse_address(link.rstrip(".,;:")), wanted) for link in links)


def _is_within(address: Address | None, storefront: str) -> bool:
    url = address and storefront_url(address)
    return bool(url and re.match(rf"{re.escape(storefront)}($|[/?&])", storefront_id(url)))


def without_host_figures(claims: Iterable[Claim], storefront: str) -> list[Claim]:
    """A storefront's page also holds its host's boasts: "Etsy has 2,400 employees"."""
    shop = parse_address(storefront)
    host = re.compile(rf"\b{re.escape(shop.label if shop else storefront)}\b", re.IGNORECASE)
    return [c for c in claims if not (re.fullmatch(NUMBER, c.value) and host.search(c.quote))]


def names_on_pages(company_names: Iterable[str], pages: Mapping[str, str]) -> list[str]:
    """Those of the names that a page holds. A model may echo the name that it was given."""
    text = " ".join(names.words(" ".join(pages.values())))
    cores = {name: " ".join(names.core_words(name)) for name in company_names}
    text = re.sub(r" (?:(?:and|co|the) )+", " ", f" {text} ")
    return [name for name, core in cores.items() if core and core in text]


def verified_facts(
    claims: Iterable[Claim],
    pages: Mapping[str, str],
    fields: Mapping[str, ResearchField],
    today: date,
) -> dict[str, Fact]:
    """The first claim for each field that its page bears out."""
    facts: dict[str, Fact] = {}
    urls = {url.rstrip("/"): url for url in pages}
    words_on = cache(lambda url: _comparable(pages[url]))
    for claim in claims:
        url = urls.get(claim.url.strip().rstrip("/"))
        if claim.field in facts or claim.field not in fields or url is None:
            continue
        if not _has_quote(words_on(url), claim.quote):
            continue
        quote, currency = " ".join(claim.quote.split()), None
        value = _claimed_value(claim, fields[claim.field])
        if is_money(claim.field) and type(value) in (int, float):
            currency = quoted_currency(float(value or 0), claim.currency or "", quote)
            value = value if currency else None
        if value is not None:
            facts[claim.field] = Fact(
                value=value, url=url, quote=quote, date=today, currency=currency
            )
    return facts


def _comparable(text: str) -> str:
    """Models change case, quote marks and spacing as they copy."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(re.findall(rf"{NUMBER}|[^\W\d_]+|[$£¥₹₩₺₪€]", folded))


def _has_quote(page_words: str, quote: str) -> bool:
    words = _comparable(quote)
    # Whole words, so that "200 staff" is not found in "1,200 staff".
    whole = rf"(?<![a-z0-9.,]){re.escape(words)}(?![a-z0-9.,])"
    long_enough = len(words) in _QUOTE_LENGTHS and len(quote) < 2 * _QUOTE_LENGTHS.stop
    return long_enough and bool(re.search(whole, page_words))


def _claimed_value(claim: Claim, field: ResearchField) -> bool | int | float | str | None:
    text = " ".join(claim.value.split())
    if field.type == "boolean":
        return {"true": True, "yes": True, "false": False, "no": False}.get(text.lower())
    if field.type == "choice":
        return {choice.casefold(): choice for choice in field.choices}.get(text.casefold())
    if field.type == "number":
        return quoted_number(text, claim.quote)
    return text[:500] if text.lower() not in ("", "unknown", "n/a", "none", "null") else None
