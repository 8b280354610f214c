"""Whether two tokens are one word."""

import re
from difflib import SequenceMatcher
from functools import lru_cache

from agentweb.scoring.matching.dates import MONTHS
from agentweb.scoring.matching.tokens import Token

_ENDINGS = [
    (re.compile(ending), replacement)
    for ending, replacement in (
        (r"(?<=[a-z]{3})\d{1,2}$", ""),  # a footnote's number
        (r"(?<=\w\w)ies$", "y"),
        (r"(?<=\w\w[^su])s$", ""),
        (r"(?<=\w{4})(?:ing|ed)$", ""),
        (r"(?<=\w{3}e)ll$", "l"),
        (r"(?<=\w{3})our$", "or"),
        (r"(?<=\w[tb])re$", "er"),
        (r"(?<=\w{3})i[sz]e?$", "is"),
        (r"(?:(?<=\w{4})|(?<=[sxz])|(?<=[cs]h))e$", ""),
    )
]
_SHORT_FORMS = {"saint": "st", "mount": "mt", "doctor": "dr", "versus": "vs", "street": "st", "road": "rd"}
_DERIVED = re.compile(r"(?<=[a-z]{5})(?:ic|al|ical|y|ian|ism|ist|ion|ation|l)$")


@lru_cache(maxsize=1 << 16)
def _stem(word: str) -> str:
    for ending, replacement in _ENDINGS:
        word = ending.sub(replacement, word)
    return _SHORT_FORMS.get(word, word)


def same_word(given: Token, gold: Token) -> bool:
    """One word, whatever its ending; or one value."""
    if given.text == gold.text:
        return True
    if gold.number:
        is_year = gold.year is not None and gold.year == given.year
        return is_year or bool(given.number and given.number.equals(gold.number))
    if gold.date:
        return bool(given.date and given.date.gives(gold.date))
    if given.date:
        return any(month == MONTHS.get(gold.text) for _, month, _ in given.date.readings[:1])
    if gold.unit:
        return given.unit == gold.unit
    if given.text[0] != gold.text[0] or not gold.text.isalpha():
        return False
    if {given.text[-2:], gold.text[-2:]} in ({"ed", "ng"}, {"ed", "ry"}):  # shipped is not shipping
        return False
    ours, theirs = _stem(given.text), _stem(gold.text)
    root = max(7, len(ours) - 3, len(theirs) - 3)  # long words may differ in their last letters
    return ours[:root] == theirs[:root]


def spelt_alike(given: Token, gold: Token) -> bool:
    """For names alone: nitrate is not nitrite."""
    if not (given.capital and gold.capital and given.text[0] == gold.text[0]) or gold.number or len(gold.text) < 4:
        return False
    return SequenceMatcher(None, _stem(given.text), gold.text).ratio() >= 0.8


def same_family(given: Token, gold: Token) -> bool:
    """Such as "nomads" and "nomadic". Alone that would be too little, so the rest of a phrase must match too."""
    ours, theirs = (_DERIVED.sub("", _stem(token.text)) for token in (given, gold))
    return ours == theirs or spelt_alike(given, gold)
