"""Where the local AWS must behave as the real one does, shown on tiny stacks of their own."""

import io
import json
import time
import uuid
import zipfile
from pathlib import Path
from urllib.parse import quote

import httpx2
import jwt
import pytest
import websockets
from botocore.config import Config
from botocore.exceptions import ClientError
from cryptography.hazmat.primitives.asymmetric import ec
from websockets.sync.client import connect

from tests.waiting import eventually

ROLE = "arn:aws:iam::000000000000:role/any"
AGENT = """
import importlib.util, json, os
from http.server import BaseHTTPRequestHandler, HTTPServer

class Agent(BaseHTTPRequestHandler):
    def do_POST(self):
        self.send_response(int(self.rfile.read(int(self.headers["Content-Length"]))))
        self.end_headers()
        seen = {"headers": list(self.headers), "boto": bool(importlib.util.find_spec("botocore"))}
        self.wfile.write(json.dumps(seen | {"edition": EDITION}).encode())

HTTPServer((os.environ["HOST"], int(os.environ["PORT"])), Agent).serve_forever()
"""
ECHO = """
import os
from websockets.sync.server import serve

def echo(socket):
    for frame in socket:
        socket.send(socket.request.path + frame)

serve(echo, os.environ["HOST"], int(os.environ["PORT"])).serve_forever()
"""


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


class Stack:
    def __init__(self, deployment):
        self.deployment, self.name, self.exists = deployment, f"t{uuid.uuid4().hex[:8]}", False
        self.cloudformation = deployment.client("cloudformation")

    def put(self, ends=("CREATE_COMPLETE", "UPDATE_COMPLETE"), **resources):
        """Each resource is its type and properties. Returns their physical ids."""
        template = {n: {"Type": f"AWS::{t}", "Properties": p} for n, (t, p) in resources.items()}
        send = self.cloudformation.update_stack if self.exists else self.cloudformation.create_stack
        send(StackName=self.name, TemplateBody=json.dumps({"Resources": template}))
        self.exists = True
        assert eventually(self.settled) in ends
        made = self.cloudformation.describe_stack_resources(StackName=self.name)["StackResources"]
        return {each["LogicalResourceId"]: each["PhysicalResourceId"] for each in made}

    def settled(self):
        (stack,) = self.cloudformation.describe_stacks(StackName=self.name)["Stacks"]
        return not stack["StackStatus"].endswith("IN_PROGRESS") and stack["StackStatus"]

    def runtime(self, files, may=("logs:CreateLogGroup",), **more):
        s3, key = self.deployment.client("s3"), uuid.uuid4().hex
        s3.create_bucket(Bucket=self.name)
        s3.put_object(Bucket=self.name, Key=key, Body=zipped(files))
        code = {"Code": {"S3": {"Bucket": self.name, "Prefix": key}}, "EntryPoint": ["main.py"]}
        runtime = {
            "AgentRuntimeName": self.name,
            "AgentRuntimeArtifact": {"CodeConfiguration": code | {"Runtime": "PYTHON_3_12"}},
            "RoleArn": {"Fn::GetAtt": ["Role", "Arn"]},
            "NetworkConfiguration": {"NetworkMode": "PUBLIC"},
        }
        live = {"Name": "live", "AgentRuntimeId": {"Ref": "Agent"}, "AgentRuntimeVersion": "1"}
        service = {"Service": "bedrock-agentcore.amazonaws.com"}
        trust = {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": service}
        allowed = {"Effect": "Allow", "Action": ["logs:PutLogEvents", *may], "Resource": "*"}
        role = {
            "AssumeRolePolicyDocument": {"Statement": [trust]},
            "Policies": [{"PolicyName": "logs", "PolicyDocument": {"Statement": [allowed]}}],
        }
        return {
            "Role": ("IAM::Role", role),
            "Agent": ("BedrockAgentCore::Runtime", runtime | more),
            "Live": ("BedrockAgentCore::RuntimeEndpoint", live),
        }

    def put_runtime(self, files, **more):
        made = self.put(**self.runtime(files, **more))
        self.runtime_id, self.arn = made["Agent"], made["Live"].split("/runtime-endpoint")[0]

    def invoke(self, status=200, qualifier="live", **more):
        config = Config(parameter_validation=False, retries={"total_max_attempts": 1})
        reply = self.deployment.client("bedrock-agentcore", config=config).invoke_agent_runtime(
            agentRuntimeArn=self.arn, qualifier=qualifier, payload=str(status), **more
        )
        return json.load(reply["response"])


@pytest.fixture
def stack(deployment):
    stack = Stack(deployment)
    yield stack
    stack.cloudformation.delete_stack(StackName=stack.name)


def test_an_endpoint_runs_the_version_that_it_is_pinned_to(stack, deployment):
    for edition in (1, 2):
        stack.put_runtime({"main.py": f"EDITION = {edition}{AGENT}"})
    assert (stack.invoke()["edition"], stack.invoke(qualifier="DEFAULT")["edition"]) == (1, 2)
    deployment.client("bedrock-agentcore-control").update_agent_runtime_endpoint(
        agentRuntimeId=stack.runtime_id, endpointName="live", agentRuntimeVersion="2"
    )
    assert stack.invoke()["edition"] == 2


def test_the_runtime_contract(stack):
    stack.put_runtime({"main.py": f"EDITION = 1{AGENT}"})
    seen = stack.invoke(runtimeUserId="someone")
    assert not seen["boto"]
    assert not {"authorization", "x-amzn-bedrock-agentcore-runtime-user-id"} & {
        name.lower() for name in seen["headers"]
    }
    with pytest.raises(ClientError, match=r"RuntimeClientError.*\(400\)"):
        stack.invoke(400)
    with pytest.raises(ClientError, match="ValidationException"):
        stack.invoke(runtimeSessionId="s" * 32)
    with pytest.raises(ClientError, match="ResourceNotFound"):
        stack.invoke(qualifier="missing")


def test_a_runtime_that_cannot_start_says_why_in_its_log_group(stack, deployment):
    stack.put_runtime({"main.py": "import pydantic"})
    with pytest.raises(ClientError, match="RuntimeClientError"):
        stack.invoke()
    group = f"/aws/bedrock-agentcore/runtimes/{stack.runtime_id}-live"
    events = deployment.client("logs").filter_log_events(logGroupName=group)["events"]
    assert "No module named 'pydantic'" in events[-1]["message"]


def test_a_crash_at_first_start_rolls_the_stack_back_and_leaves_a_log(stack, deployment):
    name = f"morpheus_{stack.name}"  # the runtime of a stage that has no stacks
    (deployment.project / f"cdk/stages/{stack.name}.toml").touch()
    files = {"main.py": "import a_missing_package"}
    crashing = stack.runtime(files, AgentRuntimeName=name, PlatformVersion="V2")
    stack.put(ends=["ROLLBACK_COMPLETE"], **crashing)
    shown = deployment.morpheus("logs", "--stage", stack.name, env=deployment.state.env)
    assert "No module named 'a_missing_package'" in shown.stdout, shown.stderr
    events = stack.cloudformation.describe_stack_events(StackName=stack.name)["StackEvents"]
    assert "[stand-in] Its last line: ModuleNotFoundError" in str(events)


def test_a_role_that_may_not_make_log_groups_leaves_no_log(stack, deployment):
    stack.put_runtime({"main.py": "import pydantic"}, may=())
    with pytest.raises(ClientError, match="RuntimeClientError"):
        stack.invoke()
    prefix = f"/aws/bedrock-agentcore/runtimes/{stack.runtime_id}"
    assert not deployment.client("logs").describe_log_groups(logGroupNamePrefix=prefix)["logGroups"]


def test_a_log_group_that_exists_cannot_be_declared(stack, deployment):
    deployment.client("logs").create_log_group(logGroupName=stack.name)
    stack.put(ends=["ROLLBACK_COMPLETE"], Logs=("Logs::LogGroup", {"LogGroupName": stack.name}))


def test_a_websocket_reaches_the_runtime(stack, deployment):
    package = Path(websockets.__file__).parent
    files = {str(p.relative_to(package.parent)): p.read_bytes() for p in package.rglob("*.py")}
    stack.put_runtime(files | {"main.py": ECHO})
    base = deployment.standins.url.replace("http", "ws")
    url = f"{base}/runtimes/{quote(stack.arn, safe='')}/ws?qualifier=live"
    with pytest.raises(websockets.InvalidStatus, match="403"), connect(url):
        pass
    with connect(url, additional_headers={"Authorization": "AWS4-HMAC-SHA256 fake"}) as socket:
        socket.send(" hello")
        assert socket.recv() == "/ws hello"


def test_a_jwt_authorizer_admits_only_its_issuers_tokens_for_its_audience(stack, deployment):
    key, other_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    issuer = f"{deployment.state.env['AWS_ENDPOINT_URL']}/{stack.name}"  # a bucket serves it
    discovery = ".well-known/openid-configuration"
    authorizer = {"DiscoveryUrl": f"{issuer}/{discovery}", "AllowedAudience": ["us"]}
    stack.put_runtime(
        {"main.py": f"EDITION = 1{AGENT}"},
        AuthorizerConfiguration={"CustomJWTAuthorizer": authorizer},
        RequestHeaderConfiguration={"RequestHeaderAllowlist": ["Authorization"]},
    )
    public = jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": "1"}
    document = {"issuer": issuer, "jwks_uri": authorizer["DiscoveryUrl"], "keys": [public]}
    deployment.client("s3").put_object(Bucket=stack.name, Key=discovery, Body=json.dumps(document))

    def call(signer=key, token=None, **claims):
        claims = {"iss": issuer, "aud": "us", "exp": time.time() + 3600} | claims
        token = token or jwt.encode(claims, signer, "ES256", {"kid": "1"})
        path = f"/runtimes/{quote(stack.arn, safe='')}/invocations?qualifier=live"
        headers = {"Authorization": f"Bearer {token}"}
        url = deployment.standins.url + path
        return httpx2.post(url, content="200", headers=headers, timeout=120)

    assert "Authorization" in call().json()["headers"]
    refused = [call(other_key), call(aud="them"), call(iss="https://other.example"), call(exp=1)]
    assert [reply.status_code for reply in refused] == [401] * 4
    assert "within the next minute" in call(exp=time.time() + 30).json()["message"]
    assert call(token="garbage").status_code == 403


def test_a_lambda_sees_only_its_bundle(stack, deployment):
    code = "import importlib.util\ndef run(*_): return bool(importlib.util.find_spec('botocore'))"
    function = {"Runtime": "python3.12", "Handler": "index.run", "Role": ROLE, "Timeout": 60}
    name = stack.put(Function=("Lambda::Function", function | {"Code": {"ZipFile": code}}))
    reply = deployment.client("lambda").invoke(FunctionName=name["Function"])
    assert json.load(reply["Payload"]) is False


def test_a_changed_memory_keeps_its_data_and_a_replaced_one_is_empty(stack, deployment):
    def put(name, days):
        memory = {"Name": stack.name + name, "EventExpiryDuration": days}
        return stack.put(Memory=("BedrockAgentCore::Memory", memory))["Memory"].split("/")[1]

    memory, first = deployment.client("bedrock-agentcore"), put("a", 7)
    memory.create_event(memoryId=first, actorId="bo", eventTimestamp=1, payload=[])
    assert memory.list_actors(memoryId=put("a", 30))["actorSummaries"] == [{"actorId": "bo"}]
    assert memory.list_actors(memoryId=put("b", 30))["actorSummaries"] == []
    with pytest.raises(ClientError, match="ResourceNotFound"):
        memory.list_actors(memoryId=first)


def test_a_secret_declared_without_a_value_has_none(stack, deployment):
    arn = stack.put(Secret=("SecretsManager::Secret", {}))["Secret"]
    assert arn.startswith("arn:")
    with pytest.raises(ClientError, match="ResourceNotFound"):
        deployment.client("secretsmanager").get_secret_value(SecretId=arn)
