"""The schedule's round: resume what is overdue, apply a new rubric, refresh what is stale."""

from concurrent.futures import ThreadPoolExecutor
from itertools import batched, islice

from aws_lambda_powertools import Logger

from enrichment.config import Config
from morpheus_sales.cost import OPENING_CALLS, first_answer_usd, refresh_ceiling
from morpheus_sales.queues import Message
from morpheus_sales.sellers import indexes, migration, rubric
from morpheus_sales.sellers.store import LONGEST_QUEUE_WAIT, LONGEST_WRITE_WAIT, Listing, Request

ROUND_SECONDS = 300
MAX_PER_ROUND = 3000  # of each kind, which fits the Lambda's time. The next round goes on.
_MIGRATION_SECONDS = 60

logger = Logger("enrichment-intake")


def run(config: Config) -> dict[str, int]:
    # A deploy has done this already, unless the Lambda's code was replaced some other way.
    rubric.publish(config.store.table, rubric.as_text(config.settings))
    counts = {
        "migrated": migration.migrate(config.store, _MIGRATION_SECONDS),
        "overdue": _resume_overdue(config),
        "refreshed": _refresh(config),
        "rescored": _apply_rubric(config),
    }
    logger.info("Round finished", extra=counts)
    return counts


def _resume_overdue(config: Config) -> int:
    count = 0
    for record in islice(config.store.overdue("due"), MAX_PER_ROUND):
        queue = config.research_queue if record.pending else config.hubspot_queue
        wait = LONGEST_QUEUE_WAIT if record.pending else LONGEST_WRITE_WAIT
        if config.store.postpone(record, wait):
            queue.send([Message(id=record.key)])
        count += 1
    return count


def _refresh(config: Config) -> int:
    """Only while nothing is queued, and spread over the round, so that no list waits behind it."""
    store, settings = config.store, config.settings
    if not settings.refresh or config.research_queue.backlog():
        return 0
    done, spent = store.days.so_far()
    affordable = (refresh_ceiling(settings) - spent) / first_answer_usd(settings)
    half_the_rate = settings.tavily_per_minute / OPENING_CALLS * ROUND_SECONDS / 60 / 2
    room = int(min(settings.sellers_per_day - done, affordable, half_the_rate, MAX_PER_ROUND))
    if room <= 0:
        return 0
    stale = list(islice(store.overdue("refresh", room // indexes.SHARDS + 1), room))
    for number, record in enumerate(stale):
        if store.postpone(record, LONGEST_QUEUE_WAIT):
            if not record.pending:
                store.request(Listing(record.seller), record, Request(refreshing=True))
            config.research_queue.send([Message(id=record.key)], number * ROUND_SECONDS / room)
    return len(stale)


def _apply_rubric(config: Config) -> int:
    """Rank stored facts again after the settings change. Nothing is researched."""
    store, count = config.store, 0
    with ThreadPoolExecutor(8) as pool:
        for keys in batched(indexes.unranked(store.table, store.rubric), 100):
            records = list(pool.map(store.rerank, store.load(keys).values()))
            config.hubspot_queue.send(Message(id=r.key) for r in records if r.unwritten)
            if (count := count + len(records)) >= MAX_PER_ROUND:
                break
    return count
