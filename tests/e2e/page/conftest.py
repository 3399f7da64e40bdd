"""Chromium on the deployed page, with a CRM that each test finds as new."""

import shutil
import subprocess

import httpx2
import pytest
from playwright.sync_api import expect, sync_playwright

from morpheus_llm.hubspot import API_VERSION
from morpheus_local.standins import credentials
from tests import cli
from tests.e2e.conftest import CHECKOUT
from tests.e2e.page.rep import DESKTOP, Rep

ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def chromium():
    with sync_playwright() as playwright:
        options = {"executable_path": shutil.which("chromium")}
        yield playwright.chromium.launch(**options, args=[ONLY_LOOPBACK, "--no-proxy-server"])


@pytest.fixture(scope="session")
def axe():
    source = CHECKOUT / "web/node_modules/axe-core/axe.min.js"
    if not source.exists():
        subprocess.run(["npm", "ci", "--ignore-scripts"], cwd=CHECKOUT / "web", check=True)
    return source.read_text()


@pytest.fixture
def morpheus(deployment, monkeypatch):
    monkeypatch.setenv("MORPHEUS_HOME", deployment.env["MORPHEUS_HOME"])
    monkeypatch.chdir(deployment.project)
    return cli.morpheus


@pytest.fixture(autouse=True)
def hubspot(deployment, morpheus):
    hubspot = deployment.standins["hubspot"]
    hubspot.call("reset")
    hubspot.call("load_samples")
    assert morpheus("hubspot", "setup").code == 0
    yield hubspot
    hubspot.recover()


@pytest.fixture(autouse=True)
def model(deployment):
    model = deployment.standins["model"]
    yield model
    model.recover()
    model.call("forget_script")
    model.delay = 0


@pytest.fixture(scope="session")
def sellers(deployment):
    samples = CHECKOUT / "tools/morpheus_local/samples/sellers.csv"
    ran = deployment.morpheus("enrich", samples, "--list", "Spring fair")
    assert ran.code == 0, ran.stderr


@pytest.fixture
def crm(deployment):
    """Calls the CRM as one of its other users would."""
    base = f"{deployment.standins.endpoints['hubspot_api']}/crm/objects/{API_VERSION}"
    headers = {"Authorization": f"Bearer {credentials.HUBSPOT_KEY}"}

    class Crm:
        def values(self, kind, name):
            query = {"properties": name, "limit": 100}
            found = httpx2.get(f"{base}/{kind}", params=query, headers=headers, verify=False)
            return [each["properties"][name] or "" for each in found.json()["results"]]

        def logged(self, text):
            return [body for body in self.values("calls", "hs_call_body") if text in body]

        def add(self, kind, **properties):
            body = {"properties": properties}
            made = httpx2.post(f"{base}/{kind}", json=body, headers=headers, verify=False)
            return made.raise_for_status().json()["id"]

    return Crm()


@pytest.fixture
def sign_in(chromium, deployment):
    """Returns a Rep in a browser of their own. No page may raise, or break its own policy."""
    reps = []

    def sign_in(name="rita", path="/", **options):
        options = {"locale": "en-GB", "timezone_id": "Europe/London"} | DESKTOP | options
        context = chromium.new_context(base_url=deployment.outputs["WebUrl"], **options)
        reps.append(rep := Rep(context, name if "@" in name else f"{name}@morpheus.example"))
        rep.page.goto(path)
        rep.sign_in()
        return rep

    yield sign_in
    for rep in reps:
        rep.page.context.close()
    assert [fault for rep in reps for fault in rep.faults] == []
