"""One loopback port that serves every stand-in, and another for the web app."""

import importlib
import inspect
import pkgutil
import socket
import threading
import time
from typing import Any, Self
from urllib.parse import unquote

import uvicorn
from starlette.routing import BaseRoute, Route, Router
from starlette.types import Receive, Scope, Send

from morpheus_local import standins
from morpheus_local.standins.aws import cloudfront
from morpheus_local.standins.control import aws_env, control_route, endpoints
from morpheus_local.standins.service import Service


def find_services() -> dict[str, Service]:
    """One of each concrete Service in this package, so that a new one edits no shared file."""
    found = {}
    for entry in pkgutil.walk_packages(standins.__path__, f"{standins.__name__}."):
        if entry.name.endswith("__main__"):
            continue
        module = importlib.import_module(entry.name)
        for _, cls in inspect.getmembers(module, inspect.isclass):
            if issubclass(cls, Service) and cls.__module__ == module.__name__:  # noqa: SIM102
                if hasattr(cls, "name") and not inspect.isabstract(cls):
                    found[cls.name] = cls()
    return found


def _listen(port: int) -> socket.socket:
    # asyncio turns Nagle's algorithm off only if the socket names its protocol.
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # or a restart would lose it
    try:
        listener.bind(("127.0.0.1", port))
    except OSError:
        listener.bind(("127.0.0.1", 0))
    listener.listen()
    return listener


class StandIns:
    """`with StandIns() as s:` serves from a thread; `s["memory"]` is a service."""

    def __init__(self, page_port: int = 0) -> None:
        """The web app gets `page_port` if that is free."""
        sockets = [_listen(0), _listen(page_port)]
        port, self._page_port = (each.getsockname()[1] for each in sockets)
        self.url, self.page_url = f"http://127.0.0.1:{port}", f"http://localhost:{self._page_port}"
        self.aws_env = aws_env(self.url)
        self.endpoints = endpoints(self.url)
        self.services = find_services()
        control = control_route(self.services)
        self.control_url = self.url + control.path
        routes: list[BaseRoute] = [control]
        for service in self.services.values():
            service.services, service.url = self.services, self.url
            routes += [service.watch(r) if isinstance(r, Route) else r for r in service.routes()]
        self._router = Router(routes, redirect_slashes=False)
        config = uvicorn.Config(
            self._serve,
            interface="asgi3",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            timeout_keep_alive=3600,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=self._server.run, args=(sockets,), name="stand-ins", daemon=True
        )

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        # AWS puts ids that hold slashes in one path segment, so those stay encoded.
        scope["path"] = unquote(scope["raw_path"].decode().replace("%2F", "%252F"))
        if scope["server"][1] == self._page_port:
            scope["path"] = cloudfront.PREFIX + scope["path"]
        # ASGI has no way to drop a connection; uvicorn's transport does.
        scope["hang_up"] = send.__self__.transport.close  # type: ignore[attr-defined]
        await self._router(scope, receive, send)

    def __getitem__(self, name: str) -> Any:
        return self.services[name]

    def reset(self) -> None:
        for service in self.services.values():
            service.reset()

    def __enter__(self) -> Self:
        self._thread.start()
        while self._thread.is_alive() and not self._server.started:
            time.sleep(0.005)
        return self

    def __exit__(self, *_: object) -> None:
        self._server.should_exit = self._server.force_exit = True
        self._thread.join()
