"""What a reader of the results should know of how they were scored."""

from collections.abc import Sequence

import numpy as np

from agentweb.analysis.scored import ScoredCell
from agentweb.core.text import plural
from agentweb.scoring.declared import has_direction, no_direction


def scoring_notes(cells: Sequence[ScoredCell]) -> list[str]:
    notes = list(dict.fromkeys(note for cell in cells for note in cell.notes))
    unranked = (name for cell in cells for name in cell.main_metric if not has_direction(name, cell.declared))
    notes += map(no_direction, dict.fromkeys(unranked))
    return notes + list(dict.fromkeys(_on_doing_nothing(cell) for cell in cells if "idle_reward" in cell.rows.scores))


def _on_doing_nothing(cell: ScoredCell) -> str:
    by_sample = cell.rows.column("idle_reward").reshape(len(cell.columns), -1)
    scored = int((~np.isnan(by_sample)).any(axis=1).sum())
    rewarded = int((by_sample == 1).any(axis=1).sum())
    return (
        f"An agent that does nothing would score {rewarded / scored:.2f} on task={cell.labels['task']} "
        f"({rewarded:,} of {plural(scored, 'sample')})."
    )
