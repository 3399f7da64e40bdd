"""In a trial our clients refuse to write, whoever's workflow or tool holds them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from morpheus_llm.errors import MorpheusError

NOT_TRIED = "It was not run, because"  # starts a refusal of the smoke test, which looks for it

_is_trial = ContextVar("is_trial", default=False)
_is_smoke_test = ContextVar("is_smoke_test", default=False)


@contextmanager
def as_trial(is_trial: bool, is_smoke_test: bool = False) -> Iterator[None]:
    tokens = _is_trial.set(is_trial), _is_smoke_test.set(is_smoke_test)
    try:
        yield
    finally:
        for token in tokens:
            token.var.reset(token)


def in_a_trial() -> bool:
    return _is_trial.get()


def may_run_tools() -> bool:
    """Not in the smoke test: nobody chose its input, and a user's tool could write anywhere."""
    return not _is_smoke_test.get()


def before_writing_to(place: str) -> None:
    if in_a_trial():
        raise MorpheusError("forbidden", f"A trial never writes to {place}.")
