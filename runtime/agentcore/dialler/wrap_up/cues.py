"""Whether the notes plainly ask for a change that has no figure to check, such as a new stage.

A model can quote any words for any change, and there is no end to the ways of hedging one. So a
clause is plain only if it has no word but those listed here and the record's own name. They are
English. A change that they miss is still proposed, but is off until the rep switches it on.
"""

import re
from collections.abc import Iterator

from agentcore.dialler.wrap_up.changes import Change

MASK = re.compile(r"\{[A-Z_]+\}")  # as the guardrail writes one

# A sentence with a hedge asks for nothing. Nor does one that it or the next takes back.
_HEDGES = (
    r"if|unless|once|when|until|till|pending|provided|assuming|subject to|but|though|yet"
    r"|may|might|maybe|probably|likely|hop\w+|should|would|could"
)
_TAKEN_BACK = r"wait|scratch|ignore|actually|never mind|nvm|jk|kidding|correction|oops|sorry"
_ANYWHERE = (
    r"a|the|this|that|it|its|s|is|are|has|have|ve|been|i|we|they|he|she|her|his|their|them|him|us"
    r"|to|as|at|for|one|all|now|just|already|finally|today|morning|afternoon|pls|plz|please|ok"
    r"|mark\w*|set|\d\w*"
)
_ABOUT_A_DEAL = r"deal|stage|contract|renewal|mov\w+|put|push\w*|updat\w+|chang\w+|in|into|clos\w+"
_STAGE_WORDS = {"closed": "", "won": "won|signed", "lost": "lost|dead"}
_DONE = r"done|did|complet\w+|finished|sent|sorted|handled|dealt|(tick|check|clos)\w*"
_ABOUT_A_TASK = r"task|todo|off|over|with|yesterday"
_DO_NOT_CALL = (
    r"(not|never|stop|no more|no further) (\w+ ){0,3}(call|ring|phon|contact)\w*"
    r"|dnc|opt\w* out|(off|from) (the|our|your) (\w+ )?list"
)
_ABOUT_CALLS = (
    r"do|does|never|stop|more|further|any|anymore|again|ever|be|me|ask\w*|sa[yi]\w*|told|wants?"
    r"|(call|ring|phon|contact|opt|remov|tak|add)\w*|out|off|from|our|your|list|dnc|not|no"
)
_WRONG_NUMBER = r"wrong|dead|disconnected|invalid|no longer|(not in|out of) service|old"
_ABOUT_A_NUMBER = r"number|phone|mobile|cell|line|landline|office|works|remove|delete|clear"
_A_TIME = (
    r"\d\w*|q[1-4]|\w*days?|tomorrow|(week|month|quarter|year)s?"
    r"|jan\w*|feb\w*|march|april|may|june|july|aug\w*|sep\w*|oct\w*|nov\w*|dec\w*"
)


def is_plainly_asked(change: Change, notes: str) -> bool:
    quoted = [*_clauses(MASK.sub(",", change.quote))]
    if change.kind == "deal_close_date":  # a forecast may hedge
        return any(_has(_A_TIME, clause) for clause in quoted)
    cues, topic = _cues(change)
    if not cues:
        return True  # its value was found in the notes
    name = [_stem(word) for word in _words(change.record).split()]
    known = "|".join([*cues, topic, _ANYWHERE, *name])
    # The whole clause of the notes, since "done" can be quoted from "not done".
    return any(
        all(_has(cue, part) for cue in cues) and not re.sub(rf"\b(?:{known})\b| ", "", clause)
        for clause in _firm_clauses(notes)
        for part in quoted
        if part in clause
    )


def _cues(change: Change) -> tuple[list[str], str]:
    """The patterns that one clause must all have, and the other words that it may."""
    match change.kind:
        case "deal_stage":
            stems = [_STAGE_WORDS.get(word, _stem(word)) for word in _words(change.new).split()]
            return [stem for stem in stems if stem] or [r"clos\w+"], _ABOUT_A_DEAL
        case "task_completed":
            return [_DONE], _ABOUT_A_TASK
        case "do_not_call":
            return [_DO_NOT_CALL], _ABOUT_CALLS
        case "phone" | "mobile" if not change.new:
            return [_WRONG_NUMBER], _ABOUT_A_NUMBER
    return [], ""


def _firm_clauses(notes: str) -> Iterator[str]:
    """Leaves out each sentence that asks, has a condition, or is then taken back."""
    sentences = re.split(r"(?<=[.!?])(?![\d.!?])|\n", MASK.sub(",", notes))
    sentences = [*filter(str.strip, sentences)]
    for sentence, following in zip(sentences, [*sentences[1:], ""], strict=False):
        is_taken_back = _has(_TAKEN_BACK, _words(f"{sentence} {following}"))
        is_denied = not {"no", "nope", "not"}.isdisjoint(_clauses(f"{sentence},{following}"))
        is_open = "?" in sentence or _has(_HEDGES, _words(sentence))
        if not (is_open or is_taken_back or is_denied):
            yield from _clauses(sentence)


def _clauses(text: str) -> Iterator[str]:
    parts = re.split(r"[.,;!?](?!\d)|\n| [-\u2013\u2014] |\b(?:and|so)\b", text, flags=re.I)
    return filter(None, map(_words, parts))


def _words(text: str) -> str:
    text = re.sub(r"n['\u2019]t\b|(?:(?<=\bdo)|(?<=\bdoes))nt\b", " not", text.casefold())
    return " ".join(re.findall(r"\w+", text))


def _stem(word: str) -> str:
    return rf"{word[:5]}\w*" if len(word) >= 5 else word


def _has(pattern: str, clause: str) -> bool:
    return bool(re.search(rf"\b(?:{pattern})\b", clause))
