"""One real local deployment for all the end-to-end tests: ministack, the CDK CLI, the bundles."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import boto3
import pytest

from morpheus_local import deployment as local
from morpheus_local.state import load_deployment
from tests.cli import Ran

CHECKOUT = Path(__file__).parents[2]


class Local:
    """A deployment folder of its own, so that tests can change it."""

    def __init__(self, folder):
        self.project = folder / "project"
        shutil.copytree(CHECKOUT / "cdk/stages", self.project / "cdk/stages")
        for name in ("app.py", "cdk.json"):
            shutil.copy(CHECKOUT / name, self.project)
        self.env = {**os.environ, "MORPHEUS_HOME": str(folder / "home"), "COLUMNS": "160"}
        self.command = [sys.executable, "-c", "from morpheus_cli.main import main; main()"]

    def morpheus(self, *args, input="", env=None):
        """Run the command as a user would. Returns `.code`, `.stdout`, `.stderr` and `.json`."""
        done = subprocess.run(
            [*self.command, *map(str, args)],
            input=input,
            env=self.env | (env or {}),
            cwd=self.project,
            capture_output=True,
            text=True,
            timeout=900,
        )
        return Ran(done.returncode, done.stdout, done.stderr)

    @property
    def state(self):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("MORPHEUS_HOME", self.env["MORPHEUS_HOME"])
            return load_deployment()

    @property
    def standins(self):
        return local.standins_of(self.state)

    def client(self, service, **options):
        env = self.state.env
        own_endpoint = env.get(f"AWS_ENDPOINT_URL_{service.upper().replace('-', '_')}")
        return boto3.client(
            service,
            env["AWS_REGION"],
            endpoint_url=own_endpoint or env["AWS_ENDPOINT_URL"],
            aws_access_key_id=env["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=env["AWS_SECRET_ACCESS_KEY"],
            **options,
        )

    @property
    def outputs(self):
        stacks = self.client("cloudformation").describe_stacks()["Stacks"]
        return {o["OutputKey"]: o["OutputValue"] for s in stacks for o in s.get("Outputs", [])}


@pytest.fixture
def undeployed(tmp_path):
    return Local(tmp_path)


@contextmanager
def deployed(folder):
    stage = Local(folder)
    try:
        stage.first_up = stage.morpheus("local", "up")
        assert stage.first_up.code == 0, stage.first_up.stderr
        yield stage
    finally:
        stage.morpheus("local", "down")


@pytest.fixture(scope="session")
def deployment(tmp_path_factory):
    """Shared, so a test must leave it as any other test expects to find it."""
    with deployed(tmp_path_factory.mktemp("deployment")) as stage:
        yield stage
