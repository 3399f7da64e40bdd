"""Refuses code that imports a package which this machine has and the bundle lacks."""

import ast
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from agentcore.extensions import HOW_TO_ADD_A_MODULE
from morpheus_cdk.bundling.sources import CLI_ONLY
from morpheus_llm.errors import MorpheusError


def check_imports(bundled: Iterable[str], code: Mapping[str, bytes], *, in_functions: bool) -> None:
    """Our own code imports optional packages inside functions, and bundles them when they're on."""
    packages = top_level(bundled) | sys.stdlib_module_names
    for name, source in code.items():
        wanted = _imports_of(name, source, in_functions) if name.endswith(".py") else ()
        if any(f"{module.replace('.', '/')}/".startswith(CLI_ONLY) for module in wanted):
            message = f"{name} imports from {CLI_ONLY}, which only the `morpheus` command has."
            raise MorpheusError("not_configured", f"{message} Remove that import.")
        if missing := {module.partition(".")[0] for module in wanted} - packages:
            message = f"{name} imports {min(missing)}, which the bundle lacks."
            raise MorpheusError("not_configured", f"{message} {HOW_TO_ADD_A_MODULE}")


def top_level(files: Iterable[str]) -> set[str]:
    return {re.split(r"[/.]", file)[0] for file in files}


@lru_cache(maxsize=2000)  # `morpheus dev` checks every file after each edit
def _imports_of(name: str, source: bytes, in_functions: bool) -> tuple[str, ...]:
    return tuple(_imports(ast.parse(source, name), in_functions))


def _imports(node: ast.AST, in_functions: bool) -> Iterator[str]:
    """All but those that the code is ready to do without."""
    match node:
        case ast.Import(names=names):
            yield from (alias.name for alias in names)
        case ast.ImportFrom(module=str() as module, names=names, level=0):
            yield from (f"{module}.{alias.name}" for alias in names)
        case ast.If(test=test) if ast.unparse(test).endswith("TYPE_CHECKING"):
            pass
        case ast.Try(handlers=handlers) if any(map(_catches_a_missing_module, handlers)):
            pass
        case ast.FunctionDef() | ast.AsyncFunctionDef() if not in_functions:
            pass
        case ast.Module() | ast.stmt() | ast.excepthandler() | ast.match_case():
            for child in ast.iter_child_nodes(node):
                yield from _imports(child, in_functions)


def _catches_a_missing_module(handler: ast.ExceptHandler) -> bool:
    caught = ast.unparse(handler.type) if handler.type else ""
    return "ImportError" in caught or "ModuleNotFoundError" in caught
