"""Chat completions as a program sends them, checked and made fit for any server."""

from collections.abc import Iterator

from agentweb.core.data import Json
from agentweb.models.gateway.listener.translation import (
    Fields,
    MalformedError,
    UntranslatableError,
    content_of,
    function_call,
    function_tool,
    refuse_keys,
    text_part,
)

_PASSED = ("tool_choice", "parallel_tool_calls", "response_format", "stop")
FIELDS = Fields(
    translated={"model", "messages", "tools", "stream", "stream_options", *_PASSED},
    refused={"audio", "functions", "function_call", "web_search_options", "moderation", "prompt", "own_model"}
    # Other servers' ways to constrain a reply, to continue one, or to search.
    | {"guided_json", "guided_regex", "guided_choice", "guided_grammar", "structured_outputs", "grammar"}
    | {"json_schema", "regex", "ebnf", "chat_template", "documents", "plugins", "search_parameters", "data_sources"},
    defaults={"n": 1, "logprobs": False, "top_logprobs": 0, "logit_bias": {}, "modalities": ["text"]}
    | {"best_of": 1, "echo": False, "continue_final_message": False, "enable_search": False},
)
_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant", "tool": "tool"}


def to_chat(body: Json) -> Json:
    request: Json = {name: body[name] for name in _PASSED if name in body}
    request["messages"] = [_message(message) for message in body["messages"]]
    request["tools"] = [_tool(tool) for tool in body.get("tools") or ()]
    return request


def _message(given: Json) -> Json:
    """Programs send replies back as their SDK dumps them, with empty fields that strict servers refuse."""
    if given["role"] not in _ROLES:
        raise UntranslatableError(f"a message with the role `{given['role']}`")
    refuse_keys(given, ("audio", "function_call"), "a message")
    content = given.get("content") or given.get("refusal") or ""
    if not isinstance(content, str):
        content = content_of([_part(part) for part in content])
    message: Json = {"role": _ROLES[given["role"]], "content": content}
    if given.get("name"):
        message["name"] = given["name"]
    if given["role"] == "tool":
        message["tool_call_id"] = given["tool_call_id"]
    if given.get("tool_calls"):
        message |= {"content": content or None, "tool_calls": [_call(call) for call in given["tool_calls"]]}
    return message


def _part(part: Json) -> Json:
    kind = part["type"]
    if kind in ("text", "refusal"):
        return text_part(part[kind])
    if kind in ("image_url", "file", "input_audio"):
        return {"type": kind, kind: part[kind]}
    raise UntranslatableError(f"content of the type `{kind}`")


def _call(call: Json) -> Json:
    if call.get("type") not in (None, "function"):
        raise UntranslatableError(f"a tool call of the type `{call['type']}`")
    return function_call(call["id"], call["function"]["name"], call["function"]["arguments"])


def _tool(tool: Json) -> Json:
    if tool["type"] != "function":
        raise UntranslatableError(f"a tool of the type `{tool['type']}`")
    if "function" not in tool:
        raise MalformedError("a tool lacks `function`")
    function = tool["function"]
    return function_tool(
        function["name"], function.get("description"), function.get("parameters"), function.get("strict")
    )


def from_chat(completion: Json, body: Json) -> Json:
    return completion | {"model": body.get("model") or completion["model"]}


def events(reply: Json, body: Json) -> Iterator[Json]:
    head = {key: reply[key] for key in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
    [choice] = reply["choices"]

    def chunk(delta: Json, finish_reason: str | None = None) -> Json:
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

    yield chunk({"role": "assistant", "content": choice["message"]["content"]})
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        yield chunk({"tool_calls": [call | {"index": index}]})
    yield chunk({}, choice["finish_reason"])
    if (body.get("stream_options") or {}).get("include_usage"):
        yield head | {"choices": [], "usage": reply["usage"]}
