"""Asking a stage's agents what they need.

They answer from a process of their own, in a folder that holds only what the bundle will. So what
app.py imports, or what another stage registered, cannot make synthesis accept what would then be
missing from the deployed runtime.
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path

from agentcore.config.settings import RuntimeSettings
from agentcore.needs import Needs, Question
from agentcore.needs.__main__ import REFUSED
from morpheus_cdk.bundling import sources
from morpheus_cdk.settings.stage import Stage
from morpheus_llm.errors import MorpheusError
from morpheus_llm.models import grant_id

ANSWER_SECONDS = 120  # what AgentCore allows the runtime for starting
_KEPT_VARIABLES = ("PATH", "HOME", "TMPDIR", "LANG", "PYTHONPATH")
# As on AWS there is a region. The deployer's account must stay out of reach.
_NO_ACCOUNT = {
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_EC2_METADATA_DISABLED": "true",
}

_threads = ThreadPoolExecutor()


def question_of(stage: Stage, project: Path) -> str:
    settings = RuntimeSettings(
        **{name: getattr(stage, name) for name in RuntimeSettings.model_fields}
    )
    question = Question(settings=settings, region=stage.region, corpora=project / "corpora")
    return question.model_dump_json()


def environment_of(region: str) -> dict[str, str]:
    """Of the process that answers."""
    kept = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
    return kept | _NO_ACCOUNT | {"AWS_REGION": region, "AWS_DEFAULT_REGION": region}


def start_asking(stage: Stage, project: Path) -> Future[Needs]:
    """The same question is asked once, so this can start well before its answer is needed."""
    files = sources.of_extensions(project, stage.extensions)
    corpora = sources.digest(sources.of_corpora(project))
    return _start(question_of(stage, project), stage.region, tuple(files.items()), corpora)


def needs_of(stage: Stage, project: Path) -> Needs:
    return start_asking(stage, project).result()


def models_of(stage: Stage, project: Path) -> list[str]:
    """Every text model that the stage calls, as `grant_id` writes them."""
    models, enrichment = set(needs_of(stage, project).models), stage.enrichment
    if enrichment.enabled:
        models.add(grant_id(enrichment.model, stage.region, enrichment.inference_profile))
    return sorted(models)


@cache
def _start(
    question: str, region: str, files: tuple[tuple[str, bytes], ...], corpora: str
) -> Future[Needs]:
    return _threads.submit(_ask, question, region, dict(files))


def ask_module(module: str, stage: Stage, project: Path) -> str:
    """The answer of another module that behaves as `agentcore.needs` does."""
    files = sources.of_extensions(project, stage.extensions)
    return _run(module, question_of(stage, project), stage.region, files)


def _ask(question: str, region: str, files: dict[str, bytes]) -> Needs:
    return Needs.model_validate_json(_run("agentcore.needs", question, region, files))


def _run(module: str, question: str, region: str, files: dict[str, bytes]) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        sources.write(files, folder)
        try:
            done = subprocess.run(
                [sys.executable, "-X", "utf8", "-m", module],
                input=question,
                cwd=folder,
                env=environment_of(region),
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=ANSWER_SECONDS,
            )
        except subprocess.TimeoutExpired:
            message = f"The extensions did not load in {ANSWER_SECONDS} s. Do no I/O on import."
            raise MorpheusError("deadline", message) from None
    if done.returncode == REFUSED:
        raise MorpheusError("invalid_input", done.stdout.strip().replace(f"{folder}/", ""))
    if done.returncode or not done.stdout:
        raise MorpheusError("internal", f"The agents could not be loaded.\n{done.stderr[-2000:]}")
    return done.stdout
