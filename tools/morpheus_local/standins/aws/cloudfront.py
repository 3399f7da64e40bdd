"""The web app's address, which leads to its distribution in ministack.

It has a port of its own on `localhost`, which every browser can find and takes for secure.
"""

import gzip
import mimetypes
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx2
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from morpheus_local.dev import link
from morpheus_local.standins.service import Service

PREFIX = "/cloudfront"  # the server puts it before each path that arrives at that port
_CACHING_DISABLED = "4135ea2d-6df8-44a3-9df3-4b5a84be39ad"  # a policy that never compresses
_COMPRESSED_TYPES = ("text/", "application/javascript", "application/json", "image/svg+xml")
_RELOAD = Path(__file__).with_name("reload.js")
_PER_HOP = ("connection", "content-length", "transfer-encoding", "date", "server")


class CloudFront(Service):
    name = "cloudfront"
    upstream = ""  # kept by reset()

    def __init__(self) -> None:
        super().__init__()
        self._domain = ""
        self._config: dict[str, Any] = {}  # the template's DistributionConfig
        self.show_edit("", {})

    def routes(self) -> list[Route]:
        return [
            Route(f"{PREFIX}/_dev/build", self._tell_build, name="GetBuild"),
            Route(f"{PREFIX}/_dev/reload.js", self._give_reloader, name="GetReloader"),
            Route(PREFIX + "{path:path}", self._serve, name="GetFile"),
        ]

    def deploy(self, domain: str, config: dict[str, Any]) -> None:
        self._domain, self._config = domain, config

    def show_edit(self, build: str, files: dict[str, str]) -> None:
        """While `morpheus dev` runs, these files take the place of the deployed ones."""
        self._build, self._problem = build, ""
        self._edited = {f"/{name}": text.encode("latin-1") for name, text in files.items()}

    def show_problem(self, problem: str) -> None:
        self._problem = problem

    @property
    def _runtime(self) -> Any:
        return self.services["runtime"]

    @property
    def _under_dev(self) -> bool:
        return bool(self._runtime.dev and link.is_running(self._runtime.dev))

    @cached_property
    def _client(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(trust_env=False, timeout=60, verify=False)  # plain HTTP only

    async def _give_reloader(self, request: Request) -> Response:
        return Response(_RELOAD.read_bytes(), media_type="text/javascript")

    async def _tell_build(self, request: Request) -> Response:
        state = {"build": self._build if self._under_dev else "", "problem": self._problem}
        return JSONResponse(state, headers={"cache-control": "no-store"})

    async def _serve(self, request: Request) -> Response:
        if not self._config:
            return PlainTextResponse("[stand-in] The local stage has no web app.", 404)
        path, query = request.scope["raw_path"].decode(), request.scope["query_string"].decode()
        await link.ask(lambda: self._runtime.dev, link.PAGE)
        self._runtime.expect_browser()
        edited = self._edited.get(path) if self._under_dev else None
        reply = await self._client.get(  # an edited file gets the page's headers
            self.upstream + (path if edited is None else "/") + (f"?{query}" if query else ""),
            headers={"Host": self._domain, "X-Forwarded-Proto": "https"},
        )
        headers = {name: text for name, text in reply.headers.items() if name not in _PER_HOP}
        body = reply.content
        if edited is not None:
            body = edited
            headers["content-type"] = mimetypes.guess_type(path)[0] or "application/octet-stream"
        if self._under_dev and headers.get("content-type", "").startswith("text/html"):
            script = f'<script type="module" src="/_dev/reload.js?build={self._build}"></script>'
            body = self._edited.get("/index.html", body)
            body = body.replace(b"</head>", f"{script}</head>".encode())
        accepted = request.headers.get("accept-encoding", "")
        if "gzip" in accepted and self._compresses(
            path, headers.get("content-type", ""), len(body)
        ):
            body = gzip.compress(body)
            headers |= {"content-encoding": "gzip", "vary": "Accept-Encoding"}
        return Response(body, reply.status_code, headers)

    def _compresses(self, path: str, kind: str, size: int) -> bool:
        behaviors = self._config.get("CacheBehaviors", [])
        matching = (each for each in behaviors if fnmatchcase(path, each["PathPattern"]))
        behavior = next(matching, self._config["DefaultCacheBehavior"])
        return (
            str(behavior.get("Compress")).lower() == "true"
            and behavior.get("CachePolicyId") != _CACHING_DISABLED
            and 1000 <= size <= 10_000_000
            and kind.startswith(_COMPRESSED_TYPES)
        )
