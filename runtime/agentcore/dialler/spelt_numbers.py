"""English numbers in words, as a transcript has them."""

import re
from decimal import Decimal

_SMALL = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
    " sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: n for n, word in enumerate(_SMALL.split(), 1)} | {
    word: 10 * n for n, word in enumerate(_TENS.split(), 2)
}
_ANY_SMALL = rf"(?:{_SMALL.replace(' ', '|')})\b"
_TO_99 = rf"(?:(?:{_TENS.replace(' ', '|')})\b(?:[ -]{_ANY_SMALL})?|{_ANY_SMALL})"
_HUNDREDS = rf"(?:(?:{_TO_99}|a) hundred\b(?: (?:and )?{_TO_99})?|{_TO_99})"
# It stops before a closing "thousand" or "million", which can follow digits too.
PATTERN = (
    rf"(?:{_HUNDREDS}|(?:half )?a(?= thousand| million| billion))"
    rf"(?: thousand (?:and )?(?=(?:{_TO_99}|a) hundred){_HUNDREDS})?"
)


def value_of(words: str) -> Decimal:
    """`words` is a text that PATTERN matches, in lower case."""
    if words == "half a":
        return Decimal("0.5")
    thousands = rest = 0
    for word in re.split("[ -]", words):
        if word == "thousand":
            thousands, rest = rest * 1000, 0
        elif word == "hundred":
            rest *= 100
        else:
            rest += 1 if word == "a" else _VALUES.get(word, 0)
    return Decimal(thousands + rest)
