"""An episode as a trace that has yet to be written. It is plain data, since MLflow's own objects are slow to build."""

import json
import time
from dataclasses import dataclass
from typing import Any

from mlflow.entities import AssessmentSource, Feedback, Span, TraceInfo, TraceLocation, TraceState
from mlflow.tracing.constant import TraceMetadataKey, TraceTagKey

from agentweb.core.data import Json, digest
from agentweb.core.metrics import Score, reason_of
from agentweb.core.samples import Gold
from agentweb.core.text import encodable
from agentweb.core.trace import Episode
from agentweb.experiment.mlflow_export import marks
from agentweb.experiment.mlflow_export.spans import spans_of, usage_of
from agentweb.experiment.results.watch import Scores
from agentweb.models.spend import Prices
from agentweb.storage.sweep import StoredCell

Assessed = dict[str, tuple[str, float]]
"""By a score's name, the id and the value of its assessment."""
_PREVIEW_CHARS = 1000


@dataclass(slots=True)
class NewTrace:
    id: str
    run_id: str
    name: str
    start_ms: int
    duration_ms: int
    state: str
    request: str
    response: str
    tags: dict[str, str]
    usage: dict[str, int]
    scores: Assessed
    scored_at_ms: int
    spans: list[Json]

    @property
    def metadata(self) -> dict[str, str]:
        return {TraceMetadataKey.SOURCE_RUN: self.run_id, "mlflow.trace_schema.version": "3"}

    def mlflow_info(self, experiment: str) -> Any:
        usage = {TraceMetadataKey.TOKEN_USAGE: json.dumps(self.usage)} if self.usage else {}
        assessments = []
        for name, (assessment_id, value) in self.scores.items():
            assessment = feedback(self.id, name, value)
            assessment.assessment_id = assessment_id
            assessment.create_time_ms = assessment.last_update_time_ms = self.scored_at_ms
            assessments.append(assessment)
        return TraceInfo(
            trace_id=self.id,
            trace_location=TraceLocation.from_experiment_id(experiment),
            request_time=self.start_ms,
            execution_duration=self.duration_ms,
            state=TraceState(self.state),
            request_preview=self.request,
            response_preview=self.response,
            trace_metadata=self.metadata | usage,
            tags=self.tags | {TraceTagKey.TRACE_NAME: self.name},
            assessments=assessments,
        )

    def mlflow_spans(self) -> list[Any]:
        return [Span.from_dict(span) for span in self.spans]


def new_trace(
    trace_id: str, run_id: str, cell: StoredCell, prices: Prices, episode: Episode, gold: Gold, scores: Scores
) -> NewTrace:
    about = {"sample_id": episode.sample_id[:250], "trial": str(episode.trial), "outcome": episode.outcome}
    asked = episode.conversation[0]["content"] if episode.conversation else episode.input.get("question")
    stem, numbered = f"a-{digest(trace_id)}", enumerate(as_assessed(scores).items())
    return NewTrace(
        id=trace_id,
        run_id=run_id,
        name=cell.name[:250],
        start_ms=int(episode.started_at * 1000),
        duration_ms=int(episode.duration_s * 1000),
        state="ERROR" if episode.error else "OK",
        request=_preview(str(asked or json.dumps(episode.input))),
        response=_preview(episode.answer or episode.error or ""),
        tags=cell.labels | about,
        usage=usage_of(episode.of_kind("model")),
        scores={name: (f"{stem}{number:016x}", value) for number, (name, value) in numbered},
        scored_at_ms=int(time.time() * 1000),
        spans=list(spans_of(trace_id, episode, gold, prices)),
    )


def as_assessed(scores: Scores) -> Scores:
    """MLflow refuses a dot in an assessment's name."""
    return {
        name.replace(".", "_"): Score(round(value, 6), _preview(reason_of(value) or ""))
        for name, value in scores.items()
    }


def feedback(trace_id: str, name: str, value: float) -> Any:
    source = AssessmentSource(*marks.SCORE_SOURCE)
    return Feedback(name=name, value=float(value), rationale=reason_of(value), source=source, trace_id=trace_id)


def _preview(text: str) -> str:
    return encodable(text[:_PREVIEW_CHARS]).replace("\0", "\ufffd")  # PostgreSQL cannot hold a NUL
