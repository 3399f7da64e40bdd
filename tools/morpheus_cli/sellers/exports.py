"""Results as a file: CSV, xlsx, JSON Lines, or one HTML page. Each is written as a stream."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, time
from importlib.resources import files
from itertools import chain
from pathlib import Path
from typing import Any
from uuid import uuid4

from morpheus_llm.errors import MorpheusError
from morpheus_sales.files.workbook import typed_value
from morpheus_sales.properties import PREFIX
from morpheus_sales.results.result import Result
from morpheus_sales.scoring import UNRATED
from morpheus_sales.settings import EnrichmentSettings

FORMATS = (".csv", ".xlsx", ".jsonl", ".html")
_SUMMARY = ("name", "domain", "status", "reason", "score", "possible", "tier", "coverage")
_OUR_COLUMNS = (*_SUMMARY, "reasons", "researched_at", "storefront", "hubspot", "extra_cells")
_DATES = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss"}
_XLSX_ROWS, _XLSX_COLUMNS, _XLSX_CELL = 1_048_576, 16_384, 32_767
_CUT = f"a cell was cut to the {_XLSX_CELL:,} characters that xlsx holds; see .csv"


def check_path(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise MorpheusError("invalid_input", f"End {path} in one of {', '.join(FORMATS)}.")
    if not path.parent.is_dir():
        raise MorpheusError("invalid_input", f"The folder {path.parent} does not exist. Make it.")


@dataclass
class Export:
    settings: EnrichmentSettings
    header: list[str]  # of the user's columns
    list_name: str | None = None  # without one, each result's cells are found by their headings
    stand_ins: bool = False  # labels a report of made-up facts
    count: int = 0

    def write(self, results: Iterable[Result], path: Path) -> int:
        """A file that is there already is replaced only by a whole export."""
        check_path(path)
        writers = {".csv": self._csv, ".xlsx": self._xlsx, ".jsonl": self._jsonl}
        draft = path.with_name(f".{uuid4().hex[:8]}{path.suffix}")
        try:
            writers.get(path.suffix.lower(), self._html)(self._counted(results), draft)
            draft.replace(path)
        except OSError as error:
            message = f"Cannot write {path}: {error.strerror}."
            raise MorpheusError("invalid_input", message) from error
        finally:
            draft.unlink(missing_ok=True)
        return self.count

    def _counted(self, results: Iterable[Result]) -> Iterator[Result]:
        for result in results:
            self.count += 1
            yield result

    def _table(self, results: Iterable[Result], typed: bool = False) -> Iterator[list[Any]]:
        fields = self.settings.active_fields
        ours = [*_OUR_COLUMNS, *(name + suffix for name in fields for suffix in ("", "_source"))]
        ours = [PREFIX + heading for heading in ours]
        # An export that is enriched again gets fresh values in place of those that it had.
        kept = [index for index, heading in enumerate(self.header) if heading not in ours]
        yield [*(self.header[index] for index in kept), *ours]
        for result in results:
            theirs: list[Any] = list(result.row.cells) if result.row else []
            extra = theirs[len(result.header) :]
            for index in result.row.typed if typed and result.row else ():
                theirs[index] = typed_value(theirs[index])
            if not self.list_name:
                columns = result.columns
                theirs = [columns.get(heading, "") for heading in self.header]
            line, score, record = result.summary(), result.score, result.record
            cells: list[Any] = [theirs[index] if index < len(theirs) else "" for index in kept]
            cells += (line[name] for name in _SUMMARY)
            cells += ["; ".join(score.reasons), score.researched_at.date()] if score else [None] * 2
            cells += [line["storefront"], score and record and record.hubspot]
            cells.append(json.dumps(extra, ensure_ascii=False) if any(extra) else None)
            for name in fields:
                cells += [result.value(name), result.source(name) if name in result.facts else None]
            yield cells

    def _csv(self, results: Iterable[Result], path: Path) -> None:
        # Excel takes a CSV for UTF-8 only if it starts with a byte order mark.
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file).writerows(
                map(_escape_formula, cells) for cells in self._table(results)
            )

    def _xlsx(self, results: Iterable[Result], path: Path) -> None:
        from xlsxwriter import Workbook

        with path.open("wb") as file, Workbook(file, {"constant_memory": True}) as book:
            sheet = book.add_worksheet("Sellers")
            formats = {kind: book.add_format({"num_format": f}) for kind, f in _DATES.items()}
            sheet.freeze_panes(1, 0)
            lines = self._table(results, typed=True)
            header = next(lines)
            reason = header.index(f"{PREFIX}reason")
            for row, cells in enumerate(chain([header], lines)):
                if row >= _XLSX_ROWS or len(cells) > _XLSX_COLUMNS:
                    raise MorpheusError("too_large", "A sheet cannot hold this much. Use .csv.")
                if row and any(isinstance(cell, str) and len(cell) > _XLSX_CELL for cell in cells):
                    cells[reason] = "; ".join(filter(None, (cells[reason], _CUT)))
                for column, cell in enumerate(cells):
                    _write_cell(sheet, row, column, cell, formats)

    def _jsonl(self, results: Iterable[Result], path: Path) -> None:
        with path.open("w", encoding="utf-8", newline="") as file:
            file.writelines(json.dumps(result.as_data()) + "\n" for result in results)

    def _html(self, results: Iterable[Result], path: Path) -> None:
        from jinja2 import Environment

        tiers: Counter[str] = Counter()
        bars = [0] * 10

        def tallied() -> Iterator[Result]:
            """The page's summary follows its rows in the file, by when these are complete."""
            for result in results:
                score = result.score
                tiers[score.tier if score else result.status] += 1
                if score and score.tier != UNRATED:
                    bars[min((score.score or 0) // 10, 9)] += 1
                yield result

        source = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
        page = Environment(autoescape=True, trim_blocks=True).from_string(source)
        values = {"tiers": tiers, "bars": bars, "export": self}
        with path.open("w", encoding="utf-8", newline="") as file:
            nonce, today = uuid4().hex, date.today()
            file.writelines(page.generate(values, results=tallied(), nonce=nonce, today=today))


def _escape_formula(value: object) -> str:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    text = "" if value is None else str(value)
    number_or_phone = re.fullmatch(r"-[\d.,]+|\+\d[\d ().-]{5,}", text)
    return f"'{text}" if re.match(r"\s*[=+\-@]|[\t\r]", text) and not number_or_phone else text


def _write_cell(sheet: Any, row: int, column: int, value: object, formats: dict[type, Any]) -> None:
    """By its type, since `sheet.write` would turn text into formulas and links."""
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif isinstance(value, int | float):
        sheet.write_number(row, column, value)
    elif type(value) in formats:
        sheet.write_datetime(row, column, value, formats[type(value)])
    elif text := "" if value is None else str(value)[:_XLSX_CELL]:
        if text.startswith("<r>"):  # xlsxwriter would take it for the XML of formatted text
            sheet.write_rich_string(row, column, text[0], text[1], text[2:])
        else:
            sheet.write_string(row, column, text)
