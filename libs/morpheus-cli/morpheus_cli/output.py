"""What every command shares: --stage, --json, and where text goes."""

import json
import re
from typing import Annotated, Any

import typer
from rich.console import Console

StageOption = Annotated[
    str, typer.Option("--stage", envvar="MORPHEUS_STAGE", help="The stage to act on.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print data as JSON on stdout.")]

# Markup is off so that brackets in CRM or web text stay text. Style with `style=` or `rich.text`.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def plain(text: object) -> str:
    """Outsiders' text without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", str(text))


def print_json(data: Any) -> None:
    print(json.dumps(data, default=str))
