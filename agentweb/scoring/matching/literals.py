"""The parts of a gold that are compared whole: addresses, codes, versions, phone numbers and times of day.

Before the other rules read a text, each of these in it is replaced by one made-up word. The gold's own gets the same
word wherever it stands, and any other of its kind gets another. So no rule can accept a part of one, or a near miss,
while denials and hedges are read around it as around any name.
"""

import re
import string
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from agentweb.scoring.matching.dates import DATE
from agentweb.scoring.matching.numbers import NUMBER, UNITS
from agentweb.scoring.matching.spelling import plain_characters

_OWN, _OTHER = "Qzx", "Qzy"
"""How the made-up words begin. Each ends in a digit, so that no rule for word endings applies."""
_MADE_UP = re.compile(r"qz([xy])[a-z]+0")

_EDGE = r"A-Za-z0-9_À-ӿ"
"""What would make a longer code. Scripts that use no spaces are left out."""
_EMAIL = re.compile(
    rf"(?<![{_EDGE}.+%-])[{_EDGE}][{_EDGE}.+%'-]{{0,99}}@(?:[{_EDGE}-]{{1,99}}\.){{0,9}}[{_EDGE}-]{{2,99}}"
)
_PATH = r"""[^\s<>"`\]|*\u3000-\u303f\uff00-\uffef]*"""
_URL = re.compile(
    rf"(?<![{_EDGE}@./-])(?:[a-z][a-z+]{{1,15}}://{_PATH}"
    rf"|(?:[{_EDGE}-]{{1,63}}\.){{1,9}}[a-z]{{2,24}}(?![{_EDGE}@-])(?::\d+)?(?:[/?#]{_PATH})?)",
    re.I,
)
_TIME = re.compile(
    r"""(?<![\w:.])(?:
        (?P<hour>[01]?\d|2[0-4])
        (?::(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?|(?:\.(?P<dotted>[0-5]\d))?(?=[ ]?(?:[ap]\.?m\b|o'clock|uhr\b)))
        (?:[ ]?(?P<half>[ap])(?:\.m\b\.?|m\b)|[ ]?(?:o'clock|uhr\b))?(?!:?\d|\.\d)
      | (?:12[ ])?(?P<name>noon|midday|midnight)\b)""",
    re.I | re.X,
)
_VERSION = re.compile(r"(?<![\w.])v?(\d+(?:\.\d+)+(?:[-+.]?[a-z]+\.?\d+|[-+][a-z]+|[a-z]\b)?)(?!\w|\.\d)", re.I)
_ASKS_FOR_A_VERSION = re.compile(r"\b(versions?|release|build|firmware|chapter|section|clause)\b", re.I)
_SPACED_NUMBER = re.compile(r"\+?\(?(?:[A-Z]{2})?\d[\d ()./-]*(?: ?[A-Z]{4} ?[\d ]+)?\d")
_SPACED_CODE = re.compile(r"[A-Z]{1,2}\d[A-Z\d]? \d[A-Z][A-Z\d]|(?!AD |BCE? |USD |EUR |GBP )[A-Z]{2,4} \d{2,6}")
"""A postcode, or a flight."""
_ASKS_FOR_A_CODE = re.compile(
    r"\b(code|sku|coupon|voucher|user ?name|login|password|reference|id|token|key|handle)\b", re.I
)
_FILE_PATH = re.compile(r"(?<![\w/.:~-])~?(?:/[\w.-]{1,99}){1,20}/?(?![\w/-])")
_ASKS_FOR_DIGITS = re.compile(r"phone|fax|mobile|account|card|iban|tracking|order|\bid\b|serial|reference", re.I)
_CHUNK = re.compile(rf"[{_EDGE}](?:[{_EDGE}\[\]/.#-]{{0,99}}[{_EDGE}\]])?")
_A_QUANTITY = re.compile(
    rf"(?:{NUMBER})(?:-?(?P<unit>[a-z]+)(?:-[a-z]{{3,}})*)?(?:/[a-z]+)?|[1-9][\d.]*(?:x[\d.]+)+(?:[cm]m)?|(?:{DATE})",
    re.I | re.X,
)
_A_RANGE = re.compile(r"(?:\d+\.)?\d{1,4}(?:st|nd|rd|th|s)?[-/](?:\d+\.)?\d{1,4}[a-z]{0,3}")
_LINK = re.compile(r"\[([^\[\]\n]{0,300})\]\((?:mailto:|tel:)?([^\s()]{1,2000})\)")

Found = Iterator[tuple[int, int, bool]]
"""Where each of a kind stands in a text, and whether it is the gold's."""


@dataclass(frozen=True)
class Literal:
    kind: str
    find: Callable[[str], Found]


@lru_cache(maxsize=4096)
def literals_of(gold: str, question: str = "") -> tuple[Literal, ...]:
    rest = plain_characters(gold)
    found = []
    whole = rest.strip(" .")
    if _is_a_spaced_number(whole, question):
        return (_code(whole, "digits", regrouped=True),)
    if _is_a_code_as_a_whole(whole, question):
        return (_code(whole, "code"),)
    for pattern, literal_of in (
        (_EMAIL, _email),
        (_URL, _url),
        (_FILE_PATH, _path),
        (_TIME, _time),
        (_VERSION, _version),
        (_CHUNK, _chunk),
    ):
        for match in list(pattern.finditer(rest))[:20]:
            literal = literal_of(match, whole, question)
            if literal:
                found.append(literal)
                rest = rest[: match.start()] + " " * len(match[0]) + rest[match.end() :]
    return tuple(found)


def as_words(text: str, literals: tuple[Literal, ...]) -> str:
    if not literals:
        return text
    text = _LINK.sub(
        lambda link: link[2] if _URL.fullmatch(link[1]) else f"{link[1]} {link[2]}", plain_characters(text)
    )
    places: dict[int, tuple[int, str]] = {}
    for number, literal in enumerate(literals):
        for start, end, is_own in literal.find(text):
            if is_own:
                places[start] = max(places.get(start, (0, "")), (end, _word(_OWN, number)), key=_own_first)
            elif start not in places:
                places[start] = end, _word(_OTHER, zlib.crc32(ascii(text[start:end].casefold()).encode()))
    pieces, position = [], 0
    for start, (end, word) in sorted(places.items()):
        if start >= position:
            pieces += [text[position:start], word if text[start - 1 : start] in ("", " ") else f" {word}"]
            position = end
    return "".join([*pieces, text[position:]])


def is_the_golds(word: str) -> bool:
    return _mark_of(word) == "x"


def is_a_rival(word: str) -> bool:
    return _mark_of(word) == "y"


def _mark_of(word: str) -> str | None:
    found = _MADE_UP.fullmatch(word)
    return found[1] if found else None


def _own_first(place: tuple[int, str]) -> bool:
    return place[1].startswith(_OWN)


def _word(mark: str, number: int) -> str:
    return mark + "".join(string.ascii_lowercase[int(digit)] for digit in str(number)) + "0"


def _by_value(kind: str, pattern: re.Pattern[str], is_same: Callable[[re.Match[str]], bool]) -> Literal:
    def find(text: str) -> Found:
        for match in pattern.finditer(text):
            yield match.start(), match.start() + len(_trimmed(match[0])), is_same(match)

    return Literal(kind, find)


def _trimmed(address: str) -> str:
    """Without the punctuation of the sentence around it."""
    address = address.rstrip(".,;:!?'")
    return address[:-1].rstrip(".,;:!?'") if address.endswith(")") and "(" not in address else address


def _email(gold: re.Match[str], *_: str) -> Literal:
    return _by_value("address", _EMAIL, lambda given: given[0].lower() == gold[0].lower())


def _url(gold: re.Match[str], *_: str) -> Literal | None:
    scheme, place = _url_parts(gold[0])
    if not scheme and not re.search(
        r"\w\w\.[a-z]{2,}(?![A-Za-z])|\.(com|org|net|io|co|example)\b|^[A-Z0-9.-]{7,}$", gold[0]
    ):  # such as St.Louis or Ph.D
        return None

    def is_same(given: re.Match[str]) -> bool:
        given_scheme, given_place = _url_parts(given[0])
        return given_place == place and (scheme == given_scheme or not (scheme and given_scheme))

    return _by_value("address", _URL, is_same)


def _url_parts(url: str) -> tuple[str, str]:
    """The scheme, and the rest, in which only the host has no case."""
    scheme, mark, rest = _trimmed(url).partition("://")
    scheme, rest = (scheme, rest) if mark and scheme.replace("+", "").isalpha() else ("", _trimmed(url))
    host, slash, path = rest.partition("/")
    return scheme.lower(), (host.lower().removeprefix("www.") + slash + path).removesuffix("/")


def _path(gold: re.Match[str], *_: str) -> Literal:
    return _by_value("address", _FILE_PATH, lambda given: given[0].rstrip("./") == gold[0].rstrip("./"))


def _time(gold: re.Match[str], whole: str, _question: str) -> Literal | None:
    if gold["name"] and gold[0] != whole:  # such as High Noon
        return None
    return _by_value("time", _TIME, lambda given: _is_same_time(given, gold))


def _is_same_time(given: re.Match[str], gold: re.Match[str]) -> bool:
    """5:30 may be in the afternoon, but 05:30 and 5:30 am cannot. If neither says which, they must be alike."""
    ours, theirs = _readings(given), _readings(gold)
    is_said = any(one["half"] or one["name"] for one in (given, gold))
    return bool(set(ours) & set(theirs)) if is_said else ours[0] == theirs[0]


def _readings(time: re.Match[str]) -> list[tuple[int, int, int]]:
    if time["name"]:
        return [(0 if time["name"].lower() == "midnight" else 12, 0, 0)]
    hour, rest = int(time["hour"]), (int(time["minute"] or time["dotted"] or 0), int(time["second"] or 0))
    if time["half"]:
        return [(hour % 12 + 12 * (time["half"].lower() == "p"), *rest)]
    is_open = 0 < hour < 7 and len(time["hour"]) == 1
    return [(hour % 24, *rest), *[(hour + 12, *rest)] * is_open]


def _version(gold: re.Match[str], whole: str, question: str) -> Literal | None:
    is_marked = gold[0][0] in "vV" or not re.fullmatch(r"\d+\.\d+", gold[0])
    is_named = (
        bool(re.search(rf"[A-Za-z] {re.escape(gold[0])}$", whole)) and gold[0].endswith("0") and gold[0][-2] != "."
    )
    is_a_quantity = re.fullmatch(r"[1-9]\d{0,2}(\.\d{3}){2,}", gold[0]) or _is_a_quantity(gold[0])
    if (is_marked and not is_a_quantity) or is_named or _ASKS_FOR_A_VERSION.search(question):
        return _by_value("version", _VERSION, lambda given: given[1].lower() == gold[1].lower())
    return None


def _is_a_quantity(chunk: str) -> bool:
    """Such as 5km, 1990s, 3rd, 4-year-old, 2024-03-05 or 1.2e3."""
    found = _A_QUANTITY.fullmatch(chunk)
    if not found:
        return False
    unit = found["unit"] or ""
    return (
        not unit
        or (unit.lower() in UNITS and (len(unit) > 1 or unit in "mgslhLWV"))
        or (len(unit) > 3 and unit.islower())
    )


def _chunk(gold: re.Match[str], *_: str) -> Literal | None:
    chunk = gold[0]
    has_a_digit, has_a_letter = any(map(str.isdigit, chunk)), any(map(str.isalpha, chunk))
    is_in_capitals = (
        bool(re.fullmatch(r"[A-Z]+(?:[-_][A-Z]{1,4})+|[A-Z]+(?:_[A-Z]+)+", chunk))
        and min(map(len, re.split("[-_]", chunk))) < 3
    )
    is_a_code = has_a_digit and (has_a_letter or chunk.count("-") > 1) and not _is_a_quantity(chunk)
    is_a_phrase = _A_RANGE.fullmatch(chunk) or re.fullmatch(r"(?i)(mid|late|early|pre|post)-\d+(s|th)?", chunk)
    return _code(chunk, "code") if (is_a_code and not is_a_phrase) or is_in_capitals else None


def _is_a_code_as_a_whole(gold: str, question: str) -> bool:
    is_one_word = bool(re.fullmatch(r"[A-Za-z0-9_]{3,99}", gold)) and not gold.isdigit()
    return bool(_SPACED_CODE.fullmatch(gold) or (is_one_word and _ASKS_FOR_A_CODE.search(question)))


def _is_a_spaced_number(gold: str, question: str) -> bool:
    """A phone's or an account's, whose digits may be grouped in any way."""
    if not _SPACED_NUMBER.fullmatch(gold) or sum(map(str.isdigit, gold)) < 7 or re.fullmatch(DATE, gold, re.I | re.X):
        return False
    if re.fullmatch(r"[12]\d{3} ?[-/] ?[12]\d{3}|\d+\.\d+|\d+(\.\d+){3}", gold):  # years, a decimal, an IP address
        return False
    is_a_number = re.fullmatch(r"[1-9]\d*|\d{1,3}([ .]\d{3})+", gold)
    return not is_a_number or (
        bool(_ASKS_FOR_DIGITS.search(question)) and not re.search(r"(?i)how m|total|balance", question)
    )


def _code(code: str, kind: str, *, regrouped: bool = False) -> Literal:
    """Its separators may be left out or be spaces, but no character may change, or be joined to it."""
    groups = [one for one in code if one.isalnum()] if regrouped else re.findall(r"\d+|[^\W\d_]+|[.\[\]]", code)
    pattern, joint = re.escape(groups[0]), r"[ ()./-]{0,3}" if regrouped else r"[ _/#-]?"
    for before, group in pairwise(groups):
        is_a_point = "." in (before, group)
        pattern += ("" if is_a_point else joint) + re.escape(group)
    joined_before, joined_after = rf"(?<![{_EDGE}])(?<![{_EDGE}][-/.])", rf"(?![{_EDGE}]|[-/.][{_EDGE}]|\[\w)"
    if regrouped:
        joined_before += r"(?<!\d )(?<!\d\) )"
        joined_after += r"(?! \d+(?![\w/:%-]| ?[ap]m))"
        if code[0] != "+" and not code[0].isalpha():  # a reply may add the country's code, and then drops a 0
            with_country = r"\+\d{1,3}[ (-]{0,2}"
            pattern = f"(?:0|{with_country}){pattern[1:]}" if pattern[0] == "0" else f"(?:{with_country})?{pattern}"
    own = re.compile(joined_before + pattern + joined_after, re.I)
    shape = _shape(code)

    def find(text: str) -> Found:
        yield from ((*match.span(), True) for match in own.finditer(text))
        for match in (_SPACED_NUMBER if regrouped else _CHUNK).finditer(text):
            is_alike = not code.isalpha() and _shape(match[0]).startswith(shape)
            is_long = regrouped and sum(map(str.isdigit, match[0])) >= 7
            if (is_alike or is_long) and not own.search(text, max(0, match.start()), match.end() + 2):
                yield *match.span(), False

    return Literal(kind, find)


def _shape(code: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", code))
