"""The kinds of tool in OpenAI's Responses that the program itself runs. To the model each is a function."""

import json
from collections.abc import Iterable, Iterator, Sequence

from agentweb.core.data import Json
from agentweb.core.schemas import object_schema, parse_arguments
from agentweb.models.gateway.listener.translation import UntranslatableError, function_call, function_tool

CALLS = ("function_call", "custom_tool_call", "tool_search_call")
_SEARCH = "tool_search"
_INPUT = "input"
"""The one argument of a custom tool, which takes free text."""


def functions(body: Json, items: Sequence[Json]) -> list[Json]:
    return [_as_function(name, tool) for name, tool in offered(body, items).items()]


def offered(body: Json, items: Sequence[Json]) -> dict[str, Json]:
    """By the name that the model is given. A deferred tool is offered once a search has returned it."""
    listed = [*(body.get("tools") or ())]
    listed += [tool for item in items if item.get("type") == "additional_tools" for tool in item["tools"]]
    found = [tool for item in items if item.get("type") == "tool_search_output" for tool in item["tools"]]
    tools = [*(tool for tool in _flat(listed) if not tool.get("defer_loading")), *_flat(found)]
    return {_name_of(tool): tool for tool in tools}


def names_in(search_output: Json) -> str:
    return ", ".join(map(_name_of, _flat(search_output["tools"])))


def chat_call(item: Json) -> Json:
    if item["type"] == "custom_tool_call":
        arguments = json.dumps({_INPUT: item["input"]}, ensure_ascii=False)
    else:
        arguments = item["arguments"] if item["type"] == "function_call" else json.dumps(item["arguments"])
    return function_call(item["call_id"], _name_of(item), arguments)


def call_item(call: Json, tools: dict[str, Json]) -> Json:
    """The model's call, as an item of the kind that its tool takes."""
    name, written = call["function"]["name"], call["function"]["arguments"]
    tool = tools.get(name, {"type": "function", "name": name})
    if tool["type"] == _SEARCH:
        return {"type": "tool_search_call", "execution": "client", "arguments": parse_arguments(written) or {}}
    named: Json = {key: tool[key] for key in ("name", "namespace") if key in tool}
    if tool["type"] == "custom":
        text = (parse_arguments(written) or {}).get(_INPUT)
        return {"type": "custom_tool_call", **named, "input": text if isinstance(text, str) else written}
    return {"type": "function_call", **named, "arguments": written}


def _flat(tools: Iterable[Json]) -> Iterator[Json]:
    for tool in tools:
        if tool["type"] == "namespace":
            yield from (inner | {"namespace": tool["name"]} for inner in tool["tools"])
        elif tool["type"] in ("function", "custom") or (tool["type"], tool.get("execution")) == (_SEARCH, "client"):
            yield tool
        else:
            raise UntranslatableError(f"a tool of the type `{tool['type']}`")


def _name_of(tool_or_call: Json) -> str:
    """`functions` is the namespace of a tool that names none."""
    if tool_or_call["type"].startswith(_SEARCH):
        return _SEARCH
    namespace, name = tool_or_call.get("namespace") or "functions", tool_or_call["name"]
    return name if namespace == "functions" else f"{namespace.rstrip('_')}__{name}"


def _as_function(name: str, tool: Json) -> Json:
    if tool["type"] != "custom":
        return function_tool(name, tool.get("description"), tool.get("parameters"), tool.get("strict"))
    grammar = tool.get("format") or {}
    described = "The tool's whole input, as plain text."
    if grammar.get("definition"):
        described += f" It must fit this {grammar['syntax']} grammar:\n{grammar['definition']}"
    parameters = object_schema(**{_INPUT: {"type": "string", "description": described}})
    return function_tool(name, tool.get("description"), parameters, None)
