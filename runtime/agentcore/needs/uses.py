"""What an extension's source takes from outside itself, as dotted names like `httpx2.post`."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path

_BUILTINS = ("open", "eval", "exec", "__import__")  # which need no import to reach outside
_REGISTRIES = ("WORKFLOWS", "NAMED_TOOL_FACTORIES")  # through which any extension can be called


def files_of(extension: str) -> list[Path]:
    file = Path(str(import_module(extension).__file__))
    return [*file.parent.rglob("*.py")] if file.name == "__init__.py" else [file]


@cache
def uses_of(extension: str) -> frozenset[str]:
    trees = (ast.parse(file.read_bytes(), file) for file in files_of(extension))
    return frozenset(name for tree in trees for name in _uses(tree))


def _uses(tree: ast.Module) -> Iterator[str]:
    modules: dict[str, set[str]] = defaultdict(set)  # by the name that the file calls them
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=aliases):
                for alias in aliases:
                    top = alias.name.partition(".")[0]
                    modules[alias.asname or top].add(alias.name if alias.asname else top)
            case ast.ImportFrom(module=module, names=aliases, level=0):
                yield from (f"{module}.{alias.name}" for alias in aliases)
            case ast.Name(id=name) if name in _BUILTINS:
                yield name
            case ast.Constant(value=str() as text) if text.startswith("strands"):
                yield text  # Strands takes a tool by its import path
            case (
                ast.Subscript(value=owner, ctx=ast.Load())
                | ast.Attribute(value=owner, attr="get" | "items" | "values")
            ) if ast.unparse(owner).endswith(_REGISTRIES):
                yield f"an entry of {ast.unparse(owner).rpartition('.')[2]}"
    for first, *rest in _dotted_names(tree):
        yield from (".".join([module, *rest]) for module in modules.get(first, ()))


def _dotted_names(node: ast.AST) -> Iterator[list[str]]:
    attributes: list[str] = []
    while isinstance(node, ast.Attribute):
        attributes.insert(0, node.attr)
        node = node.value
    if isinstance(node, ast.Name):
        yield [node.id, *attributes]
    for child in ast.iter_child_nodes(node):
        yield from _dotted_names(child)
