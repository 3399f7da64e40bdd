"""Keeping a conversation in the shape that Bedrock's Converse API accepts."""

import json
from collections.abc import Collection

from strands.types.content import ContentBlock, Message, Messages
from strands.types.tools import ToolResult

MAX_RESULT_CHARACTERS = 24_000
CUT_NOTE = "\n[Cut: "


def text_of(message: Message) -> str:
    return "\n".join(block["text"] for block in message["content"] if "text" in block)


def result_text(result: ToolResult) -> str:
    return "\n".join(
        part["text"]
        if "text" in part
        else json.dumps(part["json"], ensure_ascii=False, default=str)
        for part in result["content"]
        if "text" in part or "json" in part
    )


def capped(result: ToolResult) -> ToolResult:
    """The result, at a size that a model and Memory can take."""
    text = result_text(result)
    if not text.strip() and all("text" in part for part in result["content"]):
        return {**result, "content": [{"text": "(empty result)"}]}  # Bedrock refuses blank text
    if len(text) <= MAX_RESULT_CHARACTERS:
        return result
    note = f"{CUT_NOTE}{len(text) - MAX_RESULT_CHARACTERS} more characters. Ask for less.]"
    content = [{"text": text[:MAX_RESULT_CHARACTERS] + note}]
    return {**result, "content": content}  # type: ignore[typeddict-item]


def well_formed(turn: Messages, closing: str, kinds: Collection[str] | None = None) -> Messages:
    """The turn however it was cut short: roles alternate and every tool call has its result.

    `closing` is the assistant's last word if it had none. `kinds` names the blocks to keep.
    """
    blocks = [block for message in turn for block in message["content"]]
    called = {block["toolUse"]["toolUseId"] for block in blocks if "toolUse" in block}
    answered = {block["toolResult"]["toolUseId"] for block in blocks if "toolResult" in block}

    def keep(block: ContentBlock) -> bool:
        if kinds is not None and not any(kind in block for kind in kinds):
            return False
        if "reasoningContent" in block:  # it is signed over a request that will not be repeated
            return False
        if "toolUse" in block:
            return block["toolUse"]["toolUseId"] in answered
        if "toolResult" in block:
            return block["toolResult"]["toolUseId"] in called
        return "text" not in block or bool(block["text"].strip())

    kept: Messages = []
    for message in turn:
        content = [block for block in message["content"] if keep(block)]
        if not content or (not kept and message["role"] == "assistant"):
            continue
        if kept and kept[-1]["role"] == message["role"]:
            kept[-1]["content"].extend(content)
        else:
            kept.append({"role": message["role"], "content": content})
    if kept and kept[-1]["role"] == "user":
        kept.append({"role": "assistant", "content": [{"text": closing}]})
    return kept
