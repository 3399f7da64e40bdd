"""Reading the TOML that users write. Each fault is a ValueError that names its cause."""

import re
import tomllib
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

MAX_DOTS_IN_LINE = 500  # the parser's time grows with the square of a dotted key's length
# A dot followed by one part of a key and another dot, unlike those in a prompt's sentences.
_DOT_IN_A_KEY = re.compile(r"""\.(?=[ \t]*+(?:[\w-]++|"(?:[^"\\]|\\.)*+"|'[^']*+')[ \t]*+\.)""")


class TomlError(ValueError):
    def __init__(self, message: str, text_so_far: str = "") -> None:
        super().__init__(message)
        self.text_so_far = text_so_far  # up to the end of the faulty line, where that is known


def read_text(path: Path, most_kb: int) -> str:
    try:
        if path.stat().st_size > most_kb * 1024:
            raise TomlError(f"the file is larger than {most_kb:,} KB. Split it.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise TomlError("the file is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise TomlError(f"the file cannot be read ({error.strerror}).") from None


def parse(text: str, parse_float: Callable[[str], Any] = float) -> dict[str, Any]:
    lines = text.split("\n")
    if any(len(_DOT_IN_A_KEY.findall(line)) >= MAX_DOTS_IN_LINE for line in lines):
        raise TomlError(f"a line has over {MAX_DOTS_IN_LINE} dots. Break it up.")
    try:
        return tomllib.loads(text, parse_float=parse_float)
    except RecursionError:
        raise TomlError("the file is nested too deeply. Flatten it.") from None
    except ValueError as error:
        message = f"cannot be read as TOML: {error}."
        if not (place := re.search(r"at line (\d+), column (\d+)", message)):
            raise TomlError(message, text) from None
        so_far = lines[: int(place[1])]
        remedy = _remedy(so_far[-1], int(place[2]))
        raise TomlError(f"{message} {remedy}", "\n".join(so_far)) from None


def _remedy(line: str, column: int) -> str:
    """Text pasted from a page or a document has quotes and spaces that only look like TOML's."""
    if (found := line[column - 1 : column]).isascii():
        return f"Mend this line: {line.strip()[:80]}"
    return f"Retype the {unicodedata.name(found, 'character').lower()} there as plain text."
