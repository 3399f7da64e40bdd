"""Checks of the web app, which go the way that a browser does."""

from typing import Any
from urllib.parse import quote

import httpx2

from morpheus_cli.client.target import Target
from morpheus_llm.errors import MorpheusError

_HEADERS = "authorization,content-type,x-amzn-bedrock-agentcore-runtime-session-id"


def examine_page(target: Target) -> str:
    """Returns the page's address, or raises with the remedy."""
    url, stage = target.output("WebUrl"), target.settings
    remedy = f"Run `morpheus deploy --stage {target.name}`."
    if stage.web.domain:
        remedy = f"Point {stage.web.domain} at {target.output('WebDnsTarget')} in DNS. {remedy}"
    if stage.web.acl_arn:
        remedy += " The web ACL may also be blocking this machine."
    with httpx2.Client(headers={"Origin": url}, timeout=15, trust_env=not target.local) as http:
        config = _read(http, f"{url}/config.json", remedy)
        _check_issuer(http, config["auth"], url)
        _check_runtime(http, target, config, url)
    return url


def _check_issuer(http: httpx2.Client, auth: Any, page: str) -> None:
    found = _read(http, auth["discoveryUrl"], "Check the issuer's discovery_url.")
    policy = _send(http, "GET", page).headers.get("content-security-policy", "")
    origin = "/".join(str(found.get("token_endpoint")).split("/")[:3])
    if origin not in policy.replace(";", " ").split():
        raise _problem(f"The page may not call {origin}. Add it to web.oidc.origins, and deploy.")


def _check_runtime(http: httpx2.Client, target: Target, config: Any, page: str) -> None:
    arn, control = config["runtimeArn"], target.aws.agentcore_control
    try:
        control.get_agent_runtime_endpoint(
            agentRuntimeId=arn.rpartition("/")[2], endpointName=config["qualifier"]
        )
    except control.exceptions.ResourceNotFoundException:
        remedy = f"Run `morpheus deploy --stage {target.name}`."
        raise _problem(f"The page's runtime has no live version. {remedy}") from None
    url = f"{config['endpoint']}/runtimes/{quote(arn, safe='')}/invocations"
    asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": _HEADERS}
    reply = _send(http, "OPTIONS", url, headers=asked)
    if reply.is_error or reply.headers.get("access-control-allow-origin") not in ("*", page):
        raise _problem(
            f"{config['endpoint']} refuses a browser's call from {page} (its CORS preflight got"
            f" {reply.status_code}). Check any proxy between you and it."
        )


def _read(http: httpx2.Client, url: str, remedy: str) -> Any:
    try:
        return http.get(url).raise_for_status().json()
    except (httpx2.HTTPError, ValueError):
        raise _problem(f"{url} cannot be read. {remedy}") from None


def _send(http: httpx2.Client, method: str, url: str, **options: Any) -> httpx2.Response:
    try:
        return http.request(method, url, **options)
    except httpx2.HTTPError as error:
        raise _problem(f"{url} does not answer: {error}") from None


def _problem(message: str) -> MorpheusError:
    return MorpheusError("not_configured", message)
