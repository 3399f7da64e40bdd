"""The first gated deploy of a stage whose stacks have no versions."""

import json

from morpheus_cdk.release import parameter_name
from morpheus_cli.operations import deploy
from morpheus_cli.operations.carry_over import carry_over
from morpheus_cli.operations.templates import Comparison
from morpheus_cli.operations.upgrade import with_lambdas_on_trial
from tests.unit.cli.test_gate import DIGEST, Stage

STACK = "Morpheus-dev-Enrichment"


def template(code, grants):
    statements = [
        {"Effect": "Allow", "Action": "s3:GetObject", "Resource": f"{code}-{number:0200}"}
        for number in range(grants)
    ]
    policy = {"Roles": [{"Ref": "Role"}], "PolicyDocument": {"Statement": statements}}
    return {
        "Resources": {
            "Scorer": {"Type": "AWS::Lambda::Function", "Properties": {"Code": code}},
            "Policy": {"Type": "AWS::IAM::Policy", "Properties": policy},
        },
        "Outputs": {"ScorerFunctionName": {"Value": {"Ref": "Scorer"}}},
    }


OLD, NEW = template("old", 35), template("new", 35)
NEW["Parameters"] = {parameter_name("Scorer", DIGEST): {}, "TableName": {}}
NEW["Resources"]["SharedArn"] = {"Type": "AWS::SSM::Parameter"}


def test_the_lambdas_stay_as_they_are_beside_copies_of_the_new_ones():
    held = with_lambdas_on_trial(OLD, NEW)
    added = {
        "ScorerOnTrial": NEW["Resources"]["Scorer"],
        "SharedArn": {"Type": "AWS::SSM::Parameter"},
    }
    assert held["Resources"] == OLD["Resources"] | added
    assert held["Outputs"]["ScorerOnTrial"] == {"Value": {"Ref": "ScorerOnTrial"}}
    assert with_lambdas_on_trial(held, NEW) == held


def test_the_stack_is_held_until_a_gate_has_passed():
    def holds(deployed):
        comparison = Comparison(None, deployed, {STACK: NEW}, {}, set())
        held = deploy._stack_to_hold(stage := Stage([1]), comparison)
        assert bool(deploy._parameter_options(stage, comparison, {})) != bool(held)
        return held == STACK

    assert holds({STACK: OLD}) and holds({STACK: with_lambdas_on_trial(OLD, NEW)})
    assert not holds({STACK: NEW}) and not holds({})


def test_earlier_grants_are_attached_before_the_roles_own_policy_loses_them():
    adding = carry_over(OLD, NEW)
    own = adding["Resources"]["Policy"]
    assert own["Properties"] == NEW["Resources"]["Policy"]["Properties"]
    earlier = [adding["Resources"][id]["Properties"] for id in own["DependsOn"]]
    assert all(each["Roles"] == [{"Ref": "Role"}] for each in earlier)
    assert all(len(json.dumps(each["PolicyDocument"])) < 6144 for each in earlier)
    kept = [statement for each in earlier for statement in each["PolicyDocument"]["Statement"]]
    assert kept == OLD["Resources"]["Policy"]["Properties"]["PolicyDocument"]["Statement"]
    assert carry_over(adding, NEW)["Resources"].keys() == adding["Resources"].keys()  # a second try
