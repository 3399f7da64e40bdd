"""Bundles start away from the repository, in a Python that has no packages of its own."""

import json
import os
import socket
import subprocess
import time
import venv
import zipfile

import httpx2
import pytest

from agentcore.main import SERVER_MODULES, TRACING_MODULES
from agentcore.server import LATE_IMPORTS
from morpheus_cdk.bundling.bundler import Bundler
from morpheus_cdk.settings.stage import this_machine
from morpheus_cdk.stages import load_stage
from morpheus_local.standins.bedrock.replies import ToolCall
from tests.collector import collecting
from tests.infra.synthesis import PROJECT


@pytest.fixture
def bare(tmp_path):
    """The environment for code unpacked in tmp_path/task."""
    venv.create(tmp_path / "python", symlinks=True)
    ours = {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
    return ours | {"PATH": str(tmp_path / "python/bin"), "PYTHONPATH": str(tmp_path / "task")}


@pytest.fixture
def collector():
    with collecting() as server:
        yield server


def wait_for(condition, process):
    for _ in range(1200):
        if condition():
            return
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.1)
    pytest.fail("gave up waiting")


@pytest.mark.parametrize(
    ("group", "modules"), [("lambda", ["intake", "writer"]), ("scorer", ["scorer"])]
)
def test_lambda_handlers_import_from_their_bytecode(tmp_path, bare, group, modules):
    bundle = Bundler(load_stage("dev", this_machine(), PROJECT), PROJECT).for_lambda(group)
    zipfile.ZipFile(bundle.path).extractall(tmp_path / "task")
    code = "; ".join(f"from enrichment.handlers.{module} import handler" for module in modules)
    done = subprocess.run(
        ["python3", "-v", "-B", "-c", code], cwd=tmp_path, env=bare, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-2000:]
    loaded = [line for line in done.stderr.splitlines() if f"object from '{tmp_path}/task" in line]
    assert len(loaded) > 100
    assert f"code object from {tmp_path}/task" not in done.stderr  # how -v names a source file


def test_each_module_that_is_compiled_ahead_is_in_the_bundle():
    bundle = Bundler(load_stage("dev", this_machine(), PROJECT), PROJECT).for_runtime()
    files = {
        name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        for name in zipfile.ZipFile(bundle.path).namelist()
    }
    assert {*TRACING_MODULES, *SERVER_MODULES, *LATE_IMPORTS} - files == {"encodings.idna"}


@pytest.mark.parametrize("platform", ["V1", "V2"])  # each starts tracing in its own way
def test_the_runtime_answers_under_tracing_and_its_traces_hold_nobodys_words(
    tmp_path, aws, standins, bare, collector, prod, platform
):
    endpoints = {f"endpoints.{name}": url for name, url in standins.endpoints.items()}
    bundle = Bundler(load_stage("dev", this_machine() | endpoints, PROJECT), PROJECT).for_runtime()
    zipfile.ZipFile(bundle.path).extractall(tmp_path / "task")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    deployed = prod.only("Runtime", "AWS::BedrockAgentCore::Runtime")["Properties"]
    env = {
        name: value
        for name, value in deployed["EnvironmentVariables"].items()
        if isinstance(value, str)
    }
    env |= bare | aws.env | collector.env | {"HOST": "127.0.0.1", "PORT": str(port)}
    env |= {
        "PLATFORM_VERSION": platform,
        "OTEL_METRICS_EXPORTER": env.get("OTEL_METRICS_EXPORTER", "otlp"),  # on by default
        "OTEL_METRIC_EXPORT_INTERVAL": "50",
        "OTEL_BSP_SCHEDULE_DELAY": "50",
        "OTEL_BLRP_SCHEDULE_DELAY": "50",
    }
    standins["model"].script(ToolCall("tavily_search", {"query": "marker-query"}), "marker-answer")
    url = f"http://127.0.0.1:{port}"

    def is_up():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(
        ["python3", "bin/opentelemetry-instrument", "python3", "main.py"],
        cwd=tmp_path / "task",
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            wait_for(is_up, process)
            assert httpx2.get(f"{url}/ping").json()["status"] == "Healthy"
            reply = httpx2.post(
                f"{url}/invocations",
                json={"prompt": "marker-prompt", "persona": "researcher", "actor_id": "marker-rep"},
                headers={"X-Amzn-Bedrock-AgentCore-Runtime-Session-Id": "s" * 40},
                timeout=60,
            ).json()
            assert reply.get("output") == {"text": "marker-answer"}, reply
            assert "warnings" not in reply
            wait_for(lambda: b"POST /invocations" in collector.received, process)
        finally:
            process.terminate()
        logged = process.stdout.read()
    assert "toolResult" in json.dumps(standins["model"].requests[-1])
    assert b"tavily_search" in collector.received
    assert b"strands.event_loop.cycle_count" not in collector.received  # a series for each call
    assert b"marker-" not in collector.received
    assert "marker-" not in logged
    assert "Traceback" not in logged
