"""A call brief, pieced together from the CRM records in the request."""

import json

from morpheus_local.standins.bedrock.replies import Answer, ToolCall, offered_tools, text_of
from morpheus_local.standins.service import Json


def data_in(request: Json) -> Json:
    """The context that the dialler gives holds one line of JSON."""
    asked = [text_of(m["content"]) for m in request["messages"] if m["role"] == "user"]
    lines = [line for line in "\n".join(asked).split("\n") if line.startswith('{"')]
    data: Json = json.loads(lines[0]) if lines else {}
    return data


def answer(request: Json) -> Answer | None:
    if "CallBrief" not in offered_tools(request) or not (crm := data_in(request)):
        return None
    contact = crm["contact"]
    company = (crm["company"] or {}).get("name") or contact["company"]
    who = ", ".join(filter(None, [contact["name"] or contact["email"], contact["title"], company]))
    points = [f"Settle: {task}" for task in crm["open_tasks"][:2]]
    points += [f"Agree the next step on: {deal}" for deal in crm["open_deals"][:2]]
    activity = crm["calls"] + crm["notes"] + crm["meetings"] + crm["emails"]
    brief = {
        "who": f"[scripted] {who}.",
        "history": sorted(activity, reverse=True)[:4],
        "talking_points": points or [f"Ask what {company or 'their company'} needs this quarter."],
    }
    return ToolCall("CallBrief", brief)
