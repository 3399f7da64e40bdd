"""Turns at HubSpot's search, which allows an account five requests a second.

Each session runs on a machine of its own, so reps who start together line up in the table.
"""

import time
from contextlib import suppress

from morpheus_llm import loop
from morpheus_llm.aws.table import Key, Table
from morpheus_llm.errors import MorpheusError

SPACING_SECONDS = 0.25  # leaves one search a second for briefs
WINDOW_SECONDS = 1.0
TABLE_SECONDS = 2
_KEY = Key.single("pace", "hubspot-search")


def waits(table: Table, searches: int, at_most: float) -> list[float]:
    """How long each search must wait for its turn. Refuses if that is over `at_most` seconds."""
    # Without the table, each search takes its chance and waits out any 429.
    found: list[float] | None = [0.0] * searches
    with suppress(MorpheusError, TimeoutError):
        found = loop.in_thread(_reserve, table, searches, at_most).result(TABLE_SECONDS)
    if found is None:
        raise MorpheusError("throttled", "Many reps are waiting for HubSpot. Try again shortly.")
    return found


def _reserve(table: Table, searches: int, at_most: float) -> list[float] | None:
    now, length = time.time(), searches * SPACING_SECONDS
    idle = "attribute_not_exists(pk) OR #free_at <= :now"
    if table.update(_KEY, {"free_at": now + WINDOW_SECONDS}, when=idle, now=now):
        return [0.0] * searches  # nobody else is searching, so all go at once
    line = table.update(_KEY, {}, {"free_at": length}, "#free_at < :last", last=now + at_most)
    if not line:
        return None
    first = float(line["free_at"]) - length - time.time()
    return [max(first + turn * SPACING_SECONDS, 0) for turn in range(searches)]
