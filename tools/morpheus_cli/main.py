"""The `morpheus` command: gathers the commands, and turns failures into one line."""

import sys
from importlib import import_module

import typer

from morpheus_cli.output import err, plain, print_json
from morpheus_llm.errors import MorpheusError

app = typer.Typer(
    help="Sales agents on Amazon Bedrock AgentCore. Start with `morpheus demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, secrets among them
)
# Modules of `commands`, under the headings that --help shows.
PANELS = {
    "On this machine": ("local",),
    "Use": ("dialler", "chat", "talk", "enrich", "results"),
    "Set up": ("config", "secrets", "hubspot", "knowledge", "users"),
    "Deploy and operate": ("deploy", "evaluate", "operate", "answers"),
}
for panel, modules in PANELS.items():
    for module in modules:
        commands = import_module(f"morpheus_cli.commands.{module}").app
        for command in (*commands.registered_commands, *commands.registered_groups):
            command.rich_help_panel = panel
        app.add_typer(commands)


def main(args: list[str] | None = None) -> None:
    args = sys.argv[1:] if args is None else args
    try:
        app(args, prog_name="morpheus")
    except Exception as raised:
        error = _explain(raised)
        if "--json" in args:
            print_json({"ok": False, "error": {"code": error.code, "message": error.message}})
        err.print(f"Error: {plain(error)}", style="red")
        sys.exit(1)


def _explain(error: Exception) -> MorpheusError:
    """Raises again what it cannot explain, since that is a bug and needs its traceback."""
    from botocore.exceptions import BotoCoreError, ClientError

    from morpheus_llm.aws.errors import for_operator

    match error:
        case MorpheusError():
            return error
        case BotoCoreError() | ClientError():
            return for_operator(error)
        case OSError(filename=str() as path):
            return MorpheusError("invalid_input", f"{path}: {error.strerror}.")
    raise error
