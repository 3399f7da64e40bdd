"""The runtime's, the Lambdas' and the page's zips, built without Docker.

Dependencies are zipped once and cached. A bundle is a copy of that zip with our code appended.
"""

import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

from morpheus_cdk.bundling import archive, sources
from morpheus_cdk.bundling.archive import Entry
from morpheus_cdk.bundling.cache import cache_folder, cached
from morpheus_cdk.bundling.code import lambda_code, runtime_code
from morpheus_cdk.bundling.page import build_page, page_sources
from morpheus_cdk.requirements import PLATFORMS, extensions, requirements_file, uv_pip
from morpheus_cdk.settings.stage import Stage

type LambdaGroup = Literal["lambda", "scorer"]
type Entries = Callable[[list[str]], Iterable[Entry]]  # to add, given the packages' file names

FORMAT = 1  # of cached zips: raise it when the same inputs should give other bytes
RUNTIME_LIMITS_MB = (250, 750)  # zipped and unpacked
LAMBDA_LIMITS_MB = (250, 250)
LAUNCHER_PATH = "bin/opentelemetry-instrument"
# The script that an installer writes names the interpreter of the machine it ran on.
# On V1 a caller waits for the start, and main.py has a faster way to start tracing.
TRACING_LAUNCHER = b"""#!/usr/bin/env python3
import os
import sys

if os.environ.get("PLATFORM_VERSION") == "V1" and not sys.argv[1].startswith("-"):
    os.execvpe(sys.argv[1], sys.argv[1:], os.environ | {"START_TRACING": "1"})

from opentelemetry.instrumentation.auto_instrumentation import run

run()
"""


@dataclass(frozen=True)
class Bundle:
    path: Path
    digest: str  # of everything that went in, so that CDK need not read the zip to name it


class Bundler:
    def __init__(self, stage: Stage, project: Path) -> None:
        self.stage = stage
        self._project = project
        self._platform = PLATFORMS[stage.bundle_os, stage.architecture]

    def for_runtime(self, extra_groups: Sequence[str] = ()) -> Bundle:
        """No bytecode: AgentCore can refuse a zip that has any."""
        code = runtime_code(self.stage, self._project)
        pins = [requirements_file(group) for group in ("runtime", *extra_groups)]
        if code.own_pins:
            pins.append(code.own_pins)

        def entries(packages: list[str]) -> list[Entry]:
            code.check(packages)
            return [*_plain(code.files), (LAUNCHER_PATH, TRACING_LAUNCHER, True)]

        ours = {**code.files, LAUNCHER_PATH: TRACING_LAUNCHER}
        return self._bundle(pins, ours, entries, RUNTIME_LIMITS_MB, bytecode=False)

    def for_lambda(self, group: LambdaGroup) -> Bundle:
        return self._lambda_bundle(group, self._lambda_code, lambda _: self._compiled)

    def for_script(self, group: LambdaGroup, script: Path) -> Bundle:
        """A Lambda of one file, which changes to the rest of our code leave alone."""
        helper = script.with_name("custom_resource.py")
        code = {
            script.name: script.read_bytes(),
            f"morpheus_cdk/constructs/{helper.name}": helper.read_bytes(),
        }
        return self._lambda_bundle(group, code, lambda _: _plain(code))

    def for_page(self) -> Bundle:
        """The web app's `index.html` and assets."""
        code = page_sources()

        def build(path: Path) -> None:
            with zipfile.ZipFile(path, "w") as page:
                archive.add_entries(page, _plain(build_page(code, cache_folder())))

        digest = sources.digest(code, FORMAT)
        return Bundle(cached(f"bundle-{digest}.zip", build), digest)

    def placeholder(self) -> Bundle:
        """For commands that deploy nothing, such as `cdk destroy`, where CDK skips bundling."""
        path = cached("skipped.zip", lambda path: zipfile.ZipFile(path, "w").close())
        return Bundle(path, "skipped")

    @cached_property
    def _lambda_code(self) -> dict[str, bytes]:
        return lambda_code(self.stage)

    @cached_property
    def _compiled(self) -> list[Entry]:
        with tempfile.TemporaryDirectory() as folder:
            sources.write(self._lambda_code, Path(folder))
            archive.add_bytecode(Path(folder))
            return list(archive.entries_under(Path(folder)))

    def _lambda_bundle(self, group: str, code: Mapping[str, bytes], entries: Entries) -> Bundle:
        pins = [requirements_file(group)]
        return self._bundle(pins, code, entries, LAMBDA_LIMITS_MB, bytecode=True)

    def _bundle(
        self,
        pins: list[Path],
        code: Mapping[str, bytes],
        entries: Entries,
        limits_mb: tuple[int, int],
        *,
        bytecode: bool,
    ) -> Bundle:
        pinned = {file.stem: file.read_bytes() for file in pins}
        python = bytecode and sys.implementation.cache_tag
        base = sources.digest(pinned, FORMAT, self._platform, python)

        def build(path: Path) -> None:
            packages = cached(f"packages-{base}.zip", partial(self._install, pins, bytecode))
            shutil.copyfile(packages, path)
            with zipfile.ZipFile(path, "a") as bundle:
                archive.add_entries(bundle, entries(bundle.namelist()))
                archive.check_size(bundle, pins[0].stem, *limits_mb)

        digest = sources.digest(code, base)
        return Bundle(cached(f"bundle-{digest}.zip", build), digest)

    def _install(self, pins: list[Path], bytecode: bool, path: Path) -> None:
        groups = " + ".join(file.stem for file in pins)
        print(f"Installing the {groups} packages, once...", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            target = Path(folder, "packages")
            files = [f"--requirements={file}" for file in pins]
            options = [f"--target={target}", "--require-hashes", "--no-deps", "--link-mode=copy"]
            # A project's own packages may come from an index that its pyproject.toml names.
            is_own = pins[-1] == self._project / extensions.FILE
            cwd = self._project if is_own else Path(folder)
            uv_pip("install", *files, *options, platform=self._platform, cwd=cwd)
            _remove_traces_of_this_machine(target)
            if bytecode:
                archive.add_bytecode(target)
            with zipfile.ZipFile(path, "w") as packages:
                archive.add_entries(packages, archive.entries_under(target))


def _plain(files: Mapping[str, bytes]) -> Iterator[Entry]:
    return ((name, files[name], False) for name in sorted(files))


def _remove_traces_of_this_machine(target: Path) -> None:
    """Also what cannot run there. The rest of dist-info stays: OpenTelemetry reads it."""
    for folder in [*target.glob("bin/"), *target.rglob("__pycache__/")]:
        shutil.rmtree(folder)
    for pattern in (".lock", "*.dist-info/RECORD", "**/*.pyc", "**/*.pyi"):
        for path in list(target.glob(pattern)):
            path.unlink()
