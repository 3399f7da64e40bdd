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
from pathlib import Path

import agentcore
from agentcore.config.settings import RuntimeSettings
from agentcore.needs import Needs, Question
from agentcore.needs.__main__ import REFUSED
from morpheus_cdk.bundling import sources
from morpheus_cdk.bundling.cache import cached
from morpheus_cdk.bundling.code import LIBRARIES
from morpheus_cdk.settings.stage import START_SECONDS, Stage
from morpheus_llm.errors import MorpheusError
from morpheus_llm.models import grant_id

_KEPT_VARIABLES = ("PATH", "HOME", "TMPDIR", "LANG", "PYTHONPATH")
# As on AWS there is a region. The deployer's account must stay out of reach.
_NO_ACCOUNT = {
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_EC2_METADATA_DISABLED": "true",
}

_threads = ThreadPoolExecutor()
_asked: dict[str, Future[Needs]] = {}  # by the digest of the inputs


def question_of(stage: Stage, project: Path) -> str:
    settings = RuntimeSettings(
        **{name: getattr(stage, name) for name in RuntimeSettings.model_fields}
    )
    question = Question(settings=settings, region=stage.region, corpora=project / "corpora")
    return question.model_dump_json()


def environment_of(region: str) -> dict[str, str]:
    """The environment of the process that answers."""
    kept = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
    return kept | _NO_ACCOUNT | {"AWS_REGION": region, "AWS_DEFAULT_REGION": region}


def start_asking(stage: Stage, project: Path) -> Future[Needs]:
    """The same question is asked once, so this can start well before its answer is needed."""
    digest = _digest_of_inputs(stage, project)
    if digest not in _asked:
        _asked[digest] = _threads.submit(_ask_or_recall, digest, stage, project)
    return _asked[digest]


def needs_of(stage: Stage, project: Path) -> Needs:
    return start_asking(stage, project).result()


def models_of(stage: Stage, project: Path) -> list[str]:
    """Every text model that the stage calls, as `grant_id` writes them."""
    models, enrichment = set(needs_of(stage, project).models), stage.enrichment
    if enrichment.enabled:
        models.add(grant_id(enrichment.model, stage.region, enrichment.inference_profile))
    return sorted(models)


def _digest_of_inputs(stage: Stage, project: Path) -> str:
    """A digest of all that an answer depends on: settings, code and installed packages."""
    files = sources.of_packages(agentcore, *LIBRARIES) | sources.of_corpora(project)
    files |= sources.of_extensions(project, stage.extensions)
    installed = [sorted(Path(folder).glob("*.dist-info")) for folder in sys.path]
    # Endpoints grant nothing, and the local stage has new ones each time that it starts.
    settings = stage.model_dump_json(
        include={"region", *RuntimeSettings.model_fields} - {"endpoints"}
    )
    names = [path.name for each in installed for path in each]
    # Files that no bundle takes count too, since a corpus that has one is refused.
    names += sorted(str(path.relative_to(project)) for path in project.glob("corpora/**/*"))
    return sources.digest(files, settings, names)


def _ask_or_recall(digest: str, stage: Stage, project: Path) -> Needs:
    """Loading the agents takes seconds, so an answer is kept. A refusal is not."""

    def ask(file: Path) -> None:
        file.write_bytes(ask_module("agentcore.needs", stage, project).encode())
        asked.append(file)

    asked: list[Path] = []
    kept = cached(f"needs-{digest}.json", ask)
    needs = Needs.model_validate_json(kept.read_bytes())
    if asked and _digest_of_inputs(stage, project) != digest:  # so it may be about other code
        kept.unlink(missing_ok=True)
    return needs


def ask_module(module: str, stage: Stage, project: Path) -> str:
    """The answer of `agentcore.needs`, or of another module that behaves as it does."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        sources.write(sources.of_extensions(project, stage.extensions), folder)
        try:
            done = subprocess.run(
                [sys.executable, "-X", "utf8", "-m", module],
                input=question_of(stage, project),
                cwd=folder,
                env=environment_of(stage.region),
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=START_SECONDS,
            )
        except subprocess.TimeoutExpired:
            message = f"The extensions did not load in {START_SECONDS} s. Do no I/O on import."
            raise MorpheusError("deadline", message) from None
    if done.returncode == REFUSED:
        raise MorpheusError("invalid_input", done.stdout.strip().replace(f"{folder}/", ""))
    if done.returncode or not done.stdout:
        raise MorpheusError("internal", f"The agents could not be loaded.\n{done.stderr[-2000:]}")
    return done.stdout
