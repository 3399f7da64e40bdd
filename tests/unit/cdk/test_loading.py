import re
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import ValidationError

from morpheus_cdk import reference
from morpheus_cdk.main import stage_from_context
from morpheus_cdk.settings.schema import documented, meaning_of
from morpheus_cdk.stages import find_project, load_stage
from morpheus_cdk.toolkit import CDK_CLI, cdk_command
from morpheus_llm.errors import MorpheusError
from morpheus_llm.settings import Settings
from tests.cli import morpheus

CHECKOUT = Path(__file__).parents[3]


def test_later_layers_win_and_leave_the_rest(project):
    folder = project(
        base='region = "eu-west-1"\n[memory]\nexpiry_days = 10\n[runtime]\nidle_seconds = 100',
        qa="[memory]\nexpiry_days = 20\n[agents.dialler]\nmax_turns = 3",
    )
    stage = load_stage("qa", {"runtime.idle_seconds": "200"}, folder)
    assert (stage.name, stage.region) == ("qa", "eu-west-1")
    assert (stage.memory.expiry_days, stage.runtime.idle_seconds) == (20, 200)
    assert stage.agents["dialler"].max_turns == 3
    assert "sales rep" in stage.agents["dialler"].prompt
    with pytest.raises(ValidationError):
        stage.region = "us-east-1"


def test_a_stage_can_replace_default_tables(project):
    folder = project(
        qa="""
        replace = ["enrichment.fields", "enrichment.rubric", "enrichment.disqualifiers"]
        [enrichment.fields.stores]
        type = "number"
        description = "Number of shops"
        [enrichment.rubric]
        stores = { weight = 10, min = 3 }
        """
    )
    enrichment = load_stage("qa", {}, folder).enrichment
    assert list(enrichment.fields) == list(enrichment.rubric) == ["stores"]
    assert enrichment.disqualifiers == {}
    assert "A" in enrichment.tiers


@pytest.mark.parametrize(
    ("key", "text", "expected"),
    [
        ("account", "012345678901", "012345678901"),
        ("disposable", "true", True),
        ("log_retention_days", "14", 14),
        ("deadline_seconds", "1.5", 1.5),
        ("agents.dialler.prompt", "[be brief], = 1", "[be brief], = 1"),
        ("agents.dialler.tools", "shell, editor", ["shell", "editor"]),
        ("agents.dialler.tools", '["shell"]', ["shell"]),
        ("agents.dialler.tools", "", []),
        ("enrichment.tiers", "{ hot = 70, cold = 0 }", {"hot": 70, "cold": 0}),
        ("enrichment.tiers", '{"all": 0}', {"all": 0}),
    ],
)
def test_command_line_text_is_read_by_the_settings_type(project, key, text, expected):
    value = load_stage("qa", {key: text}, project(qa="")).model_dump(mode="json")
    for part in key.split("."):
        value = value[part]
    assert value == expected


def test_files_as_editors_save_them_load_alike(project):
    text = 'phone_region = "gb"\n[agents.dialler]\nprompt = """\nGrüß dich.\nBe brief."""\n'
    clean = load_stage("qa", {}, project(qa=text))
    assert clean.agents["dialler"].prompt == "Grüß dich.\nBe brief."
    for saved in (text.replace("\n", "\r\n").encode("utf-8-sig"), text.replace("\n", "\r")):
        assert load_stage("qa", {}, project(qa=saved)) == clean


def test_cdks_own_context_is_not_taken_for_settings(project, monkeypatch):
    folder = project(qa="")
    monkeypatch.setenv("HOME", str(folder))
    (folder / "cdk.context.json").write_text('{"acknowledged-issue-numbers": [1]}')
    (folder / ".cdk.json").write_text('{"context": {"owner": "sam"}}')
    context = {
        "stage": "qa",
        "memory.expiry_days": 12,
        "aws:cdk:enable-path-metadata": True,
        "@aws-cdk/aws-iam:minimizePolicies": True,
        "availability-zones:account=1:region=us-east-1": ["a"],
        "acknowledged-issue-numbers": [1],
        "owner": "sam",
    }
    assert stage_from_context(context, {}, folder).memory.expiry_days == 12
    with pytest.raises(MorpheusError, match=r"-c: phone-region is not .* mean phone_region\?"):
        stage_from_context(context | {"phone-region": "GB"}, {}, folder)
    with pytest.raises(MorpheusError, match="-c stage=NAME`: one of qa"):
        stage_from_context({"stag": "qa"}, {}, folder)


def test_a_pinned_account_refuses_another(project):
    folder = project(qa="account = 111111111111")
    context = {"stage": "qa"}
    same = stage_from_context(context, {"CDK_DEFAULT_ACCOUNT": "111111111111"}, folder)
    assert same == stage_from_context(context, {}, folder)
    with pytest.raises(MorpheusError, match=r"pinned to 111111111111, .* are for 222222222222"):
        stage_from_context(context, {"CDK_DEFAULT_ACCOUNT": "222222222222"}, folder)
    with pytest.raises(MorpheusError, match="pinned to account 111111111111"):
        load_stage("qa", {"account": "222222222222"}, folder)


def test_the_project_is_found_upward_or_else_is_the_packages(project, monkeypatch):
    folder = project(qa="")
    monkeypatch.chdir(folder / "cdk/stages")
    assert find_project() == folder
    monkeypatch.chdir(folder.parent)
    assert (find_project() / "cdk/stages/prod.toml").is_file()


def test_config_shows_each_value_and_its_source(project, monkeypatch):
    monkeypatch.chdir(project(base='region = "eu-west-1"', qa="[memory]\nexpiry_days = 20"))
    args = ("config", "--stage", "qa", "-c", "runtime.tracing=false")
    settings = morpheus(*args, "--json").json["settings"]
    assert settings["region"] == {"value": "eu-west-1", "source": "cdk/stages/base.toml"}
    assert settings["memory.expiry_days"] == {"value": 20, "source": "cdk/stages/qa.toml"}
    assert settings["runtime.tracing"] == {"value": False, "source": "-c"}
    assert settings["agents.dialler.max_turns"]["source"] == "default"
    lines = [line.split(maxsplit=2) for line in morpheus(*args).stdout.splitlines()]
    assert ["memory.expiry_days", "cdk/stages/qa.toml", "20"] in lines
    assert len(lines) == len(settings)
    refused = morpheus("config", "--stage", "qa", "-c", "regoin=x")
    assert refused.code == 1
    assert "Did you mean region?" in refused.stderr


def test_loading_a_stage_imports_nothing_heavy():
    code = (
        "import sys, morpheus_cdk.stateful, morpheus_cdk.toolkit\n"
        "from morpheus_cdk.stages import load_stage; load_stage('prod')\n"
        "print(sorted({'aws_cdk', 'boto3', 'strands'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_the_reference_is_true_to_the_model():
    page = (CHECKOUT / "docs/settings.md").read_text()
    assert page == reference.with_current_tables(page), "uv run python -m morpheus_cdk.reference"
    assert [key for key, _ in documented() if not meaning_of(key)] == []


def test_importing_settings_does_not_search_the_loaded_modules(monkeypatch):
    """That search was half of what `morpheus dev` waited for when it imported our code again."""
    searched = []
    monkeypatch.setattr("inspect.getmodule", searched.append)

    class Table(Settings):
        key: int = 1
        """What it means."""

    assert Table().key == 1 and searched == []


def test_the_cdk_cli_is_pinned_alike_everywhere(tmp_path):
    assert CDK_CLI in cdk_command("synth", project=tmp_path)
    assert f"npx --yes {CDK_CLI} " in (CHECKOUT / ".github/workflows/pipeline.yml").read_text()


def test_a_missing_node_has_a_remedy(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MorpheusError, match=r"needs Node\.js"):
        cdk_command("synth", project=tmp_path)


def test_the_references_examples_load(project):
    examples = re.findall(r"```toml\n(.*?)```", (CHECKOUT / "docs/settings.md").read_text(), re.S)
    persona, rubric = (load_stage("qa", {}, project(qa=text)) for text in examples)
    assert persona.agents["coach"].corpora == ("objections",)
    assert list(rubric.enrichment.rubric) == ["stores"]


def test_a_number_may_be_quoted_and_a_text_need_not_be(project):
    text = 'log_retention_days = "90"\nvalues.api_version = 2.10\ntags.release = 1.0'
    stage = load_stage("qa", {}, project(qa=text))
    assert stage.log_retention_days == 90
    assert (stage.values, stage.tags) == ({"api_version": "2.10"}, {"release": "1.0"})


def test_a_prompt_on_one_line_may_have_any_number_of_sentences(project):
    prompt = "Be brief. " * 600
    stage = load_stage("qa", {}, project(qa=f'agents.coach.prompt = "{prompt}"'))
    assert stage.agents["coach"].prompt.count("Be brief.") == 600


def test_v1_can_be_rehearsed_on_any_machine():
    stage = load_stage("local", {"architecture": "x86_64", "runtime.platform_version": "V1"})
    assert stage.runtime.platform_version == "V1"
