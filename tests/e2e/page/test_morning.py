"""A rep's working day, when all goes well."""

import re
import uuid

import pytest
from playwright.sync_api import expect

from tests.e2e.page.rep import AMARA
from tests.waiting import eventually

pytestmark = pytest.mark.browser


def test_a_morning_of_calls(sign_in, crm, model):
    rita = sign_in()
    rita.is_on("Today")
    queue = rita.page.get_by_role("list", name="People to call")
    expect(queue).to_contain_text("Send the German returns pricing")
    expect(queue).to_contain_text(re.compile(r"\d\d:\d\d (GMT|BST)"))
    expect(rita.link("+1 415-555-0132 x21")).to_have_attribute("href", "tel:+14155550132;ext=21")
    rita.does_not_see("Graham")  # who must not be called
    first, second, third = queue.locator(".who a").all_inner_texts()[:3]

    rita.link("Start calling").click()
    rita.is_on(first)
    rita.button("No answer").click()
    rita.button("Log call").click()
    rita.sees("The call is in HubSpot")
    briefs_asked_for = [each["input"] for each in rita.payloads("dialler")]
    rita.link(f"Next call: {second}").click()
    rita.is_on(second)
    assert rita.page.url.endswith(f"contact_id={briefs_asked_for[-1]['contact_id']}")
    expect(rita.button("Thumb up for this brief")).to_be_visible()
    asked = [each["input"]["contact_id"] for each in rita.payloads("dialler")]
    assert len(asked) == len(set(asked))  # so the second's was loaded only ahead of time

    rita.link(f"Next: {third}").click()
    rita.is_on(third)
    rita.go_to("Today")
    expect(queue.get_by_role("listitem").filter(has_text=first)).to_contain_text("Logged")
    assert len(crm.logged("No answer.")) == 1


def test_a_draft_is_edited_and_only_ticked_changes_are_made(sign_in, crm):
    rita = sign_in(path=AMARA)
    rita.is_on("Amara Okafor")
    expect(rita.link("Open in HubSpot")).to_have_attribute("href", re.compile("/record/contacts/"))
    rita.write_up("45k not 48, move it to closed won. Send the invoice on Friday at 9:30.")
    assert not crm.logged("45k")

    rita.field("Summary").fill("Agreed at a lower price.")
    rita.field("Task 1").fill("Send the new invoice")
    rita.page.get_by_role("checkbox", name="Stage").uncheck()
    rita.field("New value of Amount · EU marketplace launch").fill("46k")
    rita.button("Log call").click()
    rita.sees("“46k” was read as 46000")
    assert not crm.logged("lower price")
    rita.button("Log call").dblclick()

    rita.sees("The call is in HubSpot")
    assert len(crm.logged("Agreed at a lower price.")) == 1
    assert "46000" in crm.values("deals", "amount")
    assert crm.values("deals", "dealstage").count("closedwon") == 1  # the pilot, as before
    assert crm.values("tasks", "hs_task_subject").count("Send the new invoice") == 1


def test_a_follow_up_question_and_a_thumb(sign_in, morpheus):
    rita, comment = sign_in(path=AMARA), f"Too long {uuid.uuid4()}"
    rita.sees("Why today")  # the queue loads after a screen pop too
    rita.button("Thumb down for this brief").click()
    rita.field("What was wrong?").fill(comment)
    rita.page.keyboard.press("Enter")
    rita.ask("Search the CRM for her notes", "Follow-up question")
    expect(rita.page.get_by_role("log")).to_contain_text("Finance signs off")
    request_id = rita.payloads("feedback")[0]["input"]["request_id"]
    eventually(lambda: comment in morpheus("explain", request_id, "--json").stdout)


def test_a_screen_pop_survives_the_sign_in_and_asks_who_is_behind_a_switchboard(sign_in, crm):
    rita = sign_in(path="/brief?phone=+1 415 555 0132")
    rita.sees("2 contacts match")
    rita.field("Call notes").fill("Typed before I knew who.")
    rita.link("Dana Whitlock").click()  # by mistake
    rita.is_on("Dana Whitlock")
    rita.page.go_back()
    rita.link("Luis Ferreira").click()
    rita.is_on("Luis Ferreira")
    expect(rita.field("Call notes")).to_have_value("Typed before I knew who.")
    rita.page.goto("/brief?query=Dana")
    rita.is_on("Dana Whitlock")
    expect(rita.field("Call notes")).to_have_value("")


def test_two_calls_with_one_contact_keep_their_own_notes(sign_in, crm):
    rita = sign_in(path=AMARA)
    rita.is_on("Amara Okafor")
    rita.write_up("In the morning.")
    rita.button("Start another call").click()
    rita.write_up("In the afternoon. Do not call again.")
    rita.button("Log call").click()
    rita.sees("Do not call: this contact is marked so")
    expect(rita.link("Dial")).to_have_count(0)
    assert crm.logged("afternoon") and not crm.logged("morning")
    rita.link("Amara Okafor").click()
    expect(rita.field("Summary")).to_have_value("In the morning.")


def test_search_finds_someone_who_must_not_be_called_and_offers_no_number(sign_in):
    rita = sign_in()
    rita.field("Find a contact").fill("graham@tidewater-toys.example")
    rita.page.keyboard.press("Enter")
    rita.sees("Do not call")
    expect(rita.link("Dial")).to_have_count(0)


def test_an_unknown_caller_is_added_with_their_call(sign_in, crm):
    rita = sign_in(path="/brief?phone=%2B442079460111")
    rita.sees("HubSpot has no such contact")
    rita.field("Name").fill("Noor Aziz")
    rita.write_up("Wants a catalogue.")
    rita.button("Log call").click()
    rita.sees("The call is in HubSpot")
    assert "+442079460111" in crm.values("contacts", "phone")
    rita.is_on("Noor Aziz")


def test_a_conversation_has_tools_and_sources_and_can_be_taken_up_again(sign_in):
    rita, topic = sign_in(path="/chat"), uuid.uuid4().hex[:8]
    rita.page.get_by_role("combobox", name="Assistant").select_option("researcher")
    rita.ask(f"{topic}: search the web for lumen-outdoor.example")
    rita.page.goto("/chat")
    rita.link(topic).click()
    rita.sees("Tavily search")
    expect(rita.page.locator("details a[href*='//lumen-outdoor.example']")).not_to_have_count(0)
    rita.ask("And once more")
    assert rita.payloads("ask")[-1]["persona"] == "researcher"


def test_sellers_are_filtered_and_a_fact_is_corrected(sellers, sign_in):
    rita = sign_in(path="/sellers")
    rows = rita.page.locator("tbody tr")
    rita.field("List").select_option("Spring fair")
    rita.field("Tier").select_option("A")
    expect(rows.get_by_role("link")).to_have_text(["Tidewater Toys", "Lumen Outdoor"])
    rita.field("Tier").select_option("")
    rita.field("Filter by a field").select_option("country")
    rita.field("Value").fill("Atlantis")
    rita.button("Add filter").click()
    rita.link("Clear the filters").click()
    rita.field("Find a seller").press_sequentially("lumen")
    expect(rows).to_have_count(1)

    rita.link("Lumen Outdoor").click()
    expect(rita.page.locator(".facts blockquote").first).to_be_visible()
    score = rows.locator(".score b")
    before = score.inner_text()
    rita.button("Correct Annual revenue USD").click()
    rita.field("Annual revenue USD").fill("a lot")
    rita.button("Save").click()
    rita.sees("takes one number")
    rita.field("Annual revenue USD").fill("100")
    rita.button("Save").click()
    rita.sees("Corrected by rita@morpheus.example")
    expect(score).not_to_have_text(before)
    rita.button("Correct Annual revenue USD").click()
    rita.button("Withdraw").click()
    expect(score).to_have_text(before)
