"""A text as words, numbers and dates."""

import re
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from agentweb.scoring.matching.dates import DATE, Date
from agentweb.scoring.matching.numbers import NUMBER, UNITS, Number
from agentweb.scoring.matching.spelling import folded, tidied


def word_set(words: str) -> frozenset[str]:
    return frozenset(map(folded, words.split()))


FUNCTION_WORDS = word_set("""
    a an the of in on at to by for from with as and or is are was were be been being it its he she they his her their
    him them this that these those who which what when where how do does did has have had into than then there you your
    about around approximately also between
""")

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af"
"""Scripts that put no space between words, or, as Korean, none before a particle. Each character is a token."""
_LETTER = rf"(?:[^\W\d_{_UNSPACED}]|[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670\u0900-\u0963\u0971-\u0dff])"
_TOKEN = re.compile(
    rf"""
      (?P<date>{DATE})
    | (?P<code>\d+(?::\d\d)+|\d+(?:\.\d+)*\.(?!\d{{3}}\b)\d+\.\d+|\d+\.\d+\.(?!\d{{3}}\b)\d+|\d{{1,3}}(?:\.\d+){{3}}\b)
    | (?P<number>{NUMBER})
    | (?P<word>(?-i:[a-z]{{2,}}(?=[A-Z][a-z]))
        | {_LETTER}(?:{_LETTER}|\d)*(?:[+\#♯♭]+(?!\w)|(?<=\b\w)-(?![\w-]))?)(?:'s\b)?
    | [{_UNSPACED}]
    """,
    re.I | re.X,
)
_ROMAN = re.compile("(X{0,3})(IX|IV|V?I{0,3})")
_ROMAN_UNITS = ["", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"]
_SENTENCE_END = re.compile(r"[.!?][\"'”)]*\s|\n")
_ABBREVIATIONS = word_set("mr mrs ms dr st jr sr mt vs prof approx")


@dataclass(frozen=True, slots=True)
class Token:
    text: str
    """Without case or accents."""
    gap: str
    """What stands between it and the token before."""
    sentence: int
    capital: bool = False
    number: Number | None = None
    date: Date | None = None
    unit: str = ""
    """The one name of the unit that it is, after a number."""

    @property
    def is_content(self) -> bool:
        return self.text not in FUNCTION_WORDS

    @property
    def year(self) -> int | None:
        if self.date:
            return self.date.year
        return int(self.text) if len(self.text) == 4 and self.text.isdecimal() and "1" <= self.text < "22" else None


Tokens = tuple[Token, ...]


@lru_cache(maxsize=4096)
def short_tokens(text: str) -> Tokens:
    """For golds, which every cell and trial has in common."""
    return tokens_of(text)


def tokens_of(text: str) -> Tokens:
    text = tidied(text)
    tokens: list[Token] = []
    end = sentence = 0
    for found in _TOKEN.finditer(text):
        if not folded(found[0]):  # an accent with no letter
            continue
        gap, end = text[end : found.start()], found.end()
        if tokens and gap != " " and _ends_sentence(tokens[-1], gap):
            sentence += 1
        written = found["word"] or found[0]
        word = folded(written) or folded(found[0])
        number = Number.of(found) if found["number"] else _roman(written)
        date = Date.of(written) if found["date"] else None
        if found["code"] and ":" in word:
            word = word.removeprefix("0")
        counted = bool(tokens) and (tokens[-1].number or tokens[-1].text in ("degree", "degrees"))
        unit = UNITS.get(word, "") if counted and not gap.strip(" -°") else ""
        tokens.append(Token(word, gap, sentence, written[0].isupper(), None if unit else number, date, unit))
    return tuple(tokens)


def _ends_sentence(last: Token, gap: str) -> bool:
    is_initial = len(last.text) == 1 and last.capital
    if gap.strip(" ") == "." and (is_initial or last.text in _ABBREVIATIONS):
        return False
    return bool(_SENTENCE_END.search(gap))


def _roman(word: str) -> Number | None:
    """I, V and X alone are more often letters."""
    found = _ROMAN.fullmatch(word) if len(word) > 1 and word[0] in "IVX" else None
    return Number(Fraction(10 * len(found[1]) + _ROMAN_UNITS.index(found[2]))) if found else None
