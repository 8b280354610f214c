"""Scripted turns, earlier turns as history, and the simulated user."""

import json
from pathlib import Path

import pytest

from agentweb import UserError
from tests.episode.players import STOP, both_sides, is_customer, say, use
from tests.support import journalled, only_cell, options, write_jsonl

TASK = ["task=custom", "task.path=rows.jsonl"]
GOAL = "You want the secret code of order 7f3a."


@pytest.mark.slow
def test_every_framework_carries_earlier_turns_with_their_tool_results(run, serve):
    Path("tools.py").write_text('def code() -> str:\n    "The code."\n    return "zx81"')

    def reply(request):
        sent = json.dumps(request["messages"])
        if "Say it again" in sent:
            return say(request, "zx81" if "zx81" in sent and "Noted" in sent and "Fetch" in sent else "I forget")
        return say(request, "Noted") if "zx81" in sent else use(request, "code", {})

    turns = [{"question": "Fetch the code.", "answer": "Noted"}, {"question": "Say it again.", "answer": "zx81"}]
    write_jsonl("rows.jsonl", [{"turns": turns}])
    results = run(*TASK, "task.tools=tools.py:code", "framework=all", *serve(reply=reply).model())
    assert results.cells[["reward", "tool_calls"]].values.tolist() == [[1, 1]] * len(options("framework"))


def test_each_turn_is_scored_in_any_of_the_usual_spellings(run, serve):
    chat = [("user", "1?"), ("assistant", "1"), ("user", "2?"), ("assistant", "3")]
    rows = [
        {"question": "1?", "turns": ["2?"], "answer": "2"},
        {"turns": [{"question": "1?", "answer": 1}, "2?", {"question": "3?", "answer": ["4", "3"]}]},
        {"turns": [{"role": role, "content": text} for role, text in chat]},
    ]
    write_jsonl("rows.jsonl", [{"id": number, **row} for number, row in enumerate(rows)])
    results = run(*TASK, *serve(reply=lambda request: request["messages"][-1]["content"][0]).model())
    episodes = results.episodes.sort_values("sample_id")
    assert episodes[["reward", "turns_correct"]].values.tolist() == [[1, 1], [1, 1], [0, 0.5]]
    longest = max(journalled(), key=lambda episode: len(episode.conversation))
    assert [message["content"] for message in longest.conversation] == ["1?", "1", "2?", "2", "3?", "3"]


def test_what_doing_nothing_gets_is_over_the_same_rows_as_the_reward(run, serve):
    to_answer = {"turns": [{"question": "1?", "answer": "1"}, {"question": "2?", "answer": "2"}]}
    rows = [{"question": "Call no tool.", "expected_calls": []}, *[to_answer] * 3]
    write_jsonl("rows.jsonl", [{"id": number, **row} for number, row in enumerate(rows)])
    results = run(*TASK, *serve("--text", "I pass.").model())
    metrics = only_cell(results)["metrics"]
    assert metrics["idle_reward"] == metrics["reward"] == 1 / 4
    assert "An agent that does nothing would score 0.25 on task=custom (1 of 4 samples)." in results.summary["notes"]


def test_an_own_agent_gets_the_history(run):
    Path("mine.py").write_text("def count(message, history):\n    return str(len(history))")
    write_jsonl("rows.jsonl", [{"turns": ["a", "b", {"question": "How many?", "answer": "4"}]}])
    assert only_cell(run(*TASK, "framework=own/python", "framework.function=mine.py:count"))["metrics"]["correct"] == 1


def test_columns_that_only_bear_the_names_stay_the_users_own(run, serve):
    write_jsonl("rows.jsonl", [{"question": "Why?", "answer": "42", "turns": 3, "goal": "marketing"}])
    results = run(*TASK, *serve("--text", "42").model())
    assert journalled()[0].input == {"question": "Why?"} and only_cell(results)["main_metric"] == "correct"
    assert any("simulator=NAME" in note for note in results.summary["notes"])


def customer_and_clerk(request):
    if not is_customer(request):
        return "It is 4711." if len(request["messages"]) > 2 else "Which order?"
    return ["I need a code.", "My last one.", f"Thanks. {STOP}"][len(request["messages"]) // 2 - 1]


def test_a_simulated_user_keeps_its_goal_to_itself_and_is_counted_apart(run, serve):
    write_jsonl("rows.jsonl", [{"goal": GOAL, "answer": "4711"}])
    server = serve(reply=customer_and_clerk)
    prices = ["model.price={input:1,output:1}", "simulator.price={input:1000,output:1000}"]
    cell = only_cell(run(*TASK, *both_sides(server), *prices))

    assert [GOAL in json.dumps(request) for request in server.requests] == [True, False] * 3
    assert len({request["seed"] for request in server.requests}) == 1
    said = [message["content"] for message in journalled()[0].conversation]
    assert said == ["I need a code.", "Which order?", "My last one.", "It is 4711.", "Thanks.", "It is 4711."]
    metrics, agent_tokens = cell["metrics"], cell["input_tokens"] + cell["output_tokens"]
    assert (metrics["reward"], cell["model_calls"], metrics["simulator_calls"]) == (1, 3, 3)
    assert (
        agent_tokens + metrics["simulator_tokens"] == server.stats["prompt_tokens"] + server.stats["completion_tokens"]
    )
    assert cell["cost_usd"] == pytest.approx(agent_tokens / 1e6)
    assert metrics["simulator_cost_usd"] == pytest.approx(metrics["simulator_tokens"] / 1e3)


@pytest.mark.parametrize("fault", [(500, "down"), (400, "maximum context length is 8 tokens"), "silence"])
def test_a_simulators_failure_is_missing_and_never_0(run, serve, fault):
    def fails(request):
        return is_customer(request) and len(request["messages"]) > 2

    write_jsonl("rows.jsonl", [{"goal": GOAL, "answer": "4711"}])
    if fault == "silence":
        server = serve(reply=lambda request: " " if fails(request) else "Hello.")
    else:
        server = serve(refuse=lambda request: fails(request) and fault)
    cell = only_cell(run(*TASK, *both_sides(server), "simulator.retries=0"))
    assert (cell["missing"], cell["scored"], cell["metrics"]) == (1, 0, {})


def test_a_goal_needs_a_simulator_and_a_simulator_changes_no_single_turn_cell(run, serve, questions):
    write_jsonl("rows.jsonl", [{"goal": GOAL}])
    server = serve()
    with pytest.raises(UserError, match="Add simulator=NAME"):
        run(*TASK, *server.model())
    run(*questions(), *server.model())
    run(*questions(), *both_sides(server))
    assert len(server.requests) == 3


def test_the_built_in_example_rewards_the_right_action_only(run, serve):
    def reply(request):
        if is_customer(request):
            return STOP if len(request["messages"]) > 2 else "Hello."
        return "Done." if request["messages"][-1]["role"] == "tool" else use(request, "cancel", {"booking": "B1"})

    results = run("+sweeps=box_office", *both_sides(serve(reply=reply)))
    assert results.episodes.query("reward == 1")["sample_id"].tolist() == ["cancel"]
    assert only_cell(results)["metrics"]["idle_reward"] == 2 / 6
    assert any("does nothing" in note for note in results.summary["notes"])
