"""Rewrite the tables of docs/settings.md: `uv run python -m morpheus_cdk.reference`."""

import json
from datetime import date
from itertools import groupby
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from morpheus_cdk.settings.schema import Key, documented, is_list, is_table, meaning_of, unwrapped

MARKER = "<!-- The rest is written by `uv run python -m morpheus_cdk.reference`. -->\n"
NAMES = {str: "text", int: "whole number", float: "number", bool: "`true`, `false`", date: "date"}
BOUNDS = {"ge": "at least", "gt": "above", "le": "at most"}


def tables() -> str:
    def section(setting: tuple[Key, FieldInfo]) -> str:
        key, _ = setting
        return key[0] if len(key) > 1 or key[0] == "agents" else ""

    lines = []
    for name, settings in groupby(sorted(documented(), key=section), key=section):
        lines += ["", f"### `[{name}]`" if name else "### Top level", ""]
        lines += ["| Key | Takes | Default | Meaning |", "|---|---|---|---|"]
        for key, field in settings:
            meaning = meaning_of(key)
            lines.append(f"| `{'.'.join(key)}` | {_takes(field)} | {_default(field)} | {meaning} |")
    return "\n".join(lines) + "\n"


def with_current_tables(page: str) -> str:
    return page.partition(MARKER)[0] + MARKER + tables()


def _takes(field: FieldInfo) -> str:
    kind = unwrapped(field.annotation)
    if get_origin(kind) is Literal:
        return ", ".join(f"`{choice}`" for choice in get_args(kind))
    if is_table(kind) or is_list(kind):
        return "table" if is_table(kind) else "list"
    bounds = [
        f"{words} {getattr(constraint, attribute):,}"
        for constraint in field.metadata
        for attribute, words in BOUNDS.items()
        if hasattr(constraint, attribute)
    ]
    return ", ".join([NAMES[kind], *bounds])


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = to_jsonable_python(field.get_default(call_default_factory=True))
    if isinstance(value, dict):
        return ", ".join(f"`{name}`" for name in value)
    return "" if value in (None, "", []) else f"`{json.dumps(value)}`"


if __name__ == "__main__":
    page = Path("docs/settings.md")
    page.write_text(with_current_tables(page.read_text()))
