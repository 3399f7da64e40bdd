"""The files and folders that a deploy of the local stage reads."""

import ast
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import agentcore
import enrichment
import morpheus_cdk
from morpheus_cdk.bundling.code import LIBRARIES
from morpheus_cdk.requirements import extensions
from morpheus_cdk.settings.inheritance import layers_of
from morpheus_cdk.settings.layers import read_override
from morpheus_llm.errors import MorpheusError

PACKAGES = {
    package.__name__: Path(package.__path__[0])
    for package in (agentcore, enrichment, morpheus_cdk, *LIBRARIES)
}
_PROJECT_FILES = ("app.py", "cdk.json", "cdk.context.json", "pyproject.toml", extensions.FILE)


def of_agents(project: Path, overrides: Mapping[str, str]) -> set[Path]:
    """It reads the settings unchecked, so a file that is named before it exists is watched too."""
    names = ["cdk/stages", "corpora"]
    with suppress(MorpheusError):
        given = [read_override(key, text) for key, text in overrides.items()]
        for layer in (*layers_of("local", project), *given):
            agents, modules = layer.values.get("agents", {}), layer.values.get("extensions")
            names += [str(file) for agent in agents.values() if (file := agent.get("prompt_file"))]
            for module in filter(None, modules if isinstance(modules, list) else []):
                names += [f"{module}", f"{module}.py"] if f"{module}".isidentifier() else []
    return {*PACKAGES.values(), *(project / name for name in names)}


def source_of(name: str, project: Path) -> Path:
    """Where the user edits the Python file that has this name in the runtime's bundle."""
    name = "agentcore/main.py" if name == "main.py" else name
    package = PACKAGES.get(name.partition("/")[0])
    return (package.parent if package else project) / name


@dataclass(frozen=True)
class Infrastructure:
    """What can change a template or a Lambda's own code, as far as the source shows."""

    places: frozenset[Path]
    attributes: frozenset[str]  # that the project's CDK code reads, of the stage or anything else

    @property
    def ours(self) -> list[Path]:
        """The part that `morpheus dev` has imported too."""
        packages = [folder for name, folder in PACKAGES.items() if name != "enrichment"]
        return [place for place in self.places if any(map(place.is_relative_to, packages))]


def infrastructure_of(project: Path) -> Infrastructure:
    places = {PACKAGES["morpheus_cdk"], PACKAGES["enrichment"]}
    places |= {project / name for name in _PROJECT_FILES}
    attributes: set[str] = set()
    unread, read = {project / "app.py", *PACKAGES["morpheus_cdk"].rglob("*.py")}, set[Path]()
    while unread:
        read.add(file := unread.pop())
        with suppress(OSError, SyntaxError):  # the deploy will say so
            tree = ast.parse(file.read_bytes())
            is_ours = any(map(file.is_relative_to, PACKAGES.values()))
            # Ours are imported inside functions only for the runtime's sake, or its own process's.
            nodes = tree.body if is_ours else list(ast.walk(tree))
            imported = {found for node in nodes for found in _imported(node, file, project)}
            unread |= {*filter(Path.is_file, imported)} - read
            if not is_ours:
                places |= imported  # also those that are yet to be written
                places |= set(_named_paths(tree, project)) | set(_named_paths(tree, file.parent))
                attributes |= _attributes(tree)
    places |= read
    outermost = (place for place in places if places.isdisjoint(place.parents))
    return Infrastructure(frozenset(outermost), frozenset(attributes))


def _imported(node: ast.AST, file: Path, project: Path) -> Iterator[Path]:
    """Where the modules that this statement names would be."""
    match node:
        case ast.Import(names=names):
            modules, level = [alias.name for alias in names], 0
        case ast.ImportFrom(module=module, names=names, level=level):
            modules = [f"{module or ''}.{alias.name}".lstrip(".") for alias in names]
        case _:
            return
    for parts in (module.split(".") for module in modules):
        folder = PACKAGES[parts[0]].parent if parts[0] in PACKAGES else project
        folder = file.parents[level - 1] if level else folder
        for part in parts:
            yield from (folder / f"{part}.py", folder / part / "__init__.py")
            folder /= part


def _named_paths(tree: ast.AST, folder: Path) -> Iterator[Path]:
    """Such as the folder in `Code.from_asset("reminders")`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            with suppress(OSError, ValueError):  # most texts are no file's name
                path = (folder / node.value).resolve(strict=True)
                if folder in path.parents:
                    yield path


def _attributes(tree: ast.AST) -> set[str]:
    called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    return {n.attr for n in ast.walk(tree) if isinstance(n, ast.Attribute) and n not in called}
