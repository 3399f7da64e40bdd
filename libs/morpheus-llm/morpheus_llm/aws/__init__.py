"""AWS clients, typed and shared by the whole process."""

import threading
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, cast

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError

if TYPE_CHECKING:
    from types_boto3_bedrock import BedrockClient
    from types_boto3_bedrock_agent import AgentsforBedrockClient
    from types_boto3_bedrock_agent_runtime import AgentsforBedrockRuntimeClient
    from types_boto3_bedrock_agentcore import BedrockAgentCoreClient
    from types_boto3_bedrock_agentcore_control import BedrockAgentCoreControlClient
    from types_boto3_bedrock_runtime import BedrockRuntimeClient
    from types_boto3_cloudformation import CloudFormationClient
    from types_boto3_cloudwatch import CloudWatchClient
    from types_boto3_cognito_idp import CognitoIdentityProviderClient
    from types_boto3_dynamodb import DynamoDBClient
    from types_boto3_iam import IAMClient
    from types_boto3_lambda import LambdaClient
    from types_boto3_logs import CloudWatchLogsClient
    from types_boto3_s3 import S3Client
    from types_boto3_secretsmanager import SecretsManagerClient
    from types_boto3_service_quotas import ServiceQuotasClient
    from types_boto3_sns import SNSClient
    from types_boto3_sqs import SQSClient
    from types_boto3_ssm import SSMClient
    from types_boto3_sts import STSClient
    from types_boto3_xray import XRayClient

_lock = threading.Lock()  # a boto3 session is not thread-safe; its clients are
_first_use = threading.Lock()

# botocore is the only layer that retries an AWS call, so attempts never multiply.
_DEFAULTS: dict[str, Any] = {
    "connect_timeout": 2,
    "read_timeout": 3,
    "retries": {"mode": "standard", "total_max_attempts": 3},
    "max_pool_connections": 64,
    "parameter_validation": False,  # it walks a whole conversation, and the service checks anyway
}


class UnreadableReply(BotoCoreError):
    fmt = "The reply to {operation} is not JSON. Try again."


def _refuse_unreadable(operation_model: Any, response_dict: dict[str, Any], **_: Any) -> None:
    """botocore takes such a reply for an empty one, which reads as "no such item" or "stored"."""
    body, protocol = response_dict["body"], operation_model.service_model.resolved_protocol
    should_be_json = isinstance(body, bytes) and "json" in protocol  # and not a stream
    succeeded = response_dict["status_code"] < 300
    if succeeded and should_be_json and body.lstrip()[:1] not in (b"", b"{"):
        raise UnreadableReply(operation=operation_model.name)


class _Service[T]:
    """A client that is made on first use."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, clients: "Clients", _: object) -> T:
        return cast(T, clients.client(self._name))


class Clients:
    """One account's clients. `endpoint_of` gives a service's address where it is not AWS's own."""

    agentcore: _Service["BedrockAgentCoreClient"] = _Service("bedrock-agentcore")
    agentcore_control: _Service["BedrockAgentCoreControlClient"] = _Service(
        "bedrock-agentcore-control"
    )
    bedrock: _Service["BedrockClient"] = _Service("bedrock")
    bedrock_agent: _Service["AgentsforBedrockClient"] = _Service("bedrock-agent")
    bedrock_agent_runtime: _Service["AgentsforBedrockRuntimeClient"] = _Service(
        "bedrock-agent-runtime"
    )
    bedrock_runtime: _Service["BedrockRuntimeClient"] = _Service("bedrock-runtime")
    cloudformation: _Service["CloudFormationClient"] = _Service("cloudformation")
    cloudwatch: _Service["CloudWatchClient"] = _Service("cloudwatch")
    cognito: _Service["CognitoIdentityProviderClient"] = _Service("cognito-idp")
    dynamodb: _Service["DynamoDBClient"] = _Service("dynamodb")
    iam: _Service["IAMClient"] = _Service("iam")
    lambda_: _Service["LambdaClient"] = _Service("lambda")
    logs: _Service["CloudWatchLogsClient"] = _Service("logs")
    s3: _Service["S3Client"] = _Service("s3")
    secretsmanager: _Service["SecretsManagerClient"] = _Service("secretsmanager")
    service_quotas: _Service["ServiceQuotasClient"] = _Service("service-quotas")
    sns: _Service["SNSClient"] = _Service("sns")
    sqs: _Service["SQSClient"] = _Service("sqs")
    ssm: _Service["SSMClient"] = _Service("ssm")
    sts: _Service["STSClient"] = _Service("sts")
    xray: _Service["XRayClient"] = _Service("xray")

    def __init__(
        self,
        session: boto3.Session,
        endpoint_of: Callable[[str], str | None] = lambda service: None,
        **config: Any,
    ) -> None:
        self.session = session
        self._endpoint_of = endpoint_of
        self._config = _DEFAULTS | config
        self._clients: dict[str, Any] = {}
        self._variants: dict[str, Clients] = {}

    def client(self, service: str) -> Any:
        if service not in self._clients:
            with _lock:
                self._clients[service] = self._clients.get(service) or self._make(service)
        return self._clients[service]

    def _make(self, service: str) -> Any:
        address, config = self._endpoint_of(service), Config(**self._config)
        client = self.session.client(service, endpoint_url=address, config=config)
        client.meta.events.register("before-parse", _refuse_unreadable)
        return client

    def configured(self, **config: Any) -> "Clients":
        """The same account's clients, with other values for botocore's `Config`."""
        variant = Clients(self.session, self._endpoint_of, **self._config | config)
        return self._variants.setdefault(repr(config), variant)

    @property
    def without_retries(self) -> "Clients":
        """For a call that must not be made twice, even if its reply is lost."""
        return self.configured(retries={"total_max_attempts": 1})


def clients() -> Clients:
    """Those of the role, region and endpoints that this process's environment names."""
    with _first_use:  # or threads that ask together would each load botocore's data
        return _clients()


def reset_clients() -> None:
    """For a process whose environment has changed."""
    _clients.cache_clear()


@cache
def _clients() -> Clients:
    return Clients(boto3.Session())
