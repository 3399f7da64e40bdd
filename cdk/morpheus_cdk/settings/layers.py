"""One source of settings, a file or a `-c` value, and how such sources merge."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from morpheus_cdk.settings import toml_files
from morpheus_cdk.settings.refusals import nearest_key, refusal, unknown_key
from morpheus_cdk.settings.schema import Key, is_list, is_table, leaves, type_at

MAX_FILE_KB = 256
MAX_DEPTH = 12
DEFAULT = "default"
COMMAND_LINE = "-c"


@dataclass(frozen=True)
class Layer:
    source: str
    values: dict[str, Any]
    replaces: tuple[Key, ...] = ()  # tables that start empty, instead of being added to
    extends: str = ""  # the stage that a file starts from

    @cached_property
    def touched(self) -> set[Key]:
        """The keys that it sets, and the tables that hold them."""
        keys = [*(key for key, _ in leaves(self.values)), *self.replaces]
        return {key[:length] for key in keys for length in range(len(key) + 1)}


def merge(layers: Iterable[Layer]) -> dict[str, Any]:
    """Tables merge key by key; any other value, a list included, replaces the one before it."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key in layer.replaces:
            _table_at(merged, key).clear()
        for key, value in leaves(layer.values):
            if value == {}:
                _table_at(merged, key)
            else:
                _table_at(merged, key[:-1])[key[-1]] = value
    return merged


def source_of(key: Key, layers: Sequence[Layer]) -> str:
    """The last layer that set `key`, or anything within it."""
    for layer in reversed(layers):
        if key in layer.touched:
            return layer.source
        if any(key[: len(table)] == table for table in layer.replaces):
            break
    return DEFAULT


def read_file(project: Path, file: str) -> Layer:
    try:
        text = toml_files.read_text(project / file, MAX_FILE_KB)
        values, as_written = toml_files.parse(text), toml_files.parse(text, parse_float=str)
    except toml_files.TomlError as error:
        raise refusal(file, str(error)) from None
    parent = values.pop("extends", "")
    if not isinstance(parent, str):
        raise refusal(file, 'extends: must name one stage, such as "prod".')
    tables = values.pop("replace", [])
    if not (isinstance(tables, list) and all(isinstance(table, str) for table in tables)):
        raise refusal(file, 'replace: must list tables, such as ["enrichment.rubric"].')
    replaces = tuple(tuple(table.split(".")) for table in tables)
    for key in replaces:
        if not is_table(type_at(key)):
            raise refusal(file, f"replace: {'.'.join(key)} is not a table.{nearest_key(key)}")
    layer = _checked(Layer(file, values, replaces, parent))
    for key, written in leaves(as_written):
        if type_at(key) is str:  # so that `version = 2.10` is "2.10", and not "2.1"
            _table_at(values, key[:-1])[key[-1]] = written
    return layer


def read_override(dotted: str, text: str) -> Layer:
    """The setting's type says how to read the text, so an account id keeps its leading zero."""
    key = tuple(dotted.split("."))
    kind = type_at(key)
    if kind is None:
        raise unknown_key(COMMAND_LINE, key)
    value: Any = text
    if is_table(kind) or (is_list(kind) and text.lstrip().startswith("[")):
        value = _parse_inline(dotted, text)
    elif is_list(kind):
        value = [item.strip() for item in text.split(",") if item.strip()]
    elif kind is not str and re.fullmatch(r"[0-9]{1,18}", text):
        value = int(text)  # pydantic converts text to a number, but not to a choice among numbers
    for part in reversed(key):
        value = {part: value}
    return _checked(Layer(COMMAND_LINE, value, (key,) if is_table(kind) else ()))


def _parse_inline(dotted: str, text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(toml_files.TomlError):
        return toml_files.parse(f"value = {text}")["value"]
    raise refusal(COMMAND_LINE, f"{dotted}: write this list or table as JSON or inline TOML.")


def _checked(layer: Layer) -> Layer:
    """Each layer is checked alone, so that a later one cannot hide an earlier one's mistake."""
    level = [layer.values]
    for _ in range(MAX_DEPTH):
        level = [value for table in level for value in table.values() if isinstance(value, dict)]
    if level:
        raise refusal(layer.source, "tables are nested too deeply.")
    for key, value in leaves(layer.values):
        kind = type_at(key)
        if kind is None:
            raise unknown_key(layer.source, key)
        if is_table(kind) and not isinstance(value, dict):
            raise refusal(layer.source, f"{'.'.join(key)}: must be a table of settings.")
        if kind in (int, float) and isinstance(value, bool):
            raise refusal(layer.source, f"{'.'.join(key)}: must be a number.")
    return layer


def _table_at(root: dict[str, Any], key: Key) -> dict[str, Any]:
    for part in key:
        if not isinstance(root.get(part), dict):
            root[part] = {}
        root = root[part]
    return root
