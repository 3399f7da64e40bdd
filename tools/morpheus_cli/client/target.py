"""A deployed stage, as the commands see it: its settings, outputs, secrets and runtime."""

import json
import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import boto3
from botocore.exceptions import ClientError

from morpheus_cdk.settings.stage import ENDPOINT
from morpheus_cdk.stages import find_project, load_stage
from morpheus_cli.client import runtime
from morpheus_llm import aws, loop
from morpheus_llm.aws.secrets import Secret
from morpheus_llm.aws.table import Table
from morpheus_llm.errors import MorpheusError
from morpheus_llm.settings import SecretName, id_output
from morpheus_local.state import load_deployment

if TYPE_CHECKING:
    from morpheus_llm.hubspot.oauth import GrantStore

STACKS = ("State", "Runtime", "Enrichment")
_REGION_VARIABLES = ("AWS_REGION", "AWS_DEFAULT_REGION")


def describe_stack(cloudformation: Any, name: str) -> Any:
    """None if there is no such stack."""
    try:
        return cloudformation.describe_stacks(StackName=name)["Stacks"][0]
    except ClientError as error:
        if "does not exist" in str(error):
            return None
        raise


class Target:
    def __init__(self, stage: str, overrides: Mapping[str, str] = {}) -> None:
        self.name = stage
        self.local = load_deployment() if stage == "local" else None
        self.overrides = self.local.settings(overrides) if self.local else dict(overrides)
        self.settings = load_stage(stage, self.overrides)
        self.endpoints = self.settings.endpoints
        if self.local:
            self.aws = self.local.clients()
        else:
            session = boto3.Session(region_name=self.settings.region)
            self.aws = aws.Clients(session, read_timeout=30)

    @property
    def notice(self) -> str | None:
        """What a person should know before they trust this stage's answers."""
        if self.local:
            return self.local.notice
        if not Path.cwd().is_relative_to(find_project()):
            return f"Not in a deployment folder, so using the sample {self.name}.toml."
        return None

    @property
    def environment(self) -> dict[str, str]:
        """For a child process, such as the CDK CLI, that must reach this stage."""
        if self.local:
            return self.local.environment
        return {**os.environ, **dict.fromkeys(_REGION_VARIABLES, self.settings.region)}

    @cached_property
    def table(self) -> Table:
        return Table(self.output("TableName"), self.aws)

    @cached_property
    def account(self) -> str:
        return str(self.aws.sts.get_caller_identity()["Account"])

    def check_account(self) -> None:
        pinned = self.settings.account
        if pinned and self.account != pinned:
            raise MorpheusError(
                "forbidden",
                f"Stage {self.name} is pinned to account {pinned}, but these credentials are for"
                f" {self.account}. Sign in to the right account.",
            )

    @cached_property
    def stacks(self) -> dict[str, Any]:
        """Each stack's description, or None where it does not exist."""
        self.check_account()
        reads = {stack: loop.in_thread(self._describe, stack) for stack in STACKS}
        return {stack: read.result() for stack, read in reads.items()}

    def refresh(self) -> None:
        """Forget the stacks and their outputs, which a deploy changes."""
        for name in ("stacks", "outputs"):
            vars(self).pop(name, None)

    def _describe(self, stack: str) -> Any:
        return describe_stack(self.aws.cloudformation, self.settings.stack_name(stack))

    @cached_property
    def outputs(self) -> dict[str, str]:
        """Less those of an Enrichment stack that was turned off, and is yet to be removed."""
        return {
            output["OutputKey"]: output["OutputValue"]
            for name, stack in self.stacks.items()
            if name != "Enrichment" or self.settings.enrichment.enabled
            for output in (stack or {}).get("Outputs", [])
        }

    def outputs_ending(self, suffix: str) -> dict[str, str]:
        self.output("TableName")  # fails if the stage is not deployed
        return {k.removesuffix(suffix): v for k, v in self.outputs.items() if k.endswith(suffix)}

    def output(self, key: str) -> str:
        if key in self.outputs:
            return self.outputs[key]
        if key.endswith("QueueUrl") and not self.settings.enrichment.enabled:
            message = f"Enrichment is off in {self.name}. Set enrichment.enabled = true and deploy."
            raise MorpheusError("not_configured", message)
        remedy = f"Run `morpheus deploy --stage {self.name}`."
        status = (self.stacks["Runtime"] or {}).get("StackStatus", "")
        if "ROLLBACK" in status or "FAILED" in status:
            remedy = f"Its Runtime stack is {status}. {self.crash_hint} {remedy}"
        raise MorpheusError(
            "not_configured",
            f"Stage {self.name} is not deployed in {self.settings.region} (it has no {key})."
            f" {remedy}",
        )

    @property
    def crash_hint(self) -> str:
        command = f"morpheus logs runtime --minutes 120 --stage {self.name}"
        return f"If the runtime did not start, `{command}` shows why."

    def secret_id(self, name: SecretName) -> str:
        return self.output(id_output(name))

    def secret(self, name: SecretName) -> Secret:
        return Secret(name, self.secret_id(name), self.name, self.aws)

    @property
    def hubspot_grant(self) -> "GrantStore":
        from morpheus_llm.hubspot.oauth import GrantStore  # which most commands can do without

        return GrantStore(self.secret_id("hubspot-oauth"), self.table.name, self.name, self.aws)

    def has_secret(self, name: SecretName) -> bool:
        found = self.aws.secretsmanager.describe_secret(SecretId=self.secret_id(name))
        return any("AWSCURRENT" in v for v in found.get("VersionIdsToStages", {}).values())

    def set_secret(self, name: SecretName, value: str) -> None:
        secrets = self.aws.secretsmanager
        secrets.put_secret_value(SecretId=self.secret_id(name), SecretString=value)

    def invoke(
        self, payload: Any, session_id: str | None = None, endpoint: str = ENDPOINT
    ) -> dict[str, Any]:
        """The runtime's reply, whether it says ok or not."""
        *_, reply = self._events(payload, session_id, endpoint)
        return {key: value for key, value in reply.items() if key != "type"}

    def stream(
        self, payload: dict[str, Any], session_id: str | None = None, endpoint: str = ENDPOINT
    ) -> Iterator[dict[str, Any]]:
        return self._events(payload | {"stream": True}, session_id, endpoint)

    def websocket(self, session_id: str) -> tuple[str, dict[str, str]]:
        return runtime.websocket(self.aws, self.output("RuntimeArn"), self.settings, session_id)

    def _events(
        self, payload: Any, session_id: str | None, endpoint: str
    ) -> Iterator[dict[str, Any]]:
        arn, body = self.output("RuntimeArn"), json.dumps(payload).encode()
        return runtime.invoke(self.aws, arn, self.settings, body, session_id, endpoint)
