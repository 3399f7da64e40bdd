"""The shared HTTP pool, and the one policy for HTTP 429."""

from functools import cache

import httpx2

from morpheus_llm.deadline import remaining

RETRIES = 4
BASE_SECONDS = 1.0
CAP_SECONDS = 30.0


@cache
def client() -> httpx2.Client:
    return httpx2.Client(timeout=10)


def is_daily_limit(response: httpx2.Response) -> bool:
    return '"DAILY"' in response.text


def backoff_seconds(response: httpx2.Response, attempt: int) -> float | None:
    """How long to wait before sending again, or None to give up. `attempt` counts from 0."""
    if response.status_code != 429 or attempt >= RETRIES or is_daily_limit(response):
        return None
    asked = response.headers.get("Retry-After", "")
    seconds = min(float(asked) if asked.isdecimal() else BASE_SECONDS * 2**attempt, CAP_SECONDS)
    # A wait that uses up the deadline would hide the cause.
    return seconds if seconds < remaining(seconds + 1) else None
