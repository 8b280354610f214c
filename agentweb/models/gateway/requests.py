"""From the request that a framework makes to the one that its model's server gets."""

from agentweb.core.agents import AgentSpec
from agentweb.core.data import Json
from agentweb.models import prompted
from agentweb.models.gateway.guidance import guidance
from agentweb.models.settings import Model

# Sampling is the model's, not the framework's, so only these fields pass.
_FRAMEWORK_FIELDS = ("tools", "tool_choice", "parallel_tool_calls", "response_format", "stop")


def shape(request: Json, model: Model, agent: AgentSpec, *, turn: int, seed: int) -> Json:
    """The request body for one turn of an agent, counted from 1."""
    body: Json = {"model": model.name, "messages": request["messages"]}
    body |= {field: request[field] for field in _FRAMEWORK_FIELDS if request.get(field) not in (None, [])}
    if "tools" not in body:
        _drop_tools(body)
    elif turn >= agent.max_turns:
        body["tool_choice"] = "none"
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


def _drop_tools(body: Json) -> None:
    for field in ("tools", "tool_choice", "parallel_tool_calls"):
        body.pop(field, None)
