"""The tests that a version must pass on the `candidate` endpoint, before callers get it."""

from pathlib import Path

from morpheus_cdk.release import RUNTIME, part_of
from morpheus_cdk.settings.stage import CANDIDATE
from morpheus_cdk.stateful import Templates
from morpheus_cli.client.target import Target
from morpheus_cli.evals.gate import check_candidate, gate_cases
from morpheus_cli.operations.smoke import SmokeTest, check_settings
from morpheus_cli.operations.smoke_plan import Plan, load_plan
from morpheus_cli.operations.versions import (
    Versions,
    live_version,
    make_live,
    newest_versions,
    point_endpoint,
    version_on,
)
from morpheus_cli.output import err
from morpheus_llm.errors import MorpheusError


def refuse_under_dev(target: Target) -> None:
    if not target.local:
        return
    from morpheus_local.dev.loop import other_dev  # which is slow to import

    if pid := other_dev(target.local):
        raise MorpheusError(
            "unavailable",
            f"Nothing was deployed. While `morpheus dev` runs (process {pid}), `live` answers with"
            " your edits, so the gate would compare them with themselves. Stop it, then deploy.",
        )


def prepare(target: Target, project: Path) -> Plan:
    """Refuses a faulty case or setting before anything is deployed."""
    gate_cases(target)
    plan = load_plan(target.settings, project)
    check_settings(target.settings, plan)
    return plan


def try_candidate(target: Target, smoke: SmokeTest, serving: str | None) -> Versions:
    """Returns the versions that passed. `serving` is the one on `live`, if there is one."""
    versions = newest_versions(target)
    version, step = versions[RUNTIME], "smoke test"
    try:
        point_endpoint(target, CANDIDATE, version)  # a rollback tests its version there too
        smoke.run(versions)
        step = "cases"
        check_candidate(target, baseline=bool(serving))
    except MorpheusError as error:
        outcome = f"`live` stays on version {serving}." if serving else "No version is live yet."
        message = f"Version {version} failed its {step}. {error} {outcome}"
        raise MorpheusError(error.code, message) from error
    err.print(f"Version {version} passed. Its replies have the `version` {smoke.digest}.")
    return versions


def promote(target: Target, tested: Versions, new: Templates, serving: str | None) -> None:
    """Only the parts in `new` move. The newest version of one that is to go may have failed."""
    target.refresh()
    on_candidate = version_on(target, CANDIDATE)
    was_replaced = newest_versions(target) != tested or on_candidate != tested[RUNTIME]
    if was_replaced or live_version(target) != serving:
        raise MorpheusError(
            "unavailable",
            f"Version {tested[RUNTIME]} was not promoted, because another deploy or a rollback"
            " was made while it was tested. Deploy again.",
        )
    parts = {part_of(name) for template in new.values() for name in template.get("Parameters", {})}
    make_live(target, {part: version for part, version in tested.items() if part in parts})
