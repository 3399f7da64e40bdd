"""The tools that a turn called, and the sources in their results. A model's words add none."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel
from pydantic_core import from_json
from strands.types.content import Messages

from morpheus_llm.memory.messages import CUT_NOTE, result_text

MAX_SOURCES = 20
_TITLE_CHARACTERS = 200
# No user name, which could pass for the host, and nothing that a browser would strip or respell.
_URL = re.compile(r"https?://[^\s/\\@?#]+([/?#][^\s\\]*)?", re.IGNORECASE)
_RECORD_NAMES = ("name", "dealname", "hs_task_subject", "hs_call_title", "subject", "email")


class ToolUse(BaseModel):
    name: str
    failed: bool


class Source(BaseModel):
    title: str
    url: str | None


def web_address(url: object) -> str | None:
    """The URL, if a page may link to it."""
    fits = isinstance(url, str) and len(url) <= 2000 and url.isprintable() and _URL.fullmatch(url)
    return str(url) if fits else None


def tools_in(turn: Messages) -> list[ToolUse]:
    return [ToolUse(name=name, failed=text is None) for name, text in _calls(turn)]


def sources_in(turn: Messages) -> list[Source]:
    found: dict[str, Source] = {}
    for name, text in _calls(turn):
        for title, url in _sources(name, text or ""):
            source = Source(title=_line(title), url=web_address(url))
            if source.title:
                found.setdefault(source.url or source.title, source)
    return list(found.values())[:MAX_SOURCES]


def _calls(turn: Messages) -> Iterator[tuple[str, str | None]]:
    """Each tool's name and result, which is None if the call failed."""
    blocks = [block for message in turn for block in message["content"]]
    results = {b["toolResult"]["toolUseId"]: b["toolResult"] for b in blocks if "toolResult" in b}
    for use in (block["toolUse"] for block in blocks if "toolUse" in block):
        result = results[use["toolUseId"]]
        yield use["name"], result_text(result) if result["status"] == "success" else None


def _sources(tool: str, text: str) -> Iterator[tuple[object, object]]:
    if tool in ("tavily_search", "tavily_extract"):
        for page in _results(_object_in(text)):
            if url := web_address(page.get("url")):
                yield page.get("title") or url, url
    elif tool in ("search_crm_objects", "get_crm_objects"):
        reply = _object_in(text)
        for record in (each for each in _results(reply) if "id" in each):
            template = str(record.get("urlTemplate") or reply.get("urlTemplate"))
            yield _name_of(record), record.get("url") or template.replace("{id}", str(record["id"]))
    elif text.startswith("Source: "):  # passages of a corpus
        yield from ((title, None) for title in re.findall(r"(?:^|\n\n)Source: (.+)", text))


def _object_in(text: str) -> dict[str, Any]:
    """As much of it as the model saw, since a long result is cut."""
    try:
        value = from_json(text.partition(CUT_NOTE)[0].encode(errors="replace"), allow_partial=True)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _results(reply: dict[str, Any]) -> list[dict[str, Any]]:
    rows = reply.get("results") or reply.get("objects")
    return [row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []


def _name_of(record: dict[str, Any]) -> object:
    values = record["properties"] if isinstance(record.get("properties"), dict) else {}
    person = f"{values.get('firstname') or ''} {values.get('lastname') or ''}".strip()
    names = (record.get("displayName"), person, *map(values.get, _RECORD_NAMES))
    return next(filter(None, names), f"HubSpot record {record['id']}")


def _line(title: object) -> str:
    return " ".join(str(title).split())[:_TITLE_CHARACTERS].encode(errors="replace").decode()
