"""The files that go into bundles, by their names there: ours, extensions' and the corpora."""

import hashlib
import json
import os
import sys
from collections.abc import Iterable, Mapping
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

from agentcore.knowledge import corpus
from morpheus_llm.errors import MorpheusError

type Files = dict[str, bytes]

CLI_ONLY = "morpheus_sales/files/"  # spreadsheets are read on the user's machine
HIDDEN = (".", "__pycache__")  # how the names of such files and folders start
STRAY_ENDINGS = (".pyc", ".env", ".pem", ".key", ".log", ".bak", ".orig", ".rej", ".swp", "~", "#")
_RESERVED = {"app", "bin", "cdk", "corpora", "main", *sys.stdlib_module_names}


def of_packages(*packages: ModuleType) -> Files:
    files: Files = {}
    for package in packages:
        files |= files_under(Path(package.__path__[0]), package.__name__)
    left_out = (CLI_ONLY, "agentcore/corpora/")
    return {name: data for name, data in files.items() if not name.startswith(left_out)}


def of_corpora(project: Path) -> Files:
    """A project's corpus replaces the sample of the same name whole."""
    files: Files = {}
    for name, folder in corpus.folders((project / "corpora", corpus.SHIPPED_CORPORA)).items():
        files |= files_under(folder, f"agentcore/corpora/{name}")
    return files


def of_extensions(project: Path, names: Iterable[str]) -> Files:
    files: Files = {}
    for name in names:
        if name in _RESERVED or _is_installed(name, project):
            raise name_is_taken(name)
        if (project / name / "__init__.py").is_file():
            files |= files_under(project / name, name)
        elif (project / f"{name}.py").is_file():
            files[f"{name}.py"] = (project / f"{name}.py").read_bytes()
        else:
            message = f"extensions: {project} has no {name}.py or {name}/__init__.py. Add one."
            raise MorpheusError("invalid_input", message)
    return files


def name_is_taken(name: str) -> MorpheusError:
    message = f"extensions: the runtime has another module named {name}. Rename yours."
    return MorpheusError("invalid_input", message)


def write(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def digest(files: Mapping[str, bytes], *more: object) -> str:
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    return hashlib.sha256(json.dumps([hashes, more], sort_keys=True).encode()).hexdigest()


def _is_installed(name: str, project: Path) -> bool:
    """Looks past the project, whose own module would otherwise hide the installed one."""
    elsewhere = [folder for folder in sys.path if Path(folder).resolve() != project.resolve()]
    return PathFinder.find_spec(name, elsewhere) is not None


def files_under(folder: Path, prefix: str) -> Files:
    files: Files = {}
    for entry in os.scandir(folder):
        if entry.name.startswith(HIDDEN):
            continue
        if entry.is_dir(follow_symlinks=False):
            files |= files_under(Path(entry), f"{prefix}/{entry.name}")
        elif entry.is_file() and not entry.name.endswith(STRAY_ENDINGS):
            files[f"{prefix}/{entry.name}"] = Path(entry).read_bytes()
    return files
