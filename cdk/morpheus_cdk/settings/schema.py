"""Dotted keys: what the settings model allows under one, and the values that a table holds."""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from types import NoneType, UnionType
from typing import Annotated, Any, TypeAliasType, Union, get_args, get_origin

from pydantic import BaseModel

from morpheus_cdk.settings.stage import Stage

type Key = tuple[str, ...]


def unwrapped(annotation: Any) -> Any:
    """The type without its alias, constraints or `| None`."""
    if isinstance(annotation, TypeAliasType):
        return unwrapped(annotation.__value__)
    members = [member for member in get_args(annotation) if member is not NoneType]
    is_optional = get_origin(annotation) in (Union, UnionType) and len(members) == 1
    return (
        unwrapped(members[0]) if is_optional or get_origin(annotation) is Annotated else annotation
    )


@cache
def fields_of(kind: Any) -> dict[str, Any]:
    """The settable fields of a table's model. Any other type has none."""
    if not (isinstance(kind, type) and issubclass(kind, BaseModel)) or kind is BaseModel:
        return {}
    fields = dict(kind.model_fields)
    if kind is Stage:
        del fields["name"]  # the stage's file gives it
    return fields


def meaning_of(key: Key) -> str:
    """The docstring below a setting's field. Empty if it has none."""
    table = type_at(key[:-1])
    models = [each for each in table.__mro__ if fields_of(each)] if fields_of(table) else []
    return next(filter(None, (_docstrings(model).get(key[-1]) for model in models)), "")


@cache
def _docstrings(model: Any) -> dict[str, str]:
    definition: Any = ast.parse(textwrap.dedent(inspect.getsource(model))).body[0]
    found = {}
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str() as text)):
                found[name] = " ".join(text.split())
    return found


def type_at(key: Key) -> Any:
    """The type of the setting at `key`, or None if there is no such setting."""
    kind: Any = Stage
    for part in key:
        if get_origin(kind) is dict:
            kind = unwrapped(get_args(kind)[1])
        elif part in fields_of(kind):
            kind = unwrapped(fields_of(kind)[part].annotation)
        else:
            return None
    return kind


def is_table(kind: Any) -> bool:
    return get_origin(kind) is dict or bool(fields_of(kind))


def is_list(kind: Any) -> bool:
    return get_origin(kind) in (tuple, list)


def leaves(table: dict[str, Any], prefix: Key = ()) -> Iterator[tuple[Key, Any]]:
    """Each value under nested tables, with its key. A list or an empty table is one value."""
    for name, value in table.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, (*prefix, name))
        else:
            yield (*prefix, name), value


def documented(kind: Any = Stage, prefix: Key = ()) -> Iterator[tuple[Key, Any]]:
    """Each setting's key and pydantic field. `<name>` stands for a name that the user chooses."""
    for name, field in fields_of(kind).items():
        key, inner = (*prefix, name), unwrapped(field.annotation)
        if fields_of(inner):
            yield from documented(inner, key)
            continue
        yield key, field
        if get_origin(inner) is dict:
            yield from documented(unwrapped(get_args(inner)[1]), (*key, "<name>"))
