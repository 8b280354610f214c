"""What OpenAI and Anthropic each demand of a schema that they are to enforce."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from agentweb.core.data import Json

_BY_NAME = ("properties", "$defs", "definitions")
_LISTED = ("anyOf", "oneOf", "allOf", "prefixItems")
_UNENFORCED = re.compile(
    r"(exclusive)?(minimum|maximum)|multipleOf|(min|max)(Length|Items|Properties|Contains)|uniqueItems|contains"
    r"|discriminator|propertyNames|not|if|then|else|dependent\w+",
    re.I,
)
"""Anthropic refuses an output format with one of these. Whoever asked for the format still checks them."""
_ANTHROPICS_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid")


def with_possible_strictness(body: Json) -> Json:
    """OpenAI refuses a strict schema with an optional property, which Anthropic allows. It is sent as it is meant."""
    wanted = (body.get("response_format") or {}).get("json_schema") or {}
    if wanted.get("strict") and not _can_be_strict(wanted.get("schema")):
        body = body | {"response_format": body["response_format"] | {"json_schema": wanted | {"strict": False}}}
    if any(tool.get("function", {}).get("strict") for tool in body.get("tools", ())):
        body = body | {"tools": [_strict_if_possible(tool) for tool in body["tools"]]}
    return body


def for_anthropic(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    kept = {
        "anyOf" if name == "oneOf" else name: value for name, value in schema.items() if not _UNENFORCED.fullmatch(name)
    }
    if kept.get("format") not in _ANTHROPICS_FORMATS:
        kept.pop("format", None)
    if _is_an_object(kept):
        if not kept.get("properties") and kept.get("additionalProperties") is not False:
            raise ValueError("model.api=messages cannot carry an output schema with an object whose keys are free")
        kept["additionalProperties"] = False
    return _with_inner(kept, for_anthropic)


def _strict_if_possible(tool: Json) -> Json:
    function = tool.get("function", {})
    if function.get("strict") and not _can_be_strict(function.get("parameters")):
        return tool | {"function": function | {"strict": False}}
    return tool


def _can_be_strict(schema: Any) -> bool:
    for part in _all_of(schema):
        is_closed = part.get("additionalProperties") is False
        has_optional = set(part.get("properties", ())) - set(part.get("required", ()))
        if "oneOf" in part or (_is_an_object(part) and (has_optional or not is_closed)):
            return False
    return True


def _is_an_object(schema: Json) -> bool:
    kinds = schema.get("type")
    return "properties" in schema or "object" in (kinds if isinstance(kinds, list) else [kinds])


def _all_of(schema: Any) -> Iterator[Json]:
    found = [schema]
    for part in found:
        if isinstance(part, dict):
            yield part
            _with_inner(part, found.append)


def _with_inner(schema: Json, change: Callable[[Any], Any]) -> Json:
    """With each schema directly inside it changed."""
    named = {key: {name: change(one) for name, one in schema[key].items()} for key in _BY_NAME if key in schema}
    listed = {key: [change(one) for one in schema[key]] for key in _LISTED if key in schema}
    return schema | named | listed | ({"items": change(schema["items"])} if "items" in schema else {})
