"""The amounts, percentages and dates in a text, to check a model's words against its sources."""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from agentcore.dialler import spelt_numbers

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|(?-i:May)|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?\b(?![:%]|[.,]\d)"
_YEAR = r"(?:,? (?P<year>20\d\d)\b)?"
_DATES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"\b(?P<year>20\d\d)[-/](?P<month>\d\d)[-/](?P<day>\d\d)(?!\d)",
        rf"\b{_DAY}-(?P<month>{_MONTH})(?:-(?P<year>(?:20)?\d\d)\b)?",
        r"\b(?P<day>\d\d?)[/.](?P<either>\d\d?)[/.](?P<year>(?:20)?\d\d)\b",
        r"\b(?:on|by|due|until|since|from|clos(?:es?|ing)) (?P<day>\d\d?)/(?P<either>\d\d?)\b",
        rf"\b{_DAY}(?: of)? (?P<month>{_MONTH}){_YEAR}",
        rf"\b(?P<month>{_MONTH})\.? (?:the )?{_DAY}{_YEAR}",
        rf"\b(?:in|by|until|since|from|of|last|next|early|late|mid)[ -](?P<month>{_MONTH}){_YEAR}",
        rf"\b(?P<month>{_MONTH}) (?P<year>20\d\d)\b",
        r"\b(?:on|by|until|since) the (?P<day>[0-3]?\d)(?:st|nd|rd|th)(?= ?(?:$|[.,;)]|at |to ))",
    )
]
_SCALES = {"hundred": 2, "k": 3, "thousand": 3, "grand": 3, "m": 6, "million": 6, "bn": 9}
_SCALES |= {"billion": 9, "lakh": 5, "crore": 7}
_SIGNS = {"£": "GBP", "pound": "GBP", "€": "EUR", "euro": "EUR", "₹": "INR", "¥": "JPY CNY"}
_SIGNS |= dict.fromkeys(("$", "dollar"), "USD CAD AUD NZD SGD HKD MXN BRL ARS CLP COP TWD")
_CODE = f"(?-i:{'|'.join(' '.join(_SIGNS.values()).split())}|CHF|SEK|NOK|DKK|PLN|ZAR)"
_GROUPED = (
    r"\d{1,3}(?:['\u2019\u00a0\u202f]\d{3}| 000){1,4}(?!\d)"
    rf"|\d{{1,3}}(?: \d{{3}}){{1,4}}(?= ?(?:[£€$](?!\d)|{_CODE}\b))"  # else it may be a phone
)
_RANGE = re.compile(
    r"(?<![\w.,])(\d{1,3})(?:[-\u2013]| to )[£€$]?(\d{1,3})( ?(?:%|percent|[km]\b))"
)
_NUMBER = re.compile(
    rf"(?:(?P<before>[£€$₹¥]|\b{_CODE}) ?|(?<![\w.]))"
    rf"(?P<digits>{_GROUPED}|\d{{1,15}}(?:[.,]\d{{1,6}}){{0,5}}|{spelt_numbers.PATTERN})"
    rf"(?: ?(?P<scale>{'|'.join(_SCALES)})\b)?"
    rf"(?: ?(?:(?P<percent>%|per ?cent)|(?P<after>[£€$](?!\d)|{_CODE}\b|pound|euro|dollar)))?",
    re.IGNORECASE,
)


_MONEY = (
    r"(?:amount|budget|pric|cost|fee|pa(?:y|id)|spen[dt]|worth|value|quot|offer|agree|discount"
    r"|invoic|charg|revenue|turnover|sales\b|deal|contract)\w*"
)
_MONEY_BEFORE = re.compile(rf'\b{_MONEY}(?:(?![.!?] )[^;"])*$', re.IGNORECASE)
# Any other word after a number says what it counts.
_NO_UNIT_AFTER = re.compile(
    rf"(?! ?-?[^\W\d])| (?:(?P<money>{_MONEY})|an?|and|or|but|not|to|for|per|in|on|at|by|is|was"
    r"|with|if|so|then|from|this|next|last|each|plus|instead|total|max|\w+ly)\b",
    re.IGNORECASE,
)


class Day(NamedTuple):
    """0 stands for a part that was not said."""

    year: int
    month: int
    day: int

    def agrees_with(self, source: "Day") -> bool:
        same_year = not (self.year and source.year) or self.year == source.year
        return same_year and self.month in (0, source.month) and self.day in (0, source.day)


class Number(NamedTuple):
    value: Decimal
    margin: Decimal  # how far it may have been rounded, as 12.5k is from 12,480
    percent: bool
    currencies: frozenset[str]  # those that its sign can mean
    reads_as_money: bool  # even without a sign, as "a budget of 4500" does

    @property
    def is_claim(self) -> bool:
        """A small bare number is a count or a time of day."""
        return bool(self.percent or self.currencies or self.value >= 1000)

    def agrees_with(self, source: "Number") -> bool:
        mine, theirs = self.currencies, source.currencies
        same_money = bool(mine & theirs) if theirs else source.reads_as_money
        close = abs(self.value - source.value) <= self.margin
        return close and self.percent == source.percent and (same_money or not mine)


@dataclass
class Figures:
    dates: list[set[Day]] = field(default_factory=list)  # each with its possible readings
    numbers: list[Number] = field(default_factory=list)

    def support(self, line: str) -> bool:
        """Whether every amount, percentage and date in the line is among these."""
        said, days = figures_in(line), set().union(*self.dates)
        years = {day.year for day in days}
        return all(
            any(reading.agrees_with(day) for reading in readings for day in days)
            for readings in said.dates
        ) and all(
            any(map(number.agrees_with, self.numbers))
            or (number.value in years and not number.currencies)
            for number in said.numbers
            if number.is_claim
        )


def figures_in(text: str) -> Figures:
    found = Figures()
    for pattern in _DATES:
        found.dates += [_readings(match.groupdict()) for match in pattern.finditer(text)]
        text = pattern.sub(" ; ", text)
    found.numbers = [_number(match) for match in _NUMBER.finditer(_RANGE.sub(_both_ends, text))]
    return found


def _both_ends(span: re.Match[str]) -> str:
    """10-15% is from 10% to 15%."""
    low, high, unit = span.groups()
    return low + unit + span[0].removeprefix(low) if int(low) < int(high) else span[0]


def _readings(parts: dict[str, str | None]) -> set[Day]:
    year, day = int(parts.get("year") or 0), int(parts.get("day") or 0)
    year += 2000 if 0 < year < 100 else 0
    if either := parts.get("either"):
        return {Day(year, int(either), day), Day(year, day, int(either))}
    if not (month := parts.get("month")):
        return {Day(year, 0, day)}
    number = int(month) if month.isdecimal() else _MONTHS.find(month[:3].casefold()) // 4 + 1
    return {Day(year, number, day)}


def _number(match: re.Match[str]) -> Number:
    digits, scale = match["digits"].casefold(), _SCALES.get((match["scale"] or "").casefold(), 0)
    if digits[0].isdecimal():
        # A separator before three digits groups thousands. India also groups by twos.
        grouped = re.sub(r"[^\d.,]|,(?=\d\d,)|(?<!^0)[.,](?=\d{3}(?!\d))", "", digits)
        whole, fraction = re.findall(r"^(.+?)(?:[.,](\d+))?$", grouped)[0]
        value = Decimal(f"{re.sub('[.,]', '', whole)}.{fraction}")
    else:
        fraction, value = "", spelt_numbers.value_of(digits)
    value, last_place = value.scaleb(scale), Decimal(1).scaleb(scale - len(fraction))
    sign = match["before"] or match["after"] or ""
    return Number(
        value,
        min(last_place / 2, value / 50),
        bool(match["percent"]),
        frozenset(_SIGNS.get(sign.lower(), sign).split()),
        value >= 100 and _reads_as_money(match),
    )


def _reads_as_money(number: re.Match[str]) -> bool:
    text, (start, end) = number.string, number.span()
    if not (after := _NO_UNIT_AFTER.match(text, end)):
        return False
    before = _MONEY_BEFORE.search(text, max(start - 40, 0), start)
    return bool(number["scale"] or after["money"] or before)
