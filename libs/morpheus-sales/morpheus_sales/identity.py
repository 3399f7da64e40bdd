"""Who a seller is, and the key that its research is stored under."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from typing import Self

from morpheus_sales import names
from morpheus_sales.countries import country_code
from morpheus_sales.domains import Address, label_of, parse_address
from morpheus_sales.facts import Research
from morpheus_sales.storefronts import storefront_id, storefront_url

_NAME, _STOREFRONT = "name:", "shop:"
_FORMAT_1_FORMS = {"bv", "co", "corp", "gmbh", "inc", "limited", "llc", "ltd", "plc", "pty"}


@dataclass(slots=True)
class Seller:
    name: str
    domain: str | None  # of a website of its own
    hubspot_ids: set[str] = field(default_factory=set)
    storefront: str | None = None  # the URL of its page on a host that it shares
    country: str | None = None  # as the user wrote it

    @property
    def key(self) -> str:
        if self.domain:
            return self.domain
        if self.storefront:
            return _STOREFRONT + storefront_id(self.storefront)
        return name_key(self.name, self.country)

    @property
    def needs_look_up(self) -> bool:
        return not (self.domain or self.storefront)

    @classmethod
    def from_company(cls, company_id: str, properties: dict[str, str | None]) -> Self | None:
        name = (properties.get("name") or "").strip()[: names.MAX_NAME_LENGTH]
        given = (parse_address(properties.get(key) or "") for key in ("domain", "website"))
        domain, storefront = locate(name, filter(None, given))
        if not (domain or storefront or names.words(name)):
            return None
        return cls(name, domain, {company_id}, storefront, properties.get("country") or None)


def locate(
    name: str, addresses: Iterable[Address], shared: Container[str] = ()
) -> tuple[str | None, str | None]:
    """A company's own domain or else its storefront, from its addresses, the surest first.

    `shared` holds the domains that other evidence shows not to be this company's.
    """
    own: Address | None = None
    storefront = None
    for address in addresses:
        if own and own.domain != address.domain:
            continue
        if not (address.domain in shared or _is_someone_elses(address, name)):
            # Beside a storefront, an email is as likely to be at a mail provider.
            if not (storefront and address.is_email and not names.alike(name, address.label)):
                own = own or address
        elif _is_own_subdomain(address, name):
            return f"{address.subdomain}.{address.domain}", None
        elif page := storefront_url(address):
            own, storefront = None, storefront or page
    return (own.domain, None) if own else (None, storefront)


def _is_own_subdomain(address: Address, name: str) -> bool:
    if address.is_email or address.is_shared or not address.subdomain:
        return False
    return not address.rest[1:] or names.alike(name, address.subdomain)


def _is_someone_elses(address: Address, name: str) -> bool:
    """Whether the domain is a marketplace's or a mail provider's, rather than this company's."""
    if address.is_shared:
        return bool(storefront_url(address)) or not names.same_core(name, address.label)
    if address.is_free_mail:  # that list holds ordinary companies too
        if address.is_email:
            return not names.same_core(name, address.label)
        return not (address.host.startswith("www.") or names.alike(name, address.label))
    if not name or address.is_email or not (address.rest[1:] or address.subdomain):
        return False
    # `mall.com/shops/oak-teas` and `oakteas.mall.com` name their company, and `mall.com` does not.
    inside = names.contains(f"{address.subdomain} {address.rest}", name)
    return inside and not names.alike(name, address.label)


def name_key(name: str, country: str | None = None) -> str:
    key = _NAME + names.full_name(name)
    where = country and (country_code(country) or " ".join(names.words(country))[:60])
    return f"{key}|{where}" if where else key


def address_in(key: str) -> str:
    """The website or storefront that a key stands for. A name's key has none."""
    return "" if key.startswith(_NAME) else key.removeprefix(_STOREFRONT)


def keys_for(text: str) -> list[str]:
    """Every key that the text could stand for, the narrowest first.

    Only a file shows whether `mall.com/oak` is a storefront or a page of `mall.com`.
    """
    if text.startswith((_NAME, _STOREFRONT)):
        return [text]
    address = parse_address(text)
    if address is None:
        return [name_key(text)]
    if address.is_email:
        return [name_key(text) if address.is_free_mail or address.is_shared else address.domain]
    page = storefront_url(address)
    keys = [_STOREFRONT + storefront_id(page)] if page else []
    if page and address.is_shared:
        return keys
    subdomain = [f"{address.subdomain}.{address.domain}"] if address.subdomain else []
    return [*keys, *subdomain, address.domain]


def address_keys(text: str) -> list[str]:
    """Like `keys_for`, but none for a name or a free-mail address."""
    return [key for key in keys_for(text.strip()) if not key.startswith(_NAME)]


def keys_in_format_1(seller: Seller | str) -> list[str]:
    """Where format 1 may hold a seller, or the seller that a user typed.

    Its name keys had no legal form or country, so what is found there may be a namesake's.
    """
    if isinstance(seller, str):
        address = parse_address(seller)
        seller = Seller(seller, address.domain if address and not address.is_shared else None)
    if seller.domain:
        return [seller.domain]
    return [_NAME + name] if (name := search_name(seller.name)) else []


def search_name(name: str) -> str:
    """A name without its legal form, as format 1 keyed it. It finds sellers, and merges none."""
    words = names.words(name)
    while len(words) > 1 and words[-1] in _FORMAT_1_FORMS:
        words.pop()
    return " ".join(words)[: names.MAX_NAME_LENGTH]


def mismatch_reason(seller: Seller, research: Research) -> str | None:
    """Why the research is not about the company that this row or record names, if it is not."""
    owner = research.owner or research.name
    known_as = [name for name in (owner, research.name, *research.other_names) if name]
    site = seller.domain or seller.storefront or "The website"
    # A name that is only an address says no more than the address does.
    listed = "" if _is_address_of(seller.name, seller.domain) else seller.name
    if research.hosts_others:
        if any(names.same_core(listed, name) for name in known_as):
            return None
        return (
            f"{site} is run by {owner}, and carries other companies' pages or mail."
            " Give the company's name with its own website or storefront."
        )
    if not names.words(listed):
        return None
    similar = [name for name in known_as if names.alike(listed, name)]
    with_forms = [name for name in similar if names.has_legal_form(name)]
    if with_forms:
        if not all(names.forms_conflict(listed, name) for name in with_forms):
            return None
    elif similar or _is_named_in_address(listed, seller):
        return None
    return (
        f"{site} is run by {owner}, not {listed}. Correct the name or the website,"
        " or confirm them with `morpheus correct WEBSITE --owner NAME`."
    )


def namesake_reason(key: str, others: Iterable[str], research: Research) -> str | None:
    """Why the site that a name's look-up found may be a namesake's, if it may be.

    `key` is that name's, and `others` are those of all the names that led to this site.
    """
    name, country = _name_and_country(key)
    rivals = [_name_and_country(other) for other in others]
    based = research.facts.get("country")
    # Where research does not say, names of several countries or forms cannot all be right.
    if found := based and country_code(str(based.value)):
        differs = country not in (None, found)
    else:
        differs = bool(country) and any(theirs not in (None, country) for _, theirs in rivals)
    if not any(map(names.has_legal_form, [research.owner or research.name, *research.other_names])):
        differs |= any(names.forms_conflict(name, theirs) for theirs, _ in rivals)
    if not differs:
        return None
    return "The look-up may have found a namesake of another country or form. Add the website."


def is_key_of(key: str, name: str) -> bool:
    return key.partition("|")[0] == name_key(name)


def _name_and_country(key: str) -> tuple[str, str | None]:
    name, _, country = key.removeprefix(_NAME).partition("|")
    return name, country if country.isupper() else None  # else it is no known country


def _is_address_of(name: str, domain: str | None) -> bool:
    address = parse_address(name)
    return address is not None and address.domain == domain


def _is_named_in_address(name: str, seller: Seller) -> bool:
    if seller.domain:
        return names.alike(name, label_of(seller.domain))
    return names.contains(seller.storefront or "", name)
