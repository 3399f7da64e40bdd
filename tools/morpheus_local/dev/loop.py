"""`morpheus dev`'s loop: it answers the stand-ins, and looks for edits in between."""

import json
import os
import select
import socket
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import psutil

from morpheus_llm.errors import MorpheusError
from morpheus_local.deployment import standins_of
from morpheus_local.dev import link
from morpheus_local.dev.session import Session
from morpheus_local.state import Deployment, find_deployment

LOOK_SECONDS = 0.2  # only messages wait for this, since each request looks too


def other_dev(deployment: Deployment) -> int | None:
    """The id of another process that runs `morpheus dev` on the stage."""
    other = standins_of(deployment)["runtime"].get("dev")
    is_there = other and other["pid"] != os.getpid() and link.is_running(other)
    return other["pid"] if is_there else None


def refuse_a_second(project: Path) -> None:
    deployment = find_deployment(project)
    if deployment and deployment.is_running() and (pid := other_dev(deployment)):
        message = f"`morpheus dev` is running already, as process {pid}. Stop that first."
        raise MorpheusError("unavailable", message)


def listen(deployment: Deployment) -> socket.socket:
    """From now until this process ends, each call to the runtime waits for `serve`."""
    refuse_a_second(Path(deployment.project))
    listener, started = socket.create_server(("127.0.0.1", 0)), psutil.Process().create_time()
    address = link.Address(pid=os.getpid(), started=started, port=listener.getsockname()[1])
    standins_of(deployment)["runtime"].set("dev", address)
    return listener


def serve(listener: socket.socket, session: Session, deployment: Deployment) -> None:
    """Returns if the local stage stops."""
    while deployment.is_running():
        if select.select([listener], [], [], LOOK_SECONDS)[0]:
            with listener.accept()[0] as caller:
                answer = json.dumps(asdict(session.answer(_question_of(caller))))
                with suppress(ConnectionError):
                    caller.sendall(f"{answer}\n".encode())
        elif deployment.is_running():
            session.use_spare_time()


def _question_of(caller: socket.socket) -> str:
    caller.settimeout(5)
    with suppress(OSError), caller.makefile(errors="replace") as text:
        return text.readline().strip()
    return ""
