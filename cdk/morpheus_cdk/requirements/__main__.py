"""Recompile the requirement files: `uv run python -m morpheus_cdk.requirements` in the checkout."""

import tempfile
from pathlib import Path

from morpheus_cdk.requirements import GROUPS, PLATFORMS, requirements_file, uv_pip

HEADER = "# Compiled from pyproject.toml by `uv run python -m morpheus_cdk.requirements`.\n"


def compile_groups(*args: str | Path) -> str:
    platform = PLATFORMS["linux", "arm64"]
    return uv_pip(
        "compile", "--no-header", "--no-annotate", *args, platform=platform, cwd=Path.cwd()
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        # One resolution for all groups, so that any of them can share a bundle.
        pins = Path(folder, "pins.txt")
        pins.write_text(compile_groups(*(f"--group={group}" for group in GROUPS)))
        for group in GROUPS:
            pinned = compile_groups(f"--group={group}", "--constraints", pins, "--generate-hashes")
            requirements_file(group).write_text(HEADER + pinned)


if __name__ == "__main__":
    main()
