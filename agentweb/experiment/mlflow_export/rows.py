"""Traces as rows of MLflow's SQLite file. Inserting them takes a tenth of the CPU that MLflow's own calls take.

The tables are MLflow's, and may change. So MLflow writes each run's first trace itself, and the others are inserted
only if its rows are just those that would have been inserted.
"""

import json
import sqlite3
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from agentweb.core.data import Json
from agentweb.core.metrics import reason_of
from agentweb.experiment.mlflow_export import marks
from agentweb.experiment.mlflow_export.new_trace import NewTrace
from agentweb.experiment.mlflow_export.spans import COST, MODEL, TYPE, as_json

Rows = dict[str, list[Json]]
"""By table."""
_BUSY_TIMEOUT_S = 60
_CHILD_TABLES = """
    SELECT tables.name, keys."from" FROM sqlite_master AS tables, pragma_foreign_key_list(tables.name) AS keys
    WHERE keys."table" IN ('trace_info', 'spans') AND keys."to" IN ('request_id', 'trace_id')
"""


class TraceTables:
    def __init__(self, database: Path, experiment: str, artifact_location: str) -> None:
        self._database, self._experiment, self._artifacts = database, int(experiment), artifact_location

    def insert(self, traces: Sequence[NewTrace]) -> None:
        """All of them, or none."""
        with closing(sqlite3.connect(self._database, timeout=_BUSY_TIMEOUT_S)) as database, database:
            for table, rows in self.rows_of(traces).items():
                statement = f"INSERT INTO {table} ({', '.join(rows[0])}) VALUES ({', '.join('?' * len(rows[0]))})"
                database.executemany(statement, [tuple(row.values()) for row in rows])

    def holds_as_expected(self, trace: NewTrace) -> bool:
        return _comparable(self._stored_rows(trace.id)) == _comparable(self.rows_of([trace]))

    def rows_of(self, traces: Iterable[NewTrace]) -> Rows:
        rows: Rows = defaultdict(list)
        for trace in traces:
            spans = [self._span(span) for span in trace.spans]
            places = {
                "mlflow.artifactLocation": f"{self._artifacts}/traces/{trace.id}/artifacts",
                "mlflow.trace.spansLocation": "TRACKING_STORE",
            }
            rows["trace_info"].append(self._info(trace, spans))
            rows["trace_tags"] += _pairs(trace, trace.tags | places)
            rows["trace_request_metadata"] += _pairs(trace, trace.metadata | {"mlflow.trace.infoFinalized": "true"})
            rows["spans"] += spans
            for name in trace.scores:
                rows["assessments"].append(self._assessment(trace, name))
        return rows

    def _info(self, trace: NewTrace, spans: Sequence[Json]) -> Json:
        costs = [span["total_cost"] for span in spans if span["total_cost"] is not None]
        return {
            "request_id": trace.id,
            "experiment_id": self._experiment,
            "trace_name": trace.name,
            "timestamp_ms": trace.start_ms,
            "execution_time_ms": trace.duration_ms,
            "status": trace.state,
            "request_preview": trace.request,
            "response_preview": trace.response,
            "db_payload_generation": 1,
            **{count: trace.usage.get(count) for count in ("input_tokens", "output_tokens", "total_tokens")},
            **dict.fromkeys(("input_cost", "output_cost"), 0.0 if costs else None),
            "total_cost": sum(costs) if costs else None,
        }

    def _span(self, span: Json) -> Json:
        attributes, parent = span["attributes"], span["parent_span_id"]
        content = {
            "trace_id": _base64(span["trace_id"].removeprefix("tr-")),
            "span_id": _base64(span["span_id"]),
            "parent_span_id": parent and _base64(parent),
            "name": span["name"],
            "kind": "SPAN_KIND_INTERNAL",
            "start_time_unix_nano": span["start_time_unix_nano"],
            "end_time_unix_nano": span["end_time_unix_nano"],
            "events": [],
            "status": {"code": f"STATUS_CODE_{span['status']['code']}", "message": span["status"]["message"]},
            "attributes": attributes,
            "links": [],
        }
        return {
            "trace_id": span["trace_id"],
            "experiment_id": self._experiment,
            "span_id": span["span_id"],
            "parent_span_id": parent,
            "name": span["name"],
            "type": attributes[TYPE].strip('"'),
            "status": span["status"]["code"],
            "start_time_unix_nano": span["start_time_unix_nano"],
            "end_time_unix_nano": span["end_time_unix_nano"],
            "content": as_json(content),
            "total_cost": json.loads(attributes[COST])["total_cost"] if COST in attributes else None,
            "model_name": json.loads(attributes[MODEL]) if MODEL in attributes else None,
        }

    def _assessment(self, trace: NewTrace, name: str) -> Json:
        assessment_id, value = trace.scores[name]
        return {
            "assessment_id": assessment_id,
            "trace_id": trace.id,
            "experiment_id": self._experiment,
            "trace_timestamp_ms": trace.start_ms,
            "name": name,
            "assessment_type": "feedback",
            "value": repr(value),
            "aggregate_value": float(value),
            "rationale": reason_of(value),
            "is_numeric_value": 1,
            "valid": 1,
            "created_timestamp": trace.scored_at_ms,
            "last_updated_timestamp": trace.scored_at_ms,
            "source_type": marks.SCORE_SOURCE[0],
            "source_id": marks.SCORE_SOURCE[1],
        }

    def _stored_rows(self, trace_id: str) -> Rows:
        """From every table that points at a trace, known here or not, and without the columns that SQLite derives."""
        stored: Rows = {}
        with closing(sqlite3.connect(self._database, timeout=_BUSY_TIMEOUT_S)) as database:
            for table, key in [("trace_info", "request_id"), *database.execute(_CHILD_TABLES)]:
                columns = [name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", (table,))]
                quoted = ", ".join(f'"{column}"' for column in columns)
                found = database.execute(f'SELECT {quoted} FROM "{table}" WHERE "{key}" = ?', (trace_id,))
                stored[table] = [dict(zip(columns, values, strict=True)) for values in found]
        return stored


def _pairs(trace: NewTrace, values: dict[str, str]) -> list[Json]:
    return [{"request_id": trace.id, "key": key, "value": value} for key, value in values.items()]


def _base64(hexadecimal: str) -> str:
    return b64encode(bytes.fromhex(hexadecimal)).decode()


def _comparable(rows: Rows) -> set[tuple[str, frozenset[tuple[str, object]]]]:
    return {(table, frozenset(_filled_cells(row))) for table in rows for row in rows[table]}


def _filled_cells(row: Json) -> Iterator[tuple[str, object]]:
    """Without the last digits of a sum, which depend on its order."""
    for column, value in row.items():
        if value is not None:
            yield column, round(value, 12) if isinstance(value, float) else value
