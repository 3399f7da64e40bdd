"""In a trial our clients refuse to write, whoever's workflow or tool holds them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from morpheus_llm.errors import MorpheusError

NOT_TRIED = "It was not run, because"  # starts a refusal of the smoke test, which looks for it

_is_trial = ContextVar("is_trial", default=False)


@contextmanager
def as_trial(is_trial: bool) -> Iterator[None]:
    token = _is_trial.set(is_trial)
    try:
        yield
    finally:
        _is_trial.reset(token)


def in_a_trial() -> bool:
    return _is_trial.get()


def before_writing_to(place: str) -> None:
    if in_a_trial():
        raise MorpheusError("forbidden", f"A trial never writes to {place}.")
