"""The gate for a stack that was deployed before there was one, and so has no versions."""

import json
from copy import deepcopy
from typing import Any

from morpheus_cdk.release import part_of
from morpheus_cdk.stateful import Template

ON_TRIAL = "OnTrial"  # ends the id of a new Lambda's copy, and the output that names it
# IAM allows a managed policy 6,144 characters. An id in a statement is shorter than its ARN.
_POLICY_CHARACTERS = 3000


def gains_versions(deployed: Template, new: Template) -> bool:
    had, has = (any(map(part_of, each.get("Parameters", {}))) for each in (deployed, new))
    return bool(deployed) and has and not had


def with_lambdas_on_trial(deployed: Template, new: Template) -> Template:
    """`deployed` as it is, and a copy of each new Lambda that only the smoke test calls.

    Its queues and webhook call the functions' newest code, and new code moves sellers to a format
    that the old cannot read. So an alias would come too late: CloudFormation updates code first.
    """
    held: dict[str, Any] = deepcopy(dict(deployed))
    parameters = {k: v for k, v in new["Parameters"].items() if not part_of(k)}
    held["Parameters"] = held.get("Parameters", {}) | parameters
    for id, resource in new["Resources"].items():
        if resource["Type"] == "AWS::SSM::Parameter":  # which other stacks read
            held["Resources"][id] = resource
    for name, output in new["Outputs"].items():
        if name.endswith("FunctionName") and name in deployed["Outputs"]:
            id = output["Value"]["Ref"]
            held["Resources"][id + ON_TRIAL] = new["Resources"][id]
            held["Outputs"][name.replace("FunctionName", ON_TRIAL)] = {
                "Value": {"Ref": id + ON_TRIAL}
            }
    return held


def earlier_grants(id: str, policy: Template, statements: list[Any]) -> dict[str, Template]:
    """Managed policies for the same roles, by id.

    The two templates spell every grant differently, and both would not fit a role's own policy.
    """
    groups: list[list[Any]] = []
    for statement in statements:
        if not groups or len(json.dumps([*groups[-1], statement])) > _POLICY_CHARACTERS:
            groups.append([])
        groups[-1].append(statement)
    return {
        f"{id}Earlier{number}": {
            "Type": "AWS::IAM::ManagedPolicy",
            "Properties": {
                "Roles": policy["Properties"]["Roles"],
                "PolicyDocument": {"Version": "2012-10-17", "Statement": group},
            },
        }
        for number, group in enumerate(groups)
    }
