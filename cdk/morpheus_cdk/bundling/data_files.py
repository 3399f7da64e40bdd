"""Refuses an extension that opens a file which the bundle lacks, before a caller finds out."""

import ast
import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path, PurePosixPath

from morpheus_cdk.bundling.sources import HIDDEN, Files
from morpheus_llm.errors import MorpheusError


def check_data_files(project: Path, extensions: Files) -> None:
    for module, source in extensions.items():
        for path in _paths_in(source) if module.endswith(".py") else ():
            places = (project / path, (project / module).parent / path)
            is_bundled = any(f"/{path}/" in f"/{name}/" for name in extensions)
            if not is_bundled and any(map(os.path.exists, places)):
                raise MorpheusError(
                    "not_configured",
                    f"{module} opens {path}, which the bundle lacks. Make the extension a package"
                    " and move that into it. Keys and certificates are never bundled: declare a"
                    " secret for each.",
                )


@lru_cache(maxsize=2000)  # `morpheus dev` checks every file after each edit
def _paths_in(source: bytes) -> tuple[PurePosixPath, ...]:
    try:
        nodes = ast.walk(ast.parse(source))
    except SyntaxError:  # importing it says where
        return ()
    paths = (
        PurePosixPath(part.value.lstrip("./") if part.value.startswith("../") else part.value)
        for node in nodes
        for part in _path_parts(node, b"__file__" in source)
        if isinstance(part, ast.Constant) and isinstance(part.value, str)
    )
    return tuple(p for p in paths if p.name and not (p.is_absolute() or p.name.startswith(HIDDEN)))


def _path_parts(node: ast.AST, knows_its_folder: bool) -> Iterator[ast.expr]:
    match node:
        case ast.Call(func=ast.Name(id="open" | "Path") | ast.Attribute(attr="Path"), args=[p, *_]):
            yield p
        case ast.BinOp(op=ast.Div(), right=part) if knows_its_folder:
            yield part
        case ast.Call(func=ast.Attribute(attr="join" | "joinpath" | "with_name"), args=parts):
            yield from parts if knows_its_folder else ()
