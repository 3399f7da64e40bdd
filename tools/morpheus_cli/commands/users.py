"""`morpheus users`."""

import shlex
from dataclasses import asdict
from typing import Annotated

import typer

from morpheus_cli.output import JsonOption, StageOption, connect, out, plain, print_json, report

app = typer.Typer()
users = typer.Typer(help="Manage who may sign in to the web app.", no_args_is_help=True)
app.add_typer(users, name="users")

EmailArgument = Annotated[str, typer.Argument(help="For a rep, the address that HubSpot has.")]


@users.command()
def add(
    email: EmailArgument,
    persona: Annotated[
        list[str] | None,
        typer.Option(help="Repeat it for several. A new user otherwise gets `default_persona`."),
    ] = None,
    stage: StageOption = "local",
    as_json: JsonOption = False,
) -> None:
    """Invite someone. Run it again to change their personas, or to repeat the invitation."""
    from agentcore.config.settings import TOKEN_MINUTES
    from morpheus_cli.operations.users import UserPool, address_in
    from morpheus_local.standins.credentials import PASSWORD

    email, target = address_in(email), connect(stage)
    pool, url = UserPool(target), target.output("WebUrl")
    user, is_new = pool.add(email, persona or [])
    personas = ", ".join(user.personas) or target.settings.default_persona
    lines = [f"Added {email} as {personas}." if is_new else f"{email} is {personas}."]
    if persona and not is_new:
        lines.append(f"A page that is open follows within {TOKEN_MINUTES} minutes.")
    if user.status == "disabled":
        lines.append("They are disabled in Cognito. Enable them there, or remove and add them.")
    elif target.local:
        lines.append(f"Sign in at {url} with the password {PASSWORD}")
    elif user.status == "invited":
        lines.append(f"Cognito has mailed them a temporary password. They sign in at {url}")
    local = {"password": PASSWORD} if target.local else {}
    report("\n".join(lines), as_json, **asdict(user), created=is_new, url=url, **local)


@users.command("list")
def list_users(stage: StageOption = "local", as_json: JsonOption = False) -> None:
    """Show each user's personas, and whether they have accepted their invitation."""
    from morpheus_cli.operations.users import UserPool

    everyone = UserPool(connect(stage)).everyone()
    if as_json:
        return print_json([asdict(user) for user in everyone])
    if not everyone:
        out.print(f"Nobody yet. Run `morpheus users add EMAIL --stage {stage}`.")
    width = max((len(user.email) for user in everyone), default=0)
    for user in everyone:
        line = f"{user.email:{width}}  {user.status:8}  {', '.join(user.personas)}"
        out.print(plain(line), soft_wrap=True)
    return None


@users.command()
def remove(email: EmailArgument, stage: StageOption = "local", as_json: JsonOption = False) -> None:
    """Sign someone out and delete their account. Their data stays until `morpheus forget`."""
    from agentcore.config.settings import TOKEN_MINUTES
    from morpheus_cli.operations.users import UserPool, address_in

    email, pool = address_in(email), UserPool(connect(stage))
    email = pool.remove(email).email  # as their data has it, if the console added them
    report(
        f"Removed {email}, and revoked their sign-ins. A page that is open can work for up to"
        f" {TOKEN_MINUTES} minutes more.\nTo erase their conversations, drafts and usage too, run"
        f" `morpheus forget --actor {shlex.quote(email)} --stage {stage}`.",
        as_json,
        email=email,
        token_minutes=TOKEN_MINUTES,
    )
