"""What every stand-in shares: a delay, a log of calls, and faults on demand."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

type Json = dict[str, Any]

FAULTS = ("down", "silent", "slow", "401", "429", "500", "cut", "malformed")


@dataclass(frozen=True)
class Call:
    operation: str
    method: str
    path: str  # with the query, if there is one
    headers: dict[str, str]  # names in lower case
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)


@dataclass
class Fault:
    kind: str
    times: int
    operation: str | None
    after: int
    seconds: float


class Service(ABC):
    """One outside service. Handlers should be `async def`: then no two of them run at once."""

    name: str
    services: Mapping[str, "Service"]  # the other stand-ins on this server, by name
    url: str  # the server's address

    def __init__(self) -> None:
        self.reset()

    @abstractmethod
    def routes(self) -> list[Route]:
        """Routes with full paths, each named after its operation."""

    def reset(self) -> None:
        """Forget everything. A subclass that holds state sets it here, after `super().reset()`."""
        self.delay = 0.0
        self.calls: deque[Call] = deque(maxlen=2000)
        self.counts: Counter[str] = Counter()  # by operation, including calls the log has dropped
        self.faults: list[Fault] = []

    def fail(
        self,
        kind: str | int,
        times: int = 1,
        operation: str | None = None,
        after: int = 0,
        seconds: float = 1.0,
    ) -> None:
        """Let `after` calls pass, then spoil `times` calls.

        `down` drops the connection, `silent` never answers, `slow` answers after `seconds`, and a
        number is that HTTP status. `cut` and `malformed` do the work, then spoil the reply.
        """
        if str(kind) not in FAULTS and not str(kind).isdigit():
            raise ValueError(f"{kind} is not a fault; use a status or one of {', '.join(FAULTS)}")
        self.faults.append(Fault(str(kind), times, operation, after, seconds))

    def recover(self) -> None:
        """Cancel the faults that have not happened yet."""
        self.faults = []

    def error(self, status: int) -> Response:
        """The service's own reply for an injected status."""
        return JSONResponse({"message": f"The stand-in was told to answer {status}."}, status)

    def operation(self, route: Route, headers: Mapping[str, str], body: bytes) -> str:
        """Override where one route carries many operations."""
        return route.name

    def watch(self, route: Route) -> Route:
        """Put the log, the delay and the faults in front of one of this service's routes."""
        handler = route.app

        async def watched(scope: Scope, receive: Receive, send: Send) -> None:
            request = Request(scope, receive)
            body, headers = await request.body(), dict(request.headers)
            query = scope["query_string"].decode()
            path = scope["path"] + (f"?{query}" if query else "")
            call = Call(self.operation(route, headers, body), request.method, path, headers, body)
            self.calls.append(call)
            self.counts[call.operation] += 1
            fault = self._next_fault(call.operation)
            if self.delay:
                await asyncio.sleep(self.delay)
            unread = [{"type": "http.request", "body": body}]

            async def replay() -> Message:
                return unread.pop() if unread else await receive()

            app = self._spoil(handler, fault) if fault else handler
            await app(scope, replay, send)

        route.app = watched
        return route

    def _next_fault(self, operation: str) -> Fault | None:
        for fault in self.faults:
            if fault.times <= 0 or fault.operation not in (None, operation):
                continue
            if fault.after:
                fault.after -= 1
                continue
            fault.times -= 1
            return fault
        return None

    def _spoil(self, handler: ASGIApp, fault: Fault) -> ASGIApp:
        async def spoiled(scope: Scope, receive: Receive, send: Send) -> None:
            if fault.kind.isdigit():
                return await self.error(int(fault.kind))(scope, receive, send)
            if fault.kind == "slow":
                await asyncio.sleep(fault.seconds)
                return await handler(scope, receive, send)
            if fault.kind in ("cut", "malformed"):
                start, body = await _capture(handler, scope, receive)
                if fault.kind == "malformed":
                    body = b"<html>not what was asked for"
                headers = [pair for pair in start["headers"] if pair[0] != b"content-length"]
                headers.append((b"content-length", b"%d" % len(body)))
                await send({**start, "headers": headers})
                if fault.kind == "malformed":
                    return await send({"type": "http.response.body", "body": body})
                half = body[: len(body) // 2]
                await send({"type": "http.response.body", "body": half, "more_body": True})
            if fault.kind != "silent":
                scope["hang_up"]()
            while (await receive())["type"] != "http.disconnect":
                pass
            return None

        return spoiled


async def _capture(handler: ASGIApp, scope: Scope, receive: Receive) -> tuple[Message, bytes]:
    messages: list[Message] = []

    async def keep(message: Message) -> None:
        messages.append(message)

    await handler(scope, receive, keep)
    return messages[0], b"".join(message.get("body", b"") for message in messages)
