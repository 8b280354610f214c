"""The spans in what Langfuse, LangSmith, MLflow and OpenTelemetry export, each with its input and its output."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from agentweb.core.data import Json
from agentweb.files.columns import plain_name
from agentweb.files.messages import decoded

_INPUTS = (
    *("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt", "gcp.vertex.agent.llm_request"),
    *("ai.prompt.messages", "ai.prompt", "mlflow.spanInputs", "langfuse.trace.input", "langfuse.observation.input"),
    *(
        "input.value",
        "traceloop.entity.input",
        "pydantic_ai.all_messages",
        "all_messages_events",
        "events",
        "request_data",
    ),
)
_OUTPUTS = (
    *("gen_ai.output.messages", "llm.output_messages", "gen_ai.completion", "gcp.vertex.agent.llm_response"),
    *("ai.response.text", "mlflow.spanOutputs", "langfuse.trace.output", "langfuse.observation.output"),
    *("output.value", "traceloop.entity.output", "final_result", "response_data", "gen_ai.output"),
)
_KINDS = ("gen_ai.operation.name", "openinference.span.kind", "mlflow.spanType", "traceloop.span.kind")
_NO_USERS_MESSAGE = re.compile(r"tool|retriev|embed|rerank|guard|evaluat|parser", re.I)
_EVENT = re.compile(r"gen_ai\.(system|user|assistant)\.message")
_LISTS = (
    "resourceSpans",
    "resource_spans",
    "batches",
    "scopeSpans",
    "scope_spans",
    "instrumentationLibrarySpans",
    "spans",
)
_OF_LANGFUSE = {"observations", "projectId", "htmlPath", "bookmarked"}
_IN_TABLES = "id input output inputs outputs timestamp sessionId request response trace spans trace_id run_type type"
_BY_PLAIN_NAME = {plain_name(name): name for name in [*_IN_TABLES.split(), "startTime", "expectedOutput", "datasetId"]}
_TRACE_IDS = ("trace_id", "traceId", "traceID", "context.trace_id")


@dataclass(frozen=True)
class Step:
    """A span, a run or an observation."""

    trace: str
    input: Any
    output: Any
    began: Any = None
    is_root: bool = False
    kind: str = ""
    fields: Json = field(default_factory=dict)
    """The whole record, if it stands for its trace."""

    @property
    def may_have_the_users_message(self) -> bool:
        return not _NO_USERS_MESSAGE.search(self.kind)


def steps_in(record: Any, where: str) -> list[Step] | None:
    """None if the record is no trace, and no part of one. `where` stands in for an id that it lacks."""
    if not isinstance(record, dict):
        return None
    record = {_as_exported(name): value for name, value in record.items()}
    if record.keys() & {"expectedOutput", "datasetId"}:
        return None
    if isinstance(record.get("info"), dict) and isinstance(record.get("data"), dict):  # MLflow
        info = record["info"]
        return _spans(record["data"], str(info.get("trace_id") or info.get("request_id") or where))
    if (
        {"request", "response"} <= record.keys()
        and record.keys() & {"trace_id", "request_id"}
        and record.keys() & {"spans", "trace", "request_time"}
    ):  # its search_traces
        name = str(record.get("trace_id") or record["request_id"])
        whole = Step(name, decoded(record["request"]), decoded(record["response"]), is_root=True, fields=record)
        return [whole, *_spans({"spans": decoded(record.get("spans"))}, name)]
    if "run_type" in record and "inputs" in record:
        return list(_runs(record, where))
    if isinstance(record.get("trace"), dict) and "observations" in record:
        return _langfuse(record["trace"] | {"observations": record["observations"]}, where)
    is_langfuses = record.keys() & _OF_LANGFUSE or (
        {"timestamp", "input", "output"} <= record.keys() and "sessionId" in record
    )
    if "input" in record and "type" in record and "startTime" in record and _trace_id(record):
        return [_observation(record, _trace_id(record))]
    if is_langfuses and "input" in record:
        return _langfuse(record, where)
    if _is_a_span(record) or any(
        isinstance(record.get(name), list) and record[name] and _holds_spans(record[name][0]) for name in _LISTS
    ):
        return _spans(record, where, by_their_own_ids=True)
    return None


@lru_cache(maxsize=4096)
def _as_exported(name: str) -> str:
    """A spreadsheet's header may have been typed anew."""
    return _BY_PLAIN_NAME.get(plain_name(name), name)


def _trace_id(record: Json) -> str:
    context = record.get("context")
    holders = [record, context] if isinstance(context, dict) else [record]
    return next((str(holder[name]) for holder in holders for name in _TRACE_IDS if holder.get(name)), "")


def _runs(run: Json, where: str) -> Iterator[Step]:
    """LangSmith's."""
    name, runs = _trace_id(run) or str(run.get("id") or where), [run]
    for one in runs:
        is_root = one is run and not run.get("parent_run_id")
        given = decoded(one.get("inputs")), decoded(one.get("outputs"))
        yield Step(
            name,
            *given,
            one.get("startTime") or one.get("start_time"),
            is_root,
            str(one.get("run_type")),
            one if is_root else {},
        )
        runs += _records(one.get("child_runs"))


def _langfuse(trace: Json, where: str) -> list[Step]:
    name = str(trace.get("id") or where)
    whole = Step(name, decoded(trace.get("input")), decoded(trace.get("output")), is_root=True, fields=trace)
    return [whole, *(_observation(one, name) for one in _records(trace.get("observations")))]


def _observation(record: Json, trace: str) -> Step:
    began, parent = (
        record.get("startTime") or record.get("start_time"),
        record.get("parentObservationId") or record.get("parent_observation_id"),
    )
    return Step(
        trace, decoded(record.get("input")), decoded(record.get("output")), began, not parent, str(record.get("type"))
    )


def _records(value: Any) -> list[Json]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []


def _is_a_span(record: Json) -> bool:
    has_attributes = record.keys() & {"attributes", "operationName"} or any(
        str(name).startswith("attributes.") for name in record
    )
    return bool(has_attributes and _trace_id(record))


def _holds_spans(record: Any) -> bool:
    return isinstance(record, dict) and (_is_a_span(record) or any(name in record for name in (*_LISTS, "traceId")))


def _spans(whole: Json, trace: str, *, by_their_own_ids: bool = False) -> list[Step]:
    """OTLP and Tempo nest them in lists, which Jaeger and the SDK's own dumps do less."""
    steps, records = [], [whole]
    for record in records:
        inner = [one for name in _LISTS for one in _records(record.get(name))]
        records += inner
        if not inner and (record is not whole or _is_a_span(record)):
            steps.append(_span(record, (by_their_own_ids and _trace_id(record)) or trace))
    if steps and "final_output" in whole:
        steps.append(Step(steps[0].trace, None, whole["final_output"], is_root=True))
    return steps


def _span(span: Json, trace: str) -> Step:
    attributes = _attributes(span.get("attributes") or span.get("tags"))
    attributes |= {
        name.removeprefix("attributes."): one for name, one in span.items() if name.startswith("attributes.")
    }
    said = []
    for event in _records(span.get("events") or span.get("logs")):
        fields = _attributes(event.get("attributes") or event.get("fields"))
        role = _EVENT.fullmatch(str(event.get("name") or fields.get("event")))
        if role:
            said.append({"role": role[1], "content": decoded(fields.get("content"))})
        attributes = fields | attributes

    began = next(
        (
            span[name]
            for name in ("startTimeUnixNano", "start_time_unix_nano", "startTime", "start_time")
            if name in span
        ),
        None,
    )
    has_a_parent = any(
        span.get(name) for name in ("parentSpanId", "parent_span_id", "parent_id", "parent", "references")
    )
    kind = " ".join(str(attributes.get(name, "")) for name in _KINDS)
    given = _first_of(attributes, _INPUTS) or said
    return Step(trace, given, _first_of(attributes, _OUTPUTS), began, not has_a_parent, kind)


def _attributes(given: Any) -> Json:
    if isinstance(given, dict):
        return dict(given)
    values = {str(one.get("key")): one.get("value") for one in _records(given)}
    return {
        name: next(iter(value.values()), None) if isinstance(value, dict) else value for name, value in values.items()
    }


def _first_of(attributes: Json, names: tuple[str, ...]) -> Any:
    """A list of messages may be spread over attributes, as in gen_ai.prompt.0.role."""
    for name in names:
        found = decoded(attributes.get(name)) or _spread(attributes, name)
        if found:
            return found
    return None


def _spread(attributes: Json, name: str) -> list[Json]:
    messages: dict[int, Json] = {}
    for key in (key for key in attributes if key.startswith(f"{name}.")):
        found = re.fullmatch(
            r"(\d{1,6})\.(?:message\.)?(role|content|contents\.\d+\.message_content\.text)", key[len(name) + 1 :]
        )
        if found:
            message, value = (
                messages.setdefault(int(found[1]), {"role": "assistant" if name in _OUTPUTS else "user"}),
                attributes[key],
            )
            parts = decoded(value) if str(value).startswith('[{"') else value
            message |= (
                {"role": value}
                if found[2] == "role"
                else {"content": parts if "content" not in message else f"{message['content']}\n{value}"}
            )
    return [messages[number] for number in sorted(messages)]
