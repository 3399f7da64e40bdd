"""What AgentCore asks of a browser and of its token, by its users' reports of its replies."""

import time
from functools import cache

import httpx2
import jwt
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from morpheus_local.standins.aws.api import AwsError
from morpheus_local.standins.service import Json

SESSION_HEADER = "X-Amzn-Bedrock-AgentCore-Runtime-Session-Id"


def with_cors(app: ASGIApp) -> ASGIApp:
    """Allows only the headers that AWS's own pages send. AWS allows any origin, but then any
    site that you visit could call this machine.
    """
    return CORSMiddleware(
        app,
        allow_origin_regex=r"http://(localhost|127\.0\.0\.1)(:\d+)?",
        allow_methods=["POST"],
        allow_headers=["Authorization", "Content-Type", "X-Amzn-Trace-Id", SESSION_HEADER],
        expose_headers=["x-amzn-RequestId", "x-amzn-ErrorType", "x-amzn-ErrorMessage", "Date"],
    )


def check_token(authorizer: Json, authorization: str) -> Json:
    """Returns its claims. `authorizer` is a runtime's `customJWTAuthorizer`."""
    if not authorization:
        raise _refused("Missing Authentication Token")
    if not authorization.startswith("Bearer "):
        raise AwsError("Authorization method mismatch.", "AccessDeniedException", 403)
    token, audiences = authorization.removeprefix("Bearer "), authorizer.get("allowedAudience")
    try:
        jwt.get_unverified_header(token)
    except jwt.PyJWTError:
        message = "OAuth authorization failed: Failed to parse token"
        raise AwsError(message, "AccessDeniedException", 403) from None
    try:
        issuer, keys = _issuer(authorizer["discoveryUrl"])
        claims = jwt.decode(
            token,
            keys.get_signing_key_from_jwt(token),
            audience=audiences,
            issuer=issuer,
            options={"verify_aud": bool(audiences), "verify_exp": False},
        )
    except (jwt.InvalidAudienceError, jwt.MissingRequiredClaimError):
        raise _refused("Claim 'aud' value mismatch with configuration.") from None
    except (jwt.PyJWTError, httpx2.HTTPError) as error:
        raise _refused(f"Invalid token: {error}") from None
    if claims.get("exp", float("inf")) < time.time() + 60:
        raise expired()
    if (clients := authorizer.get("allowedClients")) and claims.get("client_id") not in clients:
        raise _refused("Claim 'client_id' value mismatch with configuration.")
    return claims


def expired() -> AwsError:
    return _refused("Ineffectual token, will expire within the next minute")


def _refused(message: str) -> AwsError:
    return AwsError(message, "UnauthorizedException", 401)


@cache
def _issuer(discovery_url: str) -> tuple[str, jwt.PyJWKClient]:
    document = httpx2.get(discovery_url).raise_for_status().json()
    return document["issuer"], jwt.PyJWKClient(document["jwks_uri"])
