"""A process that has imported the runtime's packages, and forks to run each version of our code.

It runs as a script, on the deployed code's Python. It never imports our code or an extension, so
each fork starts with none. Stdin is a socket. Each order on it comes with a socket for that fork,
which reads its task there, answers there, and stops when the other end closes.
"""

import gc
import io
import json
import os
import runpy
import signal
import socket
import sys
import threading
import time
import traceback
import warnings
from contextlib import suppress
from functools import cache
from importlib import import_module, invalidate_caches
from typing import Any, NoReturn

type Task = dict[str, Any]

_STOP_SECONDS = 10


def serve(task: Task, channel: socket.socket) -> None:
    """Run the bundle's entry point. It answers only if that fails."""
    try:
        os.environ.update(_run_ahead(task, channel))
        runpy.run_path("main.py", run_name="__main__")
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        failure = {
            "error": traceback.format_exception_only(error)[0].strip(),
            "lacks_module": isinstance(error, ModuleNotFoundError),
            "frames": [(frame.filename, frame.lineno) for frame in frames],
        }
        channel.sendall(json.dumps(failure).encode() + b"\n")


def ask_needs(task: Task, channel: socket.socket) -> None:
    """Run what synthesis runs, with the same environment and input."""
    os.environ.clear()
    os.environ.update(task["env"])
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(1, 2)
    sys.stdin = io.StringIO(_run_ahead(task, channel)["question"])
    os.dup2(channel.fileno(), 1)
    runpy.run_module("agentcore.needs", run_name="__main__")


def list_imports(task: Task, channel: socket.socket) -> None:
    """Start as the runtime does, less the extensions, and name the modules that this took."""
    import anyio
    import uvicorn

    from agentcore import extensions
    from agentcore.server import app, warm_up

    extensions.load()
    if task["voice"]:
        import_module("agentcore.voice")
    warm_up.warm_up()
    config = uvicorn.Config(app.create_app, factory=True, log_config=None, interface="asgi3")
    config.load()
    config.get_loop_factory()
    anyio.run(anyio.sleep, 0)  # as the first HTTP call would
    channel.sendall(json.dumps([*sys.modules]).encode() + b"\n")


def preload(task: Task) -> None:
    for name in task["modules"]:
        with suppress(ImportError):  # some libraries list aliases in sys.modules
            import_module(name)
    import boto3
    import botocore.session

    # Sessions then share the services' models, which are read once, here.
    vars(botocore.session)["create_loader"] = cache(vars(botocore.session)["create_loader"])
    from_boto3: Any = boto3.Session()
    for service in task["services"]:
        from_boto3.client(service)
    gc.freeze()


def _run_ahead(task: Task, channel: socket.socket) -> Task:
    """Import until a file is likely to change, say what was read, and wait to be told to go on."""
    folder, read = f"{task['folder']}/", set[str]()
    go_ahead: Task = {}

    def wait() -> None:
        with channel.makefile() as text:
            channel.sendall(json.dumps([*read]).encode() + b"\n")
            go_ahead.update(json.loads(text.readline() or os._exit(0)))
        invalidate_caches()
        threading.Thread(target=_stop_when_dropped, args=(channel,), daemon=True).start()

    def note_reading(event: str, details: tuple[Any, ...]) -> None:
        if event == "open" and not go_ahead:
            if (name := str(details[0]).removeprefix(folder)) in task["likely_to_change"]:
                wait()
            read.add(name)

    sys.addaudithook(note_reading)
    for module in task["ahead"]:
        import_module(module)
    if not go_ahead:
        wait()
    return go_ahead


def _stop_when_dropped(channel: socket.socket) -> None:
    with suppress(OSError):
        channel.recv(1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_STOP_SECONDS)
    os._exit(1)


def _run(task: Task, channel: socket.socket) -> NoReturn:
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.chdir(task["folder"])
        sys.path.insert(0, task["folder"])
        globals()[task["run"]](task, channel)
    finally:
        os._exit(0)


def main() -> None:
    gc.disable()
    sys.path.insert(0, sys.argv.pop())
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # forks need no waiting for
    orders = socket.socket(fileno=0)
    while descriptors := socket.recv_fds(orders, 1, 1)[1]:
        with socket.socket(fileno=descriptors[0]) as channel, channel.makefile() as text:
            channel.set_inheritable(False)
            task = json.loads(text.readline())
            if task["run"] == "preload":
                with warnings.catch_warnings(action="ignore"):
                    preload(task)
            elif os.fork() == 0:
                _run(task, channel)


if __name__ == "__main__":
    main()
