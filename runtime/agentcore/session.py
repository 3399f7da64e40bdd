"""Who a request is for."""

from dataclasses import dataclass, field
from uuid import uuid4

from morpheus_llm import memory_ids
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
    email: str | None = field(default=None, repr=False)  # in lower case
    time_zone: str | None = None  # as the request gave it
    trial: bool = False  # an evaluation or a smoke test: read as this caller, and write nothing
    personas: tuple[str, ...] = ()  # all that the caller holds, since a token may name several
    from_page: bool = False  # the web app, rather than a backend or the command

    @classmethod
    def of(cls, options: RunOptions) -> "SessionContext":
        """Whoever the options name. With no tenant, tools reach nothing that is private."""
        if isinstance(options.caller, SessionContext):
            return options.caller
        session_id = options.session_id or str(uuid4())
        tenant_id, persona = options.tenant_id or "", options.persona or ""
        return cls(tenant_id, options.actor_id, session_id, persona, trial=options.trial)

    @property
    def caller_key(self) -> str:
        """A digest that stands for the actor or, where there is none, for the session."""
        return memory_ids.caller_key(self.tenant_id, self.actor_id, self.session_id)

    def run_options(self, persona: str | None = None) -> RunOptions:
        """Options that tie an agent's tools and memory to this caller."""
        return RunOptions(
            tenant_id=self.tenant_id,
            actor_id=self.actor_id,
            session_id=self.session_id,
            persona=persona or self.persona,
            trial=self.trial,
            caller=self,
        )
