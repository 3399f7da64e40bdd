import os
import time
from contextlib import suppress

import psutil


def eventually(condition, seconds=120):
    """The condition's first true value."""
    patience = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < patience, "It never came true."
        time.sleep(0.02)
    return value


def processes_of(*groups):
    """The living processes in these process groups."""
    found = []
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if os.getpgid(process.pid) in groups and process.status() != "zombie":
                found.append(process)
    return found
