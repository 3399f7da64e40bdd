"""Erasing one actor from AgentCore Memory."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from morpheus_cli.target import Target
from morpheus_llm import memory_ids

# Memory allows five deletions a second in a session, and twenty in the account.
PAUSE_SECONDS = 0.21
SESSIONS_AT_ONCE = 4


def forget_actor(target: Target, tenant_id: str | None, actor_id: str) -> dict[str, int]:
    client = target.client("bedrock-agentcore")
    memory = {"memoryId": target.output("MemoryId")}
    actor = {**memory, "actorId": memory_ids.actor_key(tenant_id, actor_id)}
    sessions = _listed(client, "list_sessions", "sessionSummaries[].sessionId", **actor)
    with ThreadPoolExecutor(SESSIONS_AT_ONCE) as pool:
        turns = sum(pool.map(partial(_erase_session, client, actor), sessions))
    # Last, since records are extracted from events that still exist.
    path = memory_ids.ACTOR_PATH.format(**actor)
    query = "memoryRecordSummaries[].memoryRecordId"
    records = _listed(client, "list_memory_records", query, **memory, namespacePath=path)
    for record in records:
        with suppress(client.exceptions.ResourceNotFoundException):
            client.delete_memory_record(**memory, memoryRecordId=record)
    return {"turns": turns, "memories": len(records)}


def _erase_session(client: Any, actor: dict[str, str], session_id: str) -> int:
    session = {**actor, "sessionId": session_id}
    events = _listed(client, "list_events", "events[].eventId", **session, includePayloads=False)
    for event in events:
        with suppress(client.exceptions.ResourceNotFoundException):
            client.delete_event(**session, eventId=event)
        time.sleep(PAUSE_SECONDS)
    return len(events)


def _listed(client: Any, operation: str, query: str, **request: Any) -> list[str]:
    """Every page before any deletion, which would shift the later pages."""
    try:
        return list(client.get_paginator(operation).paginate(**request).search(query))
    except client.exceptions.ResourceNotFoundException:
        if operation != "list_sessions":
            raise
        return []  # an actor that was never seen
