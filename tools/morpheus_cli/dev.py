"""`morpheus dev`. Run as a module, this is the real deploy that some edits take."""

import os
import signal
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from morpheus_cdk.stages import own_project
from morpheus_cli.client.target import Target
from morpheus_cli.operations import dropped_stacks
from morpheus_cli.output import err, out, plain, print_json
from morpheus_cli.rehearsal import Steps, describe_web_app, make_ready, web_app_of
from morpheus_llm.errors import MorpheusError
from morpheus_local.deployment import running
from morpheus_local.dev import loop
from morpheus_local.dev.session import Event, Restart, Session
from morpheus_local.state import load_deployment
from morpheus_local.tether import run_tethered

WATCHING = "Watching prompts, corpora, settings, Python and the page. Ctrl-C stops this."
STYLES = {"refused": "red", "deploying": "yellow"}


def run_dev(given: Mapping[str, str], as_json: bool) -> None:
    def say(event: Event, message: str) -> None:
        if as_json:
            print_json({"event": event, "message": message})
        else:
            out.print(plain(message), style=STYLES.get(event), soft_wrap=True)

    project, overrides = own_project(), dict(given)
    with suppress(MorpheusError):
        overrides = load_deployment(project).overrides | overrides
    loop.refuse_a_second(project)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    session = Session(project, overrides, partial(_deploy_in_new_process, project), say)
    try:
        with suppress(KeyboardInterrupt):
            with session.deploying():
                with (
                    Steps() as steps,
                    running(project, overrides, keep=True, on_step=steps.begin, on_line=steps.note),
                ):
                    pass
                _make_ready()
            deployment = load_deployment(project)
            err.print(deployment.notice, style="dim")
            if web := web_app_of(Target("local")):
                err.print(describe_web_app(web))
            with loop.listen(deployment) as listener:
                say("watching", WATCHING)
                loop.serve(listener, session, deployment)
    except Restart:
        say("deployed", "Deployed. Morpheus's own synthesis changed, so this starts again.")
        session.close()
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
    finally:
        say("stopped", session.close())


def _make_ready() -> None:
    """As `local up` does, but the model stays the one that was chosen."""
    target = Target("local")
    make_ready(target)
    dropped_stacks.warn(target)


def _deploy_in_new_process(project: Path, in_background: bool) -> None:
    """In a new process, because this one has our code as it was before the edit."""
    priority = ["nice"] if in_background else []  # reloads go on meanwhile
    done = run_tethered([*priority, sys.executable, "-P", "-m", __name__], cwd=project)
    if done.returncode:
        raise MorpheusError("unavailable", done.stdout.strip())
    if done.stdout:
        err.print(plain(done.stdout.strip()), style="yellow")


if __name__ == "__main__":
    try:
        with running(None, load_deployment().overrides):
            _make_ready()
    except MorpheusError as error:
        sys.exit(error.message)
