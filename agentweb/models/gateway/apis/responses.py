"""OpenAI's Responses API. Nothing is stored at the provider, so reasoning goes back in its encrypted form."""

from agentweb.core.data import Json
from agentweb.models.gateway.apis.chat import NATIVE, completion_of, parts_of, tool_call, without_native
from agentweb.models.prompted import text_of

_LACKING = ("seed", "stop")
_INCOMPLETE = {"max_output_tokens": "length", "content_filter": "content_filter"}


def request(chat: Json) -> Json:
    body: Json = {"store": False, "include": ["reasoning.encrypted_content"]}
    body |= {name: value for name, value in chat.items() if name not in _LACKING}
    body["input"] = _input(body.pop("messages"))
    for name in ("max_tokens", "max_completion_tokens"):
        if name in body:
            body.setdefault("max_output_tokens", body.pop(name))
    if "tools" in body:
        body["tools"] = [_tool(tool) for tool in body["tools"]]
    if isinstance(body.get("tool_choice"), dict) and "function" in body["tool_choice"]:
        body["tool_choice"] = {"type": "function", "name": body["tool_choice"]["function"]["name"]}
    if "response_format" in body:
        wanted = body.pop("response_format")
        body["text"] = {"format": {"type": wanted["type"], **wanted.get("json_schema", {})}} | body.get("text", {})
    if "reasoning_effort" in body:
        body["reasoning"] = body.get("reasoning", {}) | {"effort": body.pop("reasoning_effort")}
    return body


def completion(reply: Json) -> Json:
    output = reply["output"]
    said = [item for item in output if item["type"] == "message"]
    answers = [item for item in said if item.get("phase") == "final_answer"] or said
    texts = ["".join(part.get("text") or part.get("refusal") or "" for part in item["content"]) for item in answers]
    calls = [item for item in output if item["type"] == "function_call"]
    thoughts = [item for item in output if item["type"] == "reasoning"]
    readable = [part["text"] for item in thoughts for part in item.get("content") or item.get("summary") or ()]
    message = {
        "content": "\n\n".join(texts),
        "refusal": "".join(part.get("refusal") or "" for item in answers for part in item["content"]),
        "tool_calls": [tool_call(call["call_id"], call["name"], call["arguments"]) for call in calls],
        "reasoning_content": "\n\n".join(readable),
        NATIVE: _to_send_back(output),
    }
    return completion_of(reply, message, _finish_reason(reply, bool(calls)), _usage(reply.get("usage")))


def _input(messages: list[Json]) -> list[Json]:
    """An item's id may be sent only once, so a reply that the history repeats goes back without its reasoning."""
    items: list[Json] = []
    sent: set[str] = set()
    for message in messages:
        ids = {item["id"] for item in message.get(NATIVE) or () if item.get("id")}
        items += _items(without_native(message) if ids & sent else message)
        sent |= ids
    return items


def _items(message: Json) -> list[Json]:
    role = message["role"]
    if role == "tool":
        return [{"type": "function_call_output", "call_id": message["tool_call_id"], "output": _content(message)}]
    if role != "assistant":
        return [{"role": role, "content": _content(message)}]
    if NATIVE in message:
        return list(message[NATIVE])
    text = text_of(message)
    said = [{"role": "assistant", "content": text}] if text else []
    return said + [_call(call) for call in message.get("tool_calls") or ()]


def _call(call: Json) -> Json:
    name, arguments = call["function"]["name"], call["function"]["arguments"]
    return {"type": "function_call", "call_id": call["id"], "name": name, "arguments": arguments}


def _content(message: Json) -> str | list[Json]:
    parts = parts_of(message)
    if all(part["type"] == "text" for part in parts):
        return text_of(message)
    return [_part(part) for part in parts]


def _part(part: Json) -> Json:
    if part["type"] == "text":
        return {"type": "input_text", "text": part["text"]}
    if part["type"] == "image_url":
        image = part["image_url"]
        return {"type": "input_image", "image_url": image["url"], "detail": image.get("detail", "auto")}
    if part["type"] == "file":
        return {"type": "input_file", **part["file"]}
    raise ValueError(f"model.api=responses cannot carry a part of type {part['type']}")


def _tool(tool: Json) -> Json:
    if "function" not in tool:
        return tool
    # Unless told otherwise, this API makes every argument required.
    return {"type": "function", "strict": False, "parameters": None} | dict(tool["function"])


def _to_send_back(output: list[Json]) -> list[Json] | None:
    """None if a reasoning item has nothing but its id, which the provider has not kept."""
    for item in output:
        if item["type"] == "reasoning" and not (item.get("encrypted_content") or item.get("content")):
            return None
    return [{name: value for name, value in item.items() if value is not None} for item in output]


def _finish_reason(reply: Json, has_calls: bool) -> str:
    status = reply.get("status") or "completed"
    if status == "completed":
        return "tool_calls" if has_calls else "stop"
    reason = (reply.get("incomplete_details") or {}).get("reason", "")
    return _INCOMPLETE.get(reason, "error")


def _usage(usage: Json | None) -> Json | None:
    if not usage:
        return None
    return {
        "prompt_tokens": usage.get("input_tokens"),
        "completion_tokens": usage.get("output_tokens"),
        "prompt_tokens_details": usage.get("input_tokens_details"),
        "completion_tokens_details": usage.get("output_tokens_details"),
    }
