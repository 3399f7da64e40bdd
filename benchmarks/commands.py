"""Each command as a user runs it, start-up included, on the local stage with no added delays."""

import csv
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import xlsxwriter

MORPHEUS = Path(sys.executable).with_name("morpheus")
PHONE = "+44 20 7946 0958"
RITA = "rita@morpheus.example"


def write_sellers(path, rows):
    draw = random.Random(rows)
    forms = ("https://www.{}.com/shop?ref=1", "{}.co.uk", "sales@{}.de", "{}.myshopify.com", "")
    lines = (f'"Firm {n}, Ltd",{draw.choice(forms).format(f"firm{n}")},Leeds' for n in range(rows))
    path.write_text("Company,Website,City\n" + "\n".join(lines))
    return path


def as_workbook(file):
    with xlsxwriter.Workbook(path := file.with_suffix(".xlsx")) as book, file.open() as lines:
        sheet = book.add_worksheet()
        for row, cells in enumerate(csv.reader(lines)):
            for column, cell in enumerate(cells):
                sheet.write_string(row, column, cell)
    return path


class Commands:
    def __init__(self, scratch):
        self.scratch = Path(scratch)
        self.env = os.environ | {"MORPHEUS_HOME": scratch}

    def run(self, *args):
        ran = subprocess.run([MORPHEUS, *args], env=self.env, capture_output=True, text=True)
        # The scripted model fails many of the shipped cases.
        assert ran.returncode == 0 or (args[0] == "eval" and "passed" in ran.stdout), ran.stderr
        return ran

    def timed(self, *args, runs=3, label=None, pause=0):
        times = []
        for _ in range(runs):
            time.sleep(pause)
            started = time.perf_counter()
            self.run(*args)
            times.append(time.perf_counter() - started)
        return label or f"`{' '.join(args)}`", median(times), None, "s"


def without_a_stage(commands):
    timed = commands.timed
    yield timed("--help", runs=7)
    yield timed("config", runs=7)
    yield timed("config", "--diff", "prod")
    yield timed("init", commands.scratch / "new", runs=1, label="`init`")
    for rows in (10_000, 100_000):
        file = write_sellers(commands.scratch / f"{rows}.csv", rows)
        for each in (file, as_workbook(file)):
            label = f"`enrich --dry-run`, {rows:,} rows of {each.suffix}"
            yield timed("enrich", each, "--dry-run", label=label)
    commands.run("demo")  # fills the caches
    yield timed("demo", runs=1)


def for_reps(commands):
    timed = commands.timed
    yield timed("today", "--actor", RITA, pause=1)  # or it would wait its turn at HubSpot
    yield timed("brief", PHONE)
    yield timed("chat", "Search the playbook for pricing")
    yield timed("chat", "word " * 9000, label="`chat`, 45,000 characters")
    yield timed("chat", "Who is acme.example?", "--persona", "researcher")
    yield timed("wrap-up", PHONE, "--notes", "Send prices tomorrow.", "--yes")
    request = json.loads(commands.run("chat", "Hi", "--actor", RITA, "--json").stdout)["request_id"]
    yield timed("feedback", request, "up", "--actor", RITA, label="`feedback`")
    yield timed("explain", request, label="`explain`")


def for_sales_operations(commands):
    timed = commands.timed
    file = write_sellers(commands.scratch / "100.csv", 100)
    yield timed("enrich", file, runs=1, label="`enrich`, 100 new sellers")
    yield timed("enrich", file, label="`enrich`, the same again")
    yield timed("results")
    yield timed("lists")
    seller = re.findall(r"firm\d+\.co\.uk", file.read_text())[0]
    yield timed("correct", seller, "employees=40", label="`correct`")
    yield timed("usage")


def for_engineers(commands):
    timed = commands.timed
    for command in ("status", "logs", "smoke", "doctor", "redrive", "secrets list", "users list"):
        yield timed(*command.split())
    yield timed("local", "env")
    yield timed("eval", "--shipped", runs=1)
    yield timed("forget", "--actor", RITA, "--yes", runs=1, label="`forget`")
    deploy = ("deploy", "--stage", "local", "--yes")
    yield timed(*deploy, runs=1, label="`deploy`, no change")
    yield timed(*deploy, "-c", "agents.dialler.prompt=Hi", runs=1, label="`deploy`, a prompt")
    yield timed("rollback", runs=1)


def measure():
    with tempfile.TemporaryDirectory() as scratch:
        commands = Commands(scratch)
        yield from without_a_stage(commands)
        try:
            yield commands.timed("local", "up", runs=1)
            for group in (for_reps, for_sales_operations, for_engineers):
                yield from group(commands)
        finally:
            commands.run("local", "down")
