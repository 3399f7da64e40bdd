"""A stage that the first release deployed and filled, upgraded as the changelog says."""

import io
import os
import shutil
import subprocess
import tarfile
from datetime import date, timedelta
from pathlib import Path

import pytest

from morpheus_local import deployment as local
from morpheus_local.standins.credentials import TAVILY_KEY
from tests.e2e.conftest import CHECKOUT

pytestmark = pytest.mark.deploys

RELEASE = "5b9f224"
PACKAGES = ("cdk", "lambdas", "runtime", *(f"libs/morpheus-{n}" for n in ("cli", "llm", "local")))
SELLERS = "Company,Website,Stand\nAcme,acme.example,Żółta 7\nBirch,birch.example,12\n"
TASK = {"subject": "Send the quote", "due": str(date.today() + timedelta(days=7))}
SUMMARY = {"title": "Pricing", "summary": "Keen.", "outcome": "connected", "tasks": [TASK]}
REP = ("--actor", "rita@morpheus.example")


@pytest.fixture
def released(tmp_path):
    """That commit's files."""
    if not shutil.which("git"):
        pytest.skip(f"git is needed to get commit {RELEASE}")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"This checkout lacks commit {RELEASE}. Fetch its whole history.")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path / "released", filter="data")
    return tmp_path / "released"


@pytest.fixture
def stage(released, undeployed, monkeypatch):
    """That release's stage files, and an empty account in today's emulator, which can run both."""
    shutil.rmtree(undeployed.project / "cdk/stages")
    shutil.copytree(released / "cdk/stages", undeployed.project / "cdk/stages")
    for name in ("app.py", "cdk.json"):
        shutil.copy(released / name, undeployed.project)
    monkeypatch.setenv("MORPHEUS_HOME", undeployed.env["MORPHEUS_HOME"])
    Path(undeployed.env["MORPHEUS_HOME"]).mkdir()
    with local._host(undeployed.project, local.ACCOUNT, "us-east-1", keep=False) as account:
        local._bootstrap(account, "hnb659fds")
        yield undeployed


def test_an_upgraded_stage_keeps_its_secrets_memory_sellers_and_drafts(stage, released):
    def new(*args, env=None):
        ran = stage.morpheus(*args, "--json", env=env)
        assert ran.code == 0, ran.stdout + ran.stderr
        return ran.json

    def old(*args):
        return new(*args, env={"PYTHONPATH": os.pathsep.join(str(released / p) for p in PACKAGES)})

    before = old("local", "up")["outputs"]
    (stage.project / "sellers.csv").write_text(SELLERS)
    old("enrich", "sellers.csv")
    scored = {seller["name"]: seller for seller in old("results")["sellers"]}
    old("chat", "My nickname is Zephyr.", "--session", "before", *REP)
    old("chat", "Search the CRM for Okafor", "--persona", "dialler", *REP)  # spends a refresh token
    # The scripted model knows only today's prompt for a wrap-up.
    stage.standins["model"].call("script_tool_call", "CallSummary", SUMMARY)
    draft = old("wrap-up", "+1 303 555 0147", "--notes", "Keen.", *REP)["output"]["draft"]
    stage.standins["model"].call("script_tool_call", "CallSummary", SUMMARY)
    old("wrap-up", "+1 303 555 0147", "--notes", "Keen.", "--actor", "leaver")
    assert "ScorerVersion" not in before  # so it was that release which deployed

    deployed = stage.morpheus("deploy", "--stage", "local", "--yes")
    assert deployed.code == 0, deployed.stderr

    after, tavily = stage.outputs, stage.standins["tavily"]
    kept = [name for name in before if name.endswith(("SecretId", "MemoryId", "TableName"))]
    kept += ["RuntimeArn", "WebhookUrl"]
    assert {name: after[name] for name in kept} == {name: before[name] for name in kept}
    assert "ScorerVersion" in after and after["RuntimeVersion"] != before["RuntimeVersion"]
    secret = stage.client("secretsmanager").get_secret_value(SecretId=after["TavilySecretId"])
    assert secret["SecretString"] == TAVILY_KEY

    history = new("chat", "Hello again", "--session", "before", *REP)
    assert 'Earlier you said: "My nickname is Zephyr."' in history["output"]["text"]
    assert history["request_id"]  # which only today's runtime gives
    assert "Zephyr" in new("chat", "Hello again", *REP)["output"]["text"]  # long-term memory
    found = new("chat", "Search the CRM for Okafor", "--persona", "dialler", *REP)
    assert "amara@" in found["output"]["text"] and "warnings" not in found

    logged = new("wrap-up", "--confirm", draft["id"], *REP)["output"]
    assert (logged["status"], len(logged["record_ids"])) == ("logged", 2)
    assert logged["draft"]["call"]["summary"] == draft["call"]["summary"]
    assert new("forget", "--actor", "leaver", "--yes")["erased"]["drafts"] == 1

    shown = {seller["name"]: seller for seller in new("results")["sellers"]}
    assert shown.keys() == scored.keys() == {"Acme", "Birch"}
    assert shown["Acme"]["columns"]["Stand"] == "Żółta 7"
    for name, seller in shown.items():
        assert seller["facts"] == scored[name]["facts"] != {}
    searches = tavily.get("counts")
    again = new("enrich", "sellers.csv")
    assert [seller["status"] for seller in again["sellers"]] == ["scored"] * 2
    assert (again["spent_usd"], tavily.get("counts")) == (0, searches)
