"""Every test runs on loopback with fake credentials, whatever the shell has set."""

import gc
import json
import os
from dataclasses import dataclass
from functools import cache
from uuid import uuid4

import botocore.session
import httpx2
import pytest
from hypothesis import settings

from agentcore import extensions
from agentcore.config.loader import load_config
from agentcore.config.settings import RuntimeSettings
from morpheus_llm import aws as aws_clients
from morpheus_llm import loop
from morpheus_llm.hubspot.oauth import Grant
from morpheus_llm.tools.mcp import pool as mcp_pool
from morpheus_local.standins import credentials
from morpheus_local.standins.server import StandIns
from tests import aws_calls
from tests.moto_server import serving_moto

extensions.load()
# Each test has a boto3 session of its own, which would parse the same large files again.
botocore.session.create_loader = cache(botocore.session.create_loader)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

MEMORY_ID = "morpheus_test-0123456789"
SESSION_HEADER = "X-Amzn-Bedrock-AgentCore-Runtime-Session-Id"

for name in [name for name in os.environ if name.startswith(("AWS_", "MORPHEUS_"))]:
    if not name.startswith(("MORPHEUS_ARM64", "MORPHEUS_CACHE", "MORPHEUS_SCREENSHOTS")):
        del os.environ[name]
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each subprocess would compile its libraries
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_REGION="us-east-1",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    CDK_DISABLE_CLI_TELEMETRY="true",
    HOST="127.0.0.1",
)


# Beside `e2e`, folders and files that make no calls for the IAM proof, to even out the workers.
WITH_THE_DEPLOYMENT = {"e2e", "sales", "cdk", "test_binaries", "test_bundles", "test_extensions"}
WITH_THE_DEPLOYMENT |= {"test_boot", "test_runtime", "test_stages", "test_state"}
# With `-m deploys` these are all that the other worker has.
APART = {"test_upgrade", "test_web_faults", "test_lambda_faults"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Two workers: one has the deployment, the other the unit tests and then the IAM proof."""
    items.sort(key=lambda item: item.path.name == "test_iam.py")
    for item in items:
        names = {item.path.parent.name, item.path.stem}
        second = names & WITH_THE_DEPLOYMENT and not names & APART
        item.add_marker(pytest.mark.xdist_group("deployment" if second else "in-process"))


@pytest.fixture(scope="module", autouse=True)
def _short_collections():
    """A full collection of all that earlier tests left can take longer than a test's deadline."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def recording():
    with pytest.MonkeyPatch.context() as patch:
        aws_calls.start_recording(patch)
        yield


@pytest.fixture(scope="session")
def standins_server():
    with StandIns() as server:
        yield server


@pytest.fixture
def standins(standins_server, monkeypatch):
    standins_server.reset()
    for name, value in standins_server.aws_env.items():
        monkeypatch.setenv(name, value)
    aws_clients.reset_clients()
    yield standins_server
    aws_clients.reset_clients()
    loop.wait(mcp_pool.close_all())


@pytest.fixture(scope="session")
def moto_url():
    with serving_moto() as url:
        yield url


@dataclass
class Account:
    url: str
    table_name: str
    secret_ids: dict[str, str]
    env: dict[str, str]


def create_state(url):
    """The State stack's table and secrets on the moto server at `url`, and the runtime's env."""
    suffix = uuid4().hex[:8]
    table_name = f"table-{suffix}"

    def keys(hash_key, range_key):
        return [
            {"AttributeName": hash_key, "KeyType": "HASH"},
            {"AttributeName": range_key, "KeyType": "RANGE"},
        ]

    aws_clients.clients().configured(read_timeout=30).dynamodb.create_table(
        TableName=table_name,
        BillingMode="PAY_PER_REQUEST",
        KeySchema=keys("pk", "sk"),
        AttributeDefinitions=[
            {"AttributeName": name, "AttributeType": "S"}
            for name in ("pk", "sk", "index1_pk", "index1_sk", "index2_pk", "index2_sk")
        ],
        GlobalSecondaryIndexes=[
            {
                "IndexName": index,
                "KeySchema": keys(f"{index}_pk", f"{index}_sk"),
                "Projection": {"ProjectionType": projection},
            }
            for index, projection in (("index1", "ALL"), ("index2", "KEYS_ONLY"))
        ],
    )
    grant = Grant(
        credentials.HUBSPOT_CLIENT_ID,
        credentials.HUBSPOT_CLIENT_SECRET,
        credentials.HUBSPOT_REFRESH_TOKEN,
    )
    values = {
        "hubspot": credentials.HUBSPOT_KEY,
        "hubspot-oauth": grant.to_json(),
        "hubspot-webhook": credentials.HUBSPOT_CLIENT_SECRET,
        "tavily": credentials.TAVILY_KEY,
    }
    secrets = aws_clients.clients().configured(read_timeout=30).secretsmanager
    secret_ids = {
        name: secrets.create_secret(Name=f"{name}{suffix}", SecretString=value)["ARN"]
        for name, value in values.items()
    }
    env = {"STAGE": "test", "TABLE_NAME": table_name, "MEMORY_ID": MEMORY_ID}
    env |= {f"{n.upper().replace('-', '_')}_SECRET_ID": arn for n, arn in secret_ids.items()}
    return Account(url, table_name, secret_ids, env)


@pytest.fixture
def aws(moto_url, standins, monkeypatch):
    """An empty account with a stage's state. `standins["aws"]` sees, and can spoil, its calls."""
    httpx2.post(f"{moto_url}/moto-api/reset", verify=False)
    standins["aws"].upstream = moto_url
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"{standins.url}/aws")
    account = create_state(moto_url)
    for name, value in account.env.items():
        monkeypatch.setenv(name, value)
    standins["aws"].reset()
    return account


@pytest.fixture
def configure(standins):
    """Give the runtime these settings for one test. Each agent's are laid over its defaults."""
    config = load_config()

    def configure(**overrides):
        values = RuntimeSettings().model_dump() | {"endpoints": standins.endpoints}
        for name, agent in overrides.pop("agents", {}).items():
            given = agent if isinstance(agent, dict) else agent.model_dump()
            values["agents"][name] = values["agents"].get(name, {}) | given
        config.__dict__.clear()
        config.settings = RuntimeSettings.model_validate(values | overrides)
        return config

    configure()
    yield configure
    config.__dict__.clear()


@pytest.fixture
def runtime(aws, configure):
    """An HTTP client for the real app, in this process."""
    from starlette.testclient import TestClient

    from agentcore.server.app import create_app

    with TestClient(create_app()) as client:
        yield client


@pytest.fixture
def invoke(runtime):
    """Returns the reply, or a stream's list of events."""

    def invoke(payload, session_id=None, headers=None):
        headers = {SESSION_HEADER: session_id or str(uuid4()), **(headers or {})}
        response = runtime.post("/invocations", json=payload, headers=headers)
        assert response.status_code == 200
        if "event-stream" not in response.headers["content-type"]:
            return response.json()
        return [json.loads(line[5:]) for line in response.text.splitlines() if line]

    return invoke
