"""The `morpheus` command: gathers the commands, and turns failures into one line."""

import pkgutil
import sys
from importlib import import_module

import typer

from morpheus_cli import commands
from morpheus_cli.output import err, plain, print_json

app = typer.Typer(
    help="Sales agents on Amazon Bedrock AgentCore. Start with `morpheus demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, secrets among them
)
for module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(import_module(f"{commands.__name__}.{module.name}").app)


def main(args: list[str] | None = None) -> None:
    args = sys.argv[1:] if args is None else args
    try:
        app(args, prog_name="morpheus")
    except Exception as raised:
        from morpheus_cli.failures import explain

        error = explain(raised)
        if "--json" in args:
            print_json({"ok": False, "error": {"code": error.code, "message": error.message}})
        err.print(f"Error: {plain(error)}", style="red")
        sys.exit(1)
