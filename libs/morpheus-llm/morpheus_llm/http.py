"""The shared HTTP pool, and the one way to wait out HTTP 429."""

import asyncio
import itertools
import ssl
from collections.abc import Awaitable, Callable
from functools import cache

import httpx2

from morpheus_llm.deadline import remaining

RETRIES = 4
BASE_SECONDS = 1.0
CAP_SECONDS = 30.0
NO_PROXY_FOR_LOOPBACK = {"all://127.0.0.1": None}


@cache
def tls() -> ssl.SSLContext:
    """For every client, since reading the certificates takes 20 ms."""
    return httpx2.create_ssl_context()


@cache
def client() -> httpx2.AsyncClient:
    """For use on the background loop, which its connections belong to."""
    return httpx2.AsyncClient(timeout=10, verify=tls(), mounts=NO_PROXY_FOR_LOOPBACK)


async def unthrottled(send: Callable[[], Awaitable[httpx2.Response]]) -> httpx2.Response:
    """Send again after each 429, for as long as the deadline allows."""
    attempts = itertools.count()
    while True:
        response = await send()
        if (seconds := backoff_seconds(response, next(attempts))) is None:
            return response
        await asyncio.sleep(seconds)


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
