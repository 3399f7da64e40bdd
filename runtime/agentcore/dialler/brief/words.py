"""The model's part of a brief, checked line by line as it is written."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, Field
from pydantic_core import from_json

from agentcore.dialler.brief.events import WordsEvent
from agentcore.dialler.brief.facts import Brief
from agentcore.dialler.figures import figures_in


class CallBrief(BaseModel):
    """A brief that a rep can read in twenty seconds. Use only what the CRM records say.

    Copy amounts, percentages and dates as they stand: a line with any other is removed.
    """

    who: str = Field(description="Who this is and what their company does, in a sentence or two")
    history: list[str] = Field(description="Up to four dated points, latest first; may be empty")
    talking_points: list[str] = Field(
        description="Up to four things to raise, given what we sell and our playbook"
    )


class Words:
    """Adds to a brief the lines that its sources support, and tells the stream of each.

    A line is never taken back, even if the model then fails or starts again.
    """

    def __init__(self, brief: Brief, facts: str, emit: Callable[[dict[str, Any]], None]) -> None:
        # In an account with one currency, a deal's amount has no sign.
        amounts = [f"amount {deal.amount} {deal.currency}" for deal in brief.deals]
        self._known = figures_in("; ".join([facts.replace("\\n", " "), *amounts]))
        self._brief, self._emit = brief, emit
        self._said: dict[str, list[str]] = {name: [] for name in CallBrief.model_fields}

    def add_partial(self, so_far: str) -> None:
        """From JSON that is still being written. A line counts once its quote has closed."""
        with suppress(ValueError):
            if isinstance(given := from_json(so_far, allow_partial=True), dict):
                self.add(given)

    def add(self, given: dict[str, Any]) -> None:
        said = dict(self._said)
        for name, had in self._said.items():
            lines: Any = [given.get(name)] if name == "who" else given.get(name)
            is_text = isinstance(lines, list) and all(isinstance(line, str) for line in lines)
            if lines and is_text and lines[: len(had)] == had:
                said[name] = lines
        if said != self._said:
            self._said = said
            self._show()

    def _show(self) -> None:
        brief, before = self._brief, self._event()
        kept = {name: [*filter(self._known.support, lines)] for name, lines in self._said.items()}
        brief.who = next(iter(kept["who"]), brief.who)
        brief.history, brief.talking_points = kept["history"], kept["talking_points"]
        brief.dropped = sum(len(self._said[name]) - len(kept[name]) for name in kept)
        if (after := self._event()) != before:
            self._emit(after)

    def _event(self) -> dict[str, Any]:
        return WordsEvent(**self._brief.model_dump(include={*self._said})).model_dump()
