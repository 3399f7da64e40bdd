"""The templates of the first release, and today's, merge into ones that CloudFormation can deploy.

released_outline.json has that release's prod stacks: each parameter's name, and each resource's
type and each output, with the ids that they refer to.
"""

import json
import re
from pathlib import Path

import pytest

from morpheus_cli.operations.carry_over import carry_over
from morpheus_cli.operations.upgrade import with_lambdas_on_trial

OUTLINE = json.loads(Path(__file__).with_name("released_outline.json").read_text())


def released(stack):
    def resource(kind, *ids):
        statement = {"Effect": "Allow", "Resource": [{"Ref": id} for id in ids]}
        properties = {"Roles": [], "PolicyDocument": {"Statement": [statement]}}
        return {"Type": kind, "Properties": properties}

    outline = OUTLINE[stack]
    return {
        "Parameters": {name: {} for name in outline["Parameters"]},
        "Resources": {id: resource(*each.split()) for id, each in outline["Resources"].items()},
        "Outputs": {
            name: {"Value": [{"Ref": id} for id in ids.split()]}
            for name, ids in outline["Outputs"].items()
        },
    }


def references(value):
    text = json.dumps(value)
    found = {*re.findall(r'"(?:Ref|Fn::GetAtt|DependsOn)": \[?"(\w+)"', text)}
    for listed in re.findall(r'"DependsOn": (\[.*?\])', text):
        found |= {*json.loads(listed)}
    return found


@pytest.mark.parametrize("stack", OUTLINE)
def test_nothing_dangles_at_any_step_of_an_upgrade(prod, stack):
    old, new = released(stack), prod.templates[stack]
    steps = [carry_over(old, new)]
    assert steps[0]["Resources"].keys() >= old["Resources"].keys()
    if stack == "Enrichment":
        steps += [held := with_lambdas_on_trial(old, new), carry_over(held, new)]
    for template in steps:
        assert references(template) <= {*template["Resources"], *template["Parameters"]}
