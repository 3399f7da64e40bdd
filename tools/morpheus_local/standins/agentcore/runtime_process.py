"""One version of an AgentCore runtime, run from its zip."""

import io
import shutil
import subprocess
import tempfile
import threading
import time
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from morpheus_cdk.settings.stage import START_SECONDS
from morpheus_llm import aws
from morpheus_local.emulator import free_port, is_listening
from morpheus_local.standins.agentcore.runtime_log import LogShipper
from morpheus_local.standins.aws.api import AwsError


def runtime_failed(what: str) -> AwsError:
    message = f"{what} Please check your CloudWatch logs for more information."
    return AwsError(message, "RuntimeClientError", 424)


def load_zip(config: dict[str, Any], clients: aws.Clients) -> zipfile.ZipFile:
    place = config["agentRuntimeArtifact"]["codeConfiguration"]["code"]["s3"]
    stored = clients.s3.get_object(Bucket=place["bucket"], Key=place["prefix"])
    return zipfile.ZipFile(io.BytesIO(stored["Body"].read()))


class RuntimeProcess:
    """Making one blocks until it listens. `config` is GetAgentRuntime's reply."""

    def __init__(
        self,
        config: dict[str, Any],
        endpoint: str,
        python: Path,
        scratch: Path,
        env: Mapping[str, str],
    ) -> None:
        self.version = config["agentRuntimeVersion"]
        self.endpoint = endpoint  # whose log group gets the output
        self.port = free_port()
        self._folder = tempfile.mkdtemp(prefix="runtime-", dir=scratch)
        code = config["agentRuntimeArtifact"]["codeConfiguration"]
        clients = aws.clients().configured(read_timeout=60)
        with load_zip(config, clients) as archive:
            archive.extractall(self._folder)
        address = {"HOST": "127.0.0.1", "PORT": str(self.port)}
        self._process = subprocess.Popen(
            [python, "-uB", code["entryPoint"][-1]],  # without the tracing wrapper, if any
            cwd=self._folder,
            env={**config.get("environmentVariables", {}), **env, **address},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        logger = LogShipper(self._process.stdout, config, clients, lambda: self.endpoint)
        logger.start()
        if not self._wait_until_listening():
            self.stop()
            logger.join(5)
            error = runtime_failed("An error occurred when starting the runtime.")
            error.add_note(logger.last_line)
            raise error

    @property
    def pid(self) -> int:
        return self._process.pid

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        # It can take many seconds, and every stand-in would wait.
        threading.Thread(target=shutil.rmtree, args=(self._folder, True), daemon=True).start()

    def _wait_until_listening(self) -> bool:
        deadline = time.monotonic() + START_SECONDS
        while self.is_alive() and time.monotonic() < deadline:
            if is_listening(self.port):
                return True
            time.sleep(0.05)
        return False
