"""The mixes of tools that no agent may hold, because planted text could abuse them."""

import re
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

from strands.tools import ToolProvider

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

_WEB = frozenset({Capability.READS_OUTSIDERS, Capability.REACHES_ANY_HOST})
_CODE = frozenset({Capability.RUNS_CODE_IN_CONTAINER, Capability.REACHES_ANY_HOST})

# Strands' own tools declare nothing, so they are known by the module that defines them.
# File and environment access counts as code: it reads credentials and rewrites the program.
_STRANDS_MODULE = r"\b(?:strands_tools|strands[./]vended_tools)[./](\w+)"
_STRANDS_TOOLS = {
    _CODE: "shell _bash python_repl editor file_editor edit read write file_read file_write"
    " environment load_tool cron use_aws use_computer mcp_client calculator",
    _WEB: "http_request web_fetch browser tavily exa bright_data rss a2a_client",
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
            yield _name_of(tool), _capabilities(tool)


def _name_of(tool: Any) -> str:
    for attribute in ("tool_name", "name", "__name__"):
        if isinstance(name := getattr(tool, attribute, None), str):
            return name
    return tool if isinstance(tool, str) else type(tool).__name__


def _capabilities(tool: Any) -> frozenset[Capability]:
    if hasattr(tool, "capabilities"):
        return capabilities_of(tool)
    if isinstance(tool, ToolProvider):  # an MCP server that nobody has vouched for
        return _WEB
    if module := re.search(_STRANDS_MODULE, _module_of(tool)):
        for capabilities, names in _STRANDS_TOOLS.items():
            if module[1] in names.split():
                return capabilities
    return frozenset()


def _module_of(tool: Any) -> str:
    """Strands takes a tool as a file or import path, a module or a decorated function."""
    if isinstance(tool, str):
        return tool
    return str(tool.__name__ if isinstance(tool, ModuleType) else tool.__module__)
