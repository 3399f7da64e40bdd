"""Which files have changed, found by looking.

The system's file events arrive a little after a save, so they could not tell a request that it
must wait. A look at a few hundred files takes milliseconds, and suits every way of saving.
"""

import hashlib
import os
import stat
import time
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from pathlib import Path

from morpheus_cdk.bundling.sources import HIDDEN

type Digests = dict[str, bytes]  # of files' contents, by path

_CLOCK_STEP_NS = 2_000_000_000  # on the coarsest file systems, two saves this close share a time


class Watcher:
    def __init__(self) -> None:
        self._places: set[Path] = set()
        self._seen: Digests = {}
        self._known: dict[str, tuple[object, bytes]] = {}
        self._last_save = self._last_save_seen = 0

    def has_changes(self) -> bool:
        return self.digests_of(self._places) != self._seen

    def was_touched(self) -> bool:
        """Also by a save that changed nothing, since it may have been read half-written."""
        return self.has_changes() or self._last_save != self._last_save_seen

    def take_changes(self) -> list[Path]:
        before, self._seen = self._seen, self.digests_of(self._places)
        self._last_save_seen = self._last_save
        return changed(before, self._seen)

    def watch(self, places: Set[Path]) -> None:
        """Add these to what it watches. What they hold now counts as no change."""
        every = self._places | places
        outermost = {place for place in every if every.isdisjoint(place.parents)}
        self._seen = self.digests_of(outermost - self._places) | self._seen
        self._places, self._last_save_seen = outermost, self._last_save

    def wait_for_quiet(self, seconds: float) -> None:
        before = None
        while before != (before := self.digests_of(self._places)):
            time.sleep(seconds)

    def digests_of(self, places: Iterable[Path]) -> Digests:
        """Each place is a file or a folder, and need not exist."""
        return {path: digest for place in places for path, digest in self._under(str(place))}

    def _under(self, path: str) -> Iterator[tuple[str, bytes]]:
        with suppress(OSError):  # gone, or unreadable: a deploy would not get it either
            status = os.stat(path)  # noqa: PTH116 (a Path for each file would treble the time)
            if stat.S_ISREG(status.st_mode):
                yield path, self._digest(path, status)
            elif stat.S_ISDIR(status.st_mode):
                for entry in list(os.scandir(path)):
                    if not (entry.name.startswith(HIDDEN) or entry.name.endswith("~")):
                        yield from self._under(entry.path)

    def _digest(self, path: str, status: os.stat_result) -> bytes:
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if (known := self._known.get(path)) and known[0] == stamp:
            return known[1]
        self._last_save = max(self._last_save, status.st_ctime_ns)
        is_old_enough = abs(time.time_ns() - status.st_ctime_ns) > _CLOCK_STEP_NS
        with Path(path).open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").digest()
        self._known[path] = (stamp if is_old_enough else None, digest)
        return digest


def changed(before: Digests, after: Digests) -> list[Path]:
    return sorted({Path(path) for path, _ in before.items() ^ after.items()})
