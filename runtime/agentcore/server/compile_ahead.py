"""Compiling the bundle's modules on a second core, just before the server imports them.

The bundle has no bytecode, so compiling is more than half of the time that imports take. The
server never waits for the helper process: it compiles for itself whatever is not ready.
"""

import marshal
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from importlib import machinery
from importlib.util import source_hash
from types import CodeType
from typing import Any

from agentcore.server import compiler


def start(bundle: str, modules: Iterable[str]) -> subprocess.Popen[bytes]:
    """Have a helper compile `modules`, and all that they import from the `bundle` folder."""
    output = _Output()
    # -I and -S, so that the helper runs nothing but the standard library.
    command = [sys.executable, "-I", "-S", compiler.__file__, bundle, *modules]
    helper = subprocess.Popen(command, stdout=output.file)

    class Loader(machinery.SourceFileLoader):
        def source_to_code(self, data: Any, path: Any, **options: Any) -> CodeType:  # type: ignore[override]
            return output.take(path, data) or super().source_to_code(data, path, **options)

    find_in_folder = machinery.FileFinder.path_hook(
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (Loader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )
    sys.path_hooks.insert(0, find_in_folder)
    sys.path_importer_cache.clear()
    return helper


class _Output:
    """What the helper has written so far. A pipe would fill up and make it wait."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115 (open for good: requests import too)
        self._read_to = 0
        self._code: dict[tuple[str, bytes], bytes] = {}  # by path and source hash

    def take(self, path: str, source: bytes) -> CodeType | None:
        self._read_new_records()
        code = self._code.pop((path, source_hash(source)), None)
        return marshal.loads(code) if code else None

    def _read_new_records(self) -> None:
        """Threads may do this at once. At worst they read a record twice."""
        descriptor, at = self.file.fileno(), self._read_to
        while len(head := os.pread(descriptor, compiler.SIZE_BYTES, at)) == compiler.SIZE_BYTES:
            size = int.from_bytes(head)
            record = os.pread(descriptor, size, at + compiler.SIZE_BYTES)
            if len(record) < size:  # it is still being written
                return
            key, code = marshal.loads(record)
            self._code[key] = code
            self._read_to = at = at + compiler.SIZE_BYTES + size
