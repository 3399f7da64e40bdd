"""Synthesizes the stage that the CDK CLI asks for with `-c stage=NAME`."""

import gc
import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from morpheus_cdk.needs import start_asking
from morpheus_cdk.settings.stage import LOCAL_SETTINGS, Stage
from morpheus_cdk.stages import load_stage, stage_names
from morpheus_llm.errors import MorpheusError

if TYPE_CHECKING:
    from morpheus_cdk.app import Extend

_V8_FLAGS = json.dumps(str(Path(__file__).with_name("v8_flags.cjs")), ensure_ascii=False)


def main(project: Path, extend: "Extend | None" = None) -> None:
    """`extend` gets the Morpheus construct, to add resources, grants and values to."""
    gc.disable()  # a short process whose imports make millions of objects, and no garbage
    os.environ["NODE_OPTIONS"] = f"--require {_V8_FLAGS} {os.getenv('NODE_OPTIONS', '')}"
    try:
        # Before CDK is imported, which takes seconds, so that a bad setting is refused at once.
        stage = stage_from_context(_cli_context(), os.environ, project)
        start_asking(stage, project)  # and so that this runs meanwhile
        with _left_in_memory_at_exit():
            from aws_cdk import App

            from morpheus_cdk.app import add_stage

        app = App()
        add_stage(app, stage, project, extend)
        app.synth()
    except MorpheusError as error:
        sys.exit(error.message)
    except RuntimeError as error:
        if "Validation failed" not in str(error):
            raise
        sys.exit(str(error))  # CDK's list of what is wrong says it all


@contextmanager
def _left_in_memory_at_exit() -> Iterator[None]:
    """Python would take a tenth of a synthesis to collect CDK's classes as it ends.

    Earlier objects are frozen too. A module that is still held then has its globals cleared
    instead, which closes any file that app.py left open. A frozen cycle holds them to the end.
    """
    earlier_modules: list[object] = [*sys.modules.values()]
    earlier_modules.append(earlier_modules)
    yield
    gc.freeze()


def _cli_context() -> dict[str, Any]:
    context: dict[str, Any] = json.loads(os.environ.get("CDK_CONTEXT_JSON", "{}"))
    if overflow := os.environ.get("CONTEXT_OVERFLOW_LOCATION_ENV"):  # too much for a variable
        context |= json.loads(Path(overflow).read_bytes())
    return context


def stage_from_context(
    context: Mapping[str, Any], environ: Mapping[str, str], project: Path
) -> Stage:
    if "stage" not in context:
        names = ", ".join(stage_names(project))
        raise MorpheusError("invalid_input", f"Name a stage with `-c stage=NAME`: one of {names}.")
    saved = _saved_by_cdk(project)
    overrides = {
        key: value if isinstance(value, str) else json.dumps(value)
        for key, value in context.items()
        if key != "stage" and not _is_cdks(key) and saved.get(key, ...) != value
    }
    if context["stage"] == "local":
        overrides = json.loads(environ.get(LOCAL_SETTINGS, "{}")) | overrides
    stage = load_stage(str(context["stage"]), overrides, project)
    signed_in = environ.get("CDK_DEFAULT_ACCOUNT")
    if stage.account and signed_in and signed_in != stage.account:
        raise MorpheusError(
            "forbidden",
            f"account: stage {stage.name} is pinned to {stage.account}, but these credentials are"
            f" for {signed_in}. Sign in to the right account.",
        )
    return stage


def _is_cdks(key: str) -> bool:
    """Feature flags, look-ups and the CLI's own switches all have a namespace."""
    first = key.split(".")[0]
    return ":" in first or first.startswith("@")


def _saved_by_cdk(project: Path) -> dict[str, Any]:
    """The CLI also passes on its saved state, and the user's context for all their CDK apps."""
    saved: dict[str, Any] = {}
    with suppress(OSError, ValueError):
        saved |= json.loads((Path.home() / ".cdk.json").read_bytes()).get("context", {})
    with suppress(OSError, ValueError):
        saved |= json.loads((project / "cdk.context.json").read_bytes())
    return saved
