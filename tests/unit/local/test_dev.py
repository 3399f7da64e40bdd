"""How `morpheus dev` sees edits, and which of them it leaves to the real deploy."""

import ast
import os
from pathlib import Path
from threading import Event
from types import SimpleNamespace
from unittest import mock

import psutil
import pytest

from agentcore.needs import Needs
from morpheus_cdk.stages import load_stage, shipped_project
from morpheus_cli.operations.deploy import deploy as gated_deploy
from morpheus_llm.errors import MorpheusError
from morpheus_local.dev import lambdas, loop, places
from morpheus_local.dev.saved import RELOADED, needs_to_deploy, settings_to_deploy
from morpheus_local.dev.session import Session
from morpheus_local.dev.watch import Watcher


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_every_way_of_saving_is_news_and_an_editors_litter_is_not(tmp_path):
    file, watcher = tmp_path / "notes/a.md", Watcher()
    watcher.watch({tmp_path / "notes"})
    write(tmp_path, {"notes/a.md": "one"})
    assert watcher.take_changes() == [file]

    times = file.stat()
    file.write_text("two")
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert watcher.take_changes() == [file]

    write(tmp_path, {"notes/.a.md.swp": "", "notes/a.md~": "two", "notes/a.md": "two"})
    (tmp_path / "notes/.#a.md").symlink_to("nowhere")
    assert not watcher.has_changes()

    write(tmp_path, {"draft": "six"})
    (tmp_path / "draft").replace(file)
    assert watcher.take_changes() == [file]
    file.unlink()
    assert watcher.take_changes() == [file] and not watcher.has_changes()


def test_files_are_watched_as_soon_as_a_stage_names_them(tmp_path):
    stage = 'extensions = ["acme"]\n[agents.coach]\nprompt_file = "prompts/coach.md"'
    write(tmp_path, {"cdk/stages/local.toml": stage, "cdk/stages/base.toml": ""})
    found = places.of_agents(tmp_path, {"agents.dialler.prompt_file": "dialler.md"})
    assert {tmp_path / n for n in ("acme", "acme.py", "prompts/coach.md", "dialler.md")} <= found


def test_infrastructure_is_what_the_app_imports_or_names(tmp_path):
    files = {
        "app.py": "def extend(morpheus):\n    from infra import queues\n    import later",
        "infra/__init__.py": "",
        "infra/queues.py": 'from . import names\nCode.from_asset("reminders")\nstage.values["a"]',
        "infra/names.py": "import shared\nnames.agents()",
        "shared.py": "",
        "acme.py": "",
        "reminders/index.py": "",
    }
    write(tmp_path, files)
    found = places.infrastructure_of(tmp_path)
    own = {str(p.relative_to(tmp_path)) for p in found.places if tmp_path in p.parents}
    assert {"app.py", "infra/names.py", "shared.py", "later.py", "reminders"} <= own
    assert "acme.py" not in own
    assert found.attributes & {*RELOADED} == {"values"}
    runtime = places.PACKAGES["agentcore"]
    assert {runtime / "config/settings.py", places.PACKAGES["enrichment"]} <= found.places
    assert runtime / "workflows/chat.py" not in found.places


@pytest.mark.parametrize(
    ("edit", "read_by_app", "keys"),
    [
        ({"agents.dialler.prompt": "Hi", "values.a": "2", "business.name": "Acme"}, [], []),
        ({"values.a": "2"}, ["values"], ["values.a"]),
        ({"values.b": "2"}, [], ["values.b"]),
        ({"secrets.billing.description": "Key"}, [], ["secrets.billing.description"]),
        ({"enrichment.max_seconds": "30"}, [], ["enrichment.max_seconds"]),
        (
            {"deadline_seconds": "9", "voice.enabled": "1"},
            [],
            ["deadline_seconds", "voice.enabled"],
        ),
    ],
)
def test_which_settings_take_a_deploy(edit, read_by_app, keys):
    old, new = (load_stage("local", {"values.a": "1"} | e, shipped_project()) for e in ({}, edit))
    assert settings_to_deploy(old, new, read_by_app) == keys


def test_no_construct_reads_a_setting_that_is_reloaded():
    """If one must, take that setting out of RELOADED."""
    cdk = places.PACKAGES["morpheus_cdk"]
    files = [cdk / "app.py", *cdk.glob("constructs/**/*.py"), *cdk.glob("stacks/**/*.py")]
    read = {
        (file.name, node.attr)
        for file in files
        for node in ast.walk(ast.parse(Path(file).read_bytes()))
        if isinstance(node, ast.Attribute) and ast.unparse(node.value).endswith("stage")
        if node.attr in RELOADED
    }
    assert read == {("parameters.py", "values")}  # their names, which do take a deploy


def test_a_change_of_needs_is_named():
    flags = dict.fromkeys(("sandbox", "browser", "strands_tools"), False)
    old = Needs(models={"a"}, workflows=("chat",), added_values=set(), **flags)
    new = old.model_copy(update={"models": frozenset("ab"), "browser": True})
    assert needs_to_deploy(old, old) == []
    assert needs_to_deploy(old, new) == ["models (b)", "browser"]


def test_the_lambdas_end_with_the_last_edit_even_if_it_undoes_one_being_deployed(monkeypatch):
    monkeypatch.setattr(lambdas, "WAIT_SECONDS", 0)
    old, new = (SimpleNamespace(shared_with_lambdas={"a.py": text}) for text in (b"1", b"2"))
    may_end = Event()
    deploys = lambdas.LambdaDeploys(may_end.wait)
    deploys.note_deployed(old)
    deploys.note_edit(old)
    assert not deploys.start_if_due()
    deploys.note_edit(new)
    assert deploys.start_if_due()
    deploys.note_edit(old)
    assert not deploys.start_if_due() and not deploys.finish(wait=False)
    may_end.set()
    assert deploys.finish(wait=True) and deploys.start_if_due()
    assert deploys.finish(wait=True) and not deploys.start_if_due()


def test_a_failed_deploy_of_the_lambdas_is_tried_again_at_the_next_edit_only(monkeypatch):
    def fail():
        raise MorpheusError("unavailable", "It failed.")

    monkeypatch.setattr(lambdas, "WAIT_SECONDS", 0)
    deploys, saved = lambdas.LambdaDeploys(fail), SimpleNamespace(shared_with_lambdas={"a": b""})
    deploys.note_edit(saved)
    assert deploys.start_if_due()
    with pytest.raises(MorpheusError, match="It failed"):
        deploys.finish(wait=True)
    assert not deploys.start_if_due()
    deploys.note_edit(saved)
    assert deploys.start_if_due()


def test_edits_keep_serving_after_a_background_deploy_that_failed_half_way():
    session = Session(shipped_project(), {}, mock.Mock(), say := mock.Mock())
    session._watcher = mock.Mock(has_changes=lambda: False)
    session._version, session._serving = 4, mock.Mock(port=1, has_ended=lambda: False)
    session._reloader = mock.Mock(runtime_id="id", live_version=lambda: 5)
    session._lambdas.finish = mock.Mock(side_effect=MorpheusError("unavailable", "UPDATE_FAILED"))
    assert session.answer("id").replaces("5")
    assert say.call_args.args[0] == "refused"


def test_a_gated_deploy_is_refused_while_live_answers_with_the_edits(monkeypatch):
    other = psutil.Process().parent()
    address = {"pid": other.pid, "started": other.create_time(), "port": 1}
    monkeypatch.setattr(loop, "standins_of", lambda _: {"runtime": {"dev": address}})
    with pytest.raises(MorpheusError, match=rf"`morpheus dev` runs \(process {other.pid}\)"):
        gated_deploy(SimpleNamespace(local=True), mock.Mock(), False, gated=True)
