"""For the plan: how answers will be scored, and the first sample as it will be sent."""

import re
from collections.abc import Iterator, Sequence

from agentweb.core.data import digest
from agentweb.core.grading import group_columns
from agentweb.core.samples import Gold
from agentweb.core.text import cut_middle
from agentweb.experiment.planning.cells import Cell
from agentweb.experiment.planning.plan import Plan
from agentweb.scoring import correct
from agentweb.scoring.advice import advice, rules_picked
from agentweb.scoring.gold import graded
from agentweb.scoring.matching import gold_answer

_LONGEST = 600


def scoring_lines(plan: Plan, *, with_sample: bool) -> list[str]:
    """Each is said once, however many cells share a task."""
    lines: dict[tuple[str, ...], None] = {}
    for cell in {digest(cell.configs["task"]): cell for cell in plan.cells}.values():
        golds = graded(cell.examples, cell.parts["task"].grading())
        if with_sample:
            lines[tuple(_first_sample(cell, golds[0]))] = None
        if any(config["_target_"] == correct.TARGET for config in cell.scorers.values()):
            notes = advice(golds, str(plan.settings.name), judged=bool(plan.judge))
            lines[(*(_rules(golds) if with_sample else ()), *(f"Note: {note}" for note in notes))] = None
    return [line for group in lines for line in group]


def _rules(golds: Sequence[Gold]) -> list[str]:
    picked = rules_picked(golds).most_common()
    if not picked:
        return []
    listed = ", ".join(f"{rule} for {count:,}" for rule, count in picked)
    tolerance = f", within {golds[0]['tolerance']}" if "tolerance" in golds[0] else ""
    return [f"Rule of correct (task.match={golds[0].get('match', 'auto')}): {listed}{tolerance}."]


def _first_sample(cell: Cell, gold: Gold) -> Iterator[str]:
    example, task = cell.examples[0], cell.parts["task"]
    brief = task.brief(example.sample)
    fields = [("instructions", brief.instructions)]
    fields += [(f"earlier {message['role']}", message.get("content") or "") for message in brief.history]
    fields.append(("message", brief.message))
    if gold.get("answers"):
        accepted = " or ".join(repr(gold_answer(str(answer))) for answer in gold["answers"])
        fields.append(("right answer", f"{accepted} (as {next(iter(rules_picked([gold])))})"))
    fields.append(("rubric", gold.get("rubric", "")))
    fields.append(("relevant", ", ".join(map(str, gold.get("relevance", ())))))
    fields.append(("other columns", ", ".join(example.columns)))
    fields.append(("grouped by", ", ".join(group_columns(task.grading().get("group_by", ()), cell.examples))))
    yield f"First sample ({example.sample.id}):"
    for name, text in fields:
        for number, line in enumerate(cut_middle(str(text), _LONGEST).splitlines()):
            printable = re.sub(r"[\x00-\x08\x0e-\x1f\x7f-\x9f]", "?", line)  # a file's text must not drive the terminal
            yield f"  {'' if number else name:<17}  {printable}".rstrip()
