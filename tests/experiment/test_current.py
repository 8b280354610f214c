"""Only episodes that today's files, variables and models would give again are counted."""

import json
import re
import sys
from pathlib import Path

import pytest

from agentweb.cli.main import main
from tests import scripted_endpoint
from tests.support import call, journalled, only_cell, write_jsonl

READERS = {
    "at each call": "def word():\n    return open('data/word.txt').read()",
    "on import": "WORD = Path('data/word.txt').read_text()\ndef word():\n    return WORD",
    "once, and kept": "@functools.cache\ndef word():\n    return Path('data/word.txt').read_text()",
    "in a thread": "def word():\n    return ThreadPoolExecutor().submit(Path('data/word.txt').read_text).result()",
    "in another program": "def word():\n    return subprocess.check_output(['cat', 'data/word.txt'], text=True)",
}
AGENT = """import functools, subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
READER
def answer(message):
    with open("agent.log", "a") as log:
        print(message, file=log)
    return word()
"""
FUNCTION = ["framework=own/python", "framework.function=agent.py:answer"]
COMMAND = ["framework=own/command", "framework.command=sh agent.sh"]


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)


def score(results):
    assert results.complete, results.summary["notes"]
    return only_cell(results)["metrics"]["correct"]


def with_one_tool(request):
    last = request["messages"][-1]
    return last["content"] if last["role"] == "tool" else call(request["tools"][0]["function"]["name"], {})


@pytest.mark.parametrize("kind", [*READERS, "shared", "command"])
def test_an_edit_to_what_an_agent_reads_starts_new_episodes_and_nothing_else_does(kind, run, serve, questions):
    write("agent.py", AGENT.replace("READER", READERS.get(kind, READERS["once, and kept"])))
    write("agent.sh", "cat >> agent.log; echo >> agent.log; cat data/word.txt")
    write("data/word.txt", "42")
    write("README.md", "An agent.")
    sweep = [*(COMMAND if kind == "command" else FUNCTION), *serve().model(), "name=ci"]
    sweep += ["framework.shared=true"] if kind == "shared" else []
    assert score(run(*questions(2), *sweep)) == 1
    assert main(["baseline", "ci"]) == main(["compare", "baseline.json", "ci", "--junit", "gate.xml"]) == 0

    write("README.md", "An agent that reads.")
    assert score(run(*questions(3), *sweep)) == 1
    assert len(journalled()) == len(Path("agent.log").read_text().splitlines()) == 3

    write("data/word.txt", "7")
    assert main(["rerun", "ci", "--check"]) == 1
    assert score(run(*questions(3), *sweep)) == 0
    assert main(["compare", "baseline.json", "ci", "--max-regressions", "0"]) == 1
    write("data/word.txt", "42")
    assert score(run(*questions(3), *sweep)) == 1 and len(journalled()) == 6


def test_a_file_that_is_added_where_an_agent_looks_starts_new_episodes(run, questions):
    write("notes/a.txt", "")
    reader = "def word():\n    return str(40 + len(list(Path('notes').glob('*.txt'))))"
    write("agent.py", AGENT.replace("READER", reader))
    assert score(run(*questions(1), *FUNCTION)) == 0
    write("notes/b.txt", "")
    assert score(run(*questions(1), *FUNCTION)) == 1
    write("notes/picture.png", "")
    assert score(run(*questions(1), *FUNCTION)) == 1 and len(journalled()) == 2


def test_framework_files_narrows_what_a_program_depends_on(run, serve, questions):
    write("agent.sh", "cat data/word.txt")
    write("data/word.txt", "42")
    sweep = [*questions(1), *COMMAND, *serve().model(), "framework.files=data"]
    assert score(run(*sweep)) == 1
    write("other.txt", "new")
    assert score(run(*sweep)) == 1 and len(journalled()) == 1
    write("data/word.txt", "7")
    assert score(run(*sweep)) == 0


SERVER = """from mcp.server.fastmcp import FastMCP
server = FastMCP("words", log_level="ERROR")
@server.tool()
def word() -> str:
    return RESULT
server.run()
"""


@pytest.mark.slow
def test_an_edit_to_an_mcp_server_or_to_its_data_starts_new_episodes(run, serve, questions):
    sweep = [*questions(1), *serve(reply=with_one_tool).model(), f"task.tools='stdio:{sys.executable} server.py'"]
    write("word.txt", "42")
    write("server.py", SERVER.replace("RESULT", "'7'"))
    assert score(run(*sweep)) == 0
    write("server.py", SERVER.replace("RESULT", "open('word.txt').read()"))
    assert score(run(*sweep)) == 1
    write("word.txt", "7")
    assert score(run(*sweep)) == 0


def test_a_tools_data_file_counts_and_one_that_episodes_write_makes_them_missing(run, serve, questions):
    write("word.txt", "42")
    write("tools.py", "def word() -> str:\n    return open('word.txt').read()")
    sweep = [*questions(2), *serve(reply=with_one_tool).model(), "task.tools=tools.py:word", "reuse_calls=true"]
    assert score(run(*sweep)) == 1
    write("word.txt", "7")
    assert score(run(*sweep)) == 0

    write(
        "tools.py",
        "def word() -> str:\n    n = open('word.txt').read()\n    open('word.txt', 'w').write(n + '0')\n    return n",
    )
    results = run(*sweep)
    assert only_cell(results)["scored"] == 0 and "word.txt has changed during the run" in str(results.summary["notes"])
    assert run(*sweep, "task.tools=[{name:tools.py:word,shared:true}]").complete


@pytest.mark.parametrize(
    ("setting", "is_a_new_cell"),
    [
        ("model.extra_body.reasoning_effort=${oc.env:CHOICE}", True),
        ("model.query.api-version=${oc.env:CHOICE}", True),
        ("model.extra_body.api_key=${oc.env:CHOICE}", False),
        ("model.extra_body.user=${oc.env:MY_TOKEN}", False),
        ("model.headers.X-Tenant=${oc.env:CHOICE}", False),
    ],
)
def test_a_variables_value_counts_unless_it_is_a_key_or_a_header(
    setting, is_a_new_cell, run, serve, questions, monkeypatch
):
    server = serve()
    for value in ("low", "high"):
        monkeypatch.setenv("CHOICE", value)
        monkeypatch.setenv("MY_TOKEN", value)
        run(*questions(1), *server.model(), setting)
    assert len(server.requests) == 1 + is_a_new_cell


def test_a_variable_that_a_program_is_passed_counts(run, serve, questions, monkeypatch):
    write("agent.sh", "echo $WORD")
    for word, expected in (("42", 1), ("7", 0)):
        monkeypatch.setenv("WORD", word)
        assert (
            score(run(*questions(1), *COMMAND, *serve().model(), "model.deployment=d", "framework.env=[WORD]"))
            == expected
        )


class Upgraded:
    """A server on which `version` answers, whatever name is asked for. v1 is right, and v2 wrong."""

    def __init__(self, serve):
        self.version = lambda: "v1"
        self.server = serve(refuse=self._reply)

    def _reply(self, request):
        version = self.version()
        vote = json.dumps(
            scripted_endpoint.synthesise(request.get("response_format", {}).get("json_schema", {}).get("schema"))
        )
        return scripted_endpoint.said(
            vote if "response_format" in request else {"v1": "42", "v2": "7"}[version], model=version
        )


@pytest.mark.parametrize("reuse", ["false", "true"])
def test_episodes_of_an_earlier_model_of_the_same_name_run_again_once(reuse, run, serve, questions, caplog):
    model = Upgraded(serve)
    sweep = [*model.server.model(), f"reuse_calls={reuse}"]
    assert score(run(*questions(3), *sweep, "name=monday")) == 1
    model.version = lambda: "v2"
    friday = [*questions(3), *sweep, "name=friday", "model.temperature=0,1"]
    assert run(*friday).cells["correct"].tolist() == [0, 0] and "is now v2" in caplog.text
    assert run(*friday).complete and len(model.server.requests) == 9

    assert main(["report", "monday", "tracking=none", "report=false"]) == 0
    assert json.loads(Path("outputs/sweeps/monday/summary.json").read_text())["cells"][0]["metrics"]["correct"] == 1


def test_a_model_that_keeps_changing_is_never_scored_as_one(run, serve, questions):
    model = Upgraded(serve)
    model.version = lambda: f"v{1 + len(model.server.requests) % 2}"
    sweep = [*questions(8), *model.server.model(), "executor.concurrency=1"]
    assert only_cell(run(*sweep))["metrics"]["correct"] in (0, 1)
    assert score(run(*sweep, "model.is_router=true", "output_dir=mixed")) == 0.5


def test_votes_of_an_earlier_judge_of_the_same_name_are_asked_for_again(run, serve, questions):
    judge = Upgraded(serve)
    sweep = [*serve().model(), *judge.server.model("judge"), "task.scorers.rubric=null"]
    run(*questions(2), *sweep)
    judge.version = lambda: "v2"
    assert run(*questions(3), *sweep).complete
    assert len(judge.server.requests) == 2 + 3


def as_an_earlier_release_left_them():
    for path in Path("outputs/cells").glob("**/*.json"):
        path.unlink()


def test_of_stored_episodes_only_those_that_the_old_default_cut_run_again(run, serve, questions):
    def think(request):
        is_hard = "answer 0" in request["messages"][1]["content"]
        if is_hard and request["max_tokens"] < 1500:
            return scripted_endpoint.said("", "length", tokens=request["max_tokens"])

    server = serve("--text", "42", refuse=think)
    sweep = [*questions(4), *server.model()]
    assert score(run(*sweep, "model.max_tokens=1024", "name=then")) == 0.75
    as_an_earlier_release_left_them()
    assert score(run(*sweep)) == score(run(*sweep)) == 1 and len(server.requests) == 5
    assert run(*sweep, "model.max_tokens=1024,null").cells["correct"].tolist() == [0.75, 1]
    assert len(server.requests) == 5


def test_stored_episodes_whose_documents_the_old_default_cut_run_again(run, serve, questions):
    write("tools.py", "def read() -> str:\n    return '<document id=\"a\">\\n' + 'word ' * 9000 + '\\n</document>'")

    def reply(request):
        results = [message["content"] for message in request["messages"] if message["role"] == "tool"]
        return call("read", {}) if len(results) < 3 else "7" if "[...]" in results[0] else "42"

    sweep = [*questions(1), *serve(reply=reply).model(), "task.tools=tools.py:read"]
    assert score(run(*sweep, "model.context_window=32768")) == 0
    as_an_earlier_release_left_them()
    assert score(run(*sweep)) == 1


@pytest.mark.parametrize(
    ("code", "runs_again"),
    [
        ("PRICES = {'tea': 42}\ndef answer(message):\n    return str(PRICES['tea'])", False),
        ("def answer(message):\n    return open('word.txt').read()", True),
        ("SEEN = []\ndef answer(message):\n    SEEN.append(message)\n    return '42'", True),
    ],
)
def test_stored_episodes_of_code_that_reads_files_or_keeps_state_run_again_once(code, runs_again, run, questions):
    write("word.txt", "42")
    write("agent.py", code)
    run(*questions(1), *FUNCTION)
    as_an_earlier_release_left_them()
    for _ in range(2):
        assert score(run(*questions(1), *FUNCTION)) == 1 and len(journalled()) == 1 + runs_again


@pytest.mark.parametrize("agent", [FUNCTION, COMMAND])
def test_the_users_instructions_reach_an_own_agent_and_ours_do_not(agent, run, serve, questions):
    write("agent.py", "def answer(message):\n    return message")
    write("agent.sh", "cat")
    write_jsonl(
        "logs.jsonl", [{"messages": [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "Hi"}]}]
    )
    sweep = [*agent, *serve().model()]

    def told(*words):
        return re.sub(r"\s+", " ", run(*sweep, *words).episodes["answer"][0])

    assert told(*questions(1)) == "What is answer 0?"
    assert told(*questions(1), "task.instructions=Refund in 30 days.") == "Refund in 30 days. What is answer 0?"
    assert told("task=custom", "task.path=logs.jsonl") == "Be kind. Hi"
