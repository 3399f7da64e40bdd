"""The mixes of tools that no agent may hold, because planted text could abuse them."""

from collections.abc import Iterable, Iterator
from typing import Any

from morpheus_llm.errors import MorpheusError
from morpheus_llm.tools.capabilities import Capability, capabilities_of

_REFUSED = {
    (Capability.READS_OUTSIDERS, Capability.RUNS_CODE_IN_CONTAINER): (
        "planted text could run code with the runtime's credentials. Use the contained"
        " shell, editor and python_repl from the agent's `tools` setting"
    ),
    (Capability.HOLDS_CRM_DATA, Capability.REACHES_ANY_HOST): (
        "planted text could send that data out. Split the tools between two personas,"
        " or use http_request with `allowed_hosts`"
    ),
}


def check(agent_name: str, tools: Iterable[Any]) -> None:
    """Refuse a dangerous mix, naming the tools that make it."""
    described = list(_describe(tools))
    problems = []
    for pair, remedy in _REFUSED.items():
        first, second = ([name for name, can in described if wanted in can] for wanted in pair)
        if first and second:
            problems.append(
                f"Agent {agent_name} {pair[0]} ({', '.join(first)}) and also {pair[1]}"
                f" ({', '.join(second)}): {remedy}."
            )
    if problems:
        raise MorpheusError("forbidden", " ".join(problems))


def _describe(tools: Iterable[Any]) -> Iterator[tuple[str, frozenset[Capability]]]:
    for tool in tools:
        if isinstance(tool, list | tuple):  # Strands accepts nested lists
            yield from _describe(tool)
        else:
            yield _name_of(tool), capabilities_of(tool)


def _name_of(tool: Any) -> str:
    for attribute in ("tool_name", "name", "__name__"):
        if isinstance(name := getattr(tool, attribute, None), str):
            return name
    return tool if isinstance(tool, str) else type(tool).__name__
