"""`morpheus local`, `morpheus dev` and `morpheus demo`."""

from pathlib import Path
from typing import Annotated

import typer

from morpheus_cli.output import JsonOption, SettingsOption, parse_settings, print_json, report

app = typer.Typer()
local = typer.Typer(help="Run the whole deployment on this machine.", no_args_is_help=True)
app.add_typer(local, name="local")

ModelOption = Annotated[
    str,
    typer.Option(help="`scripted`, `bedrock` (uses your AWS account), or a model at --model-url."),
]
ModelUrlOption = Annotated[str, typer.Option(help="An OpenAI-compatible API. By default, Ollama.")]
OLLAMA = "http://localhost:11434/v1"
RUNNING = """
The local stage is running. Try:
  morpheus brief +44 20 7946 0958
  morpheus chat
  morpheus local down"""


@app.command()
def demo(
    model: ModelOption = "scripted", model_url: ModelUrlOption = OLLAMA, as_json: JsonOption = False
) -> None:
    """Deploy on this machine, score sample sellers, brief a call, and clean up. Needs no AWS."""
    from morpheus_cli.demo import run_demo
    from morpheus_cli.rehearsal import choose_model

    run_demo(choose_model(model, model_url), as_json)


@app.command()
def dev(settings: SettingsOption = None, as_json: JsonOption = False) -> None:
    """Run the `local` stage, and apply each edit to it as you save."""
    from morpheus_cli.dev import run_dev

    run_dev(parse_settings(settings), as_json)


@local.command()
def up(
    contacts: Annotated[
        Path | None,
        typer.Option(
            exists=True, dir_okay=False, help="A HubSpot contact export to add to the CRM."
        ),
    ] = None,
    model: ModelOption = "scripted",
    model_url: ModelUrlOption = OLLAMA,
    settings: SettingsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Deploy the `local` stage and keep it running. Run it again to deploy changes."""
    from morpheus_cli.operations import dropped_stacks
    from morpheus_cli.rehearsal import choose_model, describe_web_app, rehearsal, web_app_of

    chosen, overrides = choose_model(model, model_url), parse_settings(settings)
    with rehearsal(chosen, overrides, contacts, keep=True) as target:
        dropped_stacks.warn(target)
        outputs, web = target.outputs, web_app_of(target)
    said = f"{RUNNING}\n\n{describe_web_app(web)}" if web else RUNNING
    report(said, as_json, outputs=outputs, web=web)


@local.command()
def env(as_json: JsonOption = False) -> None:
    """Point boto3, the AWS CLI and the CDK CLI at it: eval "$(morpheus local env)"."""
    from morpheus_local.shell import as_exports, variables_for
    from morpheus_local.state import load_deployment

    variables = variables_for(load_deployment())
    if as_json:
        print_json(variables)
    else:
        print(as_exports(variables))


@local.command()
def down(as_json: JsonOption = False) -> None:
    """Stop the `local` stage, and delete its data."""
    from morpheus_local import deployment
    from morpheus_local.state import find_deployment

    if found := find_deployment():
        deployment.down(found)
    outcome = "Stopped the local stage." if found else "The local stage was not running."
    report(outcome, as_json, stopped=bool(found))
