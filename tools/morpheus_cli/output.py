"""What commands share: their common options, and where text goes."""

import json
import re
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console

from morpheus_llm.errors import MorpheusError

if TYPE_CHECKING:
    from morpheus_cli.client.target import Target

StageOption = Annotated[
    str, typer.Option("--stage", envvar="MORPHEUS_STAGE", help="The stage to act on.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print data as JSON on stdout.")]
ActorOption = Annotated[str | None, typer.Option(help="Who is calling. Memory belongs to them.")]
TenantOption = Annotated[str | None, typer.Option(help="The actor's tenant.")]
PersonaOption = Annotated[str | None, typer.Option(help="Such as sales_rep or researcher.")]
SessionOption = Annotated[str | None, typer.Option(help="Any name. Reuse it to carry on.")]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
SettingsOption = Annotated[
    list[str] | None, typer.Option("--context", "-c", help="A setting, as dotted.key=value.")
]

# Markup is off so that brackets in CRM or web text stay text. Style with `style=` or `rich.text`.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def connect(stage: str, settings: list[str] | None = None) -> "Target":
    """The stage that a command acts on. Its imports wait until here, for a quick --help."""
    from morpheus_cli.client.target import Target

    target = Target(stage, parse_settings(settings))
    if target.notice:
        err.print(target.notice, style="dim")
    return target


def plain(text: object) -> str:
    """Outsiders' text without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", str(text))


def print_json(data: Any) -> None:
    print(json.dumps(data, default=str), flush=True)


def warn(*warnings: dict[str, Any]) -> None:
    """Show warnings as the runtime sends them."""
    for warning in warnings:
        err.print(f"Warning: {plain(warning['message'])}", style="yellow")


def output_of(reply: dict[str, Any]) -> dict[str, Any]:
    """A runtime reply's output. Shows its warnings, and raises its error."""
    warn(*reply.get("warnings", []))
    if not reply["ok"]:
        raise MorpheusError(reply["error"]["code"], reply["error"]["message"])
    return dict(reply["output"])


def print_request(reply: dict[str, Any]) -> None:
    """Its id is what `explain` and `feedback` take."""
    if "request_id" in reply:  # a stage can still be on a release that sends none
        err.print(plain(f"Request {reply['request_id']}, ${reply['cost_usd']:.4f}"), style="dim")


def report(sentence: str, as_json: bool, **data: Any) -> None:
    """The outcome of a command that succeeded."""
    if as_json:
        print_json({"ok": True, **data})
    else:
        out.print(plain(sentence), soft_wrap=True)


def confirm(question: str, yes: bool) -> None:
    if not (yes or sys.stdin.isatty()):
        raise MorpheusError("invalid_input", f"{question} There is no terminal to ask: add --yes.")
    if not yes:
        typer.confirm(question, abort=True, err=True)


def read_secret(name: str, one_word: bool = True) -> str:
    """By prompt or stdin, so that it reaches no shell history or process list."""
    hidden = sys.stdin.isatty()
    typed = typer.prompt(name, hide_input=True, err=True) if hidden else sys.stdin.read()
    value = str(typed).lstrip("\ufeff").strip()
    if not (value or one_word):
        raise MorpheusError("invalid_input", f"Type or pipe in the {name}. It cannot be empty.")
    if one_word and not re.fullmatch(r"[!-~]+", value):
        raise MorpheusError("invalid_input", f"Type or pipe in the {name}: one word, no spaces.")
    return value


def parse_settings(settings: list[str] | None) -> dict[str, str]:
    if any("=" not in setting for setting in settings or []):
        raise MorpheusError("invalid_input", "Write a setting as -c dotted.key=value.")
    return dict(setting.split("=", 1) for setting in settings or [])


def caller_of(actor: str | None, tenant: str | None, zone: str | None = None) -> dict[str, Any]:
    """The payload's fields that say who calls, by default in this machine's time zone."""
    from tzlocal import get_localzone_name

    zone = zone or get_localzone_name()
    return {"actor_id": actor, "tenant_id": tenant, "time_zone": zone}
