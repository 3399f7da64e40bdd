"""Importing a stage's extensions as the runtime will, and refusing what they must not do."""

import inspect
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from pydantic import BaseModel

from agentcore import extensions, web
from agentcore.config.settings import RuntimeSettings
from agentcore.tools import NAMED_TOOL_FACTORIES, PERSONA_TOOL_FACTORIES
from agentcore.workflows import WORKFLOWS
from agentcore.workflows.base import BaseWorkflow
from morpheus_llm.errors import MorpheusError


def register(settings: RuntimeSettings) -> None:
    for name in extensions.names(settings):
        before = _entries()
        with reporting_failures_of(f"Extension {name}"):
            import_module(name)
        if lost := before - _entries():
            kind, key, _ = min(lost)
            raise _refusal(
                f"Extension {name} replaces the {kind} {key}, which is registered already."
                " Choose another name, or add to a persona's tools with +=."
            )
    if taken := settings.mcp_servers.keys() & NAMED_TOOL_FACTORIES.keys():
        raise _refusal(f"mcp_servers.{min(taken)}: a tool has that name already. Choose another.")
    _check_workflows(settings)


@contextmanager
def reporting_failures_of(who: str) -> Iterator[None]:
    """Turn a failure of the user's code into one line, with its place in that code."""
    try:
        yield
    except MorpheusError as error:
        raise MorpheusError(error.code, f"{who}: {error}") from error
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if Path(frame.filename).is_relative_to(Path.cwd())]
        where = f" at {own[-1].filename}, line {own[-1].lineno}" if own else ""
        message = f"{who} failed{where}: {type(error).__name__}: {str(error).rstrip('.')}."
        if isinstance(error, ModuleNotFoundError):
            message += f" {extensions.HOW_TO_ADD_A_MODULE}"
        raise _refusal(message) from error


def _entries() -> set[tuple[str, str, int]]:
    return {
        *(("tool", name, id(factory)) for name, factory in NAMED_TOOL_FACTORIES.items()),
        *(("workflow", name, id(workflow)) for name, workflow in WORKFLOWS.items()),
        *(
            ("persona", name, id(factory))
            for name, factories in PERSONA_TOOL_FACTORIES.items()
            for factory in factories
        ),
    }


def _check_workflows(settings: RuntimeSettings) -> None:
    for name, workflow in WORKFLOWS.items():
        if not _is_complete_workflow(workflow):
            raise _refusal(
                f"Workflow {name} must be a subclass of BaseWorkflow that has a pydantic"
                " `input_model` and an `async def run`."
            )
    for name, agent in settings.agents.items():
        if unknown := sorted({*agent.workflows} - {"all", *WORKFLOWS, *web.NAMES}):
            raise _refusal(
                f"agents.{name}.workflows: no workflow {unknown[0]}; use {', '.join(WORKFLOWS)}."
            )


def _is_complete_workflow(workflow: object) -> bool:
    if not (inspect.isclass(workflow) and issubclass(workflow, BaseWorkflow)):
        return False
    model = getattr(workflow, "input_model", None)
    runs = not inspect.isabstract(workflow) and inspect.iscoroutinefunction(workflow.run)
    return runs and inspect.isclass(model) and issubclass(model, BaseModel)


def _refusal(message: str) -> MorpheusError:
    return MorpheusError("invalid_input", message)
