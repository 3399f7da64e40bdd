import json
from datetime import UTC, datetime, timedelta

import pytest

from morpheus_llm.aws import clients
from morpheus_local.standins.bedrock.replies import Reply, ToolCall, offered_tools
from morpheus_local.standins.bedrock.scripts.brief import data_in
from morpheus_sales.scores import SellerScore
from tests.waiting import skipping_to

AMARA = "+44 20 7946 0958"
SWITCHBOARD = "415 555 0132"
SESSION = "a-session-id-that-is-long-enough-for-agentcore"


@pytest.fixture
def brief(aws, rest, invoke):
    def brief(phone=AMARA, **more):
        payload = {"workflow": "dialler", "input": {"phone": phone, **more}, "actor_id": "rep-17"}
        return invoke(payload, session_id=SESSION)

    return brief


def day(offset):
    return f"{datetime.now(UTC) + timedelta(offset):%Y-%m-%d}"


def test_a_brief_takes_one_search_one_model_call_and_no_mcp(brief, standins, rest, amara):
    reply = brief()

    output = reply["output"]
    assert (output["status"], reply.get("warnings", [])) == ("found", [])
    assert [(c["id"], c["email"]) for c in output["contacts"]] == [
        (amara, "amara@northwind-traders.example")
    ]
    assert output["brief"]["open_items"] == [
        f"Deal: EU marketplace launch (48000 GBP, Contract sent, to close {day(21)})",
        f"Task: Send the German returns pricing (due {day(-2)}, overdue)",
    ]
    assert output["brief"]["local_time"].endswith(("GMT", "BST"))
    assert "returns handled in Germany" in output["brief"]["history"][0]
    (request,) = standins["model"].requests
    assert offered_tools(request).keys() == {"CallBrief"}
    assert "<p>" not in json.dumps(request)
    assert rest.counts["search"] == 1 and rest.counts.total() <= 11
    assert not standins["hubspot_mcp"].calls


def test_the_brief_has_the_primary_companys_score(brief, aws, rest, amara, named, standins):
    rest.crm.add("companies", {"name": "A former employer", "domain": "old.example"}, [amara])
    domain = "northwind-traders.example"
    score = SellerScore(
        domain=domain, name="N", score=82, tier="A", coverage=1, researched_at=day(0), reasons=[]
    )
    score.reasons = ["Ships abroad"]
    key = {"pk": {"S": f"seller#{domain}"}, "sk": {"S": "seller"}}
    item = key | {"score": {"S": score.model_dump_json()}}
    clients().dynamodb.put_item(TableName=aws.table_name, Item=item)

    assert brief()["output"]["brief"]["score"]["score"] == 82
    assert data_in(standins["model"].requests[0])["score"]["reasons"] == ["Ships abroad"]
    named("Amara")["email"] = "amara@old.example"
    assert brief()["output"]["brief"]["score"]["score"] == 82


def test_phone_region_decides_a_national_number(brief, configure):
    assert brief("07700 900123")["error"]["code"] == "invalid_input"
    configure(phone_region="GB")
    assert brief("07700 900123")["output"]["status"] == "found"


def test_no_match_and_several_matches_cost_no_model_call(brief, standins):
    nobody = {"status": "not_found", "contacts": [], "brief": None}
    assert brief("+44 20 7946 0000")["output"] == nobody
    assert brief(None, contact_id="7")["output"] == nobody
    several = brief(SWITCHBOARD)["output"]
    assert (several["status"], several["brief"]) == ("ambiguous", None)
    assert [c["name"] for c in several["contacts"]] == ["Dana Whitlock", "Luis Ferreira"]
    assert not standins["model"].requests


def test_a_contact_id_picks_one_match_but_not_a_stranger(brief, amara):
    luis = brief(SWITCHBOARD)["output"]["contacts"][1]["id"]
    picked = brief(SWITCHBOARD, contact_id=int(luis))["output"]
    assert "Luis" in picked["brief"]["who"]
    assert picked["brief"]["open_items"] == []
    assert brief(SWITCHBOARD, contact_id=amara)["error"]["code"] == "invalid_input"


def test_bad_input_reaches_nothing(brief, rest):
    for bad in ({"phone": None}, {"phone": "9" * 101}, {"contact_id": "1/../2"}):
        assert brief(**bad)["error"]["code"] == "invalid_input"
    assert not rest.calls


def test_a_crm_that_could_not_be_asked_is_an_error(brief, rest):
    for fault in ("down", "401", "429", "500", "cut", "malformed"):
        rest.fail(fault, times=5)
        message = brief()["error"]["message"]
        assert "HubSpot" in message, fault
        assert "7946" not in message
        rest.recover()
        assert brief()["output"]["status"] == "found"


def test_a_part_that_failed_is_named_to_the_rep_and_the_model(brief, rest, standins):
    rest.denied_scopes = ["crm.objects.deals.read"]
    reply = brief()
    assert "deals" in reply["output"]["brief"]["missing"]
    assert len(reply["output"]["brief"]["open_items"]) == 1
    assert any(
        "lacks the deals" in w["message"] and "scope" in w["message"] for w in reply["warnings"]
    )
    assert "deals" in data_in(standins["model"].requests[0])["unknown_because_not_loaded"]


def test_a_silent_part_leaves_time_for_the_brief(brief, rest, configure, monkeypatch):
    configure(deadline_seconds=30)
    monkeypatch.setattr("morpheus_llm.hubspot.TIMEOUT_SECONDS", 60)
    rest.fail("silent", operation="read")
    with skipping_to(15, once=lambda: rest.counts["read"]):
        missing = set(brief()["output"]["brief"]["missing"]) - {"emails"}  # which may be in flight
    assert missing == {"calls", "company", "deals", "meetings", "notes", "score", "tasks"}


def test_a_long_history_gives_the_latest_records_in_bounded_text(brief, rest, amara, standins):
    for n in range(150):
        note = {
            "hs_timestamp": f"{day(-n)}T01:00:00Z",
            "hs_note_body": f"Note {n} " + "x " * 30_000,
        }
        rest.crm.add("notes", note, [amara])
        status = "COMPLETED" if n < 130 else "NOT_STARTED"
        task = {"hs_timestamp": day(n), "hs_task_subject": f"Task {n}", "hs_task_status": status}
        rest.crm.add("tasks", task, [amara])

    open_items = brief()["output"]["brief"]["open_items"]

    (request,) = standins["model"].requests
    assert [line.split()[3] for line in data_in(request)["notes"]] == list("01234")
    assert len(json.dumps(request)) < 10_000
    assert "Task 130" in open_items[2]
    assert open_items[-1] == "Task: More open tasks are in HubSpot"


def test_a_model_that_gives_no_brief_leaves_the_facts_and_a_warning(brief, standins):
    standins["model"].script(*[Reply(["I would rather chat."])] * 5)
    refused = brief()
    standins["model"].fail("500", times=10)
    for reply, code in [(refused, "no_answer"), (brief(), "unavailable")]:
        assert [warning["code"] for warning in reply["warnings"]] == [code]
        facts = reply["output"]["brief"]
        assert (facts["missing"], len(facts["open_items"])) == (["summary"], 2)
        assert facts["who"].startswith("Amara Okafor")


def test_a_follow_up_sees_the_brief_and_has_hubspots_tools(brief, invoke, standins):
    brief()
    question = {"prompt": "Search the CRM for her notes", "actor_id": "rep-17"}
    reply = invoke(question, session_id=SESSION)

    assert "Finance signs off" in reply["output"]["text"]
    assert "Amara Okafor" in json.dumps(standins["model"].requests[1]["messages"])
    assert standins["hubspot_mcp"].counts["tools/call"] == 1


def test_a_second_brief_in_a_session_holds_nothing_of_the_first(brief, standins):
    brief()
    brief("+1 303 555 0147")
    assert "Amara" not in json.dumps(standins["model"].requests[1])


def test_a_brief_survives_memory_being_down_and_says_so(brief, standins):
    standins["memory"].fail("401", times=10)
    reply = brief()
    assert reply["output"]["status"] == "found"
    assert "not saved" in reply["warnings"][0]["message"]


def test_the_command_prints_crm_text_as_text(cli, rest, amara):
    rest.crm.objects["contacts"][amara]["jobtitle"] = "[red]Boss\x1b[2J"
    ran = cli("brief", *AMARA.split(), "--session", "call 1")
    assert ran.code == 0
    assert "[red]Boss" in ran.stdout
    assert "\x1b" not in ran.stdout
    assert "EU marketplace launch" in ran.stdout
    assert "--session 'call 1'" in ran.stderr


def test_the_command_lists_matches_and_fails_only_on_errors(cli, rest):
    ran = cli("brief", SWITCHBOARD)
    assert (ran.code, "--contact" in ran.stdout, "Luis Ferreira" in ran.stdout) == (0, True, True)
    assert cli("brief", "+44 20 7946 0000", "--json").json["output"]["status"] == "not_found"
    rest.daily_left = 0
    ran = cli("brief", AMARA, "--json")
    assert (ran.code, ran.json["error"]["code"]) == (1, "quota_exhausted")


def test_a_query_is_a_phone_email_name_or_company(brief, rest):
    rest.crm.add("contacts", {"firstname": "Meike"})
    for query, found in {
        AMARA: ["Amara"],
        "Amara <AMARA@northwind-traders.example>": ["Amara"],
        "okafor, amara": ["Amara"],
        "Mei": ["Mei"],
        "harbor & pine": ["Dana", "Luis"],
        "Café Olmo": ["Inés"],  # her own company field is blank
        "Whit": ["Dana"],
        "Nobody Atall": [],
        "nobody@lumen-outdoor.example": [],
    }.items():
        contacts = brief(None, query=query)["output"]["contacts"]
        assert [each["name"].split()[0] for each in contacts] == found, query
    for query in ("555-0132", "?!"):
        assert brief(None, query=query)["error"]["code"] == "invalid_input"


def test_a_stream_has_the_facts_before_the_model_answers(invoke, rest, standins, configure):
    configure(deadline_seconds=200)
    standins["model"].fail("silent")
    with skipping_to(180, once=lambda: standins["model"].calls):
        facts, reply = invoke({"workflow": "dialler", "input": {"phone": AMARA}, "stream": True})
    assert (facts["type"], facts["output"]["brief"]["missing"]) == ("facts", [])
    assert facts["output"]["brief"]["deals"][0]["amount"] == "48000"
    assert reply["ok"], reply
    assert reply["output"]["brief"] == facts["output"]["brief"] | {"missing": ["summary"]}
    assert reply["warnings"][0]["code"] == "deadline"


def test_lines_with_invented_figures_are_dropped_counted_and_not_remembered(brief, standins):
    words = {
        "who": "Amara runs a £9m business.",
        "history": ["The pilot beat its target by 18%.", "She signed on 2019-04-01."],
        "talking_points": ["Offer 25% off.", "Close the £48k launch."],
    }
    standins["model"].script(ToolCall("CallBrief", words))
    said = brief()["output"]["brief"]
    assert said["who"] == "Amara Okafor, Head of E-commerce, Northwind Traders"
    assert said["history"] + said["talking_points"] == [
        words["history"][0],
        "Close the £48k launch.",
    ]
    assert said["dropped"] == 3
    assert not any(b"25% off" in call.body for call in standins["memory"].calls)


def test_the_model_is_told_the_business_and_the_playbook(brief, configure, standins):
    configure(business={"sells": "A marketplace for home goods"})
    brief()
    sources = data_in(standins["model"].requests[0])
    assert sources["our_company"]["sells"] == "A marketplace for home goods"
    assert 1 <= len(sources["playbook"]) <= 3


def test_do_not_call_and_opt_outs_are_flagged(brief):
    def cautions(name):
        return " ".join(brief(None, query=name)["output"]["brief"]["cautions"])

    assert ("Do not call" in cautions("Graham"), "opted out" in cautions("Inés")) == (True, True)
    assert cautions("Amara") == ""


def test_meetings_emails_and_the_accounts_own_outcomes(brief, rest):
    def activity():
        reply = brief(None, query="Dana")
        assert "warnings" not in reply
        return [(each["kind"], each["outcome"]) for each in reply["output"]["brief"]["activity"]]

    assert activity() == [("email", "received"), ("meeting", "completed"), ("call", "Demo booked")]
    rest.denied_scopes = ["sales-email-read"]
    assert [kind for kind, _ in activity()] == ["meeting", "call"]


def test_dates_are_the_reps(brief, rest, named):
    rest.account.time_zone = "America/Los_Angeles"
    named("Send the German returns pricing")["hs_timestamp"] = "2031-03-06T01:00:00.000Z"
    named("EU marketplace launch")["closedate"] = "2031-04-01T00:00:00Z"  # a bare date
    deal, task = brief()["output"]["brief"]["open_items"]
    assert "to close 2031-04-01" in deal and "due 2031-03-05" in task
