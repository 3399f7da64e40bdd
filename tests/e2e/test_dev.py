"""`morpheus dev` on the shared deployment, whose files and version it leaves as they were."""

import json
import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import Queue
from threading import Thread
from uuid import uuid4

import psutil
import pytest
from filelock import FileLock

import agentcore
import morpheus_llm
from morpheus_cdk.bundling import page, sources
from tests.e2e.browser import Browser
from tests.waiting import eventually

pytestmark = pytest.mark.deploys

STAGE = "cdk/stages/local.toml"
COACH = '\n[agents.coach]\nprompt_file = "coach.md"\ntools = ["quota"]\ncorpora = ["zoo"]\n'
EXTENSION = '''from strands import tool

from agentcore.tools import NAMED_TOOL_FACTORIES


@tool
def quota() -> str:
    """Get the quota."""
    return "forty"


NAMED_TOOL_FACTORIES["quota"] = lambda ctx, config: quota
'''


class Dev:
    """The running command. It has its own copy of our source, to edit as a checkout's."""

    def __init__(self, deployment, source):
        self.deployment, self.source, self.project = deployment, source, deployment.project
        for package in (agentcore, morpheus_llm):
            shutil.copytree(package.__path__[0], source / package.__name__)
        self.web = source / "web"
        sources.write(page.page_sources(), self.web)
        own_page = f"import {page.__name__} as p; p.SOURCES = p.Path({str(self.web)!r}); "
        self.process = subprocess.Popen(
            [*deployment.command[:-1], own_page + deployment.command[-1], "dev", "--json"],
            cwd=self.project,
            env=deployment.env | {"PYTHONPATH": str(source)},
            stdout=subprocess.PIPE,
            text=True,
        )
        self.events = Queue()
        Thread(target=self._listen, daemon=True).start()
        self.client = deployment.client("bedrock-agentcore")
        self.arn = deployment.outputs["RuntimeArn"]
        self.originals = {}

    def _listen(self):
        for line in self.process.stdout:
            self.events.put(json.loads(line))
        self.events.put({"event": "ended", "message": ""})

    def said(self, event):
        """The next message of this kind."""
        while (found := self.events.get(timeout=300))["event"] != event:
            assert found["event"] == "reloaded" or event == "reloaded", found
        return found["message"]

    def save(self, file, text):
        path = self.project / file
        self.originals.setdefault(path, path.read_text() if path.exists() else None)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def edit(self, file, old, new):
        text = (self.project / file).read_text()
        assert old in text
        self.save(file, text.replace(old, new, 1))

    def undo(self):
        while self.originals:
            path, text = self.originals.popitem()
            path.unlink(missing_ok=True) if text is None else path.write_text(text)
        shutil.rmtree(self.project / "corpora", ignore_errors=True)

    def ask(self, prompt, session=None, persona="coach"):
        reply = self.client.invoke_agent_runtime(
            agentRuntimeArn=self.arn,
            runtimeSessionId=session or str(uuid4()),
            payload=json.dumps({"persona": persona, "prompt": prompt, "actor_id": "dev"}),
            qualifier="live",
        )
        return reply["response"].read().decode()


@pytest.fixture(scope="module")
def command(deployment, tmp_path_factory):
    dev = Dev(deployment, tmp_path_factory.mktemp("source"))
    try:
        assert dev.said("watching").startswith("Watching")
        # So an edit that takes the real deploy gets as far as its lock, and changes no stack.
        with FileLock(Path(deployment.state.folder).with_suffix(".lock")):
            yield dev
            dev.save("coach.md", "[stand-in] Last")
            dev.edit(STAGE, "\n[runtime]", '\n[agents.coach]\nprompt_file = "coach.md"\n[runtime]')
            assert "Last" in dev.ask("Hello")
            forks = psutil.Process(dev.process.pid).children(recursive=True)
            dev.process.send_signal(signal.SIGTERM)
            assert dev.process.wait(60) == 0
        stopped = dev.said("stopped")
    finally:
        dev.process.kill()
        dev.undo()
    assert "still running, without the edits since its last deploy" in stopped
    assert "Unknown persona" in dev.ask("Hello")  # from the deployed zip
    browser = Browser(deployment.outputs["WebUrl"])
    assert "reload.js" not in browser.http.get(browser.url).text
    eventually(lambda: not any(f.is_running() and f.status() != "zombie" for f in forks))


@pytest.fixture
def dev(command):
    """With an agent of its own, which several files saved at once have added."""
    command.save("coach.md", "You coach. [stand-in] First")
    command.save("quotas.py", EXTENSION)
    command.save("corpora/zoo/zebras.md", "Zebras cost ten.")
    stage = (command.project / STAGE).read_text()
    command.save(STAGE, f'extensions = ["quotas"]\n{stage}{COACH}')
    assert "First" in command.ask("Hello")
    command.said("reloaded")
    yield command
    command.undo()


def test_the_request_just_after_a_save_gets_the_edit_and_keeps_its_history(dev):
    session = str(uuid4())
    dev.ask("Xylophones", session)
    dev.edit("coach.md", "First", "Again")  # the same size
    answer = dev.ask("Hello", session)
    assert "Again" in answer and "Xylophones" in answer

    dev.edit("quotas.py", "forty", "sixty")
    with ThreadPoolExecutor() as pool:
        assert all("sixty" in answer for answer in pool.map(dev.ask, ["My quota?"] * 3))

    (dev.project / "corpora/zoo/.zebras.md.swp").write_bytes(b"\0")
    (dev.project / "corpora/zoo/zebras.md").rename(dev.project / "corpora/zoo/zebras.md~")
    dev.save("corpora/zoo/lions.md", "Lions and zebras cost twenty.")
    answer = dev.ask("Search the zoo for zebras")
    assert "cost twenty" in answer and "cost ten" not in answer


def test_the_web_runtime_gets_each_edit_and_still_trusts_only_the_token(dev):
    browser = Browser(dev.deployment.outputs["WebUrl"]).sign_in("bob@morpheus.example")
    dev.edit(
        STAGE, "[agents.coach]", '[agents.sales_rep]\nprompt_file = "coach.md"\n[agents.coach]'
    )
    assert "First" in browser.invoke({"prompt": "Hello"}).text
    dev.edit("coach.md", "First", "Again")
    assert "Again" in browser.invoke({"prompt": "Hello"}).text
    assert browser.invoke({"workflow": "me"}).json()["output"]["email"] == "bob@morpheus.example"
    assert not browser.invoke({"prompt": "Hello", "persona": "coach"}).json()["ok"]


def test_the_page_is_rebuilt_and_a_syntax_error_leaves_the_last_good_one(dev):
    browser, main = Browser(dev.deployment.outputs["WebUrl"]), dev.web / "src/main.tsx"
    policy = browser.http.get(browser.url).headers["content-security-policy"]

    def served():
        index = browser.http.get(f"{browser.url}/sellers")
        assert index.headers["content-security-policy"] == policy
        state = browser.http.get(f"{browser.url}/_dev/build").json()
        assert f"reload.js?build={state['build']}" in index.text
        return browser.http.get(browser.url + re.search(r'/assets/[^"]+\.js', index.text)[0]), state

    _, before = served()
    dev.save(main, main.read_text() + 'console.log("zebra");\n')
    script, good = served()
    assert "zebra" in script.text and good["build"] != before["build"]
    dev.save(main, main.read_text() + "const = ;\n")
    script, broken = served()
    assert "zebra" in script.text and broken["build"] == good["build"]
    assert "src/main.tsx" in broken["problem"] and "src/main.tsx" in dev.said("refused")


def test_our_own_source_is_reloaded_and_its_log_is_kept(dev):
    mark = uuid4().hex
    dev.edit(dev.source / "agentcore/personas.py", "\nWORKFLOWS", f"\nprint({mark!r})\nWORKFLOWS")
    assert "First" in dev.ask("Hello")
    logs, group = dev.deployment.client("logs"), dev.deployment.outputs["RuntimeLogGroup"]
    eventually(lambda: mark in str(logs.filter_log_events(logGroupName=group)))


def test_a_library_is_reloaded_and_then_deployed_for_the_lambdas(dev):
    library = dev.source / "morpheus_llm/providers/conversation.py"
    dev.save(library, library.read_text() + "\nimport builtins\nbuiltins.LIBRARY = 'edited'\n")
    dev.edit("quotas.py", '"forty"', "LIBRARY")
    assert "edited" in dev.ask("My quota?")
    assert "Lambdas" in dev.said("deploying")
    assert "The Lambdas keep their older code" in dev.said("refused")


def test_broken_python_is_shown_and_the_last_good_version_serves(dev):
    for broken, error in (('"forty" +', "line 9: SyntaxError"), ("1\n1 / 0", "line 10: ZeroDiv")):
        dev.save("quotas.py", EXTENSION.replace('"forty"', broken))
        assert "forty" in dev.ask("My quota?")
        assert f"quotas.py, {error}" in dev.said("refused")
    (dev.project / "quotas.py").unlink()
    assert "forty" in dev.ask("My quota?")
    assert "has no quotas.py" in dev.said("refused")
    dev.save("quotas.py", EXTENSION.replace("forty", "fifty"))
    assert "fifty" in dev.ask("My quota?")


@pytest.mark.parametrize(
    ("file", "old", "new", "reason"),
    [
        (STAGE, '["quota"]', '["quota", "shell"]', "needs changed: sandbox"),
        (STAGE, '["quota"]', '["quoter"]', "synthesis may refuse it: Agent coach"),
    ],
)
def test_what_a_reload_cannot_vouch_for_takes_the_real_deploy(dev, file, old, new, reason):
    dev.edit(file, old, new)
    dev.edit("coach.md", "First", "Second")
    assert "First" in dev.ask("Hello")
    assert reason in dev.said("deploying")
    assert "Another command is deploying" in dev.said("refused")
