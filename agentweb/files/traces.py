"""Each recorded trace as a row of questions: the user's message with its history, and the reply that it got."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from agentweb.core.data import Json
from agentweb.core.errors import UserError
from agentweb.core.text import counted
from agentweb.files.columns import as_string
from agentweb.files.messages import NotTextError, decoded, messages_in, role_of, text_of
from agentweb.files.trace_exports import Step, steps_in

RECORDED_REPLY = "recorded_reply"
_ASKING = (
    "question",
    "query",
    "user_input",
    "user_message",
    "user_query",
    "message",
    "prompt",
    "input",
    "inputs",
    "task",
    "contents",
    "text",
    "request",
    "kwargs",
    "args",
)
_ANSWERING = ("answer", "output", "outputs", "response", "result", "final_output", "content", "text", "message")
_KEPT = ("name", "sessionId", "session_id", "userId", "tags")
_A_TRANSCRIPT = re.compile(r"(system|user|human): |role=['\"]|\w+\((role|messages|content)=", re.I)
_DEEPEST = 6

Records = Iterable[tuple[str, Any]]


class _NoQuestionError(Exception):
    """Why a trace gives no sample."""


def with_traces_as_rows(records: Records, notes: list[str], is_wanted: Callable[[str], bool]) -> Records:
    """Other records pass as they are. A trace's own fields are kept where `is_wanted`, as a gold that was added is."""
    traces: dict[str, list[Step]] = defaultdict(list)
    places: dict[str, str] = {}
    has_others = False
    for where, record in records:
        steps = steps_in(record, where)
        if steps is None:
            has_others = True
            yield where, record
        for step in steps or ():
            traces[step.trace].append(step)
            places.setdefault(step.trace, where)

    left_out: dict[str, list[str]] = defaultdict(list)
    for name, steps in traces.items():
        try:
            row = _row(sorted(steps, key=_start_of), is_wanted)
        except _NoQuestionError as cause:
            left_out[str(cause)].append(places[name])
        else:
            yield places[name], {"id": name} | row
    causes = [f"{counted(found, 'trace')} {cause}" for cause, found in left_out.items()]
    if left_out and not has_others and sum(map(len, left_out.values())) == len(traces):
        raise UserError(f"No trace gives a question: {'; '.join(causes)}.")
    notes += [f"Left out {cause}." for cause in causes]


def _start_of(step: Step) -> tuple[int, str]:
    """Times are counts or ISO texts, and so sort as text among those of one length."""
    began = as_string(step.began)
    return len(began) if began.isdigit() else 0, began


def _row(steps: list[Step], is_wanted: Callable[[str], bool]) -> Json:
    steps = [step for step in steps if step.may_have_the_users_message]
    fields = next((step.fields for step in steps if step.fields), {})
    kept = {name: value for name, value in fields.items() if name in _KEPT or is_wanted(name)}
    return {"question": _conversation(steps), RECORDED_REPLY: _reply(steps)} | kept


def _conversation(steps: list[Step]) -> list[Json]:
    """What the whole trace was given comes first. A model's prompt may have more in it than the user wrote."""
    roots = [step for step in steps if step.is_root]
    in_a_prompt = next(filter(None, (_up_to_the_user(step.input) for step in steps)), [])
    for step in roots:
        messages, text = _up_to_the_user(step.input), _text_in(step.input, _ASKING)
        if messages:
            return messages
        if text:
            history = in_a_prompt[:-1] if in_a_prompt and text in in_a_prompt[-1]["content"] else []
            return [*history, {"role": "user", "content": text}]
    if in_a_prompt:
        return in_a_prompt
    text = next(filter(None, (_text_in(step.input, _ASKING) for step in steps)), "")
    if not text:
        raise _NoQuestionError("with no message of a user's. Its tool may have been set not to record content")
    return [{"role": "user", "content": text}]


def _up_to_the_user(value: Any) -> list[Json]:
    """The recorded agent's instructions and tool calls are its own, and no part of the sample."""
    spoken = [one for one in messages_in(value) if role_of(one) in ("user", "assistant")]
    try:
        said = [{"role": role_of(one), "content": text_of(one)} for one in spoken]
    except NotTextError as kind:
        raise _NoQuestionError(f"with a part of type {kind}, since only text can be sent") from None
    said = [one for one in said if one["content"]]
    while said and said[-1]["role"] != "user":
        said.pop()
    return said


def _reply(steps: list[Step]) -> str:
    for step in [*(step for step in steps if step.is_root), *reversed(steps)]:
        messages = messages_in(step.output)
        try:
            replies = [text_of(one) for one in messages if role_of(one) == "assistant"]
        except NotTextError:
            continue
        text = next(filter(None, reversed(replies)), "") if messages else _text_in(step.output, _ANSWERING)
        if text or (step.is_root and step.output and not messages):
            return text or as_string(step.output)
    return ""


def _text_in(value: Any, names: tuple[str, ...], depth: int = 0) -> str:
    """The one text that a function's arguments or result hold. Never JSON, nor a printed list of messages."""
    value = decoded(value)
    if isinstance(value, str):
        is_cut_json = re.match(r"""\s*(\[\s*)?\{\s*["']""", value)
        return "" if is_cut_json or _A_TRANSCRIPT.match(value) else value.strip()
    if depth > _DEEPEST or messages_in(value):
        return ""
    inner = value if isinstance(value, list) and len(value) == 1 else []
    if isinstance(value, dict):
        inner = [value[name] for name in names if name in value] or (
            list(value.values()) if len(value) == 1 and "type" not in value else []
        )
    return next(filter(None, (_text_in(one, names, depth + 1) for one in inner)), "")
