"""The command line that runs the pinned CDK CLI."""

import shutil
import sys
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from morpheus_llm.errors import MorpheusError

CDK_LIBRARY = "2.275.0"
# A CLI cannot read what a newer library synthesizes.
CDK_CLI = "aws-cdk@2.1149.0" if version("aws-cdk-lib") == CDK_LIBRARY else "aws-cdk@latest"


def context_options(stage: str, settings: Mapping[str, str]) -> list[str]:
    pairs = {"stage": stage, **settings}.items()
    return [part for key, value in pairs for part in ("-c", f"{key}={value}")]


def cdk_command(*args: str, project: Path | None) -> list[str]:
    """Run it with `project` as the working directory, where the CLI looks for cdk.json.

    Without a project there is no app, which spares `cdk bootstrap` a synthesis.
    """
    npx = shutil.which("npx")
    if not npx:
        raise MorpheusError(
            "not_configured", "CDK needs Node.js 20 or later. Install it from https://nodejs.org."
        )
    # This goes to a shell. Without the last space, the CLI would strip the outermost quotes.
    app = ["--app", f'"{sys.executable}" "{project / "app.py"}" '] if project else []
    return [npx, "--yes", "--prefer-offline", CDK_CLI, *app, *args]
