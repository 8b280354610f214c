"""Picking a rule by the kind of gold."""

import re
from functools import lru_cache

from agentweb.core.samples import Gold
from agentweb.scoring.matching.choices import TRUTHS
from agentweb.scoring.matching.collections import items_of, pairs_of
from agentweb.scoring.matching.literals import as_words, literals_of
from agentweb.scoring.matching.spelling import tidied
from agentweb.scoring.matching.tokens import short_tokens

_FORMULA = re.compile(r"[=^\\{}@_]|\w ?[+*] ?\w|://|\b[a-z] ?- ?\d|^[\[(][-\d., ]+,[-\d., ]+[\])]$")
_HAS_OPERATORS = re.compile(r"[=^\\{}]|\w ?[+*] ?\w|\b[a-z] ?- ?\d+$")


def rule_for(answer: str, gold: Gold, question: str = "") -> str:
    """The rule that `match` names, if the answer is of a kind that it can read, or else the one for its kind."""
    asked_for = gold.get("match", "auto")
    if asked_for in ("auto", "choice") and gold.get("choices"):
        return "choice"
    tokens = short_tokens(answer)
    can_read = {
        "exact": True,
        "formula": True,
        "text": bool(tokens),
        "contains": bool(tokens),
        "number": any(token.number for token in tokens),
        "date": any(token.date for token in tokens),
        "boolean": bool(tokens) and tokens[0].text in TRUTHS,
    }
    return str(asked_for) if can_read.get(asked_for) else _kind(answer, question[-1000:])


@lru_cache(maxsize=4096)
def _kind(answer: str, question: str) -> str:
    if pairs_of(answer):
        return "mapping"
    literals = literals_of(answer, question)
    in_words = as_words(answer, literals)
    tokens, has_operators = short_tokens(in_words), bool(_HAS_OPERATORS.search(tidied(in_words)))
    if literals and len(tokens) == 1 and not has_operators and not re.fullmatch(r"[a-z]-\d+", answer):
        return literals[0].kind
    content = [token for token in tokens if token.is_content and not token.unit and token.text != "degrees"]
    if len(content) == 1 and content[0].date:
        return "date"
    if len(content) == 1 and content[0].number and not re.search(r"[\\^=]", re.sub(r"10\^", "", tidied(answer))):
        is_a_code = tokens[-1].text == "a" and tokens[-1].capital
        return "text" if is_a_code else "number"
    if len(tokens) == 1 and tokens[0].text in TRUTHS:
        return "boolean"
    is_formula = _FORMULA.search(tidied(in_words)) or re.fullmatch(r"[a-z]-\d+", answer)
    if not tokens or (is_formula and sum(len(token.text) > 3 for token in short_tokens(answer)) < 4):
        return "formula"
    return "list" if items_of(in_words, question) else "text"
