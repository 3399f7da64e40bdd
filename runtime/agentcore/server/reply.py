"""The reply to a request. A field that was not set is not sent."""

from typing import Any, Literal, Self

from pydantic import BaseModel

from morpheus_llm.errors import ErrorCode, MorpheusError


class Problem(BaseModel):
    code: ErrorCode | str  # an extension may raise one of its own
    message: str

    @classmethod
    def of(cls, error: MorpheusError) -> Self:
        return cls(code=error.code, message=str(error.message))


class Envelope(BaseModel):
    type: Literal["reply"] = "reply"  # only in a stream
    request_id: str
    version: str
    cost_usd: float
    tools: list[str] = []  # this and the next only in a trial
    offered_tools: list[str] = []

    def as_sent(self) -> dict[str, Any]:
        """With the outcome ahead of what every reply has."""
        fields = self.model_dump(exclude_unset=True)
        return {k: v for k, v in fields.items() if k not in Envelope.model_fields} | fields


class Success(Envelope):
    ok: Literal[True]
    output: Any
    stop_reason: str
    warnings: list[Problem] = []
    usage: dict[str, int]


class Failure(Envelope):
    ok: Literal[False]
    error: Problem
