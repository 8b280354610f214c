"""The part of a text that gives its answer, where it has working too."""

import re
from dataclasses import dataclass
from functools import cached_property

from agentweb.core.answers import json_values, without_thinking
from agentweb.scoring.matching.stance import Question
from agentweb.scoring.matching.tokens import Tokens, tokens_of

_LONGEST_READ = 10_000
"""Of a longer reply, this many characters are read at each end."""
_BOX = re.compile(r"\\(?:boxed|fbox) ?\{")
_TAGGED = re.compile(r"<(answer|final_answer|solution)>((?:(?!<\1>).)*?)</\1>", re.S | re.I)
_LAST_LINE = re.compile(r"(?:####|^A:)[ \t]*(\S.*)\Z", re.M)
_ANSWER = "answer|antwort|réponse|respuesta|risposta|resposta|ответ"
_LABEL = re.compile(
    rf"""
      \b(?:{_ANSWER})(?:[ ]finale?)?[*_ ]*[:：]
    | (?:答案|答え|정답)[*_ ]*[:：是为は은]
    | ^[#* ]*final[ ]answer[* ]*$
    | \b(?:the|my)[ ](?:final[ ]|correct[ ]|right[ ]|best[ ])?(?:answer|option|choice)[ ](?:is|would[ ]be)\b:?
    | \b(?:no,?[ ]wait|wait,?[ ]no|actually,?[ ]wait|wait,?[ ]actually|scratch[ ]that|on[ ]second[ ]thoughts?
        |correction(?=:)|(?:sorry|oops),[ ]i[ ]meant?)\b
    """,
    re.I | re.M | re.X,
)
_EXPLANATION = re.compile(r"\n\s*\n|\n[*_ ]*(?:explanation|reason\w*|note|sources?)\b", re.I)


@dataclass(frozen=True)
class Reply:
    """What a reply marks as its answer, or else all of it less its reasoning."""

    text: str
    marked: bool

    @classmethod
    def of(cls, whole: str, question: Question) -> "Reply":
        text = without_thinking(whole).strip()
        if len(text) > 2 * _LONGEST_READ:
            text = f"{text[:_LONGEST_READ]}\n{text[-_LONGEST_READ:]}"
        marked = _in_markup(text) or _in_json(text) or _after_label(text)
        return cls(marked or _without_other_rows(text, question), bool(marked))

    @cached_property
    def tokens(self) -> Tokens:
        return tokens_of(self.text)


def gold_answer(gold: str) -> str:
    """A gold without its working. A label counts only on the last of several lines or at the start of one."""
    *working, last = gold.strip().splitlines() or [""]
    is_labelled = working or _LABEL.match(last)
    return _in_markup(gold.strip()) or (_after_label(last) if is_labelled else "") or gold


def _without_other_rows(text: str, question: Question) -> str:
    """A table sets out the candidates. The answer is in the row that the question names, or in the words after it."""
    lines = text.splitlines()
    rows = [number for number, line in enumerate(lines) if line.lstrip().startswith("|")]
    if len(rows) < 4:
        return text
    first_cells = {number: tokens_of(lines[number].strip().split("|")[1]) for number in rows[2:]}
    named = [number for number, cell in first_cells.items() if cell and all(one.text in question.words for one in cell)]
    after = lines[rows[-1] + 1 :]
    if len(named) == 1:
        return "\n".join([lines[named[0]], *after])
    concludes = any(token.is_content and token.text in question.words for token in tokens_of("\n".join(after)))
    return "\n".join(after).strip() if concludes else text


def _in_markup(text: str) -> str:
    tagged = _TAGGED.findall(text)
    if tagged:
        text = tagged[-1][1].strip()
    last_line = _LAST_LINE.search(text)
    return _boxed(text) or (last_line[1] if last_line else "") or (text if tagged else "")


def _boxed(text: str) -> str:
    starts = [box.end() for box in _BOX.finditer(text)]
    if not starts:
        return ""
    depth = 1
    for position in range(starts[-1], len(text)):
        depth += {"{": 1, "}": -1}.get(text[position], 0)
        if not depth:
            return text[starts[-1] : position].strip()
    return ""


def _in_json(text: str) -> str:
    objects = (value for value in json_values(text) if isinstance(value, dict)) if 'answer"' in text else ()
    answers = [value[key] for value in objects for key in ("answer", "final_answer") if key in value]
    return str(answers[-1]) if answers else ""


def _after_label(text: str) -> str:
    labels = list(_LABEL.finditer(text))
    if not labels:
        return ""
    rest = text[labels[-1].end() :].lstrip("*_ \t\n:,")
    return _EXPLANATION.split(rest, maxsplit=1)[0].strip()
