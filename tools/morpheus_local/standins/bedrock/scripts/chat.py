"""A chat turn: call the offered tool that fits the question, then answer from what came back."""

import re
from typing import Any

from morpheus_local.standins.bedrock.replies import (
    Answer,
    ToolCall,
    offered_tools,
    parts,
    text_of,
)
from morpheus_local.standins.service import Json

LABEL = "[scripted]"
_CRM_KINDS = ("deals", "companies", "notes", "tasks", "contacts")
_FILLER = (
    "about and any are can could does for from get has have how into its not one our please tell"
    " that the their them then there they this use was what when where which who will with you your"
)


def answer(request: Json) -> Answer:
    messages, tools = request["messages"], offered_tools(request)
    asked = [text_of(m["content"]) for m in messages if m["role"] == "user"]
    *earlier, question = [text for text in asked if text] or [""]
    if choice := request.get("toolConfig", {}).get("toolChoice", {}).keys() & {"tool", "any"}:
        named = request["toolConfig"]["toolChoice"][choice.pop()].get("name")
        return _call(tools[named or next(iter(tools))], earlier[-1] if earlier else question)
    if results := parts(messages[-1], "toolResult"):
        return _report(parts(messages[-2], "toolUse"), results)
    # Recalled memories may come before the question, as blocks of their own.
    *recalled, question = [text_of([b]) for b in messages[-1]["content"] if text_of([b])] or [""]
    if tool := _fitting(tools, question):
        return _call(tool, question)
    lines = [f'{LABEL} You said: "{_short(question)}"']
    if earlier:
        lines.append("Earlier you said: " + "; ".join(f'"{_short(t)}"' for t in earlier[-3:]))
    context = "\n".join([text_of(request.get("system", [])), *recalled, question])
    if memories := re.findall(r"\[stand-in\] ([^\n<]+)", context):
        lines.append("I remember: " + " ".join(memories))
    return "\n".join(lines)


def _report(uses: list[Json], results: list[Json]) -> str:
    names = {use["toolUseId"]: use["name"] for use in uses}
    lines = []
    for result in results:
        verb = "failed" if result.get("status") == "error" else "gave"
        lines.append(f"{names[result['toolUseId']]} {verb}: {_short(text_of(result['content']))}")
    return f"{LABEL} " + "\n".join(lines)


def _fitting(tools: dict[str, Json], question: str) -> Json | None:
    """The tool whose name, or failing that description, shares the most words with the question."""
    asked = _stems(question)
    if "search_crm_objects" in tools and asked & _stems(" ".join(_CRM_KINDS)):
        return tools["search_crm_objects"]

    def fit(tool: Json) -> int:
        described = asked & _stems(tool.get("description", "")[:300])
        return 3 * len(asked & _stems(tool["name"])) + len(described)

    best = max(tools.values(), key=fit, default=None)
    return best if best and fit(best) else tools.get("tavily_search")


def _call(tool: Json, question: str) -> ToolCall:
    schema = tool["inputSchema"]["json"]
    numbers = [float(number) for number in re.findall(r"-?\d+(?:\.\d+)?", question)]
    return ToolCall(tool["name"], _fill(schema, "", question, numbers, schema.get("$defs", {})))


def _fill(schema: Json, name: str, question: str, numbers: list[float], defs: Json) -> Any:
    """A value for the schema, taken from the question."""
    schema = defs.get(schema.get("$ref", "").rpartition("/")[2], schema.get("anyOf", [schema])[0])
    if "enum" in schema:
        named = (option for option in schema["enum"] if _stems(str(option)) & _stems(question))
        return next(named, schema["enum"][0])
    match schema.get("type"):
        case "object":
            return {
                key: _fill(schema["properties"][key], key, question, numbers, defs)
                for key in schema.get("required", [])
            }
        case "array":
            return [_fill(schema.get("items", {}), name, question, numbers, defs)]
        case "integer" | "number":
            number = numbers.pop(0) if numbers else 1
            return int(number) if number == int(number) else number
        case "boolean":
            return False
    return _text_for(name, question)


def _text_for(name: str, question: str) -> str:
    if name == "objectType":
        return next((kind for kind in _CRM_KINDS if _stems(kind) & _stems(question)), "contacts")
    site = re.search(r"(https?://)?[\w-]+(\.[\w-]+)*\.[a-z]{2,}(/\S*)?", question)
    if site and name.startswith(("url", "domain")):
        return site[0] if site[1] or name.startswith("domain") else f"https://{site[0]}"
    return question[:380]


def _stems(text: str) -> set[str]:
    words = re.findall(r"[a-z]{3,}", text[:2000].lower())
    return {word.removesuffix("s")[:6] for word in words if word not in _FILLER.split()}


def _short(text: str) -> str:
    text = " ".join(text[:2000].split())
    return text if len(text) <= 600 else text[:600] + "…"
