"""Starts the `morpheus` command in a process that is set up to import quickly."""

import atexit
import gc
import os
import sys


def start() -> None:
    # Many container images set this, and then every command would compile CDK and Strands again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    gc.set_threshold(100_000)  # imports make many objects, and little garbage
    atexit.register(gc.freeze)  # or Python would spend a fifth of a second on them as it ends
    from morpheus_cli.main import main

    main()


if __name__ == "__main__":
    start()
