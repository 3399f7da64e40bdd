"""Who a request is for."""

from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class SessionContext:
    """Reaches tools through their closures, so the model can neither see nor choose it."""

    tenant_id: str = field(repr=False)
    actor_id: str | None = field(repr=False)
    session_id: str = field(repr=False)
    persona: str
    jwt: str | None = field(default=None, repr=False)


# Set by the request path, so that an agent defined once can bind its tools to each caller.
current_session: ContextVar[SessionContext] = ContextVar("current_session")
