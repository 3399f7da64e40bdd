"""A request, appended to a file as an evaluation case."""

import json
import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from morpheus_cli.client.target import Target
from morpheus_cli.operations.explain import Explanation
from morpheus_cli.operations.turns import Turn, turns_before
from morpheus_llm.errors import MorpheusError
from morpheus_llm.memory_ids import DEFAULT_TENANT

type Payload = dict[str, Any]

_CALL = re.compile(r"[^\n]* contact (\d+) [^\n]*\n(.*)", re.DOTALL)  # a wrap-up's prompt
_BRIEF = re.compile(r'Brief me [^\n]* CRM records\.\n(\{.*"contact".*\})', re.DOTALL)
_EXAMPLE_KEYS = {
    "chat": ["prompt"],
    "research": ["prompt"],
    "dialler": ["phone"],
    "wrap_up": ["phone", "notes", "new_contact"],
}


def save_case(target: Target, found: Explanation, path: Path, input: Payload | None) -> str:
    """Returns the case's name. Nothing is written unless the whole file then reads back."""
    name = f"request {found.summary.request_id}"
    first, *later = _payloads(target, found, input)
    lines = ["[[case]]", f"name = {toml_value(name)}", f"payload = {toml_value(first)}"]
    for payload in later:
        lines += ["", "[[case.then]]", f"payload = {toml_value(payload)}"]
    if tools := list(dict.fromkeys(tool.name for tool in found.summary.tools)):
        lines.append(f"tools = {toml_value(tools)}")
    if any(turn.recalled for turn in found.turns):
        lines.append("# The answer drew on long-term memory, which a case does not have.")
    lines += ["# Say what a good answer has:", '# contains = ["..."]', '# judge = "..."', ""]
    try:
        before = path.read_text("utf-8-sig") if path.exists() else ""
        added = ("\n" if before else "") + "\n".join(lines)
        cases = tomllib.loads(before + added)["case"]
    except ValueError as error:
        message = (
            f"{path} is not a file of cases in UTF-8 TOML ({error}). Mend it, or name another."
        )
        raise MorpheusError("invalid_input", message) from error
    if any(case.get("name") == name for case in cases[:-1]):
        raise MorpheusError("invalid_input", f"{path} has this request already.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write(added)
    return name


def _payloads(target: Target, found: Explanation, input: Payload | None) -> list[Payload]:
    """What to send again: the request, after any turns that led up to it."""
    receipt, workflow = found.receipt, found.summary.workflow
    if workflow == "ask":  # the web app's chat, whose cases need no web app
        workflow = "chat"
    if not receipt or workflow in ("voice", "unknown"):
        what = (
            "a voice call"
            if workflow == "voice"
            else "a request whose caller or workflow is unknown"
        )
        raise MorpheusError(
            "invalid_input", f"A case cannot be made from {what}. Write one by hand."
        )
    caller = {"time_zone": receipt.time_zone}
    if target.settings.identity.mode == "iam":  # otherwise only the token may say who calls
        tenant_id = None if receipt.tenant_id == DEFAULT_TENANT else receipt.tenant_id
        persona = found.summary.persona if workflow == "chat" else receipt.persona
        caller |= {"persona": persona, "actor_id": receipt.actor_id, "tenant_id": tenant_id}
    named = {} if workflow == "chat" else {"workflow": workflow}
    sent: list[Payload]
    if input is not None:
        sent = [{"input": input}]
    elif found.turns and workflow in ("chat", "research"):
        turns = [*turns_before(target, receipt.events[0], found.turns[0]), found.turns[0]]
        sent = [_as_brief(turn) or {"prompt": turn.prompt} for turn in turns]
    elif found.turns and workflow == "dialler" and (brief := _as_brief(found.turns[0])):
        sent = [brief]
    elif found.turns and workflow == "wrap_up" and (call := _CALL.match(found.turns[0].prompt)):
        called_at = receipt.at.isoformat(timespec="seconds")  # "Friday" must stay that Friday
        sent = [{"input": {"contact_id": call[1], "notes": call[2], "called_at": called_at}}]
    else:
        keys = _EXAMPLE_KEYS.get(workflow, ["name"])
        example = json.dumps(dict.fromkeys(keys, "…"), ensure_ascii=False)
        message = f"This request's input was not stored. Give it with --input '{example}'."
        raise MorpheusError("invalid_input", message)
    return [named | caller | sent[0], *(named | each for each in sent[1:])]


def _as_brief(turn: Turn) -> Payload | None:
    """A brief is stored as a turn that holds the CRM's records."""
    with suppress(ValueError, LookupError, TypeError):  # a rep can type the same words
        if facts := _BRIEF.fullmatch(turn.prompt):
            contact_id = json.loads(facts[1])["contact"]["id"]
            return {"workflow": "dialler", "input": {"contact_id": contact_id}}
    return None


def toml_value(value: Any) -> str:
    """On one line. TOML has no null, so an entry that holds one is left out."""
    match value:
        case dict():
            pairs = [f"{_key(k)} = {toml_value(v)}" for k, v in value.items() if v is not None]
            return f"{{ {', '.join(pairs)} }}"
        case list():
            return f"[{', '.join(toml_value(each) for each in value if each is not None)}]"
    # TOML reads JSON's strings, numbers and booleans, but wants one more character escaped.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml_value(name)
