"""A runtime in a process of its own, for tests and benchmarks."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
import venv
import zipfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import jwt
import psutil

from morpheus_cdk.bundling.bundler import Bundler
from morpheus_cdk.settings.stage import this_machine
from morpheus_cdk.stages import find_project, load_stage
from tests.waiting import eventually

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass
class Runtime:
    url: str
    process: psutil.Process
    log: Path

    def ping(self):
        with _direct.open(f"{self.url}/ping", timeout=60) as response:
            return json.load(response)

    def invoke(self, payload, session_id=None, timeout=300, email=None):
        """The reply. A stream's has its earlier `events` too. `email` signs in to a web runtime."""
        headers = {"X-Amzn-Bedrock-AgentCore-Runtime-Session-Id": session_id or str(uuid4())}
        if email:
            token = jwt.encode({"email": email, "custom:persona": "sales_rep"}, "k" * 32)
            headers["Authorization"] = f"Bearer {token}"
        body = json.dumps(payload).encode()
        request = urllib.request.Request(f"{self.url}/invocations", body, headers)
        with _direct.open(request, timeout=timeout) as response:
            if not payload.get("stream"):
                return json.load(response)
            *events, reply = (json.loads(line[5:]) for line in response if line.strip())
            return reply | {"events": events}

    def settle(self):
        """Wait for the receipts, which are written after their replies."""
        eventually(lambda: self.ping()["status"] == "Healthy")


def unpack_bundle(folder, endpoints, **overrides):
    """The local stage's runtime zip, as it is deployed."""
    overrides |= this_machine() | {f"endpoints.{name}": url for name, url in endpoints.items()}
    bundle = Bundler(load_stage("local", overrides), find_project()).for_runtime()
    with zipfile.ZipFile(bundle.path) as archive:
        archive.extractall(folder)
    venv.create(Path(folder, "python"), symlinks=True)  # with no packages, for a traced start
    return folder


@contextmanager
def running(folder, env, script="main.py", bytecode=True, traced=False):
    """Start `script` in an unpacked bundle, with no site-packages, and wait for its first ping."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = {name: value for name, value in os.environ.items() if name.startswith("AWS_")} | env
    command = [sys.executable, "-S", *([] if bytecode else ["-B"]), script]
    if traced:  # the launcher's next process needs `site`, which starts the tracing
        python = str(Path(folder, "python/bin/python"))
        command = [python, "-B", "bin/opentelemetry-instrument", python, *command[2:]]
        env["PYTHONPATH"] = str(folder)
    log = Path(folder, f"{port}.log")
    with log.open("w") as output:
        env |= {"HOST": "127.0.0.1", "PORT": str(port)}
        child = subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output)
    try:
        runtime = Runtime(f"http://127.0.0.1:{port}", psutil.Process(child.pid), log)
        while child.poll() is None:
            with suppress(OSError):
                runtime.ping()
                break
            time.sleep(0.01)
        assert child.poll() is None, log.read_text()
        yield runtime
    finally:
        child.kill()
        child.wait()
