"""Extensions, declarations and the Morpheus construct, in projects of their own."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from unittest import mock

import pytest
from aws_cdk import App, Stack
from aws_cdk import Stage as CdkStage
from aws_cdk import aws_s3 as s3
from aws_cdk.assertions import Template

from agentcore.needs import Needs
from agentcore.tools import NAMED_TOOL_FACTORIES
from morpheus_cdk import needs
from morpheus_cdk.app import Morpheus, add_stage
from morpheus_cdk.bundling.bundler import Bundler
from morpheus_cdk.bundling.code import runtime_code
from morpheus_cdk.requirements import extensions
from morpheus_cdk.stacks.flagged import FEATURE_FLAGS
from morpheus_cdk.stages import load_stage
from morpheus_llm.errors import MorpheusError
from tests.infra.synthesis import PROJECT, listed, text_of
from tests.unit.runtime.tools.conftest import write_files

ACME = '''
from pydantic import BaseModel
from strands import tool
from agentcore.config.loader import load_config
from agentcore.tools import NAMED_TOOL_FACTORIES, PERSONA_TOOL_FACTORIES
from agentcore.workflows import WORKFLOWS
from agentcore.workflows.base import BaseWorkflow
from morpheus_llm.providers import ClaudeAgentService
from morpheus_llm.types import AgentConfig
from morpheus_llm.utils import AgentModelIds

print("An extension may print.")
helper = ClaudeAgentService(AgentConfig("us.amazon.nova-micro-v1:0", "Help.", 100, 1), [])

def make_invoices_tool(ctx, config):
    @tool
    def invoices() -> str:
        """List them."""
        return config.secret("billing") + config.value("bucket")
    return invoices

class Remind(BaseWorkflow):
    input_model = BaseModel
    async def run(self, input):
        from morpheus_llm.tools.sandbox import CodeInterpreter
        return ClaudeAgentService(AgentConfig(AgentModelIds.NOVA_LITE, "Help.", 100, 1), [])

NAMED_TOOL_FACTORIES["invoices"] = make_invoices_tool
PERSONA_TOOL_FACTORIES["sales_rep"] += [make_invoices_tool]
WORKFLOWS["remind"] = Remind
'''
BASE = """
extensions = ["acme"]
[secrets.billing]
[agents.coach]
prompt = "Coach."
tools = ["invoices", "calculator"]
"""


def make_project(folder, files):
    shutil.copytree(PROJECT / "cdk/stages", folder / "cdk/stages")
    write_files(folder, {"cdk/stages/base.toml": BASE, "acme.py": ACME} | files)
    return folder


def new_app(tmp_path):
    context = {"aws:cdk:bundling-stacks": []}
    return App(outdir=str(tmp_path), context=context, builtin_cloud_formation_validation=False)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("project"), {})


def add_bucket(morpheus):
    bucket = s3.Bucket(morpheus.state, "Invoices")
    bucket.grant_read(morpheus.runtime)
    morpheus.runtime.add_value("bucket", bucket.bucket_name)


def test_resources_and_grants_follow_from_the_module_the_stage_and_app_py(project, tmp_path):
    stacks = add_stage(new_app(tmp_path), load_stage("dev", {}, project), project, add_bucket)
    state, _, runtime = (Template.from_stack(stack).to_json() for stack in stacks)
    assert "BillingSecretId" in state["Outputs"]
    resources = runtime["Resources"]
    (policy,) = (r for id, r in resources.items() if id.startswith("AgentsRoleDefaultPolicy"))
    granted = {}
    for statement in policy["Properties"]["PolicyDocument"]["Statement"]:
        for action in listed(statement["Action"]):
            on = " ".join(map(text_of, listed(statement["Resource"])))
            granted[action] = f"{granted.get(action, '')} {on}"
    assert "billing" in granted["secretsmanager:GetSecretValue"]
    assert "bedrock-agentcore:InvokeCodeInterpreter" in granted
    assert "Invoices" in granted["s3:List*"]
    assert granted["ssm:GetParameter"].endswith(":parameter/Morpheus-dev-Runtime/*")
    models = granted["bedrock:InvokeModelWithResponseStream"]
    assert "nova-micro" in models and "nova-lite" in models
    parameters = (r for r in resources.values() if r["Type"] == "AWS::SSM::Parameter")
    assert {parameter["Properties"]["Name"] for parameter in parameters} >= {
        "/Morpheus-dev-Runtime/secrets/billing",
        "/Morpheus-dev-Runtime/values/bucket",
    }
    assert any(id.startswith("Latencyremind") for id in resources)
    assert needs.needs_of(load_stage("dev", {}, project), project).strands_tools
    assert "invoices" not in NAMED_TOOL_FACTORIES


def test_a_value_that_a_tool_reads_and_nothing_adds_stops_synthesis(project, tmp_path):
    app = new_app(tmp_path)
    add_stage(app, load_stage("dev", {}, project), project)
    with pytest.raises(RuntimeError, match=r"(?s)Validation failed.*no value bucket"):
        app.synth()


def test_what_this_process_registered_does_not_count(project, monkeypatch):
    monkeypatch.setitem(NAMED_TOOL_FACTORIES, "invoices", lambda ctx, config: [])
    with pytest.raises(MorpheusError, match=r"no tool named invoices.*`extensions`"):
        needs.needs_of(load_stage("dev", {"extensions": ""}, project), project)


def test_an_answer_is_kept_between_runs_until_something_that_it_read_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("MORPHEUS_BUNDLE_CACHE", str(tmp_path / "cache"))
    project = make_project(tmp_path, {"acme.py": ""})
    answer = Needs(
        models=[], workflows=[], added_values=[], sandbox=False, browser=False, strands_tools=False
    )
    ask = mock.Mock(return_value=answer.model_dump_json())
    monkeypatch.setattr(needs, "ask_module", ask)

    def questions_after_a_run(**overrides):
        monkeypatch.setattr(needs, "_asked", {})
        assert needs.needs_of(load_stage("dev", overrides, project), project) == answer
        return ask.call_count

    assert questions_after_a_run() == questions_after_a_run() == 1
    assert questions_after_a_run(**{"agents.dialler.tools": "shell"}) == 2
    assert questions_after_a_run(region="eu-west-1") == 3
    (project / "acme.py").write_text("# edited")
    assert questions_after_a_run() == 4

    (project / "acme.py").write_text("# before")
    ask.side_effect = lambda *_: (project / "acme.py").write_text("# meanwhile") and mock.DEFAULT
    assert questions_after_a_run() == 5
    (project / "acme.py").write_text("# before")
    assert questions_after_a_run() == 6


REFUSALS = {
    "x = (": r"Extension acme failed: SyntaxError: .*acme\.py, line 1",
    "\n1 / 0": r"Extension acme failed at acme\.py, line 2: ZeroDivisionError",
    "import helpers": r"No module named 'helpers'\. List a module.*uv add --group extensions",
    ACME + "WORKFLOWS['chat'] = Remind": "replaces the workflow chat",
    ACME + "PERSONA_TOOL_FACTORIES['dialler'] = []": "replaces the persona dialler",
    ACME + "WORKFLOWS['half'] = BaseWorkflow": "Workflow half must be a subclass",
    ACME + "KEY = load_config().secret('billing')": "secret billing cannot be read on import",
    ACME.replace('secret("billing")', 'secret("biling")'): r"Declare one with \[secrets.biling\]",
    ACME.replace("return invoices", "return config.nothing"): r"Agent \w+ failed at acme\.py",
}


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    """Asked together, since each takes a process."""
    asked = {}
    for code in REFUSALS:
        project = make_project(tmp_path_factory.mktemp("bad"), {"acme.py": code, "helpers.py": ""})
        asked[code] = needs.start_asking(load_stage("dev", {}, project), project)
    return asked


@pytest.mark.parametrize("code", REFUSALS, ids=range(len(REFUSALS)))
def test_a_bad_extension_stops_synthesis_with_one_line(refusals, code):
    with pytest.raises(MorpheusError, match=REFUSALS[code]) as raised:
        refusals[code].result()
    assert "\n" not in raised.value.message


@pytest.mark.parametrize(
    ("name", "why"),
    [(name, "Rename yours") for name in ("json", "strands", "agentcore", "main")]
    + [("absent", "has no absent.py")],
)
def test_an_extensions_name_must_be_its_own(project, name, why):
    with pytest.raises(MorpheusError, match=why):
        needs.needs_of(load_stage("dev", {"extensions": name}, project), project)


def test_a_package_is_bundled_with_its_data_and_without_its_keys(tmp_path):
    files = {"acme/__init__.py": "", "acme/prices.csv": "1", "acme/.env": "K=1", "other.py": ""}
    project = make_project(tmp_path, files)
    bundle = Bundler(load_stage("dev", {}, project), project).for_runtime()
    names = zipfile.ZipFile(bundle.path).namelist()
    ours = {name for name in names if name.startswith(("acme", "other"))}
    assert ours == {"acme/__init__.py", "acme/prices.csv"}


def test_a_package_that_only_this_machine_has_stops_synthesis_wherever_it_is_imported(tmp_path):
    project = make_project(tmp_path, {"acme.py": "def later():\n    import openpyxl\n"})
    with pytest.raises(MorpheusError, match=r"acme\.py imports openpyxl.*--group extensions"):
        Bundler(load_stage("dev", {}, project), project).for_runtime()


@pytest.mark.parametrize(
    ("opening", "missing"),
    [
        ("open('prices.csv')", "prices.csv"),
        ("pathlib.Path('./data/rates.csv')", "data/rates.csv"),
        ("Path(__file__).parent.parent / 'data' / name", "data"),
        ("os.path.join(os.path.dirname(__file__), '../prices.csv')", "prices.csv"),
        ("Path(__file__).with_name('ca.pem')", "ca.pem"),
        ("Path(__file__).with_name('terms.md')", None),
        ("open('acme/terms.md')", None),
        ("Path(scratch) / 'prices.csv'", None),
        ("drive.download('prices.csv'), open('made-later.txt'), Path('.'), Path('/tmp')", None),
    ],
)
def test_a_project_file_that_a_tool_opens_must_be_bundled(tmp_path, opening, missing):
    files = dict.fromkeys(("prices.csv", "data/rates.csv", "terms.md", "acme/terms.md"), "1")
    files |= {"acme/ca.pem": "1", "acme/__init__.py": f"def later():\n    return {opening}\n"}
    project = make_project(tmp_path, files)
    stage = load_stage("dev", {}, project)
    if missing:
        with pytest.raises(MorpheusError, match=f"__init__.py opens {missing}, which the bundle"):
            runtime_code(stage, project)
    else:
        assert "acme/terms.md" in runtime_code(stage, project).theirs


def test_code_that_only_the_command_has_stops_synthesis(tmp_path):
    project = make_project(tmp_path, {"acme.py": "from morpheus_sales import files"})
    with pytest.raises(MorpheusError, match=r"acme\.py imports from morpheus_sales/files"):
        Bundler(load_stage("dev", {}, project), project).for_runtime()


def test_pins_that_do_not_match_the_declared_packages_are_refused(tmp_path):
    write_files(tmp_path, {"pyproject.toml": '[dependency-groups]\nextensions = ["humanize"]'})
    for stale in ({}, {extensions.FILE: "humanize==4.0.0"}):
        write_files(tmp_path, stale)
        with pytest.raises(MorpheusError, match=r"python -m morpheus_cdk\.requirements"):
            extensions.pins_of(tmp_path)


def test_two_stages_stand_beside_other_stacks_and_leave_them_alone(tmp_path, prod):
    app = new_app(tmp_path)
    theirs = Stack(app, "Theirs")
    s3.Bucket(theirs, "Bucket")
    first = Morpheus(app, "Sales", stage=load_stage("prod", {}, PROJECT), project=PROJECT)
    wave = CdkStage(app, "Wave")
    second = Morpheus(wave, "Sales", stage=load_stage("dev", {}, PROJECT), project=PROJECT)
    assembly = app.synth()
    assert "Tags" not in json.dumps(assembly.get_stack_by_name("Theirs").template)
    assert not assembly.get_stack_by_name("Theirs").tags
    assert [theirs.node.try_get_context(flag) for flag in FEATURE_FLAGS] == [None] * 3
    assert second.runtime.stack_name == "Morpheus-dev-Runtime"
    state = assembly.get_stack_by_name(first.state.stack_name).template
    assert state["Resources"] == prod.state["Resources"]
    assert "Theirs" not in json.dumps(assembly.get_stack_by_name(first.runtime.stack_name).template)
    assert "Fn::ImportValue" not in "".join(json.dumps(s.template) for s in assembly.stacks)


def test_settings_for_enrichment_a_profile_and_an_existing_guardrail(synth):
    guardrail = "arn:aws:bedrock:us-east-1:111122223333:guardrail/abc123"
    profile = "arn:aws:bedrock:us-east-1:111122223333:application-inference-profile/abc123"
    settings = {"existing.guardrail_arn": guardrail, "existing.guardrail_version": "3"}
    settings |= {"enrichment.memory_mb": "2048", "enrichment.inference_profile": profile}
    key = "arn:aws:kms:us-east-1:111122223333:key/abc-123"
    dev = synth("dev", **settings, **{"existing.guardrail_key_arn": key})
    assert any(key in statement["Resource"] for statement in dev.statements("Runtime"))
    runtime = dev.runtime["Resources"]["Agents8DC46436"]["Properties"]
    assert [runtime["EnvironmentVariables"][f"GUARDRAIL_{key}"] for key in ("ID", "VERSION")] == [
        guardrail,
        "3",
    ]
    assert not dev.of_type(None, "AWS::Bedrock::Guardrail")
    assert any(guardrail in statement["Resource"] for statement in dev.statements("Runtime"))
    assert any(profile in statement["Resource"] for statement in dev.statements("Enrichment"))
    functions = dev.of_type("Enrichment", "AWS::Lambda::Function").values()
    assert {function["Properties"]["MemorySize"] for function in functions} == {2048}


def test_a_stage_without_enrichment_keeps_its_data(synth, prod):
    off = synth("prod", **{"enrichment.enabled": "false", "pipeline.repository": "acme/sales"})
    assert set(off.templates) == {"State", "Runtime", "Pipeline"}
    assert off.state["Resources"] == prod.state["Resources"]


def test_a_corpus_is_checked_again_when_it_gains_what_no_bundle_takes(tmp_path):
    project = make_project(tmp_path, {"acme.py": "", "corpora/playbook/a.md": "Listen."})
    stage = load_stage("dev", {}, project)
    before = needs._digest_of_inputs(stage, project)
    (project / "corpora/playbook/pricing").symlink_to(tmp_path / "cdk")
    assert needs._digest_of_inputs(stage, project) != before


def test_files_that_the_app_leaves_open_keep_their_text(tmp_path):
    opening = "file = open({0!r}, 'w')\nfile.write({0!r})\ndef uses_the_globals(): ...\n"
    app = f"""
import pathlib, helper
from morpheus_cdk.main import main
{opening.format("before")}
def extend(morpheus):
    morpheus.notes = open("during", "w")
    morpheus.notes.write("during")
main(pathlib.Path.cwd(), extend)
"""
    shutil.copytree(PROJECT / "cdk/stages", tmp_path / "cdk/stages")
    write_files(tmp_path, {"app.py": app, "helper.py": opening.format("imported")})
    context = {"stage": "dev", "aws:cdk:bundling-stacks": []}
    env = os.environ | {"CDK_CONTEXT_JSON": json.dumps(context), "CDK_OUTDIR": "out"}
    done = subprocess.run([sys.executable, "app.py"], cwd=tmp_path, env=env, capture_output=True)
    assert done.returncode == 0 and b"Exception ignored" not in done.stderr, done.stderr
    for name in ("imported", "before", "during"):
        assert (tmp_path / name).read_text() == name
