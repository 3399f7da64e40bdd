"""A corpus on disk: its documents, whose they are, and their passages."""

import json
import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from morpheus_llm.errors import MorpheusError

SHIPPED_CORPORA = Path(__file__).parents[1] / "corpora"
SHARED = "shared"
MAX_DOCUMENT_BYTES = 5_000_000
PASSAGE_CHARACTERS = 1200


@dataclass(frozen=True)
class Passage:
    source: str
    text: str


@dataclass(frozen=True)
class Document:
    path: Path
    name: str  # its path within the corpus
    audience: str

    def text(self) -> str:
        data = self.path.read_bytes()
        try:
            text = data.decode(json.detect_encoding(data))  # UTF-8, 16 or 32
        except UnicodeDecodeError as error:  # a guess would garble prices and names
            raise _refusal(self.path, "is not Unicode text. Save it as UTF-8") from error
        if "\0" in text:
            raise _refusal(self.path, "is not plain text. Save it as UTF-8")
        return unicodedata.normalize("NFC", "\n".join(text.splitlines()))


def audience_of(tenant_id: str) -> str:
    return f"tenant:{tenant_id}"


def source_of(key: str) -> str:
    """`<corpus>/<name>` as the model sees it: without the tenant's id."""
    return re.sub(r"^([^/]+)/tenants/[^/]+/", r"\1/private/", key)


def folders(roots: Sequence[Path]) -> dict[str, Path]:
    """Every corpus by name. One in an earlier root hides its namesake in a later one."""
    return {
        folder.name: folder
        for root in reversed(roots)
        for folder in sorted(root.glob("[!._]*"))
        if folder.is_dir()
    }


def find(name: str, roots: Sequence[Path]) -> Path:
    folder = folders(roots).get(name)
    if folder is None or not _has_text(folder):
        raise MorpheusError(
            "not_configured",
            f"There is no corpus {name}. Put .md or .txt files in corpora/{name}/.",
        )
    return folder


@cache
def _has_text(folder: Path) -> bool:
    """Reads every document, so that a bad one stops synthesis and not a conversation."""
    return sum(len(document.text().strip()) for document in documents(folder)) > 0


def documents(folder: Path) -> Iterator[Document]:
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if any(map(_is_stray_file, name.parts)):
            continue
        if path.is_dir():
            if path.is_symlink():
                raise _refusal(path, "is a link to a folder, which is not followed. Copy the files")
            continue
        if path.suffix.lower() not in (".md", ".txt"):
            raise _refusal(path, "cannot be searched. Save it as .md or .txt, or move it")
        if path.stat().st_size > MAX_DOCUMENT_BYTES:
            raise _refusal(path, f"is over {MAX_DOCUMENT_BYTES // 1_000_000} MB. Split it")
        yield Document(path, name.as_posix(), _audience(path, name.parts[:-1]))


def passages(text: str) -> Iterator[str]:
    """Whole paragraphs where they fit, each passage led by the headings that it falls under."""
    headings: dict[int, str] = {}
    for section in re.split(r"^(?=#{1,6} )", text, flags=re.MULTILINE):
        title, body = "", section
        if heading := re.match(r"(#{1,6}) (.{0,200})", section):
            level = len(heading[1])
            headings = {above: words for above, words in headings.items() if above < level}
            headings[level] = heading[2].strip()
            title, body = " > ".join(headings.values()), section[heading.end() :]
        for piece in _pieces(body) or [""]:
            if passage := f"{title}\n{piece}".strip():
                yield passage


def _pieces(body: str) -> list[str]:
    pieces: list[str] = []
    for paragraph in filter(None, map(str.strip, re.split(r"\n\s*\n", body))):
        if len(paragraph) > PASSAGE_CHARACTERS:
            pieces += textwrap.wrap(
                paragraph, PASSAGE_CHARACTERS, replace_whitespace=False, break_on_hyphens=False
            )
        elif pieces and len(pieces[-1]) + len(paragraph) < PASSAGE_CHARACTERS - 1:
            pieces[-1] += f"\n\n{paragraph}"
        else:
            pieces.append(paragraph)
    return pieces


def _audience(path: Path, parents: tuple[str, ...]) -> str:
    if len(parents) > 1 and parents[0] == "tenants":
        return audience_of(unicodedata.normalize("NFC", parents[1]))
    # A near miss would otherwise publish one tenant's document to all of them.
    if any(parent.strip().lower() in ("tenant", "tenants") for parent in parents):
        raise _refusal(path, "looks private. Put it in <corpus>/tenants/<tenant id>/, spelt so")
    return SHARED


def _is_stray_file(name: str) -> bool:
    """What editors and file managers leave beside documents."""
    is_a_copy = name.endswith(("~", "#", ".bak", ".orig", ".swp"))
    return is_a_copy or name.startswith((".", "~$")) or name in ("Thumbs.db", "desktop.ini")


def _refusal(path: Path, problem: str) -> MorpheusError:
    return MorpheusError("invalid_input", f"{path} {problem}.")
