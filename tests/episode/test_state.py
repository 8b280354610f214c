"""`task.environment`, as a user would write one."""

import json
import random
from pathlib import Path

import pytest

from agentweb import UserError
from agentweb.core.state import call_differences, differences
from tests.episode.players import say, use
from tests.support import journalled, only_cell, options, write_jsonl

SHOP = '''
import sqlite3

class Shop:
    def __init__(self, stock, owner="nobody"):
        self.stock, self.sold, self.owner = stock, set(), owner
        self._books = sqlite3.connect(":memory:")  # usable only on the thread that opened it
        with open("opened", "a") as file:
            file.write("x")

    def sell(self, product: str, count: int = 1) -> str:
        """Sell a product."""
        self._books.execute("select 1")
        self.stock[product] -= count
        self.sold.add(product)
        return f"{self.stock[product]} left"

    async def hand_over(self) -> str:
        """Pass the customer to a person."""
        self.conversation_over = True
        return "passed on"

    def close(self):
        self._books.close()
        with open("closed", "a") as file:
            file.write("x")
'''
TASK = ["task=custom", "task.path=rows.jsonl", "task.environment=shop.py:Shop"]
SELL_TWO = {"name": "sell", "arguments": {"product": "lamp", "count": 2}}


@pytest.fixture(autouse=True)
def _shop():
    Path("shop.py").write_text(SHOP)


def row(question="Two lamps, please.", lamps=5, **more):
    return {"question": question, "stock": {"lamp": lamps}, **more}


def closed():
    """Every shop is closed. Planning opens one too, to check what the rows expect."""
    assert Path("closed").read_text() == Path("opened").read_text()
    return len(Path("closed").read_text())


def seller(request):
    if " left" in json.dumps(request["messages"]):
        return say(request, "Sold.")
    return use(request, "sell", SELL_TWO["arguments"])


def test_each_kind_of_expectation_is_scored_and_a_new_scorer_needs_no_rerun(run, serve):
    rows = {
        "state": row(expected_state={"stock": {"lamp": 3}, "sold": ["lamp"]}),
        "other state": row(expected_state={"stock": {"lamp": 4}}),
        "unchanged": row(expected_state={"stock": {"lamp": 5}}),
        "calls": row(expected_calls=[SELL_TWO]),
        "other calls": row(expected_calls=["sell", "sell"]),
        "no calls": row(expected_calls=[]),
        "answer": row(answer="Sold"),
    }
    write_jsonl("rows.jsonl", [{"id": name, **one} for name, one in rows.items()])
    server = serve(reply=seller)
    results = run(*TASK, *server.model())
    episodes = results.episodes.set_index("sample_id").loc[list(rows)]
    assert episodes["reward"].tolist() == [1, 0, 0, 1, 0, 0, 1]
    assert episodes["idle_reward"].tolist() == [0, 0, 1, 0, 0, 1, 0]
    assert only_cell(results)["main_metric"] == "reward" and "stock" not in only_cell(results)["metrics"]
    assert [tool["function"]["name"] for tool in server.requests[0]["tools"]] == ["sell", "hand_over"]
    assert "expected_" not in Path(next(Path("outputs").rglob("episodes.jsonl"))).read_text()

    Path("left.py").write_text(
        "class Left:\n    async def score(self, episode, gold, judge): return {'left': episode.state['stock']['lamp']}"
    )
    again = run(*TASK, *server.model(), "task.scorers.left._target_=left.py:Left")
    assert (only_cell(again)["metrics"]["left"], len(server.requests)) == (3, 14)


def test_a_spreadsheet_gives_the_same_as_json(run, serve):
    Path("rows.csv").write_text(
        'Question;Stock;Expected State\nTwo lamps.;"{""lamp"": 5}";"{\'stock\': {\'lamp\': 3}}"\n'.replace(
            "Stock", "stock"
        )
    )
    assert only_cell(run(*TASK, "task.path=rows.csv", *serve(reply=seller).model()))["metrics"]["reward"] == 1


@pytest.mark.slow
def test_methods_are_tools_under_every_framework_and_wire_and_one_can_end_the_conversation(run, serve):
    def reply(request):
        if " left" in json.dumps(request["messages"]):
            return use(request, "hand_over", {})
        return use(request, "sell", SELL_TWO["arguments"])

    write_jsonl("rows.jsonl", [row(turns=["Never sent."], expected_state={"stock": {"lamp": 3}})])
    server = serve(reply=reply)
    cells = run(*TASK, *server.model(), "framework=all", "protocol=standard,mcp,a2a").summary["cells"]
    assert len(cells) == 3 * len(options("framework")) <= closed()
    assert all(
        (one["metrics"]["reward"], one["model_calls"], one["outcomes"]) == (1, 2, {"answered": 1}) for one in cells
    )


def test_with_64_episodes_at_once_no_state_passes_between_episodes_or_trials(run, serve):
    write_jsonl("rows.jsonl", [row(f"Order {n}", n, expected_state={"stock": {"lamp": n - 2}}) for n in range(32)])
    server = serve("--latency-ms", 50, reply=seller)
    cell = only_cell(run(*TASK, *server.model(), "trials=4", "executor.concurrency=64"))
    assert (cell["scored"], cell["metrics"]["reward"], closed()) == (128, 1, 1 + 128)


def test_it_is_closed_on_every_path_and_a_retry_starts_afresh(run, serve):
    def refuse(request):
        return len(server.requests) == 2 and (500, "oops")  # after the sale

    write_jsonl("rows.jsonl", [row(expected_state={"stock": {"lamp": 3}})])
    server = serve(reply=seller, refuse=refuse)
    assert only_cell(run(*TASK, *server.model(), "model.retries=0"))["metrics"]["reward"] == 1
    endless = serve(
        reply=lambda request: use(request | {"tools": server.requests[0]["tools"]}, "sell", {"product": "lamp"})
    )
    limited = only_cell(run(*TASK, *endless.model(), "strategy.max_turns=2"))
    assert (limited["outcomes"], limited["metrics"]["reward"]) == ({"limit": 1}, 0)
    slow = [*serve("--latency-ms", 60_000).model(), "executor.episode_timeout_s=0.5", "executor.episode_retries=0"]
    assert only_cell(run(*TASK, *slow))["missing"] == 1
    assert (closed(), len(journalled())) == (3 + 4, 4)


def test_an_environment_that_cannot_be_set_up_is_no_score(run, serve):
    Path("shop.py").write_text(SHOP.replace('sqlite3.connect(":memory:")', "1 / 0"))
    write_jsonl("rows.jsonl", [row(expected_state={})])
    results = run(*TASK, *serve().model())
    assert only_cell(results)["missing"] == 1 and "Shop could not be set up: ZeroDivisionError" in journalled()[0].error


@pytest.mark.parametrize(
    ("one", "overrides", "message"),
    [
        ({"question": "Hi"}, [], "Shop needs stock"),
        (row(expected_state="{broken"), [], "expected_state is not a JSON list or object"),
        (row(expected_calls=[{"name": "sell", "count": 2}]), [], "expected_calls holds"),
        (row(expected_state={"stock": {}}), ["task.environment=null"], "Set task.environment"),
        (row(), ["task.environment=os.getcwd"], "is not a class"),
    ],
)
def test_a_mistake_is_named_when_planning(run, serve, one, overrides, message):
    write_jsonl("rows.jsonl", [one])
    with pytest.raises(UserError, match=message):
        run(*TASK, *serve().model(), *overrides)


def test_differences_name_the_place():
    expected, found = {"orders": {"7": {"paid": True}}}, {"orders": {"7": {"paid": 1}, "8": {}}, "log": []}
    assert differences(expected, found) == [
        "state.orders.7.paid: expected true, found 1",
        "state.orders.8: expected nothing, found {}",
    ]
    assert differences({"total": 5}, {"total": 5.0}) == []


def test_calls_match_in_any_order_unless_it_is_asked_for():
    expected = [
        {"name": "add", "arguments": {}},
        {"name": "add", "arguments": {"n": 1}},
        {"name": "pay", "arguments": {}},
    ]
    made = [{"name": name, "arguments": {"n": n}} for name, n in [("add", 2), ("look", 0), ("add", 1), ("pay", 0)]]
    assert call_differences(expected, made, ordered=True) == []
    for seed in range(20):
        assert call_differences(expected, random.Random(seed).sample(made, 4), ordered=False) == []
    assert call_differences(expected, made[::-1], ordered=True)[0].startswith("called in another order")
    assert call_differences(expected, made[2:], ordered=False) == ["not called: add(n=1)"]
