"""From a file that has been read to a list's rows, and the sellers to ask for."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from morpheus_llm.errors import MorpheusError
from morpheus_sales.files.sellers import SellerFile
from morpheus_sales.files.workbook import TypedCell
from morpheus_sales.identity import Seller
from morpheus_sales.sellers import corrections, lists
from morpheus_sales.sellers.records import Supplied, column_attribute
from morpheus_sales.settings import EnrichmentSettings
from morpheus_sales.values import field_named


@dataclass
class Upload:
    """What `morpheus enrich` is about to store and queue."""

    header: list[str]
    rows: list[lists.Row] = field(default_factory=list)
    sellers: list[Seller] = field(default_factory=list)  # one for each row that asks
    supplied: dict[str, dict[str, Supplied]] = field(default_factory=dict)  # by key and attribute
    oversized: list[dict[str, int | str]] = field(default_factory=list)  # row and reason

    @classmethod
    def of(cls, file: SellerFile) -> Self:
        """Every row is kept. Only those of `file.sellers` ask for a result."""
        upload, wanted = cls(file.header), {seller.key for seller in file.sellers}
        for found in file.rows:
            row = lists.Row(number=found.number, cells=found.cells, reason=found.reason)
            row.typed = [at for at, cell in enumerate(found.cells) if isinstance(cell, TypedCell)]
            if seller := found.seller:
                row.key, row.name = seller.key, seller.name
                row.reason = "" if row.key in wanted else lists.PAST_LIMIT
            upload.rows.append(stored := lists.cut_to_fit(row))
            if seller and not stored.reason:
                upload.sellers.append(seller)
            elif not row.reason:
                upload.oversized.append({"row": found.number, "reason": stored.reason})
        return upload

    def supply(
        self, headings: Mapping[str, str], list_name: str, by: str, settings: EnrichmentSettings
    ) -> list[str]:
        """Take each field from the column with its heading. Returns what was passed over."""
        problems, now = [], time.time()
        for name, heading in headings.items():
            field_named(name, settings)
            column, firsts = self._column(heading), dict[str, Supplied]()
            for row in self.rows:
                text = row.cells[column].strip() if column < len(row.cells) else ""
                if row.reason or not (row.key and text):
                    continue
                try:
                    value = corrections.parse(name, text, by, settings)
                except MorpheusError as error:
                    problems.append(f"Row {row.number}: {error.message} The cell is not used.")
                    continue
                value.column, value.list, value.listed_as = self.header[column], list_name, row.name
                value.at = now - (row.number or 0) / 1e6  # of one file's rows, the first counts
                attribute = column_attribute(name, row.name)
                self.supplied.setdefault(row.key, {}).setdefault(attribute, value)
                if (first := firsts.setdefault(row.key, value)).text != value.text:
                    problems.append(
                        f"Row {row.number}: an earlier row gives {name} as {first.text}."
                    )
        return problems

    def _column(self, heading: str) -> int:
        folded = [each.strip().casefold() for each in self.header]
        if folded.count(heading.strip().casefold()) != 1:
            message = f"No one column is headed {heading!r}. Found: {', '.join(self.header)[:300]}"
            raise MorpheusError("invalid_input", message)
        return folded.index(heading.strip().casefold())
