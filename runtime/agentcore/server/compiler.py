"""The helper process of `compile_ahead`. It follows import lines, and runs none of the code.

For each file it writes the size of a record, and then the record: ((path, source hash), code).
"""

import gc
import marshal
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import resolve_name, source_hash
from pathlib import Path

SIZE_BYTES = 4
# The server compiles these itself, so that both cores have about as much to do.
_LEFT_TO_THE_SERVER = ("boto3", "botocore", "uvicorn")
# An indented import may never run, so it is not followed.
_IMPORT = re.compile(rb"\n(?:import ([\w.]+)|from ([\w.]+) import (\([^)]*|.*))")


def main(bundle: str, *modules: str) -> None:
    gc.disable()
    warnings.simplefilter("ignore")  # they would be lines in the log that are not JSON
    seen: set[str] = set()
    for module in modules:
        for path, source in files_of(module, bundle, seen):
            with suppress(SyntaxError):  # the server reports it, if it does import the file
                code = marshal.dumps(compile(source, path, "exec", dont_inherit=True))
                record = marshal.dumps(((path, source_hash(source)), code))
                sys.stdout.buffer.write(len(record).to_bytes(SIZE_BYTES) + record)
                sys.stdout.buffer.flush()


def files_of(module: str, bundle: str, seen: set[str]) -> Iterator[tuple[str, bytes]]:
    """The path and source of each file that importing `module` would run, in that order."""
    if module in seen or module.partition(".")[0] in _LEFT_TO_THE_SERVER:
        return
    seen.add(module)
    parent = module.rpartition(".")[0]
    if parent:
        yield from files_of(parent, bundle, seen)
    stem = f"{bundle}/{module.replace('.', '/')}"
    for path, package in ((f"{stem}/__init__.py", module), (f"{stem}.py", parent)):
        if Path(path).is_file():
            source = Path(path).read_bytes()
            yield path, source
            for imported in _imports_in(source, package):
                yield from files_of(imported, bundle, seen)


def _imports_in(source: bytes, package: str) -> Iterator[str]:
    for whole, origin, names in _IMPORT.findall(b"\n" + source):
        with suppress(ImportError):  # a line of a docstring can look like an import
            module = resolve_name((whole or origin).decode(), package)
            yield module
            yield from (f"{module}.{name.decode()}" for name in re.findall(rb"\b[a-z_]\w*", names))


if __name__ == "__main__":
    main(*sys.argv[1:])
