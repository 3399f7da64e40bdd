"""Keeping callers where they are during a deploy, though someone else may roll back meanwhile."""

from dataclasses import dataclass

from morpheus_cdk.release import RUNTIME
from morpheus_cdk.settings.stage import ENDPOINT
from morpheus_cli.client.target import Target
from morpheus_cli.operations.rollback import history_of, roll_back
from morpheus_cli.operations.versions import (
    Versions,
    live_versions,
    parameter_values,
    point,
    stray_lambdas,
)
from morpheus_cli.output import err
from morpheus_llm.errors import MorpheusError


@dataclass(frozen=True)
class Pin:
    versions: Versions  # where callers are, but with the Lambdas that belong to the live version
    parameter: str | None  # the value of the runtime's
    history: dict[int, str]

    @classmethod
    def read(cls, target: Target) -> "Pin":
        target.refresh()
        live = live_versions(target)
        history = history_of(target) if RUNTIME in live else {}
        if strays := stray_lambdas(target):
            note = f"Putting the Lambdas back with version {live[RUNTIME]}: {', '.join(strays)}."
            err.print(note, style="yellow")
        return cls(live | strays, parameter_values(target).get(RUNTIME), history)

    def give_way(self, target: Target) -> None:
        """If someone moved `live` since, the deploy has undone that. Redo it, and raise."""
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
        """After a failure. A stack's rollback knows of no move that was made by hand."""
        status = (target.stacks["Runtime"] or {}).get("StackStatus", "")
        if RUNTIME not in self.versions or not status.endswith("_COMPLETE"):
            return
        self.give_way(target)
        if parameter_values(target).get(RUNTIME) == self.parameter:
            point(target, ENDPOINT, self.versions[RUNTIME])
