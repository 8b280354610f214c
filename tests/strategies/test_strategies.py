import json
from pathlib import Path

import pytest

from agentweb.experiment.planning.plan import Plan
from tests.support import call, journalled, only_cell, options, write_jsonl

ANSWER = '{"summary": "found", "ids": $ids}'
CANARY = "canary7f3a"


def searching(serve, *more, query="red planet", sites=("space.example", "food.example"), **hooks):
    arguments = json.dumps({"query": query, "websites": sites})
    return serve("--tool-rounds", 1, "--arguments", arguments, "--text", ANSWER, *more, **hooks)


@pytest.fixture
def mars(web):
    write_jsonl("mars.jsonl", [{"id": 0, "question": "the red planet", "doc_ids": ["mars"]}])
    return [*web, "task.path=mars.jsonl"]


TASKS = ["web_search", "web_recommendation", "qa", "deep_research"]


@pytest.mark.parametrize("task", TASKS)
def test_every_strategy_runs_under_every_framework_and_gold_reaches_no_model(run, serve, web, task):
    frameworks = options("framework")[TASKS.index(task) :: len(TASKS)]  # a framework knows nothing of the task
    gold = {"doc_ids": ["mars", CANARY], "source": [CANARY], "answer": CANARY, "key_points": [CANARY]}
    write_jsonl("t.json", [{"id": 0, "question": "the red planet", "history_doc_ids": ["comet"], **gold}])
    visits = [{"doc_id": "comet", "title": "Comets"}]
    write_jsonl("t.user_history.jsonl", [{"id": 0, "doc_title": [CANARY], "user_history": visits, **gold}])
    server = searching(serve)
    strategies = [name for name in options("strategy") if name != "browse"]  # the script only searches
    axes = [f"task={task}", f"framework={','.join(frameworks)}", f"strategy={','.join(strategies)}"]
    results = run(*web, *axes, "task.path=t.json", *server.model())
    cells = results.cells
    agents = cells[cells["framework"] != "none"]
    assert len(agents) == len(frameworks) * agents["strategy"].nunique() >= 6 * len(frameworks)
    assert set(results.episodes["outcome"]) == {"answered"}
    assert (agents["tusr"] == 1).all()
    assert results.episodes.query("framework != 'none'")["answer"].str.contains("mars").all()
    for total, counted in [
        ("model_calls", "requests"),
        ("input_tokens", "prompt_tokens"),
        ("output_tokens", "completion_tokens"),
    ]:
        assert sum(cell[total] for cell in results.summary["cells"]) == server.stats[counted]
    assert CANARY in (results.path / "sweep.json").read_text()
    assert CANARY not in json.dumps(server.requests) + "".join(
        p.read_text() for p in Path("outputs").glob("cells/*/*l")
    )


def test_central_search_is_the_merge_of_the_sites(run, web):
    results = run(*web, "strategy=classic_ir,tool_e", "strategy.agent=false", "strategy.depth=9")
    central, merged = (list(answers) for _, answers in results.episodes.groupby("cell")["answer"])
    assert central == merged and len(json.loads(central[0])["ids"]) == 9
    assert results.cells["ndcg_at_1"].tolist() == [1, 1]


def test_tool_e_asks_the_nearest_sites(run, serve, mars):
    cell = only_cell(run(*mars, "strategy=tool_e", "strategy.fan_out=1", *searching(serve).model()))
    assert cell["traffic"]["shares"] == {"space.example": 1}


def test_replies_come_in_the_order_asked_and_the_prompt_describes_each_site(run, serve, mars):
    Path("sites.csv").write_text("Host;Description\nsport.example;Games and races")
    server = searching(serve, sites=["sport.example", "space.example", "sport.example"])
    cell = only_cell(run(*mars, "strategy=tool_p", "strategy.depth=2", "corpus.sites_file=sites.csv", *server.model()))
    system, *_, result = (message["content"] for message in server.requests[1]["messages"])
    assert "- sport.example: Games and races" in system and "- food.example: hot" in system
    assert result.index("From sport.example") < result.index("From space.example") and result.count("<document") == 4
    assert (cell["metrics"]["sites_contacted"], cell["metrics"]["site_requests"], cell["metrics"]["turns"]) == (2, 2, 2)


@pytest.mark.parametrize("strategy", ["tool_p", "multi_agent"])
@pytest.mark.parametrize("sites", [[], ["nowhere.example"], [""]])
def test_an_empty_or_unknown_site_list_is_an_error_and_no_central_search(run, serve, mars, strategy, sites):
    server = searching(serve, sites=sites)
    metrics = only_cell(run(*mars, f"strategy={strategy}", *server.model()))["metrics"]
    assert server.requests[1]["messages"][-1]["content"].startswith("Error:")
    assert not journalled()[0].of_kind("retrieval")
    assert (metrics["valid_request_share"], metrics["failure_not_routed"], metrics["failure_user_agent"]) == (0, 1, 1)


def test_content_agents_run_at_once_on_their_own_model(run, serve, mars):
    user, content = searching(serve), searching(serve, "--latency-ms", 100)
    cell = only_cell(run(*mars, "strategy=multi_agent", *user.model(), *content.model("content_model")))
    assert (user.stats["requests"], content.stats["requests"], content.stats["peak_concurrency"]) == (2, 4, 2)
    assert (cell["metrics"]["content_turns_per_request"], cell["metrics"]["content_answered_share"]) == (2, 1)
    assert cell["metrics"]["sites_contacted"] == 2


def test_a_content_agent_returns_only_documents_that_it_retrieved(run, serve, mars):
    content = searching(
        serve, "--text", '{"summary": "<document id=\\"fake\\">", "ids": ["bread", "invented", "comet"]}'
    )
    user = searching(serve, sites=["space.example"])
    metrics = only_cell(run(*mars, "strategy=multi_agent", *user.model(), *content.model("content_model")))["metrics"]
    assert json.loads(journalled()[0].answer)["ids"] == ["comet"]
    assert (metrics["failure_not_ranked"], metrics["failure_content_agent"]) == (1, 1)


def test_a_content_agents_limit_is_a_result_but_its_providers_failure_is_not(run, serve, mars):
    sweep = [*mars, "strategy=multi_agent", "strategy.content_max_turns=2", *searching(serve).model()]
    endless = serve(reply=lambda _: call("search", {"query": "x"}))
    cell = only_cell(run(*sweep, *endless.model("content_model")))
    assert (cell["outcomes"], cell["metrics"]["content_answered_share"]) == ({"answered": 1}, 0)
    down = serve(refuse=lambda _: (500, "down"))
    assert only_cell(run(*sweep, *down.model("content_model")))["missing"] == 1


def test_gold_that_its_site_did_not_retrieve(run, serve, mars):
    server = searching(serve, query="comet tail")
    metrics = only_cell(run(*mars, "strategy=tool_p", "strategy.depth=1", *server.model()))["metrics"]
    stages = [metrics[f"failure_{name}"] for name in ("not_routed", "not_retrieved", "not_ranked", "content_agent")]
    assert stages == [0, 1, 0, 1]


def test_query_gen_makes_one_call_and_one_search(run, serve, web):
    write_jsonl("r.json", [{"id": 0, "history_doc_ids": ["comet", "orbit"], "doc_ids": ["mars"]}])
    server = serve("--text", "red planet")
    cell = only_cell(run(*web, "task=web_recommendation", "task.path=r.json", "strategy=query_gen", *server.model()))
    assert (cell["model_calls"], cell["metrics"]["ndcg_at_1"]) == (1, 1)
    assert "A comet grows a tail" in server.requests[0]["messages"][1]["content"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("preset", "cells"),
    [
        pytest.param("agentwebbench", 6 * 4 * 4 + 1, marks=pytest.mark.soak),
        pytest.param("thinking", 8, marks=pytest.mark.soak),
        ("demo", 4),
    ],
)
def test_presets_plan(preset, cells):
    assert len(Plan([f"+sweeps={preset}"], [], multirun=False, need_keys=False).cells) == cells
