"""Which of a reply's numbers or dates is its answer."""

import itertools
import re
from dataclasses import replace

from agentweb.core.grading import Tolerance
from agentweb.scoring.matching.dates import Date
from agentweb.scoring.matching.final import Reply
from agentweb.scoring.matching.grade import AMONG_OTHERS, GIVEN, NOT_GIVEN, ONLY_MENTIONED, Grade, unsure
from agentweb.scoring.matching.numbers import with_digits
from agentweb.scoring.matching.stance import Mention, Question
from agentweb.scoring.matching.tokens import Token, Tokens, tokens_of, word_set
from agentweb.scoring.matching.words import same_word

_SUM = re.compile(r"[=+×*÷]")
_ORDINAL = re.compile("(st|nd|rd|th)$")
_SELDOM_A_COUNT = word_set("one first second third")
_WORKING = word_set("leaving leaves left makes gives equals remain remaining altogether plus minus")
_LOSSES = word_set("loss lost deficit overdrawn below")
_CONTRASTS = word_set("while whereas but compared")
CONCLUSIONS = word_set("so therefore thus hence")


def grade_number(reply: Reply, gold: Tokens, question: Question, tolerance: Tolerance | None) -> Grade:
    """`gold` has a number, and perhaps its unit."""
    in_digits = with_digits(reply.text)
    tokens = reply.tokens if in_digits == reply.text else tokens_of(in_digits)
    at = max(place for place, token in enumerate(gold) if token.number)
    wanted, unit = gold[at], _unit_at(gold, at)

    def is_right(place: int) -> bool:
        given, given_unit = tokens[place], _unit_at(tokens, place)
        if given.date or not (given.number and wanted.number):
            return wanted.year is not None and given.year == wanted.year
        if re.fullmatch(r"0\d{2,}", wanted.text):  # a code, such as a postcode
            return given.text == wanted.text
        is_other_unit = unit and given_unit and unit != given_unit
        is_a_loss = wanted.number.value < 0 < given.number.value and _is_a_loss(tokens, place)
        number = (
            replace(given.number, value=-given.number.value) if is_a_loss or _is_a_debit(reply.text) else given.number
        )
        return not is_other_unit and number.equals(wanted.number, tolerance)

    places = _candidates(tokens, wanted, question)
    right = frozenset(filter(is_right, places))
    if not right:
        return NOT_GIVEN
    in_bold = [place for place in places if tokens[place].text == _number_in_bold(reply.text)]
    answers = in_bold or _answers_among(places, tokens, wanted, question, marked=reply.marked)
    if not any(Mention(tokens, place, place + 1).is_given(question, right) for place in right.intersection(answers)):
        return ONLY_MENTIONED
    alike = [place for place in places if place not in right and _is_alike(tokens, place, min(right), question)]
    is_singled_out = in_bold or reply.marked or not alike
    return GIVEN if is_singled_out else AMONG_OTHERS


def _is_alike(reply: Tokens, place: int, right: int, question: Question) -> bool:
    """Whether another number could be taken for the answer: it is new, and not in another unit."""
    units = {_unit_at(reply, place), _unit_at(reply, right)} - {""}
    is_same_kind = len(units) < 2 and bool(reply[place].year) == bool(reply[right].year)
    return is_same_kind and reply[place].text not in question.words


def _is_a_loss(reply: Tokens, place: int) -> bool:
    return any(token.text in _LOSSES for token in reply[max(0, place - 3) : place + 3])


def _is_a_debit(reply: str) -> bool:
    """Accountants put a negative amount in brackets."""
    return bool(re.fullmatch(r"\([$€£][\d,.]+\)\.?", reply))


def _is_in_a_code(reply: Tokens, place: int) -> bool:
    """Such as the 12 of 12B or of A-12."""
    token, before, after = reply[place], reply[place - 1 : place], reply[place + 1 : place + 2]
    is_led = token.gap == "-" and any(one.capital and len(one.text) <= 3 for one in before)
    return is_led or any(one.gap in ("", "-") and one.capital and len(one.text) <= 2 and not one.unit for one in after)


def _candidates(reply: Tokens, wanted: Token, question: Question) -> list[int]:
    """The numbers that a reply gives. "One" and "first" count only where it has no other."""
    places = [place for place, token in enumerate(reply) if token.number or (token.year and wanted.year)]
    places = [place for place in places if not Mention(reply, place, place + 1).is_denied(question)]
    places = [place for place in places if not _is_in_a_code(reply, place)]
    if wanted.year or _ORDINAL.search(wanted.text):
        return places
    plain = [place for place in places if reply[place].text not in _SELDOM_A_COUNT]
    return [place for place in plain or places if not _is_in_a_run(reply, place)]


def _is_in_a_run(reply: Tokens, place: int) -> bool:
    """Such as 3-5, or 1 2 3."""
    pairs = itertools.pairwise(reply[max(0, place - 1) : place + 2])
    joined = ((one, other) for one, other in pairs if one.number and other.number and other.gap in ("-", " "))
    return any(not one.year and one.text[0].isdigit() and other.text[0].isdigit() for one, other in joined)


def _number_in_bold(text: str) -> str | None:
    """If only one is."""
    spans = (tokens_of(span) for span in re.findall(r"\*\*([^*\n:]{1,40})\*\*", text))
    numbers = {span[0].text for span in spans if span and span[0].number}
    return numbers.pop() if len(numbers) == 1 else None


def _unit_at(tokens: Tokens, place: int) -> str:
    number = tokens[place].number
    units = [token.unit for token in tokens[place + 1 : place + 3] if token.unit]
    return (number.currency if number else "") or "".join(units[:1])


def _answers_among(places: list[int], reply: Tokens, wanted: Token, question: Question, *, marked: bool) -> list[int]:
    """A sum ends with its result. A fact comes first, and is then enlarged on."""

    def is_new(place: int) -> bool:
        """It is not in the question, or not beside the same word."""
        pairs = (reply[max(0, place - 1) : place + 1], reply[place : place + 2])
        return not any(f" {pair[0].text} {pair[1].text} " in question.phrase for pair in pairs if len(pair) == 2)

    def in_sentence_of(place: int) -> list[int]:
        """Its numbers after any sum, less those that only repeat the question."""
        found = [other for other in places if reply[other].sentence == reply[place].sentence]
        results = [other for other in found if "=" in reply[other].gap]
        if results and not any(token.text in CONCLUSIONS for token in reply[results[-1] : found[-1]]):
            return results[-1:]
        return list(filter(is_new, found)) or found

    opens_with_it = places[0] == 0 and all(token.unit for token in reply[1:3] if token.sentence == 0)
    if marked or (opens_with_it and "=" not in "".join(token.gap for token in reply[:4])):
        return in_sentence_of(places[0])[:1]
    is_working = any(_SUM.search(reply[place].gap) for place in places[1:])
    last_sentence = [token for token in reply if token.sentence == reply[places[-1]].sentence]
    concludes = any(token.text in CONCLUSIONS | _WORKING for token in last_sentence)
    figures = [token for token in question.tokens if token.number and not (token.year or _ORDINAL.search(token.text))]
    is_problem = len(figures) > 1
    if is_working or ((concludes or is_problem) and not wanted.year):
        return in_sentence_of(places[-1])[-1:]
    if wanted.year:
        return places
    totals = [place for place in places if any(one.text == "total" for one in reply[max(0, place - 3) : place])]
    if totals and "total" in question.words:
        return totals
    new = [place for place in places if is_new(place) and not reply[place].year] or places
    contrast = next((place for place in range(new[0], len(reply)) if reply[place].text in _CONTRASTS), len(reply))
    return [place for place in [*in_sentence_of(new[0]), *in_sentence_of(new[-1])] if place < contrast]


def grade_date(reply: Tokens, gold: Date, question: Question) -> Grade:
    dated = {place: token for place, token in enumerate(reply) if token.date or token.year}
    right = frozenset(place for place, token in dated.items() if token.date and token.date.gives(gold))
    is_exact = bool(right)
    if not right and _asks_for_less(gold, question):
        that_year = {place: token for place, token in dated.items() if gold.year and token.year == gold.year}
        if all(token.date is None or gold.gives(token.date) for token in that_year.values()):
            right = frozenset(place for place, one in that_year.items() if one.date or "month" not in question.words)
    if not right:
        return NOT_GIVEN
    if not any(Mention(reply, place, place + 1).is_given(question, right) for place in right):
        return ONLY_MENTIONED
    dates = [place for place, token in dated.items() if token.date]
    if set(dates) - right:
        about_it = [place for place in dates if _follows_what_is_asked(reply, place, question)]
        return ONLY_MENTIONED if len(about_it) == 1 and about_it[0] not in right and len(reply) < 25 else AMONG_OTHERS
    return GIVEN if is_exact or question.words & {"year", "month"} else unsure("it gives only a part of the date")


def _asks_for_less(gold: Date, question: Question) -> bool:
    """A full date is needed in full, unless the question asks for its year or its month."""
    if question.words & {"date", "day", str(gold.year)}:
        return False
    has_no_day = gold.readings[0][2] is None
    return bool(question.words & {"year", "month"}) or (has_no_day and "when" in question.words)


def _follows_what_is_asked(reply: Tokens, place: int, question: Question) -> bool:
    asked = question.last_word
    return asked is not None and any(same_word(token, asked) for token in reply[max(0, place - 3) : place])
