"""A local deployment made ready for use: its secrets, CRM, users and model."""

import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import boto3
import httpx2
from rich.status import Status
from rich.text import Text

from morpheus_cdk.stages import load_stage
from morpheus_cli.client.target import Target
from morpheus_cli.operations import hubspot_setup
from morpheus_cli.operations.users import UserPool
from morpheus_cli.output import connect, err, plain
from morpheus_llm.errors import MorpheusError
from morpheus_llm.hubspot.oauth import Grant
from morpheus_llm.settings import SecretName
from morpheus_local.deployment import running, standins_of
from morpheus_local.standins import credentials
from morpheus_local.standins.hubspot import export
from morpheus_local.standins.hubspot.crm import Crm

KEY_VARIABLE = "MORPHEUS_MODEL_KEY"
SAMPLE_REPS = {  # the sample CRM's owners, with their personas
    "rita@morpheus.example": ("sales_rep", "researcher"),
    "bob@morpheus.example": ("sales_rep",),
}


@dataclass(frozen=True)
class ModelChoice:
    label: str = "a scripted model"
    kind: str = "scripts"
    arguments: dict[str, str] = field(default_factory=dict, repr=False)


def choose_model(model: str, url: str) -> ModelChoice:
    if model == "scripted":
        return ModelChoice()
    if model == "bedrock":
        return _bedrock()
    key = os.environ.get(KEY_VARIABLE, "").strip()
    try:
        httpx2.get(f"{url.rstrip('/')}/models", timeout=5)
    except (httpx2.HTTPError, httpx2.InvalidURL):
        raise MorpheusError(
            "unavailable",
            f"No model server answers at {url}. Start it, give another --model-url,"
            " or use --model scripted or --model bedrock.",
        ) from None
    return ModelChoice(f"the model {model}", "openai", {"url": url, "model": model, "key": key})


def _bedrock() -> ModelChoice:
    """Only the model stand-in gets these credentials, and it keeps them in memory."""
    session, region = boto3.Session(), load_stage("local").region
    if not (found := session.get_credentials()):
        raise MorpheusError(
            "not_configured", "--model bedrock needs AWS credentials. Sign in, or set AWS_PROFILE."
        )
    keys = found.get_frozen_credentials()
    arguments = {
        "region_name": region,
        "endpoint_url": session.client("bedrock-runtime", region).meta.endpoint_url,
        "aws_access_key_id": keys.access_key,
        "aws_secret_access_key": keys.secret_key,
        "aws_session_token": keys.token,
    }
    return ModelChoice("real Bedrock models", "bedrock", arguments)


@contextmanager
def rehearsal(
    model: ModelChoice = ModelChoice(),
    overrides: Mapping[str, str] = {},
    contacts: Path | None = None,
    keep: bool = False,
) -> Iterator[Target]:
    """Deploy the `local` stage, showing progress. `keep` is as for `running`."""
    if contacts:
        export.load_export(Crm(), contacts)  # refuse a bad file before the long part
    with ExitStack() as stack:
        with Steps() as steps:
            progress = {"on_step": steps.begin, "on_line": steps.note}
            deploying = running(None, overrides, keep=keep, model=model.label, **progress)
            deployment = stack.enter_context(deploying)
        standins = standins_of(deployment)
        standins["model"].call("use", model.kind, **model.arguments)
        target = connect("local")
        make_ready(target)
        if contacts:
            count = standins["hubspot"].call("load_export", contacts.resolve())
            err.print(f"Contacts loaded from {plain(contacts.name)}: {count:,}")
        yield target


def make_ready(target: Target) -> None:
    set_stand_in_secrets(target)
    hubspot_setup.set_up(target)
    if target.settings.has_user_pool:
        pool = UserPool(target)
        for email, personas in SAMPLE_REPS.items():
            if not pool.find(email):
                pool.add(email, [name for name in personas if name in target.settings.agents])


def web_app_of(target: Target) -> dict[str, Any] | None:
    """Its address, and who can sign in."""
    if not target.settings.web.enabled:
        return None
    users = UserPool(target).everyone() if target.settings.has_user_pool else []
    samples = [asdict(user) for user in users if user.email in SAMPLE_REPS]
    password = {"password": credentials.PASSWORD}
    return {"url": target.output("WebUrl"), "users": [user | password for user in samples]}


def describe_web_app(web: dict[str, Any]) -> str:
    rows = [f"  Sign in as {user['email']:22} with {user['password']}" for user in web["users"]]
    return "\n".join([f"The web app is at {web['url']}", *rows])


def set_stand_in_secrets(target: Target) -> None:
    """Only those that are unset: the refresh token works once, and is replaced when it is used."""
    grant = Grant(
        credentials.HUBSPOT_CLIENT_ID,
        credentials.HUBSPOT_CLIENT_SECRET,
        credentials.HUBSPOT_REFRESH_TOKEN,
    )
    values: dict[SecretName, str] = {
        "hubspot": credentials.HUBSPOT_KEY,
        "hubspot-oauth": grant.to_json(),
        "hubspot-webhook": credentials.HUBSPOT_CLIENT_SECRET,
        "tavily": credentials.TAVILY_KEY,
    }
    for name in target.settings.all_secrets:
        if not target.has_secret(name):
            target.set_secret(name, values.get(name, f"standin-{name}"))


class Steps:
    """A spinner for the step under way, and a line for each that is done."""

    def __init__(self) -> None:
        self._status = Status("", console=err)
        self._step, self._since = "", 0.0
        self._resources: set[tuple[str, str]] = set()

    def begin(self, step: str) -> None:
        self._finish()
        self._step, self._since, self._resources = step, time.monotonic(), set()
        self._status.update(Text(step))

    def note(self, line: str) -> None:
        """Take a line of the CDK CLI's output."""
        if event := re.match(r"(\S+) \|.*\| \w+_COMPLETE +\| (AWS::\S+) +\| (\S+)", line):
            stack, kind, name = event.groups()
            if kind != "AWS::CloudFormation::Stack":
                self._resources.add((stack, name))
            self._status.update(Text(f"{self._step}  {stack}  {kind}"))

    def _finish(self) -> None:
        if not self._step:
            return
        count = len(self._resources)
        done = f"{count} resource{'s' * (count > 1)}, " if count else ""
        took = f"  {done}{time.monotonic() - self._since:.0f} s"
        err.print(Text.assemble(("✓ ", "green"), self._step, (took, "dim")))

    def __enter__(self) -> "Steps":
        self._status.start()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._status.stop()
        if not failure:
            self._finish()
