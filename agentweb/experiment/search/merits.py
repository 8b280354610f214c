"""What a search sees of the cells that it has run."""

from collections.abc import Sequence

import numpy as np

from agentweb.analysis.merits import Merits
from agentweb.analysis.scale import Scale
from agentweb.analysis.scored import ScoredCell
from agentweb.core.errors import UserError
from agentweb.core.metrics import unsure_column


def main_metric(cells: Sequence[ScoredCell]) -> str | None:
    """None while no episode has a score."""
    names = {name for cell in cells for name in cell.rows.figures}
    metric = next((name for name in cells[0].main_metric if name in names), None)
    scoring_failed = any(any(cell.rows.facts["score_error"]) for cell in cells)
    if metric is None and names and not scoring_failed:
        raise UserError(f"A search needs a main metric, and task={cells[0].labels['task']} has none: add a judge.")
    return metric


def merits_of(cells: Sequence[ScoredCell], trials: int) -> Merits | None:
    """The cells may have been stopped after different numbers of samples."""
    metric = main_metric(cells)
    if metric is None:
        return None
    shape = len(cells), max(cell.rows.planned for cell in cells) // trials, trials
    scores, planned = np.full(shape, np.nan), np.zeros(shape)
    finished, unsure = np.zeros(shape, bool), np.zeros(shape, bool)
    for row, cell in enumerate(cells):
        count = cell.rows.planned // trials
        without_error = np.array([error is None for error in cell.rows.facts["score_error"]])
        scores[row, :count] = cell.rows.column(metric).reshape(count, trials)
        finished[row, :count] = (cell.rows.ended & without_error).reshape(count, trials)
        unsure[row, :count] = (cell.rows.column(unsure_column(metric)) == 1).reshape(count, trials)
        planned[row, :count] = 1
    scored = (~np.isnan(scores)).sum(axis=2).astype(float)
    applies = scored.any(axis=0) | ~finished.any(axis=(0, 2))
    totals, due = np.nansum(scores, axis=2), planned.sum(axis=2)
    scale = Scale.of(metric, cells[0].metric(metric), scores)
    merits = Merits.of(totals[:, applies], scored[:, applies], due[:, applies], scale, searched=True)
    sure_totals = np.nansum(np.where(unsure, scale.sign * scale.merits[0], scores), axis=2)
    return merits.with_unsure(sure_totals[:, applies], totals[:, applies], due[:, applies])
