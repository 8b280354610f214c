"""Whether a reply that mentions an answer also gives it: it may deny it, hedge, or only repeat the question."""

import re
from dataclasses import dataclass
from functools import cached_property

from agentweb.scoring.matching.tokens import Token, Tokens, tokens_of, word_set

_NEGATIONS = word_set("not never neither nor nicht kein keine pas não не ليس")
_CONTRASTS = word_set("than unlike instead except no non")
_DENIED_BEFORE = tuple(word_set("不是 并非 並非 不在 而非"))
_DENIED_AFTER = tuple(word_set("ではな ではあり じゃな 不是 이아니 가아니 이아닙 가아닙 değil नहीं"))
_LINKS = word_set("is are was were does do did would could can will ist est es")
_WRONG = word_set("not never wrong incorrect false nicht")
_CLAUSE_STARTS = word_set("but however although though because since while until so only and sondern mais sino")
_BELIEFS = word_set("think thinks thought believe assume assumed guess expect mistakenly misconception tempting say")
_TURNS = word_set("but however actually")
_OR = word_set("or oder ou или veya 或 maybe perhaps possibly")
_AND = word_set("and und et 和")
_DOUBTS = word_set("could might may candidates options possible possibilities either")
_ARTICLES = word_set("a an the")
_MANY = re.compile(
    r"\b(are|were|list|name (?!of|is|for|given)|wh(ich|at) (?!is|was|does|has)\w+s|who|where|why|how(?! many| much))\b"
)
_NO_ITEM = _OR | _AND | _NEGATIONS | word_set("well sure yes no ok okay actually i hmm so")
_OPENERS = word_set("today now currently respectively please thanks order also first then here")
_PARTICIPLE = ("ed", "paid", "sent", "sold", "done")
_NOT_YET = (
    " will be ",
    " to be ",
    " soon be ",
    " being ",
    " partly ",
    " partially ",
    " almost ",
    " nearly ",
    " un ",
    " pre ",
)
_FORMERLY = (" was ", " were ", " used to be ", " previously ", " originally ", " formerly ")
_SUGGESTIONS = word_set("try contact contacting check checking ask asking")
_NOW = word_set("now currently")
_PAST = word_set("was were did before previous original originally old")
_REFUSAL = re.compile(
    r"\b(I|we)( a|'m| am|'re| are| was)? ?(not sure|unable|(do|did|could|can)(n't|'t| ?not) "
    r"(know|find|tell|say|have|determine|confirm|see|access))|\bno (information|idea|record)",
    re.I,
)
_LONGEST_ITEM = 3
_MOST_ITEMS = 8


def is_a_refusal(reply: str) -> bool:
    """It opens by saying that it does not know."""
    return bool(_REFUSAL.search(reply[:100].replace("’", "'")))


@dataclass(frozen=True)
class Question:
    text: str

    @cached_property
    def tokens(self) -> Tokens:
        return tokens_of(self.text[-4000:])

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(token.text for token in self.tokens)

    @cached_property
    def phrase(self) -> str:
        return _joined(self.tokens)

    @cached_property
    def asking(self) -> str:
        """The sentence that asks. Those before it may be a passage that holds the answer."""
        return _joined(tuple(token for token in self.tokens if token.sentence == self.tokens[-1].sentence))

    @cached_property
    def last_word(self) -> Token | None:
        """What it asks about most directly, such as "arrive" in "When will my order arrive?"."""
        return next((token for token in reversed(self.tokens) if token.is_content), None)

    @cached_property
    def may_have_several_answers(self) -> bool:
        return bool(_MANY.search(self.asking))


@dataclass(frozen=True)
class Mention:
    """The tokens of a reply from `start` up to `end`."""

    reply: Tokens
    start: int
    end: int

    def is_given(self, question: Question, others: frozenset[int] = frozenset()) -> bool:
        """`others` holds the positions of all that is accepted in the reply, which is no rival to this."""
        is_a_suggestion = any(token.text in _SUGGESTIONS for token in self._before(5))
        if is_a_suggestion and is_a_refusal(_joined(self.reply[:20])):
            return False
        return not (self.is_denied(question) or self._is_echo(question) or self._is_hedged(question, others))

    def is_denied(self, question: Question) -> bool:
        before, after = self._before(7), self._after(4)
        if "".join(token.text for token in before).endswith(_DENIED_BEFORE):
            return True
        if "".join(token.text for token in after).startswith(_DENIED_AFTER):
            return True
        if self.end < len(self.reply) and "?" in self.reply[self.end].gap:  # it is asked, and something else follows
            return True
        asks_for_an_exception = bool(question.words & _NEGATIONS)
        following = [token.text for token in after] + ["", ""]
        if following[0] in _LINKS and following[1] in _WRONG and following[2] != "only" and not asks_for_an_exception:
            return True
        return self._is_negated(before, question) or self._is_a_mistake_of_others() or self._is_not_so_yet(question)

    def _is_not_so_yet(self, question: Question) -> bool:
        """What "will be delivered" or is "partly shipped" is not so. Nor is what "was" so, if "now" follows."""
        before, first = _joined(self._before(3)), self.reply[self.start]
        if first.text.endswith(_PARTICIPLE) and before.endswith(_NOT_YET) and "will" not in question.words:
            return True
        rest = [token for token in self.reply[self.end : self.end + 12] if token.sentence <= first.sentence + 1]
        has_changed = any(token.text in _NOW for token in rest) and any(one.number or one.capital for one in rest)
        return has_changed and before.endswith(_FORMERLY) and not question.words & _PAST

    def _is_negated(self, before: Tokens, question: Question) -> bool:
        last_two = _joined(before[-2:]).strip()
        if last_two in ("anything but", "no longer"):
            return True
        if _joined(before[-3:]).strip() == "none other than":
            return False
        between: list[Token] = []
        for token in reversed(before):
            if token.text in _CLAUSE_STARTS:
                return False
            content = sum(word.is_content for word in between)
            if token.text in _NEGATIONS:
                is_quoted = content and question.words & _NEGATIONS
                return content <= 2 and not is_quoted
            if token.text in _CONTRASTS and not content:
                return not self.reply[self.start].number or token.text != "than"  # "more than 40" is a figure
            between.append(token)
        return False

    def _is_a_mistake_of_others(self) -> bool:
        """Such as "many think that it is Sydney, but"."""
        believed = any(token.text in _BELIEFS for token in self._before(7))
        return believed and any(token.text in _TURNS for token in self.reply[self.end : self.end + 4])

    def _is_echo(self, question: Question) -> bool:
        """It stands among the same words as in the question."""
        mentioned = _joined(self.reply[self.start : self.end])
        if mentioned not in question.phrase or mentioned == question.phrase:
            return False
        length = len(question.tokens)
        if question.phrase in _joined(self.reply[max(0, self.end - length) : self.start + length]):
            return True
        if question.words & _OR:  # it names the candidates, so one of them alone is a choice
            return False
        width = self.end - self.start + 3
        starts = range(max(0, self.end - width), min(self.start, len(self.reply) - width) + 1)
        return any(_joined(self.reply[start : start + width]) in question.asking for start in starts)

    def _is_hedged(self, question: Question, others: frozenset[int]) -> bool:
        """It is one of several candidates."""
        rivals, joints = self.rivals(others)
        if "or" in joints:
            are_its_names = len(rivals) == 1 and any(token.text in ("called", "known") for token in self._before(6))
            return bool(rivals) and not are_its_names
        is_a_range = "between" in [token.text for token in self._before(4)] and self.reply[self.start].number
        if is_a_range and rivals and not self.reply[self.start].year:
            return True
        is_whole_reply = sum(map(len, rivals)) + self.end - self.start + 2 >= len(self.reply)
        if question.may_have_several_answers and not any(token.text in _DOUBTS for token in self.reply[: self.start]):
            most = 2 if "where" in question.words else 1  # an address is no list
            return is_whole_reply and len(rivals) > most and len(others) == self.end - self.start
        return len(rivals) > 1 or (is_whole_reply and bool(rivals) and joints == {"and"})

    def rivals(self, others: frozenset[int], *, in_a_list: bool = False) -> tuple[list[list[int]], set[str]]:
        """The positions of each further item of its kind that is listed with it, and what joins the items."""
        rivals, joints = [], set()
        for step in (-1, 1):
            edge = self.start if step < 0 else self.end - 1
            for _ in range(_MOST_ITEMS):
                joint, item = _next_item(self.reply, edge, step)
                if not item:
                    break
                joints.add(joint)
                edge = item[-1]
                is_a_rival = others.isdisjoint(item) and self._is_alike(item)
                if is_a_rival and not (in_a_list and self._is_a_clause(item)):
                    rivals.append(item)
        return rivals, joints

    def _is_a_clause(self, item: list[int]) -> bool:
        """Words before or after a list, as in "Today, red and blue" or "S and M, while stocks last"."""
        if max(item) < self.start:
            return self.reply[min(item)].text in _OPENERS or self.reply[max(item)].text.endswith("ly")
        following = self.reply[max(item) + 1 : max(item) + 2]
        opens_in_lower_case = self.reply[self.start].capital and not self.reply[min(item)].capital
        goes_on = any(token.gap == " " and token.text not in _AND | _OR | _LINKS for token in following)
        is_last_item = any(token.text in _AND for token in self.reply[min(item) - 1 : min(item)])
        return (
            opens_in_lower_case
            or self.reply[min(item)].text in _CLAUSE_STARTS | _OPENERS
            or (goes_on and not is_last_item)
        )

    def _is_alike(self, item: list[int]) -> bool:
        """A number's rivals are numbers, and a name's are names."""
        ours = self.reply[self.start]
        theirs = [self.reply[position] for position in item]
        if ours.number or ours.date:
            return any(bool(token.date) == bool(ours.date) and (token.number or token.date) for token in theirs)
        return not ours.capital or self.start == 0 or any(token.capital for token in theirs)

    def _before(self, most: int) -> Tokens:
        """Within its clause."""
        start = self.start
        while start > max(0, self.start - most) and not _breaks(self.reply[start].gap):
            start -= 1
        return self.reply[start : self.start]

    def _after(self, most: int) -> Tokens:
        end = self.end
        while end < min(len(self.reply), self.end + most) and not _breaks(self.reply[end].gap):
            end += 1
        return self.reply[self.end : end]


def _next_item(reply: Tokens, edge: int, step: int) -> tuple[str, list[int]]:
    """The item of a list next to the token at `edge`, going by `step`, and what joins the two."""
    position, joint = edge + step, ""
    while 0 <= position < len(reply):
        gap = reply[max(position, position - step)].gap
        if re.search(r"[,;/•\n]", gap) and not re.search("[.:()]", gap):
            joint = joint or ","
        elif _breaks(gap):
            return "", []
        word = reply[position].text
        if word in _OR or word in _AND:
            joint = "or" if word in _OR else "and"
        elif word in ("a", "an") and joint == "," and step > 0 and reply[edge].capital:
            return "", []  # it goes on to describe the name
        elif word not in _ARTICLES and not reply[position].unit:
            break
        position += step
    item: list[int] = []
    while joint and 0 <= position < len(reply) and len(item) <= _LONGEST_ITEM:
        token = reply[position]
        is_apart = item and _breaks(reply[max(position, position - step)].gap)
        if is_apart or not token.is_content or token.text in _NO_ITEM:
            break
        item.append(position)
        position += step
    return joint, item if len(item) <= _LONGEST_ITEM or joint == "or" else []


def _breaks(gap: str) -> bool:
    return gap != " " and bool(re.search(r"[,;:.!?()\n—/]| - ", gap))


def _joined(tokens: Tokens) -> str:
    return f" {' '.join(token.text for token in tokens)} "
