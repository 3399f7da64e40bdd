"""Which results a person wants to see."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from morpheus_llm.errors import MorpheusError
from morpheus_sales.countries import country_code
from morpheus_sales.results.result import SKIPPED, Result
from morpheus_sales.scoring import meets
from morpheus_sales.sellers import indexes
from morpheus_sales.settings import Condition, EnrichmentSettings
from morpheus_sales.values import amount_in, field_named, parse_value

type Test = Callable[[Result], bool]


@dataclass(frozen=True)
class Filter:
    tier: str | None = None
    tests: tuple[Test, ...] = ()
    skipped: bool = False  # it asks for the rows that have no seller

    @classmethod
    def of(
        cls,
        settings: EnrichmentSettings,
        tier: str | None = None,
        where: Sequence[str] = (),
        header: Sequence[str] = (),
    ) -> Self:
        """Each of `where` is `FIELD=VALUE`, `FIELD>=NUMBER` or `FIELD<=NUMBER`.

        `status`, and a heading in `header`, also serve as a field.
        """
        groups = {group.casefold(): group for group in indexes.groups(settings)}
        if tier and tier.casefold() not in groups:
            message = f"{tier} is not a tier. Use: {', '.join(groups.values())}."
            raise MorpheusError("invalid_input", message)
        tests = tuple(_test(text, settings, header) for text in where)
        skipped = any("".join(text.split()).casefold() == f"status={SKIPPED}" for text in where)
        return cls(groups[tier.casefold()] if tier else None, tests, skipped)

    def passes(self, result: Result) -> bool:
        group = result.score.tier if result.score else result.status
        return self.tier in (None, group) and all(test(result) for test in self.tests)


def _test(text: str, settings: EnrichmentSettings, header: Sequence[str]) -> Test:
    if not (parts := re.fullmatch(r"([^=]+?)([<>]?=)(.*)", text, re.DOTALL)):
        raise MorpheusError("invalid_input", f"Write {text!r} as FIELD=VALUE.")
    name, sign, wanted = (part.strip() for part in parts.groups())
    if name not in settings.active_fields:
        if heading := next((each for each in header if each.strip() == name), None):
            return _column_test(heading, sign, wanted, settings)
        if name == "status" and sign == "=":
            return lambda result: result.status == wanted.casefold()
    field_named(name, settings)
    if not wanted:
        return lambda result: result.value(name) is None
    value, currency = parse_value(name, wanted, settings)
    if not isinstance(value, bool | str):
        usd = settings.rates.to_usd(value, currency)
        condition = Condition(min=None if sign == "<=" else usd, max=None if sign == ">=" else usd)
    elif sign == "=":
        condition = Condition(any_of=(value,))
    else:
        raise MorpheusError("invalid_input", f"{name} is not a number, so it takes = only.")
    return lambda result: meets(name, result.value(name), condition)


def _column_test(heading: str, sign: str, wanted: str, settings: EnrichmentSettings) -> Test:
    def cell(row: Result) -> str:
        return row.columns.get(heading, "").strip()

    def plain(text: str) -> str:
        return ("country" in heading.casefold() and country_code(text)) or text.casefold()

    if sign == "=":
        return lambda row: plain(cell(row)) == plain(wanted)
    if (bound := amount_in(wanted, settings)[0]) is None:
        raise MorpheusError("invalid_input", f"Give a number after {heading}{sign}.")
    condition = Condition(min=bound) if sign == ">=" else Condition(max=bound)
    return lambda row: meets(heading, amount_in(cell(row), settings)[0], condition)
