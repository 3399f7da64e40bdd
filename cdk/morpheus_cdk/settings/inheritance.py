"""Which files make up a stage, and what a child or a copy takes from its parent."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from morpheus_cdk.settings.layers import Layer, read_file
from morpheus_cdk.settings.names import COPY_SUFFIX, STAGE_NAME
from morpheus_cdk.settings.refusals import did_you_mean, refusal
from morpheus_cdk.settings.schema import leaves

FOLDER = "cdk/stages"
# Only one stage can own each of these.
NOT_INHERITED = (
    ("existing", "secrets", "hubspot-oauth"),  # each refresh token works once
    ("monitoring", "transaction_search"),
    ("monitoring", "monthly_budget_usd"),
    ("pipeline", "repository"),  # it makes the account's one GitHub OIDC provider
    ("web", "domain"),
    ("web", "certificate_arn"),
)
# A copy leaves the account's set-up, and the people on call, to its parent. It has secrets of its
# own, or `secrets set` and a token refresh would write to its parent's.
COPY = Layer(
    "copy",
    {
        "disposable": True,
        "pipeline": {"repository": ""},
        "monitoring": {"alarm_email": "", "monthly_budget_usd": 0, "transaction_search": False},
        "web": {"domain": "", "certificate_arn": ""},
    },
    replaces=(("existing", "secrets"),),
)
LOCAL = Layer("local stage", {"pipeline": {"repository": ""}})  # which base.toml may set


def stage_names(project: Path) -> list[str]:
    return sorted({path.stem for path in (project / FOLDER).glob("[!.]*.toml")} - {"base"})


def layers_of(name: str, project: Path) -> list[Layer]:
    """base.toml, the stage's ancestors from the furthest, its own file, and a copy's changes."""
    stem, is_copy, suffix = name.partition("@")
    if stem not in (names := stage_names(project)):
        raise refusal(FOLDER, _no_such_stage(stem, names))
    if not STAGE_NAME.fullmatch(stem):
        raise refusal(
            f"{FOLDER}/{stem}.toml",
            "AWS would refuse this stage's name. Use up to 20 lower-case letters, digits and"
            " single hyphens, such as team-2.",
        )
    if is_copy:
        _check_copy(name, stem, suffix)
    own, *ancestors = _lineage(stem, names, project)
    inherited = [_heritable(layer) for layer in reversed(ancestors)]
    last = [COPY] if is_copy else [LOCAL] if stem == "local" else []
    return [*_base(project), *inherited, own, *last]


def _check_copy(name: str, stem: str, suffix: str) -> None:
    if stem == "local":
        raise refusal(
            name[:130],
            "the local stage has no copies. To run a second one, set MORPHEUS_HOME to another"
            " folder.",
        )
    if not COPY_SUFFIX.fullmatch(suffix):
        raise refusal(
            name[:130],
            f"after the @, write 1 to 100 letters, digits and . _ / + -, as in {stem}@pr-123.",
        )


def _base(project: Path) -> list[Layer]:
    file = f"{FOLDER}/base.toml"
    if not (project / file).exists():
        return []
    base = read_file(project, file)
    if base.extends:
        raise refusal(file, "extends: every stage starts from this file, so it can extend none.")
    return [base]


def _lineage(stem: str, names: list[str], project: Path) -> list[Layer]:
    """The stage's own file, then its parent's, and so on."""
    files: dict[str, Layer] = {}
    while True:
        files[stem] = layer = read_file(project, f"{FOLDER}/{stem}.toml")
        if layer.extends in ("", "base"):
            return list(files.values())
        stem = layer.extends
        if stem in files:
            circle = " extends ".join([*list(files)[list(files).index(stem) :], stem])
            raise refusal(layer.source, f"extends: this is a cycle. Remove one link of {circle}.")
        if stem not in names:
            raise refusal(layer.source, f"extends: {_no_such_stage(stem, names)}")


def _heritable(layer: Layer) -> Layer:
    kept: dict[str, Any] = {}
    for key, value in leaves(layer.values):
        if key not in NOT_INHERITED:
            table = kept
            for part in key[:-1]:
                table = table.setdefault(part, {})
            table[key[-1]] = value
    return replace(layer, values=kept)


def _no_such_stage(name: str, names: list[str]) -> str:
    return (
        f"there is no stage {name[:80]}.{did_you_mean(name, names)}"
        f" The stages are {', '.join(names)}; a new one is a new file there."
    )
