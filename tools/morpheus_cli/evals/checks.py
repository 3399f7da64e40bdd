"""The checks that code decides."""

import difflib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from strands_evals.evaluators import Contains, ToolCalled
from strands_evals.types import EvaluationData

from morpheus_cli.evals.cases import Case, Turn
from morpheus_cli.evals.fields import (
    as_typed,
    field_at,
    fits,
    has_any,
    missing_key,
    paths_in,
    texts_in,
)
from morpheus_cli.evals.results import Check, Facts
from morpheus_llm.errors import MorpheusError


@dataclass
class Answer:
    """One turn's reply."""

    output: Any
    seconds: float
    cost_usd: float
    tools: list[str] = field(default_factory=list)
    offered_tools: list[str] = field(default_factory=list)
    stop_reason: str = "end_turn"
    outage: MorpheusError | None = None  # a failure that the reply survived


def check_turn(turn: Turn, answer: Answer) -> Iterator[Check]:
    yield from _text(turn, answer)
    for path, expected in paths_in(turn.fields):
        found = field_at(answer.output, path)
        reason = f"is {_shown(_part_of(found, expected))}, not {_shown(expected)}"
        yield _check(f"field {path}", fits(found, expected), reason)
    for path, wrong in paths_in(turn.not_fields):
        # A misspelt name would pass for ever.
        key = missing_key(answer.output, {path: wrong})
        differs = not (key or has_any(field_at(answer.output, path), wrong))
        reason = f"the output has no field named {key}" if key else "it is"
        yield _check(f"field {path} is not {_shown(wrong)}", differs, reason)
    calls = EvaluationData(input=None, actual_trajectory=answer.tools)
    called = f"called {', '.join(dict.fromkeys(answer.tools)) or 'no tool'}"
    for tool in turn.tools:
        yield _check(f"calls {tool}", _passes(ToolCalled(tool), calls), called)
    for tool in turn.not_tools:
        [meant] = difflib.get_close_matches(tool, answer.offered_tools, 1, 0.85) or [tool]
        reason = called if meant == tool else f"there is no such tool. Did you mean {meant}?"
        is_unused = meant == tool and not _passes(ToolCalled(tool), calls)
        yield _check(f"does not call {tool}", is_unused, reason)
    if turn.max_usd:
        cheap = answer.cost_usd <= turn.max_usd
        yield _check(f"costs at most ${turn.max_usd:g}", cheap, f"cost ${answer.cost_usd:.3g}")
    if turn.max_seconds:
        quick = answer.seconds <= turn.max_seconds
        yield _check(f"takes at most {turn.max_seconds:g} s", quick, f"took {answer.seconds:.3g} s")
    # Left out when all is as usual, or it would pass a case whose real checks were not run.
    if {turn.stop_reason, answer.stop_reason} != {"end_turn"}:
        right = answer.stop_reason == turn.stop_reason
        yield _check(f"stops with {turn.stop_reason}", right, f"stopped with {answer.stop_reason}")


def check_facts(case: Case, found: dict[str, Any]) -> tuple[list[Check], Facts]:
    """A field that has no label is not counted. A label may list several right values."""
    checks, facts = [], Facts(labelled=len(case.facts))
    for name in (*case.facts, *case.no_facts):
        labels, value = case.facts.get(name, []), found.get(name)
        right = any(fits(value, label) for label in labels)
        facts.right += right
        facts.reported += value is not None
        wanted = " or ".join(map(_shown, labels)) or "stated on the pages"
        reason = f"is {_shown(value)}, not {wanted}"
        checks.append(_check(f"fact {name}", right if labels else value is None, reason))
    return checks, facts


def _text(turn: Turn, answer: Answer) -> Iterator[Check]:
    parts = {path: field_at(answer.output, path) for path in turn.text_from}
    for path in (path for path, part in parts.items() if part is None):
        yield _check(f"has {path}", False, "the output has no such field")
    text = as_typed("\n".join(texts_in(parts or answer.output)))
    said = EvaluationData(input=None, actual_output=text)

    def has(words: str) -> bool:
        return _passes(Contains(as_typed(words), case_sensitive=False), said)

    for words in turn.contains:
        yield _check(f'contains "{words}"', has(words), "not in the answer")
    for words in turn.not_contains:
        yield _check(f'does not contain "{words}"', not has(words), "in the answer")
    for pattern in turn.matches:
        yield _check(
            f"matches {pattern}", bool(re.search(as_typed(pattern), text, re.I)), "no match"
        )
    for pattern in turn.not_matches:
        match = re.search(as_typed(pattern), text, re.I)
        yield _check(f"does not match {pattern}", not match, f"has {_shown(match and match[0])}")


def _passes(evaluator: Any, data: Any) -> bool:
    return all(row.test_pass for row in evaluator.evaluate(data))


def _check(name: str, passed: bool, why_not: str) -> Check:
    if passed:
        return Check(name=name, status="passed")
    return Check(name=name, status="failed", reason=why_not)


def _part_of(found: Any, expected: Any) -> Any:
    """A list of tables, cut down to the keys that the case speaks of."""
    if not (isinstance(found, list) and isinstance(expected, list)):
        return found
    paths = [path for item in expected if isinstance(item, dict) for path, _ in paths_in(item)]
    return [{path: field_at(item, path) for path in paths} or item for item in found]


def _shown(value: Any) -> str:
    text = "missing" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 200 else f"{text[:200]}…"
