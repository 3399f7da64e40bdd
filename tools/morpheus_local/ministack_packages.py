"""Lets ministack's Lambda workers share one unpacked copy of their packages.

The adapter runs this, and calls `install`.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import zipfile
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ministack.core import lambda_runtime

OUR_CODE = ("enrichment/", "morpheus_")  # how its files' names start, in a Lambda's zip
KEPT_COPIES = 8  # each change of the Lambdas' packages makes new ones


class UnpackedOnce(zipfile.ZipFile):
    """ministack would unpack thousands of files for each of a Lambda's workers.

    Here a worker gets our code, and links to one copy of the packages, which later stages use too.
    """

    kept_in: Path
    unpacking = threading.Lock()

    def extractall(self, path: Any = None, *_: Any, **__: Any) -> None:
        names = self.namelist()
        packages = [name for name in names if "/" in name and not name.startswith(OUR_CODE)]
        contents = repr([(name, self.getinfo(name).CRC) for name in packages])
        # A Lambda of the user's own may change with each edit, so it goes when the stage does.
        is_ours = any(name.startswith(OUR_CODE) for name in names)
        shared = Path(
            self.kept_in if is_ours else tempfile.gettempdir(),
            hashlib.sha256(contents.encode()).hexdigest(),
        )
        with self.unpacking:
            if not shared.exists():
                self._unpack_to(shared)
            shared.touch()
            for old in sorted(self.kept_in.glob("?" * 64), key=os.path.getmtime)[:-KEPT_COPIES]:
                shutil.rmtree(old, ignore_errors=True)
        super().extractall(path, {*names} - {*packages})
        for folder in {name.partition("/")[0] for name in packages}:
            Path(path, folder).symlink_to(shared / folder)

    def _unpack_to(self, folder: Path) -> None:
        """In another process, so that requests are served meanwhile."""
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            command = [sys.executable, "-m", "zipfile", "-e", str(self.filename), f"{scratch}/all"]
            subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
            with suppress(OSError):  # another local stage was quicker
                Path(scratch, "all").rename(folder)


def install(kept_in: Path) -> None:
    UnpackedOnce.kept_in = kept_in
    lambda_runtime.zipfile = SimpleNamespace(**vars(zipfile) | {"ZipFile": UnpackedOnce})
