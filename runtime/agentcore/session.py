"""Who a request is for."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Self
from uuid import uuid4

from morpheus_llm.types import RunOptions


@dataclass(frozen=True)
class SessionContext:
    """Reaches tools through their closures, so the model can neither see nor choose it."""

    tenant_id: str = field(repr=False)
    actor_id: str | None = field(repr=False)
    session_id: str = field(repr=False)
    persona: str
    jwt: str | None = field(default=None, repr=False)
    chose_persona: bool = False  # in the payload, rather than by default or by a claim

    @classmethod
    def anonymous(cls, tenant_id: str, persona: str) -> Self:
        return cls(tenant_id, None, str(uuid4()), persona)

    def run_options(self, persona: str | None = None) -> RunOptions:
        """Options that tie an agent to this caller's memory."""
        return RunOptions(
            tenant_id=self.tenant_id,
            actor_id=self.actor_id,
            session_id=self.session_id,
            persona=persona or self.persona,
        )


# Set by the request path, so that an agent defined once can bind its tools to each caller.
current_session: ContextVar[SessionContext] = ContextVar("current_session")
