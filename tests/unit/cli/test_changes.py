"""What `morpheus deploy` finds when it compares an assembly with what is deployed."""

import json
import subprocess
import zipfile
from unittest import mock

import pytest

from morpheus_cdk import record
from morpheus_cdk.release import ReleaseContents
from morpheus_cdk.stages import load_stage
from morpheus_cli.client.target import Target
from morpheus_cli.operations import deploy
from morpheus_cli.operations.changes import describe_changes
from morpheus_cli.operations.templates import Comparison, compare
from morpheus_llm.errors import MorpheusError
from morpheus_local.shell import as_exports

RUNTIME, ENRICHMENT = "Morpheus-dev-Runtime", "Morpheus-dev-Enrichment"
BUCKET = "cdk-hnb659fds-assets-123456789012-us-east-1"
QUEUE = {"Resources": {"Mine": {"Type": "AWS::SQS::Queue", "Properties": {}}}}


@pytest.fixture
def dev(aws):
    with mock.patch.dict("os.environ"):
        yield Target("dev")


def recorded(stacks=(), **overrides):
    content = record.write_record(load_stage("dev", overrides), stacks)
    properties = {"Name": "record", "Type": "String", "Value": "x"}
    parameter = {"Type": "AWS::SSM::Parameter", "Properties": properties}
    return {"Resources": {"Record": parameter | {"Metadata": {record.KEY: content}}}}


def running(key, template):
    artifact = {"CodeConfiguration": {"Code": {"S3": {"Prefix": key}}}}
    runtime = {"Agents1": {"Properties": {"AgentRuntimeArtifact": artifact}}}
    return {RUNTIME: {"Resources": template.get("Resources", {}) | runtime}}


def bundle(path, settings, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in {"agentcore/config/bundled.json": json.dumps(settings), **files}.items():
            archive.writestr(name, text)
    return path


def changes(dev, folder, deployed, new):
    sides = running("old.zip", deployed), running("new.zip", new)
    return describe_changes(dev, Comparison(folder, *sides, {}, set()))


def test_settings_prompts_and_files_are_told_apart(dev, tmp_path):
    files = {"main.py": "", "acme.py": "1", "agentcore/corpora/playbook/a.md": "1"}
    coach = {"prompt": "Be kind.\nBe brief."}
    old = bundle(tmp_path / "old", {"extensions": ["acme"], "agents": {"coach": coach}}, files)
    dev.aws.s3.create_bucket(Bucket=BUCKET)
    dev.aws.s3.upload_file(str(old), BUCKET, "old.zip")
    # The deployed release had neither limit, and one of them is at its default.
    coach = {"prompt": "Be kind.\nBe thorough.", "max_turns": 10, "max_tokens": 5}
    files |= {"acme.py": "2", "agentcore/corpora/playbook/b.md": ""}
    bundle(tmp_path / "asset.new.zip", {"extensions": ["acme"], "agents": {"coach": coach}}, files)
    new = recorded(**{"memory.expiry_days": "14"})
    assert changes(dev, tmp_path, recorded(), new) == [
        "agents.coach.max_tokens: not set → 5",
        *("agents.coach.prompt:", "      Be kind.", "    - Be brief.", "    + Be thorough."),
        "memory.expiry_days: 7 → 14",
        "Code: unchanged.",
        "Corpora changed: playbook/b.md.",
        "Extensions changed: acme.py.",
        "Packages: unchanged.",
    ]
    unrecorded = changes(dev, tmp_path, {}, new)
    assert "    + Be thorough." in unrecorded and "no record" in unrecorded[-1]


@pytest.mark.parametrize(
    ("was", "now", "expected"),
    [
        ("a", "a", [": unchanged."]),
        ("a", "b", [" changed."]),
        (None, "a", [" is new."]),
        ("a", None, [" is removed."]),
        (None, None, []),
    ],
)
def test_a_change_to_the_page_is_named(dev, tmp_path, was, now, expected):
    sides = [running("same.zip", recorded()) for _ in range(2)]
    for side, page in zip(sides, (was, now), strict=True):
        contents = ReleaseContents(models=[], lambdas={}, page=page).model_dump_json()
        side[RUNTIME]["Resources"]["Agents1"]["Properties"]["Description"] = contents
    lines = describe_changes(dev, Comparison(tmp_path, *sides, {}, set()))
    assert [line.partition("app's page")[2] for line in lines if "page" in line] == expected


def test_a_bundle_that_cannot_be_read_is_not_called_unchanged(dev, tmp_path):
    (line,) = changes(dev, tmp_path, recorded(), recorded())
    assert "could not be read" in line


def synthesized(folder, templates):
    artifacts = {}
    for name, template in templates.items():
        (folder / name).write_text(json.dumps(template))
        artifacts[name] = {
            "type": "aws:cloudformation:stack",
            "environment": "aws://unknown-account/unknown-region",
            "properties": {"templateFile": name},
        }
    (folder / "manifest.json").write_text(json.dumps({"artifacts": artifacts}))
    return folder


def test_a_dropped_stack_is_refused_once_and_comes_with_the_command_to_remove_it(dev, tmp_path):
    stacks = {RUNTIME: "us-east-1", "Billing": "eu-west-1"}
    for name, template in {RUNTIME: recorded(stacks), "Billing": QUEUE, ENRICHMENT: QUEUE}.items():
        there = dev.aws.configured(region_name=stacks.get(name, "us-east-1")).cloudformation
        there.create_stack(StackName=name, TemplateBody=json.dumps(template))
    comparison = compare(dev, synthesized(tmp_path, {RUNTIME: recorded()}))
    assert comparison.dropped == [ENRICHMENT, "Billing"]
    with pytest.raises(MorpheusError, match="in Billing would be left behind") as refused:
        deploy._check_data(comparison, allowed=False)
    assert ENRICHMENT not in str(refused.value)  # an earlier deploy dropped it
    advice = deploy._how_to_remove(dev, comparison, "Billing")
    assert advice.endswith("delete-stack --stack-name Billing --region eu-west-1")


def test_a_copy_may_not_deploy_a_stack_that_others_share(dev, tmp_path):
    copy = Target("dev@x")
    templates = {copy.settings.stack_name("Billing"): QUEUE, "Shared": QUEUE}
    with pytest.raises(MorpheusError, match="Shared is not named after dev@x"):
        deploy._check_copy(copy, compare(copy, synthesized(tmp_path, templates)))


def test_exports_stay_text_and_unset_the_rest(monkeypatch):
    monkeypatch.setenv("AWS_ROLE_ARN", "theirs")
    value = 'it\'s $(echo a) `echo b`\n\\ "c"'
    script = as_exports({"SOME": value}) + '\nprintf %s "$SOME$AWS_ROLE_ARN"'
    assert subprocess.check_output(["sh", "-c", script], text=True) == value
