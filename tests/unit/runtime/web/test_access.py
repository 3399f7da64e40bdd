import json

import pytest

from agentcore import extensions, web
from agentcore.config.settings import RuntimeSettings
from agentcore.workflows import WORKFLOWS
from morpheus_local.standins.bedrock.replies import offered_tools
from tests.unit.runtime.web.conftest import FIRST, RITA

AMARA = {"phone": "+44 20 7946 0958"}
CRM = {"today", "dialler", "wrap_up", "sellers", "seller", "correct"}
WEB = {"enabled": True}
WITHOUT_CRM = {"researcher": {"workflows": ["all"]}}
ISSUER = "https://issuer.example/.well-known/openid-configuration"


def test_the_workflows_exist_only_where_the_web_app_is_on(sign_in):
    assert "agentcore.web.extension" not in extensions.names(RuntimeSettings())
    own = {name for name, kind in WORKFLOWS.items() if kind.__module__.startswith("agentcore.web")}
    assert own == set(web.NAMES)


def test_a_claim_may_name_several_personas(sign_in):
    for claim in [
        "researcher sales_rep",
        "researcher, sales_rep,researcher",
        ["researcher", "Everyone", "sales_rep"],
        '["researcher","sales_rep"]',
        "[researcher, sales_rep]",
    ]:
        me = sign_in("Rita@Morpheus.example", claim).run("me")
        assert (me["email"], me["personas"]) == (RITA, ["researcher", "sales_rep"]), claim


def test_a_token_without_a_known_persona_is_refused(sign_in):
    for claim in ["", " , ", [], [1], {"sales_rep": True}, "admin", None]:
        assert sign_in(RITA, claim).refusal("me")["code"] == "forbidden", claim


def test_a_payload_adds_nothing_to_the_token(bob):
    for claimed in [{"persona": "researcher"}, {"actor_id": RITA}, {"tenant_id": "acme"}]:
        assert bob.refusal("conversations", **claimed)["code"] == "forbidden", claimed


def test_an_email_is_one_actor_however_it_is_typed_and_only_once_verified(sign_in):
    sign_in("KIM@Morpheus.example").ask("Hello")
    assert sign_in("kim@morpheus.example", email_verified=True).run("conversations")[
        "conversations"
    ]
    lookalike = sign_in("\N{KELVIN SIGN}im@morpheus.example")
    assert not lookalike.run("conversations")["conversations"]
    for said in (False, "false"):
        error = sign_in("kim@morpheus.example", email_verified=said).refusal("conversations")
        assert error["code"] == "forbidden" and "not verified" in error["message"]


@pytest.mark.parametrize(
    ("personas", "agents", "allowed"),
    [
        ("researcher", WITHOUT_CRM, set()),
        ("researcher sales_rep", {}, CRM),
        ("sales_rep", {"sales_rep": {"workflows": ["chat", "sellers"]}}, {"sellers"}),
        # One persona has the setting and the other the tools.
        ("researcher sales_rep", WITHOUT_CRM | {"sales_rep": {"workflows": ["chat"]}}, set()),
        ("coach", {"coach": {"prompt": "Coach.", "workflows": ["all"], "tools": ["hubspot"]}}, CRM),
    ],
)
def test_crm_screens_need_the_setting_and_the_tools(
    sign_in, configure, monkeypatch, personas, agents, allowed
):
    configure(web=WEB, agents=agents)
    monkeypatch.setattr("agentcore.server.report._write_receipt", lambda *_: None)  # for speed
    user = sign_in(RITA, personas)
    reported = set(user.run("me")["workflows"])
    assert reported & CRM == allowed
    codes = {name: user.refusal(name, {"unknown": 1})["code"] for name in WORKFLOWS}
    assert {name for name, code in codes.items() if code != "forbidden"} == reported


def test_the_right_to_chat_brings_conversations(sign_in, configure):
    configure(web=WEB, agents={"dialler": {"workflows": ["today"]}})
    assert sign_in(RITA, "dialler sales_rep").run("me")["personas"] == ["sales_rep"]
    assert "today" in sign_in(RITA, "dialler").run("me")["workflows"]
    for name in ("ask", "conversations", "conversation"):
        assert "list chat in" in sign_in(RITA, "dialler").refusal(name)["message"]


def test_a_workflow_of_the_stage_is_open_to_the_page_only_by_name(rita, configure):
    WORKFLOWS["refund"] = type(
        "Refund", (WORKFLOWS["me"],), {"__module__": "acme", "goes_with": None}
    )
    assert "list refund in agents.sales_rep.workflows" in rita.refusal("refund")["message"]
    configure(web=WEB, agents={"sales_rep": {"workflows": ["all", "refund"]}})
    assert "refund" in rita.run("refund")["workflows"]


def test_a_rep_cannot_hide_a_request_from_usage_as_a_trial(rita):
    assert rita.refusal("chat", {"prompt": "Hello"}, trial=True)["code"] == "forbidden"


def test_me_calls_no_service(rita, standins, aws):
    rita.run("me")
    assert set(standins["aws"].counts) <= {"TransactWriteItems"}  # its receipt, afterwards
    assert not any(standins[name].calls for name in ("hubspot", "hubspot_mcp", "memory", "model"))


def test_a_backend_needs_no_crm_tools_for_a_brief(sign_in, invoke, configure, monkeypatch):
    monkeypatch.delenv("CALLERS")
    configure(web=WEB, agents=WITHOUT_CRM)
    assert invoke({"workflow": "dialler", "input": AMARA, "persona": "researcher"})["ok"]
    assert not invoke({"workflow": "sellers", "persona": "researcher"})["ok"]


@pytest.mark.parametrize(
    ("claims", "allowed"),
    [
        ({"aud": "api", "client_id": "backend"}, True),
        ({"aud": "api", "azp": "page"}, False),
        ({"aud": ["page"]}, False),
    ],
)
def test_on_a_shared_runtime_the_tokens_client_tells_the_page(
    sign_in, configure, monkeypatch, claims, allowed
):
    monkeypatch.delenv("CALLERS")
    identity = {"mode": "jwt", "discovery_url": ISSUER, "audiences": ["api", "page"]}
    configure(web=WEB | {"oidc": {"client_id": "page"}}, identity=identity, agents=WITHOUT_CRM)
    user = sign_in(RITA, sub="rita", tenant_id="acme", persona="researcher", **claims)
    assert user.send("dialler", AMARA)["ok"] == allowed
    assert user.send("me", {}, trial=True)["ok"] == allowed


def test_the_dialler_answers_a_follow_up_only_while_the_user_may_run_it(sign_in, standins):
    standins["hubspot"].load_samples()
    both = sign_in(RITA, "researcher sales_rep")
    assert both.run("dialler", AMARA, conversation=FIRST)["brief"]
    both.run("chat", {"prompt": "What did she say?"}, conversation=FIRST)
    assert "search_crm_objects" in offered_tools(standins["model"].requests[-1])
    assert "Amara" in json.dumps(standins["model"].requests[-1])
    sign_in(RITA, "researcher").run("chat", {"prompt": "And then?"}, conversation=FIRST)
    assert "tavily_search" in offered_tools(standins["model"].requests[-1])
    assert "Amara" not in json.dumps(standins["model"].requests[-1])


def test_a_draft_is_its_reps_alone(rita, bob, standins):
    standins["hubspot"].load_samples()
    call = AMARA | {"notes": "Send prices.", "call_id": "call-1"}
    id = rita.run("wrap_up", call)["draft"]["id"]
    for input in ({"confirm": id}, {"edit": id, "edits": {"title": "Mine"}}):
        assert "no such draft" in bob.refusal("wrap_up", input)["message"]
    assert rita.run("wrap_up", {"confirm": id}, conversation=FIRST)["status"] == "logged"
    assert bob.run("wrap_up", call)["draft"]["id"] != id
