"""The Lambdas share the libraries with the runtime, and only a deploy changes their code.

So a library edit is reloaded first, and then deployed in the background.
"""

import time
from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread

from morpheus_cdk.bundling.sources import Files
from morpheus_local.dev.saved import SavedStage

WAIT_SECONDS = 3  # after the last edit, so that the deploy does not slow its first answer


class LambdaDeploys:
    def __init__(self, deploy: Callable[[], None]) -> None:
        self._deploy = deploy
        self._deployed: Files | None = None
        self._wanted: Files | None = None
        self._due = 0.0
        self._running: Future[None] | None = None

    @property
    def under_way(self) -> bool:
        return self._running is not None

    def note_deployed(self, deployed: SavedStage) -> None:
        self._deployed = deployed.shared_with_lambdas

    def note_edit(self, saved: SavedStage | None) -> None:
        """Call it for each edit, with None for one that must not be deployed."""
        self._wanted = saved.shared_with_lambdas if saved else None
        self._due = time.monotonic() + WAIT_SECONDS
        if self._running and self._wanted not in (None, self._deployed):
            self._deployed = None  # the deploy under way may have read the old files or the new

    def start_if_due(self) -> bool:
        if self._running or self._wanted in (None, self._deployed) or time.monotonic() < self._due:
            return False
        self._deployed, self._wanted, self._running = self._wanted, None, Future()
        Thread(target=self._run, args=(self._running,), daemon=True).start()
        return True

    def finish(self, wait: bool) -> bool:
        """Whether a deploy has just ended. Raises its error."""
        if not (self._running and (wait or self._running.done())):
            return False
        error, self._running = self._running.exception(), None
        if error:
            self._deployed = None
            raise error
        return True

    def _run(self, outcome: Future[None]) -> None:
        try:
            outcome.set_result(self._deploy())
        except Exception as error:
            outcome.set_exception(error)
