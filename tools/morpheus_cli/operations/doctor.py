"""Checks of a stage's set-up. Each returns what it found, or raises with the remedy."""

import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from shutil import which
from typing import Literal, NamedTuple

from botocore.exceptions import BotoCoreError, ClientError, EndpointConnectionError

from morpheus_cdk.needs import models_of
from morpheus_cdk.quotas import QUOTAS, SERVICE_CODE
from morpheus_cdk.stages import find_project
from morpheus_cdk.toolkit import CDK_CLI
from morpheus_cli.client.target import Target
from morpheus_cli.operations import hubspot_setup
from morpheus_cli.operations.doctor_web import examine_page
from morpheus_cli.operations.users import UserPool
from morpheus_cli.operations.versions import live_version
from morpheus_llm import loop
from morpheus_llm.aws.errors import code_of, for_operator
from morpheus_llm.aws.secrets import command_to_set
from morpheus_llm.errors import MorpheusError
from morpheus_llm.models import foundation_model

type Check = Callable[[Target], str]

NODE_MAJOR = 20
BOOTSTRAP_VERSION = 6  # the oldest that CDK's default synthesizer deploys to


class Finding(NamedTuple):
    check: str
    status: Literal["ok", "warning", "failed"]
    detail: str


class Advice(Exception):
    """Worth mending, but the stage works without."""


def _problem(message: str) -> MorpheusError:
    return MorpheusError("not_configured", message)


def node(_: Target) -> str:
    path = which("node")
    version = subprocess.check_output([path, "--version"], text=True).strip() if path else "v0"
    if int(version[1:].partition(".")[0]) < NODE_MAJOR:
        raise _problem(f"CDK needs Node.js {NODE_MAJOR} or later. Get it from https://nodejs.org.")
    return version


def credentials(target: Target) -> str:
    target.check_account()
    return f"account {target.account}, {target.settings.region}"


def bootstrap(target: Target) -> str:
    qualifier, ssm = target.settings.bootstrap_qualifier, target.aws.ssm
    try:
        found = ssm.get_parameter(Name=f"/cdk-bootstrap/{qualifier}/version")["Parameter"]["Value"]
    except ssm.exceptions.ParameterNotFound:
        found = "0"
    if int(found) < BOOTSTRAP_VERSION:
        place = f"aws://{target.account}/{target.settings.region}"
        # Under the usual stack name, this would replace a bootstrap with another qualifier.
        raise _problem(
            f"CDK is not bootstrapped here with the qualifier {qualifier}. If your company uses"
            f" another, set bootstrap_qualifier. Otherwise run `npx {CDK_CLI} bootstrap {place}"
            f" --qualifier {qualifier} --toolkit-stack-name CDKToolkit-{qualifier}"
            f" -c stage={target.name}`."
        )
    return f"version {found}"


def region(target: Target) -> str:
    try:
        target.aws.agentcore_control.list_agent_runtimes(maxResults=1)
    except EndpointConnectionError as error:
        raise _problem(
            f"AgentCore does not answer in {target.settings.region}. Set another `region`."
        ) from error
    return "AgentCore answers"


def quotas(target: Target) -> str:
    client, short, unread = target.aws.service_quotas, [], None
    for code, quota in QUOTAS.items():
        try:
            found = client.get_service_quota(ServiceCode=SERVICE_CODE, QuotaCode=code)["Quota"]
        except client.exceptions.NoSuchResourceException:  # AWS's default applies, which is ample
            continue
        except (BotoCoreError, ClientError) as error:
            unread = error
            break
        if found.get("Value", quota.needed) < quota.needed:
            short.append(f"{quota.name} ({code}) is {found['Value']:g} and needs {quota.needed}")
    if short:
        raise _problem(
            f"This account's AgentCore quotas in {target.settings.region} are too low:"
            f" {'; '.join(short)}. Open an AWS Support case (Service limit increase) that asks for"
            " their default values. Service Quotas refuses a request that is not above the default."
        )
    if unread:
        raise Advice(
            "AgentCore's quotas, which are often 0 in a new account, could not be read. That takes"
            f" servicequotas:GetServiceQuota. {for_operator(unread)}"
        )
    return "enough for a stage"


def _models(target: Target) -> list[str]:
    return models_of(target.settings, find_project())


def model_access(target: Target) -> str:
    """Only a real call shows that the use-case form and the subscription are both in place."""
    for model in _models(target):
        try:
            target.aws.bedrock_runtime.converse(
                modelId=model.rpartition("@")[2],
                messages=[{"role": "user", "content": [{"text": "Hi"}]}],
                inferenceConfig={"maxTokens": 16},
            )
        except ClientError as error:
            raise _problem(f"{model}: {for_operator(error)} {_model_remedy(error)}") from error
    return ", ".join(_models(target))


def _model_remedy(error: ClientError) -> str:
    code = code_of(error)
    if code in ("ThrottlingException", "ServiceQuotaExceededException"):
        return (
            "Bedrock is throttling this account. In Service Quotas, under Amazon Bedrock, raise"
            " this model's tokens per minute and per day. A new account's can be 0, which takes an"
            " AWS Support case."
        )
    if code == "ValidationException":
        return "Check that this region offers that id, or set another model."
    if error.response["ResponseMetadata"]["HTTPStatusCode"] in (401, 403, 404):
        return (
            "In the Bedrock console, submit its use-case form and call it once as an"
            " administrator, or set another model."
        )
    return "Try again shortly."


def model_lifecycle(target: Target) -> str:
    if target.local:
        return "not asked on the local stage"
    for model in _models(target):
        found = target.aws.bedrock.get_foundation_model(
            modelIdentifier=foundation_model(model.partition("@")[0])
        )
        lifecycle = found["modelDetails"]["modelLifecycle"]
        if lifecycle["status"] != "ACTIVE":
            end = f" on {lifecycle['endOfLifeTime']:%F}" if "endOfLifeTime" in lifecycle else ""
            raise Advice(f"{model} is being retired{end}. Set a newer model.")
    return "all active"


def tracing(target: Target) -> str:
    if not target.settings.runtime.tracing:
        return "off"
    if target.aws.xray.get_trace_segment_destination()["Destination"] != "CloudWatchLogs":
        raise Advice(
            "Traces are dropped until Transaction Search is on. Set"
            " monitoring.transaction_search = true in one stage of this account and region."
        )
    return "Transaction Search is on"


def hubspot_key(target: Target) -> str:
    missing = hubspot_setup.missing(target)
    if missing.scopes:
        raise _problem(f"Give the service key these scopes: {', '.join(missing.scopes)}.")
    enrichment = target.settings.enrichment
    if missing.properties and enrichment.enabled and enrichment.write_to_hubspot:
        raise _problem(
            f"HubSpot lacks {len(missing.properties)} of our properties."
            f" Run `morpheus hubspot setup --stage {target.name}`."
        )
    if missing.optional:
        gains = "; ".join(f"{scope} would add {adds}" for scope, adds in missing.optional.items())
        raise Advice(f"The service key works. {gains}.")
    return "scopes and properties are in place"


def hubspot_connector(target: Target) -> str:
    from morpheus_llm.tools import create_hubspot_mcp

    grant = target.hubspot_grant.load()
    client = create_hubspot_mcp(
        client_id=grant.client_id,
        client_secret=grant.client_secret,
        refresh_token=grant.refresh_token,
        url=target.endpoints.hubspot_mcp,
        token_url=target.endpoints.hubspot_token,
    )
    return f"{len(loop.wait(client.load_tools()))} read-only tools"


def hubspot_webhook(target: Target) -> str:
    if not target.settings.enrichment.enabled:
        return "enrichment is off"
    if not target.has_secret("hubspot-webhook"):
        command = command_to_set("hubspot-webhook", target.name)
        raise Advice(f"The webhook is closed until its secret is set. Run `{command}`.")
    return "its secret is set"


def tavily(target: Target) -> str:
    from morpheus_llm.tools import create_tavily_mcp

    key = target.secret("tavily").value()
    client = create_tavily_mcp(api_key=key, url=target.endpoints.tavily_mcp)
    try:
        loop.wait(client.call("tavily_search", {"query": "Amazon Bedrock AgentCore"}))
    except MorpheusError as error:
        if error.code != "not_configured":
            raise
        command = command_to_set("tavily", target.name)
        raise _problem(f"Tavily refused the key. Run `{command}`.") from error
    return "a search worked"


def own_secret(name: str, target: Target) -> str:
    target.secret(name).value()
    return "set"


def mcp_server(name: str, target: Target) -> str:
    from agentcore.tools.mcp_servers import create_declared_mcp

    server = target.settings.mcp_servers[name]
    key = target.secret(server.secret).value() if server.secret else ""
    client = create_declared_mcp(name, server, key)
    try:
        tools = loop.wait(client.load_tools())
    except MorpheusError as error:
        if error.code != "not_configured" or not server.secret:
            raise
        command = command_to_set(server.secret, target.name)
        raise _problem(f"{name} refused the key. Run `{command}`.") from error
    if client.skipped:
        raise _problem(" ".join(map(str, client.skipped)))
    return f"offers {', '.join(tool.tool_name for tool in tools)}"


def deployed(target: Target) -> str:
    newest = target.output("RuntimeVersion")
    if not (live := live_version(target)):
        raise _problem(f"Version {newest} did not pass its tests, so none is live. Deploy again.")
    return f"version {live}"


def web_app(target: Target) -> str:
    if not target.settings.web.enabled:
        return "off"
    url = examine_page(target)
    if target.settings.has_user_pool and not UserPool(target).everyone():
        raise Advice(
            f"Nobody can sign in yet. Run `morpheus users add EMAIL --stage {target.name}`."
        )
    return url


def alarms(target: Target) -> str:
    """The topic is asked, since a subscription can be added by hand, or never confirmed."""
    if target.settings.disposable:
        return "a disposable stage needs no subscriber"
    topic = target.output("AlarmTopicArn")
    pages = target.aws.sns.get_paginator("list_subscriptions_by_topic")
    found = list(pages.paginate(TopicArn=topic).search("Subscriptions[]"))
    # In place of an ARN, SNS gives "PendingConfirmation" or "Deleted".
    if confirmed := sum(each["SubscriptionArn"].startswith("arn:") for each in found):
        return f"{confirmed} subscribed"
    remedy = f"Set monitoring.alarm_email and deploy, or subscribe to {topic}."
    if any(each["SubscriptionArn"] == "PendingConfirmation" for each in found):
        remedy = "A subscription awaits confirmation: follow the link that AWS sent to it."
    elif email := target.settings.monitoring.alarm_email:
        remedy = (  # CloudFormation does not notice that a subscription has lapsed
            f"Run `aws sns subscribe --region {target.settings.region} --topic-arn {topic}"
            f" --protocol email --notification-endpoint {email}`, and follow the mailed link."
        )
    raise _problem(f"Alarms reach nobody. {remedy}")


PREFLIGHT: dict[str, Check] = {
    "Node": node,
    "Credentials": credentials,
    "Bootstrap": bootstrap,
    "Quotas": quotas,
}
CHECKS: dict[str, Check] = PREFLIGHT | {
    "Region": region,
    "Model access": model_access,
    "Model lifecycle": model_lifecycle,
    "Tracing": tracing,
    "Deployed": deployed,
    "Web app": web_app,
    "Alarms": alarms,
    "HubSpot key": hubspot_key,
    "HubSpot connector": hubspot_connector,
    "HubSpot webhook": hubspot_webhook,
    "Tavily key": tavily,
}


def examine(target: Target) -> Iterator[Finding]:
    stage = target.settings
    secrets = {f"Secret {name}": partial(own_secret, name) for name in stage.secrets}
    servers = {f"MCP {name}": partial(mcp_server, name) for name in stage.mcp_servers}
    checks: dict[str, Check] = {**CHECKS, **secrets, **servers}
    for name, check in checks.items():
        try:
            yield Finding(name, "ok", check(target))
        except Advice as advice:
            yield Finding(name, "warning", str(advice))
        except (MorpheusError, BotoCoreError, ClientError) as error:
            named = error if isinstance(error, MorpheusError) else for_operator(error)
            yield Finding(name, "failed", named.message)
            if check in (credentials, deployed):  # every later check would say the same
                return
