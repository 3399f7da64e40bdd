"""Phone numbers as people type and store them, and the time where they ring."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import phonenumbers
from phonenumbers import NumberParseException, PhoneNumber, PhoneNumberFormat, ValidationResult

from agentcore.dialler.crm import old_numbers
from morpheus_llm.errors import MorpheusError

_SHORTEST_WITH_COUNTRY_CODE = 11  # with fewer digits and no +, it is taken as a national number


def parse(text: str, region: str) -> PhoneNumber:
    """The number that a rep typed. `region` is the country of one without a country code."""
    if number := read(text, region):
        return number
    raise MorpheusError(
        "invalid_input",
        f"That is not a whole phone number in {region} (the stage's phone_region). "
        "Type it with + and its country code.",
    )


def parse_in(text: str, regions: Sequence[str]) -> PhoneNumber:
    """As a number of the first of these countries in which it is valid, else of the last."""
    numbers = filter(None, (read(text, region) for region in regions))
    return next(filter(phonenumbers.is_valid_number, numbers), None) or parse(text, regions[-1])


def regions_of(stored: Sequence[str], region: str) -> list[str]:
    numbers = (number for text in stored if text for number in _all_in(text, region))
    return [*filter(None, map(phonenumbers.region_code_for_number, numbers)), region]


def e164(number: PhoneNumber) -> str:
    return phonenumbers.format_number(number, PhoneNumberFormat.E164)


def national_digits(number: PhoneNumber) -> list[str]:
    """The digits without the country code: bare first, then as dialled inside the country."""
    national = phonenumbers.format_number(
        phonenumbers.parse(e164(number)), PhoneNumberFormat.NATIONAL
    )
    bare = phonenumbers.national_significant_number(number)
    return list(dict.fromkeys([bare, phonenumbers.normalize_digits_only(national)]))


def ending(number: PhoneNumber) -> str:
    """The last digits, which every way of writing the number shares."""
    digits, *others = national_digits(number)
    digits = digits[-old_numbers.STABLE_DIGITS.get(number.country_code or 0, len(digits)) :]
    while not all(other.endswith(digits) for other in others):  # a few differ in the middle
        digits = digits[1:]
    return digits


def written(number: PhoneNumber) -> str:
    return e164(number) + (f" x{number.extension}" if number.extension else "")


def spaced(dialled: tuple[str, PhoneNumber | None]) -> str:
    """What `to_dial` found, as a person reads it out."""
    text, number = dialled
    if not number:
        return text
    line = phonenumbers.format_number(
        phonenumbers.parse(e164(number)), PhoneNumberFormat.INTERNATIONAL
    )
    return text.replace(e164(number), line)


def to_dial(stored: Sequence[str], region: str) -> tuple[str, PhoneNumber | None] | None:
    """The first valid number in these fields. Failing that, one as it is stored."""
    for number in (number for text in stored if text for number in _all_in(text, region)):
        if phonenumbers.is_valid_number(number):
            return written(number), number
    return next(((text, None) for text in stored if sum(map(str.isdecimal, text)) >= 6), None)


def find_in(stored: str, wanted: PhoneNumber, region: str) -> PhoneNumber | None:
    """`wanted` as a CRM field holds it, with the field's own extension; None if it does not."""
    numbers = list(_all_in(stored, region))
    if not any(map(phonenumbers.is_valid_number, numbers)):
        # It is no number at home, so it may be a foreign one in its own national form.
        numbers += _all_in(
            stored, phonenumbers.region_code_for_country_code(wanted.country_code or 0)
        )
    key = old_numbers.comparable(e164(wanted))
    return next((number for number in numbers if old_numbers.comparable(e164(number)) == key), None)


def _all_in(text: str, region: str) -> Iterator[PhoneNumber]:
    """A field may hold a label, or several numbers."""
    yield from filter(None, [read(text, region)])
    for match in phonenumbers.PhoneNumberMatcher(text, region, phonenumbers.Leniency.POSSIBLE, 20):
        yield _renumbered(match.number)


def read(text: str, region: str) -> PhoneNumber | None:
    # Numbers pasted from phones and mail carry invisible direction marks and odd spaces.
    text = unicodedata.normalize("NFKC", text)
    text = "".join(char for char in text if unicodedata.category(char) != "Cf")
    text = re.sub(r"\s", " ", text).strip()
    at_home = _parse(text, region)
    if at_home and phonenumbers.is_valid_number(at_home):
        return at_home
    # Spreadsheets drop the +, and much of the world writes it as 00.
    abroad = _parse("+" + text.lstrip("('").removeprefix("00"), region)
    if (
        abroad
        and phonenumbers.is_valid_number(abroad)
        and (text.startswith("00") or len(e164(abroad)) > _SHORTEST_WITH_COUNTRY_CODE)
    ):
        return abroad
    return at_home


def _parse(text: str, region: str) -> PhoneNumber | None:
    with suppress(NumberParseException):
        number = _renumbered(phonenumbers.parse(text, region))
        if phonenumbers.is_possible_number_with_reason(number) == ValidationResult.IS_POSSIBLE:
            return number
    return None


def _renumbered(number: PhoneNumber) -> PhoneNumber:
    if (current := old_numbers.current(e164(number))) == e164(number):
        return number
    renumbered = phonenumbers.parse(current)
    renumbered.extension = number.extension
    return number if phonenumbers.is_valid_number(number) else renumbered


def local_times(number: PhoneNumber | None, hubspot_zone: str, now: datetime) -> list[datetime]:
    """By the contact's time zone in HubSpot, else by the number, which can span several."""
    from phonenumbers.timezone import UNKNOWN_TIMEZONE, time_zones_for_number  # slow to load

    if hubspot_zone and hubspot_zone in _zones_by_hubspot_name():
        zones = [_zones_by_hubspot_name()[hubspot_zone]]
    else:
        zones = list(time_zones_for_number(number)) if number else []
    times = [now.astimezone(ZoneInfo(zone)) for zone in zones if zone != UNKNOWN_TIMEZONE]
    return sorted(times, key=lambda time: time.replace(tzinfo=None))


def local_time(number: PhoneNumber | None, hubspot_zone: str, now: datetime) -> str | None:
    if not (times := local_times(number, hubspot_zone, now)):
        return None
    first, last = times[0], times[-1]
    if first.utcoffset() == last.utcoffset():
        return f"{first:%a %H:%M %Z}"
    return f"between {first:%a %H:%M %Z} and {last:%a %H:%M %Z}"


@cache
def _zones_by_hubspot_name() -> dict[str, str]:
    return {
        zone.lower().replace("/", "_slash_").replace("-", "_hyphen_"): zone
        for zone in available_timezones()
    }
