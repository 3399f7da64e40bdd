"""The scorer Lambda: researches a batch of sellers together, and scores each."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from enrichment.config import Config, load_config
from enrichment.research.attempt import handle_message, shared_pace
from morpheus_sales.queues import batch_response, received


def handler(event: dict[str, Any], context: object) -> dict[str, Any]:
    return process(event, load_config("tavily"))


def process(event: dict[str, Any], config: Config) -> dict[str, Any]:
    messages, unreadable = received(event)
    pace = shared_pace(config.settings.tavily_per_minute / config.settings.concurrency)
    with ThreadPoolExecutor(len(messages) or 1) as pool:
        handled = pool.map(lambda message: handle_message(message, config, pace), messages.values())
        failed = [message_id for message_id, ok in zip(messages, handled, strict=True) if not ok]
    return batch_response(unreadable + failed)
