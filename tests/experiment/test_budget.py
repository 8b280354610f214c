"""A budget holds for every role, and for calls that nobody counted."""

import pytest

from agentweb import UserError
from agentweb.cli.main import main
from tests import scripted_endpoint
from tests.support import only_cell


def priced(key, usd_a_million):
    return [f"{key}.price.input={usd_a_million}", f"{key}.price.output={usd_a_million}"]


def usd_of(server, usd_a_million):
    return (server.stats["prompt_tokens"] + server.stats["completion_tokens"]) * usd_a_million / 1e6


def test_the_judge_counts_in_the_budget_and_the_total_but_in_no_stacks_cost(run, serve, questions, capsys):
    agents, judge = serve(), serve()
    sweep = [*questions(20), *agents.model(), *priced("model", 1), *judge.model("judge"), *priced("judge", 100)]
    results = run(*sweep, "budget.usd=0.1", "name=judged")
    spent, one_vote = usd_of(agents, 1) + usd_of(judge, 100), usd_of(judge, 100) / len(judge.requests)
    assert 0.1 <= spent < 0.1 + 1.5 * one_vote and not results.complete
    assert results.summary["spent"]["cost_usd"] == pytest.approx(spent)
    assert only_cell(results)["cost_usd"] == pytest.approx(usd_of(agents, 1))
    assert f"${spent:.4f} (agents:" in results.summary["notes"][-1]

    votes = len(judge.requests)
    run(*sweep, "budget.usd=0.1", "name=judged")
    assert main(["score", "judged", "tracking=none", "report=false"]) == 1 and len(judge.requests) == votes
    assert main(["status", "judged"]) == 0 and f"${spent:.4f}" in capsys.readouterr().out
    assert main(["score", "judged", "budget.usd=100", "tracking=none", "report=false"]) == 0


def test_episodes_in_flight_pass_a_budget_by_no_more_than_one(run, serve, questions):
    server = serve("--latency-ms", 20)
    run(*questions(100), *server.model(), "budget.tokens=1000", "executor.concurrency=64")
    tokens = server.stats["prompt_tokens"] + server.stats["completion_tokens"]
    assert 1000 <= tokens < 1000 + 1.1 * tokens / len(server.requests) and server.stats["peak_concurrency"] > 8


def test_calls_with_no_count_are_estimated_for_the_budget_and_unknown_for_the_stack(run, serve, questions):
    uncounted = scripted_endpoint.http(200, {"choices": [{"message": {"content": "42"}, "finish_reason": "stop"}]})
    server = serve(refuse=lambda _: uncounted)
    results = run(*questions(20), *server.model(), *priced("model", 1000), "budget.usd=0.1")
    assert 1 <= len(server.requests) <= 3 and only_cell(results)["cost_usd"] is None
    assert results.summary["spent"]["estimated_tokens"] == results.summary["spent"]["tokens"] >= 100


def test_calls_that_time_out_are_estimated_and_not_sent_on_and_on(run, serve, questions):
    server = serve("--latency-ms", 2000)
    results = run(*questions(5), *server.model(), "model.timeout_s=0.1", "budget.tokens=100")
    assert len(server.requests) == 2 and results.summary["spent"]["estimated_tokens"] >= 100


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["budget.usd=1", "judge=endpoint", "judge.base_url=http://127.0.0.1:9", "judge.name=j"], "set judge.price"),
        (["budget.tokens=1", "framework=own/python", "framework.function=json.dumps"], "framework.metered=true"),
        (["budget.tokens=1", "framework=own/a2a", "framework.url=http://127.0.0.1:9"], "does not see"),
        (["budget.usd=1", "framework=own/command", "framework.command=cat", "framework.keep_model=true"], "any price"),
    ],
)
def test_a_budget_that_cannot_be_enforced_is_refused(words, message, run, serve, questions):
    server = serve()
    with pytest.raises(UserError, match=message):
        run(*questions(), *server.model(), *priced("model", 1), *words)
    assert not server.requests
