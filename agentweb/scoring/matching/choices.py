"""Which option, or which of yes and no, a reply chooses."""

import re
import string
from collections.abc import Sequence

from agentweb.scoring.matching.phrases import whole_mentions
from agentweb.scoring.matching.spelling import bare, tidied
from agentweb.scoring.matching.stance import Mention, Question
from agentweb.scoring.matching.tokens import Tokens, short_tokens, tokens_of, word_set
from agentweb.scoring.matching.words import same_word

TRUTHS = dict.fromkeys(word_set("yes true ja oui sí sim да"), True)
TRUTHS |= dict.fromkeys(word_set("no false nein nee não нет"), False)
_AUXILIARIES = word_set("can could will would may should i we my our me")
_DENIALS = word_set("not no never out only nicht kein keine")
_DOUBTS = word_set("if whether might maybe perhaps depends unclear")
_NAMES_A_LETTER = word_set("option choice letter answer")
_AFTER_A_LETTER = word_set("is was and or because seems")


def chosen_options(reply: str, options: Sequence[str], *, marked: bool) -> set[str]:
    """The letters of all the options that a reply gives, by letter or by text."""
    letters = string.ascii_uppercase[: len(options)]
    whole = bare(reply).strip("()[]").upper()
    if len(whole) == 1 and whole in letters:
        return {whole}
    by_text = {letter for letter, option in zip(letters, options, strict=False) if bare(option) == bare(reply)}
    if by_text:
        return by_text
    tokens = tokens_of(re.sub(r"(?m)^\W{0,3}([a-zA-Z])[.)]+ ", lambda label: f"({label[1].upper()}) ", tidied(reply)))
    mentions = _by_text(tokens, dict(zip(letters, options, strict=False)))
    in_a_text = {place for _, mention in mentions for place in range(mention.start, mention.end)}
    by_letter = [
        (tokens[place].text.upper(), Mention(tokens, place, place + 1))
        for place in range(len(tokens))
        if place not in in_a_text and _is_letter(tokens, place, letters)
    ]
    given = [pair for pair in [*by_letter, *mentions] if not pair[1].is_denied(Question(""))]
    if not given:
        return set()
    sentences = sorted({tokens[mention.start].sentence for _, mention in given})

    def chosen_in(sentence: int) -> set[str]:
        found = [(letter, mention) for letter, mention in given if tokens[mention.start].sentence == sentence]
        reasons = [place for place, token in enumerate(tokens) if token.text in ("because", "since")]
        end = next((place for place in reasons if place > min(mention.start for _, mention in found)), len(tokens))
        return {letter for letter, mention in found if mention.start < end}

    listed = {letter for letter, mention in by_letter if "\n" in tokens[mention.start].gap or not mention.start}
    ends_in_a_list = len(listed) > 1 and any("\n" in tokens[mention.start].gap for _, mention in by_letter[-1:])
    opens_with_it = any(mention.start == 0 for _, mention in by_letter) and len(listed) == 1
    if ends_in_a_list and not marked:
        return {letter for letter, _ in given}
    return chosen_in(sentences[0] if marked or opens_with_it else sentences[-1])


def _by_text(reply: Tokens, options: dict[str, str]) -> list[tuple[str, Mention]]:
    """An option's text does not count where it is part of a longer option's."""
    found = [
        (letter, mention)
        for letter, option in options.items()
        if short_tokens(option)
        for mention in whole_mentions(reply, short_tokens(option))
    ]

    def is_inside(inner: Mention, outer: Mention) -> bool:
        return (
            outer.start <= inner.start and inner.end <= outer.end and outer.end - outer.start > inner.end - inner.start
        )

    return [pair for pair in found[:200] if not any(is_inside(pair[1], other) for _, other in found[:200])]


def _is_letter(reply: Tokens, place: int, letters: str) -> bool:
    token = reply[place]
    if len(token.text) != 1 or token.text.upper() not in letters:
        return False
    is_named = (place > 0 and reply[place - 1].text in _NAMES_A_LETTER) or token.gap.endswith("(")
    if is_named or not token.capital:
        return is_named
    following = reply[place + 1] if place + 1 < len(reply) else None
    could_be_a_word = token.text in "ai" and following is not None and following.gap in (" ", "'")
    return not could_be_a_word or (following is not None and following.text in _AFTER_A_LETTER and token.text == "a")


def truth_of(reply: Tokens, question: Question) -> bool | None:
    """The yes or no that a reply opens with, or else the last that it gives."""
    said = []
    for place, token in enumerate(reply):
        following = reply[place + 1] if place + 1 < len(reply) else None
        is_determiner = token.text == "no" and following is not None and following.gap == " "
        if token.text in TRUTHS and not (is_determiner and following and following.is_content):
            said.append(place)
    if not said:
        return None
    place = 0 if said[0] == 0 else said[-1]
    truth, mention = TRUTHS[reply[place].text], Mention(reply, place, place + 1)
    if any(TRUTHS[reply[other].text] != truth and abs(other - place) <= 2 for other in said):
        return None
    if place and reply[place - 1].text == "not":
        return not truth
    return truth if mention.is_given(question) else None


def implied_truth(reply: Tokens, question: Question) -> bool | None:
    """From a first sentence that says the question again, as "It is not in stock" does."""
    if 0 < len(reply) <= 4 and reply[-1].text == "not":  # "I'm afraid not"
        return False
    asked = [token for token in question.tokens if token.sentence == question.tokens[-1].sentence]
    wanted = [token for token in asked if token.is_content and token.text not in _AUXILIARIES]
    for sentence in range(2):
        said = [token for token in reply if token.sentence == sentence]
        has_the_words = [any(same_word(token, word) for token in said) for word in wanted]
        if wanted and has_the_words[-1] and 2 * sum(has_the_words) >= len(wanted):
            if (
                any(token.text in _DOUBTS for token in said)
                or question.phrase in f" {' '.join(one.text for one in said)} "
            ):
                return None
            return not any(token.text in _DENIALS for token in said)
    return None
