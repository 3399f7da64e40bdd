"""Files that are slow to make, kept between runs under a name that says what went into them."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from morpheus_llm.errors import MorpheusError

# Each edit of the code makes new files of these kinds, so only those used last are kept.
KEPT = {"bundle-*.zip": 12, "needs-*.json": 200}


def cache_folder() -> Path:
    return Path(os.getenv("MORPHEUS_BUNDLE_CACHE") or user_cache_path("morpheus/bundles"))


def cached(name: str, build: Callable[[Path], object]) -> Path:
    """Built once however many syntheses run together, and never seen half written."""
    path = cache_folder() / name
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise MorpheusError(
            "not_configured", f"{error}. Set MORPHEUS_BUNDLE_CACHE to a writable folder."
        ) from error
    with FileLock(path.with_suffix(".lock")):
        if path.exists():
            path.touch()
            return path
        partial = path.with_suffix(".partial")
        try:
            build(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    _prune(path.parent)
    return path


def _prune(folder: Path) -> None:
    for pattern, kept in KEPT.items():
        with suppress(FileNotFoundError):  # another synthesis is pruning too
            for old in sorted(folder.glob(pattern), key=os.path.getmtime)[:-kept]:
                old.unlink()
                old.with_suffix(".lock").unlink()
