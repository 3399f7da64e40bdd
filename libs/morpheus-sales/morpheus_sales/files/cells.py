"""What a cell says, without what people and programs put around it."""

import html
import re
import unicodedata

from morpheus_sales.domains import Address, parse_address

_NOTHING = re.compile(
    r"[\W_]*|#?n\.?/?a\.?|nan|none|null|nil|tb[cd]|unknown|\(?(blank|no value)\)?|\\N"
    r"|#[\u00a1\u00bf]?[\w/]+[!?]|#n/?[dv]",  # a formula's error, in any language
    re.IGNORECASE,
)
_LIST_ITEM = re.compile(r"[^\s,;|\"]+")
_HTML_TAG = re.compile(r"</?(a|b|br|div|em|i|p|span|strong|td)( [^<>@]*)?/?>")
_HTML_ENTITY = re.compile(r"&#?\w+;")
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f\u200b\u200e\u200f\ufeff]")
_ENDS_LIKE_A_HOST = re.compile(r"/|\.(?![A-Z][a-z]+$)[^.]+$")


def is_blank(cell: str) -> bool:
    return bool(_NOTHING.fullmatch(cell.strip()))


def clean(cell: str) -> str:
    if not cell.isprintable():
        cell = _INVISIBLE.sub("", cell)
    if "<" in cell or ";" in cell:  # copied from a web page's source
        cell = _HTML_ENTITY.sub(lambda entity: html.unescape(entity[0]), _HTML_TAG.sub(" ", cell))
    text = unicodedata.normalize("NFC", " ".join(cell.split()))
    if text.startswith('="') and text.endswith('"'):  # how a CSV keeps Excel from changing a cell
        text = text[2:-1]
    return "" if _NOTHING.fullmatch(text) else text


def addresses_in(cell: str) -> list[Address]:
    """A cell may hold several, with a remark, or as a link in Markdown, HTML or a formula."""
    if not cell.isprintable():
        cell = _INVISIBLE.sub("", cell)
    parts = _LIST_ITEM.findall(cell.replace("](", " "), 0, 2000)
    return [address for part in parts if (address := parse_address(part.strip("()[]")))]


def address_as_name(text: str) -> Address | None:
    """`Acme.com` is an address, and `Mr.Coffee` is not."""
    return parse_address(text) if "." in text and _ENDS_LIKE_A_HOST.search(text) else None
