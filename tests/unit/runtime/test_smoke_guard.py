"""Which of a user's workflows the smoke test may run, judged from real extensions."""

import sys
from importlib import import_module
from uuid import uuid4

import pytest

from agentcore.server.smoke_guard import why_not_to_try
from agentcore.tools import NAMED_TOOL_FACTORIES
from agentcore.workflows import WORKFLOWS
from agentcore.workflows.chat import ChatWorkflow

WORKFLOW = """
from pydantic import BaseModel
from agentcore.workflows.base import BaseWorkflow
{imports}

class Theirs(BaseWorkflow):
    input_model = BaseModel

    async def run(self, input):
        {body}
"""
AGENT = "from agentcore.providers.agents.dialler_agent import dialler_agent"
MAILER = "import smtplib\ndef send(*_): smtplib.SMTP()\n"


@pytest.fixture
def judge(configure, tmp_path, monkeypatch):
    """`other` is the source of a second extension, whose `send` a stage can name as a tool."""
    monkeypatch.syspath_prepend(tmp_path)
    names = {"OWN": f"own_{uuid4().hex}", "OTHER": f"other_{uuid4().hex}"}

    def judge(imports="", body="raise KeyError", other="send = None", tools=()):
        own = WORKFLOW.format(imports=imports, body=body)
        for name, source in zip(names.values(), (own, other), strict=True):
            source = source.replace("OWN", names["OWN"]).replace("OTHER", names["OTHER"])
            (tmp_path / f"{name}.py").write_text(source)
        own, other = map(import_module, names.values())
        monkeypatch.setitem(NAMED_TOOL_FACTORIES, "send", other.send)
        monkeypatch.setitem(WORKFLOWS, "theirs", own.Theirs)
        agents = {"dialler": {"tools": tools}}
        config = configure(extensions=[*names.values()], agents=agents)
        return why_not_to_try(own.Theirs, config)

    yield judge
    for name in names.values():
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"imports": "import asyncio, json", "body": "await asyncio.to_thread(json.dumps, 1)"},
        {"imports": "from agentcore.lookups import hubspot_of"},
        {"imports": AGENT, "other": MAILER, "tools": ["send"]},  # since no tool is run
    ],
)
def test_a_plain_workflow_is_tried(judge, given):
    assert judge(**given) is None


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"imports": "import httpx2 as web", "body": "web.post('')"}, "httpx2.post"),
        ({"body": "from smtplib import SMTP"}, "smtplib.SMTP"),
        ({"imports": "from morpheus_llm import aws"}, "morpheus_llm.aws"),
        ({"imports": "import morpheus_llm.errors", "body": "morpheus_llm.aws"}, "morpheus_llm.aws"),
        ({"imports": "import os", "body": "getattr(os, 'system')"}, "uses os,"),
        ({"imports": "import asyncio", "body": "asyncio.get_running_loop()"}, "get_running_loop"),
        ({"body": "open('ledger', 'w')"}, "uses open"),
        ({"body": "tools = ['strands_tools.use_aws']"}, "use_aws"),
        ({"imports": "from agentcore.workflows import WORKFLOWS", "body": "WORKFLOWS[0]"}, "entry"),
        ({"imports": "from OTHER import send", "other": MAILER}, "smtplib"),
        ({"other": f"{MAILER}import OWN\nOWN.Theirs.hook = send"}, "smtplib"),
    ],
)
def test_one_that_might_write_is_not(judge, given, cause):
    assert cause in judge(**given)


def test_only_the_smoke_test_is_refused_and_before_the_workflow_is_made(judge, invoke):
    judge(imports="from smtplib import SMTP")
    WORKFLOWS["theirs"].__init__ = None  # making one now fails
    trial = {"workflow": "theirs", "trial": True}
    assert invoke(trial | {"smoke": True})["error"]["code"] == "forbidden"
    assert invoke(trial)["error"]["code"] == "internal"


def test_a_subclass_of_ours_does_not_inherit_its_word(configure):
    class Mailing(ChatWorkflow): ...

    assert why_not_to_try(Mailing, configure())


def test_each_shipped_workflow_declares_itself(runtime):
    assert [name for name, each in WORKFLOWS.items() if "smoke_test" not in vars(each)] == []
