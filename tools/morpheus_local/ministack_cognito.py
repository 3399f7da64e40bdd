"""Where ministack's Cognito must behave more as the real one does. The adapter runs this."""

import json
import sys
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

from ministack import app
from ministack.services import cognito

type Reply = tuple[int, dict[str, str], bytes]

LABEL = "<p style='margin-bottom:20px'>[stand-in] This is the local stage, and not Cognito.</p>"
SIGNED_IN_AT: dict[str, int] = {}


class OnlyForCognito:
    """A value for ministack's `AUTH` switch that is true only when its Cognito module asks.

    The switch makes Cognito refuse the tokens that the real one does. Elsewhere it enforces IAM.
    """

    def __bool__(self) -> bool:
        return bool(sys._getframe(1).f_globals["__name__"] == cognito.__name__)


def labelled(stock: Callable[..., str], title: str, heading: str, body: str) -> str:
    return stock(title, heading, LABEL + body)


def in_any_letter_case(stock: Callable[..., Any], pool: dict[str, Any], name: str | None) -> Any:
    sensitive = (pool.get("UsernameConfiguration") or {}).get("CaseSensitive", True)
    found = stock(pool, name)
    if found[0] or not name or str(sensitive).lower() == "true":
        return found
    return stock(pool, name.lower())


def with_readable_attributes(
    stock: Callable[..., str], sub: str, pool_id: str, client_id: str, *rest: Any, **named: Any
) -> str:
    """A token has what its client may read. AWS promises custom attributes only to some scopes."""
    client = cognito._find_pool_by_client_id(client_id)[2] or {}
    attributes = named.get("user_attrs") or {}
    readable = {*(client.get("ReadAttributes") or attributes)}
    scopes = {*(named.get("scope") or "").split()}
    if scopes & {"email", "phone"} and "profile" not in scopes:
        readable = {name for name in readable if not name.startswith("custom:")}
    named["user_attrs"] = {name: attributes[name] for name in attributes if name in readable}
    return stock(sub, pool_id, client_id, *rest, **named)


def since_the_sign_in(stock: Callable[..., str], claims: dict[str, Any], *rest: Any) -> str:
    """A renewed token keeps its `auth_time`, and a client refuses one that does not."""
    if "auth_time" in claims:
        claims["auth_time"] = SIGNED_IN_AT.setdefault(claims["origin_jti"], claims["auth_time"])
    return stock(claims, *rest)


def naming_revocation(stock: Callable[..., Reply], *args: Any) -> Reply:
    status, headers, body = stock(*args)
    document = json.loads(body)
    document["revocation_endpoint"] = document["token_endpoint"].removesuffix("token") + "revoke"
    return status, headers, json.dumps(document).encode()


async def with_revocation(
    stock: Callable[..., Any], method: str, path: str, headers: Any, body: bytes, query: Any
) -> Any:
    if (method, path) != ("POST", "/oauth2/revoke"):
        return await stock(method, path, headers, body, query)
    form = dict(parse_qsl(body.decode(errors="replace")))
    claims = cognito._token_claims(form.get("token", ""))
    if not cognito._find_pool_by_client_id(form.get("client_id", ""))[2]:
        return cognito._oauth2_error("invalid_client", "Unknown client.", 401)
    if "token" not in form:
        return cognito._oauth2_error("invalid_request", "token is required.")
    if claims and claims.get("token_use") != "refresh":
        return cognito._oauth2_error("unsupported_token_type", "Only a refresh token is revoked.")
    cognito._revoke_token({"Token": form["token"]})
    return 200, {}, b""


app.AUTH = OnlyForCognito()
app._handle_cognito_body_request = partial(with_revocation, app._handle_cognito_body_request)
WRAPPERS: dict[str, Callable[..., Any]] = {
    "_page_shell": labelled,
    "_resolve_user": in_any_letter_case,
    "_signed_jwt": since_the_sign_in,
    "_fake_token": with_readable_attributes,
    "well_known_openid_configuration": naming_revocation,
}
for name, wrapper in WRAPPERS.items():
    setattr(cognito, name, partial(wrapper, getattr(cognito, name)))
