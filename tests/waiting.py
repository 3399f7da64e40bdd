import asyncio
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Event

import psutil

from morpheus_llm import loop


def eventually(condition, seconds=120):
    """The condition's first true value."""
    patience = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < patience, "It never came true."
        time.sleep(0.02)
    return value


def skip(seconds):
    """Move the monotonic clock on. It stays ahead, since it must never go back."""
    before = time.monotonic
    time.monotonic = lambda: before() + seconds
    loop.wait(asyncio.sleep(0))  # or the loop would sleep on


@contextmanager
def skipping_to(seconds, once):
    """When `once()` is true, it becomes `seconds` after the block began.

    So a test can have a deadline that no busy machine uses up, and need not wait for it.
    """
    target, ended = time.monotonic() + seconds, Event()

    def watch():
        eventually(lambda: once() or ended.is_set())
        if not ended.is_set():
            skip(max(target - time.monotonic(), 0))

    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(watch)
        try:
            yield
        finally:
            ended.set()
        watching.result()


def processes_of(*groups):
    """The living processes in these process groups."""
    found = []
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if os.getpgid(process.pid) in groups and process.status() != "zombie":
                found.append(process)
    return found
