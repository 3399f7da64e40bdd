"""The background process of a local deployment: the stand-ins, with ministack as its child.

It prints its addresses, then waits on stdin. If that closes before it has read "keep", whoever
started it is gone, and it stops everything.
"""

import gc
import json
import os
import shutil
import signal
import sys
import threading
import venv
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import psutil

from morpheus_local import emulator
from morpheus_local.machine import machine_in
from morpheus_local.standins.server import StandIns


def local_env(folder: Path, account: str, region: str, aws_url: str) -> dict[str, str]:
    """With this, and no other AWS_ variable, no SDK or CLI can find a real account."""
    return {
        "AWS_ACCESS_KEY_ID": account,  # which ministack takes for the account's id
        "AWS_SECRET_ACCESS_KEY": "local",
        "AWS_REGION": region,
        "AWS_DEFAULT_REGION": region,
        "AWS_ENDPOINT_URL": aws_url,
        "AWS_ENDPOINT_URL_S3": aws_url,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "CDK_HOME": str(folder / "cdk-home"),
        "CDK_DISABLE_CLI_TELEMETRY": "true",
        "CDK_VALIDATION": "false",  # its linter only warns, and takes a third of synthesis
        "JSII_SILENCE_WARNING_END_OF_LIFE_NODE_VERSION": "20",
        "NODE_NO_WARNINGS": "1",
        **dict.fromkeys(("NO_PROXY", "no_proxy"), f"127.0.0.1,localhost,{_no_proxy()}".strip(",")),
    }


def _no_proxy() -> str:
    return os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")


def page_port(folder: Path) -> int:
    """The same at each start, so that bookmarks and saved passwords go on working."""
    return 20_000 + zlib.crc32(bytes(folder)) % 10_000


def serve(folder: Path, packages: Path, account: str, region: str) -> None:
    port = emulator.free_port()
    aws_url = f"http://127.0.0.1:{port}"
    standins = StandIns(page_port(folder)).__enter__()
    env = local_env(folder, account, region, aws_url) | standins.aws_env
    env["AWS_ENDPOINT_URL_BEDROCK_AGENT"] = standins.url
    os.environ.update(env)
    python, scratch, deployed = machine_in(folder, env, standins.url)
    venv.create(python.parents[1], symlinks=True)
    scratch.mkdir()
    standins["aws"].upstream = standins["cloudfront"].upstream = aws_url
    standins["memory"].any_memory_id = False
    standins["hubspot"].load_samples()
    standins["runtime"].connect(python, scratch, deployed)
    addresses = {"MORPHEUS_CONTROL_URL": standins.control_url, "MORPHEUS_PAGE": standins.page_url}
    ministack = emulator.start(python, packages, port, {**deployed, **addresses})
    print(json.dumps({"control_url": standins.control_url, "env": env}), flush=True)
    ministack.wait()


def delete(folder: Path) -> None:
    """Unpacked bundles are 20,000 files, and on some disks each deletion waits its turn."""
    tree = list(folder.walk())
    with ThreadPoolExecutor(16) as pool:
        pool.map(Path.unlink, [parent / name for parent, _, names in tree for name in names])
        pool.map(Path.rmdir, [parent for parent, folders, _ in tree if not folders])
    shutil.rmtree(folder, ignore_errors=True)


def shut_down(folder: Path) -> NoReturn:
    children = psutil.Process().children(recursive=True)
    for child in children:
        with suppress(psutil.Error):
            child.kill()
    delete(folder)
    os.killpg(0, signal.SIGKILL)
    raise SystemExit


def main(folder: Path, packages: str, account: str, region: str) -> None:
    def wait_for_keep() -> None:
        if os.read(0, 4) != b"keep":
            os.kill(os.getpid(), signal.SIGTERM)

    gc.set_threshold(100_000)  # imports make many objects, and little garbage
    signal.signal(signal.SIGTERM, lambda *_: shut_down(folder))
    threading.Thread(target=wait_for_keep, daemon=True).start()
    try:
        serve(folder, Path(packages), account, region)
    except BaseException as error:
        print(repr(error), file=sys.stderr, flush=True)
    os.killpg(0, signal.SIGKILL)  # and leave the folder, for its log


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
