"""Models often send a list or an object as a JSON string. This reads such an argument."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

type Schema = dict[str, Any]


def with_json_parsed(arguments: Any, schema: Schema) -> Any:
    """The arguments, with such strings read wherever the schema takes no string."""
    return _parse_strings(arguments, schema, schema.get("$defs", {}))


def _parse_strings(value: Any, schema: Schema, definitions: Schema) -> Any:
    by_type = dict(_choices(schema, definitions))
    if isinstance(value, str) and "string" not in by_type and by_type.keys() & {"array", "object"}:
        with suppress(ValueError, RecursionError):
            value = json.loads(value, strict=False)
    if isinstance(value, list) and (items := by_type.get("array", {}).get("items")):
        return [_parse_strings(item, items, definitions) for item in value]
    if isinstance(value, dict) and (fields := by_type.get("object", {}).get("properties")):
        return {
            key: _parse_strings(item, fields.get(key), definitions) for key, item in value.items()
        }
    return value


def _choices(schema: Any, definitions: Schema) -> Iterator[tuple[str, Schema]]:
    """Each type that the schema allows, with its own part of the schema."""
    if not isinstance(schema, dict):
        return
    for choice in (schema, *schema.get("anyOf", ()), *schema.get("oneOf", ())):
        if isinstance(choice, dict):
            choice = definitions.get(choice.get("$ref", "").rpartition("/")[2], choice)
            types = choice.get("type", [])
            for name in [types] if isinstance(types, str) else types:
                yield name, choice
