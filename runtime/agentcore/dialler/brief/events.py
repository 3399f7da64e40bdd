"""What a brief's stream says ahead of its reply."""

from typing import Literal

from pydantic import BaseModel

from agentcore.dialler.brief.facts import Briefing


class FactsEvent(BaseModel):
    type: Literal["facts"] = "facts"
    output: Briefing  # without the model's words


class WordsEvent(BaseModel):
    """All the lines so far that the sources support."""

    type: Literal["words"] = "words"
    who: str
    history: list[str]
    talking_points: list[str]
