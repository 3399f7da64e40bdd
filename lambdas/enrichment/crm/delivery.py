"""What becomes of the HubSpot queue's messages when their work fails."""

from collections.abc import Callable

from aws_lambda_powertools import Logger

from enrichment.config import WORKFLOW, Config
from enrichment.crm import writing
from morpheus_llm.deadline import deadline
from morpheus_llm.errors import MorpheusError
from morpheus_llm.metrics import Metric, emit
from morpheus_sales.queues import LONGEST_DELAY, Message

HUBSPOT_SECONDS = 20  # for each of the two jobs, within the Lambda's 60
# After these, a seller is left to the schedule, and a company (by then a day old) to SQS.
_MAX_TRIES = {"seller": 5, "company": 100}

type Job = Callable[[set[str], Config], set[str]]

logger = Logger("enrichment-writer")


def deliver(messages: set[Message], config: Config) -> list[Message]:
    """Returns the messages to hand back to SQS, which counts that towards dead-lettering them."""
    handed_back = []
    for kind, job in (("company", writing.look_up), ("seller", writing.write)):
        if batch := [message for message in messages if message.kind == kind]:
            with deadline(HUBSPOT_SECONDS):
                handed_back += _run(job, batch, config)
    return handed_back


def _run(job: Job, batch: list[Message], config: Config) -> list[Message]:
    try:
        failed = job({message.id for message in batch}, config)
        return _try_again([message for message in batch if message.id in failed], config)
    except MorpheusError as error:
        logger.warning(error.message, code=error.code)
        throttled = error.code in ("throttled", "quota_exhausted")
        emit(config.stage, WORKFLOW, {Metric.THROTTLES if throttled else Metric.ERRORS: 1})
        if throttled or error.code in ("unavailable", "deadline"):
            soon = error.code != "quota_exhausted"
            config.hubspot_queue.send(
                batch, config.settings.retry_seconds if soon else LONGEST_DELAY
            )
            return []
        if error.code == "not_configured":
            return batch
    except Exception:
        logger.exception("The batch broke")
    if len(batch) == 1:
        return batch
    half = len(batch) // 2  # until the poison message stands alone
    return _run(job, batch[:half], config) + _run(job, batch[half:], config)


def _try_again(messages: list[Message], config: Config) -> list[Message]:
    exhausted = [message for message in messages if message.tries >= _MAX_TRIES[message.kind]]
    for message in set(messages) - set(exhausted):
        delay = min(config.settings.retry_seconds * 2**message.tries, LONGEST_DELAY)
        config.hubspot_queue.send([message.model_copy(update={"tries": message.tries + 1})], delay)
    return [message for message in exhausted if message.kind == "company"]
