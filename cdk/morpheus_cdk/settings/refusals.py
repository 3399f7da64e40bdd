"""The wording of a refused setting: where it is, which key, and the nearest valid choice."""

import difflib
import re
from collections.abc import Iterable

from pydantic_core import ErrorDetails

from morpheus_cdk.settings.schema import Key, documented, fields_of, meaning_of, type_at
from morpheus_llm.errors import MorpheusError

LONGEST = 600


def refusal(source: str, problem: str) -> MorpheusError:
    line = "".join(c if c.isprintable() else " " for c in f"{source}: {problem}"[:LONGEST])
    return MorpheusError("invalid_input", line)


def unknown_key(source: str, key: Key) -> MorpheusError:
    return refusal(source, f"{'.'.join(key)[:200]} is not a setting.{nearest_key(key)}")


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    return f" Did you mean {close}?" if (close := _closest(word, choices, cutoff=0.4)) else ""


def nearest_key(key: Key) -> str:
    """A key is misspelt, or else written under the wrong table."""
    known = next(length for length in range(len(key), -1, -1) if type_at(key[:length]))
    if known == len(key):
        return ""
    siblings = fields_of(type_at(key[:known]))
    homes = {path[-1]: ".".join(path) for path, _ in documented()}
    homes |= {word: word for word in ("extends", "replace")}
    if key[-1] in homes and known == len(key) - 1:
        return f" Did you mean {homes[key[-1]]}? A key belongs to the [table] above it."
    if close := _closest(key[known], siblings):
        return f" Did you mean {'.'.join((*key[:known], close, *key[known + 1 :]))}?"
    if close := _closest(key[-1], homes):
        return f" Did you mean {homes[close]}?"
    return f" The settings there are {', '.join(siblings)}." if siblings else ""


def describe(error: ErrorDetails, key: Key) -> str:
    """pydantic's complaint, in terms of a stage file."""
    problem = error["msg"].removeprefix("Value error, ").replace("valid tuple", "list in [ ]")
    problem = problem if problem.endswith((".", "?")) else f"{problem}."
    if error["type"] == "missing":
        # Setting one key of a misspelt agent or field starts a new one, which lacks the others.
        table = fields_of(type_at(key[:-3])).get(key[-3]) if len(key) >= 3 else None
        default = table.get_default() if table else None
        others = set(default) - {key[-2]} if isinstance(default, dict) else set()
        close = _closest(key[-2], others)
        problem = "must be set." + (f" Or did you mean {close}, not {key[-2]}?" if close else "")
    elif error["type"] == "literal_error":
        problem += did_you_mean(str(error["input"]), re.findall(r"'([^']*)'", problem))
    elif error["type"] == "string_pattern_mismatch":
        meaning = f" {meaning_of(key)}".rstrip()
        pattern = error["ctx"]["pattern"]
        problem = f"{error['input'][:80]!r} is not valid.{meaning} It must match {pattern}"
    return f"{'.'.join(key)}: {problem}" if key else problem


def _closest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word[:200].lower(), by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[close[0]] if close else None
