"""Which version of the web runtime goes with a promotion or a rollback."""

from unittest import mock

import pytest

from morpheus_cdk.release import ReleaseContents, parameter_name
from morpheus_cli.operations import deploy, gate, rollback, versions
from morpheus_cli.operations.templates import Comparison
from tests.unit.cli.test_gate import DIGEST, Stage

WEB = parameter_name("WebRuntime", DIGEST)


class WebStage(Stage):
    """`pairs` is the web history. Versions from 2 on have a page."""

    def __init__(self, history, pairs, newest=None):
        super().__init__(history, newest)
        self.web = pairs[-1].split()[-1]
        control, plain = self.aws.agentcore_control, self.aws.ssm.get_paginator("")
        describe = control.get_agent_runtime

        def with_page(**which):
            contents = ReleaseContents.model_validate_json(describe(**which)["description"])
            contents.page = "digest" if int(which["agentRuntimeVersion"]) > 1 else None
            return {"description": contents.model_dump_json()}

        def paginate(Name):
            entries = [{"Version": n, "Value": pair} for n, pair in enumerate(pairs)]
            return mock.Mock(search=lambda _: entries) if "Web" in Name else plain.paginate()

        control.get_agent_runtime = with_page
        self.aws.ssm.get_paginator = lambda _: mock.Mock(paginate=paginate)

    def _describe(self, stack):
        found = super()._describe(stack)
        if stack == "Runtime":
            found["Parameters"].append({"ParameterKey": WEB, "ParameterValue": self.web})
            outputs = {"WebUrl": "https://web", "WebRuntimeVersion": "9"}.items()
            found["Outputs"] += [{"OutputKey": k, "OutputValue": v} for k, v in outputs]
        return found

    def update_stack(self, StackName, Parameters, **_):
        super().update_stack(StackName, Parameters)
        if StackName == "Runtime":
            self.web = Parameters[1].get("ParameterValue", self.web)


@pytest.mark.parametrize(
    ("to", "web"),
    [(3, "5"), (2, None), (1, None)],
    ids=["as it last was", "before the app was turned off and on", "before the app"],
)
def test_a_rollback_takes_the_web_runtime_along_or_says_that_there_was_none(capsys, to, web):
    stage = WebStage([1, 2, 3, 4], ["none", "3 1", "3 5", "4 9"])
    rollback.roll_back(stage, to, False)
    assert (stage.serving["Runtime"], stage.serving.get("WebRuntime")) == (str(to), web)
    assert ("not available" in capsys.readouterr().err) == (web is None)
    rollback.roll_back(stage, 4, False)
    assert stage.serving["WebRuntime"] == "9"


@pytest.mark.parametrize(
    ("pair", "parts", "expected"),
    [
        ("none", ("Runtime", "WebRuntime"), ["2", "none"]),
        ("2 5", ("Runtime", "WebRuntime"), ["2", "5"]),
        ("2 5", ("Runtime",), ["2", "5"]),
    ],
    ids=["turning it on", "changing it", "turning it off"],
)
def test_reps_stay_where_they_are_while_a_candidate_is_tested(pair, parts, expected):
    stage = WebStage([2], [pair], newest=3)
    deployed = {"Parameters": {parameter_name("Runtime", DIGEST): {}, WEB: {}}}
    new = {"Parameters": {parameter_name(part, "f" * 16): {} for part in parts}}
    sides = ({"Morpheus-dev-Runtime": template} for template in (deployed, new))
    given = deploy._parameter_options(stage, Comparison(None, *sides, {}, set()), stage.serving)
    assert [each.rpartition("=")[2] for each in given] == expected


def test_a_web_runtime_that_is_to_go_is_not_promoted():
    stage = WebStage([2], ["2 5"], newest=3)
    new = {"Runtime": {"Parameters": {parameter_name("Runtime", DIGEST): {}}}}
    gate.promote(stage, versions.newest_versions(stage), new, versions.live_version(stage))
    assert (stage.serving["Runtime"], stage.serving["WebRuntime"]) == ("3", "5")
