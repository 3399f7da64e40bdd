"""Comparing companies' names.

Only names that are the same share a key. Names that are merely alike are never merged.
"""

import re
import string
import unicodedata

MAX_NAME_LENGTH = 200
_ACCENTS_AND_APOSTROPHES = re.compile(r"[\u0300-\u036f\u2019]")
_DASHES_AND_QUOTES = re.compile(r"[\u2010-\u2027]")
_PUNCTUATION_TO_SPACES = bytes.maketrans(string.punctuation.encode(), b" " * 32)
_SHORT_FORMS = {"limited": "ltd", "incorporated": "inc", "corporation": "corp", "company": "co"}
# People mix up the forms in one group, so only forms of different groups are in conflict.
# A form that is missing here counts as a word of the name, which keeps its company apart.
_FORM_GROUPS = (
    "inc corp llc lp",
    "ltd plc llp pty pte pvt",
    "gmbh ag kg ug ohg gbr ek",
    "bv nv vof",
    "sa sas sarl sl slu srl spa lda ltda",
    "spzoo sro as aps ab oy kft",
)
_GROUP_OF = {form: group for group in _FORM_GROUPS for form in group.split()}
_FILLER = {"and", "co", "the"}
_SPACED_FORM = re.compile(r" (sp ?z ?o ?o|s r [ol]|s p a|[sa] [als]|[bn] v)$")
_LETTERS = str.maketrans("\u0142\u00f8\u0111\u0131", "lodi")  # NFKD leaves their strokes


def words(name: str) -> list[str]:
    """Without case, accents or punctuation."""
    if not name.isascii():
        name = unicodedata.normalize("NFKD", name).casefold()
        name = _ACCENTS_AND_APOSTROPHES.sub("", name)
        name = _DASHES_AND_QUOTES.sub(" ", name)
    # As bytes, which translate several times faster. Full stops and apostrophes join their letters.
    text = name.replace("&", " and ").encode("utf-8", "surrogatepass").lower()
    return text.translate(_PUNCTUATION_TO_SPACES, b".'").decode("utf-8", "surrogatepass").split()


def full_name(name: str) -> str:
    """The same text for the ways one name is typed: `Café & Co. Limited`, `cafe and co ltd`."""
    parts = words(name)
    if len(parts) > 1:
        parts[-1] = _SHORT_FORMS.get(parts[-1], parts[-1])
    text = " ".join(parts)
    if spaced := _SPACED_FORM.search(text, len(text) - len(" sp z o o")):
        text = f"{text[: spaced.start()]} {spaced[1].replace(' ', '')}"
    return text[:MAX_NAME_LENGTH]


def core_words(name: str) -> list[str]:
    """The words that tell this company from others, without its legal form."""
    every = full_name(name).split()
    core = [word for word in every if word not in _FILLER] or every
    while len(core) > 1 and core[-1] in _GROUP_OF:
        core.pop()
    return core


def has_legal_form(name: str) -> bool:
    return _form_group(name) is not None


def forms_conflict(first: str, second: str) -> bool:
    """`Summit Inc` and `Summit GmbH` are two companies. Plain `Summit` may be either."""
    groups = {_form_group(first), _form_group(second)}
    return len(groups) == 2 and None not in groups


def same_core(first: str, second: str) -> bool:
    return _run_together(core_words(first)) == _run_together(core_words(second))


def contains(text: str, name: str) -> bool:
    """Whether part of an address spells out the whole name: `/shop/OakAndEmberCo`."""
    letters = _run_together(words(text))
    for words_of in (core_words, words):
        spelling = _run_together(words_of(name))
        if len(spelling) > 3 and spelling in letters:
            return True
    return False


def alike(first: str, second: str) -> bool:
    """Whether one name could be short for the other. A domain's first label counts as a name."""
    one, other = core_words(first), core_words(second)
    if not (one and other):
        return False
    if set(one) <= set(other) or set(other) <= set(one):
        return True
    short, long = sorted((one, other), key=lambda core: len("".join(core)))
    letters = _run_together(short)
    initials = "".join(word[0] for word in long)
    if letters == _run_together(long) or (len(initials) > 1 and short[0] == initials):
        return True
    # `Shop 1` is not short for `Shop 12`.
    spellings = _run_together(long), _run_together(words(first if long is one else second))
    followers = (rest[:1] for spelling in spellings for rest in spelling.split(letters)[1:])
    return len(letters) > 3 and not all(map(str.isdecimal, followers))


def _form_group(name: str) -> str | None:
    start, _, last = full_name(name).rpartition(" ")
    return _GROUP_OF.get(last) if start else None


def _run_together(parts: list[str]) -> str:
    """As a domain would spell them, where `Müller` is `muller` or `mueller`."""
    text = "".join(parts)
    text = text if text.isascii() else text.translate(_LETTERS)
    return text.replace("ae", "a").replace("oe", "o").replace("ue", "u")
