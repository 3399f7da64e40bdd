"""Made-up web pages about any company. The same domain always gives the same facts.

A few domains have fixed pages, from samples/pages.toml, on which `evals/` tests research.
"""

import random
import re
import tomllib
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files

from morpheus_sales import names
from morpheus_sales.domains import parse_address
from morpheus_sales.storefronts import storefront_id, storefront_url

LABEL = "[stand-in]"
DIRECTORY = "https://company-directory.example/profiles/"

_GOODS = {
    "apparel": "knitwear and shirts",
    "beauty": "skincare and soap",
    "electronics": "audio gear and chargers",
    "food and drink": "coffee and preserves",
    "home and garden": "furniture and planters",
    "sports and outdoors": "tents and lanterns",
    "toys and hobbies": "toys and puzzles",
}
_COUNTRIES = ("United States", "United Kingdom", "Germany", "Canada", "Australia", "Spain")
_CURRENCY_SIGNS = {"uk": "£", "de": "€", "es": "€", "fr": "€"}  # by a domain's ending
_FILLER = (
    "Our {a} range is finished by hand and comes in {n} colours.",
    "Customers rate the {a} collection highly for its {b} feel and lasting quality.",
    "Sign up to the newsletter for early access to {a} offers and {b} inspiration.",
    "Read the journal for {n} ideas on making a {a} weekend a little more {b}.",
    "Unused {a} items can be returned within {n} days in their original packaging.",
    "We use cookies to give you a {b} visit and to remember your {a} favourites.",
)
_ADJECTIVES = ("classic", "winter", "everyday", "coastal", "modern", "warm", "simple", "bold")


@dataclass(frozen=True)
class Page:
    url: str
    title: str
    text: str
    facts: tuple[str, ...]

    @property
    def short_text(self) -> str:
        return "\n\n".join(filter(None, (self.title + ".", *self.facts)))


def domain_for(name: str) -> str:
    """`Acme Ltd` is at `acme.example`, and its namesake `Acme GmbH` at `acme-gmbh.example`."""
    plain = re.sub(r"( (co|corp|inc|llc|ltd|plc))+$", "", names.full_name(name))
    words = re.findall(r"[a-z0-9]+", plain)
    return f"{'-'.join(words)[:50].strip('-') or 'company'}.example"


def site_at(url: str) -> str | None:
    """Whose page it is: a domain, a subdomain, or a storefront such as `etsy.com/shop/oak`."""
    address = parse_address(url)
    if address is None:
        return None
    is_deep = address.is_shared or re.search(r"\w/\w|\?", address.rest)
    if is_deep and (storefront := storefront_url(address)):
        return storefront_id(storefront)
    return f"{address.subdomain}.{address.domain}".lstrip(".")


def name_for(site: str) -> str:
    label = re.split("[/=]", site)[-1] if "/" in site else site.partition(".")[0]
    return re.sub("[-_]", " ", label).title()


def _page(url: str, title: str, lead: str, *facts: str) -> Page:
    """About 8 KB, as shop pages are: a menu, copy with the facts scattered in it, a footer."""
    rng = random.Random(url)
    site = "/".join(url.split("/")[:3])
    menu = [f"* [{word.title()}]({site}/collections/{word})" for word in _ADJECTIVES]
    paragraphs = []
    for _ in range(20):
        sentences = [
            form.format(a=rng.choice(_ADJECTIVES), b=rng.choice(_ADJECTIVES), n=rng.randint(3, 40))
            for form in rng.sample(_FILLER, 4)
        ]
        paragraphs.append(" ".join(sentences))
    for fact in filter(None, facts):
        paragraphs[rng.randrange(len(paragraphs))] += f" {fact}"
    banner = f"![Banner]({site}/cdn/banner-{rng.getrandbits(64):x}.jpg)"
    lines = [f"# {LABEL} {title}.", lead, *menu, banner, *paragraphs, *menu, f"{LABEL} Made up."]
    return Page(url, f"{LABEL} {title}", "\n\n".join(lines), (lead, *facts))


@cache
def _fixed_sites() -> dict[str, dict[str, Page]]:
    """By domain, then by kind of page. Each site has a `profile`, and may have a `namesake`."""

    def page(url: str, title: str, text: str) -> Page:
        paragraphs = text.strip().split("\n\n")
        lines = [f"# {LABEL} {title}.", *paragraphs, f"Served by a {LABEL}."]
        return Page(url, f"{LABEL} {title}", "\n\n".join(lines), tuple(paragraphs))

    sites = tomllib.loads((files("morpheus_local") / "samples/pages.toml").read_text("utf-8"))
    return {site: {kind: page(**p) for kind, p in pages.items()} for site, pages in sites.items()}


@lru_cache(maxsize=256)
def site_of(domain: str) -> dict[str, Page]:
    """A company's own pages, and its entry in a directory. Some facts are nowhere to be found."""
    if fixed := _fixed_sites().get(domain):
        return {kind: page for kind, page in fixed.items() if kind != "namesake"}
    sign = _CURRENCY_SIGNS.get(domain.partition("/")[0].rpartition(".")[2], "$")
    rng, name, home = random.Random(domain), name_for(domain), f"https://{domain}"
    category = rng.choice(list(_GOODS))
    employees = rng.choice((3, 6, 14, 35, 80, 220, 900)) + rng.randint(0, 3)
    revenue = round(employees * rng.uniform(0.06, 0.25), 1)

    def one_of(yes: str, no: str) -> str:
        return rng.choices((yes, no, ""), (6, 3, 1))[0]

    lead = f"{name} makes and sells {_GOODS[category]} for households and independent shops."
    store = one_of("Add to cart and check out in our online store.", "We have no online store.")
    closed = f"{name} has ceased trading." if rng.random() < 0.06 else ""
    founded = f"We were founded in {rng.randint(1975, 2022)} in a small workshop."
    based = f"The company is headquartered in {rng.choice(_COUNTRIES)}."
    shipping = one_of("We ship worldwide by tracked post.", "We do not ship abroad.")
    markets = one_of("You can also find us on Amazon and Etsy.", "We sell on no marketplace.")
    profile = (
        f"Industry: {category}, according to its filings.",
        f"{name} has {employees} employees.",
        one_of(f"Its annual revenue is about {sign}{revenue} million.", ""),
    )
    listing = _page(DIRECTORY + domain, f"{name} profile", f"Website: {domain}.", *profile)
    if "/" in domain:  # a storefront is one page
        facts = (closed, founded, based, shipping, "You can find us on Amazon and Etsy.")
        return {"home": _page(home, name, lead, *facts), "profile": listing}
    return {
        "home": _page(home, name, lead, store, closed),
        "about": _page(f"{home}/about", f"About {name}", "Our story.", founded, based),
        "shipping": _page(f"{home}/shipping", "Buying from us", "Help.", shipping, markets),
        "profile": listing,
    }


def register_entry(storefront: str, name: str) -> Page:
    """A storefront's address may be only a number, so it takes the name that is searched for."""
    lead = f"The seller at {storefront} trades as {name}, by its own account."
    return _page(f"https://trade-register.example/{storefront}", "Register entry", lead)


def namesake_of(domain: str) -> Page:
    """Another company with the same name, whose facts must never be taken for the seller's."""
    if fixed := _fixed_sites().get(domain, {}).get("namesake"):
        return fixed
    name, label = name_for(domain), domain.partition(".")[0]
    return _page(
        f"https://{label[:50]}-freight.test/company",
        f"{name} Freight",
        f"{name} Freight hauls containers by road.",
        f"{name} has 12000 employees.",
        "We were founded in 1901 in a railway yard.",
    )


def page_at(url: str, domain: str) -> Page:
    for fixed in (page for site in _fixed_sites().values() for page in site.values()):
        if fixed.url == url.rstrip("/"):
            return fixed
    if url.startswith(DIRECTORY):
        return site_of(url.removeprefix(DIRECTORY))["profile"]
    if domain.endswith("-freight.test"):
        return namesake_of(domain.removesuffix("-freight.test") + ".example")
    pages = site_of(domain)
    home = pages.get("home", pages["profile"])
    return next((page for page in pages.values() if page.url == url.rstrip("/")), home)


def articles_on(question: str) -> list[Page]:
    slug = domain_for(question).removesuffix(".example")
    return [
        _page(f"https://{site}.example/{slug}", f"On {question}", f"A made-up article: {question}")
        for site in ("trade-journal", "market-notes", "retail-weekly")
    ]
