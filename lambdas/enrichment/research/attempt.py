"""One attempt at a seller: research it if need be, and decide what a failure leads to."""

import random
import time
from functools import cache

from aws_lambda_powertools import Logger

from enrichment.config import WORKFLOW, Config
from enrichment.research.budget import Budget, DayCeilingReached
from enrichment.research.metering import Meter
from enrichment.research.pace import Pace
from enrichment.research.purchases import Purchases
from enrichment.research.researcher import Researcher
from morpheus_llm.deadline import deadline
from morpheus_llm.errors import MorpheusError
from morpheus_llm.metrics import Metric, emit
from morpheus_sales.cost import OPENING_CALLS, first_answer_usd
from morpheus_sales.queues import LONGEST_DELAY, Message
from morpheus_sales.sellers import erasure, finding, requests
from morpheus_sales.sellers.days import DAY, HOUR
from morpheus_sales.sellers.records import Failed, Identified, Outcome, Record, Scored, Status
from morpheus_sales.sellers.store import LONGEST_QUEUE_WAIT, Listing, Request

MAX_ATTEMPTS = 4
BATCH = 10  # the most sellers that one Lambda is given
_WORTH_RETRYING = ("unavailable", "deadline", "no_answer", "internal")

logger = Logger("enrichment-scorer")


@cache
def shared_pace(per_minute: float) -> Pace:
    return Pace(per_minute)


def handle_message(message: Message, config: Config, pace: Pace) -> bool:
    """False hands the message back to SQS, which counts that towards dead-lettering it."""
    lease = config.settings.scorer_timeout_seconds
    try:
        if record := config.store.claim(message.id, lease):
            Attempt(record, config, pace).run()
        else:
            # Another worker has it, or it is done. If done, that worker may have died before it
            # told the writer. Telling the writer twice does no harm.
            config.hubspot_queue.send([message])
    except Exception as error:
        if isinstance(error, MorpheusError) and error.code == "throttled":  # by DynamoDB
            logger.warning(error.message, seller=message.id, code=error.code)
            config.research_queue.send([message], min(lease, LONGEST_DELAY))
            return True
        logger.exception("The seller's state could not be stored", seller=message.id)
        return False
    return True


class Attempt:
    """Works on a leased seller. It ends in a result, a failure with its reason, or a wait."""

    def __init__(self, record: Record, config: Config, pace: Pace) -> None:
        self.record = record
        self.config = config
        self.settings = config.settings
        self.pace = pace
        self.budget = Budget(record, config.store, config.settings)
        self.purchases = Purchases(record, config.store, self.budget)
        self.meter = Meter(self.budget, config.settings)
        self.researched = False
        self.spent = 0.0
        self.metrics: dict[Metric, float] = {Metric.REQUESTS: 1}

    def run(self) -> None:
        started = time.monotonic()
        result: Outcome | MorpheusError | None
        try:
            result = self._find_outcome()
        except MorpheusError as error:
            result = error
        except Exception:
            logger.exception("Research broke", seller=self.record.key)
            result = MorpheusError("internal", "Research broke. See `morpheus logs`.")
        self.spent = self.budget.close()
        # After `invalid_input` the pages were of no use, so the next request looks afresh.
        if isinstance(result, MorpheusError) and result.code != "invalid_input":
            self.purchases.save()
        elif result and self.record.has_kept:
            self.config.store.drop_kept_replies(self.record.key)
            self.record.has_kept = False
        if outcome := self._wait_or_fail(result) if isinstance(result, MorpheusError) else result:
            self._finish(outcome)
        if self.researched:
            self.metrics[Metric.TOKENS] = self.meter.tokens
            self.metrics[Metric.COST_USD] = self.spent
            self.metrics[Metric.LATENCY_MS] = (time.monotonic() - started) * 1000
        emit(self.config.stage, WORKFLOW, self.metrics)

    def _find_outcome(self) -> Outcome | None:
        """None means that the seller has been put off until later."""
        record, settings = self.record, self.settings
        if record.same_as:
            return Identified(record.same_as)
        if record.research and not record.forced:
            age = time.time() - record.research.researched_at.timestamp()
            if age < settings.fresh_days * DAY:
                return Scored(record.research)
        if record.attempts > MAX_ATTEMPTS:  # every earlier attempt took its Lambda with it
            raise MorpheusError("internal", "Research kept being cut off. See `morpheus logs`.")
        if record.refreshing and self.config.research_queue.backlog() >= BATCH:
            self._wait("A refresh waits for the sellers that are queued.", 300, Status.WAITING)
            return None
        if not self.config.store.days.admit(record, settings.sellers_per_day):
            reason = f"Today's {settings.sellers_per_day:,} sellers are used up (sellers_per_day)."
            self._wait(reason, DAY - time.time() % DAY, Status.WAITING)
            return None
        researcher = Researcher(record.seller, self.config, self.pace, self.purchases, self.meter)
        self.purchases.load()
        is_name = record.seller.needs_look_up
        searches = max(0, (1 if is_name else OPENING_CALLS) - len(self.purchases.replies))
        # With the model's share, so that no page is bought that cannot then be read.
        self.budget.reserve(first_answer_usd(settings, searches))
        self.researched = True
        if searches:
            time.sleep(self.pace.reserve(searches, settings.max_seconds))
        with deadline(settings.max_seconds):
            return Identified(researcher.identify()) if is_name else Scored(researcher.research())

    def _wait_or_fail(self, error: MorpheusError) -> Outcome | None:
        """Put the seller off if trying again could help, and otherwise return its failure."""
        logger.warning(error.message, seller=self.record.key, code=error.code)
        attempts, pause = self.record.attempts, self.settings.retry_seconds
        if error.code == "not_configured":
            self.config.secret.forget()  # so that a mended key takes effect at once
        if error.code == "throttled":
            self.metrics[Metric.THROTTLES] = 1
            seconds = min(pause * 2 ** min(self.record.throttles, 12), HOUR) * random.uniform(1, 2)
            self.record.throttles += 1
            status = Status.QUEUED if seconds <= LONGEST_DELAY else Status.WAITING
            self._wait(error.message, seconds, status)
        elif isinstance(error, DayCeilingReached):
            # Before midnight too: others give back what they reserved, and a ceiling can be raised.
            self._wait(error.message, min(HOUR, DAY - time.time() % DAY), Status.WAITING)
        elif error.code == "quota_exhausted":
            self.metrics[Metric.TOOL_FAILURES] = 1
            self._wait(error.message, HOUR, Status.WAITING)
        elif error.code in _WORTH_RETRYING and attempts < MAX_ATTEMPTS:
            self._wait(error.message, pause * 2 ** (attempts - 1), uses_an_attempt=True)
        else:
            if error.code != "invalid_input":  # a dead website is no fault of the deployment
                self.metrics[Metric.ERRORS] = 1
            return Failed(error.message, dead=error.code == "invalid_input")
        return None

    def _wait(
        self,
        reason: str,
        seconds: float,
        status: Status = Status.QUEUED,
        uses_an_attempt: bool = False,
    ) -> None:
        """A new message carries the retry, so that waiting never uses up the old one's receives."""
        if not uses_an_attempt:
            self.record.attempts -= 1
        # A long wait is left to the schedule, and so cannot outlast SQS's retention.
        due = time.time() + (seconds if status == Status.WAITING else LONGEST_QUEUE_WAIT)
        stored = self.config.store.release_for_later(self.record, status, reason, due, self.spent)
        if stored and self.record.refreshing and not stored.refreshing:  # someone has asked since
            self.config.store.request(Listing(stored.seller), stored, Request())
            status, seconds = Status.QUEUED, 0
        if status == Status.QUEUED:
            message = Message(id=self.record.key)
            self.config.research_queue.send([message], min(seconds, LONGEST_DELAY))

    def _finish(self, outcome: Outcome) -> None:
        store, name = self.config.store, self.record
        if isinstance(outcome, Identified):
            # First, so that the name never points at a seller that nobody asked for.
            name = store.point_name_at(name, outcome.domain) or name
            if name.same_as and not self._follow_look_up(name):
                if name.same_as not in store.unreadable:
                    erasure.erase_name(store.table, name)
                    return
                outcome = Failed("This version cannot read that seller. Upgrade Morpheus.")
        if not (stored := store.finish(self.record, outcome, self.spent)):
            return
        if stored.status == Status.IDENTIFIED:
            if stored.revision > name.revision + 1:  # it was asked for again meanwhile
                self._follow_look_up(stored)
            if stored.supplied:
                store.supply(stored.key, dict.fromkeys(stored.supplied))
        if stored.unwritten:
            self.config.hubspot_queue.send([Message(id=stored.key)])
        if stored.research:
            finding.add_name(store, stored, stored.research.name)

    def _follow_look_up(self, name: Record) -> bool:
        assert name.same_as
        return requests.follow_look_up(
            self.config.store, self.config.research_queue, name, name.same_as
        )
