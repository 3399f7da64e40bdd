"""Running saved code in place of a deployed version's, if synthesis's checks allow it."""

import json
import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from zipfile import ZipFile

import httpx2
from pydantic import ValidationError

from agentcore.needs import Needs
from morpheus_cdk.bundling import sources
from morpheus_cdk.bundling.archive import MB
from morpheus_cdk.bundling.bundler import RUNTIME_LIMITS_MB
from morpheus_cdk.bundling.imports import top_level
from morpheus_cdk.bundling.sources import Files
from morpheus_cdk.settings.stage import ENDPOINT, START_SECONDS
from morpheus_llm.errors import MorpheusError
from morpheus_local.deployment import runtime_id_of, standins_of
from morpheus_local.dev.forks import Fork, ForkServer
from morpheus_local.dev.next_version import NextVersion, changes_in, with_bytecode, write_folder
from morpheus_local.dev.saved import SavedStage, needs_to_deploy
from morpheus_local.emulator import free_port, is_listening
from morpheus_local.machine import machine_in
from morpheus_local.standins.agentcore.runtime_log import LogShipper
from morpheus_local.standins.agentcore.runtime_process import load_zip
from morpheus_local.state import Deployment

_SERVICES = ("bedrock-runtime", "bedrock-agentcore", "secretsmanager", "dynamodb", "ssm")


class NeedsDeploy(Exception):
    """Its text gives the reason, to follow "Deploying, because"."""


@dataclass
class CannotStart(Exception):
    """The code cannot start."""

    file: str  # its path, or its name in the bundle
    line: int | None
    error: str

    @classmethod
    def by(cls, error: SyntaxError) -> Self:
        return cls(str(error.filename), error.lineno, f"{type(error).__name__}: {error.msg}")


@dataclass
class RunningEdit:
    saved: SavedStage
    fork: Fork
    port: int
    folder: Path
    for_web: "RunningEdit | None" = None  # the same files as the web runtime, once that is called

    def has_ended(self) -> bool:
        return self.fork.has_answered()

    def close(self) -> None:
        self.fork.close()
        if self.for_web:
            self.for_web.close()

    def retire(self) -> None:
        """Stop it once its answers and voice calls are over."""

        def is_busy(port: int) -> bool:
            with suppress(httpx2.HTTPError):
                url = f"http://127.0.0.1:{port}/ping"
                return "Busy" in httpx2.get(url, trust_env=False, verify=False).text
            return False

        def stop() -> None:
            time.sleep(2)  # for a call that was sent its way, and has not yet arrived
            while is_busy(self.port) or (self.for_web and is_busy(self.for_web.port)):
                time.sleep(1)
            self.close()
            shutil.rmtree(self.folder, ignore_errors=True)

        threading.Thread(target=stop, daemon=True).start()


class Reloader:
    """`raise_if_saved_again` is called while code starts, and again just before it serves."""

    def __init__(self, deployment: Deployment, raise_if_saved_again: Callable[[], None]) -> None:
        self._machine = machine_in(
            Path(deployment.folder), deployment.env, standins_of(deployment).url
        )
        self._clients, self._raise_if_saved_again = deployment.clients(), raise_if_saved_again
        self._control = self._clients.agentcore_control
        self.runtime_id = runtime_id_of(deployment)
        self._folder = Path(tempfile.mkdtemp(prefix="dev-", dir=self._machine.scratch))
        self._next: NextVersion | None = None
        self._server: ForkServer | None = None
        self._server_is_for: object = None
        self._needs: Needs | None = None

    def live_version(self) -> int:
        endpoint = self._control.get_agent_runtime_endpoint(
            agentRuntimeId=self.runtime_id, endpointName=ENDPOINT
        )
        return int(endpoint["liveVersion"])

    def compare_with(self, version: int, deployed: SavedStage) -> None:
        """Take this version as the one to compare edits with."""
        self._needs, self._region, files = None, deployed.stage.region, deployed.code.files
        self._drop_next()
        config: Any = self._control.get_agent_runtime(
            agentRuntimeId=self.runtime_id, agentRuntimeVersion=str(version)
        )
        with load_zip(config, self._clients) as bundle:
            names, own = {*bundle.namelist()}, top_level(files)
            if any(name not in names or bundle.read(name) != files[name] for name in files):
                return  # saved during the deploy, so the next edit takes another
            packages = {i.filename: i.CRC for i in bundle.infolist() if i.filename not in files}
            self._packages, self._deployed = top_level(packages), files
            if self._packages & own:
                return
            self._room = _room_in(bundle)
            self._last, self._likely_to_change = with_bytecode(files), set[str]()
            wanted = (packages, config["environmentVariables"])
            if not (self._server and self._server.is_alive() and self._server_is_for == wanted):
                self._start_server(config, self._unpack(bundle, packages), deployed)
                self._server_is_for = wanted
        deployed.code.check(self._packages)  # so that it has parsed every file
        with suppress(ValidationError):
            edit = self._next_version_of(self._last)
            edit.needs.tell(question=deployed.question)
            answer = edit.needs.answer()
            edit.discard()
            self._needs = Needs.model_validate_json(answer)
        self.prepare()

    def prepare(self) -> None:
        """Start the next version while nobody waits."""
        if self._needs and self._server and self._server.is_alive() and not self._next:
            self._next = NextVersion(self._server, self._last, self._region, self._likely_to_change)

    def start(self, saved: SavedStage) -> RunningEdit:
        """Raises CannotStart or NeedsDeploy, and then nothing is left running."""
        if not (self._needs and self._server and self._server.is_alive()):
            raise NeedsDeploy("the deployed version may not hold the files that were saved")
        try:
            files = with_bytecode(saved.code.files)
        except SyntaxError as error:
            raise CannotStart.by(error) from None
        # The next edit is often to the same file.
        self._likely_to_change = {*changes_in(files, self._last)}
        edit, port = self._next_version_of(files), free_port()
        with ExitStack() as undo:
            undo.callback(edit.discard)
            edit.runtime.tell(HOST="127.0.0.1", PORT=str(port))
            edit.needs.tell(question=saved.question)
            self._check_bundle(saved)
            self._wait(edit.runtime, lambda: is_listening(port))
            if edit.runtime.has_answered():
                raise _failure(edit.runtime.answer(), edit.folder, saved)
            self._wait(edit.needs, lambda: False)
            _check_needs(self._needs, edit.needs.answer().replace(f"{edit.folder}/", ""))
            self._raise_if_saved_again()
            undo.pop_all()
        edit.needs.close()
        self._last = files
        return RunningEdit(saved, edit.runtime, port, edit.folder)

    def start_for_web(self, serving: RunningEdit) -> RunningEdit:
        """Raises CannotStart or NeedsDeploy."""
        if not (self._server and self._server.is_alive()):
            raise NeedsDeploy("the process that holds the packages has ended")
        fork = self._server.fork("serve", serving.folder, ahead=[], likely_to_change=[])
        port = free_port()
        with ExitStack() as undo:
            undo.callback(fork.close)
            fork.answer()  # which says that it waits
            fork.tell(HOST="127.0.0.1", PORT=str(port), CALLERS="web")
            self._wait(fork, lambda: is_listening(port), may_give_up=False)
            if fork.has_answered():
                raise _failure(fork.answer(), serving.folder, serving.saved)
            undo.pop_all()
        return RunningEdit(serving.saved, fork, port, serving.folder)

    def close(self) -> None:
        self._drop_next()
        if self._server:
            self._server.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _unpack(self, bundle: ZipFile, packages: dict[str, int]) -> Path:
        """Kept for the next run, with the bytecode that its first import writes."""
        folder = self._machine.scratch / f"packages-{sources.digest({}, packages)[:16]}"
        if not folder.exists():
            bundle.extractall(partial := tempfile.mkdtemp(dir=self._folder), packages)
            Path(partial).rename(folder)
        return folder

    def _start_server(self, config: dict[str, Any], packages: Path, deployed: SavedStage) -> None:
        if self._server:
            self._server.close()
        machine = self._machine._replace(scratch=self._folder)
        self._server = server = ForkServer(machine, packages, config["environmentVariables"])
        LogShipper(server.output, config, self._clients, lambda: ENDPOINT).start()
        folder = write_folder(server, self._last)
        with closing(server.fork("list_imports", folder, voice=deployed.stage.voice.enabled)) as f:
            modules = json.loads(f.answer() or "[]")
        shutil.rmtree(folder)
        # The agents' needs include whether they import strands_tools.
        left_out = {"__main__", "strands_tools", *top_level(deployed.code.files)}
        server.preload([m for m in modules if m.partition(".")[0] not in left_out], _SERVICES)

    def _next_version_of(self, files: Files) -> NextVersion:
        assert self._server
        # Only code that is known to start runs ahead, since nothing times that part.
        edit = self._next or NextVersion(
            self._server, self._last, self._region, self._likely_to_change
        )
        self._next = None
        edit.become(files)
        return edit

    def _drop_next(self) -> None:
        if self._next:
            self._next.discard()
        self._next = None

    def _check_bundle(self, saved: SavedStage) -> None:
        try:
            saved.code.check(self._packages)
        except MorpheusError as error:
            raise NeedsDeploy(f"the bundle may have to change: {error}") from None
        if sum(map(len, changes_in(saved.code.files, self._deployed).values())) > self._room:
            raise NeedsDeploy("the bundle may have grown too large")

    def _wait(self, fork: Fork, is_ready: Callable[[], bool], may_give_up: bool = True) -> None:
        started = time.monotonic()
        while not (fork.has_answered(0.004) or is_ready()):
            if (waited := time.monotonic() - started) > START_SECONDS:
                raise NeedsDeploy(f"the code did not start in {START_SECONDS} s")
            if waited > 1 and may_give_up:
                self._raise_if_saved_again()
                time.sleep(0.05)


def _room_in(bundle: ZipFile) -> int:
    """How many more bytes it can take at least."""
    zipped, unpacked = (limit * MB for limit in RUNTIME_LIMITS_MB)
    zipped -= sum(member.compress_size for member in bundle.infolist())
    return min(zipped, unpacked - sum(member.file_size for member in bundle.infolist()))


def _failure(answer: str, folder: Path, saved: SavedStage) -> Exception:
    if not answer:
        return NeedsDeploy("the code stopped as it started")
    failure = json.loads(answer)
    error = failure["error"].replace(f"{folder}/", "")
    frames = [(file.removeprefix(f"{folder}/"), line) for file, line in failure["frames"]]
    # An extension that misuses our code is to blame, and not the line of ours that noticed.
    own = [f for f in frames if f[0] in saved.code.theirs]
    own = own or [f for f in frames if f[0] in saved.code.ours]
    if failure["lacks_module"] or not own:
        return NeedsDeploy(f"the bundle may have to change: {error}")
    return CannotStart(*own[-1], error)


def _check_needs(deployed: Needs, answer: str) -> None:
    try:
        needs = Needs.model_validate_json(answer)
    except ValidationError:
        problem = answer or "The agents could not be loaded."
        raise NeedsDeploy(f"synthesis may refuse it: {problem}") from None
    if changes := needs_to_deploy(deployed, needs):
        raise NeedsDeploy(f"the agents' needs changed: {', '.join(changes)}")
