"""A shell, an editor and Python that run in AgentCore Code Interpreter, never on this host."""

import asyncio
import atexit
import logging
import shlex
import threading
from collections.abc import AsyncGenerator, Hashable, Mapping
from typing import Any, Literal

from botocore.eventstream import ParserError
from botocore.exceptions import ClientError
from strands import vended_tools
from strands.sandbox import ExecutionResult, PosixShellSandbox
from urllib3.exceptions import HTTPError

from morpheus_llm import aws
from morpheus_llm.aws.errors import calling, code_of
from morpheus_llm.deadline import remaining
from morpheus_llm.errors import MorpheusError
from morpheus_llm.tools.capabilities import Capability, declare

INTERPRETER = "aws.codeinterpreter.v1"  # AWS's own, which has no role and so no credentials
IDLE_SECONDS = 600.0
LIFETIME_SECONDS = 3600  # AWS ends the session then, even if this process was killed
MAX_RUN_SECONDS = 300

_SERVICE = "AgentCore Code Interpreter"
_STATE_LOST = "Its files and variables are gone; the next call starts a new one."

type Action = Literal["executeCode", "executeCommand"]

logger = logging.getLogger(__name__)


class CodeInterpreter(PosixShellSandbox):
    """One owner's sandbox. Instances with equal owners share files and Python variables."""

    def __init__(self, owner: Hashable) -> None:
        self._owner = owner

    def shell_tool(self) -> Any:
        return _declare_sandboxed(vended_tools.make_shell(sandbox=self))

    def editor_tools(self) -> list[Any]:
        return [
            _declare_sandboxed(vended_tools.make_read(sandbox=self, name="editor_read")),
            _declare_sandboxed(vended_tools.make_write(sandbox=self, name="editor_write")),
            _declare_sandboxed(vended_tools.make_edit(sandbox=self, name="editor_edit")),
        ]

    def python_tool(self) -> Any:
        description = (
            "Run Python in a sandbox and get what it prints. Variables last between calls."
        )
        return _declare_sandboxed(
            vended_tools.make_python_repl(sandbox=self, description=description)
        )

    async def execute_streaming(
        self, command: str, *, timeout: float | None = None, **ignored: Any
    ) -> AsyncGenerator[ExecutionResult, None]:
        # A child shell, so that `exit` and `cd` leave the service's own shell alone.
        arguments = {"command": f"bash -c {shlex.quote(command)}"}
        yield await self._run("executeCommand", arguments, timeout)

    async def execute_code_streaming(
        self, code: str, language: str, *, timeout: float | None = None, **ignored: Any
    ) -> AsyncGenerator[ExecutionResult, None]:
        yield await self._run("executeCode", {"code": code, "language": "python"}, timeout)

    async def _run(self, name: Action, arguments: Any, timeout: float | None) -> ExecutionResult:
        seconds = remaining(min(timeout or MAX_RUN_SECONDS, MAX_RUN_SECONDS))
        with _lock:
            session = _sessions.setdefault(self._owner, _Session(self._owner))
        try:
            async with asyncio.timeout(seconds):
                return await asyncio.to_thread(session.invoke, name, arguments)
        except (TimeoutError, asyncio.CancelledError) as error:
            session.retire()
            threading.Thread(target=session.stop).start()  # the only way to end running code
            if isinstance(error, TimeoutError):
                raise MorpheusError(
                    "deadline", f"The sandbox ran out of time and was stopped. {_STATE_LOST}"
                ) from error
            raise


class _Session:
    """A Code Interpreter session: started on first use, stopped when idle or at exit."""

    def __init__(self, owner: Hashable) -> None:
        self._owner = owner
        self._id: str | None = None
        self._stopped = False
        self._idle: threading.Timer | None = None
        self._changing = threading.Lock()

    def invoke(self, name: Action, arguments: Any) -> ExecutionResult:
        with calling(_SERVICE):
            session_id = self._use()
            try:
                # The read outlasts any run, or botocore would retry and run the code twice.
                patient = aws.clients().configured(read_timeout=MAX_RUN_SECONDS + 30)
                reply = patient.agentcore.invoke_code_interpreter(
                    codeInterpreterIdentifier=INTERPRETER,
                    sessionId=session_id,
                    name=name,
                    arguments=arguments,
                )
                results = [event["result"] for event in reply["stream"]]
            except (ParserError, HTTPError):
                results = []
            except ClientError as error:
                if not _has_ended(error):
                    raise
                self.stop()
                raise MorpheusError("unavailable", f"The sandbox ended. {_STATE_LOST}") from error
        if not results:
            raise MorpheusError("unavailable", f"{_SERVICE} gave no result. The code may have run.")
        return _execution_result(results[-1])

    def retire(self) -> None:
        with _lock:
            if _sessions.get(self._owner) is self:
                del _sessions[self._owner]

    def stop(self) -> None:
        self.retire()
        with self._changing:
            session_id, self._id, self._stopped = self._id, None, True
            if self._idle:
                self._idle.cancel()
        if session_id:
            try:
                with calling(_SERVICE):
                    aws.clients().agentcore.stop_code_interpreter_session(
                        codeInterpreterIdentifier=INTERPRETER, sessionId=session_id
                    )
            except MorpheusError as error:
                logger.warning("A sandbox was left to end at its timeout: %s", error)

    def _use(self) -> str:
        with self._changing:
            if self._stopped:
                raise MorpheusError("unavailable", f"The sandbox was stopped. {_STATE_LOST}")
            if self._idle:
                self._idle.cancel()
            self._idle = threading.Timer(IDLE_SECONDS, self.stop)
            self._idle.daemon = True
            self._idle.start()
            if self._id is None:
                agentcore = aws.clients().configured(read_timeout=30).agentcore
                self._id = agentcore.start_code_interpreter_session(
                    codeInterpreterIdentifier=INTERPRETER, sessionTimeoutSeconds=LIFETIME_SECONDS
                )["sessionId"]
            return self._id


_sessions: dict[Hashable, _Session] = {}
_lock = threading.Lock()


@atexit.register
def stop_all() -> None:
    for session in list(_sessions.values()):
        session.stop()


def _declare_sandboxed[T](tool: T) -> T:
    return declare(tool, Capability.USES_CODE_INTERPRETER, Capability.TOO_SLOW_FOR_VOICE)


def _has_ended(error: ClientError) -> bool:
    """Our arguments are always valid, so these can only be about the session."""
    code = code_of(error).lower()  # in an event stream it starts in lower case
    return code in ("resourcenotfoundexception", "validationexception")


def _execution_result(result: Mapping[str, Any]) -> ExecutionResult:
    details = result.get("structuredContent", {})
    text = "\n".join(block["text"] for block in result["content"] if "text" in block)
    stdout, stderr = details.get("stdout", ""), details.get("stderr", "")
    failed = result.get("isError", False)
    if not (stdout or stderr):  # the value of a last expression, or the service's own complaint
        stdout, stderr = ("", text) if failed else (text, "")
    return ExecutionResult(details.get("exitCode") or int(failed), stdout, stderr)
