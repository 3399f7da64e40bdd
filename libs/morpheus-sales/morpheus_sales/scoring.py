"""From facts to a score, with a reason for each criterion. No model takes part."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from morpheus_sales.countries import same_country
from morpheus_sales.facts import Fact
from morpheus_sales.scores import SellerScore
from morpheus_sales.settings import Condition, EnrichmentSettings

UNRATED, DISQUALIFIED = "unrated", "disqualified"
_KINDS = {"boolean": (bool,), "number": (int, float), "text": (str,), "choice": (str,)}


def usable_facts(facts: Mapping[str, Fact], settings: EnrichmentSettings) -> dict[str, Fact]:
    """The facts that still fit a field: one may have been dropped, or changed type, since."""
    return {
        name: facts[name]
        for name, field in settings.active_fields.items()
        if name in facts and type(facts[name].value) in _KINDS[field.type]
    }


def value_of(fact: Fact, settings: EnrichmentSettings) -> bool | float | str | None:
    """The value that counts, with money in US dollars. None if its currency has no rate."""
    if isinstance(fact.value, bool | str):
        return fact.value
    return settings.rates.to_usd(fact.value, fact.currency)


def text_of(fact: Fact, settings: EnrichmentSettings) -> str:
    """A value in words. A converted amount states the day of its rate."""
    if fact.currency in (None, "USD"):
        return fact.text
    if (usd := value_of(fact, settings)) is None:
        return f"{fact.text}, which has no rate in enrichment.rates"
    return f"{fact.text}, or ${usd:,} at the rate of {settings.rates.as_of}"


class Verdict(BaseModel):
    """How a seller did on one criterion, or a disqualifier that it met."""

    label: str
    field: str
    text: str | None  # its value, in words
    wanted: str
    points: int
    weight: int
    state: Literal["met", "unmet", "unknown"]
    disqualifies: bool = False

    @property
    def reason(self) -> str:
        if self.disqualifies:
            return f"Disqualified: {self.label} is {self.text}"
        if self.state == "unknown":
            return f"{self.label}: {self.text or 'unknown'}, so its {self.weight} are not proven"
        return f"{self.label}: {self.text} (wanted {self.wanted}), {self.points} of {self.weight}"


def verdicts(facts: Mapping[str, Fact], settings: EnrichmentSettings) -> list[Verdict]:
    """The disqualifiers that are met, then each criterion."""
    facts = usable_facts(facts, settings)
    values = {field: value_of(fact, settings) for field, fact in facts.items()}

    def verdict(field: str, wanted: str, weight: int, met: bool, veto: bool = False) -> Verdict:
        return Verdict(
            label=field.replace("_", " "),
            field=field,
            text=text_of(facts[field], settings) if field in facts else None,
            wanted=wanted,
            points=weight if met else 0,
            weight=weight,
            state="met" if met else "unknown" if values.get(field) is None else "unmet",
            disqualifies=veto,
        )

    return [
        verdict(field, f"not {_wanted(condition)}", 0, met=False, veto=True)
        for field, condition in settings.disqualifiers.items()
        if meets(field, values.get(field), condition)
    ] + [
        verdict(field, _wanted(rule), rule.weight, meets(field, values.get(field), rule))
        for field, rule in settings.active_rubric.items()
    ]


def score(
    key: str, name: str, facts: Mapping[str, Fact], at: datetime, settings: EnrichmentSettings
) -> SellerScore:
    """Points proven out of all points. Sites do not say what they lack, so unknown earns none."""
    judged = verdicts(facts, settings)
    earned, total = sum(each.points for each in judged), sum(each.weight for each in judged)
    unknown = sum(each.weight for each in judged if each.state == "unknown")
    proven, possible = round(100 * earned / total), round(100 * (earned + unknown) / total)
    coverage = (total - unknown) / total
    if any(each.disqualifies for each in judged):
        proven, possible, tier = 0, 0, DISQUALIFIED
    elif not coverage or coverage < settings.min_coverage:
        tier = UNRATED
    else:
        tier = max((lowest, tier) for tier, lowest in settings.tiers.items() if lowest <= proven)[1]
    return SellerScore(
        domain=key,
        name=name,
        score=proven,
        possible=possible,
        tier=tier,
        coverage=round(coverage, 2),
        researched_at=at,
        reasons=[each.reason for each in judged],
    )


def meets(field: str, value: bool | float | str | None, condition: Condition) -> bool:
    if value is None:
        return False
    if isinstance(value, bool | str):
        text, wanted = str(value).casefold(), [str(each).casefold() for each in condition.any_of]
        # Only for a country: in a field of US states, CA is not Canada.
        return text in wanted or ("country" in field and any(same_country(text, w) for w in wanted))
    too_low = condition.min is not None and value < condition.min
    too_high = condition.max is not None and value > condition.max
    return not (too_low or too_high)


def _wanted(condition: Condition) -> str:
    words: dict[bool | str, str] = {True: "yes", False: "no"}
    if condition.any_of:
        return " or ".join(words.get(value, str(value)) for value in condition.any_of)
    if condition.min is None:
        return f"at most {condition.max:,.15g}"
    if condition.max is None:
        return f"at least {condition.min:,.15g}"
    return f"{condition.min:,.15g} to {condition.max:,.15g}"
