"""Every screen, at both sizes and in both schemes. MORPHEUS_SCREENSHOTS names a folder for them."""

import os

import pytest
from playwright.sync_api import expect

from tests.e2e.page.rep import AMARA, DESKTOP, PHONE

pytestmark = pytest.mark.browser

FIRST_LOAD_BYTES = 80_000


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("size", ["desktop", "phone"])
def test_every_screen_fits_and_passes_axe(sellers, sign_in, hubspot, axe, size, scheme):
    rita = sign_in(color_scheme=scheme, **{"desktop": DESKTOP, "phone": PHONE}[size])
    page, width = rita.page, rita.page.viewport_size["width"]

    def check(name):
        page.mouse.move(0, 0)
        if folder := os.environ.get("MORPHEUS_SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{name}-{size}-{scheme}.png", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        page.evaluate(axe)
        found = page.evaluate("axe.run()")["violations"]
        assert [(name, each["id"], each["nodes"][0]["html"]) for each in found] == []

    rita.sees("Amara Okafor")
    rita.sees("scripted model")
    check("today")
    page.goto("/brief?query=Harbor")
    rita.sees("contacts match")
    check("matches")
    page.goto("/brief?phone=%2B442079460111")
    rita.sees("no such contact")
    check("nobody")
    page.goto(AMARA)
    expect(rita.button("Thumb up for this brief")).to_be_visible()
    check("brief")
    rita.write_up("45k not 48, move it to closed won. Send the invoice on Friday at 9:30.")
    check("draft")
    rita.button("Log call").click()
    rita.sees("The call is in HubSpot")
    check("logged")
    rita.go_to("Chat")
    rita.sees("What do you need?")
    check("new-chat")
    rita.ask("How do I handle the objection that we are too expensive?")
    check("chat")
    rita.go_to("Sellers")
    rita.sees("Lumen Outdoor")
    check("sellers")
    rita.link("Lumen Outdoor").click()
    rita.button("Correct Country").click()
    check("seller")
    hubspot.fail(500, times=10_000)
    page.goto("/today")
    rita.sees("could not be loaded")
    check("failed")


def test_a_call_is_logged_by_keyboard_alone(sign_in, crm):
    rita = sign_in()
    keyboard = rita.page.keyboard

    def tab_to(control):
        expect(control).to_be_visible()
        for _ in range(40):
            keyboard.press("Tab")
            if control.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"Tab never reached {control}")

    tab_to(rita.link("Start calling"))
    keyboard.press("Enter")
    expect(rita.button("Thumb up for this brief")).to_be_visible()
    tab_to(rita.field("Call notes"))
    keyboard.type("No mouse was used.")
    keyboard.press("Control+Enter")
    tab_to(rita.button("Log call"))
    keyboard.press("Enter")
    expect(rita.link("Next call")).to_be_focused()
    assert len(crm.logged("No mouse")) == 1


def test_the_first_load_is_small(sign_in):
    rita = sign_in()
    rita.sees("Amara Okafor")
    assert 10_000 < rita.bytes_loaded() <= FIRST_LOAD_BYTES
