"""The one request path: validate, identify the caller, run the workflow, answer."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, StrictBool

from agentcore.access import admitted
from agentcore.config.loader import load_config
from agentcore.server.identity import Caller, identify
from agentcore.server.reply import Failure, Problem, Success
from agentcore.server.report import Report
from agentcore.server.smoke_guard import why_not_to_try
from agentcore.server.validation import parse
from agentcore.session import SessionContext
from agentcore.workflows import WORKFLOWS
from agentcore.workflows.base import BaseWorkflow
from morpheus_llm.deadline import deadline
from morpheus_llm.errors import MorpheusError
from morpheus_llm.spend import counting
from morpheus_llm.trial import NOT_TRIED, as_trial

logger = logging.getLogger(__name__)

type Reply = dict[str, Any]


class Payload(Caller):
    model_config = ConfigDict(extra="forbid")

    workflow: str = "chat"
    input: dict[str, Any] = {}
    prompt: Any = None  # short for input.prompt, as AWS's console and CLI send it
    stream: StrictBool = False
    smoke: StrictBool = False  # nobody chose this input, so run no tool or code that might write
    # Takes the session id's place, so that one runtime session can hold many conversations.
    conversation: str | None = Field(default=None, pattern=r"^[A-Za-z0-9_-]{16,64}$")


def refusal(error: MorpheusError) -> Reply:
    """The reply to a payload that could not be read."""
    report = Report("unknown", error=error)
    report.send(load_config().stage)
    return _failure(error, report)


async def answer(
    payload: Payload,
    headers: Mapping[str, str] | None,
    session_id: str | None,
    emit: Callable[[dict[str, str]], None] | None = None,
    on_end: Callable[[Report], None] = lambda report: None,
) -> Reply:
    """Never raises, and returns within the stage's deadline. `on_end` is always called."""
    name = payload.workflow if payload.workflow in WORKFLOWS else "unknown"
    report = Report(name, trial=payload.trial)
    workflow = None
    try:
        claimed = payload.model_dump(include={*Caller.model_fields})
        report.ctx = identify(claimed, headers, payload.conversation or session_id, load_config())
        workflow = _choose(payload, report.ctx, emit)
        report.ctx = workflow.ctx
        with counting(report.tally), as_trial(payload.trial, payload.smoke):
            reply = _success(await _run(workflow, payload), workflow, report)
        report.outcome = workflow.stop_reason
    except MorpheusError as error:
        report.error = error
    except (Exception, SystemExit):
        logger.exception("The workflow failed")
        message = "The request failed. See `morpheus logs` for the cause."
        report.error = MorpheusError("internal", message)
    finally:  # also when a caller hangs up on a stream, which cancels this
        if workflow:
            report.warnings, report.persona = workflow.warnings, workflow.options.persona
        report.send(load_config().stage)
        on_end(report)
    return _failure(report.error, report) if report.error else reply


def _choose(
    payload: Payload, ctx: SessionContext, emit: Callable[[dict[str, str]], None] | None
) -> BaseWorkflow[Any, Any]:
    config = load_config()
    if payload.workflow not in WORKFLOWS:
        raise MorpheusError("invalid_input", f"workflow: use one of {', '.join(WORKFLOWS)}.")
    ctx = admitted(payload.workflow, ctx, config)
    if payload.smoke and (reason := why_not_to_try(WORKFLOWS[payload.workflow], config)):
        raise MorpheusError("forbidden", f"{NOT_TRIED} {reason}.")
    return WORKFLOWS[payload.workflow](ctx, config, emit)


async def _run(workflow: BaseWorkflow[Any, Any], payload: Payload) -> BaseModel:
    given = payload.input | ({} if payload.prompt is None else {"prompt": payload.prompt})
    input = parse(workflow.input_model, given, within="input")
    seconds = workflow.config.settings.deadline_seconds
    try:
        with deadline(seconds):
            output = await asyncio.wait_for(workflow.run(input), seconds)
    except TimeoutError as error:
        raise MorpheusError("deadline", f"No answer within {seconds:g} s. Try again.") from error
    if not isinstance(output, BaseModel):
        name = type(workflow).__name__
        raise MorpheusError("internal", f"{name}.run must return a pydantic model.")
    return output


def _success(output: BaseModel, workflow: BaseWorkflow[Any, Any], report: Report) -> Reply:
    reply = Success(
        ok=True,
        output=output.model_dump(mode="json"),
        stop_reason=workflow.stop_reason,
        usage=report.tally.usage,
        **report.for_reply(),
    )
    if workflow.warnings:
        reply.warnings = [Problem.of(warning) for warning in workflow.warnings]
    return reply.as_sent()


def _failure(error: MorpheusError, report: Report) -> Reply:
    return Failure(ok=False, error=Problem.of(error), **report.for_reply()).as_sent()
