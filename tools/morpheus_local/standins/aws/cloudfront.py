"""The web app's address, which leads to its distribution in ministack.

It has a port of its own on `localhost`, which every browser can find and takes for secure.
"""

import gzip
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

import httpx2
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from morpheus_local.standins.service import Service

PREFIX = "/cloudfront"  # the server puts it before each path that arrives at that port
_CACHING_DISABLED = "4135ea2d-6df8-44a3-9df3-4b5a84be39ad"  # a policy that never compresses
_COMPRESSED_TYPES = ("text/", "application/javascript", "application/json", "image/svg+xml")
_PER_HOP = ("connection", "content-length", "transfer-encoding", "date", "server")


class CloudFront(Service):
    name = "cloudfront"
    upstream = ""  # these are kept by reset()
    domain = ""
    config: dict[str, Any] | None = None  # the template's DistributionConfig

    def routes(self) -> list[Route]:
        return [Route(PREFIX + "{path:path}", self._serve, name="GetFile")]

    def deploy(self, domain: str, config: dict[str, Any] | None) -> None:
        self.domain, self.config = domain, config

    @cached_property
    def _client(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(trust_env=False, timeout=60, verify=False)  # plain HTTP only

    async def _serve(self, request: Request) -> Response:
        if not self.config:
            return PlainTextResponse("[stand-in] The local stage has no web app yet.", 404)
        path, query = request.scope["raw_path"].decode(), request.scope["query_string"].decode()
        runtime: Any = self.services["runtime"]
        runtime.expect_browser()
        reply = await self._client.get(
            self.upstream + path + (f"?{query}" if query else ""),
            headers={"Host": self.domain, "X-Forwarded-Proto": "https"},
        )
        headers = {name: text for name, text in reply.headers.items() if name not in _PER_HOP}
        body = reply.content
        if "gzip" in request.headers.get("accept-encoding", "") and self._compresses(path, reply):
            body = gzip.compress(body)
            headers |= {"content-encoding": "gzip", "vary": "Accept-Encoding"}
        return Response(body, reply.status_code, headers)

    def _compresses(self, path: str, reply: httpx2.Response) -> bool:
        assert self.config
        behaviors = self.config.get("CacheBehaviors", [])
        matching = (each for each in behaviors if fnmatchcase(path, each["PathPattern"]))
        behavior = next(matching, self.config["DefaultCacheBehavior"])
        return (
            str(behavior.get("Compress")).lower() == "true"
            and behavior.get("CachePolicyId") != _CACHING_DISABLED
            and 1000 <= len(reply.content) <= 10_000_000
            and reply.headers.get("content-type", "").startswith(_COMPRESSED_TYPES)
        )
