"""`cdk deploy` with its checks: preflight, data loss, diff, and the gate before `live` moves."""

import os
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil
from botocore.exceptions import BotoCoreError, ClientError

from morpheus_cdk.release import NEWEST, NONE, RUNTIME, STACKS, WEB_RUNTIME, part_of
from morpheus_cdk.settings.stage import CANDIDATE, ENDPOINT
from morpheus_cdk.stages import find_project, own_project
from morpheus_cdk.stateful import Templates, data_losses, why_dropped
from morpheus_cdk.toolkit import cdk_command, context_options
from morpheus_cli.client import runtime
from morpheus_cli.client.target import Target
from morpheus_cli.operations import carry_over, doctor, gate, rollback, upgrade, versions
from morpheus_cli.operations.changes import describe_changes
from morpheus_cli.operations.live_before_deploy import LiveBeforeDeploy
from morpheus_cli.operations.smoke import SmokeTest
from morpheus_cli.operations.smoke_plan import Plan
from morpheus_cli.operations.templates import Comparison, compare
from morpheus_cli.output import err, plain
from morpheus_llm import loop
from morpheus_llm.errors import MorpheusError


class StoppedAfterTheGate(KeyboardInterrupt):
    """CloudFormation finishes a promotion that has begun."""


def deploy(
    target: Target, confirm: Callable[[], None], allow_data_loss: bool, gated: bool
) -> list[str]:
    """Returns the workflows that the gate could not run."""
    project = find_project() if target.local else own_project()
    if gated:
        gate.refuse_under_dev(target)
    _step("Preflight")
    for check in doctor.PREFLIGHT.values():
        try:
            check(target)
        except doctor.Advice as advice:
            err.print(str(advice), style="yellow")
    if gated and target.settings.identity.mode == "jwt":
        runtime.token()
    planning = loop.in_thread(gate.prepare, target, project) if gated else None
    context = context_options(target.name, rollback.grants_to_keep(target) | target.overrides)

    # Synthesized once, so that what is checked and shown is what is deployed.
    with tempfile.TemporaryDirectory(prefix="morpheus-") as scratch:
        assembly = Path(scratch, "assembly")
        _step("Synthesize")
        _cdk(target, "synth", "--quiet", "--output", str(assembly), *context, project=project)
        plan = planning.result() if planning else None
        comparison = compare(target, assembly)
        _check_copy(target, comparison)
        _check_data(comparison, allow_data_loss)
        _show(target, comparison)
        confirm()

        _step("Deploy")
        target.refresh()
        if plan:
            return _deploy_through_the_gate(target, comparison, plan)
        _deploy_new_version(target, assembly, *_parameter_options(target, comparison, None))
        # In case someone had moved it by hand.
        versions.point_endpoint(target, ENDPOINT, target.output("RuntimeVersion"))
        return []


class _Assemblies(NamedTuple):
    """In the order in which they are deployed. One that repeats the one before is skipped."""

    candidate: Path  # only adds, and leaves Lambdas that have no versions as they are
    adding: Path  # only adds
    final: Path


def _write_assemblies(target: Target, comparison: Comparison) -> _Assemblies:
    final = adding = comparison.assembly
    folder = final.with_name("adding")
    if versions.live_version(target) and carry_over.write_assembly(comparison, folder):
        adding = folder
    candidate, folder = adding, final.with_name("holding")
    if held := _stack_to_hold(target, comparison):
        carry_over.write_assembly(comparison, candidate := folder, held)
    return _Assemblies(candidate, adding, final)


def _deploy_through_the_gate(target: Target, comparison: Comparison, plan: Plan) -> list[str]:
    candidate, adding, final = _write_assemblies(target, comparison)
    serving = _deploy_candidate(target, comparison, candidate)
    _step("Test the candidate")
    smoke = SmokeTest(target, CANDIDATE, plan, baseline=bool(serving))
    tested = gate.try_candidate(target, smoke, serving)
    _step("Promote")
    try:
        gate.promote(target, tested, comparison.new, serving)
        if adding != candidate:
            _upgrade_lambdas(target, adding)
            tested = versions.newest_versions(target)
        if final != adding:
            _step("Remove what only the earlier version needed")
            _remove_the_rest(target, final, adding, partial(smoke.repeat, tested))
    except KeyboardInterrupt:
        raise StoppedAfterTheGate from None
    return sorted(smoke.not_run)


def _deploy_candidate(target: Target, comparison: Comparison, assembly: Path) -> str | None:
    """Returns the version that callers stay on, if there is one."""
    state = target.settings.stack_name("State")
    if state in comparison.deployed and comparison.deployed[state] != comparison.new.get(state):
        _deploy_stacks(target, assembly, stacks=state)  # which can take minutes, so it goes first
    before = LiveBeforeDeploy.read(target)
    try:
        options = _parameter_options(target, comparison, before.versions)
        _deploy_new_version(target, assembly, *options)
    except MorpheusError:
        with suppress(MorpheusError, BotoCoreError, ClientError):  # the deploy's error says more
            before.restore(target)
        raise
    before.respect_a_rollback(target)
    return before.versions.get(RUNTIME)


def _deploy_new_version(target: Target, assembly: Path, *options: str) -> None:
    try:
        _deploy_stacks(target, assembly, *options)
    except MorpheusError as error:
        raise MorpheusError(error.code, f"{error} {target.crash_hint}") from error


def _upgrade_lambdas(target: Target, assembly: Path) -> None:
    try:
        _deploy_stacks(target, assembly)
    except MorpheusError as error:
        message = f"The new runtime is live, but not its Lambdas. {error} Deploy again."
        raise MorpheusError(error.code, message) from error


def _remove_the_rest(
    target: Target, assembly: Path, adding: Path, test_again: Callable[[], None]
) -> None:
    """Removes what was carried over. The version was tested with it, so it is tested again."""
    is_live = f"Version {target.output('RuntimeVersion')} is live"
    try:
        _deploy_stacks(target, assembly)
    except MorpheusError as error:
        message = f"{is_live}, but not all that it drops is gone. {error}"
        raise MorpheusError(error.code, message) from error
    try:
        test_again()
    except MorpheusError as error:
        err.print(plain(f"{error} Putting back what was removed."), style="yellow")
        _deploy_stacks(target, adding)
        raise MorpheusError(
            error.code,
            f"{is_live}, but failed without what this deploy removes, so that was put back."
            f" {error} Declare what the code still uses, and deploy again.",
        ) from error


def _show(target: Target, comparison: Comparison) -> None:
    _step("Diff")
    _cdk(target, "diff", "--app", str(comparison.assembly), "--method=template")
    _step("What changes")
    serving = versions.live_version(target)
    older_live = serving if serving != target.outputs.get("RuntimeVersion") else None
    err.print(plain("\n".join(describe_changes(target, comparison, older_live))))
    if older_live:
        err.print(
            f"Code, prompts and models are compared with version {older_live}, which is live."
        )
    for stack in comparison.dropped:
        err.print(_how_to_remove(target, comparison, stack), style="yellow")


def _stack_to_hold(target: Target, comparison: Comparison) -> str | None:
    """Enrichment, if its Lambdas have no versions for callers to stay on."""
    name = target.settings.stack_name("Enrichment")
    templates = (each.get(name, {}) for each in (comparison.deployed, comparison.new))
    return name if upgrade.gains_versions(*templates) else None


def _parameter_options(
    target: Target, comparison: Comparison, stay_on: Mapping[str, str] | None
) -> list[str]:
    """The options that keep callers on those versions. With None, they get the new ones."""
    templates = dict(comparison.new)
    held = None if stay_on is None else _stack_to_hold(target, comparison)
    # Even if the web runtime is to go.
    if stay_on and WEB_RUNTIME in stay_on and RUNTIME in stay_on:
        key = target.settings.stack_name("Runtime")
        templates[key] = carry_over.carry_over(comparison.deployed[key], templates[key])
    return [
        f"--parameters={stack}:{name}={NEWEST if stay_on is None else stay_on.get(part, NONE)}"
        for stack in map(target.settings.stack_name, reversed(STACKS))
        for name in templates.get(stack, {}).get("Parameters", {})
        if (part := part_of(name)) and stack != held
    ]


def _deploy_stacks(target: Target, assembly: Path, *choices: str, stacks: str = "--all") -> None:
    # Events take several lines for every resource, which is of use only to someone who is watching.
    progress = "events" if err.is_terminal and not os.getenv("CI") else "errors-only"
    options = (stacks, "--require-approval=never", "--concurrency=2", f"--progress={progress}")
    try:
        _cdk(target, "deploy", "--app", str(assembly), *options, *choices)
    finally:
        target.refresh()


def _check_copy(target: Target, comparison: Comparison) -> None:
    shared = [name for name in comparison.new if target.settings.slug not in name]
    if target.settings.is_copy and shared:
        raise MorpheusError(
            "invalid_input",
            f"Nothing was deployed. The stack {shared[0]} is not named after {target.name}, so"
            " other stages could share it. Name it with the stage's `stack_name(...)`.",
        )


def _how_to_remove(target: Target, comparison: Comparison, stack: str) -> str:
    where = f"--stack-name {stack} --region {comparison.regions[stack]}"
    commands = [f"aws cloudformation delete-stack {where}"]
    if not target.settings.disposable:
        unprotect = "update-termination-protection --no-enable-termination-protection"
        commands.insert(0, f"aws cloudformation {unprotect} {where}")
    notice = (
        f"The app no longer has the stack {stack}, because of {why_dropped(stack)}. It keeps"
        " running, and is billed, until you remove it after this deploy:"
    )
    return "\n  ".join([notice, *commands])


def _check_data(comparison: Comparison, allowed: bool) -> None:
    # A stack that an earlier deploy dropped was checked then.
    deployed = {
        name: template
        for name, template in comparison.deployed.items()
        if name.partition("/")[0] in comparison.in_use
    }
    # A nested stack that leaves its parent is deleted, unlike one that leaves the app.
    emptied: Templates = {name: {} for name in deployed if name.partition("/")[0] in comparison.new}
    losses = " ".join(data_losses(deployed, {**emptied, **comparison.new}))
    if losses and not allowed:
        raise MorpheusError(
            "forbidden", f"Nothing was deployed. {losses} Undo that, or add --allow-data-loss."
        )
    if losses:
        err.print(losses, style="yellow")


def _cdk(target: Target, verb: str, *args: str, project: Path | None = None) -> None:
    command = cdk_command(verb, *args, "--no-notices", project=project)
    # Its stdout joins stderr, to keep ours for data.
    npx = psutil.Popen(command, cwd=find_project(), env=target.environment, stdout=sys.__stderr__)
    try:
        has_failed = npx.wait()
    except KeyboardInterrupt:  # which only a terminal passes on to the CLI
        with suppress(psutil.Error):
            for process in (*npx.children(recursive=True), npx):
                process.terminate()
        raise
    if has_failed:
        raise MorpheusError("unavailable", f"`cdk {verb}` failed, for the reason above.")


def _step(name: str) -> None:
    err.print(f"\n{name}", style="bold")
