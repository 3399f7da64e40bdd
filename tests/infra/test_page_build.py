"""Building the page. These install its packages, from npm's cache after the first run."""

import json
import re
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from morpheus_cdk.bundling import page, sources
from morpheus_cdk.bundling.bundler import Bundler
from morpheus_cdk.bundling.cache import cache_folder
from morpheus_cdk.stages import load_stage
from morpheus_llm.errors import MorpheusError
from tests.infra.synthesis import PROJECT


def test_it_is_built_once_and_to_the_same_bytes_in_any_folder(tmp_path, monkeypatch):
    def bundle(_=None):
        return Bundler(load_stage("dev"), PROJECT).for_page()

    usual, among_sources = bundle(), sorted(page.SOURCES.iterdir())
    monkeypatch.setenv("MORPHEUS_BUNDLE_CACHE", str(tmp_path / "another cache"))
    run, commands = page._run, []
    monkeypatch.setattr(page, "_run", lambda *given: (commands.append(given[0][0]), run(*given)))
    with ThreadPoolExecutor() as threads:
        (built,) = set(threads.map(bundle, range(3)))
    assert commands == ["npm", "node"] and sorted(page.SOURCES.iterdir()) == among_sources
    assert (built.digest, built.path.read_bytes()) == (usual.digest, usual.path.read_bytes())
    with zipfile.ZipFile(built.path) as files:
        named = re.findall(r'"/(assets/[^"]+)"', files.read("index.html").decode())
        assert named and set(named) <= set(files.namelist())
        for name in set(files.namelist()) - {"index.html"}:  # since these are cached for good
            assert re.fullmatch(r"assets/[\w-]+-[A-Z0-9]{8}\.\w+", name)


def test_generated_types_and_installed_packages_are_no_part_of_the_sources(tmp_path):
    extras = {"src/workflows.d.ts": b"", "node_modules/left/index.js": b""}
    sources.write(page.page_sources() | extras, tmp_path)
    assert page.page_sources(tmp_path) == page.page_sources()


def test_the_lock_has_esbuild_for_every_machine_and_names_no_registry():
    packages = json.loads(page.page_sources()["package-lock.json"])["packages"]
    for machine in ("linux-x64", "linux-arm64", "darwin-arm64", "darwin-x64"):
        assert packages[f"node_modules/@esbuild/{machine}"]["integrity"]
    assert not any("resolved" in each for each in packages.values())


def test_a_broken_build_names_the_line():
    code = page.page_sources() | {"src/main.tsx": b"\nconst = 1;"}
    with pytest.raises(MorpheusError, match=r"(?s)could not be built.*src/main\.tsx:2"):
        page.build_page(code, cache_folder())


def test_without_npm_the_error_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MorpheusError, match=r"needs `npm`.*nodejs\.org"):
        page.build_page(page.page_sources(), tmp_path)
