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
from morpheus_cli.sellers.intake import Intake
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
    intake: Intake
    counts: Counter[str] = field(default_factory=Counter)  # of the sellers that settled, by status
    spent_usd: float = 0
    scored: set[str] = field(default_factory=set)
    _noted: set[str] = field(default_factory=set)

    def settles(self, record: Record) -> bool:
        if record.status == Status.QUEUED:
            return False
        if record.key not in self._noted:
            self._noted.add(record.key)
            self.spent_usd += record.spent_usd
            self.counts[record.status] += 1
            if record.status == Status.SCORED and record.unwritten:
                self.scored.add(record.key)
        return True

    def rows(self) -> Iterator[Result]:
        return reading.of_rows(self.store, self.intake.rows, self.list.header)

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


def enrich(target: Target, store: Store, intake: Intake, listed: SellerList, how: Request) -> Run:
    """Returns once every seller is scored, has failed, or waits for a cap or a quota."""
    target.secret("tavily").value()  # one error now is better than one for each seller
    queue, run, keys = queue_of(target, "Research"), Run(store, listed, intake), list[str]()
    parts = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
    with Progress(*parts, console=err, transient=True, disable=not err.is_terminal) as progress:
        wanted = requests.listings(intake.sellers, intake.supplied)
        bar = progress.add_task("Queueing", total=len(wanted))
        for chunk in batched(wanted, 100):
            keys += requests.submit(store, queue, list(chunk), how)
            progress.update(bar, completed=len(keys))
        progress.update(bar, description="Saving the list")
        lists.save(store.table, listed, intake.rows)
        erasure.erase_late_rows(store.table, listed, intake.rows)
        # Longer than SQS takes to deliver a dead worker's sellers again.
        patience = 8 * target.settings.enrichment.scorer_timeout_seconds
        left = 0
        for left in _follow(store, keys, run.settles, patience):
            progress.update(bar, completed=len(keys) - left, description=str(run))
        if left:
            message = f"{left:,} sellers stay queued, but none has finished lately."
            raise MorpheusError("unavailable", f"{message} See `morpheus logs`.")
        for left in _follow(store, run.scored, _has_met_hubspot, _HUBSPOT_PATIENCE_SECONDS):
            progress.update(bar, completed=len(keys) - left, description="Writing to HubSpot")
    return run


def _has_met_hubspot(record: Record) -> bool:
    return not record.unwritten or bool(record.hubspot_error)


def _follow(
    store: Store, keys: Iterable[str], settles: Callable[[Record], bool], patience: float
) -> Iterator[int]:
    """Yields how many sellers are left, until none is or none has settled for too long."""
    pending, last_change = deque(keys), time.monotonic()
    while pending:
        if _poll(store, pending, settles):
            last_change = time.monotonic()
        yield len(pending)
        if (quiet := time.monotonic() - last_change) > patience:
            return
        if pending:  # every look costs reads, so a long or slow run is looked at less often
            time.sleep(min(0.25 + len(pending) / 500 + quiet / 10, _LONGEST_PAUSE_SECONDS))


def _poll(store: Store, pending: deque[str], settles: Callable[[Record], bool]) -> bool:
    """Sellers finish roughly in order, so reading stops at a hundred of which none has."""
    unsettled: list[str] = []
    changed = False
    while pending:
        keys = [pending.popleft() for _ in range(min(100, len(pending)))]
        records = store.load(keys).values()
        still = [record.key for record in records if not settles(record)]
        unsettled += still
        unsettled += (r.same_as for r in records if r.same_as and r.status == Status.IDENTIFIED)
        if len(still) == len(records) > 0:
            break
        changed = True
    pending.extendleft(reversed(unsettled))
    return changed


def seller_named(target: Target, name_or_address: str) -> str:
    """The key of the one seller that the text stands for."""
    keys = finding.matching_keys(store_of(target), name_or_address).values()
    return finding.only([*set(keys)], name_or_address)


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
