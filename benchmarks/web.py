"""The web app in Chromium, on the local stage, from a rep's action until the page shows its result.
The model takes 500 ms, the CRM 80 ms and Memory 20 ms. The baseline is the same brief when it was
not loaded ahead.
"""

import os
import shutil
import tempfile
import time
from itertools import batched
from pathlib import Path
from statistics import median

import httpx2
from playwright.sync_api import sync_playwright

from benchmarks.commands import write_sellers
from morpheus_cli.rehearsal import rehearsal
from morpheus_llm.hubspot import API_VERSION
from morpheus_local.deployment import standins_of
from morpheus_local.standins import credentials
from morpheus_local.state import load_deployment
from tests.cli import morpheus
from tests.e2e.page.conftest import ONLY_LOOPBACK
from tests.e2e.page.rep import DESKTOP, Rep

RUNS = 5
BRIEF_DONE = "[aria-label='Thumb up for this brief']"
# In the page, so that Playwright's own round trips are not counted.
CLICK_AND_WAIT = """async (control, selector) => {
  const started = performance.now();
  control.click();
  do await new Promise(requestAnimationFrame); while (!document.querySelector(selector));
  return performance.now() - started;
}"""


def add_people(api, count):
    """Each with a task of Rita's that is due."""
    headers = {"Authorization": f"Bearer {credentials.HUBSPOT_KEY}"}
    crm = httpx2.Client(base_url=f"{api}/crm/objects/{API_VERSION}", headers=headers, verify=False)

    def create(kind, inputs):
        made = crm.post(f"/{kind}/batch/create", json={"inputs": inputs})
        return made.raise_for_status().json()["results"]

    task = {"hs_task_subject": "Call", "hubspot_owner_id": "17", "hs_task_status": "NOT_STARTED"}
    task["hs_timestamp"] = str(int(time.time() - 86_400) * 1000)
    link = [{"associationCategory": "HUBSPOT_DEFINED", "associationTypeId": 204}]
    for numbers in batched(range(count), 100):
        people = [{"firstname": f"Person {n}", "phone": f"+44207946{n:04}"} for n in numbers]
        made = create("contacts", [{"properties": person} for person in people])
        links = ([{"to": {"id": each["id"]}, "types": link}] for each in made)
        create("tasks", [{"properties": task, "associations": each} for each in links])


def opened(page, path, selector):
    time.sleep(1)  # HubSpot allows five searches a second
    page.goto(path, wait_until="commit")
    shown = "selector => document.querySelector(selector) && performance.now()"
    return page.wait_for_function(shown, arg=selector).json_value()


def clicked(control, selector):
    time.sleep(1.5)  # a rep's pause, in which the next brief loads
    return control.evaluate(CLICK_AND_WAIT, selector)


def screens(rita, standins):
    page = rita.page

    def opening(path, selector):
        return median(opened(page, path, selector) for _ in range(RUNS))

    yield "Opening Today, 3 people", opening("/today", ".queue"), None, "ms"
    pop = "/brief?phone=%2B442079460958"
    yield "A screen pop, to the facts", opening(pop, ".sections"), None, "ms"
    yield "The same, to the whole brief", opening(pop, BRIEF_DONE), None, "ms"
    standins["hubspot"].set("index_seconds", 0)
    add_people(standins.endpoints["hubspot_api"], 500)
    yield "Opening Today, 503 people", opening("/today", ".queue"), None, "ms"

    cold, ahead, drafts, logs = [], [], [], []
    for run in range(RUNS):
        rita.go_to("Today")
        cold.append(clicked(page.locator(".who a").nth(10 + 3 * run), BRIEF_DONE))
        rita.field("Call notes").fill("Keen. Send prices tomorrow.")
        drafts.append(clicked(rita.button("Write up"), ".task"))
        logs.append(clicked(rita.button("Log call"), ".note.good"))
        ahead.append(clicked(rita.link("Next call"), f".call:has(.notes) {BRIEF_DONE}"))
    yield "The next call's whole brief", median(ahead), median(cold), "ms"
    yield "Writing up", median(drafts), None, "ms"
    yield "Logging the call", median(logs), None, "ms"

    answers = []
    for run in range(RUNS):
        page.goto("/chat")
        rita.field("Message").fill(f"Hello {run}")
        answers.append(clicked(rita.button("Send"), ".answer .thumbs"))
    yield "A chat answer", median(answers), None, "ms"
    yield "Opening Sellers, 100 stored", opening("/sellers", "tbody tr"), None, "ms"
    sellers = [clicked(page.locator("tbody a").nth(run), ".facts") for run in range(RUNS)]
    yield "Opening one seller", median(sellers), None, "ms"


def measure():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MORPHEUS_HOME"] = scratch
        with rehearsal() as target, sync_playwright() as playwright:
            assert morpheus("enrich", write_sellers(Path(scratch, "100.csv"), 100)).code == 0
            standins = standins_of(load_deployment())
            for name, seconds in {"model": 0.5, "hubspot": 0.08, "memory": 0.02}.items():
                standins[name].delay = seconds
            program = shutil.which("chromium")
            chromium = playwright.chromium.launch(executable_path=program, args=[ONLY_LOOPBACK])
            context = chromium.new_context(base_url=target.output("WebUrl"), **DESKTOP)
            rita = Rep(context, "rita@morpheus.example")
            rita.page.goto("/")
            rita.sign_in()
            yield "The first load, compressed", rita.bytes_loaded() / 1000, None, "KB"
            yield from screens(rita, standins)
