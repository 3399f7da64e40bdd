"""What a stream says while an agent answers."""

from typing import Literal

from pydantic import BaseModel


class TextEvent(BaseModel):
    type: Literal["text"] = "text"
    text: str  # the next piece


class ToolEvent(BaseModel):
    type: Literal["tool"] = "tool"
    name: str
