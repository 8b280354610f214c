"""Finding a name or a phrase in a reply."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from agentweb.scoring.matching.cores import cores, endings, person
from agentweb.scoring.matching.grade import AMONG_OTHERS, GIVEN, NOT_GIVEN, ONLY_MENTIONED, Grade, best, unsure
from agentweb.scoring.matching.literals import is_a_rival, is_the_golds
from agentweb.scoring.matching.quantities import CONCLUSIONS
from agentweb.scoring.matching.stance import Mention, Question
from agentweb.scoring.matching.tokens import Token, Tokens, short_tokens, word_set
from agentweb.scoring.matching.words import same_family, same_word

_OTHER_PLACE = word_set("new north south east west northern southern eastern western")
"""Before a name, they make another: New York, West Virginia."""
_PARTICLES = word_set("in on off out under up at for")
_STATES = word_set("stock hold progress transit review sale time track order service use date delivery")
_VARIANTS = word_set("pro max plus mini ultra lite xl air se")
"""After a product's name, they make another product."""
_HAN, _KANA = re.compile("[\u3400-\u9fff]"), re.compile("[\u3041-\u3096]")
_PAIRS = [("in", "out"), ("on", "off"), ("up", "down"), ("before", "after"), ("over", "under"), ("above", "below")]
_OPPOSITES = dict(_PAIRS) | {second: first for first, second in _PAIRS}
_DENIALS = word_set("not no non never without")
_LEADS = word_set("a an the in on at by from to of for about around approximately it is")


def grade_phrase(reply: Tokens, answers: Sequence[str], question: Question, *, loosely: bool) -> Grade:
    forms = [form for answer in answers for form in forms_of(answer)]
    found = [(mention, form) for form in forms for mention in whole_mentions(reply, form)]
    is_whole = bool(found)
    if loosely and not found:
        found = [(mention, form) for form in forms for mention in loose_mentions(reply, form, question)]
    found = [(mention, form) for mention, form in found[:200] if not is_part_of_another(mention, form)]
    if not found:
        return NOT_GIVEN
    accepted = frozenset(place for mention, _ in found for place in range(mention.start, mention.end))
    conclusion = _conclusion(reply)
    found = [(mention, form) for mention, form in found if mention.end > conclusion or _stands_alone(mention)]
    given = [(mention, form) for mention, form in found if mention.is_given(question, accepted)]
    if not given:
        return ONLY_MENTIONED
    if not is_whole:
        return unsure("it gives a part of the gold, or its words in another order")
    return best(_how_sure(mention, form, accepted, question) for mention, form in given)


def _how_sure(mention: Mention, gold: Tokens, accepted: frozenset[int], question: Question) -> Grade:
    reply = mention.reply
    has_rivals = any(is_a_rival(token.text) and token.text not in question.words for token in reply)
    if has_rivals or (mention.rivals(accepted)[0] and "where" not in question.words):
        return AMONG_OTHERS
    own = {token.text.removesuffix("s") for token in gold}
    words = reply[mention.start : mention.end]
    if any(
        token.text.removesuffix("s") not in own and not (token.number or token.date or token.unit) for token in words
    ):
        return unsure("it gives the gold with another spelling or ending")
    following = reply[mention.end : mention.end + 1]
    if any(token.gap in (" ", "-") and (token.capital or token.number) and token.is_content for token in following):
        return unsure("it gives the gold as a part of a longer name")
    return GIVEN


def _conclusion(reply: Tokens) -> int:
    """Where the last sentence draws one. What comes before it is reasoning."""
    last = [place for place, token in enumerate(reply) if token.sentence == reply[-1].sentence]
    return max((place for place in last if reply[place].text in CONCLUSIONS and reply[place].gap != " "), default=0)


def _stands_alone(mention: Mention) -> bool:
    """The reply opens with it, and then explains."""
    return mention.start == 0 and mention.reply[mention.end].gap != " "


def _is_a_state(gold: Tokens) -> bool:
    """Such as "in stock" or "on hold", whose first word is half of its meaning."""
    is_short = len(gold) == 2 or (len(gold) == 3 and gold[1].text in ("of", "to", "for"))
    is_common = gold[-1].text in _STATES or not (gold[-1].capital or gold[-1].number or gold[-1].date)
    return is_short and gold[0].text in _PARTICLES and is_common


def whole_mentions(reply: Tokens, gold: Tokens) -> Iterator[Mention]:
    """Where the reply has the gold's words in a row, however they are spaced."""
    while (
        len(gold) > 1 and gold[0].text in _LEADS and any(token.is_content for token in gold) and not _is_a_state(gold)
    ):
        gold = gold[1:]
    letters = "".join(token.text for token in gold)
    has_numbers = any(token.number for token in gold)
    for start, first in enumerate(reply):
        end = start + len(gold)
        if end <= len(reply) and same_word(first, gold[0]) and all(map(same_word, reply[start:end], gold)):
            yield Mention(reply, start, end)
        elif letters.startswith(first.text) and not has_numbers:
            end, spelt = start, ""
            while end < len(reply) and len(spelt) < len(letters):
                end, spelt = end + 1, spelt + reply[end].text
            if spelt == letters:
                yield Mention(reply, start, end)


def is_part_of_another(mention: Mention, gold: Tokens) -> bool:
    reply, first = mention.reply, mention.reply[mention.start]
    if len(reply) > 1 and len(gold) == 1 and gold[0].capital and not first.capital:
        return len(gold[0].text) <= 2  # the article "a" is not vitamin A, and "us" is not the US
    following = reply[mention.end : mention.end + 1]
    if any(
        token.gap in (" ", "-") and token.text in _VARIANTS and (token.capital or not first.capital)
        for token in following
    ):
        return gold[-1].capital or bool(gold[-1].number) or is_the_golds(gold[-1].text)
    if gold[-1].number and any(
        not token.gap and len(token.text) == 1 and token.capital and not token.unit for token in following
    ):
        return True  # Terminal 2B
    if _HAN.match(first.text) and not first.gap and mention.start and _HAN.match(reply[mention.start - 1].text):
        return any(
            _KANA.match(token.text) for token in reply
        )  # Japanese puts kana between its words: 東京都 is not 京都
    opens_a_sentence = mention.start == 0 or reply[mention.start - 1].sentence != first.sentence
    if len(gold) == 1 and (first.text == "i" or not first.is_content) and opens_a_sentence:
        return any(token.gap == " " for token in following)
    before = reply[mention.start - 1] if mention.start else None
    return bool(before and before.capital and first.gap == " " and before.text in _OTHER_PLACE)


@lru_cache(maxsize=4096)
def forms_of(gold: str) -> tuple[Tokens, ...]:
    """The gold, and the gold without what it has in brackets."""
    forms = [gold, re.sub(r"(?<!\w)\([^()]*\)(?!\w)", " ", gold)]
    return tuple(filter(None, map(short_tokens, dict.fromkeys(forms))))


def loose_mentions(reply: Tokens, gold: Tokens, question: Question) -> Iterator[Mention]:
    """Where the reply has the words that make the gold an answer, though in another order or with others between."""
    if not _is_a_state(gold):
        found = _by_some_words(reply, gold, question)
        yield from (mention for mention in found if not _lacks_what_tells_it_apart(mention, gold, question))


def _lacks_what_tells_it_apart(mention: Mention, gold: Tokens, question: Question) -> bool:
    """A code, a denial or a closing letter cannot be left out. Nor can a number or a place, if another stands there."""
    reply = mention.reply
    near = reply[max(0, mention.start - 3) : mention.end + 3]
    lacking = [token for token in gold if not any(same_word(given, token) for given in reply)]
    opposites = {_OPPOSITES.get(token.text) for token in lacking if token.text not in _LEADS or token is gold[-1]}
    if any(token.text in _DENIALS for token in lacking) or any(token.text in opposites for token in near):
        return True
    codes = [token.text for token in gold if is_the_golds(token.text)]
    in_the_reply = list(dict.fromkeys(token.text for token in reply if token.text in codes))
    if codes and (in_the_reply != list(dict.fromkeys(codes)) or any(token.date for token in lacking)):
        return True
    is_lettered = len(gold) > 1 and len(gold[-1].text) == 1 and gold[-1].text.isascii() and gold[-1].capital
    if is_lettered and not any(token.text == gold[-1].text and token.capital for token in near):
        return True

    new = [token for token in near if not any(same_word(token, known) for known in (*gold, *question.tokens))]
    if any(token.number or token.date for token in lacking) and any(token.number or token.date for token in new):
        return True
    is_placed_elsewhere = any(
        token.capital and "," in token.gap and token in new for token in reply[mention.end : mention.end + 1]
    )
    return is_placed_elsewhere and any(token.capital and "," in token.gap for token in lacking)


def _by_some_words(reply: Tokens, gold: Tokens, question: Question) -> Iterator[Mention]:
    for words in cores(gold, question):
        for mention in _near_each_other(reply, words):
            if not _goes_on_otherwise(mention, gold) and not _is_turned_round(mention, gold):
                yield mention
    for ending in endings(gold, question):
        yield from (mention for mention in whole_mentions(reply, ending) if _starts_a_phrase(mention))
    name = person(gold, question)
    if name:
        yield from _by_surname(reply, name)


def _goes_on_otherwise(mention: Mention, gold: Tokens) -> bool:
    """Another name has taken the place of the gold's last word: Central Europe for Central Germany."""
    following = mention.reply[mention.end : mention.end + 1]
    is_cut_short = not any(same_word(token, gold[-1]) for token in mention.reply[mention.start : mention.end + 1])
    return is_cut_short and any(token.capital and token.is_content and token.gap == " " for token in following)


def _is_turned_round(mention: Mention, gold: Tokens) -> bool:
    """Dog bites man, for man bites dog. A list has no such order."""
    given = mention.reply[mention.start : mention.end]
    is_list = any(token.text in ("and", "or") or "," in token.gap for token in gold)
    return len(gold) == len(given) == 3 and not is_list and all(map(same_word, given, reversed(gold)))


def _starts_a_phrase(mention: Mention) -> bool:
    """No other word has taken the place of the one that it lacks."""
    reply, start = mention.reply, mention.start
    return start == 0 or reply[start].gap != " " or not reply[start - 1].is_content


def _by_surname(reply: Tokens, name: Tokens) -> Iterator[Mention]:
    """Alone, or after a short form of a given name, and never in a reply that names another who bears it."""
    found = []
    for mention in whole_mentions(reply, name[-1:]):
        start = mention.start
        while start and reply[start - 1].capital and reply[start - 1].is_content and reply[start].gap in (" ", ". "):
            start -= 1
        given = [token.text for token in reply[start : mention.start]]
        own = [token.text for token in name[:-1]]
        if given and not any(one.startswith(other) or other.startswith(one) for one in given for other in own):
            return
        following = reply[mention.end : mention.end + 1]
        if not any(token.capital and token.gap == " " for token in following):
            found.append(Mention(reply, start, mention.end))
    yield from found


def _near_each_other(reply: Tokens, words: Sequence[Token]) -> Iterator[Mention]:
    places = []
    for word in words:
        places.append([place for place, token in enumerate(reply) if same_word(token, word)])
    exact = sum(map(bool, places))
    if exact == len(words) - 1 and exact:
        lacking = places.index([])
        places[lacking] = [place for place, token in enumerate(reply) if same_family(token, words[lacking])]
    if not all(places):
        return
    is_name = len(words) <= 3 and all(word.capital for word in words)
    widest = len(words) + 2 if is_name else 4 * len(words) + 4
    for anchor in min(places, key=len)[:20]:
        chosen = [min(found, key=lambda place: abs(place - anchor)) for found in places]
        numbers = [place for place, word in zip(chosen, words, strict=True) if word.number]
        if max(chosen) - min(chosen) < widest and numbers == sorted(set(numbers)):
            yield Mention(reply, min(chosen), max(chosen) + 1)
