"""The smoke test's verdicts, on the real runtime in this process."""

from datetime import date
from enum import Enum
from types import SimpleNamespace
from typing import Literal
from unittest import mock

import pytest
from pydantic import BaseModel, Field, model_validator
from strands import tool

from agentcore.tools import PERSONA_TOOL_FACTORIES
from agentcore.workflows import WORKFLOWS
from agentcore.workflows.base import BaseWorkflow
from morpheus_cdk.stages import load_stage
from morpheus_cli.operations import smoke
from morpheus_cli.operations.smoke_plan import load_plan, made_up_input, make_plan
from morpheus_llm.aws import clients
from morpheus_llm.errors import MorpheusError
from morpheus_llm.settings import id_variable
from morpheus_local.standins.bedrock.replies import ToolCall

OLD_REFUSAL = {
    "ok": False,
    "error": {"code": "invalid_input", "message": "trial: Extra inputs are not permitted."},
}


class Name(BaseModel):
    name: str


class Code(BaseModel):
    code: str = Field(pattern=r"^[A-Z]{3}-\d+$")


def workflow(model=Name, raises=None, declared=True):
    class Theirs(BaseWorkflow):
        input_model = model
        smoke_test = declared

        async def run(self, input):
            if raises:
                raise raises
            return input

    return Theirs


@pytest.fixture
def check(invoke, monkeypatch):
    """Runs the smoke test with one more workflow. `live` gives that endpoint's replies."""

    def check(theirs=None, live=None, candidate=invoke, is_new=True, only=None, **settings):
        if theirs:
            monkeypatch.setitem(WORKFLOWS, "theirs", theirs)
        plan = make_plan()
        if theirs or only:  # which is quicker
            plan.workflows = {k: plan.workflows[k] for k in ("chat", "theirs") if k in WORKFLOWS}
            plan.workflows["chat"].personas = only or []
        if theirs:
            del plan.workflows["theirs"].personas[1:]

        def call(payload, endpoint):
            check.sent.append(payload)
            return {"candidate": candidate, "live": live}[endpoint](payload)

        target = SimpleNamespace(
            settings=load_stage("dev", settings), invoke=call, outputs_ending=lambda _: {}
        )
        monkeypatch.setattr(smoke, "load_plan", lambda *_: plan)
        made = smoke.SmokeTest(target, "candidate", plan if is_new else None, bool(live))
        made.run({})
        return made

    check.sent = []
    return check


def test_it_reaches_every_persona_and_workflow_and_writes_nothing(check, standins, aws):
    standins["hubspot"].load_samples()
    check(**{"smoke.actor": "rita@morpheus.example"})
    personas = {each["persona"] for each in check.sent if each["workflow"] == "chat"}
    assert personas == {"sales_rep", "dialler", "researcher", "research"}
    assert {each["workflow"] for each in check.sent} == set(WORKFLOWS) - {
        name for name, each in WORKFLOWS.items() if each.smoke_test is False
    }
    assert all(each["trial"] for each in check.sent)
    changes = [call.path for call in standins["hubspot"].calls if call.method != "GET"]
    assert all(path.endswith(("/search", "/read", "/token", "/")) for path in changes), changes
    items = clients().dynamodb.scan(TableName=aws.table_name)["Items"]
    # HubSpot's rate and token are shared, and a trial can be explained like any request.
    assert {item["pk"]["S"].partition("#")[0] for item in items} <= {"pace", "lock", "request"}


def test_a_workflow_that_always_raises_fails_even_if_live_does_too(check, invoke):
    with pytest.raises(MorpheusError, match=r'workflow theirs.*"name".*smoke\.inputs\.theirs'):
        check(workflow(raises=KeyError()), live=invoke)


def test_an_input_that_cannot_be_made_is_named_and_can_be_given(check, capsys):
    check(workflow(Code, KeyError()))
    assert "To run it, set smoke.inputs.theirs" in capsys.readouterr().err
    with pytest.raises(MorpheusError, match="workflow theirs: The request failed"):
        check(workflow(Code, KeyError()), **{"smoke.inputs.theirs": '{"code": "ABC-1"}'})
    with pytest.raises(MorpheusError, match=r"input\.code.*was smoke\.inputs\.theirs"):
        check(workflow(Code), **{"smoke.inputs.theirs": '{"code": "wrong"}'})


def test_a_repeat_fails_only_for_a_new_fault(check, monkeypatch):
    passed = check(workflow(raises=MorpheusError("not_configured", "No key.")))
    passed.repeat({})
    monkeypatch.setitem(WORKFLOWS, "theirs", workflow(raises=MorpheusError("forbidden", "Denied.")))
    with pytest.raises(MorpheusError, match="workflow theirs: Denied"):
        passed.repeat({})


def test_a_skipped_workflow_is_not_called(check):
    check(workflow(raises=KeyError()), **{"smoke.skip": "theirs"})
    check(workflow(Code, KeyError(), declared=False))
    assert check.sent == []


def test_a_class_can_give_its_input_and_refuse_it_without_a_warning(check, capsys):
    unknown = MorpheusError("invalid_input", "There is no such order.")
    check(workflow(Code, unknown, declared={"code": "ABC-1"}))
    assert [each["input"] for each in check.sent] == [{"code": "ABC-1"}]
    assert capsys.readouterr().err == ""


def test_one_that_might_write_is_named_and_is_run_only_with_a_given_input(check, capsys):
    unknown = workflow(raises=KeyError(), declared=None)
    (made := check(unknown)).repeat({})
    assert made.not_run == {"theirs"}
    told = " ".join(capsys.readouterr().err.split())
    assert "workflow theirs was not run, because" in told and "`smoke_test = True`" in told
    with pytest.raises(MorpheusError, match="workflow theirs: The request failed"):
        check(unknown, **{"smoke.inputs.theirs": '{"name": "Acme"}'})


def test_live_is_not_run_on_the_word_of_a_newer_class(check, invoke, monkeypatch):
    sent = []

    class Older(workflow()):  # whose `smoke_test` it does not inherit
        async def run(self, input):
            sent.append(input)

    def live(payload):
        monkeypatch.setitem(WORKFLOWS, "theirs", Older)
        return invoke(payload)

    check(workflow(raises=MorpheusError("not_configured", "No key.")), live=live)
    assert len(check.sent) == 2 and sent == []


def test_a_misspelt_workflow_is_refused(configure):
    with pytest.raises(MorpheusError, match="Did you mean wrap_up"):
        smoke.check_settings(load_stage("dev", {"smoke.skip": "wrapup"}), make_plan())


@pytest.mark.parametrize(
    ("code", "on_live", "passes"),
    [
        ("unavailable", None, False),
        ("unavailable", "unavailable", True),  # an outage must not block every deploy
        ("unavailable", "ok", False),
        ("unavailable", "invalid_input", False),  # `live` does not have the workflow
        ("not_configured", None, True),  # a first deploy has no secrets
        ("not_configured", "ok", False),
    ],
)
def test_a_workflows_own_error_is_compared_with_live(check, code, on_live, passes):
    reply = {"ok": on_live == "ok", "error": {"code": on_live, "message": "No."}}
    try:
        check(workflow(raises=MorpheusError(code, "No.")), live=on_live and (lambda _: reply))
    except MorpheusError:
        assert not passes
    else:
        assert passes


def test_a_rollback_is_stopped_neither_by_an_outage_nor_by_a_newer_workflow(check, invoke, capsys):
    check(workflow(raises=MorpheusError("unavailable", "Down.")), live=invoke, is_new=False)
    unknown = MorpheusError("invalid_input", "workflow: use one of chat.")
    check(workflow(raises=unknown), live=lambda _: {"ok": True}, is_new=False)
    outage, absent = capsys.readouterr().err.splitlines()
    assert "not tested to its end" in outage and "is not in this version" in absent


def test_a_model_that_cannot_be_called_fails_even_if_live_does_too(check, invoke, standins):
    standins["model"].fail("401", times=10)
    with pytest.raises(MorpheusError, match="persona researcher"):
        check(live=invoke, only=["researcher"])


def test_a_first_deploy_passes_before_any_secret_is_set(check, aws, monkeypatch, capsys):
    for name in aws.secret_ids:
        empty = clients().secretsmanager.create_secret(Name=f"{name}-empty")["ARN"]
        monkeypatch.setenv(id_variable(name), empty)
    check()
    assert "morpheus secrets set tavily" in capsys.readouterr().err


def test_a_persona_whose_tool_cannot_be_built_fails(check, monkeypatch):
    def make_broken_tool(ctx, config):
        raise KeyError

    monkeypatch.setitem(PERSONA_TOOL_FACTORIES, "researcher", [make_broken_tool])
    with pytest.raises(MorpheusError, match="persona researcher"):
        check(only=["researcher"])


def test_a_version_from_before_trials_gets_only_chats_and_as_nobody_real(check, invoke):
    def released(payload):
        return OLD_REFUSAL if "trial" in payload else invoke(payload)

    old = {"candidate": released, "is_new": False, "smoke.actor": "rita@morpheus.example"}
    check(workflow(raises=KeyError()), only=["dialler", "added_since"], **old)
    real = {(each["workflow"], each["actor_id"]) for each in check.sent if "trial" not in each}
    assert real == {("chat", "morpheus-smoke-test")}


def test_a_persona_that_may_not_chat_is_reached_through_its_workflows():
    personas = {"chat": ["rep", "coach"], "quote": ["rep", "coach", "clerk"]}
    plan = smoke.Plan(workflows={k: {"personas": v, "input": {}} for k, v in personas.items()})
    probes = smoke.SmokeTest(SimpleNamespace(settings=load_stage("dev")), "candidate")._probes(plan)
    quoting = {p.name: p.payload["persona"] for p in probes if not p.is_chat}
    assert quoting == {"The workflow quote": "rep", "The workflow quote as clerk": "clerk"}


@pytest.mark.parametrize(("version", "qualifier"), [("7", "7"), ("newest", "$LATEST")])
def test_a_lambda_is_started_at_its_version_and_fails_if_it_crashes(version, qualifier):
    crashing = mock.Mock(**{"invoke.return_value": {"FunctionError": "Unhandled"}})
    target = SimpleNamespace(
        settings=load_stage("dev"),
        aws=SimpleNamespace(lambda_=crashing),
        outputs_ending=lambda suffix: {"Scorer": "f"} if suffix == "FunctionName" else {},
    )
    plan = smoke.Plan(workflows={"chat": {"personas": [], "input": None}})
    with pytest.raises(MorpheusError, match="morpheus logs scorer"):
        smoke.SmokeTest(target, "candidate", plan).run({"Scorer": version})
    assert crashing.invoke.call_args.kwargs["Qualifier"] == qualifier


def test_inputs_are_made_for_nested_bounded_and_either_or_models():
    class Tree(BaseModel):
        children: list["Tree"] = []

    class Order(BaseModel):
        buyer: Name
        lines: list[Name] = Field(min_length=2)
        kind: Literal["new", "renewal"]
        size: Enum("Size", {"S": "s"})
        count: int = Field(gt=10)
        share: float = Field(ge=0, le=0.5)
        due: date
        country: str = Field(min_length=2, max_length=2)
        code: str = Field(pattern=r"^\d+$", examples=["12"])
        tree: Tree
        phone: str | None = None
        email: str | None = None

        @model_validator(mode="after")
        def _one_address(self):
            assert bool(self.phone) != bool(self.email)
            return self

    assert Order.model_validate(made_up_input(Order)).count == 11
    assert made_up_input(Code) is None


def test_the_plan_is_read_from_a_projects_extensions(tmp_path):
    (tmp_path / "acme.py").write_text(
        "from agentcore.workflows import WORKFLOWS\n"
        "print('noise')\n"
        "WORKFLOWS['ask'] = WORKFLOWS['research']\n"
    )
    plan = load_plan(load_stage("prod", {"extensions": "acme"}), tmp_path)
    assert plan.workflows["ask"].personas == ["sales_rep", "dialler"]
    assert plan.workflows["ask"].input == {"prompt": "Say hello in one word."}


@pytest.mark.parametrize(("inputs", "calls"), [({}, 0), ({"smoke.inputs.chat.prompt": "Mail"}, 1)])
def test_a_tool_is_offered_but_runs_only_for_an_input_that_the_stage_gave(
    check, standins, monkeypatch, inputs, calls
):
    sent = []

    @tool
    def mail() -> str:
        """Send a mail."""
        sent.append(1)
        return "Sent."

    monkeypatch.setitem(PERSONA_TOOL_FACTORIES, "dialler", [lambda ctx, config: mail])
    standins["model"].script(ToolCall("mail", {}), "Hello.")
    check(only=["dialler"], **inputs)
    assert len(sent) == calls
    assert "Send a mail." in str(standins["model"].requests[0])
