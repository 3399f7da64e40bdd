"""Prints the JSON Schema from which the page's TypeScript types are made."""

import json
from typing import Any, get_type_hints

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode

from agentcore import extensions
from agentcore.config.settings import RuntimeSettings
from agentcore.web.events import Event
from agentcore.workflows import WORKFLOWS


class _ForTypeScript(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False  # or each field would become a named type

    def field_is_required(self, field: Any, total: bool) -> bool:
        """An output has every field, even one with a default."""
        return self.mode == "serialization" or super().field_is_required(field, total)


def schema() -> dict[str, Any]:
    types: list[tuple[str, JsonSchemaMode, Any]] = [("Event", "serialization", Event)]
    for name, workflow in WORKFLOWS.items():
        types.append((name, "validation", workflow.input_model))
        types.append((name, "serialization", get_type_hints(workflow.run)["return"]))
    found, definitions = TypeAdapter.json_schemas(
        [(name, mode, TypeAdapter(model)) for name, mode, model in types],
        schema_generator=_ForTypeScript,
    )
    workflows = {
        name: _object(input=found[name, "validation"], output=found[name, "serialization"])
        for name in WORKFLOWS
    }
    return definitions | _object(
        workflows=_object(**workflows) | {"title": "Workflows"},
        event=found["Event", "serialization"],
    )


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": [*properties]}


if __name__ == "__main__":
    extensions.load(RuntimeSettings.model_validate({"web": {"enabled": True}}))
    print(json.dumps(schema()))
