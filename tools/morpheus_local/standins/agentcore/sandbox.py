"""Stand-in for AgentCore Code Interpreter and Browser.

It isolates nothing, so it runs no code until a test sets `executes`.
"""

import asyncio
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import uuid
from contextlib import suppress
from datetime import UTC, datetime

from starlette.requests import Request
from starlette.responses import Response

from morpheus_local.standins.aws.api import AwsError, AwsService, event_frame, not_found
from morpheus_local.standins.service import Json

NOT_RUN = "[stand-in sandbox] Nothing was run: only a stage on AWS has a real sandbox."

# Reads one call per line, and answers with its stdout, stderr and exit code.
_WORKER = """
import contextlib, io, json, subprocess, sys, traceback
variables = {}
for line in sys.stdin:
    call = json.loads(line)
    if "command" in call:
        done = subprocess.run(
            call["command"], shell=True, capture_output=True, text=True, stdin=subprocess.DEVNULL
        )
        answer = [done.stdout, done.stderr, done.returncode]
    else:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            try:
                exec(call["code"], variables)
                answer = [printed.getvalue(), "", 0]
            except BaseException:
                answer = [printed.getvalue(), traceback.format_exc(), 1]
    print(json.dumps(answer), flush=True)
"""


class Worker:
    """One session's process, in a temporary folder with an empty environment."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="sandbox-")
        self._turn = threading.Lock()
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _WORKER],
            cwd=self._folder.name,
            env={},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )

    def run(self, arguments: Json) -> tuple[str, str, int]:
        assert self._process.stdin and self._process.stdout
        with self._turn:
            self._process.stdin.write(json.dumps(arguments).encode() + b"\n")
            line = self._process.stdout.readline()
        stdout, stderr, code = json.loads(line) if line else ("", "The session was stopped.", 1)
        return stdout, stderr, code

    def stop(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        with self._turn:
            self._process.communicate()
        self._folder.cleanup()


class Sandbox(AwsService):
    name = "sandbox"
    api = "bedrock-agentcore"
    operations = (
        "StartCodeInterpreterSession",
        "InvokeCodeInterpreter",
        "StopCodeInterpreterSession",
        "StartBrowserSession",
        "StopBrowserSession",
    )

    def __init__(self) -> None:
        self._workers: dict[str, Worker] = {}
        super().__init__()

    def reset(self) -> None:
        super().reset()
        while self._workers:
            self._workers.popitem()[1].stop()
        self.executes = False
        self.browser_stream: str | None = None  # a test's own Chrome, by its DevTools address
        self.active: set[str] = set()

    def start_code_interpreter_session(self, params: Json, _: Request) -> Json:
        return self._start(params, "codeInterpreterIdentifier", "aws.codeinterpreter.v1")

    async def invoke_code_interpreter(self, params: Json, _: Request) -> Response:
        session_id = self._active(params)
        needed = {"executeCode": {"code", "language"}, "executeCommand": {"command"}}
        if params["name"] not in needed:
            raise AwsError(f"The stand-in does not serve {params['name']}.")
        if missing := needed[params["name"]] - set(params.get("arguments", {})):
            raise AwsError(f"{params['name']} needs {', '.join(sorted(missing))}.")
        stdout, stderr, code = "", NOT_RUN, 1
        if self.executes:
            worker = self._workers[session_id] = self._workers.get(session_id) or Worker()
            stdout, stderr, code = await asyncio.to_thread(worker.run, params["arguments"])
        result = {
            "content": [{"type": "text", "text": stdout + stderr}],
            "structuredContent": {"stdout": stdout, "stderr": stderr, "exitCode": code},
            "isError": code != 0,
        }
        return Response(
            event_frame("result", result),
            headers={"x-amzn-code-interpreter-session-id": session_id},
            media_type="application/vnd.amazon.eventstream",
        )

    def stop_code_interpreter_session(self, params: Json, _: Request) -> Json:
        return self._stop(params, "codeInterpreterIdentifier")

    def start_browser_session(self, params: Json, _: Request) -> Json:
        if self.browser_stream is None:
            raise AwsError(NOT_RUN, "StandInHasNoBrowser")
        stream = {"streamEndpoint": self.browser_stream, "streamStatus": "ENABLED"}
        started = self._start(params, "browserIdentifier", "aws.browser.v1")
        return started | {"streams": {"automationStream": stream}}

    def stop_browser_session(self, params: Json, _: Request) -> Json:
        return self._stop(params, "browserIdentifier")

    def _start(self, params: Json, key: str, managed: str) -> Json:
        if params[key] != managed:
            raise not_found(f"{params[key]} does not exist.")
        session_id = uuid.uuid4().hex
        self.active.add(session_id)
        return {key: managed, "sessionId": session_id, "createdAt": datetime.now(UTC).isoformat()}

    def _stop(self, params: Json, key: str) -> Json:
        session_id = self._active(params)
        self.active.remove(session_id)
        if worker := self._workers.pop(session_id, None):
            worker.stop()
        now = datetime.now(UTC).isoformat()
        return {key: params[key], "sessionId": session_id, "lastUpdatedAt": now}

    def _active(self, params: Json) -> str:
        if params.get("sessionId") not in self.active:
            raise AwsError("The session is not active.")
        return str(params["sessionId"])
