"""The best sellers that match, for someone who is waiting. What is read is bounded."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import batched, chain, islice

from morpheus_llm.deadline import remaining
from morpheus_sales import names
from morpheus_sales.identity import address_in
from morpheus_sales.results import reading
from morpheus_sales.results.filters import Filter
from morpheus_sales.results.result import Result
from morpheus_sales.sellers import finding, indexes, lists
from morpheus_sales.sellers.lists import Row, SellerList
from morpheus_sales.sellers.records import Record
from morpheus_sales.sellers.store import Store

MOST_NAMES = 100_000  # in the ranking's index, or rows in a list
MOST_SELLERS = 2000  # read whole
SECONDS = 20
_BATCH = 100
_BEFORE_A_HOST = re.compile(r"^(https?://)?(www\.)?", re.IGNORECASE)


class Browser:
    """One search. `text` is part of a name or of a website."""

    def __init__(self, store: Store, only: Filter, text: str = "") -> None:
        self.complete = True  # until a bound stops it short
        self._store, self._only, self._text = store, only, text
        self._part = _letters(_BEFORE_A_HOST.sub("", text)) or text
        self._ends = time.monotonic() + remaining(2 * SECONDS) / 2
        # By a whole name or address, a seller is found under any name that it was listed with.
        self._named = set(finding.matching_keys(store, text).values()) if text else set()

    def best(self, listed: SellerList | None, limit: int) -> list[Result]:
        found = self._in_list(listed, limit) if listed else self._overall(limit)
        return reading.best(found, limit)

    def _overall(self, limit: int) -> Iterator[Result]:
        def passing(records: Iterable[Record]) -> Iterator[Result]:
            results = (Result.of(record, self._store.settings) for record in records)
            return filter(self._only.passes, results)

        others = (record for record in self._ranked(limit) if record.key not in self._named)
        named = reading.listed_records(self._store, list(self._named))
        return chain(passing(named), islice(passing(others), limit))

    def _in_list(self, listed: SellerList, limit: int) -> Iterable[Result]:
        rows = list(self._at_most(MOST_NAMES, lists.rows_of(self._store.table, listed)))
        if self._only.skipped:
            skipped = (row for row in rows if row.reason and self._has_text(row.name, row.key))
            return islice(self._results(self._at_most(MOST_SELLERS, skipped), listed), limit)
        # A row that gave only a name has its website in its seller.
        likely = [
            row
            for row in rows
            if row.key and (self._has_text(row.name, row.key) or not address_in(row.key))
        ]
        if len(likely) <= MOST_SELLERS:
            return reading.companies_among(self._results(likely, listed))
        return islice(reading.companies_among(self._by_rank(likely, listed, limit)), limit)

    def _by_rank(self, rows: list[Row], listed: SellerList, limit: int) -> Iterator[Result]:
        """Too many to read them all, so the ranking says which to read first."""
        by_key: dict[str | None, list[Row]] = defaultdict(list)
        for row in rows:
            by_key[row.key].append(row)
        if self._only.tier == indexes.REVIEW:  # a row can be in review while its seller is not
            self.complete = False
        for record in self._ranked(max(limit, _BATCH)):
            for row in (row for key in (record.key, *record.aliases) for row in by_key[key]):
                result = reading.of_row(self._store, row, listed.header, record)
                if self._only.passes(result) and self._is_wanted(result):
                    yield result

    def _results(self, rows: Iterable[Row], listed: SellerList) -> Iterator[Result]:
        return filter(
            self._is_wanted, reading.of_rows(self._store, rows, listed.header, self._only)
        )

    def _ranked(self, limit: int) -> Iterator[Record]:
        """The sellers that have the text, best first. The index alone says which those are."""
        misplaced = self._at_most(MOST_SELLERS, reading.misplaced(self._store))
        expected = MOST_SELLERS if self._text else limit
        places = reading.places(self._store, self._only.tier, expected, misplaced)
        keys = (
            key
            for place, key in self._at_most(MOST_NAMES, places)
            if self._has_text(indexes.name_in(place), key)
        )
        for batch in batched(self._at_most(MOST_SELLERS, keys), min(limit, _BATCH)):
            yield from reading.listed_records(self._store, batch)

    def _is_wanted(self, result: Result) -> bool:
        return self._has_text(result.name, result.record.key if result.record else result.key)

    def _has_text(self, name: str, key: str | None) -> bool:
        if not self._part or key in self._named:
            return True
        return any(self._part in _letters(each) for each in (name, address_in(key or "")))

    def _at_most[T](self, most: int, items: Iterable[T]) -> Iterator[T]:
        for count, item in enumerate(items):
            if count == most or time.monotonic() > self._ends:
                self.complete = False
                return
            yield item


def _letters(text: str) -> str:
    """So that `Oak Teas` is part of `oak-teas.example`."""
    return "".join(names.words(text))
