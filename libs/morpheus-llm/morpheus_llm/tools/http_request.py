"""An HTTP tool that reaches only the hosts it is given."""

import asyncio
from collections.abc import Iterable
from typing import Any, Literal

import httpx2
from strands import tool

from morpheus_llm.deadline import remaining
from morpheus_llm.errors import MorpheusError
from morpheus_llm.http import tls
from morpheus_llm.tools.capabilities import Capability, declare
from morpheus_llm.trial import before_writing_to

MAX_BODY_CHARACTERS = 20_000
MAX_REDIRECTS = 5


def create_http_request(allowed_hosts: Iterable[str]) -> Any:
    """Hosts are `name` or `name:port`, matched exactly, over HTTPS (or HTTP on 127.0.0.1)."""
    hosts = sorted(host.lower().removesuffix(":443") for host in allowed_hosts)

    def check(url: httpx2.URL) -> None:
        secure = url.scheme == "https" or (url.scheme, url.host) == ("http", "127.0.0.1")
        if not secure or url.userinfo or url.netloc.decode() not in hosts:
            raise MorpheusError(
                "forbidden", f"http_request may only reach, over HTTPS: {', '.join(hosts)}."
            )

    @tool(description=f"Make an HTTPS request. Only these hosts answer: {', '.join(hosts)}.")
    async def http_request(
        url: str,
        method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = "GET",
        json_body: dict[str, Any] | None = None,
    ) -> str:
        """Make a request. The model sets no header: `Host` could pick another site on a CDN.

        Args:
            url: The full URL.
            method: The HTTP method.
            json_body: A JSON object to send.
        """
        if method != "GET":
            before_writing_to("another service")
        try:
            # A client per call, so that no cookie outlives it.
            client = httpx2.AsyncClient(timeout=None, verify=tls())
            async with asyncio.timeout(remaining(20)), client:
                request = client.build_request(method, url, json=json_body)
                for _ in range(MAX_REDIRECTS + 1):
                    check(request.url)
                    response = await client.send(request, stream=True)
                    if response.next_request is None:
                        return await _summary(response)
                    await response.aclose()
                    request = response.next_request
        except (httpx2.HTTPError, TimeoutError) as error:
            raise MorpheusError(
                "unavailable", f"The request failed ({type(error).__name__})."
            ) from error
        raise MorpheusError("unavailable", f"The host redirected over {MAX_REDIRECTS} times.")

    return declare(http_request, Capability.READS_OUTSIDERS)


async def _summary(response: httpx2.Response) -> str:
    body = ""
    async for text in response.aiter_text():
        body += text
        if len(body) > MAX_BODY_CHARACTERS:
            body = body[:MAX_BODY_CHARACTERS] + "\n[Cut short.]"
            break
    return f"HTTP {response.status_code}\n{body}"
