"""Reads a Question on stdin, and writes Needs to stdout. A refusal goes there too, with exit 3."""

import gc
import os
from collections.abc import Callable

REFUSED = 3


def main(instead: Callable[[], str] | None = None) -> None:
    """`instead` is called once the stage's agents are loaded, and its text replaces the Needs."""
    gc.disable()  # a short process whose imports make many objects, and no garbage
    reply = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever an extension prints must not spoil the answer
    from agentcore.needs import Question
    from agentcore.needs.discovery import needs_of
    from morpheus_llm.errors import MorpheusError

    try:
        needs = needs_of(Question.model_validate_json(input()))
        answer, status = instead() if instead else needs.model_dump_json(), 0
    except MorpheusError as error:
        answer, status = error.message, REFUSED
    print(answer, file=reply, flush=True)
    os._exit(status)  # without waiting for any thread that an extension started


if __name__ == "__main__":
    main()
