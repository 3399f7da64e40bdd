"""`python -m benchmarks [NAME ...]` prints each figure beside its baseline, as a Markdown table."""

import os
import sys
from importlib import import_module

import tests.conftest  # noqa: F401 (fake credentials and loopback endpoints)

QUICK = (
    "runtime",
    "dialler",
    "enrichment",
    "specialists",
    "synthesis",
    "commands",
    "reload",
    "web",
)
NAMES = (*QUICK, "soak", "enrichment_faults", "enrichment_scale")  # slow, so run only by name


def figure(value, unit):
    return f"{value:,.0f} {unit}" if value >= 100 or value == int(value) else f"{value:.3g} {unit}"


def ratio(ours, baseline, unit):
    """Above 1, Morpheus is ahead."""
    return ours / baseline if unit.endswith("second") else baseline / ours


def main(names):
    if unknown := set(names) - set(NAMES):
        sys.exit(f"No benchmark {unknown.pop()}. Use any of: {', '.join(NAMES)}.")
    environment = dict(os.environ)
    for name in names or QUICK:
        benchmark = import_module(f"benchmarks.{name}")
        print(f"\n{' '.join(benchmark.__doc__.split())}\n", flush=True)
        rows = list(benchmark.measure())
        print("| What | Morpheus | Baseline | Ratio |\n|---|---|---|---|")
        for label, ours, baseline, unit in rows:
            against = " | "
            if baseline:
                against = f"{figure(baseline, unit)} | {ratio(ours, baseline, unit):.1f}x"
            print(f"| {label} | {figure(ours, unit)} | {against} |", flush=True)
        os.environ.clear()
        os.environ.update(environment)


if __name__ == "__main__":
    main(sys.argv[1:])
