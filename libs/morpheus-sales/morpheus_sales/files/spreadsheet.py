"""A table from a CSV, TSV or Excel file, as people save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import chardet

from morpheus_llm.errors import MorpheusError
from morpheus_sales.files.workbook import read_workbook

MAX_BYTES = 200_000_000
MAX_CELLS = 50_000_000
_HEADER_WITHIN = 50  # rows
_ADDRESS = re.compile(r"\S*(@\S|://|\w\.[a-z]{2,}(/|$))\S*")
_NUMBER = re.compile(r"[\d\W]+")
_END = "end\0of\0file"  # a last row that we add, which an unclosed quote swallows

type Line = tuple[int, list[str]]  # a row's number as a spreadsheet shows it, and its cells
type IsHeading = Callable[[str], object]


@dataclass
class Sheet:
    header: list[str]  # empty if no row looks like one
    rows: list[Line]  # those below it that are not blank
    guessed_encoding: str | None = None  # unless the text is Unicode, which leaves no doubt


def read_sheet(
    path: Path, is_heading: IsHeading, sheet: str | None = None, encoding: str | None = None
) -> Sheet:
    """`is_heading` knows headings that the caller wants, which helps to find the header row."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise MorpheusError("invalid_input", f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > MAX_BYTES:
        raise MorpheusError("too_large", f"The file is over {MAX_BYTES:,} bytes. Split it up.")
    guess = None
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        rows = _best_sheet(read_workbook(data, sheet), is_heading)
    else:
        text, used = _decode(data, encoding)
        rows = _parse_csv(text, is_heading)
        guess = None if encoding or text.isascii() or used.lower().startswith("utf") else used
    start = _find_header(rows, is_heading)
    below = islice(enumerate(rows, 1), 0 if start is None else start + 1, None)
    lines = [line for line in below if "".join(line[1]).strip()]
    header = [] if start is None else rows[start]
    if len(header) * len(lines) > MAX_CELLS:
        raise MorpheusError("too_large", f"The file spans over {MAX_CELLS:,} cells. Split it up.")
    return Sheet(header, lines, guess)


def _decode(data: bytes, encoding: str | None) -> tuple[str, str]:
    encoding = (
        encoding
        or chardet.detect(
            data,
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            max_bytes=MAX_BYTES,
            prefer_superset=True,
        )["encoding"]
    )
    remedy = "Save it as CSV UTF-8 or xlsx, or name its encoding with --encoding."
    if encoding is None:
        raise MorpheusError("invalid_input", f"The file is not text. {remedy}")
    try:
        return data.decode(encoding).lstrip("\ufeff"), encoding
    except LookupError as error:
        message = f"There is no encoding {encoding}. Try utf-8, cp1252 or cp1250."
        raise MorpheusError("invalid_input", message) from error
    except UnicodeError as error:
        raise MorpheusError("invalid_input", f"The file is not {encoding}. {remedy}") from error


def _find_header(rows: list[list[str]], is_heading: IsHeading) -> int | None:
    top = _top_rows(rows)
    known, index = _header_by_headings(top, is_heading)
    shaped = _header_by_shape(top)
    if not known or shaped is None:
        return index if known else shaped
    # Where all headings are in another language, a title or a cell may be the only known word.
    is_title = shaped > index and len(top[index]) == 1 and len(rows[index]) < len(rows[shaped])
    above = [cell for cells in top[shaped + 1 : index] for cell in cells]
    is_data = len(top[index]) <= len(top[shaped]) and any(map(_ADDRESS.fullmatch, above))
    return shaped if is_title or is_data else index


def _top_rows(rows: list[list[str]]) -> list[list[str]]:
    """The rows that the header may be among, without their blank cells."""
    return [[cell.strip()[:200] for cell in row if cell.strip()] for row in rows[:_HEADER_WITHIN]]


def _header_by_headings(rows: list[list[str]], is_heading: IsHeading) -> tuple[int, int]:
    """How many known headings the header has, and its index.

    It is the first row with a known heading, unless that is a title. A data row that happens to say
    "Vendor" must not win, so a later row has to be wider and also more like a header.
    """
    best_words = best_known = best_index = 0
    for index, cells in enumerate(rows):
        others = [cell for cell in cells if cell.endswith(":") or not is_heading(cell)]
        known = len(cells) - len(others)
        addresses = sum(bool(_ADDRESS.fullmatch(cell)) for cell in others)
        words = len(cells) - addresses - sum(bool(_NUMBER.fullmatch(cell)) for cell in others)
        between = rows[best_index + 1 : index]
        after_title = best_words == 1 and not any(between)
        set_apart = best_words == 1 or not all(between)
        likelier = known > best_known or (known == best_known and set_apart)
        if known > addresses and ((words > best_words and likelier) or after_title):
            best_words, best_known, best_index = words, known, index
    return best_known, best_index


def _header_by_shape(rows: list[list[str]]) -> int | None:
    """The first row that is as wide as most are, if it holds words."""
    widths = sorted(len(cells) for cells in rows if cells)
    for index, cells in enumerate(rows):
        if cells and len(cells) >= max(widths[len(widths) // 2], min(2, widths[-1])):
            numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
            is_data = numbers * 2 > len(cells) or any(map(_ADDRESS.fullmatch, cells))
            return None if is_data else index
    return None


def _parse_csv(text: str, is_heading: IsHeading) -> list[list[str]]:
    csv.field_size_limit(MAX_BYTES)  # so that one huge cell costs only its own row

    def split(text: str, separator: str, strict: bool = False) -> list[list[str]]:
        lines = io.StringIO(text, newline="")
        spaced = f'{separator} "' in text  # typed by hand: Acme, "Leeds, UK"
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=spaced, strict=strict))

    def fit(separator: str) -> tuple[int, int]:
        """How many known headings the separator brings out, and how many rows of one width."""
        rows = split(text[:100_000], separator)[:_HEADER_WITHIN]
        known, index = _header_by_headings(_top_rows(rows), is_heading)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if known == 1 and len(rows[index]) == 1 and separator != ",":
            known = int(sum(widths.values()) * 2 > len(rows))  # a title, or a list of names
        return known, max(widths.values(), default=0)

    try:
        separator = max(",;\t|", key=fit)
        *rows, last = split(f"{text}\n{_END}", separator)
        # A stray quote takes in the rows below it, as far as the next quote.
        if last == [_END] and '"' in text and len(rows) < len(text.splitlines()):
            split(text, separator, strict=True)
    except csv.Error as error:
        message = f"The file is not valid CSV ({error}). Look for a quote that is never closed."
        raise MorpheusError("invalid_input", message) from error
    if last != [_END]:
        message = f"Row {len(rows) + 1} opens a quote that is never closed. Close or remove it."
        raise MorpheusError("invalid_input", message)
    return rows


def _best_sheet(sheets: dict[str, list[list[str]]], is_heading: IsHeading) -> list[list[str]]:
    tops = {name: _top_rows(rows) for name, rows in sheets.items()}
    tables = [name for name, top in tops.items() if _header_by_headings(top, is_heading)[0]]
    tables = tables or [name for name, top in tops.items() if sum(map(bool, top)) > 1]
    if len(tables) > 1:
        message = f"Several sheets hold a list: {', '.join(tables)}. Choose one with --sheet."
        raise MorpheusError("invalid_input", message)
    return sheets[tables[0]] if tables else next(iter(sheets.values()), [])
