"""What becomes of each edit: it is reloaded, deployed or refused."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from morpheus_llm.errors import MorpheusError
from morpheus_local.deployment import runtime_id_of, standins_of
from morpheus_local.dev import places
from morpheus_local.dev.lambdas import LambdaDeploys
from morpheus_local.dev.link import PAGE, Edited
from morpheus_local.dev.page import PageEdits
from morpheus_local.dev.reloader import CannotStart, NeedsDeploy, Reloader, RunningEdit
from morpheus_local.dev.saved import SavedStage, load_saved, settings_to_deploy
from morpheus_local.dev.watch import Watcher, changed
from morpheus_local.emulator import free_port
from morpheus_local.state import find_deployment, load_deployment

type Event = Literal["watching", "reloaded", "refused", "deploying", "deployed", "stopped"]
type Say = Callable[[Event, str], None]
# The real deploy, with the settings on record, in the background or not. It raises MorpheusError.
type Deploy = Callable[[bool], None]

# An editor may save in several steps, so files must be left alone for this long.
QUIET_BEFORE_RELOAD = 0.05
QUIET_BEFORE_DEPLOY = 0.3


class Restart(Exception):
    """Code that this process has imported has changed, so it can judge no more edits."""


class _SavedAgain(Exception):
    pass


class Session:
    def __init__(
        self, project: Path, overrides: Mapping[str, str], deploy: Deploy, say: Say
    ) -> None:
        self._project, self._overrides = project, overrides
        self._real_deploy, self._say = deploy, say
        self._watcher, self._lambdas = Watcher(), LambdaDeploys(lambda: deploy(True))
        self._page = PageEdits(say)
        self._unapplied: set[Path] = set()
        self._our_places = places.infrastructure_of(project).ours
        self._imported = self._watcher.digests_of(self._our_places)
        self._reloader: Reloader | None = None
        self._deployed: SavedStage | None = None  # None while that is uncertain
        self._serving: RunningEdit | None = None  # None while the deployed zip serves
        self._is_deploying = False

    @contextmanager
    def deploying(self) -> Iterator[None]:
        """Around a real deploy, which later edits are then compared with."""
        self._take_changes()
        infrastructure = places.infrastructure_of(self._project)
        self._watcher.watch(infrastructure.places)
        files = self._watcher.digests_of(infrastructure.places)
        before = self._try_loading() if self._reloader else None
        self._is_deploying = True
        try:
            yield
        except MorpheusError:
            self._is_deploying = False
            raise
        self._is_deploying = False
        self._serve(None)
        if self._watcher.digests_of(self._our_places) != self._imported:
            raise Restart
        self._infrastructure, self._infrastructure_files = infrastructure, files
        self._deployment = load_deployment(self._project)
        self._overrides = self._deployment.overrides
        self._reloader = self._reloader or Reloader(self._deployment, self._stop_if_saved_again)
        self._version = self._reloader.live_version()
        self._web_id = runtime_id_of(self._deployment, "WebRuntimeId")
        self._page.deployed(standins_of(self._deployment)["cloudfront"])
        after = self._try_loading()
        self._deployed = before if self._watcher.has_changes() else after
        if self._deployed:
            self._reloader.compare_with(self._version, self._deployed)
            self._lambdas.note_deployed(self._deployed)

    def answer(self, about: str) -> Edited:
        """`about` is as `link.ask` sends it."""
        if about == PAGE:
            self._page.catch_up()
            return Edited()
        edited = self._catch_up()
        if not self._reloader or about == self._reloader.runtime_id:
            return edited
        # The web runtime counts its versions apart, and goes live together with the other.
        if about == self._web_id and edited.replaces(str(self._reloader.live_version())):
            return self._for_web()
        return Edited()

    def _for_web(self) -> Edited:
        serving, reloader = self._serving, self._reloader
        assert serving and reloader
        try:
            if not serving.for_web or serving.for_web.has_ended():
                serving.for_web = reloader.start_for_web(serving)
        except (CannotStart, NeedsDeploy) as problem:
            why = problem.error if isinstance(problem, CannotStart) else problem
            self._say("refused", f"The web app's runtime cannot start with this edit: {why}")
            return Edited(free_port(), 0, sys.maxsize)  # so the call fails, as it would on AWS
        return Edited(serving.for_web.port, 0, sys.maxsize)

    def _catch_up(self) -> Edited:
        """Serve or refuse every edit so far, and say which process has the result."""
        self._collect_lambdas()
        while self._unapplied or self._watcher.has_changes():
            with suppress(_SavedAgain):
                self._apply()
        if not (self._serving and self._reloader):
            return Edited()
        if self._serving.has_ended():  # the deployed zip is older, so it must not take over
            with suppress(CannotStart, NeedsDeploy, _SavedAgain):
                self._serve(self._reloader.start(self._serving.saved))
        return Edited(self._serving.port, self._version, self._version + self._lambdas.under_way)

    def use_spare_time(self) -> None:
        """Call it whenever no request waits."""
        self._page.catch_up()
        if self._watcher.has_changes():
            self._watcher.wait_for_quiet(QUIET_BEFORE_RELOAD)
            self._catch_up()
            return
        self._collect_lambdas()
        if self._reloader:
            self._reloader.prepare()
        if self._lambdas.start_if_due():
            self._say("deploying", "Deploying, to give the Lambdas that library edit too.")

    def close(self) -> str:
        """Returns the state that the stage is left in."""
        if self._serving:
            self._serving.close()
        if self._reloader:
            self._reloader.close()
        if not ((found := find_deployment(self._project)) and found.is_running()):
            return "The local stage is not running."
        if self._is_deploying or self._lambdas.under_way:
            state = "part-way through a deploy. `morpheus local up` completes it"
        elif self._serving or self._page.is_edited:
            state = "without the edits since its last deploy. `morpheus local up` deploys them"
        else:
            state = "as it was last deployed"
        return f"The local stage is still running, {state}. `morpheus local down` stops it."

    def _apply(self) -> None:
        started = time.monotonic()
        self._lambdas.note_edit(None)
        self._unapplied |= {*self._take_changes()}
        try:
            saved = self._reload()
        except NeedsDeploy as reason:
            self._deploy(str(reason).rstrip("."))
        except CannotStart as broken:
            file = self._names([places.source_of(broken.file, self._project)])
            self._refuse(f"{file}, line {broken.line or 1}: {broken.error}")
        except (MorpheusError, OSError) as error:
            self._refuse(f"A deploy refuses this edit: {error}")
        else:
            names, took = self._names(sorted(self._unapplied)), time.monotonic() - started
            self._say("reloaded", f"Reloaded {names} in {took:.2f} s.{self._advice(saved)}")
        self._unapplied.clear()

    def _reload(self) -> SavedStage:
        now = self._watcher.digests_of(self._infrastructure.places)
        if files := changed(self._infrastructure_files, now):
            _check_syntax(files)
            raise NeedsDeploy(f"{self._names(files)} changed")
        saved = load_saved(self._deployment)
        if not (self._deployed and self._reloader):
            raise NeedsDeploy("the last deploy failed, or files were saved during it")
        if not (self._lambdas.under_way or self._reloader.live_version() == self._version):
            raise NeedsDeploy("another command changed the live version")
        read_by_app = self._infrastructure.attributes
        if keys := settings_to_deploy(self._deployed.stage, saved.stage, read_by_app):
            raise NeedsDeploy(f"the settings changed: {_first_few(keys)}")
        if saved.code.own_pins != self._deployed.code.own_pins:
            raise NeedsDeploy("the extensions' packages changed")
        self._serve(self._reloader.start(saved))
        self._lambdas.note_edit(saved)
        return saved

    def _deploy(self, reason: str) -> None:
        self._watcher.wait_for_quiet(QUIET_BEFORE_DEPLOY)
        self._stop_if_saved_again()
        self._say("deploying", f"Deploying, because {reason}. Requests will wait.")
        started = time.monotonic()
        self._collect_lambdas(wait=True)
        try:
            with self.deploying():
                self._real_deploy(False)
        except MorpheusError as error:
            if "_FAILED" in error.message:  # it got past synthesis, and may have changed a stack
                self._deployed = None
            self._say("refused", f"{error}\nThe last good version keeps serving.")
        else:
            self._say("deployed", f"Deployed in {time.monotonic() - started:.0f} s.")

    def _refuse(self, problem: str) -> None:
        self._watcher.wait_for_quiet(QUIET_BEFORE_RELOAD)
        self._stop_if_saved_again()
        self._say("refused", f"{problem}\nThe last good version keeps serving.")

    def _collect_lambdas(self, wait: bool = False) -> None:
        try:
            if not self._lambdas.finish(wait):
                return
            self._say("deployed", "Deployed the Lambdas.")
        except MorpheusError as error:
            self._say("refused", f"{error}\nThe Lambdas keep their older code.")
        if self._reloader:  # even a deploy that failed may have updated the Runtime stack
            self._version = self._reloader.live_version()

    def _try_loading(self) -> SavedStage | None:
        with suppress(MorpheusError, OSError):
            return load_saved(self._deployment)
        return None

    def _serve(self, serving: RunningEdit | None) -> None:
        if self._serving:
            self._serving.retire()
        self._serving = serving

    def _stop_if_saved_again(self) -> None:
        if self._watcher.was_touched():
            raise _SavedAgain

    def _take_changes(self) -> list[Path]:
        """An edit may name more files to watch."""
        changes = self._watcher.take_changes()
        self._watcher.watch(places.of_agents(self._project, self._overrides))
        return changes

    def _advice(self, saved: SavedStage) -> str:
        in_corpora = any(file.is_relative_to(self._project / "corpora") for file in self._unapplied)
        needs_sync = in_corpora and saved.stage.knowledge.store == "knowledge_base"
        return " As after a deploy, run `morpheus knowledge sync`." if needs_sync else ""

    def _names(self, files: list[Path]) -> str:
        return _first_few([str(file).removeprefix(f"{self._project}/") for file in files])


def _first_few(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def _check_syntax(files: list[Path]) -> None:
    for file in files:
        if file.suffix == ".py" and file.is_file():
            try:
                compile(file.read_bytes(), file, "exec", dont_inherit=True)
            except SyntaxError as error:
                raise CannotStart.by(error) from None
