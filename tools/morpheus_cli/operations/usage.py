"""Requests, cost and feedback, added up by rep, workflow and day."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from agentcore.usage.items import Feedback, Total
from agentcore.usage.ledger import Ledger
from morpheus_cli.client.target import Target
from morpheus_llm.memory_ids import actor_key

GROUPS = {"rep": ("tenant_id", "actor_id"), "workflow": ("workflow",), "day": ("day",)}
_NOTHING = {"requests": 0, "failed": 0, "cost_usd": 0.0, "up": 0, "down": 0}

type Line = dict[str, Any]


def usage(target: Target, days: int, tenant_id: str | None, actor_id: str | None) -> dict[str, Any]:
    last = datetime.now(UTC).date()
    first = last - timedelta(days=days - 1)
    ledger = Ledger(target.table)
    if actor_id:
        callers = [actor_key(tenant_id, each) for each in ledger.spellings_of(tenant_id, actor_id)]
        found = [item for each in callers for item in ledger.between(first, last, each)]
    else:
        found = ledger.between(first, last)
    lines = [_line(item) for item in found if tenant_id in (None, item.tenant_id)]
    lines = [line for line in lines if line["requests"] > 0 or "thumb" in line]  # or forgotten
    said = ("day", "tenant_id", "actor_id", "rep", "workflow", "request_id", "thumb", "comment")
    feedback = [{name: line[name] for name in said} for line in lines if "thumb" in line]
    return {
        "from": str(first),
        "to": str(last),
        "total": next(iter(_added_up(lines, ())), _NOTHING),
        **{f"by_{name}": _added_up(lines, fields) for name, fields in GROUPS.items()},
        "rows": _added_up(lines, ("day", "tenant_id", "actor_id", "workflow")),
        "feedback": sorted(feedback, key=lambda each: each["day"], reverse=True),
    }


def _line(item: Total | Feedback) -> Line:
    thumb = {item.thumb: 1} if isinstance(item, Feedback) else {}
    return _NOTHING | item.model_dump(mode="json") | thumb


def _added_up(lines: Iterable[Line], fields: Sequence[str]) -> list[Line]:
    """One line for each value of `fields`, in their order."""
    shown = [*fields, "rep"] if "actor_id" in fields else fields
    sums: dict[tuple[str, ...], Line] = {}
    for line in lines:
        key = tuple(line[name] or "" for name in fields)
        total = sums.setdefault(key, {name: line[name] for name in shown} | _NOTHING)
        for name in _NOTHING:
            total[name] = round(total[name] + line[name], 6)
    return [sums[key] for key in sorted(sums)]
