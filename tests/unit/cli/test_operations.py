"""What the local deployment cannot show: a real stage that is not ready, and AWS's refusals."""

import io
import json
import subprocess
import sys
from datetime import datetime
from unittest import mock

import pytest
from botocore.exceptions import EndpointConnectionError
from botocore.response import StreamingBody
from botocore.stub import Stubber

from morpheus_cdk.stages import load_stage
from morpheus_cli.client import runtime as runtime_client
from morpheus_cli.client.target import Target
from morpheus_cli.operations import doctor
from morpheus_llm.errors import MorpheusError
from tests.cli import morpheus

COMMANDS = [["status"], ["logs"], ["smoke"], ["rollback"], ["secrets", "list"], ["brief", "+1"]]


@pytest.fixture
def dev(aws):
    with mock.patch.dict("os.environ"):
        yield Target("dev")


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_an_undeployed_stage_is_one_line(aws, command):
    ran = morpheus(*command, "--stage", "dev")
    (line,) = ran.stderr.splitlines()
    assert ran.code == 1 and "morpheus deploy --stage dev" in line


def test_expired_and_missing_credentials_are_one_line(aws, standins, monkeypatch):
    from starlette.responses import Response

    expired = "<ErrorResponse><Error><Code>ExpiredToken</Code></Error></ErrorResponse>"
    monkeypatch.setattr(standins["aws"], "error", lambda status: Response(expired, status))
    standins["aws"].fail(403, times=10)
    ran = morpheus("status", "--stage", "dev", "--json")
    assert len(ran.stderr.splitlines()) == 1 and "expired" in ran.json["error"]["message"]
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    (line,) = morpheus("status", "--stage", "dev").stderr.splitlines()
    assert "No AWS credentials" in line


def test_no_command_acts_on_another_account_than_the_pinned_one(aws):
    with mock.patch.dict("os.environ"), pytest.raises(MorpheusError, match="pinned to account 9"):
        Target("dev", {"account": "999999999999"}).output("TableName")


def test_deploy_stops_at_a_missing_bootstrap_and_gives_the_command(aws):
    ran = morpheus("deploy", "--stage", "dev", "--yes")
    assert ran.code == 1 and "bootstrap aws://123456789012/us-east-1" in ran.stderr


def test_deploy_never_uses_the_sample_stages_in_place_of_the_users(aws, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "in your deployment folder" in morpheus("deploy", "--stage", "prod", "--yes").stderr


def test_doctor_names_a_missing_node(dev, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(MorpheusError, match=r"Node\.js 20"):
        doctor.node(dev)


def test_doctor_names_a_region_without_agentcore(dev, monkeypatch):
    unreachable = mock.Mock(side_effect=EndpointConnectionError(endpoint_url="nowhere"))
    monkeypatch.setattr(dev.aws.agentcore_control, "list_agent_runtimes", unreachable)
    with pytest.raises(MorpheusError, match="Set another `region`"):
        doctor.region(dev)


def test_doctor_names_a_model_without_access(dev, standins):
    standins["model"].fail("401")
    with pytest.raises(MorpheusError, match=r"claude-haiku.*use-case form"):
        doctor.model_access(dev)


def test_doctor_warns_of_a_models_end_of_life(dev):
    lifecycle = {"status": "LEGACY", "endOfLifeTime": datetime(2027, 3, 1)}
    details = {"modelArn": "arn:aws:bedrock:::m", "modelId": "m", "modelLifecycle": lifecycle}
    asked = {"modelIdentifier": "anthropic.claude-haiku-4-5-20251001-v1:0"}
    with Stubber(dev.aws.bedrock) as bedrock:
        bedrock.add_response("get_foundation_model", {"modelDetails": details}, asked)
        with pytest.raises(doctor.Advice, match="retired on 2027-03-01"):
            doctor.model_lifecycle(dev)


def test_doctor_warns_when_traces_would_be_dropped(dev):
    with Stubber(dev.aws.xray) as xray:
        xray.add_response("get_trace_segment_destination", {"Destination": "XRay"})
        with pytest.raises(doctor.Advice, match="transaction_search"):
            doctor.tracing(dev)


def test_a_call_is_repeated_only_when_it_was_refused_before_it_ran(dev, monkeypatch):
    client = runtime_client._client(dev.aws, dev.settings)
    assert client.meta.config.retries["total_max_attempts"] == 1
    monkeypatch.setattr(runtime_client, "_client", lambda *_: client)
    monkeypatch.setattr(runtime_client.time, "sleep", lambda _: None)
    reply = {"contentType": "application/json", "response": StreamingBody(io.BytesIO(b"{}"), 2)}
    with Stubber(client) as runtime:
        runtime.add_client_error("invoke_agent_runtime", http_status_code=409)
        runtime.add_response("invoke_agent_runtime", reply)
        runtime.add_client_error("invoke_agent_runtime", http_status_code=424)
        assert list(runtime_client.invoke(dev.aws, "arn", dev.settings, b"{}", "short")) == [
            {"type": "reply"}
        ]
        with pytest.raises(MorpheusError, match="morpheus logs"):
            list(runtime_client.invoke(dev.aws, "arn", dev.settings, b"{}", None))


def test_a_jwt_stage_is_called_with_the_token_and_no_signature(dev, standins, monkeypatch):
    issuer = "https://issuer.example/.well-known/openid-configuration"
    identity = json.dumps({"mode": "jwt", "discovery_url": issuer, "audiences": ["a"]})
    settings = load_stage("prod", {"identity": identity})
    arn = "arn:aws:bedrock-agentcore:us-east-1:123456789012:runtime/morpheus_dev-0123456789"
    with pytest.raises(MorpheusError, match="MORPHEUS_TOKEN"):
        list(runtime_client.invoke(dev.aws, arn, settings, b"{}", None))
    monkeypatch.setenv("MORPHEUS_TOKEN", "a.b.c\n")
    standins["runtime"].fail(401)
    with pytest.raises(MorpheusError, match="token was refused"):
        list(runtime_client.invoke(dev.aws, arn, settings, b"{}", None))
    assert standins["runtime"].calls[-1].headers["authorization"] == "Bearer a.b.c"
    assert (
        runtime_client.websocket(dev.aws, arn, settings, "s")[1]["Authorization"] == "Bearer a.b.c"
    )


def test_help_loads_none_of_the_heavy_libraries():
    code = "import sys, morpheus_cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"boto3", "botocore", "strands", "aws_cdk", "pydantic"} & set(loaded)


def test_init_writes_a_deployment_folder_and_never_overwrites_one(tmp_path):
    files = morpheus("init", tmp_path / "sales", "--json").json["files"]
    assert {"app.py", "cdk.json", ".github/workflows/pipeline.yml"} < set(files)
    assert load_stage("prod", project=tmp_path / "sales").guardrail.enabled
    assert "not empty" in morpheus("init", tmp_path / "sales").stderr
