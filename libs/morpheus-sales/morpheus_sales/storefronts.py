"""A seller's own page on a host that it shares with others, such as a marketplace."""

import re
from urllib.parse import parse_qsl, urlencode, urlsplit

from morpheus_sales.domains import Address, parse_address

MAX_LENGTH = 500
# One that is missing here only keeps two links to one storefront apart.
_TRACKING = re.compile(r"utm_.*|_.*|ref_?|ref_?src|.*clid|igsh.*|mibextid|spm|hl|lang|locale|ie")
_LANGUAGE = re.compile(r"/[a-z]{2}([-_][a-z]{2})?", re.IGNORECASE)
_ETSY_SHOP = re.compile(r"/shop/([\w-]+)", re.IGNORECASE)
_EBAY_SHOP = re.compile(r"/(str|usr)/[^/]+", re.IGNORECASE)
_PRODUCT = re.compile(r"(?<!/shop)(?<!/str)(?<!/usr)/(dp|gp/product|listing|itm)/")


def storefront_url(address: Address) -> str | None:
    """One URL for the ways that a storefront is linked to. None for the host's own front page."""
    if address.is_email or address.is_short_link:
        return None
    parts = urlsplit(f"//host{address.rest}")
    path = re.sub(r"/ref=.*", "", parts.path).rstrip("/")
    query = [(key, value) for key, value in parse_qsl(parts.query) if not _TRACKING.fullmatch(key)]
    host = address.host
    if address.label == "amazon":
        if ids := [value for key, value in query if key.lower() in ("seller", "me", "sellerid")]:
            host, path, query = f"www.{address.domain}", "/sp", [("seller", ids[0].upper())]
    elif address.label == "etsy":
        if shop := (found[1] if (found := _ETSY_SHOP.search(path)) else address.subdomain):
            host, path, query = "www.etsy.com", f"/shop/{shop}", []
    elif address.label == "ebay" and (found := _EBAY_SHOP.match(path)):
        path, query = found[0], []
    if address.label in ("amazon", "etsy", "ebay") and _PRODUCT.search(path):
        return None  # many can sell one product
    route = f"#{parts.fragment}" if parts.fragment.startswith(("/", "!")) else ""
    if not (query or route or address.subdomain) and (not path or _LANGUAGE.fullmatch(path)):
        return None
    url = f"https://{host}{path}{'?' if query else ''}{urlencode(sorted(query))}{route}"
    return url if len(url) <= MAX_LENGTH and not re.search(r'[\s"<>]', url) else None


def storefront_id(url: str) -> str:
    """A storefront's URL without what may vary: `etsy.com/shop/oakandember`."""
    address = parse_address(url)
    if address is None:
        return url.lower()
    host = f"{address.subdomain}.{address.domain}".lstrip(".")
    return f"{host}{address.rest}".lower()
