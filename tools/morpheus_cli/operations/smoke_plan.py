"""Which personas and workflows a stage has, and an input for each workflow.

A process of its own finds out, since that takes importing the stage's extensions.
"""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from agentcore.needs.__main__ import main
from morpheus_cdk.needs import ask_module
from morpheus_cdk.settings.stage import Stage

_TEXT = "smoke test"
_FORMATS = {
    "date": "2030-01-15",
    "date-time": "2030-01-15T12:00:00Z",
    "time": "12:00:00",
    "duration": "PT1M",
    "email": "smoke-test@morpheus.example",
    "uri": "https://morpheus.example/",
    "uuid": "00000000-0000-4000-8000-000000000000",
    "uuid4": "00000000-0000-4000-8000-000000000000",
}
_DEEPEST = 6  # a model may hold itself


class Workflow(BaseModel):
    personas: list[str]  # those that may run it
    input: dict[str, Any] | None  # None where no valid one could be made
    is_declared: bool = False  # the input is its class's `smoke_test`
    opts_out: bool = False


class Plan(BaseModel):
    workflows: dict[str, Workflow]


def load_plan(stage: Stage, project: Path) -> Plan:
    return Plan.model_validate_json(ask_module(__name__, stage, project))


def make_plan() -> Plan:
    """For the settings and extensions that this process has loaded."""
    from agentcore.access import why_refused
    from agentcore.config.loader import load_config
    from agentcore.tools import persona_names
    from agentcore.workflows import WORKFLOWS

    config = load_config()
    personas = dict.fromkeys((config.settings.default_persona, *persona_names(config.settings)))
    return Plan(
        workflows={
            name: _entry(workflow, [p for p in personas if not why_refused(config, p, name)])
            for name, workflow in WORKFLOWS.items()
        }
    )


def _entry(workflow: Any, personas: list[str]) -> Workflow:
    declared = vars(workflow).get("smoke_test")
    if isinstance(declared, dict):
        return Workflow(personas=personas, input=declared, is_declared=True)
    input = made_up_input(workflow.input_model)
    return Workflow(personas=personas, input=input, opts_out=workflow.smoke_test is False)


def made_up_input(model: type[BaseModel]) -> dict[str, Any] | None:
    """The required fields, with as few others as the model's own validators insist on."""
    try:
        schema = model.model_json_schema()
    except Exception:  # a field's type has no JSON schema
        return None
    definitions = schema.get("$defs", {})
    required = _value(schema, definitions, 0)
    fields = {k: _value(v, definitions, 1) for k, v in schema.get("properties", {}).items()}
    for tried in (required, *(required | {k: v} for k, v in fields.items()), fields):
        try:
            model.model_validate(tried)
        except Exception:  # a user's validator may raise anything
            continue
        return dict(tried)
    return None


def _value(schema: dict[str, Any], definitions: dict[str, Any], depth: int) -> Any:
    def inner(part: dict[str, Any]) -> Any:
        return _value(part, definitions, depth + 1) if depth < _DEEPEST else None

    match schema:
        case {"examples": [value, *_]} | {"const": value} | {"enum": [value, *_]}:
            return value
        case {"default": value} if value is not None:
            return value
        case {"$ref": reference}:
            return _value(definitions[reference.rpartition("/")[2]], definitions, depth)
        case {"anyOf": [first, *_]} | {"oneOf": [first, *_]}:
            return inner(first)
        case {"type": "object"}:
            return {name: inner(schema["properties"][name]) for name in schema.get("required", [])}
        case {"type": "array", "prefixItems": items}:
            return [inner(item) for item in items]
        case {"type": "array"}:
            return [inner(schema.get("items", {}))] * schema.get("minItems", 1)
        case {"type": "integer" | "number"}:
            lowest = schema.get("minimum", schema.get("exclusiveMinimum", 0) + 1)
            return min(lowest, schema.get("maximum", lowest))
        case {"type": "boolean"}:
            return False
    text = _FORMATS.get(schema.get("format", ""), _TEXT)
    return text.ljust(schema.get("minLength", 0), "x")[: schema.get("maxLength")]


if __name__ == "__main__":
    main(lambda: make_plan().model_dump_json())
