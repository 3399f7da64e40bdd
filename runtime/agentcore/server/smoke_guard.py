"""Whether the smoke test may run a workflow. A trial stops only our own clients from writing.

Each version judges its own code, since the test also goes to `live` and to older versions.
Whatever is not listed here is taken to write. This guards against accidents, and is no sandbox.
"""

from collections.abc import Iterator
from typing import Any

from agentcore.config.loader import AppConfig
from agentcore.needs.uses import uses_of
from agentcore.workflows.base import BaseWorkflow

_STANDARD = (
    "__future__ abc base64 bisect calendar collections contextlib copy csv"
    " dataclasses datetime decimal difflib enum fractions functools hashlib heapq html"
    " io.StringIO itertools json logging.getLogger math operator os.environ os.getenv random re"
    " statistics string textwrap time typing unicodedata urllib.parse uuid zoneinfo"
    # Unlike an executor's threads, these stay in the trial.
    " asyncio.CancelledError asyncio.Lock asyncio.Semaphore asyncio.TaskGroup asyncio.create_task"
    " asyncio.gather asyncio.sleep asyncio.timeout asyncio.to_thread asyncio.wait_for"
)
_BUNDLED = (
    "pydantic strands.tool strands.ToolContext"
    " agentcore.config.loader agentcore.lookups.hubspot_of agentcore.session"
    " agentcore.tools.sub_agent"
    " agentcore.tools.NAMED_TOOL_FACTORIES agentcore.tools.PERSONA_TOOL_FACTORIES"
    " agentcore.tools.SubAgentConfig agentcore.tools.make_sub_agent_tool"
    " agentcore.workflows.WORKFLOWS agentcore.workflows.base"
    # Agents, whose tools do not run in the smoke test.
    " agentcore.providers agentcore.workflows.chat agentcore.workflows.research"
    " morpheus_llm.providers"
    " morpheus_llm.errors morpheus_llm.hubspot morpheus_llm.models morpheus_llm.trial"
    " morpheus_llm.types morpheus_llm.utils morpheus_llm.tools.capabilities"
    " morpheus_llm.tools.add_numbers morpheus_llm.tools.create_hubspot_mcp"
    " morpheus_llm.tools.create_tavily_mcp"
)
_HARMLESS = (*_STANDARD.split(), *_BUNDLED.split())


def why_not_to_try(workflow: type[BaseWorkflow[Any, Any]], config: AppConfig) -> str | None:
    """Why the smoke test must not run it, as a clause to follow "because". None if it may."""
    if workflow.smoke_test is False:
        return "its class has `smoke_test = False`"
    if vars(workflow).get("smoke_test") is not None:
        return None
    return next(_risky_uses(workflow.__module__, config.settings.extensions), None)


def _risky_uses(module: str, extensions: tuple[str, ...]) -> Iterator[str]:
    if _top(module) not in extensions:
        yield f"its code is in {module}, which is not one of your extensions"
        return
    for extension in _linked_to(_top(module), extensions):
        for name in sorted(uses_of(extension)):
            if not _is_within(name, (*_HARMLESS, *extensions)):
                yield f"the extension {extension} uses {name}, which might write"


def _linked_to(first: str, extensions: tuple[str, ...]) -> list[str]:
    """By imports in either direction, since an importer can hand over code of its own."""
    imports = {each: {*map(_top, uses_of(each))} for each in extensions}
    linked = [first]
    for known in linked:
        near = [each for each in extensions if each in imports[known] or known in imports[each]]
        linked += [each for each in near if each not in linked]
    return linked


def _is_within(name: str, listed: tuple[str, ...]) -> bool:
    return any(f"{name}.".startswith(f"{each}.") for each in listed)


def _top(name: str) -> str:
    return name.partition(".")[0]
