"""Keeps a record that HubSpot always fails on from holding up the rest of its batch."""

import random
from collections.abc import Callable, Iterable

from morpheus_llm.hubspot import HubSpotError

# Halving a hundred down to one bad record fails eight times running. Many more is an outage.
_OUTAGE = 12


def call_isolating_faults(
    values: Iterable[str], call: Callable[[list[str]], object]
) -> dict[str, str]:
    """Make the call for as many values as it works for. Returns the others, with their errors."""
    every = list(values)
    random.shuffle(every)  # so that neighbours that all fail do not always pass for an outage
    parts, failed, in_a_row = [every] if every else [], {}, 0
    while parts:
        part = parts.pop()
        try:
            call(part)
            in_a_row = 0
        except HubSpotError as error:
            in_a_row += 1
            if not (error.status >= 500 or error.status == 207) or in_a_row > _OUTAGE:
                raise
            if half := len(part) // 2:
                parts += [part[:half], part[half:]]
            else:
                failed[part[0]] = error.message
    return failed
