"""The version that replies and log lines name.

AgentCore does not tell a runtime its version's number. Nor could we ask: an endpoint names only
the version that new sessions get. So a version is named by a digest of what it runs.
"""

import hashlib
import os
import sys
from functools import cache
from importlib import import_module
from pathlib import Path

from agentcore.config.settings import RuntimeSettings

_OURS = ("agentcore", "morpheus_llm", "morpheus_sales")  # the first holds the bundled corpora
_last: tuple[RuntimeSettings | None, str] = (None, "")  # settings cannot be a cache's key


def version_of(settings: RuntimeSettings) -> str:
    global _last
    known, version = _last
    if known is not settings:
        described = _code_digest(settings.extensions) + settings.model_dump_json()
        version = hashlib.sha256(described.encode()).hexdigest()[:12]
        _last = settings, version
    return version


@cache
def _code_digest(extensions: tuple[str, ...]) -> str:
    digest = hashlib.sha256()
    for name in (*_OURS, *extensions):
        file = Path(str(import_module(name).__file__))
        for relative in _files_in(file.parent) if file.stem == "__init__" else [file.name]:
            digest.update(f"{relative}\0".encode() + (file.parent / relative).read_bytes())
    # These folders' names hold the versions of the libraries beside main.py.
    libraries = sorted(path.name for path in Path(sys.path[0]).glob("*.dist-info"))
    digest.update(" ".join(libraries).encode())
    return digest.hexdigest()


def _files_in(package: Path) -> list[str]:
    """As text, since making a Path of each, bytecode too, takes longer than reading them."""
    return sorted(
        f"{folder}/{name}".removeprefix(f"{package}/")
        for folder, _, names in os.walk(package)
        for name in names
        if not name.endswith(".pyc")
    )
