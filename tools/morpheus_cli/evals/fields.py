"""Reading a reply's output: its text, its fields, and whether they are as a case expects."""

import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

_LOOK_ALIKES = str.maketrans("\u2018\u2019\u201c\u201d\u00a0\u202f", "''\"\"  ")


def as_typed(text: str) -> str:
    """With a keyboard's quotes, spaces and accents, since models and editors vary in theirs."""
    return unicodedata.normalize("NFC", text).translate(_LOOK_ALIKES)


def field_at(output: Any, path: str) -> Any:
    """`draft.call.tasks.0.due`. A field that is not there is None."""
    for part in path.split("."):
        if isinstance(output, list):
            output = dict(zip(map(str, range(len(output))), output, strict=True))
        output = output.get(part) if isinstance(output, dict) else None
    return output


def texts_in(value: Any) -> Iterator[str]:
    """Its values, without the keys."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)
    elif value is not None:
        yield str(value)


def paths_in(expected: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """TOML reads `draft.call.outcome = …` as tables within tables."""
    for key, value in expected.items():
        if isinstance(value, dict) and value:
            yield from ((f"{key}.{path}", leaf) for path, leaf in paths_in(value))
        else:
            yield key, value


def fits(found: Any, expected: Any) -> bool:
    """A table needs only the keys that are given. A list needs just its items, in any order."""
    if isinstance(expected, dict):
        return isinstance(found, dict) and all(
            fits(field_at(found, path), value) for path, value in paths_in(expected)
        )
    if isinstance(expected, list):
        return isinstance(found, list) and len(found) == len(expected) and _pair(found, expected)
    if isinstance(expected, bool) or isinstance(found, bool):
        return found is expected
    if isinstance(expected, int | float):  # HubSpot holds amounts as text
        with suppress(InvalidOperation):
            return Decimal(str(found)) == Decimal(str(expected))
        return False
    if not isinstance(found, str | int | float):
        return False
    return as_typed(str(found)).casefold() == as_typed(expected).casefold()


def has_any(found: Any, unwanted: Any) -> bool:
    """As `fits`, but one item of a list is enough, whatever stands beside it."""
    if isinstance(found, list) and isinstance(unwanted, list) and unwanted:
        return any(fits(item, each) for item in found for each in unwanted)
    return fits(found, unwanted)


def missing_key(found: Any, expected: Any) -> str | None:
    """A key that the case names, and that the table in its place does not have."""
    if isinstance(found, list) and isinstance(expected, list):
        keys = (missing_key(item, each) for item in found for each in expected)
        return next(filter(None, keys), None)
    for path, value in paths_in(expected) if isinstance(expected, dict) else ():
        part = found
        for key in path.split("."):
            if isinstance(part, dict) and key not in part:
                return key
            part = field_at(part, key)
        if missing := missing_key(part, value):
            return missing
    return None


def _pair(found: list[Any], expected: list[Any]) -> bool:
    """Whether each expected item can have a found one of its own."""
    options = [[at for at, item in enumerate(found) if fits(item, each)] for each in expected]
    taken_by: dict[int, int] = {}

    def place(wanted: int, tried: set[int]) -> bool:
        for at in options[wanted]:
            if at not in tried:
                tried.add(at)
                if at not in taken_by or place(taken_by[at], tried):
                    taken_by[at] = wanted
                    return True
        return False

    return all(place(wanted, set()) for wanted in range(len(expected)))
