"""Erasing what is stored for one caller: turns, long-term memory, drafts, usage and feedback.

An actor's corrections to sellers stay, without the signature that says who made them.
"""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from botocore.exceptions import ClientError

from agentcore.dialler.wrap_up.drafts import KEEP_DAYS, POINTER, key_prefix
from agentcore.usage.ledger import Ledger
from morpheus_cli.client.runtime import runtime_session_id
from morpheus_cli.client.target import Target
from morpheus_cli.operations.rollback import history_entries
from morpheus_cli.operations.versions import describe_version
from morpheus_llm import memory_ids
from morpheus_llm.aws.table import Key
from morpheus_llm.errors import MorpheusError
from morpheus_sales.sellers import authors

# Memory allows five deletions a second in a session, and twenty in the account.
PAUSE_SECONDS = 0.21
SESSIONS_AT_ONCE = 4
DAYS_TO_DELETE = 7  # that DynamoDB may take, once an item has expired


def forget_actor(target: Target, tenant_id: str | None, actor_id: str) -> dict[str, int]:
    erased, scan = Counter[str](), _may_hold_unindexed_drafts(target)
    for spelling in Ledger(target.table).spellings_of(tenant_id, actor_id):
        caller = memory_ids.actor_key(tenant_id, spelling)
        # First, since `_erase` ends by erasing the spelling, which a second attempt would need.
        erased.update(names_on_corrections=authors.erase(target.table, caller, spelling))
        erased.update(_erase(target, tenant_id, spelling, "", scan))
    return dict(erased)


def forget_session(target: Target, tenant_id: str | None, session: str) -> dict[str, int]:
    """A session that named no actor, by the name that the command or a backend gave it."""
    erased, scan = Counter[str](), _may_hold_unindexed_drafts(target)
    for session_id in {session, runtime_session_id(session)}:
        erased.update(_erase(target, tenant_id, None, session_id, scan))
    return dict(erased)


def _erase(
    target: Target, tenant_id: str | None, actor_id: str | None, session_id: str, scan: bool
) -> dict[str, int]:
    caller = memory_ids.caller_key(tenant_id, actor_id, session_id)
    erased = Counter(_erase_memory(target, caller))
    erased.update(_erase_memory(target, memory_ids.trial_key(caller)))
    erased["drafts"] = _erase_drafts(target, key_prefix(tenant_id, actor_id, session_id), scan)
    return dict(erased) | Ledger(target.table).erase(caller)


def _erase_drafts(target: Target, prefix: str, scan: bool) -> int:
    if scan:
        items = target.table.scan("begins_with(pk, :prefix)", prefix=prefix)
    else:
        items = target.table.query("index2_pk = :owner", "index2", owner=prefix)
    keys = [Key(item["pk"], item["sk"]) for item in items]
    for key in keys:
        target.table.delete(key)
    return sum(not key.pk.startswith(prefix + POINTER) for key in keys)


def _may_hold_unindexed_drafts(target: Target) -> bool:
    """Whether the first release, whose drafts are in no index, may have been live of late."""
    since = datetime.now(UTC) - timedelta(days=KEEP_DAYS + DAYS_TO_DELETE)
    with suppress(ClientError, MorpheusError):  # if we cannot tell, a scan is the safe way
        history = history_entries(target)
        if earlier := sum(entry["LastModifiedDate"] < since for entry in history):
            oldest = min(int(entry["Value"]) for entry in history[earlier - 1 :])
            return not describe_version(target, str(oldest))[1]
        # So young a history may begin with an upgrade, or with a new runtime over an old table.
        _, contents = describe_version(target, "1")
        state, runtime = (target.stacks[name]["CreationTime"] for name in ("State", "Runtime"))
        return not contents or runtime - state > timedelta(days=1)
    return True


def _erase_memory(target: Target, actor_key: str) -> dict[str, int]:
    client = target.aws.agentcore
    memory = {"memoryId": target.output("MemoryId")}
    actor = {**memory, "actorId": actor_key}
    sessions = _listed(client, "list_sessions", "sessionSummaries[].sessionId", **actor)
    with ThreadPoolExecutor(SESSIONS_AT_ONCE) as pool:
        events = zip(
            sessions, pool.map(partial(_erase_session, client, actor), sessions), strict=True
        )
        turns = sum(n for session, n in events if not session.startswith(memory_ids.JOURNAL))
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
