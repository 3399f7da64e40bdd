import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentcore.dialler.crm.labels import OUTCOMES
from agentcore.dialler.wrap_up import call_log
from morpheus_llm.aws.stored_text import StoredText
from morpheus_llm.errors import MorpheusError
from morpheus_local.standins.bedrock.replies import ToolCall
from tests.waiting import eventually

AMARA = "+44 20 7946 0958"
NOTES = "Agreed on price. Send the contract on Friday. Book a demo next week."


@pytest.fixture
def send(aws, rest, invoke):
    def send(actor="rep-17", tenant="acme", **input):
        return invoke(
            {"workflow": "wrap_up", "input": input, "actor_id": actor, "tenant_id": tenant}
        )

    return send


@pytest.fixture
def draft_id(send):
    return send(phone=AMARA, notes=NOTES)["output"]["draft"]["id"]


def written(rest):
    return [kind for kind, _, _ in rest.crm.writes]


def test_notes_with_an_outcome_are_drafted_as_typed_with_no_model(send, standins):
    call = send(phone=AMARA, notes=NOTES, outcome="busy")["output"]["draft"]["call"]
    assert (call["summary"], call["outcome"], call["tasks"]) == (NOTES, "busy", [])
    assert not standins["model"].requests
    assert "8,000" in send(phone=AMARA, notes="x" * 8001, outcome="busy")["error"]["message"]


def test_confirming_writes_exactly_the_preview(send, standins, rest, amara):
    call = {
        "title": "Pricing",
        "summary": "Wants <b>10%</b> off & returns.\nCall back.",
        "outcome": "left_voicemail",
        "tasks": [{"subject": "Send the contract", "due": "2027-03-05"}],
    }
    standins["model"].script(ToolCall("CallSummary", call))
    preview = send(phone=AMARA, notes=NOTES, called_at="2027-03-01T22:30:00-08:00")["output"]
    call["tasks"][0]["due_at"] = "2027-03-05T17:00:00-08:00"
    assert (preview["status"], preview["draft"]["call"], written(rest)) == ("preview", call, [])
    assert "Monday 2027-03-01" in str(standins["model"].requests[0])

    logged = send(confirm=(draft_id := preview["draft"]["id"]))["output"]

    assert (logged["status"], logged["draft"]) == ("logged", preview["draft"])
    (_, call_id, call_properties), (_, task_id, task_properties) = rest.crm.writes
    assert logged["record_ids"] == [call_id, task_id]
    assert call_properties == {
        "hs_timestamp": "2027-03-02T06:30:00.000Z",
        "hs_call_title": "Pricing",
        "hs_call_body": "Wants &lt;b&gt;10%&lt;/b&gt; off &amp; returns.<br>Call back."
        f"<br><br>(Morpheus {draft_id})",
        "hs_call_status": "COMPLETED",
        "hs_call_disposition": OUTCOMES["left_voicemail"],
    }
    assert task_properties["hs_task_subject"] == "Send the contract"
    assert task_properties["hs_timestamp"] == "2027-03-06T01:00:00.000Z"
    assert task_properties["hubspot_owner_id"] == "17"
    assert rest.crm.links[call_id, "contacts"] == rest.crm.links[task_id, "contacts"] == [amara]
    assert len(standins["model"].requests) == 1


def test_confirming_again_writes_nothing_more(send, draft_id, rest, standins):
    assert send(confirm=draft_id)["output"] == send(confirm=draft_id)["output"]
    assert written(rest) == ["calls", "tasks", "tasks"]
    assert len(standins["model"].requests) == 1


def test_equal_notes_are_two_calls_and_neither_preview_destroys_the_other(send, rest):
    ids = [send(phone=AMARA, notes="No answer.")["output"]["draft"]["id"] for _ in range(2)]
    assert [send(confirm=each)["output"]["status"] for each in ids] == ["logged"] * 2
    assert written(rest) == ["calls", "calls"]


def test_a_corrected_offset_is_used(send):
    drafts = [send(phone=AMARA, notes=NOTES, utc_offset_minutes=m) for m in (0, -480)]
    due = [each["output"]["draft"]["call"]["tasks"][0]["due_at"] for each in drafts]
    assert due[0].endswith("17:00:00Z") and due[1].endswith("17:00:00-08:00")


@pytest.mark.parametrize("same", [{"call_id": "c-1"}, {"called_at": "2027-03-01T10:00:00Z"}])
def test_drafts_of_one_call_are_logged_once(send, rest, same):
    def preview():
        return send(phone=AMARA, notes="Busy.", **same)["output"]

    first, second = preview(), preview()
    logged = send(confirm=second["draft"]["id"])["output"]
    again = logged | {"status": "already_logged"}
    assert send(confirm=first["draft"]["id"])["output"] == preview() == again
    assert written(rest) == ["calls"]


def test_a_call_id_belongs_to_one_contact(send):
    send(confirm=send(phone=AMARA, notes="Busy.", call_id="1")["output"]["draft"]["id"])
    assert "another contact" in send(query="Mei", notes="Busy.", call_id="1")["error"]["message"]


def test_a_call_id_cannot_swallow_another_contacts_call(send, rest):
    new = {"phone": "212 555 0100", "new_contact": {"name": "Noor"}}
    first, second = (send(query=q, notes="Busy.", call_id="1") for q in ("Amara", "Mei"))
    send(confirm=first["output"]["draft"]["id"])
    for reply in (
        send(confirm=second["output"]["draft"]["id"]),
        send(**new, notes="Busy.", call_id="1"),
    ):
        assert "another contact" in reply["error"]["message"]


def test_a_call_that_changed_the_number_is_still_logged_once(send, rest, amara):
    call = {"contact_id": amara, "notes": "Wrong number.", "called_at": "2027-03-01T10:00:00Z"}
    send(confirm=send(**call)["output"]["draft"]["id"])
    assert send(**call)["output"]["status"] == "already_logged"
    assert written(rest) == ["calls", "contacts"]


def test_a_call_that_created_its_contact_is_still_logged_once(send, rest):
    rest.index_seconds = 0
    call = {"phone": "212 555 0100", "notes": "Hello.", "called_at": "2027-03-01T10:00:00Z"}
    call["new_contact"] = {"name": "Noor"}
    send(confirm=send(**call)["output"]["draft"]["id"])
    assert send(**call)["output"]["status"] == "already_logged"


def test_a_half_written_draft_is_pointed_out_and_swallows_no_later_call(send, draft_id, rest):
    rest.fail("400", operation="create", after=1)
    assert "1 of 3 records" in send(confirm=draft_id)["error"]["message"]

    later = send(phone=AMARA, notes=NOTES)["output"]

    assert later["unfinished"]["id"] == draft_id
    assert send(confirm=later["draft"]["id"])["ok"] and send(confirm=draft_id)["ok"]
    assert sorted(written(rest)) == ["calls"] * 2 + ["tasks"] * 4


@pytest.mark.parametrize(("fault", "after"), [("cut", 0), ("malformed", 2), ("403", 1)])
def test_a_retry_at_once_finishes_after_a_lost_reply_or_a_refusal(
    send, draft_id, rest, fault, after
):
    rest.fail(fault, operation="create", after=after)
    assert draft_id in send(confirm=draft_id)["error"]["message"]
    assert send(confirm=draft_id)["output"]["record_ids"] == [
        each for _, each, _ in rest.crm.writes
    ]
    assert written(rest) == ["calls", "tasks", "tasks"]


def test_a_lost_record_is_found_among_many(send, draft_id, rest, amara):
    for _ in range(230):
        rest.crm.add("calls", {"hs_call_body": "Earlier"}, [amara])
    rest.fail("cut", operation="create")
    assert not send(confirm=draft_id)["ok"]
    assert send(confirm=draft_id)["ok"]
    assert written(rest) == ["calls", "tasks", "tasks"]


def test_a_write_that_may_still_arrive_is_waited_for(send, draft_id, rest, monkeypatch):
    rest.fail("down", operation="create")
    send(confirm=draft_id)
    assert "may still reach HubSpot" in send(confirm=draft_id)["error"]["message"]
    monkeypatch.setattr(call_log, "WRITE_LAG_SECONDS", 0)
    rest.fail("500", operation="links")
    assert not send(confirm=draft_id)["ok"]  # could not look is not "not there"
    assert rest.counts["create"] == 1
    assert send(confirm=draft_id)["ok"]
    assert written(rest) == ["calls", "tasks", "tasks"]


@pytest.mark.parametrize("saved", [False, True])
def test_a_crash_at_any_save_is_mended_by_a_retry(send, rest, monkeypatch, saved):
    swap, crashes = StoredText.swap, []

    def crashing(*args):
        if not (crashes and crashes.pop(0)):
            return swap(*args)
        if saved:
            swap(*args)
        raise MorpheusError("internal", "Killed.")

    monkeypatch.setattr(StoredText, "swap", crashing)
    monkeypatch.setattr(call_log, "WRITE_LAG_SECONDS", 0)
    for survived in range(5):  # the confirmation, then before and after each of the two writes
        draft = send(phone=AMARA, notes=f"Send quote {survived}.")["output"]["draft"]
        crashes[:] = [False] * survived + [True]
        assert not send(confirm=draft["id"])["ok"]
        assert send(confirm=draft["id"])["ok"]
    assert written(rest) == ["calls", "tasks"] * 5


def test_confirmations_at_the_same_time_write_once(send, draft_id, rest):
    rest.delay = 0.02
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: send(confirm=draft_id), range(4)))
    assert written(rest) == ["calls", "tasks", "tasks"]
    for reply in replies:
        assert reply["output"]["status"] == "logged"
        assert reply["output"]["record_ids"] == [each for _, each, _ in rest.crm.writes]


def test_a_call_that_is_previewed_again_edited_and_confirmed_at_once_is_logged_once(send, rest):
    call = {"phone": AMARA, "call_id": "call-1"}
    stale, latest = (send(**call, notes=n)["output"]["draft"]["id"] for n in ("No answer.", NOTES))
    assert not send(edit=latest, edits={"title": "Edited"})["output"]["confirmed"]
    rest.delay = 0.05
    with ThreadPoolExecutor(3) as pool:
        first = [pool.submit(send, confirm=latest) for _ in range(2)]
        eventually(lambda: rest.counts["create"])
        late = send(confirm=stale)["output"]  # from a tab that was left open
    assert [each.result()["output"]["status"] for each in first] == ["logged", "logged"]
    again = send(**call, notes="Other notes.")["output"]
    for output in (late, again):
        assert (output["status"], output["confirmed"]) == ("already_logged", True)
        assert output["draft"]["call"]["title"] == "Edited"
    assert written(rest) == ["calls", "tasks", "tasks"]


def test_nobody_else_can_confirm_a_draft(send, draft_id, rest):
    for other in ({"actor": "rep-18"}, {"tenant": "globex"}, {"actor": None}):
        assert send(confirm=draft_id, **other)["error"]["code"] == "invalid_input"
    assert not written(rest)


def test_no_draft_without_one_contact(send, standins):
    assert send(phone="415 555 0132", notes=NOTES)["output"]["status"] == "ambiguous"
    assert send(phone="415 555 0199", notes=NOTES)["output"]["status"] == "not_found"
    assert not standins["model"].requests


def test_bad_input_reaches_nothing(send, rest):
    for bad in [
        {"phone": AMARA},
        {"notes": NOTES},
        {"phone": AMARA, "notes": " "},
        {"phone": AMARA, "notes": "x" * 150_001},
        {"phone": AMARA, "notes": NOTES, "confirm": True},
        {"phone": AMARA, "notes": NOTES, "called_at": "0001-01-01T00:00:00+05:00"},
        {"edit": "0123456789abcdef"},
        {"query": "Noor", "notes": NOTES, "new_contact": {"name": "Noor"}},
        {"notes": "Changed since", "confirm": "0123456789abcdef-012345"},
    ]:
        assert send(**bad)["error"]["code"] == "invalid_input"
    assert "no such draft" in send(confirm="a-typo")["error"]["message"]
    assert not rest.calls


def test_the_command_only_previews_piped_notes_and_says_how_to_log_them(cli, rest):
    ran = cli("wrap-up", AMARA, input=NOTES)
    assert "Send the contract on Friday." in ran.stdout
    assert (ran.code, written(rest)) == (0, [])

    command = re.search(r"morpheus (wrap-up --confirm .*)", ran.stdout)[1]
    assert "Logged the call and 2 tasks" in cli(*command.split()).stdout


def test_running_the_command_twice_with_a_call_id_logs_once(cli, rest):
    command = ("wrap-up", AMARA, "--notes", NOTES, "--yes", "--call-id", "1")
    assert cli(*command, "--json").json["output"]["status"] == "logged"
    assert "already logged" in cli(*command).stdout
    assert written(rest) == ["calls", "tasks", "tasks"]


def test_running_a_failed_command_again_asks_which_call_it_is(cli, rest):
    command = ("wrap-up", AMARA, "--notes", NOTES, "--yes")
    rest.fail("cut", operation="create")
    finish = re.search(r"morpheus (wrap-up --confirm .*)", cli(*command).stderr)[1]

    again = cli(*command)

    assert (again.code, f"same call, run `morpheus {finish}`" in again.stderr) == (1, True)
    assert cli(*finish.split()).code == 0
    assert written(rest) == ["calls", "tasks", "tasks"]


def test_the_command_fails_if_the_notes_found_no_one_contact(cli):
    ran = cli("wrap-up", "415 555 0132", "--notes", NOTES, "--yes")
    assert (ran.code, "--contact" in ran.stdout) == (1, True)
