"""What to tell a user whose gold does not suit the way that it is scored."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence

from agentweb.core.samples import Gold
from agentweb.core.text import plural
from agentweb.scoring.matching import gold_answer, rule_for
from agentweb.scoring.matching.tokens import short_tokens

_LOOKED_AT = 2000
"""Golds. They are in a random order, so these speak for the rest."""
_LONGEST_SHORT_ANSWER = 8
"""In words."""
_NOTICEABLE = 0.1
"""A share of the golds."""
_SEPARATORS = (";", "|", " / ", " OR ")


def rules_picked(golds: Sequence[Gold]) -> Counter[str]:
    """How many golds get each rule, going by their first answers."""
    return Counter(rule_for(gold_answer(str(gold["answers"][0])), gold) for gold in golds if gold.get("answers"))


def advice(golds: Sequence[Gold], sweep: str, *, judged: bool) -> list[str]:
    command = f"agentweb score {shlex.quote(sweep)}"
    answered = [gold for gold in golds[:_LOOKED_AT] if gold.get("answers") and "choices" not in gold]
    notes = [_on_separators(answered, command), _on_the_rule(answered)]
    if not judged:
        notes += [_on_long_golds(answered, command), _on_rubrics(golds, command)]
    return [note for note in notes if note]


def _on_separators(golds: Sequence[Gold], command: str) -> str | None:
    single = [gold_answer(str(gold["answers"][0])) for gold in golds if len(gold["answers"]) == 1]
    for separator in _SEPARATORS:
        joined = [answer for answer in single if re.search(rf"\S\s*{re.escape(separator)}\s*\S", answer)]
        if joined and len(joined) >= _NOTICEABLE * len(golds):
            return (
                f"Answers such as {joined[0][:60]!r} look like several in one cell, and a reply must now give them "
                f"all. If any one is right: {command} \"task.answer_separator='{separator}'\""
            )
    return None


def _on_the_rule(golds: Sequence[Gold]) -> str | None:
    rule = golds[0].get("match") if golds else None
    others = len(golds) - rules_picked(golds)[rule] if rule else 0
    if not others:
        return None
    return f"task.match={rule} cannot read {plural(others, 'answer')}, so the rule for each one's own kind is used."


def _on_long_golds(golds: Sequence[Gold], command: str) -> str | None:
    long = sum(all(_is_free_form(gold_answer(str(answer))) for answer in gold["answers"]) for gold in golds)
    if not long or long < _NOTICEABLE * len(golds):
        return None
    return (
        f"{long / len(golds):.0%} of the answers are long or free-form, and the metric correct will miss right replies "
        f"that are put in other words. These need a judge, such as: {command} judge=openai"
    )


def _is_free_form(answer: str) -> bool:
    tokens = short_tokens(answer[:1000])
    unspaced = sum(not token.gap for token in tokens[1:])  # about two characters of Chinese make a word
    return len(tokens) - unspaced / 2 > _LONGEST_SHORT_ANSWER


def _on_rubrics(golds: Sequence[Gold], command: str) -> str | None:
    if not any("rubric" in gold for gold in golds):
        return None
    return f"The rubric is not used until there is a judge, such as: {command} judge=openai"
