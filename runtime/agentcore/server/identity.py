"""Who the caller is: from the payload under IAM, and only from the token under JWT."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any
from uuid import uuid4

from pydantic import BaseModel, Field, StrictBool

from agentcore.config.loader import AppConfig
from agentcore.config.settings import Identity, Web, personas_in
from agentcore.server.validation import parse
from agentcore.session import SessionContext
from agentcore.time_zones import ZoneName
from agentcore.tools import persona_names
from morpheus_llm.errors import MorpheusError
from morpheus_llm.memory_ids import DEFAULT_TENANT

Id = Annotated[str, Field(min_length=1, max_length=256)]
_CLIENT_CLAIMS = ("client_id", "azp", "cid", "appid")  # issuers differ


class Caller(BaseModel):
    tenant_id: Id | None = None
    actor_id: Id | None = None
    persona: Id | None = None
    time_zone: ZoneName | None = None
    trial: StrictBool = False


def identify(
    claimed: Mapping[str, Any],
    headers: Mapping[str, str] | None,
    session_id: str | None,
    config: AppConfig,
) -> SessionContext:
    caller, identity = parse(Caller, claimed), config.identity
    chosen, time_zone, trial = caller.persona, caller.time_zone, caller.trial
    email, token, from_page = _email(caller.actor_id), None, False
    known = persona_names(config.settings)
    held = [chosen or config.settings.default_persona]
    if identity.mode == "jwt":
        token = _bearer_token(headers or {})
        claims = _claims(token)
        found, named = _from_claims(claims, identity), _held_personas(claims, identity, known)
        if config.is_web_runtime:
            found["actor_id"] = _actor_of_the_page(found["actor_id"], claims, identity)
        if name := _first_difference(claimed, found, named):
            raise MorpheusError("forbidden", f"`{name}` differs from the token's. Leave it out.")
        caller, held = parse(Caller, found), named or held
        from_page = config.is_web_runtime or _was_issued_to_the_page(claims, config.settings.web)
        if from_page and trial:  # which `usage` would not count
            message = "The web app's tokens cannot send a trial. Use another client's."
            raise MorpheusError("forbidden", message)
        if _is_unverified(claims):  # anyone could have typed it
            email = None
        else:
            email = _email(claims.get(identity.email_claim)) or _email(caller.actor_id)
    personas = tuple(name for name in held if name in known)  # a claim may list other groups too
    if not personas or chosen not in (None, *personas):
        raise MorpheusError("forbidden", f"Unknown persona. Use one of: {', '.join(known)}.")
    return SessionContext(
        tenant_id=caller.tenant_id or DEFAULT_TENANT,
        actor_id=caller.actor_id,
        session_id=session_id or str(uuid4()),
        persona=chosen or personas[0],
        jwt=token,
        chose_persona=bool(chosen),
        email=email,
        time_zone=time_zone,
        trial=trial,
        personas=personas,
        from_page=from_page,
    )


def differs_from_token(claimed: Mapping[str, Any], token: str, identity: Identity) -> str | None:
    """The field for which `identify` would refuse this caller."""
    claims = _claims(token)
    named = _held_personas(claims, identity, [claimed.get("persona")])
    return _first_difference(claimed, _from_claims(claims, identity), named)


def _first_difference(
    claimed: Mapping[str, Any], found: Mapping[str, Any], personas: list[str]
) -> str | None:
    allowed = {name: [found.get(name)] for name in ("tenant_id", "actor_id")}
    allowed["persona"] = [*personas]
    return next((name for name in allowed if claimed.get(name) not in (None, *allowed[name])), None)


def _actor_of_the_page(actor: str, claims: dict[str, Any], identity: Identity) -> str:
    """An email is one actor however it was typed, and nobody's until it is verified."""
    if "@" not in actor:
        return actor
    emails = {str(claims.get(name)).lower() for name in ("email", identity.email_claim)}
    if _is_unverified(claims) and actor.lower() in emails:
        raise MorpheusError(
            "forbidden", "Your email is not verified. Verify it, and sign in again."
        )
    return actor.encode(errors="replace").lower().decode()  # ASCII only: a Kelvin sign is no k


def _is_unverified(claims: dict[str, Any]) -> bool:
    return str(claims.get("email_verified")).lower() == "false"


def _was_issued_to_the_page(claims: dict[str, Any], web: Web) -> bool:
    """Where the page and backends share a runtime, the token's client tells them apart."""
    if not web.enabled:
        return False
    if clients := [claims[name] for name in _CLIENT_CLAIMS if claims.get(name)]:
        return web.oidc.client_id in clients
    audiences = claims["aud"] if isinstance(claims.get("aud"), list) else [claims.get("aud")]
    return (web.oidc.audience or web.oidc.client_id) in audiences


def _email(value: object) -> str | None:
    is_email = isinstance(value, str) and re.fullmatch(r"[^\s@]{1,64}@[^\s@]{1,255}", value)
    return str(value).lower() if is_email else None


def _bearer_token(headers: Mapping[str, str]) -> str:
    scheme, _, token = headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token:
        raise MorpheusError("forbidden", "This stage needs a bearer token. Send one.")
    return token


def _claims(token: str) -> dict[str, Any]:
    import jwt  # which is slow to import, and of no use under IAM

    try:
        # AgentCore's authorizer has checked signature, issuer, audience and expiry.
        return jwt.decode(token, options={"verify_signature": False})
    except jwt.InvalidTokenError as error:
        raise MorpheusError("forbidden", "The bearer token is not a JWT. Sign in again.") from error


def _from_claims(claims: dict[str, Any], identity: Identity) -> dict[str, Any]:
    names = {"tenant_id": identity.tenant_claim, "actor_id": identity.actor_claim}
    # A claim that is configured but absent is refused: a default could be another's tenant.
    found = {field: claims.get(claim) for field, claim in names.items() if claim}
    for field, value in found.items():
        if not (isinstance(value, str) and value):
            raise _lacks(names[field])
    return found


def _held_personas(claims: dict[str, Any], identity: Identity, known: Sequence[Any]) -> list[str]:
    """From a list, or from a text, which is all that a Cognito attribute can hold."""
    if not identity.persona_claim:
        return []
    value = claims.get(identity.persona_claim)
    if value and value in known:  # code may register a name that has a space
        return [value]
    names = personas_in(value) if isinstance(value, str) else value
    if not (names and isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise _lacks(identity.persona_claim)
    return list(dict.fromkeys(names))


def _lacks(claim: str) -> MorpheusError:
    message = f"The token has no `{claim}` text claim. Add it at the issuer."
    return MorpheusError("forbidden", message)
