"""Loading a stage: the model's defaults, then base.toml, then <stage>.toml, then `-c` values."""

import difflib
import json
import re
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails, to_jsonable_python

from morpheus_cdk.schema import Key, documented, fields_of, is_list, is_table, leaves, type_at
from morpheus_cdk.settings import STAGE_NAME, Stage
from morpheus_llm.errors import MorpheusError
from morpheus_llm.models import profile_for

MAX_FILE_BYTES = 256 * 1024
MAX_DEPTH = 12
DEFAULT = "default"
COMMAND_LINE = "-c"


@dataclass(frozen=True)
class Layer:
    source: str
    values: dict[str, Any]
    replaces: tuple[Key, ...] = ()  # tables that start empty, instead of being added to


def find_project() -> Path:
    """The nearest deployment folder from here upward, or else the one that the package ships."""
    here, package = Path.cwd(), Path(__file__).resolve().parent
    for folder in (here, *here.parents, package / "starter"):
        if (folder / "cdk.json").is_file() and (folder / "cdk/stages").is_dir():
            return folder
    return package.parents[1]  # an editable install: the checkout


def stage_names(project: Path) -> list[str]:
    return sorted({path.stem for path in (project / "cdk/stages").glob("*.toml")} - {"base"})


def load_stage(name: str, overrides: Mapping[str, str] = {}, project: Path | None = None) -> Stage:
    return build_stage(name, load_layers(name, overrides, project))


def load_layers(
    name: str, overrides: Mapping[str, str] = {}, project: Path | None = None
) -> list[Layer]:
    project = project or find_project()
    names = stage_names(project)
    if name not in names:
        raise _refusal(
            "cdk/stages",
            f"there is no stage {name}.{_did_you_mean(name, names)}"
            f" The stages are {', '.join(names)}; a new one is a new file there.",
        )
    if not re.fullmatch(STAGE_NAME, name):
        raise _refusal(
            f"cdk/stages/{name}.toml",
            "AWS would refuse this stage's name. Use up to 20 lower-case letters, digits and"
            " hyphens, starting with a letter.",
        )
    defaults = {key: field.get_default() for key, field in fields_of(Stage).items()}
    files = [f"cdk/stages/{stem}.toml" for stem in ("base", name)]
    return [
        Layer(DEFAULT, to_jsonable_python(defaults)),
        *(_read_file(project, file) for file in files if (project / file).exists()),
        # Sorted, so that a whole table is given before a key within it.
        *(_read_override(key, text) for key, text in sorted(overrides.items())),
    ]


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


def source_of(key: Key, layers: list[Layer]) -> str:
    """The last layer that set `key`, or anything within it."""
    for layer in reversed(layers):
        written = (path for path, _ in leaves(layer.values))
        if key in layer.replaces or any(path[: len(key)] == key for path in written):
            return layer.source
        if any(key[: len(table)] == table for table in layer.replaces):
            break
    return DEFAULT


def build_stage(name: str, layers: list[Layer]) -> Stage:
    for layer in layers[1:]:
        _check_keys(layer)
    try:
        stage = Stage.model_validate({**merge(layers), "name": name})
    except ValidationError as error:
        raise _explain(error.errors()[0], layers) from None
    pinned = merge(layer for layer in layers if layer.source != COMMAND_LINE).get("account")
    if pinned and str(pinned) != stage.account:
        raise _refusal(COMMAND_LINE, f"account: stage {name} is pinned to account {pinned}.")
    for key, model in leaves(stage.model_dump(include={"agents", "enrichment"})):
        if key[-1] == "model" and isinstance(model, str):
            try:
                profile_for(model, stage.region)
            except ValueError as error:
                raise _refusal(source_of(key, layers), f"{'.'.join(key)}: {error}") from None
    return stage


def _table_at(root: dict[str, Any], key: Key) -> dict[str, Any]:
    for part in key:
        if not isinstance(root.get(part), dict):
            root[part] = {}
        root = root[part]
    return root


def _read_file(project: Path, file: str) -> Layer:
    try:
        if (project / file).stat().st_size > MAX_FILE_BYTES:
            raise _refusal(file, f"the file is larger than {MAX_FILE_BYTES // 1024} KB.")
        text = (project / file).read_text(encoding="utf-8-sig")
        # The parser's time grows with the square of a dotted key's length.
        if re.search(rf"(?m)^[\[ \t]*(?:[\w\"' \t-]+\.){{{MAX_DEPTH * 10}}}", text):
            raise RecursionError
        values = tomllib.loads(text)
    except UnicodeDecodeError:
        raise _refusal(file, "the file is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise _refusal(file, "the file is nested too deeply.") from None
    except (ValueError, OSError) as error:
        raise _refusal(file, f"cannot be read as TOML: {error}.") from None
    tables = values.pop("replace", [])
    if not (isinstance(tables, list) and all(isinstance(table, str) for table in tables)):
        raise _refusal(file, 'replace: must list tables, such as ["enrichment.rubric"].')
    replaces = tuple(tuple(table.split(".")) for table in tables)
    for key in replaces:
        if not is_table(type_at(key)):
            raise _refusal(file, f"replace: {'.'.join(key)} is not a table.{_nearest_key(key)}")
    return Layer(file, values, replaces)


def _read_override(dotted: str, text: str) -> Layer:
    key = tuple(dotted.split("."))
    kind = type_at(key)
    if kind is None:
        raise _unknown_key(COMMAND_LINE, key)
    value: Any = text
    if is_table(kind) or (is_list(kind) and text.lstrip().startswith("[")):
        value = _parse_inline(dotted, text)
    elif is_list(kind):
        value = [item.strip() for item in text.split(",") if item.strip()]
    elif kind is not str and re.fullmatch(r"[0-9]{1,18}", text):
        value = int(text)  # a choice among numbers is not converted from text
    for part in reversed(key):
        value = {part: value}
    return Layer(COMMAND_LINE, value, (key,) if is_table(kind) else ())


def _parse_inline(dotted: str, text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(ValueError, RecursionError):
        return tomllib.loads(f"value = {text}")["value"]
    raise _refusal(COMMAND_LINE, f"{dotted}: write this list or table as JSON or inline TOML.")


def _check_keys(layer: Layer) -> None:
    """Run on each layer, so that a later layer cannot hide an earlier one's mistake."""
    level = [layer.values]
    for _ in range(MAX_DEPTH):
        level = [value for table in level for value in table.values() if isinstance(value, dict)]
    if level:
        raise _refusal(layer.source, "tables are nested too deeply.")
    for key, value in leaves(layer.values):
        if type_at(key) is None:
            raise _unknown_key(layer.source, key)
        if isinstance(value, bool) and type_at(key) in (int, float):
            raise _refusal(layer.source, f"{'.'.join(key)}: must be a number.")


def _explain(error: ErrorDetails, layers: list[Layer]) -> MorpheusError:
    location = [part for part in error["loc"] if part != "[key]"]
    key = tuple(map(str, location))
    # A missing key, or an item of a list, is blamed on whoever wrote what holds it.
    sources = (source_of(key[:length], layers) for length in range(len(key), -1, -1))
    source = next((found for found in sources if found != DEFAULT), layers[-1].source)
    problem = error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        problem = f"is not a setting.{_did_you_mean(key[-1], fields_of(type_at(location[:-1])))}"
    elif error["type"] == "literal_error":
        choices = re.findall(r"'([^']*)'", problem)
        problem += f".{_did_you_mean(str(error['input']), choices)}"
    elif error["type"] == "string_pattern_mismatch":
        field = fields_of(type_at(location[:-1])).get(key[-1])
        problem = f"{error['input'][:80]!r} is not valid. {problem}."
        problem += f" ({field.description})" if field else ""
    return _refusal(source, f"{'.'.join(key)}: {problem}" if key else problem)


def _unknown_key(source: str, key: Key) -> MorpheusError:
    return _refusal(source, f"{'.'.join(key)[:200]} is not a setting.{_nearest_key(key)}")


def _nearest_key(key: Key) -> str:
    """A key misspelt, or else written under the wrong table."""
    known = next(length for length in range(len(key), -1, -1) if type_at(key[:length]))
    if known == len(key):
        return ""
    siblings = fields_of(type_at(key[:known]))
    if close := difflib.get_close_matches(key[known][:200], siblings, n=1):
        return f" Did you mean {'.'.join((*key[:known], close[0], *key[known + 1 :]))[:200]}?"
    homes = {path[-1]: ".".join(path) for path, _ in documented()} | {"replace": "replace"}
    if close := difflib.get_close_matches(key[-1][:200], homes, n=1):
        return (
            f" Did you mean {homes[close[0]]}, outside this table?"
            if known
            else (f" Did you mean {homes[close[0]]}?")
        )
    return f" The settings there are {', '.join(siblings)}." if siblings else ""


def _did_you_mean(word: str, choices: Iterable[str]) -> str:
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word[:200].lower(), by_lower_case, n=1, cutoff=0.4)
    return f" Did you mean {by_lower_case[close[0]]}?" if close else ""


def _refusal(source: str, problem: str) -> MorpheusError:
    message = "".join(c if c.isprintable() else " " for c in f"{source}: {problem}")
    return MorpheusError("invalid_input", message)
