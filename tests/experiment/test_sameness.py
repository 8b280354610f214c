"""The contract of sameness: two identical stacks get identical scores, in any order, at any concurrency, and resumed.

Every kind of agent and tool here keeps state. It answers `fresh` only if no other episode has been there before it.
"""

import logging
import sys
from pathlib import Path

import pytest

from tests.support import call, journalled

PROJECT = {
    "state/__init__.py": "",
    "state/seats.py": "TAKEN = []",
    "shop.py": '''
import asyncio, functools, importlib
from state import seats

def book() -> str:
    """Book the seat."""
    seats.TAKEN.append(1)
    return "fresh" if len(seats.TAKEN) == 1 else "taken"

async def book_later() -> str:
    """Book the seat."""
    await asyncio.sleep(0.01)
    return book()

def book_by_a_late_import() -> str:
    """Book the seat."""
    import state.seats
    assert state.seats is seats is importlib.import_module("state.seats")
    return book()

class Clerk:
    calls = 0
    def __call__(self) -> str:
        """Book the seat."""
        Clerk.calls += 1
        return "fresh" if Clerk.calls == 1 else "taken"

clerk = Clerk()

class Office:
    def reserve(self) -> str:
        """Book the seat."""
        return book()

def answer(message):
    return book()

def answer_after_the_tool(message, tools):
    return "fresh" if [tools["book"](), book()] == ["fresh", "taken"] else "apart"
''',
    "data/seats.txt": "",
    "agent.sh": """
cat > message.txt; mine=$(cat message.txt); echo x >> data/seats.txt; sleep 0.05
[ "$(cat data/seats.txt)" = x ] && [ "$(cat message.txt)" = "$mine" ] && mkdir made && echo fresh
""",
    "server.py": """
from mcp.server.fastmcp import FastMCP
server = FastMCP("seats", log_level="ERROR")
@server.tool()
def book() -> str:
    with open("data/seats.txt", "a") as seats:
        seats.write("x")
    return "fresh" if open("data/seats.txt").read() == "x" else "taken"
server.run()
""",
}
FUNCTION = "framework=own/python"
KINDS = {
    "a function": ["task.tools=shop.py:book"],
    "a module's function": ["task.tools=shop.book_by_a_late_import"],
    "an async function": ["task.tools=shop.py:book_later"],
    "an object": ["task.tools=shop.py:clerk"],
    "an environment": ["task.environment=shop.py:Office"],
    "a function over a wire": ["task.tools=shop.py:book", "protocol=mcp"],
    "an MCP server": [f"task.tools='stdio:{sys.executable} server.py'"],
    "an agent's function": [FUNCTION, "framework.function=shop.py:answer"],
    "a metered function": [FUNCTION, "framework.function=shop.py:answer", "framework.metered=true"],
    "an agent and its tool": [FUNCTION, "framework.function=shop.answer_after_the_tool", "task.tools=shop.book"],
    "a command": ["framework=own/command", "framework.command=sh agent.sh"],
}
MARKS = {"a function over a wire": pytest.mark.slow, "an MCP server": pytest.mark.soak}


@pytest.fixture
def project(serve):
    for name, text in PROJECT.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    Path("q.csv").write_text("\n".join(["question,answer", *(f"Seat {number}?,fresh" for number in range(3))]))

    def reply(request):
        last = request["messages"][-1]
        return last["content"] if last["role"] == "tool" else call(request["tools"][0]["function"]["name"], {})

    yield ["task=custom", "task.path=q.csv", *serve(reply=reply).model()]
    for name in ("shop", "state", "state.seats"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("kind", [pytest.param(kind, marks=MARKS.get(kind, ())) for kind in KINDS])
def test_identical_stacks_get_identical_scores(kind, project, run):
    sweep = [*project, *KINDS[kind]]
    run(*sweep, "revision=b", "task.limit=1", "executor.concurrency=1")
    resumed = run(*sweep, "revision=a,b", "executor.concurrency=8")
    in_turn = run(*sweep, "revision=b,a", "executor.concurrency=1", "task.limit=1", "output_dir=again")
    for results in (resumed, in_turn):
        assert results.complete and set(results.episodes["answer"]) == {"fresh"}, results.summary["notes"]
    assert len(journalled()) == 6 and Path("data/seats.txt").read_text() == ""


@pytest.mark.slow
def test_on_ray_too_and_what_workers_read_is_seen(project, run):
    Path("word.txt").write_text("fresh")
    Path("agent.py").write_text(
        "import shop\ndef answer(message):\n    return shop.book().replace('fresh', open('word.txt').read())"
    )
    agents = ["framework=own/python,own/command", "framework.function=agent.py:answer", "framework.command=sh agent.sh"]
    assert run(*project, *agents, "executor=ray").cells["correct"].tolist() == [1, 1]
    Path("word.txt").write_text("stale")
    assert run(*project, *agents).cells["correct"].tolist() == [0, 1]


def test_a_shared_tool_keeps_its_state(project, run):
    results = run(*project, "task.tools=[{name:shop.py:book,shared:true}]", "executor.concurrency=1")
    assert results.episodes["answer"].tolist() == ["fresh", "taken", "taken"]


TYPED = '''
from __future__ import annotations
import dataclasses, enum, logging, pickle, pydantic

log = logging.getLogger("typed-shop")
log.addHandler(logging.FileHandler("shop.log"))

class Size(enum.Enum):
    SMALL = "small"

class Order(pydantic.BaseModel):
    size: Size

@dataclasses.dataclass
class Receipt:
    size: Size

def order(order: Order) -> str:
    """Order."""
    log.warning("ordered")
    return "fresh" if pickle.loads(pickle.dumps(Receipt(order.size))).size is Size.SMALL else "another class"
'''


def test_an_episodes_classes_are_its_own_and_its_log_has_each_line_once(project, run, serve):
    Path("typed.py").write_text(TYPED)
    server = serve(
        reply=lambda request: (
            request["messages"][-1]["content"]
            if len(request["messages"]) > 2
            else call("order", {"order": {"size": "small"}})
        )
    )
    results = run(*project, *server.model(), "task.tools=typed.py:order", "executor.concurrency=1")
    logging.getLogger("typed-shop").handlers.pop().close()
    assert set(results.episodes["answer"]) == {"fresh"} and Path("shop.log").read_text() == "ordered\n" * 3
    assert not [name for name in sys.modules if "__episode" in name]


def test_a_command_finds_what_lies_beside_its_project(run, serve, questions, monkeypatch):
    Path("tools").mkdir()
    Path("tools/agent.sh").write_text("cat ../word.txt")
    Path("word.txt").write_text("42")
    Path("project").mkdir()
    monkeypatch.chdir("project")
    sweep = [*questions(1), "task.path=../questions.csv", *serve().model()]
    results = run(*sweep, "framework=own/command", "framework.command=sh ../tools/agent.sh")
    assert results.episodes["answer"].tolist() == ["42"]


DATABASE = """
import sqlite3
seats = sqlite3.connect(":memory:")
def book(): return seats.execute("select 'fresh'").fetchone()[0]
def rows(): return (word for (word,) in seats.execute("select 'fresh'"))
async def book_later(): return book()
def answer(message): return book()
class Office:
    def reserve(self): return book()
"""


@pytest.mark.parametrize(
    ("stack", "scored"),
    [
        (["task.tools=database.py:book", "protocol=standard,mcp"], 6),
        (["task.tools=database.py:rows"], 3),
        ([FUNCTION, "framework.function=database.py:answer"], 3),
        (["task.environment=database.py:Office"], 3),
        (["task.tools=database.py:book_later"], 0),
        (["task.tools=[{name: database.py:book, shared: true}]"], 0),
    ],
)
def test_a_connection_that_a_module_opens_works_at_any_concurrency_or_is_never_scored(stack, scored, project, run):
    Path("database.py").write_text(DATABASE)
    results = run(*project, *stack, "executor.concurrency=8", "executor.episode_retries=0")
    assert results.cells["scored"].sum() == scored
    for episode in journalled():
        assert "fresh" in episode.answer if scored else "same thread" in episode.error
