"""Starting the fork server on a deployed bundle's packages, and running code in its forks."""

import json
import select
import socket
import subprocess
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from morpheus_local.machine import Machine

_SCRIPT = Path(__file__).with_name("fork_server.py")


class Fork:
    """It runs until it is closed, or until this process ends in any way."""

    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel

    def has_answered(self, wait: float = 0) -> bool:
        """Also true once it has ended."""
        return bool(select.select([self._channel], [], [], wait)[0])

    def answer(self) -> str:
        """Its next line. Empty if it ended without one."""
        with self._channel.makefile(encoding="utf-8", errors="replace") as text:
            try:
                return text.readline().strip()
            except ConnectionError:
                return ""

    def tell(self, **go_ahead: Any) -> None:
        with suppress(ConnectionError):  # it has ended, which its answer will show
            self._channel.sendall(json.dumps(go_ahead).encode() + b"\n")

    def close(self) -> None:
        self._channel.close()


class ForkServer:
    def __init__(self, machine: Machine, packages: Path, variables: dict[str, str]) -> None:
        self.packages, self.scratch = packages, machine.scratch
        self._orders, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [str(machine.python), "-I", "-u", str(_SCRIPT), str(packages)],
                cwd=packages,
                env={**variables, **machine.env},
                stdin=theirs.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # or Ctrl-C would cut answers short
            )
        self.output = self._process.stdout  # of every fork

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def fork(self, run: str, folder: Path, **task: Any) -> Fork:
        """`run` names a function of fork_server.py, and `folder` holds our code."""
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._orders, [b"."], [theirs.fileno()])
        fork = Fork(ours)
        fork.tell(run=run, folder=str(folder), **task)
        return fork

    def preload(self, modules: Collection[str], services: Collection[str]) -> None:
        loading = self.fork("preload", Path(), modules=[*modules], services=[*services])
        loading.answer()
        loading.close()

    def close(self) -> None:
        """Its forks run on."""
        self._orders.close()
        self._process.wait()
