"""Results as a stream. What is read grows with what is returned, and not with the table."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, islice

from botocore.exceptions import ClientError

from morpheus_llm.aws.table import LARGEST_PAGE
from morpheus_llm.errors import MorpheusError
from morpheus_sales.results.filters import Filter
from morpheus_sales.results.result import SKIPPED, Result
from morpheus_sales.sellers import finding, indexes, lists
from morpheus_sales.sellers.lists import PAST_LIMIT, Row, SellerList
from morpheus_sales.sellers.records import Record, Status
from morpheus_sales.sellers.store import Store

_BATCH = 100
_EVERY = Filter()


def one_seller(store: Store, text: str) -> Result:
    """By an address, a name or a key."""
    record = finding.find(store, text)
    [result] = _with_earlier_columns(store, [record])
    # Asked for by a name that was listed with another company's website.
    if name := finding.wrongly_listed(record, text):
        return Result.of(record, store.settings, min(name))
    return result


def search(
    store: Store, listed: SellerList | None, only: Filter = _EVERY, limit: int | None = None
) -> Iterable[Result]:
    """The best sellers, of one list or of all. Without a limit, a list gives every row in order."""
    if not listed:
        return ranked(store, only, limit)
    rows = of_rows(store, lists.rows_of(store.table, listed), listed.header, only)
    return best(rows if only.skipped else companies_among(rows), limit) if limit else rows


def ranked(store: Store, only: Filter = _EVERY, limit: int | None = None) -> Iterator[Result]:
    """Every seller, best first. A filter on fields reads on until `limit` have passed it."""

    def results() -> Iterator[Result]:
        ranking = (key for _, key in ranks(store, only.tier, limit, unranked_keys(store)))
        for keys in batched(ranking, min(limit or _BATCH, _BATCH)):
            yield from filter(only.passes, _with_earlier_columns(store, sellers_at(store, keys)))

    return islice(results(), limit)


def sellers_at(store: Store, keys: Sequence[str]) -> list[Record]:
    """In the keys' order, without the names that only point at a seller."""
    records = store.load(keys)
    found = (records[key] for key in keys if key in records)
    return [record for record in found if record.status != Status.IDENTIFIED]


def of_rows(
    store: Store, rows: Iterable[Row], header: list[str], only: Filter = _EVERY
) -> Iterator[Result]:
    """One result for each row, in the rows' order."""
    for batch in batched(rows, _BATCH):
        records = store.resolve(r.key for r in batch if r.key and r.reason in ("", PAST_LIMIT))
        results = (of_row(store, row, header, records.get(row.key or "")) for row in batch)
        yield from filter(only.passes, results)


def of_row(store: Store, row: Row, header: list[str], record: Record | None) -> Result:
    # A sample must not take the results that a list already has out of it.
    if record and (not row.reason or (row.reason == PAST_LIMIT and record.research)):
        result = Result.of(record, store.settings, row.name, row.key)
    else:
        result = Result(store.settings, row.name, SKIPPED, row.reason or _why_missing(store, row))
    result.row, result.header = row, header
    return result


def companies_among(results: Iterable[Result]) -> Iterator[Result]:
    """The first row about each company."""
    seen: set[tuple[str, str] | None] = {None}
    for result in results:
        if result.identity not in seen:
            seen.add(result.identity)
            yield result


def best(results: Iterable[Result], limit: int) -> list[Result]:
    return heapq.nsmallest(limit, results, key=lambda result: result.rank)


def _why_missing(store: Store, row: Row) -> str:
    if row.key in store.unreadable:
        return "this version cannot read its seller; upgrade Morpheus"
    return "its seller is not stored; run the file again"


def ranks(
    store: Store, tier: str | None, limit: int | None, unranked: Iterable[str]
) -> Iterator[tuple[str, str]]:
    """Each seller's rank and key, best first. The `unranked` keys are given their ranks here."""
    prefix = f"{store.rubric}#"
    if tier:
        prefix += f"{indexes.groups(store.settings).index(tier):03d}#"
    late = []
    for keys in batched(unranked, _BATCH):
        for record in store.load(keys).values():
            rank = indexes.rank_attributes(record, store.rubric, store.settings)["index2_sk"] or ""
            if rank.startswith(prefix):
                late.append((rank, record.key))
    stored: Iterable[tuple[str, str]]
    if limit:
        stored = indexes.ranking(store.table, prefix, limit // indexes.SHARDS + 2)
    else:  # all at once, so that a seller that is scored during an export does not slip past it
        stored = list(indexes.ranking(store.table, prefix, LARGEST_PAGE))
    seen = set()
    for rank, key in heapq.merge(sorted(late), stored):
        if key not in seen:
            seen.add(key)
            yield rank, key


def unranked_keys(store: Store) -> Iterator[str]:
    """The keys of the sellers that the schedule has yet to rank under this rubric."""
    try:
        yield from indexes.unranked(store.table, store.rubric)
    except MorpheusError as error:
        if isinstance(error.__cause__, ClientError) and "backfilling" in str(error.__cause__):
            message = "DynamoDB is still building the ranking's index. Try again in some minutes."
            raise MorpheusError("unavailable", message) from error
        raise


def _with_earlier_columns(store: Store, records: Sequence[Record]) -> list[Result]:
    """Outside a list, a seller still shows the columns that format 1 stored with it."""
    results = [Result.of(record, store.settings) for record in records]
    if rows := lists.earlier_rows(store.table, records):
        earlier = lists.earlier_lists(store.table)
        for result, record in zip(results, records, strict=True):
            if record.key in rows and (listed := earlier.get(record.earlier_list or "")):
                result.row, result.header = rows[record.key], listed.header
    return results
