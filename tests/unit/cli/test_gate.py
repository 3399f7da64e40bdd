"""Promotion, rollback and what a stage keeps. tests/e2e has one pass with the real CDK CLI."""

import hashlib
import json
import signal
from types import SimpleNamespace
from unittest import mock

import pytest
from botocore.exceptions import EndpointConnectionError

from morpheus_cdk.release import ReleaseContents, parameter_name, short_ids
from morpheus_cli.client.target import Target
from morpheus_cli.operations import carry_over, deploy, gate, rollback, versions
from morpheus_cli.operations.live_before_deploy import LiveBeforeDeploy
from morpheus_cli.operations.smoke import SmokeTest
from morpheus_cli.operations.templates import Comparison
from morpheus_llm.errors import MorpheusError

DIGEST = "0123456789abcdef"
PARTS = {"Runtime": "Runtime", "Enrichment": "Scorer"}


class Stage(Target):
    """A stage whose version N calls the model mN, and has the scorer's version N0."""

    def __init__(self, history, newest=None, described_from=1):
        super().__init__("dev")
        self.check_account = lambda: None
        self.history, self.newest = [*history], newest or max(history)
        self.endpoints = {"candidate": self.newest} | ({"live": history[-1]} if history else {})
        chosen = history[-1] if history else "none"
        self.chosen = {"Runtime": str(chosen), "Scorer": f"{chosen}0" if history else "none"}
        self.deleted = set()
        self.granted = [f"m{version}" for version in range(1, self.newest + 1)]
        self.statuses, self.failing = dict.fromkeys(PARTS, "UPDATE_COMPLETE"), None

        def runtime(agentRuntimeId, agentRuntimeVersion):
            if int(agentRuntimeVersion) in self.deleted:
                raise KeyError(agentRuntimeVersion)
            contents = ReleaseContents(
                models=short_ids([f"m{agentRuntimeVersion}"]),
                lambdas={"Scorer": f"code{agentRuntimeVersion}"},
            )
            described = int(agentRuntimeVersion) >= described_from
            return {"description": contents.model_dump_json()} if described else {}

        def pages(found):
            paginator = mock.Mock(**{"paginate.return_value.search": lambda _: found()})
            return SimpleNamespace(get_paginator=lambda _: paginator)

        self.aws = SimpleNamespace(
            agentcore_control=SimpleNamespace(
                exceptions=SimpleNamespace(ResourceNotFoundException=KeyError),
                get_agent_runtime=runtime,
                get_agent_runtime_endpoint=lambda agentRuntimeId, endpointName: {
                    "liveVersion": str(self.endpoints[endpointName]),
                    "status": "READY",
                },
                update_agent_runtime_endpoint=lambda **call: self.endpoints.update(
                    {call["endpointName"]: int(call["agentRuntimeVersion"])}
                ),
            ),
            ssm=pages(
                lambda: [{"Version": n, "Value": str(v)} for n, v in enumerate(self.history)]
            ),
            lambda_=pages(
                lambda: [
                    {"Version": "$LATEST", "Description": f"code{self.newest}"},
                    *({"Version": f"{n}0", "Description": f"code{n} table"} for n in range(1, 20)),
                ]
            ),
            cloudformation=SimpleNamespace(update_stack=self.update_stack),
        )

    def _describe(self, stack):
        outputs = {
            "State": {"TableName": "table"},
            "Runtime": {
                "RuntimeId": "id",
                "RuntimeVersion": str(self.newest),
                "RuntimeModels": ",".join(self.granted),
            },
            "Enrichment": {
                "ScorerFunctionName": "scorer",
                "ScorerVersion": f"{self.newest}0",
                "ScorerModels": "",
            },
        }[stack]
        part = PARTS.get(stack, "Runtime")
        return {
            "StackName": stack,
            "StackStatus": self.statuses.get(stack),
            "Outputs": [{"OutputKey": k, "OutputValue": v} for k, v in outputs.items()],
            "Parameters": [
                {"ParameterKey": parameter_name(part, DIGEST), "ParameterValue": self.chosen[part]}
            ],
        }

    def update_stack(self, StackName, Parameters, **_):
        if StackName == self.failing:
            self.statuses[StackName] = "UPDATE_ROLLBACK_COMPLETE"
            return
        value = self.chosen[PARTS[StackName]] = Parameters[0]["ParameterValue"]
        if StackName == "Runtime":
            self.endpoints["live"] = self.newest if value == "newest" else int(value)
            self.history.append(self.endpoints["live"])

    @property
    def serving(self):
        self.refresh()
        return versions.live_versions(self)


@pytest.fixture
def smoke(monkeypatch):
    """The smoke test's `run`, which passes until it is given a side effect."""
    monkeypatch.setattr("morpheus_cli.operations.smoke.SmokeTest.run", run := mock.Mock())
    return run


@pytest.fixture
def cases(monkeypatch):
    monkeypatch.setattr(gate, "check_candidate", check := mock.Mock())
    return check


def through_the_gate(stage):
    serving = versions.live_version(stage)
    tested = gate.try_candidate(stage, SmokeTest(stage, "candidate"), serving)
    new = {"Parameters": {parameter_name(part, DIGEST): {} for part in PARTS.values()}}
    gate.promote(stage, tested, {"Stack": new}, serving)


@pytest.mark.parametrize("history", [[], [1]], ids=["first deploy", "later deploy"])
def test_a_candidate_that_passes_goes_live_with_its_lambdas(smoke, cases, history):
    stage = Stage(history, newest=2)
    stage.endpoints["candidate"] = 1  # where a rollback left it
    through_the_gate(stage)
    assert stage.serving == {"Runtime": "2", "Scorer": "20"}
    assert set(stage.chosen.values()) == {"newest"}  # so that plain `cdk deploy` moves on
    assert smoke.call_args.args == (stage.serving,)
    assert cases.call_args.kwargs == {"baseline": bool(history)}


@pytest.mark.parametrize("raised", [MorpheusError("no_answer", "Worse."), KeyboardInterrupt()])
@pytest.mark.parametrize("step", ["smoke", "cases"])
@pytest.mark.parametrize("history", [[], [1]], ids=["first deploy", "later deploy"])
def test_a_failure_or_an_interruption_leaves_live_alone(smoke, cases, history, step, raised):
    stage = Stage(history, newest=2)
    was = stage.serving
    {"smoke": smoke, "cases": cases}[step].side_effect = raised
    with pytest.raises(type(raised)):
        through_the_gate(stage)
    assert stage.serving == was == ({"Runtime": "1", "Scorer": "10"} if history else {})


def test_a_version_that_another_deploy_put_there_is_not_promoted(smoke, cases):
    stage = Stage([1], newest=2)
    cases.side_effect = lambda *_, **__: setattr(stage, "newest", 3)
    with pytest.raises(MorpheusError, match="another deploy"):
        through_the_gate(stage)
    assert stage.serving["Runtime"] == "1"


def test_a_rollback_with_no_smoke_test_stands_too(smoke, cases):
    stage = Stage([1, 2], newest=3)
    cases.side_effect = lambda *_, **__: rollback.roll_back(stage, 1, smoke=False)
    with pytest.raises(MorpheusError, match="a rollback"):
        through_the_gate(stage)
    assert stage.serving == {"Runtime": "1", "Scorer": "10"}


def test_the_lambdas_go_back_if_the_runtime_cannot_move(smoke, cases):
    stage = Stage([1], newest=2)
    stage.failing = "Runtime"
    with pytest.raises(MorpheusError, match="UPDATE_ROLLBACK_COMPLETE"):
        through_the_gate(stage)
    assert stage.serving == {"Runtime": "1", "Scorer": "10"}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_between_the_two_updates_waits_for_the_second(stop):
    stage = Stage([1], newest=2)

    def update_and_stop(**call):
        stage.update_stack(**call)
        signal.raise_signal(stop)

    stage.aws.cloudformation.update_stack = update_and_stop
    before = signal.signal(stop, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            versions.make_live(stage, versions.newest_versions(stage))
    finally:
        signal.signal(stop, before)
    assert stage.serving == {"Runtime": "2", "Scorer": "20"}


def test_the_lambdas_go_back_if_the_second_update_cannot_be_sent():
    stage = Stage([1], newest=2)

    def update(**call):
        if call["StackName"] == "Runtime":
            raise EndpointConnectionError(endpoint_url="")
        stage.update_stack(**call)

    stage.aws.cloudformation.update_stack = update
    with pytest.raises(MorpheusError, match="did not move"):
        versions.make_live(stage, versions.newest_versions(stage))
    assert stage.serving == {"Runtime": "1", "Scorer": "10"}


@pytest.mark.parametrize(("history", "scorer"), [([1], "newest"), ([1, 2], "10")])
def test_a_lambda_that_moved_alone_is_noticed_and_put_back(history, scorer):
    stage = Stage(history, newest=2)
    together = stage.serving
    assert versions.stray_lambdas(stage) == {}
    stage.chosen["Scorer"] = scorer
    assert stage.serving != together
    assert versions.stray_lambdas(stage) == {"Scorer": together["Scorer"]}
    assert LiveBeforeDeploy.read(stage).versions == together


def deploy_candidate(stage, monkeypatch, cdk, state=({}, {})):
    monkeypatch.setattr(deploy, "_cdk", lambda _, *args: cdk(args))
    deployed, new = ({"Morpheus-dev-State": template} for template in state)
    new["Morpheus-dev-Runtime"] = {"Parameters": {parameter_name("Runtime", DIGEST): {}}}
    return deploy._deploy_candidate(stage, Comparison(None, deployed, new, {}, set()), "assembly")


@pytest.mark.parametrize("status", ["UPDATE_IN_PROGRESS", "UPDATE_COMPLETE"])
def test_a_deploy_that_fails_on_someones_rollback_leaves_it_alone(monkeypatch, status):
    stage = Stage([1, 2])

    def cdk(args):
        rollback.roll_back(stage, 1, False)
        stage.statuses["Runtime"] = status
        raise MorpheusError("unavailable", "Busy.")

    with pytest.raises(MorpheusError, match="Busy"):
        deploy_candidate(stage, monkeypatch, cdk)
    assert stage.serving == {"Runtime": "1", "Scorer": "10"}


def test_a_deploy_that_fails_keeps_a_move_that_was_made_by_hand(monkeypatch):
    stage = Stage([1, 2])
    stage.endpoints["live"] = 1

    def cdk(args):
        stage.endpoints["live"] = 2  # as the stack's rollback does
        stage.history += [1, 2]
        raise MorpheusError("unavailable", "Failed.")

    with pytest.raises(MorpheusError, match="Failed"):
        deploy_candidate(stage, monkeypatch, cdk)
    assert stage.serving["Runtime"] == "1"


def test_a_rollback_during_the_state_stacks_update_is_where_callers_stay(monkeypatch):
    stage, calls = Stage([1, 2]), []

    def cdk(args):
        calls.append(args)
        if "Morpheus-dev-State" in args:
            rollback.roll_back(stage, 1, False)

    assert deploy_candidate(stage, monkeypatch, cdk, state=({}, {"Resources": {}})) == "1"
    assert calls[-1][-1].endswith(f"{DIGEST}=1")


def test_a_rollback_that_the_deploy_undid_is_made_again(monkeypatch):
    stage = Stage([1, 2], newest=3)

    def cdk(args):
        rollback.roll_back(stage, 1, False)
        for stack, pinned in (("Runtime", "2"), ("Enrichment", "20")):
            stage.update_stack(stack, [{"ParameterValue": pinned}])

    with pytest.raises(MorpheusError, match="Someone made version 1 live"):
        deploy_candidate(stage, monkeypatch, cdk)
    assert stage.serving == {"Runtime": "1", "Scorer": "10"}


def test_nothing_moves_while_a_stack_is_busy(smoke):
    stage = Stage([1, 2])
    stage.statuses["Runtime"] = "UPDATE_IN_PROGRESS"
    with pytest.raises(MorpheusError, match="Nothing moved"):
        rollback.roll_back(stage, None, True)
    assert stage.serving == {"Runtime": "2", "Scorer": "20"}


@pytest.mark.parametrize(
    ("history", "expected"), [([], "none none"), ([1, 2, 1], "1 10")], ids=["first", "rolled back"]
)
def test_the_stacks_are_deployed_with_callers_where_they_are(history, expected):
    stage = Stage(history, newest=2)
    new = {
        f"Morpheus-dev-{stack}": {"Parameters": {parameter_name(part, "f" * 16): {}, "Other": {}}}
        for stack, part in PARTS.items()
    }
    given = deploy._parameter_options(stage, Comparison(None, {}, new, {}, set()), stage.serving)
    assert [each.rpartition("=")[2] for each in given] == expected.split()


@pytest.mark.parametrize(
    ("history", "back_to"),
    [([1, 2, 3], 2), ([1, 3], 1), ([1, 2, 1, 3], 1), ([1, 2, 3, 2], 1)],
    ids=["plain", "2 failed its gate", "2 was rolled back from", "a second rollback"],
)
def test_rollback_goes_to_what_was_live_before(smoke, history, back_to):
    stage = Stage(history)
    rollback.roll_back(stage, None, True)
    assert stage.serving == {"Runtime": str(back_to), "Scorer": f"{back_to}0"}
    assert smoke.call_args.args == (stage.serving,) and stage.endpoints["candidate"] == back_to


@pytest.mark.parametrize("to", [1, 4, 8, 99], ids=["too old", "failed", "failed last", "absent"])
@pytest.mark.parametrize("tested", [True, False])
def test_rollback_refuses_a_version_that_is_not_kept(smoke, to, tested):
    stage = Stage([1, 2, 3, 5, 6, 7], newest=8)
    with pytest.raises(MorpheusError, match=f"no version {to} .* are 2, 3, 5, 6, 7"):
        rollback.roll_back(stage, to, tested)


def test_a_first_version_that_failed_is_never_rolled_back_to(smoke):
    with pytest.raises(MorpheusError, match="no version before 2"):
        rollback.roll_back(Stage([2]), None, True)


def test_rollback_tests_its_version_before_callers_get_it(smoke):
    stage = Stage([1, 2])
    smoke.side_effect = MorpheusError("internal", "Broken.")
    with pytest.raises(MorpheusError, match="stays on 2"):
        rollback.roll_back(stage, None, True)
    stage.granted.remove("m1")
    stage.refresh()
    with pytest.raises(MorpheusError, match="no longer granted"):
        rollback.roll_back(stage, None, True)
    assert stage.history == [1, 2]


def test_versions_from_before_the_gate_can_come_back_with_all_their_grants(smoke, capsys):
    stage = Stage([2, 4], described_from=4)
    assert list(rollback.kept_versions(stage)) == ["4", "2", "1"]
    assert rollback.grants_to_keep(stage) == {"runtime.rollback_models": "m1,m2,m3,m4"}
    rollback.roll_back(stage, None, True)
    assert stage.serving == {"Runtime": "2", "Scorer": "40"}
    assert "keeps its code" in capsys.readouterr().err


def test_a_deploy_keeps_the_models_of_the_last_four_live_versions_alone():
    stage = Stage([1, 2, 3, 5, 6, 2], newest=7)
    assert rollback.grants_to_keep(stage) == {"runtime.rollback_models": "m2,m3,m5,m6"}


@pytest.mark.parametrize("history", [[1, 2, 3], [2, 3]])
def test_a_version_that_agentcore_deleted_is_no_longer_kept(smoke, history):
    stage = Stage(history)
    stage.deleted = {1}
    assert rollback.grants_to_keep(stage) == {"runtime.rollback_models": "m2,m3"}
    with pytest.raises(MorpheusError, match=r"no version 1 .* are 2, 3"):
        rollback.roll_back(stage, 1, True)
    assert rollback.roll_back(stage, None, True) == ("3", "2")


def test_what_was_removed_is_put_back_if_the_new_version_needs_it(monkeypatch):
    deployed = []
    monkeypatch.setattr(deploy, "_deploy_stacks", lambda _, assembly: deployed.append(assembly))
    deploy._remove_the_rest(Stage([1]), "new", "adding", mock.Mock())
    assert deployed == ["new"]
    denied = mock.Mock(side_effect=MorpheusError("internal", "Denied."))
    with pytest.raises(MorpheusError, match=r"Version 1 is live, but .* put back. Denied."):
        deploy._remove_the_rest(Stage([1]), "new", "adding", denied)
    assert deployed == ["new", "new", "adding"]


def test_moving_an_endpoint_waits_for_it_and_reports_its_failure(monkeypatch):
    states = [("READY", "2"), ("UPDATING", "2"), ("READY", "1")]
    states += [("READY", "1"), ("UPDATE_FAILED", "1")]
    control = mock.Mock()
    control.get_agent_runtime_endpoint.side_effect = [
        {"status": status, "liveVersion": version, "failureReason": "no"}
        for status, version in states
    ]
    target = SimpleNamespace(aws=SimpleNamespace(agentcore_control=control), output=lambda _: "id")
    monkeypatch.setattr(versions.time, "sleep", lambda _: None)
    versions.point_endpoint(target, "candidate", "1")
    assert control.get_agent_runtime_endpoint.call_count == 3
    with pytest.raises(MorpheusError, match="did not move to version 2: no"):
        versions.point_endpoint(target, "candidate", "2")


def policy(*actions):
    statements = [{"Effect": "Allow", "Action": action} for action in actions]
    return {"Type": "AWS::IAM::Policy", "Properties": {"PolicyDocument": {"Statement": statements}}}


@pytest.mark.parametrize("name", ["EventExpiryDuration", "RetentionInDays", "Days"])
def test_nothing_expires_sooner_while_a_candidate_is_tested(name):
    short, long = ({"Resources": {"R": {"Type": "T", "Properties": {name: n}}}} for n in (7, 90))
    assert carry_over.carry_over(long, short) == carry_over.carry_over(short, long) == long


def test_live_keeps_its_grants_and_resources_while_a_candidate_is_tested(tmp_path):
    deployed = {
        "Parameters": {parameter_name("Runtime", DIGEST): {}, "StateSecret": {}},
        "Resources": {
            "Policy": policy("model", "sandbox"),
            "Guardrail": {"Type": "AWS::Bedrock::Guardrail"},
            "Version": {"Type": "AWS::Lambda::Version", "DeletionPolicy": "RetainExceptOnCreate"},
        },
    }
    choice = {parameter_name("Runtime", "f" * 16): {}}
    new = {"Parameters": choice, "Resources": {"Policy": policy("model", "browser")}}
    (assembly := tmp_path / "assembly").mkdir()
    (assembly / "t.json").write_text(json.dumps(new))
    key = hashlib.sha256((assembly / "t.json").read_bytes()).hexdigest()
    properties = {"templateFile": "t.json", "stackTemplateAssetObjectUrl": key}
    stack = {"type": "aws:cloudformation:stack", "environment": "", "properties": properties}
    (assembly / "manifest.json").write_text(json.dumps({"artifacts": {"S": stack}}))

    def write(deployed, folder):
        comparison = Comparison(assembly, {"S": deployed}, {"S": new}, {}, set())
        return carry_over.write_assembly(comparison, tmp_path / folder)

    assert not write(new, "same") and write(deployed, "adding")
    written = (tmp_path / "adding/t.json").read_bytes()
    assert json.loads(written) == {
        "Parameters": choice | {"StateSecret": {}},
        "Resources": {
            "Policy": policy("model", "browser", "sandbox"),
            "Guardrail": {"Type": "AWS::Bedrock::Guardrail"},
        },
    }
    assert hashlib.sha256(written).hexdigest() in (tmp_path / "adding/manifest.json").read_text()
    assert json.loads((assembly / "t.json").read_text()) == new
