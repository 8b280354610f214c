"""Anthropic's Messages API."""

import json
import re
from itertools import takewhile

from agentweb.core.data import Json
from agentweb.core.schemas import parse_arguments
from agentweb.models.gateway.apis.chat import NATIVE, completion_of, parts_of, tool_call
from agentweb.models.gateway.apis.output_schemas import for_anthropic
from agentweb.models.prompted import text_of

HEADERS = {"anthropic-version": "2023-06-01"}
_TOOL_CHOICES = {"auto": "auto", "none": "none", "required": "any"}
_FINISH_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
}


def request(chat: Json) -> Json:
    body = {name: value for name, value in chat.items() if name != "seed"}
    opening = list(takewhile(lambda message: message["role"] in ("system", "developer"), chat["messages"]))
    system = "\n\n".join(map(text_of, opening))
    if system.strip():
        body["system"] = system
    body["messages"] = _turns(chat["messages"][len(opening) :])
    if "max_completion_tokens" in body:
        body["max_tokens"] = body.pop("max_completion_tokens")
    if "stop" in body:
        stop = body.pop("stop")
        body["stop_sequences"] = [stop] if isinstance(stop, str) else stop
    if "tools" in body:
        body["tools"] = [_tool(tool) for tool in body["tools"]]
        body["tool_choice"] = _tool_choice(body.get("tool_choice", "auto"), body.pop("parallel_tool_calls", True))
    output = _output_config(body.pop("response_format", {}), body.pop("reasoning_effort", None))
    if output:
        body["output_config"] = output | body.get("output_config", {})
    return body


def completion(reply: Json) -> Json:
    blocks = reply["content"]
    calls = [block for block in blocks if block["type"] == "tool_use"]
    message = {
        "content": "".join(block["text"] for block in blocks if block["type"] == "text"),
        "tool_calls": [tool_call(c["id"], c["name"], json.dumps(c["input"], ensure_ascii=False)) for c in calls],
        "reasoning_content": "\n\n".join(block["thinking"] for block in blocks if block["type"] == "thinking"),
        NATIVE: [{name: value for name, value in block.items() if value is not None} for block in blocks],
    }
    stop_reason = reply.get("stop_reason") or "end_turn"
    return completion_of(reply, message, _FINISH_REASONS.get(stop_reason, stop_reason), _usage(reply.get("usage")))


def _turns(messages: list[Json]) -> list[Json]:
    """The two roles alternate, and the results of one turn's calls are one message. An empty text is refused."""
    turns: list[Json] = []
    for message in messages:
        role = "assistant" if message["role"] == "assistant" else "user"
        blocks = [block for block in _blocks(message) if block["type"] != "text" or block["text"].strip()]
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": role, "content": blocks})
    return turns


def _blocks(message: Json) -> list[Json]:
    if NATIVE in message:
        return list(message[NATIVE])
    content = [_block(part) for part in parts_of(message)]
    if message["role"] == "tool":
        only_text = all(block["type"] == "text" for block in content)
        result = text_of(message) if only_text else content
        return [{"type": "tool_result", "tool_use_id": _id(message["tool_call_id"]), "content": result}]
    return content + [_tool_use(call) for call in message.get("tool_calls") or ()]


def _block(part: Json) -> Json:
    if part["type"] == "text":
        return {"type": "text", "text": part["text"]}
    if part["type"] == "image_url":
        return {"type": "image", "source": _source(part["image_url"]["url"])}
    if part["type"] == "file" and "file_data" in part["file"]:
        return {"type": "document", "source": _source(part["file"]["file_data"])}
    raise ValueError(f"model.api=messages cannot carry this part of type {part['type']}")


def _source(url: str) -> Json:
    if not url.startswith("data:"):
        return {"type": "url", "url": url}
    media_type, _, data = url.removeprefix("data:").partition(";base64,")
    return {"type": "base64", "media_type": media_type, "data": data}


def _tool_use(call: Json) -> Json:
    arguments = parse_arguments(call["function"]["arguments"]) or {}
    return {"type": "tool_use", "id": _id(call["id"]), "name": call["function"]["name"], "input": arguments}


def _id(call_id: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", call_id)


def _tool(tool: Json) -> Json:
    if "function" not in tool:
        return tool
    function = tool["function"]
    described = {"description": function["description"]} if function.get("description") else {}
    schema = {"type": "object"} | (function.get("parameters") or {})
    return {"name": function["name"], **described, "input_schema": schema}


def _tool_choice(choice: str | Json, parallel: bool) -> Json:
    if isinstance(choice, str):
        chosen: Json = {"type": _TOOL_CHOICES[choice]}
    elif "function" in choice:
        chosen = {"type": "tool", "name": choice["function"]["name"]}
    else:
        chosen = dict(choice)
    if not parallel and chosen["type"] != "none":
        chosen["disable_parallel_tool_use"] = True
    return chosen


def _output_config(response_format: Json, effort: str | None) -> Json:
    config: Json = {"effort": effort} if effort else {}
    if response_format.get("type") == "json_schema":
        config["format"] = {"type": "json_schema", "schema": for_anthropic(response_format["json_schema"]["schema"])}
    return config


def _usage(usage: Json | None) -> Json | None:
    if not usage or usage.get("input_tokens") is None:
        return None
    cached, written = usage.get("cache_read_input_tokens") or 0, usage.get("cache_creation_input_tokens") or 0
    thinking = (usage.get("output_tokens_details") or {}).get("thinking_tokens")
    return {
        "prompt_tokens": usage["input_tokens"] + cached + written,  # here the three do not overlap
        "completion_tokens": usage.get("output_tokens"),
        "prompt_tokens_details": {"cached_tokens": cached, "cache_write_tokens": written},
        "completion_tokens_details": {"reasoning_tokens": thinking},
    }
