"""`morpheus doctor`, `status`, `logs` and `forget`."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated

import typer

from morpheus_cli.output import (
    JsonOption,
    StageOption,
    TenantOption,
    YesOption,
    confirm,
    connect,
    err,
    out,
    plain,
    print_json,
    report,
)
from morpheus_llm.errors import MorpheusError

app = typer.Typer()
_MARKS = {"ok": ("✓", "green"), "warning": ("!", "yellow"), "failed": ("✗", "red")}


@app.command()
def doctor(stage: StageOption = "local", as_json: JsonOption = False) -> None:
    """Check a stage's set-up, and say how to mend it. Spends a few tokens and one search."""
    from morpheus_cli.operations.doctor import examine

    findings = []
    for finding in examine(connect(stage)):
        findings.append(finding)
        if not as_json:
            mark, colour = _MARKS[finding.status]
            out.print(f"{mark} {finding.check:17} ", style=colour, end="")
            out.print(plain(finding.detail), soft_wrap=True)
    failed = any(finding.status == "failed" for finding in findings)
    if as_json:
        print_json({"ok": not failed, "checks": [finding._asdict() for finding in findings]})
    raise typer.Exit(failed)


@app.command()
def status(stage: StageOption = "local", as_json: JsonOption = False) -> None:
    """Show a stage's stacks, live version, unset secrets, alarms and dead letters."""
    from morpheus_cli.operations import watch

    found = watch.status(connect(stage))
    if as_json:
        return print_json(found)
    live, deployed = found["live_version"], found["deployed_version"]
    rows = {
        "Stage": f"{stage} in {found['region']}",
        **{name: state or "not deployed" for name, state in found["stacks"].items()},
        "Live version": live if live == deployed else f"{live or 'none'} (newest: {deployed})",
        "Unset secrets": ", ".join(found["unset_secrets"]) or "none",
        "Alarms firing": ", ".join(found["alarms"]) or "none",
        "Dead letters": found["dead_letters"],
        "Runtime ARN": found["outputs"]["RuntimeArn"],
        "Web app": found["outputs"].get("WebUrl", "none"),
        "Webhook URL": found["outputs"].get("WebhookUrl", "none"),
    }
    if strays := ", ".join(found["stray_lambdas"]):
        rows["Out of step"] = f"{strays}: not of version {live}. `morpheus deploy` mends that."
    for label, value in rows.items():
        out.print(f"{label:15}{value}", soft_wrap=True)
    return None


@app.command()
def logs(
    source: Annotated[
        str | None, typer.Argument(help="runtime, scorer, writer, … By default, all.")
    ] = None,
    minutes: Annotated[float, typer.Option(min=0, max=1e7, help="How far back to start.")] = 10,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until Ctrl-C.")] = False,
    stage: StageOption = "local",
    as_json: JsonOption = False,
) -> None:
    """Print the runtime's and the Lambdas' logs. With --json, one object a line."""
    from morpheus_cli.operations import watch

    target = connect(stage)
    groups = watch.log_groups(target)
    if source and source not in groups:
        raise MorpheusError("invalid_input", f"No log {source}. Use one of: {', '.join(groups)}.")
    groups = {source: groups[source]} if source else groups
    with suppress(KeyboardInterrupt):
        for entry in watch.log_lines(target, groups, minutes * 60, follow):
            if as_json:
                print_json(entry)
            else:
                at = datetime.fromtimestamp(entry["at"] / 1000)
                out.print(f"{at:%F %T} {entry['source']:8} {plain(entry['line'])}", soft_wrap=True)


@app.command()
def forget(
    actor: Annotated[str | None, typer.Option(help="An actor id, as callers send it.")] = None,
    tenant: TenantOption = None,
    session: Annotated[str | None, typer.Option(help="A session that named no actor.")] = None,
    seller: Annotated[str | None, typer.Option(help="A seller's domain, or its name.")] = None,
    yes: YesOption = False,
    stage: StageOption = "local",
    as_json: JsonOption = False,
) -> None:
    """Erase all that is stored about one actor, one session without an actor, or one seller."""
    if sum(map(bool, (actor, session, seller))) != 1:
        raise MorpheusError("invalid_input", "Give one of --actor, --session and --seller.")
    from morpheus_cli.operations.forget import forget_actor, forget_session
    from morpheus_cli.sellers.runs import forget_seller, seller_named

    target = connect(stage)
    who = actor or session or seller
    if seller and (key := seller_named(target, seller)) != seller:
        err.print(plain(f"{seller} is listed with the seller {key}."))
    confirm(f"Erase {who} from {stage}, for good?", yes)
    if actor:
        erased = forget_actor(target, tenant, actor)
    elif session:
        erased = forget_session(target, tenant, session)
    else:
        erased = {"items": forget_seller(target, str(seller))}
    counts = ", ".join(f"{count} {kind.replace('_', ' ')}" for kind, count in erased.items())
    hint = " Check the spelling and --tenant. A session that named an actor goes with --actor."
    if any(erased.values()):
        later = " HubSpot's copies lose the name at enrichment's next rounds."
        hint = later if erased.get("names_on_corrections") else ""
    report(f"Erased {counts}.{hint}", as_json, erased=erased)
