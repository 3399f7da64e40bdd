import socket
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest

from morpheus_cli.client.target import Target
from morpheus_cli.commands import hubspot as command
from morpheus_cli.operations import doctor, hubspot_login
from morpheus_cli.operations.hubspot_setup import SCOPE_PROBES, Missing, missing, optional_scopes
from morpheus_llm.errors import MorpheusError
from morpheus_llm.hubspot.oauth import GrantStore
from morpheus_local.standins.credentials import HUBSPOT_CLIENT_ID, HUBSPOT_CLIENT_SECRET
from morpheus_sales.properties import definitions
from morpheus_sales.settings import EnrichmentSettings
from tests.cli import morpheus

NAMES = [definition["name"] for definition in definitions(EnrichmentSettings())]
LOGIN = ("hubspot", "login", "--port", "0")


@pytest.fixture(autouse=True)
def target(standins, aws, monkeypatch):
    target = Target("dev", {f"endpoints.{name}": url for name, url in standins.endpoints.items()})
    target.outputs = {
        name.title().replace("-", "") + "SecretId": arn for name, arn in aws.secret_ids.items()
    }
    target.outputs["TableName"] = aws.table_name
    monkeypatch.setattr("morpheus_cli.client.target.Target", lambda *_: target)
    return target


@pytest.fixture
def store(aws):
    return GrantStore(aws.secret_ids["hubspot-oauth"], aws.table_name, "dev")


@pytest.fixture
def browser(monkeypatch):
    """Consents, unless `visit` is replaced."""
    browser = SimpleNamespace(visit=lambda url: httpx2.get(url, follow_redirects=True))
    monkeypatch.setattr(command, "_open", lambda url: browser.visit(url))
    return browser


def call_back(url, **answer):
    asked = dict(parse_qsl(urlsplit(url).query))
    return httpx2.get(asked["redirect_uri"], params={"state": asked["state"]} | answer)


def test_setup_creates_what_is_missing_and_then_nothing(target, rest):
    assert missing(target) == Missing([], NAMES)
    assert morpheus("hubspot", "setup", "--json").json == {
        "created": [*NAMES, "morpheus_do_not_call"]
    }
    del rest.crm.schema["companies"][NAMES[1]]
    assert morpheus("hubspot", "setup", "--json").json == {"created": [NAMES[1]]}
    assert "already exists" in morpheus("hubspot", "setup").stdout
    assert missing(target) == Missing([], [])


def test_setup_names_a_property_of_another_type(rest):
    rest.crm.define("companies", {"name": "morpheus_score", "type": "string"})
    ran = morpheus("hubspot", "setup")
    assert (ran.code, "morpheus_score is of type string" in ran.stderr) == (1, True)


def test_each_missing_scope_is_found_without_a_write_and_is_documented(target, rest):
    manual = (Path(__file__).parents[4] / "docs/hubspot.md").read_text("utf-8")
    for scope in SCOPE_PROBES:
        rest.denied_scopes = [scope]
        assert missing(target).scopes == [scope]
        assert f"`{scope}`" in manual
    assert not rest.crm.writes


def test_doctor_says_what_each_optional_scope_would_add(target, rest):
    manual = (Path(__file__).parents[4] / "docs/hubspot.md").read_text("utf-8")
    rest.denied_scopes = list(optional_scopes())
    assert morpheus("hubspot", "setup", "--json").json == {"created": NAMES}
    for scope, (adds, _) in optional_scopes().items():
        rest.denied_scopes = [scope]
        with pytest.raises(doctor.Advice, match=f"works. {scope} would add {adds}.$"):
            doctor.hubspot_key(target)
        assert f"`{scope}`" in manual


def test_a_refused_key_is_not_taken_for_missing_scopes(target, rest):
    rest.key = "another"
    with pytest.raises(MorpheusError, match="secrets set hubspot --stage dev"):
        missing(target)


@pytest.mark.parametrize("client", [("--client-id", HUBSPOT_CLIENT_ID), ()])
def test_login_stores_a_working_grant_and_prints_no_secret(standins, browser, store, client):
    oauth = standins["hubspot_mcp"].oauth
    oauth.refresh_tokens.clear()

    ran = morpheus(*LOGIN, *client, input=f"{HUBSPOT_CLIENT_SECRET}\n")

    assert ran.code == 0
    assert oauth.refresh_tokens == {store.read().refresh_token}
    assert oauth.accepts(store.read().access_token)
    assert "standin-" not in ran.stdout + ran.stderr


def test_login_ignores_an_answer_to_another_login(browser):
    consent = browser.visit

    def visit(url):
        assert call_back(url, state="anothér", code="theirs").status_code == 400
        consent(url)

    browser.visit = visit
    assert morpheus(*LOGIN).code == 0


@pytest.mark.parametrize(
    ("visit", "cause"),
    [
        (lambda url: call_back(url, error="access_denied"), "access_denied"),
        (lambda url: call_back(url, code="not-from-this-login"), "fresh consent"),
        (lambda url: None, "redirect URL is http://localhost:"),
    ],
)
def test_a_failed_login_keeps_the_old_grant(browser, store, monkeypatch, visit, cause):
    monkeypatch.setattr(hubspot_login, "WAIT_SECONDS", 0.2)
    before, browser.visit = store.read(), visit
    ran = morpheus(*LOGIN)
    assert (ran.code, cause in ran.stderr, store.read()) == (1, True, before)


def test_login_names_a_wrong_client_secret_and_a_busy_port(browser):
    ran = morpheus(*LOGIN, "--client-id", HUBSPOT_CLIENT_ID, input="wrong")
    assert "client id or secret" in ran.stderr
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "--port" in morpheus("hubspot", "login", "--port", busy.getsockname()[1]).stderr
