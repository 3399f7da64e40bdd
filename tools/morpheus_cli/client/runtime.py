"""Calling one of a runtime's endpoints, signed by IAM or with a bearer token."""

import hashlib
import json
import os
import re
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote
from uuid import uuid4

from botocore import UNSIGNED
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.exceptions import ClientError, NoCredentialsError

from agentcore.config.settings import RuntimeSettings
from morpheus_cdk.settings.stage import ENDPOINT, START_SECONDS
from morpheus_llm import aws
from morpheus_llm.errors import MorpheusError

TOKEN_VARIABLE = "MORPHEUS_TOKEN"


def runtime_session_id(session_id: str | None) -> str:
    """AgentCore wants 33 to 256 characters; any other name is stretched to fit."""
    if session_id is None:
        return str(uuid4())
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{32,255}", session_id):
        return session_id
    return hashlib.sha256(os.fsencode(session_id)).hexdigest()


def invoke(
    clients: aws.Clients,
    arn: str,
    settings: RuntimeSettings,
    body: bytes,
    session_id: str | None,
    endpoint: str = ENDPOINT,
) -> Iterator[dict[str, Any]]:
    """Yield the stream's events, if there are any, and last the reply."""
    response = _send(
        _client(clients, settings),
        agentRuntimeArn=arn,
        qualifier=endpoint,
        runtimeSessionId=runtime_session_id(session_id),
        contentType="application/json",
        payload=body,
    )
    if "text/event-stream" not in response.get("contentType", ""):
        yield {"type": "reply", **json.load(response["response"])}
        return
    event = {}
    for line in response["response"].iter_lines(chunk_size=1):  # a larger read would wait to fill
        if line.startswith(b"data:"):
            yield (event := json.loads(line[5:]))
    if event.get("type") != "reply":
        raise MorpheusError("unavailable", "The runtime's reply was cut off. Try again.")


def websocket(
    clients: aws.Clients, arn: str, settings: RuntimeSettings, session_id: str
) -> tuple[str, dict[str, str]]:
    client = _client(clients, settings)
    url = f"{client.meta.endpoint_url}/runtimes/{quote(arn, safe='')}/ws?qualifier={ENDPOINT}"
    headers = {"X-Amzn-Bedrock-AgentCore-Runtime-Session-Id": runtime_session_id(session_id)}
    request = AWSRequest("GET", url, headers)
    if settings.identity.mode == "jwt":
        _add_token(request)
    else:
        if not (credentials := clients.session.get_credentials()):
            raise NoCredentialsError
        SigV4Auth(credentials, "bedrock-agentcore", client.meta.region_name).add_auth(request)
    return "ws" + url.removeprefix("http"), dict(request.headers)


def _client(clients: aws.Clients, settings: RuntimeSettings) -> Any:
    jwt = settings.identity.mode == "jwt"
    # A slow invocation that was sent again would run twice.
    client = clients.without_retries.configured(
        read_timeout=settings.deadline_seconds + START_SECONDS,
        signature_version=UNSIGNED if jwt else None,
    ).agentcore
    if jwt:
        client.meta.events.register("request-created", _add_token, "bearer-token")
    return client


def token() -> str:
    given = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not re.fullmatch(r"[A-Za-z0-9_.~+/=-]+", given):
        raise MorpheusError(
            "not_configured", f"This stage takes JWTs. Put an access token in {TOKEN_VARIABLE}."
        )
    return given


def _add_token(request: Any, **_: Any) -> None:
    request.headers["Authorization"] = f"Bearer {token()}"


def _send(client: Any, waits: tuple[float, ...] = (0.5, 1, 2, 4), **request: Any) -> Any:
    try:
        return client.invoke_agent_runtime(**request)
    except ClientError as error:
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        if status in (409, 429) and waits:  # refused before it ran: starting, or throttled
            time.sleep(waits[0])
            return _send(client, waits[1:], **request)
        if status in (401, 403) and client.meta.config.signature_version is UNSIGNED:
            raise MorpheusError(
                "forbidden",
                f"The token was refused. Put a fresh one in {TOKEN_VARIABLE}, unless this version"
                " is from before the stage took such tokens.",
            ) from error
        if status == 404:
            raise MorpheusError(
                "not_configured",
                f"The runtime has no endpoint {request['qualifier']}. `morpheus deploy` makes"
                " `candidate`, and `live` once a version has passed its tests.",
            ) from error
        if status == 424:
            raise MorpheusError(
                "unavailable", "The runtime failed to start or crashed. See `morpheus logs`."
            ) from error
        raise
