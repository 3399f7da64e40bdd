"""What is in the zips that the plain CDK CLI stages."""

import json
import os
import re
import shutil
import subprocess
import tomllib
import zipfile
from contextlib import nullcontext
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import agentcore
import enrichment
import morpheus_llm
from agentcore.config.settings import RuntimeSettings
from morpheus_cdk.bundling import bundler as bundling
from morpheus_cdk.bundling.bundler import Bundler
from morpheus_cdk.bundling.imports import check_imports
from morpheus_cdk.requirements import GROUPS, requirements_file
from morpheus_cdk.stages import load_stage
from morpheus_cdk.toolkit import CDK_LIBRARY, cdk_command
from morpheus_llm.errors import MorpheusError
from tests.infra.synthesis import PROJECT

AARCH64 = 183  # in an ELF header


def cdk(*args, out):
    command = cdk_command(*args, "--no-notices", "--quiet", "--output", str(out), project=PROJECT)
    env = os.environ | {"CDK_HOME": str(out), "JSII_SILENCE_WARNING_END_OF_LIFE_NODE_VERSION": "20"}
    # No credentials at all: synthesis must not need them.
    env = {name: value for name, value in env.items() if "ACCESS_KEY" not in name}
    return subprocess.run(command, cwd=PROJECT, env=env, capture_output=True, text=True)


@pytest.fixture(scope="module")
def assets(tmp_path_factory):
    """Each component's zip, found the way CloudFormation would: by the key in its template."""
    out = tmp_path_factory.mktemp("cdk.out")
    done = cdk("synth", "-c", "stage=prod", "-c", "phone_region=GB", out=out)
    assert done.returncode == 0, done.stderr
    reports = json.loads((out / "validation-report.json").read_text())["pluginReports"]
    assert not any(report["violations"] for report in reports)
    keys = {}
    for template in out.glob("*.template.json"):
        for resource in json.loads(template.read_text())["Resources"].values():
            match resource.get("Properties"):
                case {"Handler": handler, "Code": {"S3Key": key}}:
                    keys[handler.split(".")[-2]] = key
                case {"AgentRuntimeArtifact": {"CodeConfiguration": {"Code": {"S3": location}}}}:
                    keys["runtime"] = location["Prefix"]
    assert set(keys) == {"runtime", "intake", "scorer", "writer", "log_retention"}
    yield {name: zipfile.ZipFile(out / f"asset.{key}") for name, key in keys.items()}
    shutil.rmtree(out)


def top_level(archive):
    return {name.split("/")[0] for name in archive.namelist()}


def test_the_cli_reports_a_mistyped_key_without_a_traceback(tmp_path):
    done = cdk("synth", "-c", "stage=dev", "-c", "regoin=eu-west-1", out=tmp_path)
    assert done.returncode == 1
    assert "-c: regoin is not a setting. Did you mean region?" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("component", ["runtime", "scorer", "writer"])
def test_a_bundle_is_for_arm_readable_and_free_of_this_machine(assets, component):
    archive = assets[component]
    names = archive.namelist()
    assert len(names) == len(set(names))
    assert {info.external_attr >> 16 for info in archive.infolist()} <= {0o100644, 0o100755}
    libraries = [name for name in names if re.search(r"\.so(\.\d+)*$", name)]
    assert {archive.open(name).read(20)[18] for name in libraries} == {AARCH64}
    assert [name for name in names if re.search(r"(^|/)\.(env|git|lock)$|\.pth$", name)] == []
    assert {"morpheus_llm/models.py", "botocore/data/endpoints.json"} <= set(names)
    assert any(name.endswith(".dist-info/METADATA") for name in names)
    assert not {"morpheus_cdk", "morpheus_cli", "morpheus_local", "tests"} & top_level(archive)
    ours_and_metadata = [name for name in names if re.search(r"morpheus_llm/|\.dist-info/", name)]
    for place in (str(PROJECT), str(Path.home() / ".cache")):
        assert not any(place.encode() in archive.read(name) for name in ours_and_metadata)


def test_the_runtime_zip_is_what_agentcore_takes(assets):
    archive = assets["runtime"]
    assert [name for name in archive.namelist() if re.search(r"__pycache__|\.pyc$", name)] == []
    assert archive.read("main.py") == archive.read("agentcore/main.py")
    (launcher,) = (info for info in archive.infolist() if info.filename.startswith("bin/"))
    assert launcher.external_attr >> 16 == 0o100755
    assert archive.read("bin/opentelemetry-instrument").startswith(b"#!/usr/bin/env python3\n")
    settings = RuntimeSettings.model_validate_json(archive.read("agentcore/config/bundled.json"))
    assert settings.phone_region == "GB"
    assert not {"enrichment", "playwright", "awscrt"} & top_level(archive)


def test_lambdas_have_hash_based_bytecode_and_only_the_scorer_has_the_agent_stack(assets):
    for module in ("enrichment/handlers/__pycache__/writer", "boto3/__pycache__/session"):
        flags = assets["writer"].read(f"{module}.cpython-312.pyc")[4:8]
        assert int.from_bytes(flags, "little") == 0b01  # hash-based, unchecked
    assert {"strands", "mcp"} <= top_level(assets["scorer"])
    for component in ("intake", "writer"):
        assert not {"strands", "mcp", "agentcore"} & top_level(assets[component])


def test_voice_and_browser_fit_beside_the_runtimes_packages():
    bundle = Bundler(load_stage("dev", {}, PROJECT), PROJECT).for_runtime(["voice", "browser"])
    archive = zipfile.ZipFile(bundle.path)
    assert {"playwright", "awscrt", "strands"} <= top_level(archive)
    assert archive.getinfo("playwright/driver/node").external_attr >> 16 == 0o100755


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """Moves the deployed code to another folder, and returns it."""

    def move():
        folder = tmp_path / "another folder"
        for package in (morpheus_llm, enrichment, agentcore):
            moved = folder / package.__name__
            shutil.copytree(package.__path__[0], moved, copy_function=shutil.copyfile)
            monkeypatch.setattr(package, "__path__", [str(moved)])
        return folder

    return move


def test_the_same_code_gives_the_same_bytes_in_another_folder_and_cache(copy, monkeypatch):
    stage = load_stage("prod", {}, PROJECT)
    here = Bundler(stage, PROJECT).for_lambda("lambda")
    folder = copy()
    for stray in (".env", "prod.env", "models.py~", ".DS_Store", "key.pem"):
        (folder / "morpheus_llm" / stray).write_text("SECRET=1")
    monkeypatch.setenv("MORPHEUS_BUNDLE_CACHE", str(folder / "cache"))
    there = Bundler(stage, folder).for_lambda("lambda")
    assert there.path != here.path
    assert (there.digest, there.path.read_bytes()) == (here.digest, here.path.read_bytes())


def test_what_changes_which_bundle(copy, monkeypatch):
    folder = copy()

    def digests(**overrides):
        bundler = Bundler(load_stage("prod", overrides, PROJECT), folder)
        made = [bundler.for_runtime(), bundler.for_lambda("scorer"), bundler.for_lambda("lambda")]
        return [bundle.digest for bundle in made]

    def changed(**overrides):
        return [old != new for old, new in zip(first, digests(**overrides), strict=True)]

    first = digests()
    for file in ("docs/settings.md", "tests/test_more.py"):
        (folder / file).parent.mkdir()
        (folder / file).write_text("new")
    assert changed(**{"memory.expiry_days": "9"}) == [False, False, False]
    assert changed(**{"agents.dialler.max_turns": "3"}) == [True, False, False]
    assert changed(**{"enrichment.fresh_days": "3"}) == [False, True, True]
    with monkeypatch.context() as patched:
        patched.setattr(bundling, "TRACING_LAUNCHER", b"# edited")
        assert changed() == [True, False, False]
    with (folder / "morpheus_llm/models.py").open("a") as file:
        file.write("# edited\n")
    assert changed() == [True, True, True]


def test_a_projects_corpus_replaces_the_sample_of_its_name(tmp_path):
    (tmp_path / "corpora/playbook").mkdir(parents=True)
    (tmp_path / "corpora/playbook/ours.md").write_text("Our way.")
    bundle = Bundler(load_stage("dev", {}, PROJECT), tmp_path).for_runtime()
    corpora = [name for name in zipfile.ZipFile(bundle.path).namelist() if "/corpora/" in name]
    assert [name for name in corpora if "/playbook/" in name] == [
        "agentcore/corpora/playbook/ours.md"
    ]
    assert any("/objections/" in name for name in corpora)


def test_a_bundle_past_the_limit_is_refused_every_time(monkeypatch):
    monkeypatch.setattr(bundling, "LAMBDA_LIMITS_MB", (250, 1))
    stage = load_stage("dev", {"enrichment.fresh_days": "1234"}, PROJECT)
    for _ in range(2):
        with pytest.raises(MorpheusError, match=r"lambda bundle is \d+ MB zipped .* 250 and 1\."):
            Bundler(stage, PROJECT).for_lambda("lambda")


def pins(group):
    return dict(re.findall(r"(?m)^([\w.-]+)==(\S+)", requirements_file(group).read_text()))


def test_requirement_files_agree_with_pyproject_and_each_other():
    groups = tomllib.loads((PROJECT / "pyproject.toml").read_text())["dependency-groups"]

    def direct(group):
        for item in groups[group]:
            is_group = isinstance(item, dict)
            yield from direct(item["include-group"]) if is_group else [Requirement(item)]

    assert set(GROUPS) == set(groups) - {"dev", "extensions"}
    everything = {}
    for group in GROUPS:
        pinned = pins(group)
        for wanted in direct(group):
            version = pinned.get(canonicalize_name(wanted.name), "0")
            assert version in wanted.specifier, "uv run python -m morpheus_cdk.requirements"
        for name, version in pinned.items():
            assert everything.setdefault(name, version) == version
        text = requirements_file(group).read_text()
        assert text.count(" \\\n    --hash=sha256:") >= len(pinned)
        assert not re.search(r"://|--(extra-)?index|--find-links", text)


@pytest.mark.parametrize(
    ("source", "is_refused"),
    [
        ("import os.path, strands\nfrom . import sibling", False),
        ("import os, numpy", True),
        ("class A:\n  def f(self):\n    from numpy.linalg import det", True),
        ("try:\n  import numpy\nexcept ImportError:\n  pass", False),
        ("try:\n  import numpy\nexcept KeyError:\n  pass", True),
        ("if TYPE_CHECKING:\n  import numpy", False),
    ],
)
def test_an_import_that_the_bundle_lacks_stops_synthesis(source, is_refused):
    refusal = pytest.raises(MorpheusError, match=r"a\.py imports numpy")
    with refusal if is_refused else nullcontext():
        check_imports(["strands/__init__.py"], {"a.py": source.encode()}, in_functions=True)


def test_the_checkout_pins_whatever_the_wheel_leaves_open():
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())
    asked = list(map(Requirement, project["project"]["dependencies"]))
    pinned = dict(pin.split("==") for pin in project["tool"]["uv"]["constraint-dependencies"])
    ranges = {each.name: each.specifier for each in asked if "==" not in str(each.specifier)}
    assert {"aws-cdk-lib", "boto3", "typer"} <= ranges.keys() == pinned.keys()
    assert all(pinned[name] in allowed for name, allowed in ranges.items())
    assert pinned["aws-cdk-lib"] == CDK_LIBRARY
