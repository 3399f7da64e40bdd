"""Access tokens for HubSpot's MCP server: renewed before they expire, by one process at a time."""

import logging
import threading
import time
import uuid
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from morpheus_llm.deadline import deadline, remaining
from morpheus_llm.errors import MorpheusError
from morpheus_llm.hubspot.oauth import (
    LEASE_SECONDS,
    Grant,
    GrantStore,
    StoredRefreshToken,
    exchange,
)

RENEW_EARLY_SECONDS = 120
POLL_SECONDS = 0.25
SAVE_RETRY_SECONDS = 2
# Each refresh adds a version to the secret. A server that refuses every token must not use up
# the quota, or the next rotated token could not be saved.
MAX_REFRESHES_PER_HOUR = 4

_log = logging.getLogger(__name__)


class AccessTokens:
    """The current access token of one grant."""

    def __init__(self, grant: Grant, token_url: str, store: GrantStore | None) -> None:
        self._grant = grant
        self._token_url = token_url
        self._store = store
        self._lock = threading.Lock()
        self._renewal: Future[str] | None = None
        # Renewal has a thread of its own. A caller's deadline or cancellation must not come
        # between HubSpot spending the refresh token and our saving the next.
        self._worker = ThreadPoolExecutor(max_workers=1, thread_name_prefix="hubspot-token")

    def get(self, refused: str | None = None) -> Future[str]:
        """A token that is not about to expire, and if possible not the one that was `refused`."""
        with self._lock:
            if self._is_good(grant := self._grant, refused):
                ready: Future[str] = Future()
                ready.set_result(grant.access_token)
                return ready
            if self._renewal is None or self._renewal.done():
                self._renewal = self._worker.submit(self._renew, refused)
            return self._renewal

    @staticmethod
    def _is_good(grant: Grant, refused: str | None) -> bool:
        fresh = time.time() < grant.expires_at - RENEW_EARLY_SECONDS
        return fresh and grant.access_token != refused

    def _renew(self, refused: str | None) -> str:
        if self._store:
            with deadline(LEASE_SECONDS * 2):
                self._grant = self._renew_shared(self._store, refused)
        else:
            self._grant = self._refresh(self._grant, "STAGE")
        return self._grant.access_token

    def _renew_shared(self, store: GrantStore, refused: str | None) -> Grant:
        # As in a session's first request. After a refusal, what was last read may be spent.
        if refused is None and self._is_good(known := store.last_read(), None):
            return known
        holder = uuid.uuid4().hex
        stored = grant = store.read()
        while not (self._is_good(grant, refused) or self._is_rationed(grant)):
            if successor := store.successor_of(grant):
                grant = successor
            elif store.claim(grant, holder):
                return self._spend(store, grant, holder)
            else:
                time.sleep(remaining(POLL_SECONDS))
                if (latest := store.read()) != stored:
                    stored = grant = latest
        if grant != stored:
            with suppress(MorpheusError):  # the table still has it, and the next reader tries again
                store.save(grant)
        return grant

    def _is_rationed(self, grant: Grant) -> bool:
        recent = sum(then > time.time() - 3600 for then in grant.refreshed_at)
        return self._is_good(grant, None) and recent >= MAX_REFRESHES_PER_HOUR

    def _spend(self, store: GrantStore, grant: Grant, holder: str) -> Grant:
        try:
            successor = self._refresh(grant, store.stage)
        except MorpheusError:
            with suppress(MorpheusError):  # the lease runs out by itself
                store.release(grant, holder)
            raise
        if not _keep(store, grant, successor):
            keep_trying = partial(_keep_trying, store, grant, successor)
            threading.Thread(target=keep_trying, daemon=True).start()
        return successor

    def _refresh(self, grant: Grant, stage: str) -> Grant:
        form = {"grant_type": "refresh_token", "refresh_token": grant.refresh_token}
        with deadline(LEASE_SECONDS / 2):
            return exchange(grant, self._token_url, stage, **form)


def _keep(store: GrantStore, spent: Grant, successor: Grant) -> bool:
    """Save the successor in both places. Either one is enough for every process to find it."""
    kept = False
    for save in (partial(store.record_successor, spent), store.save):
        try:
            save(successor)
            kept = True
        except MorpheusError as error:
            _log.warning("Could not save HubSpot's new token: %s", error)
    return kept


def _keep_trying(store: GrantStore, spent: Grant, successor: Grant) -> None:
    while not _keep(store, spent, successor):
        time.sleep(SAVE_RETRY_SECONDS)


_known: dict[object, AccessTokens] = {}  # never evicted: an entry may hold the only live token


def tokens_for(
    client_id: str, client_secret: str, refresh_token: str, token_url: str
) -> AccessTokens:
    """The same object for the same grant, however often its refresh token has rotated."""
    store = refresh_token.store if isinstance(refresh_token, StoredRefreshToken) else None
    grant = Grant(client_id, client_secret, str(refresh_token))
    return _known.setdefault((store or grant, token_url), AccessTokens(grant, token_url, store))
