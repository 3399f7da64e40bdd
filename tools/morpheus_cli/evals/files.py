"""Finding case files and reading them. A fault gives one message, with its file and its case."""

from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from morpheus_cdk.settings import toml_files
from morpheus_cdk.settings.refusals import did_you_mean, refusal
from morpheus_cli.evals.cases import Case, SellerRow, Turn
from morpheus_llm.errors import MorpheusError

FOLDER = "evals"
MAX_FILE_KB = 1024

type Suite = dict[str, Case]  # by id: the file's name, a colon, and the case's name

_FOR_A_WHOLE_FILE = ("sample_data", "for_real_models", "repeats", "min_pass_rate")
_TYPES = {
    "missing": "must be given",
    "string_pattern_mismatch": "must not be blank",
    "string_type": "must be text in quotes",
    "dict_type": "must be a table, written as { key = value }",
    "model_type": "must be a table, written as { key = value }",
    "list_type": "write each later turn under [[case.then]]",
}


def load_suite(project: Path, patterns: Sequence[str] = ("*",)) -> Suite:
    """The cases of the files in `evals/` that the patterns name, with or without `.toml`."""
    folder = project / FOLDER
    paths = {
        path.relative_to(folder).with_suffix("").as_posix(): path
        for path in sorted(folder.rglob("*.toml", case_sensitive=False))
        if not path.name.startswith(".")  # editors and macOS leave such files about
    }
    chosen = set()
    for given in patterns:
        pattern = _within(folder, Path(given)).removesuffix(".toml")
        found = {name for name in paths if fnmatch(name, pattern) or fnmatch(name, f"{pattern}/*")}
        if not found and pattern != "*":
            remedy = did_you_mean(pattern, paths) or " Name one of its .toml files."
            raise MorpheusError("invalid_input", f"No file in {folder} matches {given}.{remedy}")
        chosen |= found
    return {
        f"{name}: {case.name}": case
        for name in sorted(chosen)
        for case in _read(paths[name], paths[name].relative_to(project).as_posix())
    }


def _within(folder: Path, given: Path) -> str:
    """A shell completes a name to its path."""
    start = next((each for each in (folder, FOLDER) if given.is_relative_to(each)), "")
    return "/".join(given.relative_to(start).parts if start else given.parts) or "*"


def _read(path: Path, file: str) -> list[Case]:
    values = _parse(path, file)
    tables = values.pop("case", [])
    shared = {key: values.pop(key) for key in _FOR_A_WHOLE_FILE if key in values}
    if values:
        raise refusal(file, f"{min(values)} is outside any case. Start each case with [[case]].")
    if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise refusal(file, "start each case with [[case]], in double brackets.")
    cases: dict[str, Case] = {}
    for number, table in enumerate(tables, 1):
        where = f'{file}, case "{table["name"]}"' if table.get("name") else f"{file}, case {number}"
        try:
            case = Case.model_validate(shared | table)
        except ValidationError as error:
            # A misspelt key also leaves its right spelling missing, and is the better clue.
            first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
            raise refusal(where, _describe(first)) from None
        if cases.setdefault(case.name, case) is not case:
            raise refusal(where, "an earlier case has this name. Rename one.")
    return list(cases.values())


def _parse(path: Path, file: str) -> dict[str, Any]:
    try:
        return toml_files.parse(toml_files.read_text(path, MAX_FILE_KB))
    except toml_files.TomlError as error:
        number = sum(line.strip().startswith("[[case]]") for line in error.text_so_far.split("\n"))
        raise refusal(f"{file}, case {number}" if number else file, str(error)) from None


def _describe(error: ErrorDetails) -> str:
    names = [part for part in error["loc"] if isinstance(part, str)]
    if error["type"] == "extra_forbidden":
        tables = {"then": Turn.model_fields, "seller": SellerRow.model_fields}
        known = tables[names[0]] if names[1:] else Case.model_fields
        remedy = did_you_mean(names[-1], known) or f" Use one of: {', '.join(known)}."
        return f"{'.'.join(names)} is not a key of a case.{remedy}"
    problem = _TYPES.get(error["type"], error["msg"].removeprefix("Value error, "))
    return f"{'.'.join(names[:2])}: {problem}." if names else f"{problem}."
