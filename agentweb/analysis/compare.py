"""`agentweb compare`: is B worse than A?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from agentweb.analysis import stats
from agentweb.analysis.results import Results
from agentweb.analysis.scored import lower_is_better
from agentweb.core.data import Json, digest
from agentweb.core.errors import UserError, suggest
from agentweb.core.interfaces import AXES

PASSED, REGRESSED, UNDECIDED = 0, 1, 3


@dataclass(frozen=True)
class Side:
    results: Results
    positions: list[int]

    @classmethod
    def of(cls, results: Results, cell: str | None) -> "Side":
        """A whole sweep, or its cell with this name, id or position, or with these comma-separated labels."""
        cells = results.summary["cells"]
        if not cell:
            return cls(results, list(range(len(cells))))
        words = {word.strip() for word in cell.split(",")}
        found = [n for n, one in enumerate(cells) if cell in (one["name"], one["id"], str(n))]
        found = found or [n for n, one in enumerate(cells) if words <= _labels(one)]
        if len(found) != 1:
            names = [cells[n]["name"] for n in found] or [one["name"] for one in cells]
            raise UserError(
                f"{cell!r} names {len(found)} cells of {results.path.name}. Choose from: {'; '.join(names)}."
            )
        return cls(results, found)

    def cell(self, position: int) -> Json:
        return dict(self.results.summary["cells"][position])

    def scores(self, position: int, metric: str) -> pd.Series:
        episodes = self.results.episodes
        return episodes[episodes["cell"] == position].groupby("sample")[metric].mean()


def compare_sides(a: Side, b: Side, metric: str | None, margin: float, *, strict: bool) -> tuple[int, list[str]]:
    """The exit status, and a line for each pair of cells. With `strict`, B must be shown to be no worse."""
    pairs, unmatched = _pairs(a, b)
    found = [_difference(a, b, *pair, metric, margin) for pair in pairs]
    adjusted = stats.holm([shifted.p if shifted else 1.0 for _, _, shifted in found])
    lines, statuses = [], []
    for (first, second), (name, difference, shifted), p in zip(pairs, found, adjusted, strict=True):
        one, other = a.cell(first), b.cell(second)
        title = one["name"] if one["name"] == other["name"] else f"{other['name']} against {one['name']}"
        missing = sum(cell["missing"] + cell["missing_scores"] for cell in (one, other))
        if shifted and shifted.mean < 0 and p < stats.ALPHA:
            status, finding = REGRESSED, "WORSE"
        elif missing or not shifted:
            status, finding = UNDECIDED, f"UNDECIDED: {missing:,} episodes or scores are missing"
        elif shifted.mean > 0 and p < stats.ALPHA:
            status, finding = PASSED, f"no worse, to within {margin:g}" if margin else "better"
        elif strict:
            status, finding = UNDECIDED, "UNDECIDED: not shown to be no worse"
        else:
            status, finding = PASSED, "not shown to differ"
        lines.append(f"{title}: {finding}. {_figures(name, difference, p)}".strip())
        statuses.append(status)
    lines += [f"{name}: UNDECIDED: it is in the first sweep only." for name in unmatched]
    return (REGRESSED if REGRESSED in statuses else UNDECIDED if unmatched else max(statuses)), lines


def _pairs(a: Side, b: Side) -> tuple[list[tuple[int, int]], list[str]]:
    if len(a.positions) == 1 or len(b.positions) == 1:
        return [(first, second) for first in a.positions for second in b.positions], []
    # By what tells cells apart within a sweep, so that two sweeps may differ throughout in, say, the model.
    axes = [axis for axis in AXES if any(len({side.cell(p)[axis] for p in side.positions}) > 1 for side in (a, b))]

    def key(cell: Json) -> str:
        return digest([cell[axis] for axis in axes], cell["settings"])

    theirs = {key(b.cell(position)): position for position in b.positions}
    pairs = [(position, theirs[key(a.cell(position))]) for position in a.positions if key(a.cell(position)) in theirs]
    if not pairs:
        raise UserError("The two sweeps have no cell in common. Name one of each: SWEEP:CELL.")
    return pairs, [a.cell(position)["name"] for position in a.positions if key(a.cell(position)) not in theirs]


def _difference(
    a: Side, b: Side, first: int, second: int, metric: str | None, margin: float
) -> tuple[str, stats.Difference | None, stats.Difference | None]:
    """The metric; B minus A; and B's advantage once it is granted the margin."""
    cells = a.cell(first), b.cell(second)
    if not all(cell["scored"] for cell in cells):
        return "", None, None
    if not (name := metric or cells[0]["main_metric"]):
        raise UserError(f"{cells[0]['name']} has no main metric. Choose one with --metric.")
    for cell in cells:
        if name not in cell["metrics"]:
            raise UserError(f"{cell['name']} has no {name}. {suggest(name, cell['metrics'])}")
    both = pd.concat([a.scores(first, name), b.scores(second, name)], axis=1, join="inner").dropna()
    if both.empty:
        raise UserError(f"{cells[0]['name']} and {cells[1]['name']} have no sample in common.")
    old, new = np.asarray(both, dtype=float).T
    sides = (old, new) if lower_is_better(name) else (new, old)
    return name, stats.paired(new, old), stats.granted(*sides, margin, in_units=name.endswith(("_s", "_usd")))


def _figures(metric: str, difference: stats.Difference | None, p: float) -> str:
    if difference is None:
        return ""
    interval = f"95% interval {bounds[0]:+,.3f} to {bounds[1]:+,.3f}, " if (bounds := difference.interval()) else ""
    return f"{metric} {difference.mean:+,.3f} ({interval}p = {p:.2g}, n = {difference.n:,})."


def _labels(cell: Json) -> set[str]:
    pairs = {axis: cell[axis] for axis in AXES} | cell["settings"]
    return {*(cell[axis] for axis in AXES), *(f"{key}={value}" for key, value in pairs.items())}
