"""Builds the web app's page from its lock file, in the cache and never among its sources."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from filelock import FileLock

from morpheus_cdk.bundling import archive, sources
from morpheus_cdk.bundling.sources import Files
from morpheus_cdk.stages import shipped_project
from morpheus_llm.errors import MorpheusError

SOURCES = shipped_project() / "web"
_PINS = ("package.json", "package-lock.json")


def page_sources(folder: Path = SOURCES) -> Files:
    """All that a build reads. Generated types are only for the type checker."""
    files = {name: (folder / name).read_bytes() for name in (*_PINS, "build.mjs", "tsconfig.json")}
    code = sources.files_under(folder / "src", "src")
    return files | {name: text for name, text in code.items() if not name.endswith(".d.ts")}


def build_page(code: Files, cache: Path) -> Files:
    """`index.html` and `assets/*`, from what `page_sources` gave."""
    # The assets' names depend on the path from the sources to the packages, so that is fixed.
    with tempfile.TemporaryDirectory(dir=_packages(code, cache)) as scratch:
        folder = Path(scratch)
        sources.write(code, folder)
        _run(["node", "build.mjs", "out"], folder, "The web app's page could not be built.")
        return {name: content for name, content, _ in archive.entries_under(folder / "out")}


def _packages(code: Files, cache: Path) -> Path:
    """The folder that holds `node_modules`, where esbuild is a binary for this machine."""
    pins = {name: code[name] for name in _PINS}
    folder = cache / f"page-packages-{sources.digest(pins, sys.platform, platform.machine())[:16]}"
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            print("Installing the web app's packages, once...", file=sys.stderr)
            partial = folder.with_suffix(".partial")  # which `npm ci` empties, if one was left
            sources.write(pins, partial)
            options = ["--omit=dev", "--include=optional", "--ignore-scripts", "--no-audit"]
            failure = "npm could not install the web app's packages. Check `npm ping`."
            _run(["npm", "ci", *options, "--prefer-offline"], partial, failure)
            partial.rename(folder)
    return folder


def _run(command: list[str], folder: Path, failure: str) -> None:
    if not (program := shutil.which(command[0])):
        raise MorpheusError(
            "not_configured",
            f"Building the web app needs `{command[0]}`, which comes with Node.js 20 or later."
            " Install it from https://nodejs.org, or set web.enabled = false.",
        )
    done = subprocess.run(
        [program, *command[1:]],
        cwd=folder,
        env=os.environ | {"NO_COLOR": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        raise MorpheusError("unavailable", f"{failure}\n{done.stderr.strip()[:3000]}")
