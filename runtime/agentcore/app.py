"""AgentCore's HTTP contract: /invocations, /ping and, for voice, /ws."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from functools import partial
from typing import Any

from bedrock_agentcore.runtime import BedrockAgentCoreApp
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse

from agentcore import tools
from agentcore.config.loader import load_config
from agentcore.request import Payload, answer, failure
from agentcore.validation import parse
from agentcore.warm_up import after_restore
from morpheus_llm import loop
from morpheus_llm.errors import MorpheusError

MAX_PAYLOAD_BYTES = 256_000


class App(BedrockAgentCoreApp):
    """Replaces the SDK's handler, which reads a body of any size and answers bad JSON with a 400.

    AgentCore turns any status but 200 into an opaque 424, so errors travel in the body.
    """

    async def _handle_invocation(self, request: Request) -> Response:
        after_restore()
        context = self._build_request_context(request)
        try:
            payload = parse(Payload, await _read_body(request))
        except MorpheusError as error:
            return JSONResponse(failure(error))
        work = partial(answer, payload, context.request_headers, context.session_id)
        if payload.stream:
            return StreamingResponse(_events(work), media_type="text/event-stream")
        reply = await asyncio.wrap_future(loop.submit(work()))
        return Response(json.dumps(reply), media_type="application/json")

    async def _handle_ping(self, request: Request) -> Response:
        """Async, so that it waits for no thread."""
        return super()._handle_ping(request)  # type: ignore[no-any-return,no-untyped-call]


async def _read_body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_PAYLOAD_BYTES:
            raise MorpheusError("too_large", f"Send at most {MAX_PAYLOAD_BYTES:,} bytes.")
    return bytes(body)


async def _events(work: Any) -> AsyncIterator[str]:
    async with aclosing(loop.relay(work)) as events:
        async for event in events:
            yield f"data: {json.dumps({'type': 'reply'} | event)}\n\n"  # the reply has no type


@asynccontextmanager
async def _lifespan(_: Any) -> AsyncIterator[None]:
    yield
    await asyncio.to_thread(tools.shut_down)


def create_app() -> App:
    app = App(lifespan=_lifespan)
    if load_config().settings.voice.enabled:
        from agentcore.voice import converse  # its libraries are bundled only where it is on

        app.websocket(converse)
    return app
