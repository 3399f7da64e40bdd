"""A deploy that only adds, so that `live` keeps its grants and resources while another is tested.

All versions share the stacks. If the new templates were deployed as they are, `live` would lose
at once whatever the candidate no longer needs, such as a guardrail or a sandbox's grant.
"""

import hashlib
import json
import shutil
from copy import deepcopy
from pathlib import Path
from typing import Any

from morpheus_cdk.release import NEWEST, NONE, RUNTIME, part_of
from morpheus_cdk.stateful import Template
from morpheus_cli.operations import upgrade
from morpheus_cli.operations.templates import Comparison, stacks_in

_POLICIES = ("AWS::IAM::Policy", "AWS::IAM::ManagedPolicy")
_DAYS_KEPT = ("EventExpiryDuration", "RetentionInDays", "Days")  # by Memory and by log groups


def carry_over(deployed: Template, new: Template) -> Template:
    """`new`, with all that it would remove from `deployed`."""
    merged = deepcopy(dict(new))
    deployed = _with_new_parameter_names(deployed, new)
    for section in ("Parameters", "Mappings", "Conditions", "Resources", "Outputs"):
        for id, item in deployed.get(section, {}).items():
            if section == "Resources" and _is_retained_version(item):
                continue
            kept = merged.setdefault(section, {}).setdefault(id, item)
            if section == "Resources":
                _keep_the_longer_retention(kept.get("Properties", {}), item.get("Properties", {}))
                origins = _origins(kept)
                origins += [origin for origin in _origins(item)[1:] if origin not in origins]
            if section == "Resources" and kept["Type"] == item["Type"] in _POLICIES:
                _keep_grants(merged["Resources"], id, item, upgrade.gains_versions(deployed, new))
    for id, resource in merged.get("Resources", {}).items():
        if resource["Type"] == "Custom::LivePage" and id not in new["Resources"]:
            resource["Condition"] = _until_promotion(merged)
    return merged


def _until_promotion(template: dict[str, Any]) -> str:
    """For a page that is to go: promotion would publish the newest one, which may have failed."""
    (name,) = (name for name in template["Parameters"] if part_of(name) == RUNTIME)
    no_number = [{"Fn::Equals": [{"Ref": name}, value]} for value in (NEWEST, NONE)]
    template.setdefault("Conditions", {})["UntilPromotion"] = {"Fn::Not": [{"Fn::Or": no_number}]}
    return "UntilPromotion"


def _with_new_parameter_names(deployed: Template, new: Template) -> Any:
    """Each release renames its parts' parameters, and what is carried over may refer to them."""
    names = {part: name for name in new.get("Parameters", {}) if (part := part_of(name))}
    text = json.dumps(deployed)
    for name in deployed.get("Parameters", {}):
        text = text.replace(name, names.get(part_of(name) or "", name))
    return json.loads(text)


def _keep_grants(
    resources: dict[str, Any], id: str, deployed: Template, in_own_policies: bool
) -> None:
    policy = resources[id]
    now, was = (each["Properties"]["PolicyDocument"]["Statement"] for each in (policy, deployed))
    lost = [each for each in was if each["Effect"] == "Allow" and each not in now]
    if lost and in_own_policies and "Roles" in policy["Properties"]:
        resources |= (added := upgrade.earlier_grants(id, policy, lost))
        policy["DependsOn"] = [*policy.get("DependsOn", []), *added]
    else:
        now += lost


def _keep_the_longer_retention(now: dict[str, Any], was: Template) -> None:
    """Data that a shorter retention let expire would not come back if the candidate failed."""
    for name in _DAYS_KEPT:
        if isinstance(now.get(name), int) and isinstance(was.get(name), int):
            now[name] = max(now[name], was[name])


def _origins(resource: Template) -> list[Any]:
    """A content security policy's fixed part, and then each origin that the page may call."""
    headers = resource.get("Properties", {}).get("ResponseHeadersPolicyConfig", {})
    match headers.get("SecurityHeadersConfig", {}).get("ContentSecurityPolicy"):
        case {"ContentSecurityPolicy": {"Fn::Join": [" ", list() as parts]}}:
            return parts
    return []


def _is_retained_version(resource: Template) -> bool:
    is_retained: bool = resource.get("DeletionPolicy", "").startswith("Retain")
    return resource["Type"] == "AWS::Lambda::Version" and is_retained


def write_assembly(comparison: Comparison, folder: Path, held: str | None = None) -> bool:
    """Write the assembly that only adds. False, and nothing is written, if it is the same.

    `held` is a stack whose Lambdas have no versions, and must stay as they are.
    """
    changed = {}
    for name, _, file in stacks_in(comparison.assembly):
        new = comparison.new[name]
        merge = upgrade.with_lambdas_on_trial if name == held else carry_over
        merged = merge(comparison.deployed.get(name, {}), new)
        if merged != new and not name.endswith("-Pipeline"):  # which no version needs
            changed[file] = merged
    if changed:
        shutil.copytree(comparison.assembly, folder)
    for file, template in changed.items():
        # The CDK CLI uploads a template under the hash that the manifests give, once.
        old, text = (folder / file).read_bytes(), json.dumps(template).encode()
        hashes = [hashlib.sha256(each).hexdigest().encode() for each in (old, text)]
        (folder / file).write_bytes(text)
        for manifest in (folder / "manifest.json", *folder.glob("*.assets.json")):
            manifest.write_bytes(manifest.read_bytes().replace(hashes[0], hashes[1]))
    return bool(changed)
