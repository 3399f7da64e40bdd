"""Results in the terminal: a ranked table, a run's report, and one seller's evidence."""

import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rich.table import Table

from morpheus_cli.output import err, out, plain
from morpheus_sales.results.result import Result
from morpheus_sales.sellers.records import InHubspot, Supplied

SHOWN = 20
_NUMERIC = ("Score", "Possible", "Coverage")
_NOT_WRITTEN = "not written"
_IN_HUBSPOT = {
    InHubspot.WRITTEN: "written",
    InHubspot.CREATED: "created",
    InHubspot.UNMATCHED: "matched no company",
    InHubspot.WITHHELD: "withheld from a company that may be another",
    _NOT_WRITTEN: "not written yet",
}


class Report:
    """Notes what became of each company in a stream of results, as it passes."""

    def __init__(self) -> None:
        self.statuses: Counter[str] = Counter()
        self.notes: list[str] = []  # the first few reasons
        self.hubspot: dict[str, list[str]] = {state: [] for state in _IN_HUBSPOT}
        self.hubspot_error = ""

    def watch(self, results: Iterable[Result]) -> Iterator[Result]:
        for result in results:
            self.statuses[result.status] += 1
            record = result.record
            if result.reason and len(self.notes) < SHOWN:
                self.notes.append(f"{(record and record.domain) or result.name} {result.note}")
            if record and result.status == "scored":
                state = _NOT_WRITTEN if record.unwritten else record.hubspot
                if state:
                    self.hubspot[state].append(record.domain or record.storefront or result.name)
                self.hubspot_error = self.hubspot_error or record.hubspot_error
            yield result

    def hubspot_data(self) -> dict[str, Any]:
        return {
            "written": len(self.hubspot[InHubspot.WRITTEN]),
            "created": len(self.hubspot[InHubspot.CREATED]),
            "unmatched": self.hubspot[InHubspot.UNMATCHED],
            "withheld": self.hubspot[InHubspot.WITHHELD],
            "unwritten": self.hubspot[_NOT_WRITTEN],
        }

    def print_notes(self) -> None:
        """Failures rank last, so their reasons get a list of their own."""
        for note in self.notes:
            out.print(plain(note), style="yellow", soft_wrap=True)

    def print_hubspot(self) -> None:
        found = {state: names for state, names in self.hubspot.items() if names}
        if found:
            counts = (f"{len(names):,} {_IN_HUBSPOT[state]}" for state, names in found.items())
            err.print(plain(f"HubSpot: {', '.join(counts)}. {self.hubspot_error}".rstrip()))
        if unmatched := found.get(InHubspot.UNMATCHED):
            names = ", ".join(unmatched[:SHOWN]) + (", …" if len(unmatched) > SHOWN else "")
            err.print(plain(f"No company for {names}. --create-companies creates them."))


def print_ranking(ranked: Sequence[Result], limit: int = SHOWN) -> None:
    table = Table(box=None, pad_edge=False)
    for heading in ("Seller", "Domain", "Score", "Possible", "Tier", "Coverage"):
        table.add_column(
            heading, justify="right" if heading in _NUMERIC else "left", overflow="fold"
        )
    for result in ranked[:limit]:
        line = result.summary()
        address = line["domain"] or line["storefront"]
        cells = [line["name"], address, line["score"], line["possible"]]
        cells += [line["tier"] or line["status"], result.score and f"{result.score.coverage:.0%}"]
        table.add_row(*("" if cell is None else plain(cell) for cell in cells))
    out.print(table)
    if len(ranked) > limit:
        out.print("…and more. `morpheus results -o FILE` exports all.")


def print_as_json(results: Iterable[Result]) -> None:
    """One object, written a seller at a time. Nothing is written until the first has been read."""
    opening = '{"sellers": ['
    for result in results:
        sys.stdout.write((opening or ", ") + json.dumps(result.as_data()))
        opening = ""
    print(opening + "]}", flush=True)


def print_evidence(result: Result) -> None:
    record, score = result.record, result.score
    address = record and (record.domain or record.storefront)
    out.print(plain(f"{result.name} ({address or 'no domain'})"), style="bold")
    if result.note:
        out.print(plain(result.note), style="yellow")
    if record and record.hubspot_error:
        out.print(plain(f"Not written to HubSpot: {record.hubspot_error}"), style="yellow")
    if not score:
        return
    rating = f"tier {score.tier}, coverage {score.coverage:.0%}"
    out.print(plain(f"Score {score.score} of a possible {score.possible}, {rating}"))
    for reason in score.reasons:
        out.print(plain(f"  {reason}"))
    for name, fact in result.facts.items():
        out.print(plain(f"\n{name}: {result.text(name)}"), style="bold")
        quote = "" if isinstance(fact, Supplied) else f'  "{fact.quote}"\n'
        out.print(plain(f"{quote}  {result.source(name)} ({fact.date})"), soft_wrap=True)
