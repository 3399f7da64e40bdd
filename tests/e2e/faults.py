"""What the fault matrices share: stand-ins in front of everything, and the runtime's zip."""

import json
import re
from contextlib import contextmanager

import pytest

from morpheus_llm import aws as aws_clients
from morpheus_local.standins import credentials
from morpheus_local.standins.server import StandIns
from morpheus_sales.properties import definitions
from morpheus_sales.settings import EnrichmentSettings
from tests.conftest import create_state
from tests.runtime_process import running, unpack_bundle
from tests.waiting import eventually

SHORT_DEADLINE = 4
WAITED_OUT = ("silent", "429")  # only these need the short deadline
CODES = {
    "down": "unavailable",
    "silent": "unavailable",
    "401": "not_configured",
    "429": "throttled",
    "500": "unavailable",
    "cut": "unavailable",
    "malformed": "unavailable",
}
SECRETS = [value for name, value in vars(credentials).items() if name.isupper()]
PRIVATE = [*SECRETS, "7946 0958", "2079460958", "Okafor", "-marker", "@morpheus.example"]

_WRITES = ("PutItem", "UpdateItem", "BatchWriteItem", "TransactWriteItems")
# The parts of a stand-in that can fail alone, as its name and their operations.
_PARTS = {
    "table": ("aws", ("GetItem", "BatchGetItem", "Query", "Scan", "DeleteItem", *_WRITES)),
    "table writes": ("aws", _WRITES),
    "queues": ("aws", ("SendMessageBatch", "GetQueueAttributes")),
    "secrets": ("aws", ("GetSecretValue",)),
    "memory writes": ("memory", ("CreateEvent",)),
}


@contextmanager
def stood_in(moto_url):
    """A stage's state and a CRM, with no rate limits. The stand-ins can spoil any call."""
    with StandIns() as services, pytest.MonkeyPatch.context() as patch:
        services["aws"].upstream = moto_url
        services["hubspot"].load_samples()
        services["hubspot"].searches_per_second = 1000
        services["hubspot"].requests_per_ten_seconds = 100_000
        for definition in definitions(EnrichmentSettings()):
            services["hubspot"].crm.define("companies", definition)
        services["tavily"].short_pages = True
        services["memory"].rate_limits = False
        for name, url in (services.aws_env | {"AWS_ENDPOINT_URL": f"{services.url}/aws"}).items():
            patch.setenv(name, url)
        aws_clients.reset_clients()
        services.account = create_state(moto_url)
        yield services
    aws_clients.reset_clients()


@pytest.fixture(scope="module")
def services(moto_url):
    with stood_in(moto_url) as services:
        yield services


@pytest.fixture(scope="module")
def boot(services, tmp_path_factory):
    """Starts a runtime, and checks its log when it ends."""
    folder = unpack_bundle(tmp_path_factory.mktemp("bundle"), services.endpoints)
    settings = json.loads((folder / "agentcore/config/bundled.json").read_text())
    short = folder / "hurried.json"
    short.write_text(json.dumps(settings | {"deadline_seconds": SHORT_DEADLINE}))

    @contextmanager
    def boot(hurried=False, **env):
        env |= {"MORPHEUS_SETTINGS": str(short)} if hurried else {}
        with running(folder, services.account.env | env) as runtime:
            yield runtime
        logged = runtime.log.read_text()
        assert all(json.loads(line) for line in logged.splitlines())
        assert [text for text in PRIVATE if text in logged] == []
        assert "Traceback" not in logged

    return boot


@contextmanager
def failing(services, dependency, fault):
    """Every call of the dependency meets the fault. Yields a count of those that have."""
    name, operations = _PARTS.get(dependency, (dependency, [None]))
    for operation in operations:
        services[name].fail(fault, 1000, operation)
    faults = services[name].faults
    try:
        yield lambda: sum(1000 - each.times for each in faults)
    finally:
        services[name].recover()


def outcomes(reply):
    """Everything that the reply says went wrong, as (how, code, message)."""
    found = [("warning", each["code"], each["message"]) for each in reply.get("warnings", [])]
    if not reply["ok"]:
        found.append(("error", reply["error"]["code"], reply["error"]["message"]))
    elif reply["stop_reason"] != "end_turn":
        found.append(("stop", reply["stop_reason"], ""))
    return found


def ran_out(reply):
    stopped_early = reply.get("output", {}).get("complete") is False  # a search of sellers
    return stopped_early or bool(
        re.search("deadline|in time|too long|Timeout", str(outcomes(reply)))
    )


def in_time(send):
    """A busy machine can use up the short deadline by itself, so a late request is sent again."""
    return eventually(lambda: not ran_out(reply := send()) and reply, 60)
