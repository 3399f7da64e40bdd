"""How a stand-in waits for `morpheus dev`, and learns which process has the saved files."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypedDict

from morpheus_local.machine import is_alive

PAGE = "page"  # what CloudFront's stand-in asks about, where the runtime's gives a runtime's id


class Address(TypedDict):
    pid: int
    started: float  # tells it from a later process with the same id
    port: int


@dataclass(frozen=True)
class Edited:
    """A process with the saved files. It takes the place of the versions in this range."""

    port: int = 0
    oldest: int = 0
    newest: int = 0

    def replaces(self, version: str) -> bool:
        return self.oldest <= int(version) <= self.newest


def is_running(dev: Address) -> bool:
    return is_alive(dev["pid"], dev["started"])


async def ask(address: Callable[[], Address | None], about: str) -> Edited:
    """Returns once every edit saved so far is served or refused, even if `dev` restarts for one."""
    while (dev := address()) and is_running(dev):
        with suppress(OSError):
            reader, writer = await asyncio.open_connection("127.0.0.1", dev["port"])
            try:
                writer.write(f"{about}\n".encode())
                if line := await reader.readline():
                    return Edited(**json.loads(line))
            finally:
                writer.close()
        await asyncio.sleep(0.05)
    return Edited()
