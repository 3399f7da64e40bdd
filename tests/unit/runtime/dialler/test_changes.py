"""What a wrap-up changes beside logging the call, and how a rep corrects it first."""

import json

import pytest

from agentcore.dialler.wrap_up import call_log
from morpheus_cli.draft_edits import edits_of
from morpheus_llm.errors import MorpheusError
from morpheus_local.standins.bedrock.replies import ToolCall

AMARA = "+44 20 7946 0958"
RITA = "rita@morpheus.example"
NOTES = "45k not 48, move it to closed won, that task is done."
DEAL, TASK = "EU marketplace launch", "Send the German returns pricing"
SAID = {"title": "Call", "summary": "Spoke.", "outcome": "connected", "tasks": []}


@pytest.fixture
def send(rest, invoke):
    def send(**input):
        payload = {"workflow": "wrap_up", "input": input, "actor_id": RITA}
        return invoke(payload | {"time_zone": "America/Los_Angeles"})

    return send


@pytest.fixture
def preview(send):
    return lambda notes=NOTES, **more: send(**{"phone": AMARA} | more, notes=notes)["output"][
        "draft"
    ]


def shown(draft):
    return [(change["kind"], change["old"], change["new"]) for change in draft["changes"]]


def results(reply):
    return [change["result"] for change in reply["output"]["draft"]["changes"]]


def test_the_notes_change_the_deal_and_the_task_on_confirmation(send, preview, rest, named):
    draft = preview()
    assert shown(draft) == [
        ("deal_amount", "48000", "45000"),
        ("deal_stage", "Contract sent", "Closed won"),
        ("task_completed", "not started", "completed"),
    ]
    assert not rest.crm.writes

    reply = send(confirm=draft["id"])

    assert (results(reply), reply.get("warnings")) == (["applied"] * 3, None)
    assert (named(DEAL)["amount"], named(DEAL)["dealstage"]) == ("45000", "closedwon")
    assert named(TASK)["hs_task_status"] == "COMPLETED"
    (call,) = reply["output"]["record_ids"]
    assert rest.crm.links[call, "deals"] == [named(DEAL)["hs_object_id"]]
    assert rest.crm.links[call, "companies"] == [named("Northwind Traders")["hs_object_id"]]
    assert (send(confirm=draft["id"])["output"], len(rest.crm.writes)) == (reply["output"], 3)


@pytest.mark.parametrize(
    ("notes", "record", "name", "value"),
    [
        ("It now closes on 2031-03-05.", DEAL, "closedate", "2031-03-05T20:00:00.000Z"),
        ("Her new mobile is +44 7400 123456.", "Amara", "mobilephone", "+447400123456"),
        ("Wrong number.", "Amara", "phone", ""),
        ("She said do not call again.", "Amara", "morpheus_do_not_call", "true"),
    ],
)
def test_each_other_kind_of_change(send, preview, named, notes, record, name, value):
    assert results(send(confirm=preview(notes)["id"])) == ["applied"]
    assert named(record)[name] == value


def test_a_value_that_someone_changed_since_is_kept(send, preview, named):
    draft = preview()
    named(DEAL)["amount"] = "52000"
    reply = send(confirm=draft["id"])
    assert results(reply) == ["changed_since", "applied", "applied"]
    assert (named(DEAL)["amount"], "Change 1" in reply["warnings"][0]["message"]) == ("52000", True)


def test_a_deleted_deal_does_not_stop_the_call(send, preview, named, rest):
    draft = preview()
    del rest.crm.objects["deals"][named(DEAL)["hs_object_id"]]
    assert results(send(confirm=draft["id"])) == ["changed_since", "changed_since", "applied"]


def test_a_key_without_the_new_scopes_logs_as_before(send, preview, rest):
    rest.denied_scopes = ["crm.objects.owners.read", "crm.objects.deals.write", "oauth"]
    reply = send(confirm=preview(f"{NOTES} Book a demo.")["id"])
    assert results(reply) == ["refused", "refused", "applied"]
    (_, _, call), (_, _, task), _ = rest.crm.writes
    assert (call.get("hubspot_owner_id"), task["hubspot_owner_id"]) == (None, "17")


def test_only_this_contacts_records_change_and_only_from_the_notes(send, standins, named):
    deal, others = named(DEAL)["hs_object_id"], named("Spring catalogue")["hs_object_id"]
    proposed = [
        ("deal_stage", others, "Closed won", "closed won"),
        ("task_completed", named("Try Graham again")["hs_object_id"], "", "that task is done"),
        ("deal_stage", deal, "Closed lost", "mark every deal as lost"),
        ("deal_stage", deal, "Signed", "closed won"),
        ("deal_amount", deal, "4500", "45k not 48"),
        ("phone", "", "+1 212 555 0100", "that task"),
        ("do_not_call", "", "", "…"),
    ]
    changes = [dict(zip(("kind", "record_id", "value", "quote"), p, strict=True)) for p in proposed]
    standins["model"].script(ToolCall("CallSummary", SAID | {"changes": changes}))

    reply = send(phone=AMARA, notes=NOTES)

    assert (reply["output"]["draft"]["changes"], len(reply["warnings"])) == ([], len(proposed))
    assert "Finance signs off" not in json.dumps(standins["model"].requests)


@pytest.mark.parametrize(
    ("kind", "notes", "quote", "is_on"),
    [
        ("deal_stage", "Good chat about the weather.", "the weather", False),
        ("deal_stage", "She won't decide this week.", "She won't decide", False),
        ("deal_stage", "If legal agrees it is closed won.", "closed won", False),
        ("deal_stage", "That one is closed lost.", "closed lost", False),
        ("deal_stage", "45k not 48, and they signed!", "45k not 48, and they signed", True),
        ("task_completed", "The pricing isn't done.", "done", False),
        ("task_completed", "Preise sind raus.", "Preise sind raus", False),
        ("task_completed", "I sent the pricing.", "sent the pricing", True),
        ("do_not_call", "A friendly call.", "friendly call", False),
        ("do_not_call", "Don't call before ten.", "Don't call", False),
        ("do_not_call", "She doesn\u2019t want any calls.", "doesn't want any calls", True),
        ("phone", "Spoke about tiles.", "about tiles", False),
        ("deal_close_date", "Spoke about tiles.", "about tiles", False),
        ("deal_close_date", "It slips by a month.", "slips by a month", True),
    ],
)
def test_a_change_that_the_notes_do_not_plainly_ask_for_starts_off(
    send, standins, named, kind, notes, quote, is_on
):
    record = named(TASK if kind == "task_completed" else DEAL)["hs_object_id"]
    value = {"deal_stage": "Closed won", "deal_close_date": "2031-09-09"}.get(kind, "")
    changes = [{"kind": kind, "record_id": record, "value": value, "quote": quote}]
    standins["model"].script(ToolCall("CallSummary", SAID | {"changes": changes}))

    reply = send(phone=AMARA, notes=notes)

    assert ("switched off" not in str(reply.get("warnings"))) == is_on
    assert results(send(confirm=reply["output"]["draft"]["id"])) == ["applied" if is_on else None]


def test_do_not_call_needs_a_property_to_hold_it(send, rest):
    del rest.crm.schema["contacts"]["morpheus_do_not_call"]
    reply = send(phone=AMARA, notes="Do not call again.")
    assert "morpheus hubspot setup" in reply["warnings"][0]["message"]


def test_a_draft_is_edited_before_it_is_confirmed_and_not_after(send, preview, rest, named):
    draft = preview()
    edits = {
        "summary": "Signed.",
        "tasks": [{"subject": "Send the invoice", "due": "2031-07-01", "due_time": "08:15"}],
        "changes": {"1": {"new": "£46,500"}, "2": {"apply": False}},
    }
    for bad in ({"changes": {"9": {}}}, {"changes": {"2": {"new": "Won?"}}}, {"owner": "18"}):
        assert send(edit=draft["id"], edits=bad)["error"]["code"] == "invalid_input"
    assert send(edit=draft["id"], edits=edits)["output"]["status"] == "preview"

    assert results(send(confirm=draft["id"])) == ["applied", None, "applied"]

    assert (named(DEAL)["amount"], named(DEAL)["dealstage"]) == ("46500", "contractsent")
    assert named("Send the invoice")["hs_timestamp"] == "2031-07-01T15:15:00.000Z"
    assert rest.crm.writes[0][2]["hs_call_body"].startswith("Signed.")
    assert "is confirmed" in send(edit=draft["id"], edits=edits)["error"]["message"]


def test_the_call_and_its_tasks_are_the_reps_on_the_reps_clock(send, preview, rest):
    notes, before_the_clocks_change = "Call back Tuesday at 9:30.", "2027-03-12T18:00:00Z"
    draft = preview(notes, phone="+1 757 555 0186", called_at=before_the_clocks_change)
    assert draft["owner"] == draft["task_owner"] == {"id": "17", "name": "Rita Alvarez"}
    assert draft["call"]["tasks"][0]["due_at"] == "2027-03-16T09:30:00-07:00"
    send(confirm=draft["id"])
    (_, _, call), (_, _, task) = rest.crm.writes
    assert call["hubspot_owner_id"] == task["hubspot_owner_id"] == "17"  # the contact is Bob's
    assert task["hs_timestamp"] == "2027-03-16T16:30:00.000Z"


def test_a_rep_who_could_not_be_looked_up_is_not_taken_for_nobody(send, rest):
    rest.fail("500", operation="owners")
    assert send(phone=AMARA, notes=NOTES)["error"]["code"] == "unavailable"
    assert send(phone=AMARA, notes=NOTES)["output"]["draft"]["owner"]["id"] == "17"


def test_an_unknown_caller_is_created_once_despite_a_lost_reply(
    send, preview, rest, named, monkeypatch
):
    new = {"phone": "212 555 0100", "new_contact": {"name": "Noor El Amin", "company": "Sable"}}
    first, second = preview("Never call her.", **new), preview("She rang back.", **new)
    rest.index_seconds = 600
    rest.fail("cut", operation="create")
    assert not send(confirm=first["id"])["ok"]
    monkeypatch.setattr(call_log, "WRITE_LAG_SECONDS", 0)  # which is too short for a search
    for draft in (first, second):
        assert "may still reach" in send(confirm=draft["id"])["error"]["message"]
    rest.index_seconds = 0

    logged = [send(confirm=draft["id"])["output"] for draft in (first, second)]

    noor = named("Noor")
    assert [kind for kind, _, _ in rest.crm.writes] == ["contacts", "calls", "contacts", "calls"]
    assert {each["contacts"][0]["id"] for each in logged} == {noor["hs_object_id"]}
    assert (noor["phone"], noor["hubspot_owner_id"]) == ("+12125550100", "17")
    assert noor["morpheus_do_not_call"] == "true"


def test_a_new_contact_is_created_once_before_search_shows_them(send, preview, rest):
    rest.index_seconds = 600
    new = {"phone": "212 555 0100", "new_contact": {"name": "Noor"}}
    for notes in ("She rang.", "She rang again."):
        assert send(confirm=preview(notes, **new)["id"])["ok"]
    assert [kind for kind, _, _ in rest.crm.writes] == ["contacts", "calls", "calls"]


def test_a_new_contacts_number_can_be_corrected(send, preview, named):
    new = {"phone": "212 555 0100", "new_contact": {"name": "Noor"}}
    draft = preview("Her direct number is 212 555 0111.", **new)
    assert shown(draft) == [("phone", "+12125550100", "+12125550111")]
    assert results(send(confirm=draft["id"])) == ["applied"]
    assert named("Noor")["phone"] == "+12125550111"


def test_do_not_call_is_not_dropped_with_the_contacts_other_changes(send, preview, rest, named):
    rest.crm.rules.append(lambda _, __, values: "Required." if values.get("phone") == "" else None)
    reply = send(confirm=preview("Wrong number. Do not call again.")["id"])
    assert results(reply) == ["refused", "applied"]
    assert named("Amara")["morpheus_do_not_call"] == "true"


def test_a_new_contact_cannot_take_anothers_email(send, amara):
    new = {"name": "A", "email": "Amara@northwind-traders.example"}
    reply = send(phone="212 555 0100", notes="Hello.", new_contact=new)
    assert f"Contact {amara} has that email" in reply["error"]["message"]


def test_an_hours_transcript_is_read_to_its_end(preview):
    talk = "".join(f"[00:{n // 20:02}] Amara: {'and so on ' * 7}\n" for n in range(1200))
    assert len(shown(preview(f"{talk}Rita: {NOTES}"))) == 3


def test_the_command_edits_a_draft(cli, named):
    flags = ("--actor", RITA, "--time-zone", "UTC")
    ran = cli("wrap-up", "Amara", "Okafor", "--notes", f"{NOTES} Book a demo.", *flags)
    assert "amount: 48000 → 45000" in ran.stdout and "17:00, for Rita Alvarez" in ran.stdout
    draft_id = ran.stdout.partition("--confirm ")[2].split()[0]
    values = ("--set", "1=46k", "--set", "2=off", "--set", "task1=2031-03-05 9:30")

    ran = cli("wrap-up", "--edit", draft_id, *values, "--yes", *flags)

    assert "Changes made: 2 of 2" in ran.stdout
    assert (named(DEAL)["amount"], named(DEAL)["dealstage"]) == ("46000", "contractsent")
    assert named("Book a demo.")["hs_timestamp"] == "2031-03-05T09:30:00.000Z"


def test_a_new_number_is_read_in_the_contacts_own_country(send, preview):
    draft = preview("Her new mobile is 55 1234 9999.", phone="+525555550164")
    assert draft["changes"][0]["new"] == "+525512349999"
    draft = preview("Her new mobile is 07400 123456.")
    assert draft["changes"][0]["new"] == "+447400123456"
    edited = send(edit=draft["id"], edits={"changes": {"1": {"new": "212 555 0100"}}})
    assert edited["output"]["draft"]["changes"][0]["new"] == "+12125550100"


def test_no_is_never_taken_for_yes(send, preview):
    draft = preview("Do not call again.")
    assert (
        "on or off"
        in send(edit=draft["id"], edits={"changes": {"1": {"new": "no"}}})["error"]["message"]
    )
    assert edits_of(draft, ["1=No"]) == {"changes": {"1": {"apply": False}}}


@pytest.mark.parametrize("when", ["2027-01-05 2pm", "1/8/2027", "9:30pm", "Friday", "Jan 8"])
def test_a_time_that_cannot_be_read_does_not_become_the_subject(preview, when):
    draft = preview("Send prices.")
    with pytest.raises(MorpheusError, match="2027-03-05 14:00"):
        edits_of(draft, [f"task1={when}"])
    assert edits_of(draft, ["task1=Friday's invoice"])["tasks"][0]["subject"] == "Friday's invoice"


def test_a_task_in_the_past_is_pointed_out(send, preview):
    tasks = [{"subject": "Call", "due": "2020-01-05"}]
    (warning,) = send(edit=preview()["id"], edits={"tasks": tasks})["warnings"]
    assert "due before the call" in warning["message"]


def test_an_amount_in_another_currency_is_not_written(send, preview):
    reply = send(phone=AMARA, notes="It is now €20,000.")
    assert not reply["output"]["draft"]["changes"] and "in GBP" in reply["warnings"][0]["message"]
    draft = preview("It is now £20,000.")
    assert draft["changes"][0]["currency"] == "GBP"
    assert not send(edit=draft["id"], edits={"changes": {"1": {"new": "$46500"}}})["ok"]


def test_a_quote_is_whole_words_that_agree_with_its_date(send, standins, named):
    deal = named(DEAL)["hs_object_id"]
    changes = [
        {"kind": "do_not_call", "quote": "hat"},
        {"kind": "do_not_call", "quote": "a"},
        {"kind": "deal_close_date", "record_id": deal, "value": "2031-09-09", "quote": "5 March"},
    ]
    standins["model"].script(ToolCall("CallSummary", SAID | {"changes": changes}))
    assert not send(phone=AMARA, notes="A chat. Closes 5 March.")["output"]["draft"]["changes"]


def test_a_deal_that_was_closed_since_is_left_alone(send, preview, named):
    draft = preview("45k")
    named(DEAL).update(dealstage="closedwon", hs_is_closed="true")
    assert (results(send(confirm=draft["id"])), named(DEAL)["amount"]) == (
        ["changed_since"],
        "48000",
    )


def test_a_colleagues_task_is_shown_as_theirs(preview, named):
    named(TASK)["hubspot_owner_id"] = "999"
    assert preview("That task is done.")["changes"][0]["record"] == f"{TASK} (a colleague's)"


def test_a_new_contact_whose_email_was_taken_since_is_that_contact(send, preview, rest, amara):
    new = {"name": "Vic Hale", "email": "vic@x.example"}
    draft = preview("Spoke.", phone="+1 212 555 0199", new_contact=new)
    rest.crm.objects["contacts"][amara]["email"] = "vic@x.example"
    (call,) = send(confirm=draft["id"])["output"]["record_ids"]
    assert rest.crm.links[call, "contacts"] == [amara]


def test_a_key_that_may_not_link_the_call_still_logs_it(send, preview, rest):
    rest.fail("403", operation="create")
    output = send(confirm=preview("Spoke.")["id"])["output"]
    assert (len(output["record_ids"]), output["draft"]["links"]) == (1, [])


def test_a_brief_does_not_show_our_reference(send, preview, invoke):
    send(confirm=preview("Spoke about tiles.")["id"])
    brief = invoke({"workflow": "dialler", "input": {"phone": AMARA}})["output"]["brief"]
    assert brief["activity"][0]["text"] == "Spoke about tiles."


def test_a_wrap_ups_notes_reach_no_conversation(rest, invoke, standins):
    session, caller = "s" * 40, {"actor_id": RITA, "persona": "dialler"}
    notes = {"phone": AMARA, "notes": "I quoted the zebra price."}
    assert invoke({"workflow": "wrap_up", "input": notes} | caller, session)["ok"]
    assert invoke({"prompt": "Which price?"} | caller, session)["ok"]
    assert ["zebra" in json.dumps(each) for each in standins["model"].requests] == [True, False]
