"""The sheets of an Excel workbook, unless reading them would take too much memory."""

import io
import re
import zipfile
from contextlib import suppress
from datetime import date, datetime, time

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from morpheus_llm.errors import MorpheusError

MAX_BYTES = 200_000_000  # unpacked, with each shared text counted as often as it is used
MAX_FILLED_CELLS = 3_000_000
MAX_EMPTY_CELLS = 5_000_000
_FILLED_CELL = re.compile(rb"""r=["']([A-Za-z]{1,7})(\d{1,10})["'][^<>]*+(?<!/)>\s*+<(?!/)""")
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si[\s/>]")
_SHARED_TEXT_USE = re.compile(rb"""t=["']s["'][^<>]*+>\s*<(?:\w+:)?v>\s*(\d{1,10})""")


class TypedCell(str):
    """The text of a cell that held a number, a date or a boolean."""

    __slots__ = ()


def typed_value(text: str) -> object:
    """What a TypedCell held, so that an export can write it as such. A duration stays text."""
    for read in (
        {"TRUE": True, "FALSE": False}.__getitem__,
        float,
        date.fromisoformat,
        datetime.fromisoformat,
        time.fromisoformat,
    ):
        with suppress(KeyError, ValueError):
            return read(text)
    return text


def read_workbook(data: bytes, only: str | None) -> dict[str, list[list[str]]]:
    """The rows of the sheet named `only`, or else of each sheet that is not hidden."""
    try:
        if data.startswith(b"PK"):
            _check_size(zipfile.ZipFile(io.BytesIO(data)))
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if only and only not in book.sheet_names:
            message = f"There is no sheet {only}. Choose from: {', '.join(book.sheet_names)}."
            raise MorpheusError("invalid_input", message)
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        return {name: _rows(book, name) for name in ([only] if only else shown)}
    except MorpheusError:
        raise
    except Exception as error:  # a damaged zip fails in many ways
        message = "The workbook is damaged or has a password. Save it again as xlsx or CSV."
        raise MorpheusError("invalid_input", message) from error


def _rows(book: CalamineWorkbook, name: str) -> list[list[str]]:
    rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
    return [[cell if isinstance(cell, str) else _text(cell) for cell in cells] for cells in rows]


def _text(cell: object) -> str:
    if isinstance(cell, bool):
        return TypedCell(str(cell).upper())
    return TypedCell(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _check_size(archive: zipfile.ZipFile) -> None:
    """Calamine copies a shared text into each cell that uses it, and keeps empty cells too."""
    if "xl/workbook.xml" not in archive.namelist():
        message = "This is not an xlsx workbook. Save it as xlsx or CSV."
        raise MorpheusError("invalid_input", message)
    size = sum(entry.file_size for entry in archive.infolist())
    _check(size, MAX_BYTES, "bytes")
    parts = [(name.lower(), archive.read(name)) for name in archive.namelist()]
    sheets = [part for _, part in parts if b"sheetData" in part]
    filled = sum(sheet.count(b"c>") for sheet in sheets)  # closing tags, with any prefix
    _check(filled, MAX_FILLED_CELLS, "cells")
    texts = b"".join(part for name, part in parts if "sharedstrings" in name)
    lengths = list(map(len, _SHARED_TEXT.split(texts)[1:]))
    if size + max(lengths, default=0) * filled > MAX_BYTES:  # else no count could pass the limit
        uses = (index for sheet in sheets for index in _SHARED_TEXT_USE.findall(sheet))
        _check(size + sum(lengths[int(index)] for index in uses), MAX_BYTES, "bytes")
    empty = 0
    for sheet in sheets:
        empty = _count_empty_cells(sheet, empty)


def _check(size: int, limit: int, unit: str) -> None:
    if size > limit:
        message = f"The workbook unpacks to over {limit:,} {unit}. Split it up, or save it as CSV."
        raise MorpheusError("too_large", message)


def _count_empty_cells(sheet: bytes, empty: int) -> int:
    """How many empty cells there are up to this sheet's farthest, with those counted before."""
    cells = _FILLED_CELL.findall(sheet)
    if not cells:
        return empty
    right = max({column for column, _ in cells}, key=_column_number)
    bottom = max({row for _, row in cells}, key=int)
    empty += _column_number(right) * int(bottom) - len(cells)
    if empty > MAX_EMPTY_CELLS:
        edges = (
            next(cell for cell in cells if cell[0] == right),
            next(cell for cell in reversed(cells) if cell[1] == bottom),
        )
        farthest = " and ".join(dict.fromkeys(b"".join(cell).decode() for cell in edges))
        raise MorpheusError(
            "too_large",
            f"A sheet reaches to {farthest}, over more than {MAX_EMPTY_CELLS:,} empty cells."
            " Delete any stray cell there, or save the list as CSV.",
        )
    return empty


def _column_number(letters: bytes) -> int:
    return sum(26**place * (letter - 64) for place, letter in enumerate(letters.upper()[::-1]))
