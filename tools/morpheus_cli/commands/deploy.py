"""`morpheus deploy`, `smoke`, `rollback` and `init`."""

from pathlib import Path
from typing import Annotated

import typer

from morpheus_cli.output import (
    JsonOption,
    SettingsOption,
    StageOption,
    YesOption,
    confirm,
    connect,
    err,
    report,
)

app = typer.Typer()


@app.command()
def deploy(
    stage: StageOption,
    settings: SettingsOption = None,
    yes: YesOption = False,
    allow_data_loss: Annotated[
        bool, typer.Option("--allow-data-loss", help="Let it replace or delete what holds data.")
    ] = False,
    smoke: Annotated[
        bool, typer.Option(help="Run the smoke test and the cases before callers get it.")
    ] = True,
    as_json: JsonOption = False,
) -> None:
    """Show the diff, deploy a candidate, test it, and only then make it live."""
    from morpheus_cli.operations.deploy import StoppedAfterTheGate, deploy

    target = connect(stage, settings)
    try:
        untested = deploy(target, lambda: confirm(f"Deploy {stage}?", yes), allow_data_loss, smoke)
    except KeyboardInterrupt as stop:
        outcome = "Stopped. Callers keep their version." if smoke else "Stopped."
        if isinstance(stop, StoppedAfterTheGate):
            outcome = "Stopped during promotion, so the new version is probably live."
        err.print(f"\n{outcome} See `morpheus status --stage {stage}`, then deploy again.")
        raise
    version = target.output("RuntimeVersion")
    gaps = f", with these workflows untested: {', '.join(untested)}" if untested else ""
    web = f" The web app is at {url}" if (url := target.outputs.get("WebUrl")) else ""
    message = f"Version {version} is live in {stage}{gaps}.{web}"
    report(message, as_json, live_version=version, untested_workflows=untested)


@app.command()
def smoke(stage: StageOption = "local", as_json: JsonOption = False) -> None:
    """Check that each live persona and workflow answers, and that the Lambdas start."""
    from morpheus_cdk.settings.stage import ENDPOINT
    from morpheus_cli.operations.smoke import SmokeTest
    from morpheus_cli.operations.versions import live_versions

    target = connect(stage)
    target.output("RuntimeArn")  # fails if the stage is not deployed
    SmokeTest(target, ENDPOINT).run(live_versions(target))
    report(f"Stage {stage} answers.", as_json)


@app.command()
def rollback(
    to: Annotated[int | None, typer.Option(help="By default, the one before the live one.")] = None,
    smoke: Annotated[bool, typer.Option(help="Test it before callers get it.")] = True,
    stage: StageOption = "local",
    as_json: JsonOption = False,
) -> None:
    """Make an earlier version of the runtime, the Lambdas and the web app live, until a deploy."""
    from morpheus_cli.operations.rollback import roll_back

    was, now = roll_back(connect(stage), to, smoke)
    moved = f"is on version {now} already" if was == now else f"moved from version {was} to {now}"
    report(f"`live` {moved}.", as_json, was=was, live_version=now)


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    as_json: JsonOption = False,
) -> None:
    """Start a deployment folder: the CDK app, stages, corpora, a test and the pipeline."""
    from morpheus_cli.operations.new_project import create

    files = create(folder)
    steps = "In it, run `uv run morpheus local up`, or `uv run pytest`."
    report(f"Wrote {len(files)} files to {folder}. {steps}", as_json, files=files)
