"""The MCP connector's OAuth grant: how it is exchanged, and where a stage keeps it.

A refresh token may work only once, so each grant has a lock item in the table. The process that
claims it refreshes, then saves the successor twice: to the secret, and sealed in the lock item.
The table is strongly consistent and the secret is not, so a process that reads a spent grant,
through a stale read or a failed save, finds its successor there instead of spending it again.
"""

import base64
import hashlib
import json
import time
from dataclasses import asdict, dataclass, field, replace
from typing import Literal

from cryptography.fernet import Fernet
from pydantic import BaseModel, TypeAdapter, ValidationError

from morpheus_llm import aws, hubspot
from morpheus_llm.aws.errors import calling
from morpheus_llm.aws.secrets import Secret, command_to_set
from morpheus_llm.aws.stored_text import StoredText
from morpheus_llm.aws.table import Table
from morpheus_llm.errors import MorpheusError

LEASE_SECONDS = 40  # longer than a refresh can take; after that its holder is presumed killed


@dataclass(frozen=True, repr=False)
class Grant:
    """The `hubspot-oauth` secret. Every process shares its access token."""

    client_id: str
    client_secret: str
    refresh_token: str
    access_token: str = ""
    expires_at: float = 0
    refreshed_at: tuple[float, ...] = ()  # within the last hour
    version: Literal[1] = 1

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    def digest(self, purpose: str) -> bytes:
        held = [self.client_secret, self.refresh_token, self.access_token, float(self.expires_at)]
        return hashlib.sha256(json.dumps([purpose, *held]).encode()).digest()


_GRANT = TypeAdapter(Grant)


def exchange(grant: Grant, token_url: str, stage: str, **form: str) -> Grant:
    """Trade the refresh token or consent code in `form` for the grant's successor."""
    client = {"client_id": grant.client_id, "client_secret": grant.client_secret}
    response = hubspot.send("POST", token_url, data=form | client)
    body = hubspot.json_object(response) or {}
    if response.is_success and body.get("access_token"):
        now = time.time()
        return replace(
            grant,
            access_token=body["access_token"],
            refresh_token=body.get("refresh_token") or str(grant.refresh_token),
            expires_at=now + float(body.get("expires_in") or 1800),
            refreshed_at=(*(then for then in grant.refreshed_at if then > now - 3600), now),
        )
    login = command_to_set("hubspot-oauth", stage)
    reasons = {str(body.get("error")), str(body.get("status"))}
    if reasons & {"invalid_grant", "BAD_REFRESH_TOKEN", "BAD_AUTH_CODE", "BAD_HUB"}:
        raise MorpheusError("grant_dead", f"HubSpot needs fresh consent. Run `{login}`.")
    bad_client = reasons & {"invalid_client", "BAD_CLIENT_ID", "BAD_CLIENT_SECRET"}
    if bad_client or response.status_code == 401:
        message = f"HubSpot refused the MCP connector's client id or secret. Run `{login}`."
        raise MorpheusError("not_configured", message)
    if response.status_code == 429:
        raise MorpheusError("throttled", "HubSpot is throttling sign-ins. Try again shortly.")
    raise MorpheusError(
        "unavailable",
        f"HubSpot gave no access token ({response.status_code}). If it persists, run `{login}`.",
    )


class _Lock(BaseModel):
    format: Literal[1] = 1
    holder: str = ""
    held_until: float = 0
    successor: str = ""


class StoredRefreshToken(str):
    """A refresh token that knows where its successors belong."""

    store: "GrantStore"


@dataclass(unsafe_hash=True)
class GrantStore:
    """A stage's grant. Making one reads nothing."""

    secret_id: str
    table_name: str
    stage: str
    clients: aws.Clients = field(default_factory=aws.clients, compare=False, repr=False)
    _secret: Secret = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        self._secret = Secret("hubspot-oauth", self.secret_id, self.stage, self.clients)

    def load(self) -> Grant:
        """The grant as last read, whose refresh token leads `create_hubspot_mcp` back here."""
        grant = self.last_read()
        token = StoredRefreshToken(grant.refresh_token)
        token.store = self
        return replace(grant, refresh_token=token)

    def last_read(self) -> Grant:
        return self._parse(self._secret.value())

    def read(self) -> Grant:
        """The grant that the secret holds now."""
        self._secret.forget()
        return self.last_read()

    def save(self, grant: Grant) -> None:
        # The request token makes a repeated save add no version: a secret may have about 100 a day.
        with calling("Secrets Manager"):
            self.clients.secretsmanager.put_secret_value(
                SecretId=self.secret_id,
                SecretString=grant.to_json(),
                ClientRequestToken=grant.digest("version").hex(),
            )

    def claim(self, grant: Grant, holder: str) -> bool:
        """Take the sole right to spend `grant`."""
        item = self._lock_item(grant)
        held = item.read()
        lock = _Lock.model_validate_json(held or "{}")
        if lock.successor or time.time() < lock.held_until:
            return False
        lease = _Lock(holder=holder, held_until=time.time() + LEASE_SECONDS)
        return item.swap(held, lease.model_dump_json())

    def release(self, grant: Grant, holder: str) -> None:
        item = self._lock_item(grant)
        if (held := item.read()) and _Lock.model_validate_json(held).holder == holder:
            item.swap(held, _Lock().model_dump_json())

    def record_successor(self, spent: Grant, successor: Grant) -> None:
        """Replace the lease for good. Only a reader of the spent grant can open the seal."""
        sealed = _seal_of(spent).encrypt(successor.to_json().encode()).decode()
        self._lock_item(spent).write(_Lock(successor=sealed).model_dump_json())

    def successor_of(self, grant: Grant) -> Grant | None:
        sealed = _Lock.model_validate_json(self._lock_item(grant).read() or "{}").successor
        return self._parse(_seal_of(grant).decrypt(sealed).decode()) if sealed else None

    def _lock_item(self, grant: Grant) -> StoredText:
        name = f"lock#hubspot#{grant.digest('lock').hex()}"
        return StoredText(Table(self.table_name, self.clients), name, keep_days=30)

    def _parse(self, text: str) -> Grant:
        try:
            return _GRANT.validate_json(text)
        except ValidationError:
            login = command_to_set("hubspot-oauth", self.stage)
            message = f"The hubspot-oauth secret holds no grant. Run `{login}`."
            raise MorpheusError("not_configured", message) from None  # the cause quotes the secret


def _seal_of(grant: Grant) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(grant.digest("seal")))
