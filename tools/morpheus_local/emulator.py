"""Install and start ministack, the AWS emulator. It pins botocore, so it lives apart."""

import hashlib
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import time
from collections.abc import Mapping
from pathlib import Path

import platformdirs
from filelock import FileLock
from uv import find_uv_bin

from morpheus_llm.errors import MorpheusError
from morpheus_local.tether import run_tethered

REQUIREMENTS = Path(__file__).with_name("ministack.txt")
ADAPTER = Path(__file__).with_name("ministack_adapter.py")


def install() -> Path:
    """The folder that holds ministack and its dependencies. Only the first call downloads."""
    abi = sysconfig.get_config_var("SOABI").encode()  # some of its packages are compiled
    digest = hashlib.sha256(REQUIREMENTS.read_bytes() + abi).hexdigest()[:12]
    target = platformdirs.user_cache_path("morpheus", ensure_exists=True) / f"ministack-{digest}"
    with FileLock(target.with_suffix(".lock")):
        if target.exists():
            return target
        draft = target.with_suffix(".tmp")
        shutil.rmtree(draft, ignore_errors=True)
        options = ["--python", sys.executable, "--target", str(draft), "--compile-bytecode"]
        command = [find_uv_bin(), "pip", "install", "--quiet", "--require-hashes", *options]
        result = run_tethered([*command, "-r", str(REQUIREMENTS)], cwd=target.parent)
        if result.returncode:
            cause = " ".join(result.stdout.split())[-400:]
            raise MorpheusError(
                "unavailable", f"The AWS emulator could not be installed from PyPI: {cause}"
            )
        return draft.rename(target)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def start(
    python: Path, packages: Path, port: int, env: Mapping[str, str]
) -> subprocess.Popen[bytes]:
    """Returns once it listens. Lambda functions inherit `python` and `env`."""
    settings = {
        "GATEWAY_PORT": str(port),
        "STATE_DIR": env["TMPDIR"],  # for Cognito's signing keys
        # For CloudFront Functions. A version manager's shim would not work without your PATH.
        "MORPHEUS_NODE": subprocess.getoutput("node -p process.execPath").rpartition("\n")[2],
        "LOG_LEVEL": "WARNING",
        "POWERTOOLS_LOG_LEVEL": "INFO",  # or the Lambdas would inherit the level above
        # By default it listens on every interface, opens more ports, and removes containers.
        "BIND_HOST": "127.0.0.1",
        "IOT_MTLS_ENABLED": "0",
        "SFTP_ENABLED": "0",
        "DOCKER_HOST": f"unix://{os.devnull}/none",
    }
    process = subprocess.Popen(
        [python, "-I", ADAPTER, packages],
        env={**env, **settings},
        stdin=subprocess.PIPE,
        stdout=sys.stderr,
    )
    while process.poll() is None:
        if is_listening(port):
            return process
        time.sleep(0.05)
    raise SystemExit("The AWS emulator stopped while it was starting.")
