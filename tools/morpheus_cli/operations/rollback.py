"""The versions that a stage keeps, and rolling back to one."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from morpheus_cdk.release import (
    NONE,
    RUNTIME,
    WEB_RUNTIME,
    ReleaseContents,
    history_path,
    short_ids,
    web_history_path,
)
from morpheus_cdk.settings.stage import CANDIDATE
from morpheus_cli.client.target import Target
from morpheus_cli.operations.smoke import SmokeTest
from morpheus_cli.operations.versions import (
    Versions,
    describe_version,
    lambdas_of,
    live_version,
    make_live,
    newest_versions,
    point_endpoint,
)
from morpheus_cli.output import err
from morpheus_llm.errors import MorpheusError

KEPT = 5  # the live version among them
# Each role's granted models: the output that lists them, and the setting that keeps them.
_GRANTS = {
    "RuntimeModels": "runtime.rollback_models",
    "ScorerModels": "runtime.rollback_scorer_models",
}


def kept_versions(target: Target) -> dict[str, ReleaseContents | None]:
    """Those that were live last, the latest first. None for one from before the gate.

    A version that failed its tests, or whose deploy was interrupted, was never live.
    """
    if not (current := live_version(target)):
        return {}
    history = [current, *reversed(history_of(target).values())]
    deleted = target.aws.agentcore_control.exceptions.ResourceNotFoundException
    kept = {}
    for version in [*dict.fromkeys(history)][:KEPT]:
        with suppress(deleted):  # as AgentCore may do to one that has been unused for 45 days
            kept[version] = _contents(target, version)
    with suppress(deleted):
        # Nothing says which versions from before the gate were live.
        for number in range(int(history[-1]) - 1, 0, -1):
            if len(kept) == KEPT or _contents(target, str(number)):
                break
            kept[str(number)] = None
    return kept


def grants_to_keep(target: Target) -> dict[str, str]:
    """Settings for a deploy, whose own version is the last of those that are kept."""
    earlier = list(kept_versions(target).values())[: KEPT - 1]
    used = {id for contents in earlier if contents for id in contents.models}
    settings = {}
    for output, setting in _GRANTS.items():
        granted = _granted(target, output)
        needed = [model for model in granted if None in earlier or used & {*short_ids([model])}]
        listed = getattr(target.settings.runtime, setting.partition(".")[2])
        if needed:
            settings[setting] = ",".join(dict.fromkeys((*needed, *listed)))
    return settings


def roll_back(target: Target, to: int | None, smoke: bool) -> tuple[str, str]:
    """Make version `to` live, or else the one before. Returns the versions before and after."""
    kept = _versions_to_choose_from(target)
    was = next(iter(kept))
    version = str(to) if to is not None else next((v for v in kept if int(v) < int(was)), "")
    if version not in kept:
        raise MorpheusError(
            "invalid_input",
            f"There is no version {version or f'before {was}'} to roll back to. A stage keeps the"
            f" last {KEPT} that were live, and none that failed its deploy. Here those are"
            f" {', '.join(sorted(kept, key=int))}, and `live` is on {was}.",
        )
    versions = {RUNTIME: version} | _lambda_versions(target, version, kept[version])
    versions |= _web_versions(target, version, kept[version])
    if smoke:
        _check_grants(target, version, kept[version])
        try:
            point_endpoint(target, CANDIDATE, version)
            SmokeTest(target, CANDIDATE, baseline=True).run(versions)
        except MorpheusError as error:
            raise MorpheusError(
                error.code,
                f"Version {version} failed its smoke test, so `live` stays on {was}. {error}"
                " Choose another with --to, or add --no-smoke.",
            ) from error
    make_live(target, versions)
    return was, version


def _versions_to_choose_from(target: Target) -> dict[str, ReleaseContents | None]:
    target.output("RuntimeId")  # fails if the stage is not deployed
    if RUNTIME not in newest_versions(target):
        message = "An earlier Morpheus deployed this stage. Roll it back with that release."
        raise MorpheusError("not_configured", message)
    if not (kept := kept_versions(target)):
        raise MorpheusError("not_configured", "No version has been live, so none can come back.")
    return kept


def history_of(target: Target, path_of: Callable[[str], str] = history_path) -> dict[int, str]:
    """Each version that went live, by its entry's number. Parameter Store keeps the last 100."""
    return {entry["Version"]: entry["Value"] for entry in history_entries(target, path_of)}


def history_entries(target: Target, path_of: Callable[[str], str] = history_path) -> list[Any]:
    """The oldest first."""
    if RUNTIME not in newest_versions(target):
        return []
    pages = target.aws.ssm.get_paginator("get_parameter_history")
    found = pages.paginate(Name=path_of(target.settings.stack_name("Runtime")))
    return sorted(found.search("Parameters[]"), key=lambda entry: entry["Version"])


def _contents(target: Target, version: str) -> ReleaseContents | None:
    if RUNTIME not in newest_versions(target):  # an earlier release, whose deploy role may not ask
        return None
    _, contents = describe_version(target, version)
    return contents


def _granted(target: Target, output: str) -> list[str]:
    return [*filter(None, target.outputs.get(output, "").split(","))]


def _check_grants(target: Target, version: str, contents: ReleaseContents | None) -> None:
    """The smoke test would not notice, where the model is the scorer's or a specialist's."""
    if not contents or bool(contents.lambdas) != ("ScorerModels" in target.outputs):
        return
    granted = short_ids(model for output in _GRANTS for model in _granted(target, output))
    if not {*contents.models} <= {*granted}:
        raise MorpheusError(
            "not_configured",
            f"Nothing moved: version {version} calls a model that is no longer granted. Deploy its"
            f" commit again, or list the model in {' or '.join(_GRANTS.values())} and deploy.",
        )


def _lambda_versions(target: Target, version: str, contents: ReleaseContents | None) -> Versions:
    versions = {}
    for part, published in lambdas_of(target, contents).items():
        if published:
            versions[part] = published[-1]
        else:
            note = f"Version {version} has no {part} Lambda, so that one keeps its code."
            err.print(note, style="yellow")
    return versions


def _web_versions(target: Target, version: str, contents: ReleaseContents | None) -> Versions:
    """The web runtime's that was last live beside `version`. The page follows by itself."""
    versions, has_page = {}, bool(contents and contents.page)
    if WEB_RUNTIME in newest_versions(target):
        history = history_of(target, web_history_path).values()
        pairs = dict(pair.split() for pair in history if pair != NONE)
        has_page = has_page and version in pairs
        versions[WEB_RUNTIME] = pairs[version] if has_page else NONE
    if "WebUrl" in target.outputs and not has_page:
        err.print(
            f"Version {version} is from before the web app was turned on. While it is live, reps"
            " are told that the app is not available. Its users and their data are kept.",
            style="yellow",
        )
    return versions
