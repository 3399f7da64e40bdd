"""Synthesis beside an empty CDK app's, what bundling adds, and a Lambda's cold import."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import venv
import zipfile
from collections import defaultdict
from pathlib import Path
from statistics import median
from uuid import uuid4

import agentcore
import enrichment
import morpheus_llm
from morpheus_cdk.bundling.bundler import Bundler, LambdaGroup
from morpheus_cdk.settings.stage import this_machine
from morpheus_cdk.stages import find_project, load_stage

type Row = tuple[str, float, float, str]

RUNS = 5
EMPTY_APP = """
from aws_cdk import App, Stack

app = App()
Stack(app, "Empty")
app.synth()
"""
TIMED_IMPORT = """
import time
started = time.perf_counter()
import {module}
print(time.perf_counter() - started)
"""


def measure() -> list[Row]:
    """Label, ours, baseline and unit. Runs of ours and of the baseline take turns."""
    with tempfile.TemporaryDirectory() as scratch:
        return [
            *_synthesis(Path(scratch, "synthesis")),
            _cold_import("scorer", "scorer", Path(scratch, "scorer")),
            _cold_import("lambda", "intake", Path(scratch, "intake")),
        ]


def _synthesis(scratch: Path) -> list[Row]:
    """The app as the CDK CLI runs it, on a copy of the code, so that an edit harms nothing."""
    for package in (agentcore, enrichment, morpheus_llm):
        shutil.copytree(package.__path__[0], scratch / "code" / package.__name__)

    ours, empty_app = find_project() / "app.py", scratch / "empty.py"
    empty_app.write_text(EMPTY_APP)

    def synthesize(bundled_stacks: list[str], app: Path = ours) -> float:
        context = {"stage": "dev", "aws:cdk:bundling-stacks": bundled_stacks}
        env = os.environ | {
            "CDK_CONTEXT_JSON": json.dumps(context),
            "CDK_OUTDIR": str(scratch / f"{app.stem}.out"),
            "PYTHONPATH": str(scratch / "code"),
        }
        started = time.perf_counter()
        subprocess.run([sys.executable, app], env=env, check=True, capture_output=True)
        return time.perf_counter() - started

    synthesize(["**"])  # installs the dependencies, if this machine never has
    times = defaultdict(list)
    for _ in range(RUNS):
        times["empty"].append(synthesize(["**"], empty_app))
        times["skipped"].append(synthesize([]))
        times["unchanged"].append(synthesize(["**"]))
        with (scratch / "code/morpheus_llm/errors.py").open("a") as library:  # in every bundle
            library.write(f"# {uuid4()}\n")
        times["edited"].append(synthesize(["**"]))
    empty, skipped, unchanged, edited = map(median, times.values())
    return [
        ("Synthesis of `dev`; baseline is an app with one empty stack", unchanged, empty, "s"),
        ("Synthesis, unchanged; baseline skips bundling", unchanged, skipped, "s"),
        ("Synthesis, library edited; baseline skips bundling", edited, skipped, "s"),
    ]


def _cold_import(group: LambdaGroup, handler: str, scratch: Path) -> Row:
    """-B, because a Lambda's code is read-only and Python cannot cache what it compiles."""
    bundle = Bundler(load_stage("dev", this_machine()), find_project()).for_lambda(group)
    with zipfile.ZipFile(bundle.path) as archive:
        archive.extractall(scratch / "ours")
        sources = [name for name in archive.namelist() if not name.endswith(".pyc")]
        archive.extractall(scratch / "plain", sources)
    venv.create(scratch / "python", symlinks=True)
    # Timed inside the process: a cold start does not wait for the interpreter to shut down.
    code = TIMED_IMPORT.format(module=f"enrichment.handlers.{handler}")
    command: list[str | Path] = [scratch / "python/bin/python", "-B", "-P", "-c", code]
    times = defaultdict(list)
    for _ in range(RUNS):
        for variant in ("ours", "plain"):
            env = {"PYTHONPATH": str(scratch / variant)}
            times[variant].append(float(subprocess.check_output(command, env=env)))
    label = f"Lambda cold import, {handler}; baseline has no bytecode"
    return label, median(times["ours"]), median(times["plain"]), "s"
