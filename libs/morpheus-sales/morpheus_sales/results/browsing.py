"""The best sellers that match, for someone who is waiting. What is read is bounded."""

import re
import time
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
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
MOST_SELLERS = 2000  # whose whole items are read
SECONDS = 20
_BATCH = 100
_BEFORE_A_HOST = re.compile(r"^(https?://)?(www\.)?", re.IGNORECASE)


class BoundedSearch:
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
            return filter(self._is_wanted, (Result.of(r, self._store.settings) for r in records))

        others = (record for record in self._candidates(limit) if record.key not in self._named)
        named = reading.sellers_at(self._store, list(self._named))
        return chain(passing(named), islice(passing(others), limit))

    def _in_list(self, listed: SellerList, limit: int) -> Iterable[Result]:
        rows = list(self._at_most(MOST_NAMES, lists.rows_of(self._store.table, listed)))
        if self._only.skipped:
            skipped = (row for row in rows if row.reason and self._has_text(row.name, row.key))
            return islice(self._wanted_results(self._at_most(MOST_SELLERS, skipped), listed), limit)
        # A row that gave only a name has its website in its seller, so it cannot be ruled out yet.
        by_name = [row for row in rows if row.key and not address_in(row.key)]
        by_address = [
            r for r in rows if r.key and address_in(r.key) and self._has_text(r.name, r.key)
        ]
        found = (self._best_of(some, listed, limit) for some in (by_address, by_name))
        return reading.companies_among(chain.from_iterable(found))

    def _best_of(self, rows: list[Row], listed: SellerList, limit: int) -> Iterator[Result]:
        """Of too many rows to read them all, the ranking says which to read first."""
        if len(rows) <= MOST_SELLERS:
            return self._wanted_results(rows, listed)
        if self._only.tier == indexes.REVIEW:  # a row can be in review while its seller is not
            self.complete = False
        by_key: dict[str, list[Row]] = defaultdict(list)
        for row in rows:
            by_key[row.key or ""].append(row)
        results = (
            reading.of_row(self._store, row, listed.header, record)
            for record in self._candidates(limit, by_key if all(map(address_in, by_key)) else None)
            for key in (record.key, *record.aliases)
            for row in by_key.get(key, ())
        )
        return islice(reading.companies_among(filter(self._is_wanted, results)), limit)

    def _wanted_results(self, rows: Iterable[Row], listed: SellerList) -> Iterator[Result]:
        return filter(self._is_wanted, reading.of_rows(self._store, rows, listed.header))

    def _candidates(self, limit: int, among: Container[str] | None = None) -> Iterator[Record]:
        """The sellers that may be wanted, best first. The index alone rules out the others."""
        is_plain = not (self._text or self._only.tests or among)
        unranked = self._at_most(MOST_SELLERS, reading.unranked_keys(self._store))
        expected = limit if is_plain else MOST_SELLERS
        ranks = reading.ranks(self._store, self._only.tier, expected, unranked)
        members = (p for p in self._at_most(MOST_NAMES, ranks) if among is None or p[1] in among)
        for batch in batched(self._worth_reading(members), min(expected, _BATCH)):
            yield from reading.sellers_at(self._store, batch)

    def _worth_reading(self, ranks: Iterable[tuple[str, str]]) -> Iterator[str]:
        """The keys whose name in the index has the text, and those whose full name might.

        Those guesses have an allowance of their own, so that they crowd out no sure match.
        """
        matches = guesses = 0
        for rank, key in ranks:
            name = indexes.name_in_rank(rank)
            if self._has_text(name, key):
                if (matches := matches + 1) > MOST_SELLERS:
                    self.complete = False
                    return
                yield key
            # The index lacks a name that only research found, and the end of a long one.
            elif name == key or len(name) >= indexes.RANKED_NAME_LENGTH:
                if (guesses := guesses + 1) > MOST_SELLERS:
                    self.complete = False
                else:
                    yield key

    def _is_wanted(self, result: Result) -> bool:
        key = result.record.key if result.record else result.key
        return self._has_text(result.name, key) and self._only.passes(result)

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
