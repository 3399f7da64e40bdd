"""Telling a company's own domain from a shared host, by the other rows that stand under it."""

import re
from collections import defaultdict
from collections.abc import Sequence

from morpheus_sales import names
from morpheus_sales.domains import Address, label_of
from morpheus_sales.identity import Seller, locate

type Place = tuple[str | None, str | None]  # a domain and a storefront


def may_be_shared(domain: str, listed_names: set[str]) -> bool:
    return not all(_owns(name, domain) for name in listed_names if name)


def drop_mail_providers(by_email: Sequence[Seller]) -> None:
    """Where most emails are at mail providers, a domain unlike its company's name is one too."""
    at_providers = sum(seller.needs_look_up for seller in by_email)
    if at_providers > 1 and at_providers * 2 > len(by_email):
        for seller in by_email:
            if seller.domain and may_be_shared(seller.domain, {seller.name}):
                seller.domain = None


def split_shared_host(domain: str, listed: Sequence[tuple[Seller, list[Address]]]) -> None:
    """Move the sellers that cannot all own this domain to their own pages on it, or off it."""
    all_names = {seller.name for seller, _ in listed if seller.name}
    owners = {name for name in all_names if _owns(name, domain)}
    places = [locate(seller.name, addresses, {domain}) for seller, addresses in listed]
    longest = max(sorted(all_names), key=len)
    # One name is one company, unless it has several numbered pages, as namesakes on a mall do.
    numbered = {page for _, page in places if page and re.search(r"[/=_-]\w*\d{3}", page)}
    if all(_same(longest, name) for name in all_names) and len(numbered) < 2:
        return
    names_differ = not all(names.alike(longest, name) for name in all_names)
    names_at: dict[Place, set[str]] = defaultdict(set)
    for (seller, _), place in zip(listed, places, strict=True):
        names_at[place].add("".join(names.core_words(seller.name)))
    for (seller, addresses), place in zip(listed, places, strict=True):
        if seller.name in owners or (owners and not seller.name):
            continue
        by_website = any(a.domain == domain and not a.is_email for a in addresses)
        if any(place) and len(names_at[place] - {""}) < 2:  # it has a page to itself
            seller.domain, seller.storefront = place
        elif names_differ and not (by_website and (owners or not seller.name)):
            seller.domain = None  # so its name is looked up


def _same(first: str, second: str) -> bool:
    return names.same_core(first, second) and not names.forms_conflict(first, second)


def _owns(name: str, domain: str) -> bool:
    return names.alike(name, label_of(domain))
