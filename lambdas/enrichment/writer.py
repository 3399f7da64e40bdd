"""The writer Lambda makes every HubSpot call, so that one concurrency cap keeps to its rate.

It writes results back, and looks up the companies that webhooks announce.
"""

from collections.abc import Callable
from typing import Any

from aws_lambda_powertools import Logger

from enrichment import companies
from enrichment.config import WORKFLOW, Config, load_config
from enrichment.queues import LONGEST_DELAY, Message, batch_response, received, submit
from enrichment.records import Seller
from enrichment.settings import IDENTITY_PROPERTIES
from enrichment.store import HOUR
from morpheus_llm.deadline import deadline
from morpheus_llm.errors import MorpheusError
from morpheus_llm.hubspot import HubSpot
from morpheus_llm.metrics import Metric, emit

_HUBSPOT_SECONDS = 40  # for each of the two steps, within the Lambda's 120

logger = Logger("enrichment-writer")


def handler(event: dict[str, Any], context: object) -> dict[str, Any]:
    return process(event, load_config("hubspot"))


def process(event: dict[str, Any], config: Config) -> dict[str, Any]:
    messages, failed = received(event)
    for kind, step in (("company", _look_up), ("seller", _write)):
        batch = {message_id: m for message_id, m in messages.items() if m.kind == kind}
        if batch and not _run(step, set(batch.values()), config):
            failed += batch
    return batch_response(failed)


def _run(step: Callable[[set[str], Config], None], messages: set[Message], config: Config) -> bool:
    """False hands the messages back to SQS, which counts that towards dead-lettering them."""
    try:
        with deadline(_HUBSPOT_SECONDS):
            step({message.id for message in messages}, config)
    except MorpheusError as error:
        logger.warning(error.message, code=error.code)
        throttled = error.code in ("throttled", "quota_exhausted")
        emit(config.stage, WORKFLOW, {Metric.THROTTLES if throttled else Metric.ERRORS: 1})
        if not (throttled or error.code in ("unavailable", "deadline")):
            return False
        soon = error.code != "quota_exhausted"
        config.hubspot_queue.send(
            messages, config.settings.retry_seconds if soon else LONGEST_DELAY
        )
    except Exception:
        logger.exception("The batch broke")
        return False
    return True


def _look_up(company_ids: set[str], config: Config) -> None:
    """Events arrive late and out of order, so only the company as it is now counts."""
    hubspot = HubSpot(config.secret, config.endpoints.hubspot_api)
    found = hubspot.batch_read("companies", sorted(company_ids), IDENTITY_PROPERTIES)
    sellers = (Seller.from_company(company["id"], company["properties"]) for company in found)
    submit(config.store, config.research_queue, [seller for seller in sellers if seller])


def _write(keys: set[str], config: Config) -> None:
    records = [record for record in config.store.load(keys).values() if record.unwritten]
    hubspot = HubSpot(config.secret, config.endpoints.hubspot_api)
    try:
        refused = companies.write(hubspot, records, config.settings)
    except MorpheusError as error:
        if error.code not in ("not_configured", "quota_exhausted"):
            raise
        # Neither mends soon. The results stay unwritten, and the schedule brings them back.
        logger.warning(error.message, code=error.code)
        emit(config.stage, WORKFLOW, {Metric.TOOL_FAILURES: 1})
        for record in records:
            config.store.note_write(record, error.message, retry_in=HOUR)
        return
    for record in records:
        config.store.note_write(record, refused.get(record.key))
    if refused:
        logger.warning("HubSpot refused some companies", sellers=sorted(refused))
        emit(config.stage, WORKFLOW, {Metric.TOOL_FAILURES: len(refused)})
