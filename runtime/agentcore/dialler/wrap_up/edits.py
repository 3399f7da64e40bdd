"""A rep's corrections to a draft that is not yet confirmed."""

import asyncio
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from agentcore.dialler.wrap_up.changes import Change
from agentcore.dialler.wrap_up.draft import Draft, FollowUp
from agentcore.dialler.wrap_up.summary import MAX_TASKS, Line, Outcome, Summary, Task
from agentcore.time_zones import zone_named
from morpheus_llm.errors import MorpheusError
from morpheus_llm.guardrail import Blocked, masked
from morpheus_llm.types import Guardrail


class TaskEdit(Task):
    model_config = ConfigDict(extra="forbid")


class ChangeEdit(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    apply: bool | None = None
    new: str | None = Field(default=None, max_length=200)


class Edits(BaseModel):
    """What is left out stays as it is."""

    model_config = ConfigDict(extra="forbid")

    title: Line | None = None
    summary: Summary | None = None
    outcome: Outcome | None = None
    tasks: list[TaskEdit] | None = Field(default=None, max_length=MAX_TASKS)  # all of them
    changes: dict[str, ChangeEdit] = Field(default={}, max_length=20)  # by id


async def screened[M: BaseModel](guardrail: Guardrail | None, typed: M, *names: str) -> M:
    """With these fields masked. No model reads them, so nothing else would."""
    if not guardrail:
        return typed
    try:
        values = await asyncio.gather(*(masked(guardrail, getattr(typed, n)) for n in names))
    except Blocked as error:
        raise MorpheusError("no_answer", "The guardrail blocked this. Reword it.") from error
    return typed.model_copy(update=dict(zip(names, values, strict=True)))


async def edited(draft: Draft, edits: Edits, guardrail: Guardrail | None, region: str) -> Draft:
    zone = zone_named(draft.time_zone)
    if edits.changes.keys() - {change.id for change in draft.changes}:
        raise MorpheusError("invalid_input", "edits.changes: use the ids of this draft's changes.")

    def revised(change: Change) -> Change:
        edit = edits.changes.get(change.id, ChangeEdit())
        if edit.new is not None and change.kind in ("task_completed", "do_not_call"):
            message = f"Change {change.id} takes no value. Switch it on or off, with `apply`."
            raise MorpheusError("invalid_input", message)
        if edit.new is not None:
            change = change.to(edit.new, zone, draft.contact.regions(region))
        return change if edit.apply is None else change.model_copy(update={"apply": edit.apply})

    changes = [revised(change) for change in draft.changes]
    edits = await screened(guardrail, edits, "title", "summary")
    call: dict[str, Any] = edits.model_dump(
        include={"title", "summary", "outcome"}, exclude_none=True
    )
    if edits.tasks is not None:
        tasks = await asyncio.gather(*(screened(guardrail, t, "subject") for t in edits.tasks))
        call["tasks"] = [FollowUp.of(task, zone) for task in tasks]
    return draft.model_copy(update={"call": draft.call.model_copy(update=call), "changes": changes})


def reinterpreted(edits: Edits, draft: Draft) -> Iterator[str]:
    """The amounts and numbers that were not taken as typed, for the rep to check."""
    for change in draft.changes:
        typed = edits.changes.get(change.id, ChangeEdit()).new
        is_figure = change.kind in ("deal_amount", "phone", "mobile")
        if (
            typed
            and is_figure
            and change.apply
            and typed.replace(" ", "") != change.new.replace(" ", "")
        ):
            yield f"“{typed.strip()}” was read as {change.new}. Check it before you log the call."
