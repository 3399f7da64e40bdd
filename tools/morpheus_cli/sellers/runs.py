"""Hand a list to a stage and follow it. The work itself goes on in AWS, watched or not."""

import getpass
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import batched

from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from morpheus_cli.client.target import Target
from morpheus_cli.output import err, plain
from morpheus_cli.sellers.upload import Upload
from morpheus_llm.errors import MorpheusError
from morpheus_sales.queues import Queue
from morpheus_sales.results import reading
from morpheus_sales.results.result import Result
from morpheus_sales.sellers import erasure, finding, lists, migration, requests
from morpheus_sales.sellers.lists import SellerList
from morpheus_sales.sellers.records import Record, Status
from morpheus_sales.sellers.store import Request, Store

_LONGEST_PAUSE_SECONDS = 3
_HUBSPOT_PATIENCE_SECONDS = 20
_DEAD_LETTERS = "DeadLetterQueueUrl"


@dataclass
class Run:
    store: Store
    list: SellerList
    upload: Upload
    counts: Counter[str] = field(default_factory=Counter)  # of the sellers that are done, by status
    spent_usd: float = 0
    unwritten: set[str] = field(default_factory=set)  # scored, but not yet in HubSpot
    _counted: set[str] = field(default_factory=set)

    def count_if_done(self, record: Record) -> bool:
        if record.status == Status.QUEUED:
            return False
        if record.key not in self._counted:
            self._counted.add(record.key)
            self.spent_usd += record.spent_usd
            self.counts[record.status] += 1
            if record.status == Status.SCORED and record.unwritten:
                self.unwritten.add(record.key)
        return True

    def rows(self) -> Iterator[Result]:
        return reading.of_rows(self.store, self.upload.rows, self.list.header)

    def __str__(self) -> str:
        return f"{tally(self.counts)}, about ${self.spent_usd:,.2f} spent"


def tally(counts: Counter[str]) -> str:
    more = {"waiting": "waiting", "review": "for review"}
    rest = "".join(
        f", {counts[status]:,} {words}" for status, words in more.items() if counts[status]
    )
    return f"{counts['scored']:,} done, {counts['failed']:,} failed{rest}"


def store_of(target: Target) -> Store:
    """With any sellers of an earlier release moved first, so that none is missing."""

    def warn(text: str) -> None:
        err.print(plain(text), style="yellow")

    settings = target.settings.enrichment
    store = (
        Store.open(target.table, warn) if settings.enabled else Store(target.table, settings, warn)
    )
    if moved := migration.migrate(store):
        err.print(f"Moved {moved:,} sellers to this version's format.", style="dim")
    return store


def user_of(target: Target) -> str:
    """Who is shown beside a value that this command supplies."""
    if target.local:
        return getpass.getuser()
    return target.aws.sts.get_caller_identity()["Arn"].rpartition("/")[2]


def queue_of(target: Target, name: str) -> Queue:
    return Queue(target.output(f"{name}QueueUrl"), target.aws)


def enrich(target: Target, store: Store, upload: Upload, listed: SellerList, how: Request) -> Run:
    """Returns once every seller is scored, has failed, or waits for a cap or a quota."""
    target.secret("tavily").value()  # one error now is better than one for each seller
    queue, run, keys = queue_of(target, "Research"), Run(store, listed, upload), list[str]()
    parts = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
    with Progress(*parts, console=err, transient=True, disable=not err.is_terminal) as progress:
        wanted = requests.listings(upload.sellers, upload.supplied)
        bar = progress.add_task("Queueing", total=len(wanted))
        for chunk in batched(wanted, 100):
            keys += requests.submit(store, queue, list(chunk), how)
            progress.update(bar, completed=len(keys))
        progress.update(bar, description="Saving the list")
        lists.save(store.table, listed, upload.rows)
        erasure.erase_late_rows(store.table, listed, upload.rows)
        # Longer than SQS takes to deliver a dead worker's sellers again.
        patience = 8 * target.settings.enrichment.scorer_timeout_seconds
        left = 0
        for left in _follow(store, keys, run.count_if_done, patience):
            progress.update(bar, completed=len(keys) - left, description=str(run))
        if left:
            message = f"{left:,} sellers stay queued, but none has finished lately."
            raise MorpheusError("unavailable", f"{message} See `morpheus logs`.")
        for left in _follow(
            store, run.unwritten, _is_written_or_refused, _HUBSPOT_PATIENCE_SECONDS
        ):
            progress.update(bar, completed=len(keys) - left, description="Writing to HubSpot")
    return run


def _is_written_or_refused(record: Record) -> bool:
    return not record.unwritten or bool(record.hubspot_error)


def _follow(
    store: Store, keys: Iterable[str], is_done: Callable[[Record], bool], patience: float
) -> Iterator[int]:
    """Yields how many sellers are left, until none is or none has finished for too long."""
    pending, last_change = deque(keys), time.monotonic()
    while pending:
        if _poll(store, pending, is_done):
            last_change = time.monotonic()
        yield len(pending)
        if (quiet := time.monotonic() - last_change) > patience:
            return
        if pending:  # every look costs reads, so a long or slow run is looked at less often
            time.sleep(min(0.25 + len(pending) / 500 + quiet / 10, _LONGEST_PAUSE_SECONDS))


def _poll(store: Store, pending: deque[str], is_done: Callable[[Record], bool]) -> bool:
    """Take the sellers that are done off `pending`, and say whether there were any.

    Sellers finish roughly in order, so reading stops at a hundred of which none has.
    """
    undone: list[str] = []
    changed = False
    while pending:
        keys = [pending.popleft() for _ in range(min(100, len(pending)))]
        records = store.load(keys).values()
        busy = [record.key for record in records if not is_done(record)]
        undone += busy
        undone += (r.same_as for r in records if r.same_as and r.status == Status.IDENTIFIED)
        if len(busy) == len(records) > 0:
            break
        changed = True
    pending.extendleft(reversed(undone))
    return changed


def seller_named(target: Target, name_or_address: str) -> str:
    """The key of the one seller that the text stands for."""
    keys = finding.matching_keys(store_of(target), name_or_address).values()
    return finding.only_key(keys, name_or_address)


def forget_seller(target: Target, name_or_address: str) -> int:
    """Erase a seller's research, pages, score and rows. Returns how many of those went."""
    return sum(erasure.forget(store_of(target), name_or_address).values())


def redrive(target: Target) -> dict[str, int]:
    """Move every dead letter back to its queue. Returns how many, by queue."""
    sqs, moved = target.aws.sqs, {}
    for output in filter(lambda name: name.endswith(_DEAD_LETTERS), target.outputs):
        name, dead = output.removesuffix(_DEAD_LETTERS), target.output(output)
        moved[name] = 0
        receive = partial(sqs.receive_message, MaxNumberOfMessages=10, WaitTimeSeconds=1)
        while messages := receive(QueueUrl=dead).get("Messages"):
            for message in messages:
                sqs.send_message(
                    QueueUrl=target.output(f"{name}QueueUrl"), MessageBody=message["Body"]
                )
                sqs.delete_message(QueueUrl=dead, ReceiptHandle=message["ReceiptHandle"])
                moved[name] += 1
    return moved
