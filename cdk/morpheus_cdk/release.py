"""What the templates and the commands agree on, so that a version can be tested and promoted.

A release is one version of the runtime. Its description names the rest: its models, its page
and its Lambdas' versions. Each runtime and Lambda has a stack parameter that says which version
callers get. The page follows the runtime's.
"""

import hashlib
from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

RUNTIME, WEB_RUNTIME = "Runtime", "WebRuntime"  # the other parts are named after the Lambdas
STACKS = ("Enrichment", "Runtime")  # that have such parameters, in the order in which they move
# A parameter holds a version's number, or one of these.
NEWEST = "newest"
NONE = "none"


class ReleaseContents(BaseModel):
    format: Literal[1] = 1
    models: list[str]  # as `short_ids`, since a description holds only 1,200 characters
    lambdas: dict[str, str]  # how the description of each one's version starts
    bundles: dict[str, str] = {}  # each Lambda's, by its key in the assets bucket
    page: str | None = None  # a digest of the web app's sources, so that a change is a new release


def short_ids(models: Iterable[str]) -> list[str]:
    return sorted({hashlib.sha256(model.encode()).hexdigest()[:8] for model in models})


def parameter_name(part: str, digest: str) -> str:
    return f"Live{part}Of{digest}"


def part_of(parameter: str) -> str | None:
    """None for a parameter that has another job."""
    part, found, digest = parameter.removeprefix("Live").rpartition("Of")
    is_ours = parameter.startswith("Live") and found and len(digest) == 16
    return part if is_ours else None


def history_path(runtime_stack: str) -> str:
    """The Parameter Store parameter that holds the live version. Its history is the stage's."""
    return f"/{runtime_stack}/LiveVersion"


def web_history_path(runtime_stack: str) -> str:
    """Likewise, but it holds the live version and then the web runtime's, as in `7 3`."""
    return f"/{runtime_stack}/LiveWebVersion"
