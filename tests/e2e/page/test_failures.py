"""Nothing that a rep typed is lost, and no call is logged twice."""

import pytest
from playwright.sync_api import expect

from tests.conftest import SESSION_HEADER
from tests.e2e.page.rep import AMARA
from tests.waiting import eventually

pytestmark = pytest.mark.browser


def test_facts_and_notes_do_not_wait_for_a_slow_model(sign_in, model):
    model.fail("silent", times=100)
    rita = sign_in(path=AMARA)
    rita.sees("EU marketplace launch")
    expect(rita.link("+44 20 7946 0958")).to_be_visible()
    expect(rita.field("Call notes")).to_be_editable()
    rita.sees("The model is writing the brief")


def test_a_call_is_briefed_and_logged_while_the_model_is_down(sign_in, model, crm):
    model.fail(400, times=100)
    rita = sign_in(path=AMARA)
    rita.sees("The brief lacks the model's summary")
    rita.sees("EU marketplace launch")
    rita.field("Call notes").fill("Logged with no model.")
    rita.button("Write up").click()
    rita.button("Use my notes as typed").click()
    rita.button("Log call").click()
    rita.sees("The call is in HubSpot")
    assert len(crm.logged("with no model")) == 1
    model.recover()
    rita.button("Try again").click()
    rita.sees("[scripted]")


def test_notes_are_taken_while_the_crm_is_down_and_logged_later(sign_in, hubspot, crm):
    hubspot.fail("down", times=10_000)
    rita = sign_in()
    rita.sees("Your queue could not be loaded")
    rita.does_not_see("Nobody to call")
    rita.page.goto(AMARA)
    rita.sees("The contact could not be looked up")
    rita.does_not_see("no such contact")
    rita.field("Call notes").fill("Spoke during the outage.")
    rita.button("Write up").click()
    rita.sees("Nothing was logged, and your notes are kept")

    hubspot.recover()
    rita.go_to("Today")
    rita.link("+442079460958").first.click()  # among the notes that are not logged
    rita.is_on("Amara Okafor")
    rita.button("Write up").click()
    rita.button("Log call").click()
    rita.sees("The call is in HubSpot")
    assert len(crm.logged("during the outage")) == 1
    rita.go_to("Today")
    rita.does_not_see("Notes that you have not logged")


def test_notes_and_edits_survive_a_reload_and_a_dropped_connection(sign_in, crm):
    rita = sign_in(path=AMARA)
    rita.is_on("Amara Okafor")
    rita.field("Call notes").fill("Half a thought")
    rita.page.reload()
    expect(rita.field("Call notes")).to_have_value("Half a thought")
    rita.write_up("A whole thought.")
    rita.field("Summary").fill("Edited by hand.")
    rita.page.context.set_offline(True)
    rita.button("Log call").click()
    rita.sees("Check your connection")
    rita.page.context.set_offline(False)
    rita.page.reload()
    expect(rita.field("Summary")).to_have_value("Edited by hand.")
    rita.button("Log call").click()
    rita.sees("The call is in HubSpot")
    assert len(crm.logged("Edited by hand.")) == 1


def test_a_call_whose_reply_was_lost_is_logged_once(sign_in, crm):
    rita = sign_in(path=AMARA)
    rita.is_on("Amara Okafor")
    rita.write_up("The reply will be lost.")
    rita.page.route("**/invocations*", lambda route: route.fetch() and route.abort(), times=1)
    rita.button("Log call").click()
    rita.sees("Trying again will not log it twice")
    rita.page.reload()
    expect(rita.field("Summary")).to_be_disabled()
    rita.sees("may be in HubSpot already")
    rita.button("Try again").click()
    rita.sees("The call is in HubSpot")
    assert len(crm.logged("will be lost")) == 1


def test_a_token_is_renewed_and_notes_outlast_an_ended_sign_in(sign_in, deployment, crm):
    bob = sign_in("bob", "/brief?query=Priya")
    bob.is_on("Priya Nair")
    deployment.standins["runtime"].call("expire_tokens", bob.email)
    bob.write_up("Typed before the sign-in ended.")

    pool = deployment.outputs["UserPoolId"]
    deployment.client("cognito-idp").admin_user_global_sign_out(UserPoolId=pool, Username=bob.email)
    deployment.standins["runtime"].call("expire_tokens", bob.email)
    bob.field("Title").fill("Still here")
    bob.button("Log call").click()
    bob.page.context.clear_cookies()
    bob.button("Sign in again").click()
    bob.sign_in()
    expect(bob.field("Title")).to_have_value("Still here")
    bob.button("Log call").click()
    bob.sees("The call is in HubSpot")
    assert len(crm.logged("before the sign-in ended")) == 1


def test_a_question_that_fails_is_given_back(sign_in, model):
    rita = sign_in(path="/chat")
    model.fail(400, times=100)
    rita.field("Message").fill("A long question")
    rita.button("Send").click()
    rita.sees("No answer")
    rita.page.reload()
    expect(rita.field("Message")).to_have_value("A long question")
    rita.button("Send").click()
    rita.sees("No answer")
    model.recover()
    model.fail("silent")
    rita.button("Send").click()
    expect(rita.button("Stop")).to_be_visible()
    rita.page.reload()
    expect(rita.field("Message")).to_have_value("A long question")


def test_notes_that_change_in_another_tab_during_a_write_up_are_not_dropped(sign_in):
    rita, held = sign_in(path=AMARA), []

    def hold_a_write_up(route):
        is_first = not held and route.request.post_data_json["workflow"] == "wrap_up"
        held.append(route) if is_first else route.continue_()

    other_tab = rita.page.context.new_page()
    other_tab.goto(AMARA)
    for tab in (rita.page, other_tab):
        expect(tab.get_by_role("button", name="Thumb up for this brief")).to_be_visible()
    rita.field("Call notes").fill("First.")
    expect(other_tab.get_by_label("Call notes")).to_have_value("First.")
    rita.page.route("**/invocations*", hold_a_write_up)
    rita.button("Write up").click()
    eventually(lambda: rita.page.title() and held)  # asking the page lets Playwright's events in
    other_tab.get_by_label("Call notes").fill("First. Second.")
    expect(rita.field("Call notes")).to_have_value("First. Second.")
    held[0].continue_()
    rita.sees("changed in another tab")
    rita.button("Write up").click()
    expect(rita.field("Summary")).to_have_value("First. Second.")


def test_tabs_share_a_session_and_wait_while_it_starts(sign_in, deployment):
    rita = sign_in()
    rita.sees("Amara Okafor")
    deployment.standins["runtime"].fail(409, times=3)
    rita.page.goto(AMARA)
    rita.sees("EU marketplace launch")
    calls = [each for each in rita.sent if each.method == "POST" and "/invocations" in each.url]
    assert len({each.headers[SESSION_HEADER.lower()] for each in calls}) == 1
