"""What deployed code runs on in a local deployment, and whether a process there still runs."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import psutil


class Machine(NamedTuple):
    python: Path  # with nothing installed, so that a bundle must be complete
    scratch: Path
    env: Mapping[str, str]


def machine_in(folder: Path, env: Mapping[str, str], standins_url: str) -> Machine:
    scratch = folder / "tmp"
    own = {
        "PATH": os.defpath,
        "HOME": str(scratch),
        "TMPDIR": str(scratch),
        "AWS_ENDPOINT_URL_SECRETS_MANAGER": f"{standins_url}/aws",
    }
    return Machine(folder / "python/bin/python", scratch, {**env, **own})


def is_alive(pid: int, started: float) -> bool:
    """`started` tells the process from a later one that was given the same id."""
    try:
        process = psutil.Process(pid)
        return abs(process.create_time() - started) < 2 and process.status() != "zombie"
    except psutil.Error:
        return False
