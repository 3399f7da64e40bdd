"""The web app's files, sign-in and runtime on the local stage, as a browser meets them."""

import re
import uuid

import jwt
import pytest

from morpheus_cli.client.target import Target
from morpheus_cli.operations import doctor
from morpheus_llm.errors import MorpheusError
from morpheus_local.standins.credentials import PASSWORD
from tests import cli
from tests.e2e.browser import Browser
from tests.waiting import eventually

RITA, BOB = "rita@morpheus.example", "bob@morpheus.example"
HELLO = {"prompt": "Hello"}


@pytest.fixture
def browser(deployment):
    return Browser(deployment.outputs["WebUrl"])


@pytest.fixture
def morpheus(deployment, monkeypatch):
    """In this process, which is quicker."""
    monkeypatch.setenv("MORPHEUS_HOME", deployment.env["MORPHEUS_HOME"])
    monkeypatch.chdir(deployment.project)
    return cli.morpheus


@pytest.fixture
def email(morpheus):
    """Of a user whom no other test has."""
    email = f"{uuid.uuid4().hex[:8]}@morpheus.example"
    assert morpheus("users", "add", email, "--json").json["password"] == PASSWORD
    return email


def claims_of(browser):
    return jwt.decode(browser.tokens["id_token"], options={"verify_signature": False})


def test_local_up_and_status_give_the_address(deployment, morpheus, browser):
    said = deployment.first_up.stdout
    assert re.fullmatch(r"http://localhost:\d+", browser.url)
    assert all(text in said for text in (browser.url, RITA, BOB, PASSWORD))
    assert browser.url in morpheus("status").stdout
    assert "a scripted model" in browser.config["notice"]


def test_every_screen_is_the_page_with_its_headers_and_compressed_assets(browser):
    page = browser.http.get(f"{browser.url}/brief?phone=%2B44")
    assert page.text == browser.http.get(browser.url).text
    may_call = re.search(r"connect-src ([^;]*)", page.headers["content-security-policy"])[1].split()
    assert browser.config["endpoint"] in may_call
    assert browser.discovery["token_endpoint"].removesuffix("/oauth2/token") in may_call
    script = browser.http.get(browser.url + re.search(r'/assets/[^"]+\.js', page.text)[0])
    assert (
        script.headers["content-encoding"] == "gzip"
        and "javascript" in script.headers["content-type"]
    )
    assert browser.http.get(f"{browser.url}/assets/missing.js").status_code == 403


def test_a_rep_signs_in_and_the_web_runtime_answers_and_logs(browser, morpheus):
    assert "[stand-in]" in browser.authorize().text
    claims = claims_of(browser.sign_in(RITA.title()))
    assert (claims["email"], claims["email_verified"]) == (RITA, True)
    assert claims["custom:persona"] == "sales_rep researcher"
    reply = browser.invoke(HELLO)
    assert reply.json()["ok"] and reply.headers["access-control-allow-origin"] == browser.url
    request_id = reply.json()["request_id"]
    eventually(lambda: request_id in morpheus("logs", "runtime").stdout)
    eventually(lambda: morpheus("explain", request_id, "--json").json.get("actor_id") == RITA)


def test_doctor_goes_the_way_of_a_browser(deployment, morpheus, browser):
    target = Target("local")
    assert doctor.web_app(target) == browser.url
    deployment.standins["cloudfront"].fail("500")
    with pytest.raises(MorpheusError, match=r"config\.json cannot be read\. Run `morpheus deploy"):
        doctor.web_app(target)


def test_the_persona_needs_the_profile_scope(browser):
    assert "custom:persona" not in claims_of(browser.sign_in(BOB, scope="openid email"))


def test_the_code_flow_refuses_a_wrong_password_or_address(browser):
    assert not browser.sign_in(RITA, "Wrong-password-1").tokens
    assert browser.authorize(redirect_uri="http://localhost:1/callback").status_code == 400
    leave = {"client_id": browser.auth["clientId"], "logout_uri": f"{browser.url}/"}
    logout = browser.discovery["end_session_endpoint"]
    assert browser.http.get(logout, params=leave).headers["location"] == f"{browser.url}/"
    assert browser.http.get(logout, params=leave | {"logout_uri": "http://x.example/"}).is_error


def test_the_runtime_takes_only_the_id_token_as_it_was_signed(browser):
    head, _, signature = browser.sign_in(BOB).tokens["id_token"].split(".")
    ritas = Browser(browser.url).sign_in(RITA).tokens["id_token"].split(".")[1]
    for token in (f"{head}.{ritas}.{signature}", browser.tokens["access_token"]):
        reply = browser.invoke(HELLO, token)
        assert reply.status_code == 401 and "access-control-allow-origin" in reply.headers


def test_an_expired_token_is_renewed_until_the_sign_in_is_revoked(browser, deployment, email):
    assert browser.sign_in(email).invoke(HELLO).is_success
    deployment.standins["runtime"].call("expire_tokens", email)
    assert browser.invoke(HELLO).status_code == 401
    assert browser.refresh().is_success and browser.invoke(HELLO).is_success
    assert browser.post("revocation", token=browser.tokens["id_token"]).is_error
    revoked = browser.post("revocation", token=browser.tokens["refresh_token"])
    assert revoked.is_success and revoked.headers["access-control-allow-origin"] == "*"
    assert browser.refresh().json()["error"] == "invalid_grant"


@pytest.mark.parametrize("operation", ["admin_disable_user", "admin_user_global_sign_out"])
def test_an_administrator_can_end_a_sign_in(browser, deployment, email, operation):
    browser.sign_in(email)
    end = getattr(deployment.client("cognito-idp"), operation)
    end(UserPoolId=deployment.outputs["UserPoolId"], Username=email)
    assert browser.refresh().json()["error"] == "invalid_grant"


def test_a_user_is_changed_and_removed(browser, morpheus, email):
    assert claims_of(browser.sign_in(email))["custom:persona"] == "sales_rep"
    assert "15 minutes" in morpheus("users", "add", email.upper(), "--persona", "researcher").stdout
    browser.refresh()
    assert claims_of(browser)["custom:persona"] == "researcher"
    listed = {"email": email, "personas": ["researcher"], "status": "active"}
    assert listed in morpheus("users", "list", "--json").json
    said = morpheus("users", "remove", email.upper()).stdout
    assert "15 minutes" in said and f"forget --actor {email}" in said
    assert browser.refresh().json()["error"] == "invalid_grant"
    assert not Browser(browser.url).sign_in(email).tokens
    assert email not in morpheus("users", "list").stdout
