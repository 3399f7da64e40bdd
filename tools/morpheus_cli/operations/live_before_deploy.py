"""Keeping callers where they are during a deploy, though someone else may roll back meanwhile."""

from dataclasses import dataclass
from typing import Self

from morpheus_cdk.release import RUNTIME
from morpheus_cdk.settings.stage import ENDPOINT
from morpheus_cli.client.target import Target
from morpheus_cli.operations.rollback import history_of, roll_back
from morpheus_cli.operations.versions import (
    Versions,
    live_versions,
    parameter_values,
    point_endpoint,
    stray_lambdas,
)
from morpheus_cli.output import err
from morpheus_llm.errors import MorpheusError


@dataclass(frozen=True)
class LiveBeforeDeploy:
    versions: Versions  # where callers are, but with the Lambdas that belong to the live version
    parameter: str | None  # the value of the stack parameter that chooses the runtime's version
    history: dict[int, str]  # the versions that had been live, as `history_of` gives them

    @classmethod
    def read(cls, target: Target) -> Self:
        target.refresh()
        live = live_versions(target)
        history = history_of(target) if RUNTIME in live else {}
        if strays := stray_lambdas(target):
            note = f"Putting the Lambdas back with version {live[RUNTIME]}: {', '.join(strays)}."
            err.print(note, style="yellow")
        return cls(live | strays, parameter_values(target).get(RUNTIME), history)

    def respect_a_rollback(self, target: Target) -> None:
        """A deploy undoes a rollback that someone made meanwhile. Make it again, and raise."""
        if not (pinned := self.versions.get(RUNTIME)):
            return
        since = [value for entry, value in history_of(target).items() if entry not in self.history]
        ours = (pinned, *[*self.history.values()][-1:])  # a failed update writes the last again
        if moves := [version for version in since if version not in ours]:
            roll_back(target, int(moves[-1]), smoke=False)
            raise MorpheusError(
                "unavailable",
                f"Someone made version {moves[-1]} live during this deploy, so `live` is on that"
                " and nothing was promoted. Find out why, then deploy again.",
            )

    def restore(self, target: Target) -> None:
        """After a failed deploy, since CloudFormation's rollback forgets a move made by hand."""
        status = (target.stacks["Runtime"] or {}).get("StackStatus", "")
        if RUNTIME not in self.versions or not status.endswith("_COMPLETE"):
            return
        self.respect_a_rollback(target)
        if parameter_values(target).get(RUNTIME) == self.parameter:
            point_endpoint(target, ENDPOINT, self.versions[RUNTIME])
