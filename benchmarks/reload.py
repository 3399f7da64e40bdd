"""From saving an edit to the end of the first answer that shows it, through boto3, in a session
that is already open, with no added delays. The baseline is a plain Strands agent with no tools or
memory that uvicorn's --reload restarts, or, where a row says so, `morpheus local up` run again.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from uuid import uuid4

import httpx2

import agentcore
from benchmarks.commands import MORPHEUS
from morpheus_cli.operations import new_project
from morpheus_local.emulator import free_port
from morpheus_local.state import load_deployment

RUNS = 9
COACH = '\n[agents.coach]\nprompt_file = "coach.md"\n'


def timed(file, ask, runs=RUNS):
    """`file` has MARK where each edit puts a new word. `ask` gets that word, and must show it."""
    template, times = file.read_text(), []
    for _ in range(runs):
        time.sleep(1 + random.random())  # so that no poll is met at the same moment each time
        word, started = f"w{uuid4().hex[:8]}", time.perf_counter()
        file.write_text(template.replace("MARK", word))
        assert word in (answer := ask(word)), answer
        times.append(time.perf_counter() - started)
    return times


@contextmanager
def started(command, **options):
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def plain_agent(folder, env):
    folder.mkdir()
    file = Path(shutil.copy(Path(__file__).with_name("plain_reload.py"), folder / "agent.py"))
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "agent:app", "--reload", f"--port={port}"]
    url = f"http://127.0.0.1:{port}/invocations"
    limits = httpx2.Limits(max_keepalive_connections=0)
    client = httpx2.Client(trust_env=False, timeout=60, limits=limits)

    def ask_until_shown(word):
        patience = time.monotonic() + 60
        while time.monotonic() < patience:
            with suppress(httpx2.TransportError):
                if word in (answer := client.post(url, json={"prompt": "Hello"}).text):
                    return answer
            time.sleep(0.02)
        return "It never reloaded."

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with started(command, cwd=folder, env=env, **quiet):
        ask_until_shown("MARK")
        return median(timed(file, ask_until_shown))


def make_project(folder):
    """A `morpheus init` folder, and a copy of the runtime's source to edit as a checkout's."""
    project = folder / "project"
    new_project.create(project)
    source = shutil.copytree(Path(agentcore.__file__).parent, folder / "source/agentcore")
    files = {
        "prompt": project / "coach.md",
        "corpus": project / "corpora/playbook/zebras.md",
        "extension": project / "quotas.py",
        "runtime": source / "personas.py",
        "core": source / "workflows/base.py",
    }
    files["prompt"].write_text("You coach new sales reps. [stand-in] MARK")
    files["corpus"].write_text("# Zebras\n\nZebras cost MARK.")
    extension = files["extension"].read_text().replace("new sellers", "MARK")
    files["extension"].write_text(extension)
    with files["core"].open("a") as core:
        core.write('\nMOTTO = "MARK"\n')
    with files["runtime"].open("a") as personas:
        personas.write(
            "\nfrom strands import tool\nfrom agentcore.workflows.base import MOTTO\n"
            "\n\n@tool\ndef motto() -> str:\n"
            '    """Get the motto."""\n    return "MARK " + MOTTO\n\n\n'
            'PERSONA_TOOL_FACTORIES["coach"] += [lambda ctx, config: motto]\n'
        )
    with (project / "cdk/stages/local.toml").open("a") as stage:
        stage.write(COACH)
    return project, files


def measure():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        project, files = make_project(folder)
        os.environ.update(MORPHEUS_HOME=str(folder / "home"), PYTHONPATH=str(folder / "source"))

        def morpheus(*args):
            done = subprocess.run([MORPHEUS, *args], cwd=project, check=True, capture_output=True)
            return done.stdout

        try:
            arn = json.loads(morpheus("local", "up", "--json"))["outputs"]["RuntimeArn"]
            deployment = load_deployment()
            client = deployment.clients().agentcore

            def asking(persona, prompt):
                call = {"agentRuntimeArn": arn, "qualifier": "live"}
                call["runtimeSessionId"] = str(uuid4())
                call["payload"] = json.dumps({"persona": persona, "prompt": prompt})

                def ask(_=None):
                    return client.invoke_agent_runtime(**call)["response"].read().decode()

                ask()
                return ask

            hello = asking("coach", "Hello")
            edits = {
                "A prompt": (files["prompt"], hello),
                "A corpus, for an agent that also connects to HubSpot's MCP server": (
                    files["corpus"],
                    asking("sales_rep", "Search the playbook for zebras"),
                ),
                "An extension's Python": (files["extension"], asking("coach", "What is my quota?")),
                "The runtime's own Python": (files["runtime"], asking("coach", "The motto?")),
            }
            plain = plain_agent(folder / "plain", deployment.environment)
            prompt = files["prompt"].read_text()
            again = timed(files["prompt"], lambda _: morpheus("local", "up") and hello(), runs=3)
            files["prompt"].write_text(prompt)
            with started([MORPHEUS, "dev"], cwd=project, stdout=subprocess.PIPE) as dev:
                assert dev.stdout.readline().startswith("Watching")
                ours = {label: timed(*edit) for label, edit in edits.items()}
                (core,) = timed(files["core"], asking("coach", "The motto?"), runs=1)
            yield from ((label, median(times), plain, "s") for label, times in ours.items())
            # Later edits to the same file find the modules before it imported already.
            yield "The first edit to that file", ours["The runtime's own Python"][0], plain, "s"
            yield "The first edit to a file that the server imports", core, plain, "s"
            yield "A prompt, against `local up`", median(ours["A prompt"]), median(again), "s"
        finally:
            morpheus("local", "down")
