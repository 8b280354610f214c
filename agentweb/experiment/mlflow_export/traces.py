"""A run's traces. Each is written once, and only its scores change after that."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from mlflow.entities.assessment import FeedbackValue
from mlflow.tracing.constant import TraceTagKey

from agentweb.core.data import digest
from agentweb.core.metrics import reason_of
from agentweb.core.samples import Gold
from agentweb.core.trace import Episode
from agentweb.experiment.mlflow_export import marks
from agentweb.experiment.mlflow_export.new_trace import Assessed, as_assessed, feedback, new_trace
from agentweb.experiment.mlflow_export.store import Store
from agentweb.experiment.mlflow_export.writer import BATCH, TraceWriter
from agentweb.experiment.results.watch import Scores
from agentweb.models.spend import stored_prices
from agentweb.storage.sweep import StoredCell

T = TypeVar("T")
_KEY_CHARS = 16


def trace_prefix(run_id: str) -> str:
    """An episode's key follows it in a trace's id."""
    return f"tr-{digest(run_id)}"


def key_of(trace: Any) -> str:
    return str(trace.trace_id[-_KEY_CHARS:])


@dataclass(slots=True)
class _Written:
    scores: Assessed
    has_spans: bool
    """False if a kill came between the trace and its spans."""


class RunTraces:
    def __init__(self, store: Store, writer: TraceWriter, cell: StoredCell, run_id: str, *, is_new: bool) -> None:
        self._store, self._writer, self._run_id = store, writer, run_id
        self._cell, self._prices = cell, stored_prices(cell.prices)
        self._prefix = trace_prefix(run_id)
        self._written: dict[str, _Written] = {}
        for trace in () if is_new else store.traces_of(run_id):
            if trace.trace_id.startswith(self._prefix):  # a user's code may log traces of its own to the run
                has_spans = TraceTagKey.SPANS_LOCATION in trace.tags
                self._written[key_of(trace)] = _Written(marks.own_scores(trace), has_spans)

    def lacks(self, key: str) -> bool:
        return key not in self._written or not self._written[key].has_spans

    def add(self, episode: Episode, gold: Gold, scores: Scores) -> None:
        trace = new_trace(self._prefix + episode.key, self._run_id, self._cell, self._prices, episode, gold, scores)
        if episode.key in self._written:
            self._written[episode.key].has_spans = True
            self._writer.add_spans(trace)
        else:
            self._written[episode.key] = _Written(trace.scores, has_spans=True)
            self._writer.add(trace)

    def set_scores(self, scores: Mapping[str, Scores]) -> None:
        """`scores` has every episode of the cell. Any other trace goes, unless a person has marked it."""
        for key in self._written.keys() - scores.keys():
            if not marks.is_marked(self._store.trace(self._prefix + key)):
                self._store.client.delete_traces(self._store.experiment, trace_ids=[self._prefix + key])
                del self._written[key]
        wanted = ((key, as_assessed(scores.get(key, {}))) for key in self._written)
        changed = ((key, new) for key, new in wanted if _told(new) != _told(self._values(key)))
        for batch in _batches(changed, BATCH * 4):
            with self._store.batch() as within:
                for key, new in batch:
                    _rescore(within, self._prefix + key, self._written[key].scores, new)

    def take_over(self, run_id: str) -> None:
        """Clear away the traces of another run of this stack. What a person added to them moves here."""
        cleared = []
        for trace in self._store.traces_of(run_id):
            if marks.is_marked(trace):
                if key_of(trace) not in self._written:
                    continue
                onto = self._store.trace(self._prefix + key_of(trace))
                with self._store.batch() as within:
                    marks.carry_trace_marks(within, trace, onto)
            cleared.append(trace.trace_id)
        for batch in _batches(cleared, BATCH):
            self._store.client.delete_traces(self._store.experiment, trace_ids=batch)

    def _values(self, key: str) -> Scores:
        return {name: value for name, (_, value) in self._written[key].scores.items()}


def _told(scores: Scores) -> dict[str, tuple[float, str | None]]:
    return {name: (value, reason_of(value)) for name, value in scores.items()}


def _rescore(within: Any, trace_id: str, written: Assessed, wanted: Scores) -> None:
    """A changed score keeps its id, so that a person's override of it stays one."""
    for name in written.keys() - wanted.keys():
        within.delete_assessment(trace_id, written.pop(name)[0])
    for name, value in wanted.items():
        if name not in written:
            written[name] = within.create_assessment(feedback(trace_id, name, value)).assessment_id, value
        elif (written[name][1], reason_of(written[name][1])) != (value, reason_of(value)):
            changes = {"feedback": FeedbackValue(float(value)), "rationale": reason_of(value) or ""}
            within.update_assessment(trace_id, written[name][0], **changes)
            written[name] = written[name][0], value


def _batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    return iter(lambda: list(itertools.islice(remaining, size)), [])
