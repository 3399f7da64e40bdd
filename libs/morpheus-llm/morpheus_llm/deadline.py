"""One deadline per request, visible to every call made on its behalf."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from morpheus_llm.errors import MorpheusError

_ends: ContextVar[float] = ContextVar("deadline", default=math.inf)


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """Allow the enclosed work `seconds` at most. A nested deadline can only shorten."""
    token = _ends.set(min(_ends.get(), time.monotonic() + seconds))
    try:
        yield
    finally:
        _ends.reset(token)


def remaining(at_most: float) -> float:
    """The timeout for the next call: `at_most`, or what is left of the deadline if that is less."""
    left = _ends.get() - time.monotonic()
    if left <= 0:
        raise MorpheusError("deadline", "The request ran out of time. Try again.")
    return min(left, at_most)
