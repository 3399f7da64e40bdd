"""The next version of the code, started before its edit is made.

It is a copy of the last version, with forks that have imported some of our modules and wait. One
that has read no file that the edit changes carries on as if it had started on it.
"""

import json
import marshal
import shutil
import sys
import tempfile
from collections.abc import Collection
from functools import lru_cache
from importlib.util import MAGIC_NUMBER
from pathlib import Path

from agentcore import extensions
from morpheus_cdk.bundling import sources
from morpheus_cdk.bundling.sources import Files
from morpheus_cdk.needs import environment_of
from morpheus_local.dev.forks import Fork, ForkServer

_TAG = sys.implementation.cache_tag
_UNCHECKED_HASH = (1).to_bytes(4, "little") + bytes(8)  # the rest of a .pyc file's header
# What each job's forks import ahead, the one that gets furthest first.
_AHEAD = {
    "serve": [["agentcore.server.app", *extensions.SHIPPED], ["agentcore.server.app"]],
    "ask_needs": [["agentcore.needs.discovery"]],
}


class NextVersion:
    """Its forks stop importing when they come to a file that is `likely_to_change`."""

    def __init__(
        self, server: ForkServer, files: Files, region: str, likely_to_change: Collection[str]
    ) -> None:
        self._server, self._files, self._region = server, files, region
        self.folder = write_folder(server, files)
        self._forks = {
            job: [self._fork(job, ahead, likely_to_change) for ahead in choices]
            for job, choices in _AHEAD.items()
        }

    def become(self, files: Files) -> None:
        """Take these files in place of its own. `runtime` and `needs` then wait to go on."""
        changes = changes_in(files, self._files)
        if self._files.keys() - files.keys():  # even an emptied folder can be imported
            self.discard()
            self.folder, changes = write_folder(self._server, files), {}
        self.runtime, self.needs = (self._choose(job, changes) for job in _AHEAD)
        sources.write(changes, self.folder)

    def discard(self) -> None:
        for forks in self._forks.values():
            while forks:
                forks.pop().close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _choose(self, job: str, changes: Files) -> Fork:
        """Keep the first fork that has read none of `changes`, or else start one."""
        forks = self._forks[job]
        chosen = next((fork for fork in forks if _is_untouched(fork, changes)), None)
        for fork in forks:
            if fork is not chosen:
                fork.close()
        if not chosen:
            chosen = self._fork(job, [], ())
            chosen.answer()
        self._forks[job] = [chosen]
        return chosen

    def _fork(self, job: str, ahead: list[str], likely_to_change: Collection[str]) -> Fork:
        env = environment_of(self._region)
        return self._server.fork(
            job, self.folder, ahead=ahead, likely_to_change=[*likely_to_change], env=env
        )


def _is_untouched(fork: Fork, changes: Files) -> bool:
    """Once it waits, it names the files that it has read. It may have failed instead."""
    report = fork.answer()
    return report.startswith("[") and changes.keys().isdisjoint(json.loads(report))


def write_folder(server: ForkServer, files: Files) -> Path:
    """Each version has its own, since a process also reads files after it has started."""
    folder = Path(tempfile.mkdtemp(dir=server.scratch))
    sources.write(files, folder)
    for record in server.packages.glob("*.dist-info"):  # the runtime's version is read from them
        (folder / record.name).symlink_to(record)
    return folder


def changes_in(files: Files, before: Files) -> Files:
    return {name: data for name, data in files.items() if before.get(name) != data}


def with_bytecode(files: Files) -> Files:
    """Raises SyntaxError, with the file's name in the bundle."""
    return files | dict(_compiled(name, files[name]) for name in files if name.endswith(".py"))


@lru_cache(maxsize=2000)
def _compiled(name: str, source: bytes) -> tuple[str, bytes]:
    code = compile(source, name, "exec", dont_inherit=True, optimize=0)
    cached = Path(name).parent / "__pycache__" / f"{Path(name).stem}.{_TAG}.pyc"
    return str(cached), MAGIC_NUMBER + _UNCHECKED_HASH + marshal.dumps(code)
