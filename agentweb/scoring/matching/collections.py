"""Golds with several parts: a list needs all its items and no others, and a mapping each value with its key."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from agentweb.core.answers import json_values
from agentweb.core.grading import Tolerance
from agentweb.scoring.matching.grade import GIVEN, Grade, unsure, wrong
from agentweb.scoring.matching.phrases import is_part_of_another, loose_mentions, whole_mentions
from agentweb.scoring.matching.spelling import folded, tidied
from agentweb.scoring.matching.stance import Mention, Question
from agentweb.scoring.matching.tokens import Tokens, short_tokens, tokens_of

_MOST_ITEMS, _LONGEST_ITEM = 200, 5
_MARKS = re.compile(r"[;|\n•→]| -?> |,(?!\d)|(?<!\d),")
_AND = re.compile(r"\s(?:and|und|et|y)\s")
_ASKS_FOR_SEVERAL = re.compile(
    r"\b(list|separated|both|all|two|three|four|five|(wh(ich|at)|who)( \w+){0,3} (are|were)|and (the|wh\w+)"
    r"|wh(ich|at) (?!is|was|does|has)(\w+ )?\w+[^s\W]s|name the \w+s)\b",
    re.I,
)
_ASKS_WHAT_IS_OFFERED = re.compile(
    r"\b(accept|support|offer|take|sell|include|contain|cover|come (in|with)|pay with)", re.I
)
_ASKS_FOR_A_PLACE = re.compile(r"\b(where|address|located|location|city|town|place|when|date)\b", re.I)
_ASKS_FOR_AN_ORDER = re.compile(
    r"\bin (the |this |that |which |what |(correct|right|same|reverse|\w+al|\w+ing) )*order\b(?! (#|no\b|number|\d))"
    r"|\border(ed)? (of|by|from|them)\b"
    r"|\b(sequence|steps|sort(ed)?|alphabeti\w+|chronological\w*|rank(ed)?|ascending|descending|respectively)\b"
    r"|\b(from )?\w+(est|st) to \w+(est|st)\b|\b\w+(est|st) first\b",
    re.I,
)
_PAIR = re.compile(r"\s*([^:;,\n]*[^\W\d][^:;,\n]*): +([^:]+?)\s*")
_LABEL = re.compile(r"(?:^|[;,\n])[^:;,\n]{1,60}:[ \t]+\S")


@lru_cache(maxsize=4096)
def items_of(gold: str, question: str) -> tuple[str, ...]:
    """Empty if it is no list. With one comma it is more often an address, so the question must say."""
    text = tidied(gold).strip(" .")
    if re.fullmatch(r"\d+(,\d+){2,}", text):
        return tuple(text.split(","))
    if any(token.date and "," in token.text for token in short_tokens(gold)):
        text = re.sub(r"(?<=\d),(?= \d{4}\b)", "", text)
    marked = [piece for piece in _MARKS.split(text) if piece.strip()] or [text]
    pieces = [*marked[:-1], *_AND.split(f" {marked[-1]}")]
    items = tuple(piece.strip() for piece in pieces if short_tokens(piece))
    lengths = [len(short_tokens(item)) for item in items]
    if not 1 < len(items) <= _MOST_ITEMS or max(lengths) > _LONGEST_ITEM or re.search(r"[()]|\bor\b", text):
        return ()
    is_asked_for = bool(_ASKS_FOR_SEVERAL.search(question))
    are_plain = (
        all(item[0].islower() or len(item) <= 3 or item[0].isdigit() for item in items) and len(set(lengths)) == 1
    )
    has_only_commas = len(pieces) == len(marked) and not re.search(r"[;|\n•→>]", text)
    if not has_only_commas or is_asked_for or are_plain:
        return items
    is_a_list = len(items) > 2 or _ASKS_WHAT_IS_OFFERED.search(question)
    return items if is_a_list and not _ASKS_FOR_A_PLACE.search(question) else ()


def grade_list(text: str, items: Sequence[str], question: Question, tolerance: Tolerance | None) -> Grade:
    if all(re.fullmatch(r"-?[\d.]+", item) for item in items):
        text = re.sub(r"(?<=\d),(?=[-\d])", ", ", text) if ", " not in text else text
    reply = tokens_of(text)
    found: list[Mention] = []
    repeated: set[int] = set()
    is_loose = False
    # The longest first, so that "Pro" does not take the place of "Pro Max".
    for item in sorted(items, key=len, reverse=True):
        taken = {place for mention in found for place in range(mention.start, mention.end)}
        mentions, loosely = _mentions(reply, short_tokens(item), question, tolerance)
        mentions = [
            one for one in mentions if taken.isdisjoint(range(one.start, one.end)) and not one.is_denied(question)
        ]
        if not mentions:
            return wrong("it lacks an item of the list")
        found.append(mentions[0])
        repeated.update(place for one in mentions for place in range(one.start, one.end))
        is_loose |= loosely

    if any(mention.rivals(frozenset(repeated), in_a_list=True)[0] for mention in found):
        return wrong("it has an item that the list lacks")
    starts = dict(zip(sorted(range(len(items)), key=lambda n: -len(items[n])), found, strict=True))
    in_golds_order = [starts[number].start for number in range(len(items))]
    if in_golds_order != sorted(in_golds_order):
        is_asked = _ASKS_FOR_AN_ORDER.search(question.text)
        return wrong("its items are in the wrong order") if is_asked else unsure("its items are in another order")
    if any(token.text in ("also", "too") for token in reply[max(in_golds_order) :]):
        return unsure("it goes on to name more")
    return unsure("it gives only a part of an item") if is_loose else GIVEN


def _mentions(
    reply: Tokens, item: Tokens, question: Question, tolerance: Tolerance | None
) -> tuple[list[Mention], bool]:
    """And whether they are loose ones."""
    wanted = item[0].number if len(item) == 1 else None
    if wanted and tolerance:
        places = [place for place, token in enumerate(reply) if token.number and token.number.equals(wanted, tolerance)]
        return [Mention(reply, place, place + 1) for place in places], False
    whole = [mention for mention in whole_mentions(reply, item) if not is_part_of_another(mention, item)]
    return (whole, False) if whole else (list(loose_mentions(reply, item, question)), True)


@lru_cache(maxsize=4096)
def pairs_of(gold: str) -> tuple[tuple[str, str], ...]:
    """From a JSON object, or from "key: value" twice or more. Empty if it is neither."""
    if gold.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            return tuple((key, _written(value)) for key, value in json.loads(gold).items())[:_MOST_ITEMS]
    pieces = [_PAIR.fullmatch(piece[:300]) for piece in re.split(r"[;\n]|, (?=[^:,]{1,60}: )", gold.strip(" .\n"))]
    return tuple((piece[1], piece[2]) for piece in pieces if piece) if len(pieces) > 1 and all(pieces) else ()


def grade_mapping(text: str, pairs: Sequence[tuple[str, str]], grade_value: Callable[[str, str], Grade]) -> Grade:
    """`grade_value` is given what the reply says of one key, and that key's gold."""
    objects = [value for value in json_values(text) if isinstance(value, dict) and value]
    if objects:
        given = {_as_key(key): _written(value) for key, value in objects[-1].items()}
        readings, count = [[given.get(_as_key(key), "") for key, _ in pairs]], len(given)
    else:
        readings, count = _beside_each_key(tidied(text), [key for key, _ in pairs]), len(_LABEL.findall(text))
        count -= bool(re.match(r"[^:\n]*:[^:;,\n]*:", text))  # words that lead up to the first
        count += max(0, len(re.findall(r"(?m)^\s*\|", text)) - 2)
    if count > len(pairs):
        return wrong("it has a key that the gold lacks")
    for said in readings:
        grades = [grade_value(words, value) for words, (_, value) in zip(said, pairs, strict=True)]
        if all(one.is_right for one in grades):
            return next((one for one in grades if one.is_unsure), GIVEN)
    return wrong("it does not give each value with its key")


def _beside_each_key(text: str, keys: Sequence[str]) -> list[list[str]]:
    """What follows each key up to the next, and what comes before each."""
    searched = "".join((folded(character) or " ")[0] for character in text)
    spans: list[tuple[int, int]] = []
    for key in keys:
        pattern = r"[\W_]*".join(
            re.findall(r"[^\W_]+", "".join((folded(one) or " ")[0] for one in tidied(key)))
        ) or re.escape(key)
        found = list(re.finditer(rf"(?<![a-z0-9]){pattern}(?![a-z0-9])", searched))
        labels = [match for match in found if re.match(r"['\"]? ?[:=|]", text[match.end() : match.end() + 3])]
        if not found:
            return []
        spans.append((labels or found)[0].span())
    starts, ends = sorted(start for start, _ in spans), sorted(end for _, end in spans)
    after = [text[end : next((one for one in starts if one >= end), None)] for _, end in spans]
    before = [text[max((one for one in ends if one <= start), default=0) : start] for start, _ in spans]
    has_labels = any(words.lstrip("'\" ").startswith((":", "=", "|")) for words in after)
    readings = [after] if has_labels else [after, before]
    return [
        [re.sub(r"^\W*\band\b|\band( the)?\W*$", "", words).strip(" :=|;,•\n'\"") for words in one] for one in readings
    ]


def _as_key(key: str) -> str:
    return re.sub(r"[\W_]+", "", folded(key)) or key


def _written(value: Any) -> str:
    if isinstance(value, list):
        return "; ".join(map(_written, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
