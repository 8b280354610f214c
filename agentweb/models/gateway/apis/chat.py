"""Chat completions, the gateway's own format: making one, and evening out what servers do differently."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from agentweb.core.data import Json
from agentweb.core.schemas import parse_arguments

NATIVE = "native_output"
"""In an assistant message: the reply as another API gave it, which goes back unchanged in later turns."""
_CUT_OFF = ("length", "max_tokens", "max_output_tokens", "model_length")

_UNCOUNTED: Json = {"input_tokens": None, "output_tokens": None}
_ANTHROPICS = {"cache_read_input_tokens", "cache_creation_input_tokens"}
# Where servers put each count in `usage`.
_CACHED = (
    *("prompt_tokens_details.cached_tokens", "prompt_token_details.cached_tokens"),
    *("input_tokens_details.cached_tokens", "cached_tokens", "num_cached_tokens", "cached_prompt_tokens"),
    *("prompt_cache_hit_tokens", "cache_read_input_tokens", "cachedContentTokenCount", "cached_content_token_count"),
)
_CACHE_WRITES = (
    *("prompt_tokens_details.cache_write_tokens", "prompt_tokens_details.cache_creation_tokens"),
    *("prompt_tokens_details.cache_creation_input_tokens", "cache_creation_input_tokens", "cache_write_tokens"),
)
_HOUR_CACHE_WRITES = (
    "cache_creation.ephemeral_1h_input_tokens",
    "prompt_tokens_details.cache_creation_token_details.ephemeral_1h_input_tokens",
)
_REASONING = ("completion_tokens_details.reasoning_tokens", "reasoning_tokens")


def without_native(message: Json) -> Json:
    return {name: value for name, value in message.items() if name != NATIVE} if NATIVE in message else message


def parts_of(message: Json) -> list[Json]:
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def tool_call(call_id: str, name: str, arguments: str) -> Json:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def completion_of(reply: Json, message: Json, finish_reason: str, usage: Json | None) -> Json:
    """For another API's reply. A router's fields for the provider and the cost are the same in every API."""
    choice = {"message": message, "finish_reason": finish_reason}
    usage = usage and reply["usage"] | usage
    named = {name: reply.get(name) for name in ("model", "provider", "service_tier")}
    return named | {"choices": [choice], "usage": usage}


def even_out(completion: Json) -> None:
    """So that every framework is given the same shape. Raises if it is no completion at all."""
    choice = completion["choices"][0]
    message = choice["message"]
    content = message.get("content")
    if isinstance(content, list):
        content = "".join(part.get("text", "") for part in content)
    content = content or message.get("refusal") or content  # a model that declines has still answered
    if not isinstance(content, str | None):
        raise TypeError("content is not text")
    message |= {"role": "assistant", "content": content}
    for number, call in enumerate(message.get("tool_calls") or ()):
        function = call["function"]
        function["name"] = str(function["name"])
        function["arguments"] = _as_an_objects_text(function.get("arguments") or "{}")
        call |= {"id": call.get("id") or f"call_{number}", "type": "function"}
    if str(choice.get("finish_reason")).lower() in _CUT_OFF:
        choice["finish_reason"] = "length"


def usage_of(completion: Json) -> Json:
    """As a model span holds it. Tokens that the server has not counted are None."""
    usage = completion.get("usage") or {}
    read, written = usage.get("prompt_tokens"), usage.get("completion_tokens")
    if not isinstance(read, int) or not isinstance(written, int):
        return _UNCOUNTED | _cost(usage)
    cached, to_cache = _first_count(usage, _CACHED), _first_count(usage, _CACHE_WRITES)
    if isinstance(usage.get("total_tokens"), int):  # Gemini bills thinking, but counts it in the total only
        written = max(written, usage["total_tokens"] - read)
    if usage.keys() & _ANTHROPICS and cached + to_cache > read:  # a proxy has kept Anthropic's three counts apart
        written, read = usage["completion_tokens"], read + cached + to_cache
    message = completion["choices"][0]["message"]
    if not read or (not written and (message.get("content") or message.get("tool_calls"))):  # zeros stand for no count
        return _UNCOUNTED | (_cost(usage) if usage.get("cost") else {})

    cached = min(cached, read)
    to_cache = min(to_cache, read - cached)
    details = {
        "cached_tokens": cached,
        "cache_write_tokens": to_cache,
        "cache_write_1h_tokens": to_cache and min(_first_count(usage, _HOUR_CACHE_WRITES), to_cache),
        "reasoning_tokens": min(_first_count(usage, _REASONING), written),
    }
    known = {name: count for name, count in details.items() if count}
    return {"input_tokens": read, "output_tokens": written} | known | _cost(usage)


def _first_count(usage: Json, places: Sequence[str]) -> int:
    for place in places:
        outer, _, inner = place.partition(".")
        found = usage.get(outer)
        if found is None:
            continue
        for name in inner.split(".") if inner else ():
            found = found.get(name) if isinstance(found, dict) else None
        if isinstance(found, int) and found > 0:
            return found
    return 0


def _as_an_objects_text(arguments: Any) -> str:
    """Some servers give the object itself, and some encode its text a second time."""
    if not isinstance(arguments, str):
        return json.dumps(arguments)
    with suppress(ValueError):
        inner = json.loads(arguments) if arguments.lstrip().startswith('"') else None
        if inner and parse_arguments(mended := _as_an_objects_text(inner)) is not None:
            return mended
    return arguments


def _cost(usage: Json) -> Json:
    cost = usage.get("cost")
    if isinstance(cost, dict):  # Perplexity's form
        cost = cost.get("total_cost")
    if not isinstance(cost, int | float) or not 0 <= cost < math.inf:
        return {}
    if usage.get("is_byok"):  # OpenRouter then charges a fee, and the provider the rest
        cost += (usage.get("cost_details") or {}).get("upstream_inference_cost") or 0
    return {"cost_usd": float(cost)}
