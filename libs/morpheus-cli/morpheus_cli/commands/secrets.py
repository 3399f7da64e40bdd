"""`morpheus secrets`. Values come by prompt or stdin, so they reach no history or process list."""

import sys
from typing import Annotated, Literal, get_args

import typer

from morpheus_cli.output import JsonOption, StageOption, err, out, print_json
from morpheus_llm.errors import MorpheusError

app = typer.Typer()
secrets = typer.Typer(help="Set and list a stage's secrets.", no_args_is_help=True)
app.add_typer(secrets, name="secrets")


@secrets.command("set")
def set_secret(
    name: Annotated[Literal["hubspot", "hubspot-webhook", "tavily"], typer.Argument()],
    stage: StageOption = "local",
    as_json: JsonOption = False,
) -> None:
    """Store a key, typed at a prompt or piped in. `hubspot login` stores the MCP connector's."""
    from morpheus_cli.target import Target

    target = Target(stage)
    target.secret_id(name)  # fail before asking
    typed = (
        typer.prompt(name, hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.read()
    )
    value = typed.lstrip("\ufeff").strip()
    if not (value and value.isascii() and value.isprintable() and " " not in value):
        raise MorpheusError(
            "invalid_input", "A key is one word with no spaces. Paste only the key."
        )
    target.set_secret(name, value)
    if as_json:
        print_json({"name": name, "set": True})
    err.print(f"Stored {name}. Running code picks it up within five minutes.")


@secrets.command("list")
def list_secrets(stage: StageOption = "local", as_json: JsonOption = False) -> None:
    """Show which secrets have a value. Never prints one."""
    from morpheus_cli.target import Target
    from morpheus_llm.secrets import SecretName, command_to_set

    target = Target(stage)
    states = {name: target.has_secret(name) for name in get_args(SecretName.__value__)}
    if as_json:
        return print_json([{"name": name, "set": is_set} for name, is_set in states.items()])
    for name, is_set in states.items():
        out.print(f"{name:16} {'set' if is_set else f'unset: {command_to_set(name, stage)}'}")
    return None
