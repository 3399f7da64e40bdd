"""What goes into an agent service, and what comes out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from morpheus_llm.errors import MorpheusError

if TYPE_CHECKING:
    from morpheus_llm.memory.session import SessionMemory


@dataclass(frozen=True)
class Guardrail:
    id: str
    version: str


@dataclass
class AgentConfig:
    model_id: str
    system_prompt: str
    max_tokens: int
    max_turns: int
    structured_output_model: type | None = None
    guardrail: Guardrail | None = None
    temperature: float | None = None
    inference_profile: str = ""  # the ARN of an application profile that serves the model


@dataclass
class AgentResult:
    output: str
    # end_turn, max_turns, max_tokens, guardrail, deadline or invalid_output
    stop_reason: str = "end_turn"
    usage: dict[str, int] | None = None
    structured_output: Any = None
    # What went wrong without failing the call: a tool that was lost, a turn that was not saved.
    warnings: list[MorpheusError] = field(default_factory=list)
    messages: list[Any] = field(default_factory=list, repr=False)  # the turn, as Converse has it


@dataclass
class RunOptions:
    system_prompt: str | None = None
    max_turns: int | None = None
    metadata: dict[str, Any] | None = None  # becomes trace attributes
    session_id: str | None = None  # no session id, no memory
    actor_id: str | None = None  # no actor, no long-term memory beyond the session
    tenant_id: str | None = None
    persona: str | None = None  # turns are replayed only to the persona that had them
    trial: bool = False  # its turns are kept apart, and it has no long-term memory
    structured_output_model: type | None = None
    context: str = ""  # shown beside the prompt, but not screened by the guardrail or stored
    guardrail: Guardrail | None = None
    caller: object = None  # for a service that binds its tools to whoever is calling
    memory: "SessionMemory | None" = None  # one that is already open, in place of the ids above
    # Called with the JSON of a structured output so far, each time that it grows.
    on_partial_output: Callable[[str], None] | None = None
    # Called in the thread that saved the turn, so it runs even if the caller has left meanwhile.
    on_saved: Callable[[AgentResult], None] | None = None
