"""The lines that a report adds below its table: totals, its title, who made it and when."""

import re

from morpheus_sales.files.spreadsheet import Line

_MAX_ROWS = 20
_TOTAL = re.compile(
    r"(grand |sub-?)?(totals?|totale|sum|summe|gesamt)\W*(\d[\d\W]*\w*\W*)?"
    r"|(total )?(rows|records|count)\W+\d+|\W*\d[\d,.]* (rows?|records?|results?)( \w+)?\W*",
    re.IGNORECASE,
)
_SMALL_PRINT = re.compile(
    r"\b\d{1,4}[./-]\d{1,2}[./-]\d{2,4}|\b\d{1,2}:\d\d\b|\u00a9|^page \d|^(source|notes?):|^[#*] "
    r"|^copyright\b|rights reserved|^confidential\b|^end of (report|file|data|list)"
    r"|^(generated|exported|printed|downloaded) (by|on|at|from)\b",
    re.IGNORECASE,
)


def is_total(text: str) -> bool:
    return len(text) < 50 and bool(_TOTAL.fullmatch(text))


def footer_start(rows: list[Line], width: int) -> int:
    """The index of the footer's first row, or the number of rows.

    A lone name is a seller, wherever it stands. It takes more to show a footer: small print, or
    rows set apart that lack the separators that all others have.
    """
    start = len(rows)
    while start > max(1, len(rows) - _MAX_ROWS) and _lone_cell(rows[start - 1][1]):
        start -= 1
    tail = range(start, len(rows))
    small_print = [i for i in tail if _SMALL_PRINT.search(_lone_cell(rows[i][1]))]
    gaps = [i for i in tail if rows[i][0] > rows[i - 1][0] + 1]
    # Where every other row is blank, a gap means nothing.
    spaced = start > 1 and rows[start - 1][0] - rows[0][0] >= 2 * (start - 1)
    if gaps and not spaced:
        first = max((i for i in gaps if small_print and i <= small_print[0]), default=gaps[0])
        block = [cells for _, cells in rows[first:]]
        narrow = len(block) > 1 and all(len(cells) == 1 for cells in block)
        if small_print and small_print[0] >= first:
            return first
        if narrow and width > 2 and all(len(cells) >= width for _, cells in rows[:first]):
            return first
    end = len(rows)
    while end - 1 in small_print:
        end -= 1
    return end


def _lone_cell(cells: list[str]) -> str:
    filled = [cell.strip() for cell in cells if cell.strip()]
    return filled[0][:500] if len(filled) == 1 and not re.match("https?:", filled[0]) else ""
