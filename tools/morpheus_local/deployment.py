"""Start a local AWS, and deploy the `local` stage to it with the real CDK CLI."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
from filelock import FileLock, Timeout

from morpheus_cdk.bundling.cache import cached
from morpheus_cdk.settings.stage import Stage, this_machine
from morpheus_cdk.stages import find_project, load_stage
from morpheus_cdk.toolkit import cdk_command, context_options
from morpheus_llm.errors import MorpheusError
from morpheus_local import emulator
from morpheus_local.standins.control import RemoteStandIns
from morpheus_local.state import Deployment, find_deployment, state_folder, without_aws
from morpheus_local.tether import run_tethered

type Report = Callable[[str], None]

ACCOUNT = "000000000000"
_CDK_OPTIONS = ("--no-notices", "--no-version-reporting", "--no-color")


def _quiet(line: str) -> None:
    pass


@contextmanager
def running(
    project: Path | None = None,
    overrides: Mapping[str, str] = {},
    *,
    keep: bool = False,
    model: str | None = None,
    on_step: Report = _quiet,
    on_line: Report = _quiet,
) -> Iterator[Deployment]:
    """Deploy the stage, starting the local AWS first unless it is running.

    What this started ends with the block, or with this process; `keep` lets it run on if the block
    succeeds. Secrets are left as any deploy leaves them. `model` names the one that the caller will
    choose, for the stage's notice. `on_line` gets the CDK CLI's output.
    """
    project = (project or find_project()).resolve()
    stage = load_stage("local", overrides, project)
    cdk_command(project=project)  # fails now if Node is missing
    account = stage.account or ACCOUNT
    place = f"aws://{account}/{stage.region}"
    with ExitStack() as started:
        with _only_deployer(state_folder(project)):
            deployment = find_deployment(project)
            if not (deployment and deployment.is_running()):
                on_step("Start a local AWS")
                deployment = started.enter_context(_host(project, account, stage.region, keep))
                _bootstrap(deployment, stage.bootstrap_qualifier)
            elif deployment.place != place:
                message = "The stage's account or region has changed. Run `morpheus local down`."
                raise MorpheusError("invalid_input", message)
            on_step("cdk deploy")
            deployment.project, deployment.model = str(project), model or deployment.model
            deploy(deployment, overrides, on_line)
        yield deployment


def up(project: Path | None = None, overrides: Mapping[str, str] = {}) -> Deployment:
    """Deploy the stage, and leave it running until `down`."""
    with running(project, overrides, keep=True) as deployment:
        return deployment


def down(deployment: Deployment) -> None:
    if deployment.is_running():
        os.kill(deployment.pid, signal.SIGTERM)
    give_up_at = time.monotonic() + 20
    while deployment.is_running():
        if time.monotonic() > give_up_at:
            os.killpg(deployment.pid, signal.SIGKILL)
        time.sleep(0.05)
    shutil.rmtree(deployment.folder, ignore_errors=True)


def standins_of(deployment: Deployment) -> RemoteStandIns:
    return RemoteStandIns(deployment.control_url)


def runtime_id_of(deployment: Deployment, output: str = "RuntimeId") -> str:
    """Empty if the stage has no such runtime."""
    name = Stage(name="local").stack_name("Runtime")
    (stack,) = deployment.clients().cloudformation.describe_stacks(StackName=name)["Stacks"]
    return next((o["OutputValue"] for o in stack["Outputs"] if o["OutputKey"] == output), "")


def deploy(
    deployment: Deployment, overrides: Mapping[str, str] = {}, on_line: Report = _quiet
) -> str:
    """`cdk deploy --all`, with bundles for this machine. Returns the CLI's output."""
    notice = {"web.notice": deployment.notice[:300]}
    deployment.overrides = {**notice, **overrides, **_local_settings(deployment)}
    options = ("--all", "--require-approval=never", "--concurrency=3", "--progress=events")
    # Parameters go back to their defaults, so the newest version is live even after a rollback.
    output = cdk(deployment, "deploy", *options, "--no-previous-parameters", on_line=on_line)
    deployment.save()
    return output


def cdk(deployment: Deployment, *args: str, on_line: Report = _quiet) -> str:
    """Run a CDK command on the stage as it was last deployed. Returns the CLI's output."""
    project = Path(deployment.project)
    context = context_options("local", deployment.settings())
    with TemporaryDirectory(dir=deployment.folder, ignore_cleanup_errors=True) as assembly:
        command = cdk_command(*args, *context, "--output", assembly, project=project)
        result = run_tethered([*command, *_CDK_OPTIONS], deployment.environment, project, on_line)
    if result.returncode:
        raise MorpheusError("unavailable", f"`cdk {args[0]}` failed:\n{_cause(result.stdout)}")
    return result.stdout


def _local_settings(deployment: Deployment) -> dict[str, str]:
    endpoints = standins_of(deployment).endpoints
    here = {"web.domain": "", "web.certificate_arn": "", **this_machine()}
    return {f"endpoints.{name}": url for name, url in endpoints.items()} | here


def _bootstrap(deployment: Deployment, qualifier: str) -> None:
    """Makes the stack that `cdk bootstrap` would, without the seconds that the CLI takes."""

    def save_template(file: Path) -> None:
        command = cdk_command("bootstrap", "--show-template", "--no-notices", project=None)
        done = subprocess.run(
            command, env=deployment.environment, cwd=deployment.folder, capture_output=True
        )
        if done.returncode:
            cause = _cause(done.stderr.decode(errors="replace"))
            raise MorpheusError("unavailable", f"`cdk bootstrap` failed:\n{cause}")
        file.write_bytes(done.stdout)

    template = cached(f"bootstrap-{version('aws-cdk-lib')}.yaml", save_template)
    parameters = {"Qualifier": qualifier, "FileAssetsBucketKmsKeyId": "AWS_MANAGED_KEY"}
    cloudformation = deployment.clients().cloudformation
    cloudformation.create_stack(
        StackName="CDKToolkit",
        TemplateBody=template.read_text("utf-8"),
        Parameters=[{"ParameterKey": k, "ParameterValue": v} for k, v in parameters.items()],
        Capabilities=["CAPABILITY_NAMED_IAM"],
    )
    often: Any = {"Delay": 0.05, "MaxAttempts": 1200}
    cloudformation.get_waiter("stack_create_complete").wait(
        StackName="CDKToolkit", WaiterConfig=often
    )


def _cause(output: str) -> str:
    lines = [line for line in output.splitlines() if line.strip()]
    failures = [line for line in lines if re.search(r"_FAILED\b", line)]
    return "\n".join(failures[:5] or lines[-15:])


@contextmanager
def _only_deployer(folder: Path) -> Iterator[None]:
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder.with_suffix(".lock")).acquire(blocking=False)
    except Timeout:
        raise MorpheusError(
            "unavailable", "Another command is deploying the local stage. Wait for it to finish."
        ) from None
    with lock:
        yield


@contextmanager
def _host(project: Path, account: str, region: str, keep: bool) -> Iterator[Deployment]:
    packages, folder = emulator.install(), state_folder(project)
    shutil.rmtree(folder, ignore_errors=True)  # what a crash or a restart left
    folder.mkdir(mode=0o700)
    log = folder / "host.log"
    with log.open("w") as errors:
        host = subprocess.Popen(
            [sys.executable, "-m", "morpheus_local.host", folder, packages, account, region],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            cwd=folder,
            env=without_aws(),
            start_new_session=True,
        )
    assert host.stdin and host.stdout
    kept = False
    try:
        if not (addresses := host.stdout.readline()):
            cause = _cause(log.read_text())
            raise MorpheusError("unavailable", f"The local AWS did not start:\n{cause}")
        started = psutil.Process(host.pid).create_time()
        deployment = Deployment(
            str(folder), str(project), host.pid, started, **json.loads(addresses)
        )
        deployment.overrides = _local_settings(deployment)
        deployment.save()
        yield deployment
        if kept := keep:
            host.stdin.write(b"keep")
    finally:
        host.stdout.close()
        with suppress(BrokenPipeError):
            host.stdin.close()
        if not kept:
            host.wait()
            shutil.rmtree(folder, ignore_errors=True)
