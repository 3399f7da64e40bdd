"""What a tool can do. Synthesis derives grants from this, and refuses dangerous mixes."""

from contextlib import suppress
from enum import StrEnum
from typing import Any


class Capability(StrEnum):
    READS_OUTSIDERS = "reads text that outsiders wrote"
    HOLDS_CRM_DATA = "holds CRM data"
    RUNS_CODE_IN_CONTAINER = "runs code in the container"
    REACHES_ANY_HOST = "reaches arbitrary hosts"
    USES_CODE_INTERPRETER = "uses AgentCore Code Interpreter"
    USES_BROWSER = "uses AgentCore Browser"
    TOO_SLOW_FOR_VOICE = "cannot answer within a second"


def declare[T](tool: T, *capabilities: Capability) -> T:
    """Record what a tool or an MCP client can do, and return it."""
    tool.capabilities = frozenset(capabilities)  # type: ignore[attr-defined]
    return tool


def capabilities_of(tool: Any) -> frozenset[Capability]:
    with suppress(AttributeError):
        return frozenset(tool.capabilities)
    return frozenset()
