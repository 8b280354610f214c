"""`episodes.parquet`: a row for each episode that was tried."""

import json
from collections.abc import Sequence

import numpy as np
import pandas as pd

from agentweb.analysis.scored import FACTS, RATIOS, ScoredCell
from agentweb.core.data import Json
from agentweb.core.text import encodable


def episode_table(cells: Sequence[ScoredCell]) -> pd.DataFrame:
    """`cell` is each row's position among the summary's cells."""
    tables = [_cell_table(number, cell) for number, cell in enumerate(cells)]
    table = pd.concat([one for one in tables if len(one)] or tables[:1], ignore_index=True)
    if table["votes"].isna().all():
        del table["votes"]
    ratios = {name: table[a] / table[b].where(table[b] > 0) for name, (a, b) in RATIOS.items() if b in table}
    return table.assign(**ratios)


def _cell_table(number: int, cell: ScoredCell) -> pd.DataFrame:
    rows = cell.rows
    tried = np.flatnonzero([outcome is not None for outcome in rows.facts["outcome"]])
    columns: Json = {"cell": number, "cell_name": cell.name, **cell.labels}
    columns |= {key: value if isinstance(value, str) else json.dumps(value) for key, value in cell.settings.items()}
    for fact in FACTS:
        values = [_storable(rows.facts[fact][place]) for place in tried]
        columns[fact] = pd.array(values, dtype="int64" if fact == "trial" else "str")
    for name in sorted(rows.figures, key=lambda name: name not in rows.scores):
        figures = rows.figures[name][tried]
        columns[name] = figures if name in rows.fractional or np.isnan(figures).any() else figures.astype(int)
    return pd.DataFrame(columns, index=range(len(tried)), copy=False)


def _storable(value: object) -> object:
    return encodable(value) if isinstance(value, str) else value
