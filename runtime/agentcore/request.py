"""The one request path: validate, identify the caller, run the workflow, answer."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ConfigDict, StrictBool

from agentcore.config.loader import load_config
from agentcore.identity import Caller, identify
from agentcore.session import current_session
from agentcore.validation import parse
from agentcore.workflows import WORKFLOWS
from agentcore.workflows.base import BaseWorkflow
from morpheus_llm import metrics
from morpheus_llm.deadline import deadline
from morpheus_llm.errors import MorpheusError
from morpheus_llm.metrics import Metric
from morpheus_llm.providers.toolbox import ToolFailure

logger = logging.getLogger(__name__)
_CALLERS_FAULT = ("invalid_input", "too_large", "forbidden")

type Reply = dict[str, Any]


class Payload(Caller):
    model_config = ConfigDict(extra="forbid")

    workflow: str = "chat"
    input: dict[str, Any] = {}
    prompt: Any = None  # short for input.prompt, as AWS's console and CLI send it
    stream: StrictBool = False


def failure(error: MorpheusError) -> Reply:
    return {"ok": False, "error": _described(error)}


async def answer(
    payload: Payload,
    headers: Mapping[str, str] | None,
    session_id: str | None,
    emit: Callable[[dict[str, str]], None] | None = None,
) -> Reply:
    """Never raises, and returns within the stage's deadline."""
    started = time.monotonic()
    workflow = error = None
    try:
        workflow = _choose(payload, headers, session_id, emit)
        reply = await _run(workflow, payload)
    except MorpheusError as named:
        error = named
    except Exception:
        logger.exception("The workflow failed")
        error = MorpheusError("internal", "The request failed. See `morpheus logs` for the cause.")
    name = payload.workflow if payload.workflow in WORKFLOWS else "unknown"
    _report(name, workflow, error, time.monotonic() - started)
    return failure(error) if error else reply


def _choose(
    payload: Payload,
    headers: Mapping[str, str] | None,
    session_id: str | None,
    emit: Callable[[dict[str, str]], None] | None,
) -> BaseWorkflow[Any, Any]:
    config = load_config()
    claimed = payload.model_dump(include={*Caller.model_fields})
    ctx = identify(claimed, headers, session_id, config.settings)
    if payload.workflow not in WORKFLOWS:
        raise MorpheusError("invalid_input", f"workflow: use one of {', '.join(WORKFLOWS)}.")
    if not config.persona(ctx.persona).may_run(payload.workflow):
        raise MorpheusError(
            "forbidden",
            f"Persona {ctx.persona} may not run {payload.workflow}."
            f" To allow it, list it in agents.{ctx.persona}.workflows.",
        )
    current_session.set(ctx)
    return WORKFLOWS[payload.workflow](ctx, config, emit)


async def _run(workflow: BaseWorkflow[Any, Any], payload: Payload) -> Reply:
    given = payload.input | ({} if payload.prompt is None else {"prompt": payload.prompt})
    input = parse(workflow.input_model, given, within="input")
    seconds = workflow.config.settings.deadline_seconds
    try:
        with deadline(seconds):
            output = await asyncio.wait_for(workflow.run(input), seconds)
    except TimeoutError as error:
        raise MorpheusError("deadline", f"No answer within {seconds:g} s. Try again.") from error
    warnings = [_described(warning) for warning in workflow.warnings]
    return {
        "ok": True,
        "output": output.model_dump(mode="json"),
        "stop_reason": workflow.stop_reason,
        "usage": dict(workflow.usage),
    } | ({"warnings": warnings} if warnings else {})


def _described(error: MorpheusError) -> dict[str, str]:
    return {"code": error.code, "message": error.message}


def _report(
    name: str, workflow: BaseWorkflow[Any, Any] | None, error: MorpheusError | None, seconds: float
) -> None:
    """One log line and one set of metrics. Messages can quote the caller, so only codes go in."""
    warnings = workflow.warnings if workflow else []
    codes = [problem.code for problem in (error, *warnings) if problem]
    outcome = error.code if error else workflow and workflow.stop_reason
    fields = {"workflow": name, "outcome": outcome, "problems": codes, "ms": round(seconds * 1000)}
    logger.info("Answered", extra=fields)
    failed = error is not None and error.code not in _CALLERS_FAULT
    values = {
        Metric.REQUESTS: 1,
        Metric.ERRORS: failed or outcome == "deadline" or "memory_failed" in codes,
        Metric.THROTTLES: codes.count("throttled") + codes.count("quota_exhausted"),
        Metric.LATENCY_MS: seconds * 1000,
        Metric.TOKENS: workflow.usage["totalTokens"] if workflow else 0,
        Metric.COST_USD: workflow.cost_usd if workflow else 0,
        Metric.TOOL_FAILURES: sum(isinstance(warning, ToolFailure) for warning in warnings),
        Metric.GRANT_DEAD: "grant_dead" in codes,
    }
    metrics.emit(load_config().stage, name, {key: float(value) for key, value in values.items()})
