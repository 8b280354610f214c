"""Each adapter leaves the loop to its framework, and mends only what the framework would get wrong by our doing."""

import asyncio
import json
import sys
import threading
from pathlib import Path

import pytest

from agentweb import UserError
from agentweb.core.agents import AgentSpec, Tool, ToolResult
from agentweb.core.interfaces import Member
from agentweb.core.schemas import object_schema
from agentweb.experiment.planning.plan import Plan
from agentweb.frameworks.smolagents import Smolagents
from tests.frameworks.direct import HEAVY, Script, adapter, play
from tests.frameworks.test_history import HISTORY

DOCUMENT = '<document id="a">Zürich\n</document>'
OWN_LOOP = {
    "plain": {"plain.py:_dispatch"},
    "tags": {"tags.py:_use"},
    "langchain": {"factory.py:amodel_node", "tool_node.py:_afunc"},
    "langgraph": {"tool_node.py:tools_condition", "tool_node.py:_afunc", "_loop.py:tick"},
    "crewai": {"agent_executor.py:call_llm_native_tools", "agent_executor.py:execute_native_tool"},
    "semantic_kernel": {"chat_completion_agent.py:_inner_invoke", "kernel.py:invoke_function_call"},
    "openai_agents": {"run_loop.py:run_single_turn", "tool_execution.py:execute_function_tool_calls"},
    "pydantic_ai": {"_agent_graph.py:_make_request", "tool_manager.py:execute_tool_call"},
    "smolagents": {"agents.py:_step_stream", "agents.py:execute_tool_call"},
    "agent_framework": {"_agents.py:run", "_tools.py:_auto_invoke_function"},
    "google_adk": {"base_llm_flow.py:_run_one_step_async", "runners.py:run_async"},
}


async def _look(_arguments):
    return ToolResult(DOCUMENT)


AGENT = AgentSpec("agent", "Look.", (Tool("look", "Look.", object_schema(at={"type": "string"}), _look),))
LOOK = ("look", {"at": "it"})


def test_the_frameworks_own_code_calls_the_model_and_the_tool(framework):
    """The profiler sees the library's own loop at work in a second run, when nothing is left to import."""
    seen = set()

    def watch(frame, event, _):
        if event == "call":
            seen.add(frame.f_code)

    _, requests = play(framework, AGENT, "Go.", LOOK, "done")
    assert json.dumps(DOCUMENT)[1:-1] in json.dumps(requests[-1])  # escaped further, it could not be cut to fit
    threading.setprofile(watch)
    sys.setprofile(watch)
    try:
        play(framework, AGENT, "Go.", LOOK, "done")
    finally:
        sys.setprofile(None)
        threading.setprofile(None)
    names = {f"{Path(code.co_filename).name}:{code.co_name}" for code in seen.copy()}  # a thread may still run
    assert OWN_LOOP[framework] <= names
    assert ("factory.py:amodel_node" in names) == (framework == "langchain")


@pytest.mark.slow
@pytest.mark.parametrize("framework", [name for name in HEAVY if adapter(name).has_teams])
def test_a_teams_leader_reads_the_conversation(framework):
    model, leader = Script("Lima"), AgentSpec("leader", "Lead.", history=HISTORY)
    running = adapter(framework).run_team(leader, [Member("helper", "Helps.", None)], "And the third?", model)
    assert asyncio.run(running) == "Lima"
    sent = json.dumps(model.requests[0]["messages"])
    assert sent.index("{two} parcels") < sent.index("in Oslo") < sent.index("the third")
    assert "helper" in json.dumps(model.requests[0]["tools"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("last_step", "answer"),
    [
        (("final_answer", {"answer": {"ids": ["é"]}}), '{"ids": ["é"]}'),
        ('Action: {"name": "final_answer", "arguments": {"answer": "42"}}', "42"),
        ('{"name": "Ada"}', '{"name": "Ada"}'),
    ],
)
def test_smolagents_answers_by_its_tool_or_in_text(last_step, answer):
    assert play("smolagents", AGENT, "Go.", last_step)[0] == answer


def test_a_framework_that_is_not_installed_is_a_listed_skip(questions, monkeypatch):
    monkeypatch.setattr(Smolagents, "packages", ("no-such-distribution",))
    advice = "no-such-distribution is not installed. Install it with: pip install 'agentweb[smolagents]'"
    plan = Plan([*questions(), "framework=plain,smolagents"], [], multirun=True, need_keys=False)
    [(name, reason)] = plan.skipped
    assert (name, len(plan.cells)) == ("smolagents", 1) and advice in reason
    with pytest.raises(UserError) as refusal:
        Plan([*questions(), "framework=smolagents"], [], multirun=False, need_keys=False)
    assert advice in str(refusal.value)
