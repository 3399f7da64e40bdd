"""What a script answers with, and how it reads a Converse request."""

import json
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from morpheus_local.standins.service import Json


@dataclass(frozen=True)
class ToolCall:
    name: str
    input: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Reply:
    blocks: Sequence[str | ToolCall | Json]  # a dict is a Converse content block, sent as it is
    stop_reason: str | None = None  # by default, `tool_use` or `end_turn` as the blocks imply
    usage: Json | None = None  # by default, estimated from the request and the blocks


type Answer = str | ToolCall | Sequence[str | ToolCall | Json] | Reply


def as_reply(answer: Answer) -> Reply:
    if isinstance(answer, Reply):
        return answer
    return Reply([answer] if isinstance(answer, str | ToolCall) else answer)


def content_block(block: str | ToolCall | Json) -> Json:
    if isinstance(block, ToolCall):
        tool_use_id = f"tooluse_{uuid.uuid4().hex[:22]}"
        return {"toolUse": {"toolUseId": tool_use_id, "name": block.name, "input": block.input}}
    return {"text": block} if isinstance(block, str) else block


def text_of(blocks: Sequence[Json]) -> str:
    """The text in a message's, a system prompt's or a tool result's blocks."""
    texts = []
    for block in blocks:
        if "json" in block:
            texts.append(json.dumps(block["json"]))
        elif "text" in block:
            texts.append(block["text"])
        elif "text" in block.get("guardContent", {}):
            texts.append(block["guardContent"]["text"]["text"])
    return "\n".join(texts)


def parts(message: Json, kind: str) -> list[Json]:
    """A message's blocks of one kind, such as `toolUse` or `toolResult`."""
    return [block[kind] for block in message["content"] if kind in block]


def offered_tools(request: Json) -> dict[str, Json]:
    """Tool specs by name."""
    tools = request.get("toolConfig", {}).get("tools", [])
    return {tool["toolSpec"]["name"]: tool["toolSpec"] for tool in tools if "toolSpec" in tool}


def tokens(value: Any) -> int:
    """An estimate: four characters of JSON to a token."""
    return len(json.dumps(value, ensure_ascii=False)) // 4
