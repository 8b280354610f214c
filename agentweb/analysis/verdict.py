"""The answer, in sentences: which stack, at what cost, and how sure."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from agentweb.analysis import stats
from agentweb.analysis.axes import effects
from agentweb.analysis.groups import Group
from agentweb.core.data import Json
from agentweb.core.text import plural

FEW_SAMPLES = 30
_LISTED = 4


def verdict(cells: Sequence[Json], groups: Sequence[Group]) -> Json:
    """`best` and the others are positions among the cells. Each group of comparable cells has a verdict of its own."""
    verdicts = [_group_verdict(group) for group in groups]
    texts = [f"{one['task']}: {one['text']}" if len(groups) > 1 else one["text"] for one in verdicts]
    if empty := [cell["name"] for cell in cells if not cell["scored"]]:
        texts.append(f"No episode was scored for {_listed(empty)}, so nothing can be said of {_them(empty)}.")
    if tasks := list(dict.fromkeys(cell["task"] for cell in cells if cell["scored"] and not cell["main_metric"])):
        texts.append(f"There is no main metric to rank by for {_listed(tasks)}: that needs gold answers or a judge.")
    return {"text": "\n".join(texts), "best": sorted(p for one in verdicts for p in one["best"]), "groups": verdicts}


def _group_verdict(group: Group) -> Json:
    cheapest, cost = _cheapest(group)
    fastest = _least(group, lambda metrics: metrics.get("convergence_time_s"))
    axis, axis_text = _main_axis(group)
    needed, rivals = _rivals(group)
    sentences = [_leader(group), *rivals]
    spends = any(group.cells[row]["model_calls"] != 0 for row in group.best)
    if len(group.best) > 1 and cheapest is not None and spends:
        sentences.append(f"Of these the cheapest is {_name(group, cheapest)} ({cost}).")
    if len(group.best) > 1 and fastest is not None:
        seconds = group.cells[fastest]["metrics"]["convergence_time_s"]
        sentences.append(f"The fastest is {_name(group, fastest)} ({seconds:,.2f} s an episode).")
    if missing := sum(cell["missing"] + cell["missing_scores"] for cell in group.cells):
        sentences.append(f"This leaves out {missing:,} episodes or scores that are missing.")
    return {
        "task": group.task,
        "metric": group.metric,
        "cells": group.positions,
        "leader": group.positions[group.ranking[0]],
        "best": sorted(group.positions[row] for row in group.best),
        "cheapest": None if cheapest is None else group.positions[cheapest],
        "fastest": None if fastest is None else group.positions[fastest],
        "main_axis": axis,
        "samples": len(group.samples),
        "samples_needed": needed,
        "text": " ".join([*sentences, *filter(None, [axis_text])]),
    }


def _leader(group: Group) -> str:
    row = group.ranking[0]
    scores = group.scores[row][~np.isnan(group.scores[row])]
    bounds = stats.mean_interval(group.scores[row], group.sites)
    interval = f"95% interval {bounds[0]:,.3f} to {bounds[1]:,.3f}, " if bounds else ""
    figure = f"{group.metric} {scores.mean():,.3f} ({interval}{plural(len(scores), 'sample')})"
    if len(group.cells) == 1:
        return f"{_name(group, row)} scores {figure}. There is no other stack to compare it with."
    if len(group.best) == 1:
        return f"The best stack is {_name(group, row)}, with {figure}."
    return f"The data cannot name one best stack. {_name(group, row)} leads, with {figure}."


def _rivals(group: Group) -> tuple[int | None, list[str]]:
    """The samples that it would take to tell the best apart, and what to say of them."""
    others, count = len(group.cells) - 1, len(group.samples)
    tied = [row for row in group.best if row != group.ranking[0]]
    if not others:
        return None, []
    if not tied:
        return None, [f"It beats {'the other' if others == 1 else f'all {others} others'} at the 5% level."]
    names = [_name(group, row) for row in tied]
    beats = f"beats {others - len(tied)} of the {others} others, but " * (others > len(tied))
    sentences = [f"It {beats}cannot be told apart from {_listed(names)}."]
    if count < FEW_SAMPLES:
        sentences.append(f"{count} sample{'s are' if count > 1 else ' is'} too few to rank stacks.")
    pairs = [group.against_leader[row][0] for row in tied if row in group.against_leader]
    if len(pairs) == len(tied) and all(pair.within(stats.MARGIN) for pair in pairs):
        return None, [*sentences, f"They are equivalent to within {stats.MARGIN}, so choose by cost."]
    if count > 1 and pairs and not any(pair.mean or pair.error for pair in pairs):
        needed = max(count, round(3 / stats.MARGIN)) + 1
        return needed, [*sentences, f"They scored alike on every sample; {needed} such would show them equivalent."]
    # The rival that is hardest to tell apart decides. One that has trailed by the same amount on every sample borrows
    # the widest spread of the others, or else that of two unrelated coin flips.
    spreads = [(pair.error or 0) * math.sqrt(pair.n) for pair in pairs]
    assumed = max(spreads, default=0) or math.sqrt(0.5)
    cases = [
        (spread or assumed, max(stats.MARGIN, abs(pair.mean)))
        for pair, spread in zip(pairs, spreads, strict=True)
        if spread or (pair.mean and pair.n > 1)
    ]
    spread, gap = max(cases or [(assumed, stats.MARGIN)], key=lambda case: case[0] / case[1])
    needed = max(count + 1, FEW_SAMPLES, stats.samples_needed(spread, gap, others))
    needed = math.ceil(needed / (step := 10 ** max(0, len(str(needed)) - 2))) * step
    return needed, [*sentences, f"About {needed:,} samples would show a difference of {gap:,.3f}."]


def _cheapest(group: Group) -> tuple[int | None, str]:
    """By money if every one's price is known, and else by tokens."""

    def tokens(metrics: Json) -> float | None:
        return metrics["input_tokens"] + metrics["output_tokens"] if "input_tokens" in metrics else None

    metrics = [group.cells[row]["metrics"] for row in group.best]
    if all("cost_usd" in one for one in metrics) and (row := _least(group, lambda one: one["cost_usd"])) is not None:
        return row, f"${1000 * group.cells[row]['metrics']['cost_usd']:,.2f} for 1,000 episodes"
    if (row := _least(group, tokens)) is None:
        return None, ""
    unknown = "prices are" if None not in map(tokens, metrics) else "prices and some stacks' tokens are"
    return row, f"{tokens(group.cells[row]['metrics']):,.0f} tokens an episode; {unknown} not known"


def _least(group: Group, measure: Callable[[Json], float | None]) -> int | None:
    known = {row: value for row in group.best if (value := measure(group.cells[row]["metrics"])) is not None}
    return min(known, key=known.__getitem__, default=None)


def _main_axis(group: Group) -> tuple[str | None, str]:
    found = effects(group)
    single = [effect for effect in found if effect.p is not None]
    clear = [effect for effect in single if effect.p is not None and effect.p < stats.ALPHA]
    if len(single) < 2:
        return (clear[0].name if clear else None), ""
    if not clear:
        return None, "No axis has a clear effect by itself."
    text = f"The choice of {clear[0].name} matters most: {clear[0].share:.0%} of the variance between stacks."
    if found[0] is not clear[0]:
        text = (
            f"The choice of {clear[0].name} has the largest clear effect, {clear[0].share:.0%} of the variance between "
            f"stacks, but {found[0].name} holds more: {found[0].share:.0%}."
        )
    return clear[0].name, text


def _name(group: Group, row: int) -> str:
    return str(group.cells[row]["name"])


def _them(names: Sequence[str]) -> str:
    return "it" if len(names) == 1 else "them"


def _listed(names: Sequence[str]) -> str:
    shown = list(names) if len(names) <= _LISTED + 1 else [*names[:_LISTED], f"{len(names) - _LISTED} more"]
    return shown[0] if len(shown) == 1 else f"{', '.join(shown[:-1])} and {shown[-1]}"
