"""Where a seller stands in the table's two indexes. Either can be a moment behind the table.

`index1` holds when a seller's next step is due, and `index2` its rank, as text that sorts
the best first. Each spreads sellers over several partitions, so that none gets hot, and a
reader merges them.
"""

import heapq
import time
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from operator import itemgetter
from typing import Any, Literal

from morpheus_llm.aws.table import Item, Table
from morpheus_sales.scores import SellerScore
from morpheus_sales.scoring import DISQUALIFIED, UNRATED
from morpheus_sales.sellers.records import Record, Status
from morpheus_sales.settings import EnrichmentSettings

# Part of the stored format. A partition takes 1,000 writes a second.
SHARDS = 8
RANKED_NAME_LENGTH = 60  # the most characters of a name that a rank holds
FORMAT_1_DUE = "due"
REVIEW = "review"
UNRANKED = {"index2_sk": "!"}  # under no rubric, so the schedule ranks and writes the seller again

# Refreshes are apart, so that however many are overdue, other work is found first.
type Lane = Literal["due", "refresh"]


def shard(key: str) -> int:
    return zlib.crc32(key.encode()) % SHARDS


def sortable_time(at: float) -> str:
    return f"{int(at):011d}"


def due_attributes(record: Record, at: float | None, lane: Lane = "due") -> Item:
    if at is None:
        return {"index1_pk": None, "index1_sk": None}
    # A format 1 item stays where the migration looks for it.
    partition = FORMAT_1_DUE if record.format == 1 else f"{lane}#{shard(record.key)}"
    return {"index1_pk": partition, "index1_sk": sortable_time(at)}


def overdue(table: Table, lane: Lane, first_page: int | None = None) -> Iterator[Item]:
    """The longest overdue first."""
    return _merged(table, "index1", lane, "<= :now", first_page, now=sortable_time(time.time()))


def groups(settings: EnrichmentSettings) -> list[str]:
    """The tiers and the other groups, best first. Sellers without a result come after them all."""
    tiers = sorted(settings.tiers, key=settings.tiers.__getitem__, reverse=True)
    return [*tiers, UNRATED, REVIEW, DISQUALIFIED]


def rank_text(
    score: SellerScore | None, in_review: bool, name: str, settings: EnrichmentSettings
) -> str:
    """Text that sorts the best seller first."""
    known = groups(settings)
    group = known.index(score.tier) if score else known.index(REVIEW) if in_review else len(known)
    proven, possible = (score.score or 0, score.possible or 0) if score else (0, 0)
    name = name.casefold()[:RANKED_NAME_LENGTH]
    return f"{group:03d}#{100 - proven:03d}#{100 - possible:03d}#{name}"


def rank_attributes(record: Record, rubric: str, settings: EnrichmentSettings) -> Item:
    """A rank starts with the rubric's fingerprint, so those of any other rubric stand apart."""
    if record.status == Status.IDENTIFIED:
        return {"index2_pk": None, "index2_sk": None}
    rank = rank_text(record.score, bool(record.research), record.name or record.key, settings)
    return {"index2_pk": f"rank#{shard(record.key)}", "index2_sk": f"{rubric}#{rank}"}


def ranking(table: Table, prefix: str, first_page: int) -> Iterator[tuple[str, str]]:
    """The ranks that start with the prefix, in order, each with its seller's key."""
    items = _merged(table, "index2", "rank", "BETWEEN :a AND :z", first_page, **_range(prefix))
    return ((item["index2_sk"], key_in(item)) for item in items)


def any_ranked(table: Table) -> bool:
    return any(_merged(table, "index2", "rank", ">= :lowest", 1, lowest="!"))


def name_in_rank(rank: str) -> str:
    """The start of the seller's name, or else of its key."""
    return rank.split("#", 4)[-1]


def unranked(table: Table, rubric: str) -> Iterator[str]:
    """The keys of the sellers that were last ranked under another rubric."""
    edges = _range(f"{rubric}#")
    for test, edge in (("< :edge", edges["a"]), ("> :edge", edges["z"])):
        yield from map(key_in, _merged(table, "index2", "rank", test, 100, edge=edge))


def _range(prefix: str) -> dict[str, str]:
    """A prefix ends in `#`, and `$` is the character after it."""
    return {"a": prefix, "z": prefix[:-1] + "$"}


def key_in(item: Item) -> str:
    return str(item["pk"]).removeprefix("seller#")


def _merged(
    table: Table, index: str, lane: str, test: str, first_page: int | None, **values: Any
) -> Iterator[Item]:
    """The items of every shard whose sort key passes `test`, as one sorted stream."""

    def start(number: int) -> Iterator[Item]:
        when = f"{index}_pk = :shard AND {index}_sk {test}"
        items = table.query(when, index, first_page, shard=f"{lane}#{number}", **values)
        return chain(list(islice(items, 1)), items)

    with ThreadPoolExecutor(SHARDS) as pool:  # the first pages are fetched together
        started = list(pool.map(start, range(SHARDS)))
    return heapq.merge(*started, key=itemgetter(f"{index}_sk"))
