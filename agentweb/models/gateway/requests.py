"""From the request that a framework makes to the one that its model's server gets."""

from agentweb.core.agents import AgentSpec
from agentweb.core.data import Json
from agentweb.models import prompted
from agentweb.models.gateway.apis.chat import parts_of
from agentweb.models.gateway.apis.output_schemas import with_possible_strictness
from agentweb.models.gateway.guidance import guidance
from agentweb.models.settings import Model

# Sampling is the model's, not the framework's, so only these fields pass.
_FRAMEWORK_FIELDS = ("tools", "tool_choice", "parallel_tool_calls", "response_format", "stop")
_SYSTEM = ("system", "developer")


def shape(request: Json, model: Model, agent: AgentSpec, *, turn: int, seed: int) -> Json:
    """The request body for one turn of an agent, counted from 1."""
    body: Json = {"model": model.name, "messages": request["messages"]}
    body |= {field: request[field] for field in _FRAMEWORK_FIELDS if request.get(field) not in (None, [])}
    if "tools" not in body:
        _drop_tools(body)
    elif turn >= agent.max_turns:
        body["tool_choice"] = "none"
    if _would_stop_thinking(body, model):
        body = unforced(body)
    if model.api == "chat":
        body["messages"] = _with_one_system_message(body["messages"])
    if model.api != "messages":
        body = with_possible_strictness(body)
    if model.guided:
        body |= guidance(body, agent, turn, tagged=bool(request.get("tagged")))
    if model.tool_calls == "prompted":
        allowed = body.get("tool_choice") != "none"
        body["messages"] = prompted.as_text(body["messages"], body.get("tools", ()), allowed=allowed)
        _drop_tools(body)
    if not model.system_role:
        body["messages"] = prompted.without_system_role(body["messages"])
    if "tool_choice" in model.omit and body.get("tool_choice") == "none":
        _drop_tools(body)

    body |= model.sampling_fields | {"seed": seed}
    body |= model.thinking_fields
    return {field: value for field, value in body.items() if field not in model.omit and value is not None}


def forces_a_call(body: Json) -> bool:
    return body.get("tool_choice") not in (None, "auto", "none")


def unforced(body: Json) -> Json:
    """The model may choose whether to call. Where one tool was named, it is offered no other."""
    if not forces_a_call(body):
        return body
    choice, tools = body["tool_choice"], body["tools"]
    if isinstance(choice, dict):
        tools = [tool for tool in tools if tool["function"]["name"] == choice["function"]["name"]]
    return body | {"tools": tools, "tool_choice": "auto"}


def thinks_only_unforced(model: Model) -> bool:
    """Claude does not think before a call that it is forced to make, or refuses the request."""
    is_claude = model.api == "messages" or "claude" in str(model.name).lower()
    return is_claude and not model.is_told_not_to_think


def _would_stop_thinking(body: Json, model: Model) -> bool:
    """A program that names a tool reads its result from that call, so it is forced unless the user wants thinking."""
    return thinks_only_unforced(model) and (body.get("tool_choice") == "required" or bool(model.thinking))


def _with_one_system_message(messages: list[Json]) -> list[Json]:
    """Many chat templates refuse a second one, or drop it. One that comes later is put into the user's turn."""
    if not any(message["role"] in _SYSTEM for message in messages[1:]):
        return messages
    merged: list[Json] = []
    follows_a_system_message = False
    for message in messages:
        is_system = message["role"] in _SYSTEM
        if is_system:
            is_opening = all(earlier["role"] == "system" for earlier in merged)
            message = {"role": "system" if is_opening else "user", "content": message["content"]}
        if merged and merged[-1]["role"] == message["role"] and (is_system or follows_a_system_message):
            message = _joined(merged.pop(), message)
        merged.append(message)
        follows_a_system_message = is_system
    return merged


def _joined(first: Json, second: Json) -> Json:
    if prompted.has_media(first) or prompted.has_media(second):
        return second | {"content": [*parts_of(first), *parts_of(second)]}
    return second | {"content": f"{prompted.text_of(first)}\n\n{prompted.text_of(second)}"}


def _drop_tools(body: Json) -> None:
    for field in ("tools", "tool_choice", "parallel_tool_calls"):
        body.pop(field, None)
