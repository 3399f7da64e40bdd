"""A field's value from what a person types, in a correction, a column or a filter."""

import re

from morpheus_llm.errors import MorpheusError
from morpheus_sales.settings import EnrichmentSettings, ResearchField

MAX_TEXT_LENGTH = 1000
_BOOLEANS = dict.fromkeys(("yes", "y", "true", "1"), True)
_BOOLEANS |= dict.fromkeys(("no", "n", "false", "0"), False)
_SYMBOLS = {"$": "USD", "€": "EUR", "£": "GBP"}
_SCALES = {"": 1, "k": 10**3, "m": 10**6, "mio": 10**6, "million": 10**6, "bn": 10**9, "mrd": 10**9}
_AMOUNT = re.compile(
    r"(?P<before>[$€£]|[a-z]{3})? ?(?P<digits>-?[0-9][0-9., ']{0,24}?) ?"
    r"(?:(?P<scale>million|mio|mrd|k|m|bn)\.?)? ?(?P<after>[$€£]|[a-z]{3})?"
)


def field_named(name: str, settings: EnrichmentSettings) -> ResearchField:
    if name not in (fields := settings.active_fields):
        raise MorpheusError("invalid_input", f"{name} is not a field. Use: {', '.join(fields)}.")
    return fields[name]


def parse_value(
    name: str, text: str, settings: EnrichmentSettings
) -> tuple[bool | float | str, str | None]:
    """The value, and its currency if one is given. Raises if the text does not fit the field."""
    field, text = field_named(name, settings), " ".join(text.split())
    value: bool | float | str | None
    currency = None
    if field.type == "boolean":
        value, wanted = _BOOLEANS.get(text.casefold()), "yes or no"
    elif field.type == "choice":
        value = next((each for each in field.choices if each.casefold() == text.casefold()), None)
        wanted = f"one of {', '.join(field.choices)}"
    elif field.type == "number":
        value, currency = amount_in(text, settings)
        wanted = "one number, such as 1200, 2.5m or 900,000 EUR"
        if not is_money(name):
            wanted = "one number with no currency, such as 1200 or 2.5m"
            value = value if currency in (None, "USD") else None  # it would be converted
    else:
        value = text if 0 < len(text) <= MAX_TEXT_LENGTH else None
        wanted = f"text of up to {MAX_TEXT_LENGTH:,} characters"
    if value is None:
        raise MorpheusError("invalid_input", f"{name} takes {wanted}, not {text[:60]!r}.")
    return value, currency


def is_money(name: str) -> bool:
    return name.endswith("_usd")


def amount_in(text: str, settings: EnrichmentSettings) -> tuple[float | None, str | None]:
    """The number and its currency. The number is None if the text is not clearly one."""
    if not (found := _AMOUNT.fullmatch(text.casefold())):
        return None, None
    unit = found["before"] or found["after"]
    currency = unit and _SYMBOLS.get(unit, unit.upper())
    number = _number(found["digits"], scaled=bool(found["scale"]))
    if number is None or settings.rates.to_usd(1, currency) is None:
        return None, None
    number = round(number * _SCALES[found["scale"] or ""], 6)
    return int(number) if number.is_integer() else number, currency


def _number(digits: str, scaled: bool) -> float | None:
    """In either convention. `1.200` is refused, since it is 1.2 to some and 1200 to others."""
    digits = re.sub("[ ']", "", digits)
    if re.fullmatch(r"-?[1-9][0-9]{0,2}\.[0-9]{3}", digits) and not scaled:
        return None
    if re.fullmatch(r"-?([0-9]+|[1-9][0-9]{0,2}(,[0-9]{3})+)(\.[0-9]+)?", digits):
        return float(digits.replace(",", ""))
    if re.fullmatch(r"-?([0-9]+|[1-9][0-9]{0,2}(\.[0-9]{3})+)(,[0-9]+)?", digits):
        return float(digits.replace(".", "").replace(",", "."))
    return None
