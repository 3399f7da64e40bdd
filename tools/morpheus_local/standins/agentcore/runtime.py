"""AgentCore Runtime's data plane, which runs the zip that an endpoint's version names.

On AWS each session has a machine of its own. Here all sessions of a version share one process.
"""

import asyncio
import json
import uuid
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import httpx2
import websockets
from botocore.exceptions import ClientError
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from morpheus_llm import aws
from morpheus_local.dev import link
from morpheus_local.standins.agentcore import authorizer
from morpheus_local.standins.agentcore.authorizer import SESSION_HEADER
from morpheus_local.standins.agentcore.runtime_process import RuntimeProcess, runtime_failed
from morpheus_local.standins.aws.api import AwsError, AwsService, not_found
from morpheus_local.standins.service import Json

MAX_FRAME_BYTES = 64 * 1024
_INVOKE = "bedrock-agentcore:InvokeAgentRuntime"


class Runtime(AwsService):
    name = "runtime"
    api = "bedrock-agentcore"
    operations = ("InvokeAgentRuntime",)

    def __init__(self) -> None:
        super().__init__()
        self._machine: tuple[Path, Path, Mapping[str, str]] | None = None
        self._processes: dict[tuple[str, str], RuntimeProcess] = {}  # by runtime id and endpoint
        self._snapshots: dict[str, RuntimeProcess] = {}  # by runtime id, until an endpoint takes it
        self._starting = asyncio.Lock()
        self._warming: set[asyncio.Task[None]] = set()
        self._unstarted: set[tuple[str, str]] = set()  # runtimes' ARNs and endpoints
        self._closed: set[str] = set()  # endpoints' ARNs
        self._emails: dict[str, str | None] = {}  # by each token that it has admitted
        self._expired: set[str] = set()
        self.dev: link.Address | None = None  # set by `morpheus dev`

    def connect(self, python: Path, scratch: Path, env: Mapping[str, str]) -> None:
        """Serve the runtimes of the account that this process's AWS clients reach."""
        self._machine = (python, scratch, env)

    async def snapshot(self, arn: str) -> None:
        """Start a new version as V2 does, before any endpoint but DEFAULT has it. Raises if it
        cannot start. The first endpoint to serve that version carries on from this process.
        """
        assert self._machine
        config = await self._config(arn, "DEFAULT")
        if is_for_browsers(config):
            return
        if old := self._snapshots.pop(config["agentRuntimeId"], None):
            old.stop()
        try:
            started = await asyncio.to_thread(RuntimeProcess, config, "DEFAULT", *self._machine)
        except AwsError as error:  # a first `local up` that fails takes its logs with it
            raise ValueError(f"{error} [stand-in] Its last line: {error.__notes__[0]}") from None
        self._snapshots[config["agentRuntimeId"]] = started

    def warm_up(self, arn: str, endpoint: str, for_browser: bool = False) -> None:
        """Start the code once it is deployed, as AWS does. The web app's waits for a browser."""

        async def start() -> None:
            with suppress(AwsError):  # the first invocation will report it
                config = await self._config(arn, endpoint)
                if is_for_browsers(config) and not for_browser:
                    self._unstarted.add((arn, endpoint))
                else:
                    await self._process(config, endpoint)

        self._warming.add(task := asyncio.create_task(start()))
        task.add_done_callback(self._warming.discard)

    def expect_browser(self) -> None:
        """The code then starts while someone signs in."""
        while self._unstarted:
            self.warm_up(*self._unstarted.pop(), for_browser=True)

    def set_policy(self, arn: str, policy: str) -> None:
        """Of an endpoint's resource policy, only a denial to everyone has any effect here."""
        self._closed.discard(arn)
        for statement in json.loads(policy).get("Statement", []):
            for_all = statement["Principal"] == "*" and "Condition" not in statement
            actions = statement["Action"]
            invokes = _INVOKE in ([actions] if isinstance(actions, str) else actions)
            if for_all and invokes and statement["Effect"] == "Deny":
                self._closed.add(arn)

    def expire_tokens(self, email: str) -> None:
        """Treat the tokens that this user has sent so far as expired."""
        self._expired |= {token for token, owner in self._emails.items() if owner == email}

    def stop(self, runtime_id: str) -> None:
        for key in [key for key in self._processes if key[0] == runtime_id]:
            self._processes.pop(key).stop()
        if unused := self._snapshots.pop(runtime_id, None):
            unused.stop()

    @property
    def pids(self) -> list[int]:
        return [*{each.pid for each in (*self._processes.values(), *self._snapshots.values())}]

    def routes(self) -> list[Any]:
        return [*super().routes(), WebSocketRoute("/runtimes/{agentRuntimeArn}/ws", self._relay)]

    def watch(self, route: Route) -> Route:
        """CORS goes in front of the faults, so that a page can read those too."""
        route = super().watch(route)
        route.app, route.methods = authorizer.with_cors(route.app), {"OPTIONS", "POST"}
        return route

    @cached_property
    def _client(self) -> httpx2.AsyncClient:
        # The runtime's server closes idle connections, and a call on one would fail.
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=0)
        return httpx2.AsyncClient(trust_env=False, verify=False, timeout=900, limits=limits)

    async def invoke_agent_runtime(self, params: Json, request: Request) -> Response:
        port, headers = await self._admit(request)
        headers["Content-Type"] = params.get("contentType", "application/json")
        url = f"http://127.0.0.1:{port}/invocations"
        call = self._client.build_request("POST", url, headers=headers, content=params["payload"])
        try:
            reply = await self._client.send(call, stream=True)
        except httpx2.TransportError:
            raise runtime_failed("The runtime did not answer.") from None
        if reply.is_error:
            await reply.aclose()
            raise runtime_failed(f"Received error ({reply.status_code}) from runtime.")
        returned = {
            SESSION_HEADER: headers[SESSION_HEADER],
            "Content-Type": reply.headers.get("content-type", ""),
        }
        return StreamingResponse(_chunks(reply), headers=returned)

    async def _relay(self, caller: WebSocket) -> None:
        try:
            port, headers = await self._admit(caller)
            url = f"ws://127.0.0.1:{port}/ws"
            agent = await websockets.connect(url, additional_headers=headers, proxy=None)
        except AwsError as error:
            return await caller.send_denial_response(error.response)
        except (OSError, websockets.InvalidHandshake):
            return await caller.send_denial_response(runtime_failed("No WebSocket.").response)
        await caller.accept()
        async with agent:
            inward = asyncio.create_task(_pass_in(caller, agent))
            with suppress(websockets.ConnectionClosed, WebSocketDisconnect, RuntimeError):
                async for frame in agent:
                    kind = "text" if isinstance(frame, str) else "bytes"
                    await caller.send({"type": "websocket.send", kind: frame})
            inward.cancel()
        with suppress(WebSocketDisconnect, RuntimeError):  # the caller has gone already
            code = agent.close_code or 1006
            await caller.close(1011 if code in (1005, 1006) else code, agent.close_reason)
        return None

    async def _admit(self, caller: HTTPConnection) -> tuple[int, dict[str, str]]:
        """Check the caller. Returns the runtime's port, and the only headers that it may see."""
        session_id = caller.headers.get(SESSION_HEADER) or str(uuid.uuid4())
        if not 33 <= len(session_id) <= 256:
            raise AwsError("runtimeSessionId must have 33 to 256 characters")
        endpoint = caller.query_params.get("qualifier", "DEFAULT")
        runtime_arn = unquote(caller.path_params["agentRuntimeArn"])
        edited = await link.ask(lambda: self.dev, runtime_arn.rpartition("/")[2])
        config = await self._config(runtime_arn, endpoint)
        authorization = caller.headers.get("authorization", "")
        if rules := config.get("authorizerConfiguration", {}).get("customJWTAuthorizer"):
            claims = await asyncio.to_thread(authorizer.check_token, rules, authorization)
            if authorization in self._expired:
                raise authorizer.expired()
            self._emails[authorization] = claims.get("email")
        elif not authorization.startswith("AWS4-HMAC-SHA256"):
            raise AwsError("Authorization method mismatch.", "AccessDeniedException", 403)
        if (arn := f"{config['agentRuntimeArn']}/runtime-endpoint/{endpoint}") in self._closed:
            denial = f"on resource: {arn} with an explicit deny in a resource-based policy"
            message = f"User is not authorized to perform: {_INVOKE} {denial}"
            raise AwsError(message, "AccessDeniedException", 403)
        allowed = config.get("requestHeaderConfiguration", {}).get("requestHeaderAllowlist", [])
        headers = {name: caller.headers[name] for name in allowed if name in caller.headers}
        if edited.replaces(config["agentRuntimeVersion"]):
            return edited.port, headers | {SESSION_HEADER: session_id}
        process = await self._process(config, endpoint)
        process.endpoint = endpoint
        return process.port, headers | {SESSION_HEADER: session_id}

    async def _config(self, arn: str, endpoint: str) -> Json:
        def read() -> Any:
            control = aws.clients().configured(read_timeout=60).agentcore_control
            runtime = {"agentRuntimeId": arn.rpartition("/")[2]}
            found = control.get_agent_runtime_endpoint(**runtime, endpointName=endpoint)
            return control.get_agent_runtime(**runtime, agentRuntimeVersion=found["liveVersion"])

        if self._machine:
            with suppress(ClientError):
                return dict(await asyncio.to_thread(read))
        raise not_found(f"No endpoint or agent found with qualifier '{endpoint}' for '{arn}'")

    async def _process(self, config: Json, endpoint: str) -> RuntimeProcess:
        assert self._machine
        runtime_id, version = config["agentRuntimeId"], config["agentRuntimeVersion"]
        key = (runtime_id, endpoint)

        def serves(process: RuntimeProcess | None) -> bool:
            return bool(process and process.is_alive() and process.version == version)

        if serves(self._processes.get(key)):  # without waiting for another version to start
            return self._processes[key]
        async with self._starting:
            running = (each for (id, _), each in self._processes.items() if id == runtime_id)
            new = next(filter(serves, running), None)
            if not new and serves(self._snapshots.get(runtime_id)):
                new = self._snapshots.pop(runtime_id)
                new.endpoint = endpoint
            new = new or await asyncio.to_thread(RuntimeProcess, config, endpoint, *self._machine)
            old, self._processes[key] = self._processes.get(key), new
            if old and old not in self._processes.values():
                old.stop()
            return new


def is_for_browsers(config: Json) -> bool:
    """The web app's runtime has the other's zip, so a deploy need not wait for it to start too."""
    return bool(config.get("environmentVariables", {}).get("CALLERS") == "web")


async def _chunks(reply: httpx2.Response) -> AsyncIterator[bytes]:
    try:
        async for chunk in reply.aiter_raw():
            yield chunk
    finally:  # also when the caller hangs up, so that the agent sees it
        await reply.aclose()


async def _pass_in(caller: WebSocket, agent: websockets.ClientConnection) -> None:
    with suppress(websockets.ConnectionClosed):
        while (message := await caller.receive())["type"] == "websocket.receive":
            frame = message.get("text") or message.get("bytes") or ""
            if len(frame) > MAX_FRAME_BYTES:
                return await agent.close(1009, "Frame too large")
            await agent.send(frame)
    return await agent.close()
