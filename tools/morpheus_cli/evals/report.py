"""A report as people read it: in the terminal, and as Markdown for a CI summary."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from morpheus_cli.evals.results import CaseResult, Report, Side, Totals
from morpheus_cli.output import plain

SUMMARY_VARIABLE = "GITHUB_STEP_SUMMARY"
MAX_ROWS = 200  # of a summary's table. GitHub drops a summary that is over 1 MB.
MAX_PROBLEMS = 4  # shown for one case
_STYLES = {"passed": "green", "failed": "red", "error": "yellow", "not_run": "dim"}

# Each row's heading, its field, and how the value is written. A row with no value is left out.
_ROWS = (
    ("Cases passed", "passed", "{}"),
    ("Cases failed", "failed", "{}"),
    ("Errors", "errors", "{}"),
    ("Cases not run", "not_run", "{}"),
    ("Judged checks not run", "checks_not_run", "{}"),
    ("Pass rate of answered runs", "pass_rate", "{:.1%}"),
    ("Research precision", "precision", "{:.1%}"),
    ("Research recall", "recall", "{:.1%}"),
    ("Median time", "median_seconds", "{:.2f} s"),
    ("Slowest", "slowest_seconds", "{:.2f} s"),
    ("Cost", "cost_usd", "${:.4f}"),
    ("Judge's cost", "judge_usd", "${:.4f}"),
)
_ALWAYS = ("passed", "failed", "errors", "pass_rate", "cost_usd")


def print_report(report: Report, console: Console, *, answers: bool) -> None:
    """`answers` adds the start of each bad answer, which may hold CRM data."""
    for side, id, case in _not_passed(report):
        whose = f" ({_title(side)})" if len(report.sides) > 1 else ""
        console.print(Text.assemble(_styled(case), " ", _line(id + whose)), soft_wrap=True)
        for problem in _problems(case):
            console.print(f"  {_line(problem)}", soft_wrap=True)
        bad = next((run.outputs[-1] for run in case.runs if run.status == "failed"), None)
        if answers and bad and "text" in bad:
            console.print(f"  Answer: {_line(str(bad['text']))}", style="dim", soft_wrap=True)
    titles = [Text(_line(_title(side))) for side in report.sides]
    if report.changed:
        rows = [
            [Text(_line(id)), *(_styled(side.cases[id]) for side in report.sides)]
            for id in report.changed
        ]
        console.print("", _table([Text("Changed"), *titles], rows))
    console.print("", _table([Text(""), *titles], [map(Text, row) for row in _totals(report)]))
    for note in _notes(report):
        console.print(_line(note), style="dim", soft_wrap=True)


def write_summary(report: Report, verdict: str = "", path: Path | None = None) -> None:
    """Add to the file, which by default is the summary of a GitHub Actions step."""
    if file := path or os.environ.get(SUMMARY_VARIABLE):
        with Path(file).open("a", encoding="utf-8", errors="replace") as summary:
            summary.write(as_markdown(report, verdict))


def as_markdown(report: Report, verdict: str = "") -> str:
    """`verdict` is our own text. All that users and models wrote goes in code spans."""
    titles = [_code(_title(side)) for side in report.sides]
    blocks = [f"## Evaluations of {_code(report.stage)}", verdict]
    blocks.append(_markdown_table(["", *titles], _totals(report)))
    changed = [
        [_code(id), *(_status(side.cases[id]) for side in report.sides)] for id in report.changed
    ]
    blocks.append(_markdown_table(["Changed", *titles], changed))
    not_passed = [
        [
            _code(id),
            _code(side.label),
            _status(case),
            "<br>".join(map(_code, _problems(case))),
        ]
        for side, id, case in _not_passed(report)
    ]
    blocks.append(_markdown_table(["Did not pass", "On", "Result", "Why"], not_passed))
    blocks += map(_code, _notes(report))
    return "\n" + "\n\n".join(filter(None, blocks)) + "\n"


def _not_passed(report: Report) -> list[tuple[Side, str, CaseResult]]:
    """The last side's bad answers and errors. Of the baseline's, those that changed."""
    last = report.sides[-1]
    return [
        (side, id, case)
        for side in report.sides
        for id, case in side.cases.items()
        if case.status in ("failed", "error") and (side is last or id in report.changed)
    ]


def _problems(case: CaseResult) -> list[str]:
    more = len(case.problems) - MAX_PROBLEMS
    return case.problems[:MAX_PROBLEMS] + ([f"and {more} more"] if more > 0 else [])


def _totals(report: Report) -> list[list[str]]:
    totals: list[Totals] = [side.totals for side in report.sides]
    rows = []
    for heading, name, form in _ROWS:
        values = [getattr(each, name) for each in totals]
        if name in _ALWAYS or any(v is not None and (v or "%" in form) for v in values):
            rows.append([heading, *("none" if v is None else form.format(v) for v in values)])
    return rows


def _notes(report: Report) -> list[str]:
    cases = report.sides[-1].cases.values()
    reasons = Counter(case.problems[0] for case in cases if case.status == "not_run")
    notes = [f"{count} not run. {why}" for why, count in reasons.items()]
    if report.sides[0].cases.keys() != report.sides[-1].cases.keys():
        notes.append("The two sides ran different cases, so their totals cannot be compared.")
    return notes + report.notes


def _title(side: Side) -> str:
    return f"{side.label}, version {side.version}" if side.version else side.label


def _status(case: CaseResult) -> str:
    counted = len(case.runs) > 1 and case.status != "not_run"
    count = f" ({case.passes} of {len(case.runs)} passed)" if counted else ""
    return case.status.replace("_", " ") + count


def _styled(case: CaseResult) -> Text:
    return Text(_status(case), _STYLES[case.status])


def _line(text: str) -> str:
    text = " ".join(plain(text).encode(errors="replace").decode().split())
    return text if len(text) <= 400 else f"{text[:400]}…"


def _table(headings: list[Text], rows: Iterable[Iterable[Text]]) -> Table:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table


def _markdown_table(headings: list[str], rows: list[list[str]]) -> str:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"

    lines = [line(headings), "|---" * len(headings) + "|", *map(line, rows[:MAX_ROWS])]
    more = f"\n\nAnd {len(rows) - MAX_ROWS} more." if len(rows) > MAX_ROWS else ""
    return "\n".join(lines) + more if rows else ""


def _code(text: str) -> str:
    """Nothing in a code span becomes a link, an image, a mention or a tag."""
    text = _line(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}"
