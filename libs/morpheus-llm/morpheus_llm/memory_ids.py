"""How callers' ids become AgentCore Memory's. Stored events depend on these staying as they are."""

import hashlib
import json

# The Memory construct and recall both read these, so they cannot disagree.
ACTOR_PATH = "/actors/{actorId}/"
NAMESPACES = {"facts": ACTOR_PATH + "facts/", "preferences": ACTOR_PATH + "preferences/"}
DEFAULT_TENANT = "default"
JOURNAL = "journal-"  # starts the id of a session that holds no turns


def _digest(*parts: str) -> str:
    """Digests have one length, so none is a prefix of another. JSON keeps the parts apart."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def actor_key(tenant_id: str | None, actor_id: str) -> str:
    return _digest("actor", tenant_id or DEFAULT_TENANT, actor_id)


def anonymous_key(tenant_id: str | None, session_id: str) -> str:
    return _digest("anonymous", tenant_id or DEFAULT_TENANT, session_id)


def caller_key(tenant_id: str | None, actor_id: str | None, session_id: str) -> str:
    return actor_key(tenant_id, actor_id) if actor_id else anonymous_key(tenant_id, session_id)


def trial_key(caller: str) -> str:
    """A caller's trials are another actor's events, which `forget` can still find."""
    return _digest("trial", caller)


def session_key(session_id: str) -> str:
    return _digest("session", session_id)


def journal_key(name: str) -> str:
    return JOURNAL + _digest("journal", name)
