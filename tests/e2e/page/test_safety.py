"""What one rep may see of another, and what outsiders' text can do."""

import uuid
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

from tests.e2e.page.rep import AMARA

pytestmark = pytest.mark.browser

MARKUP = '<img src="https://elsewhere.example/a" onerror="throw 1"><b id="planted">'
MARKDOWN = (
    f"{MARKUP}\n\n**Bold** ![logo](https://elsewhere.example/b?secret=1)"
    " [app.hubspot.com](https://elsewhere.example/c?secret=2) [run](javascript:alert(1))"
    " [bank](https://bank.example@elsewhere.example/)"
)
END_THE_SIGN_IN = """() => {
  const key = Object.keys(localStorage).find((name) => name.startsWith("oidc.user:"));
  const ended = { ...JSON.parse(localStorage[key]), expires_at: 1, refresh_token: undefined };
  localStorage[key] = JSON.stringify(ended);
}"""


def test_two_reps_share_nothing(sign_in):
    rita, bob, secret = sign_in(path="/chat"), sign_in("bob"), uuid.uuid4().hex
    rita.ask(secret)
    bob.sees("Priya Nair")
    bob.does_not_see("Amara")
    bob.page.goto(rita.page.url)
    bob.sees("You have no such conversation")
    expect(bob.page.get_by_role("navigation", name="Earlier")).not_to_contain_text("Loading")
    bob.does_not_see(secret)


def test_a_persona_without_crm_tools_has_only_chat(sign_in, morpheus):
    email = f"{uuid.uuid4().hex[:8]}@morpheus.example"
    assert morpheus("users", "add", email, "--persona", "researcher").code == 0
    user = sign_in(email)
    expect(user.page.get_by_role("navigation", name="Screens")).to_have_text("Chat")
    user.page.goto(AMARA)
    user.sees("There is no such screen for you")

    sent = next(each for each in user.sent if each.method == "POST" and "/invocations" in each.url)
    for workflow, input in {"dialler": {"query": "Amara"}, "sellers": {}, "today": {}}.items():
        payload = {"workflow": workflow, "input": input}
        reply = user.page.request.post(sent.url, headers=sent.headers, data=payload).json()
        assert reply["error"]["code"] == "forbidden"


def test_planted_markup_stays_text(sign_in, crm, model):
    contact = crm.add("contacts", firstname=MARKUP, jobtitle=MARKUP, phone="*21*5550199#")
    rita = sign_in(path=f"/brief?contact_id={contact}")
    rita.is_on(MARKUP)
    expect(rita.link("Dial")).to_have_attribute("href", "tel:215550199")
    expect(rita.button("Thumb up for this brief")).to_be_visible()
    expect(rita.page.locator("img, #planted")).to_have_count(0)

    rita.go_to("Chat")
    rita.is_on("Chat")
    model.call("script", MARKDOWN)
    rita.ask("Hello")
    answer = rita.page.get_by_role("log")
    expect(answer.locator("strong")).to_have_text("Bold")
    expect(answer).to_contain_text(MARKUP)
    expect(answer.get_by_role("link")).to_have_text(
        ["elsewhere.example/b?secret=1", "elsewhere.example/c?secret=2"]
    )
    expect(rita.page.locator("img, #planted")).to_have_count(0)
    assert not [each for each in rita.sent if "elsewhere" in each.url]


def test_signing_out_warns_of_notes_and_leaves_nothing_in_any_tab(sign_in):
    rita = sign_in(path=AMARA)
    rita.field("Call notes").fill("Private")
    other_tab = rita.page.context.new_page()
    other_tab.goto("/today")
    expect(other_tab.get_by_role("main")).to_contain_text("Private")

    rita.button("Sign out").click()  # Playwright dismisses the warning
    expect(rita.field("Call notes")).to_have_value("Private")
    rita.page.once("dialog", lambda dialog: dialog.accept())
    rita.button("Sign out").click()
    expect(rita.page.locator("[name=password]")).to_be_visible()
    expect(other_tab.get_by_role("heading")).to_have_text("You are signed out")
    kept = rita.page.context.storage_state()["origins"]
    assert [item for origin in kept for item in origin["localStorage"]] == []
    assert [each for each in rita.sent if each.url.endswith("/revoke")]
    (logout,) = [urlsplit(each.url) for each in rita.sent if "/logout?" in each.url]
    assert [name for name, _ in parse_qsl(logout.query)] == ["client_id", "logout_uri"]


def test_a_colleague_on_the_same_browser_neither_sees_nor_erases_notes(sign_in):
    rita = sign_in(path=AMARA)
    rita.is_on("Amara Okafor")
    rita.field("Call notes").fill("Rita's own")
    first_tab, rita.page = rita.page, rita.page.context.new_page()
    first_tab.evaluate(END_THE_SIGN_IN)
    rita.page.goto("/")
    rita.sign_in("bob@morpheus.example")
    expect(first_tab.get_by_role("main")).to_contain_text("Priya Nair")
    rita.does_not_see("Rita's own")

    rita.button("Sign out").click()
    rita.sign_in()
    rita.sees("Rita's own")
