import asyncio
import json
import re
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

import agentweb
from agentweb.cli.main import main
from agentweb.experiment.model_servers.servers import Servers
from agentweb.storage.locks import locked
from tests.support import AGENTWEB, journalled, only_cell


def asked(request):
    return int(request["messages"][1]["content"].split()[-1].rstrip("?"))


def test_a_finished_sweep_starts_nothing_and_gives_the_same_report(run, serve, questions, monkeypatch):
    server = serve()
    first = run(*questions(), *server.model(), "report=true")
    page = (first.path / "report.html").read_bytes()
    monkeypatch.setattr(Servers, "start", None)
    second = run(*questions(), *server.model(), "report=true")
    assert (len(server.requests), first.path, first.summary) == (3, second.path, second.summary)
    assert second.complete and (second.path / "report.html").read_bytes() == page


def test_a_finished_sweep_is_scored_again_only_if_something_has_changed(run, serve, questions, capsys):
    def scored(value):
        Path("metric.py").write_text(
            f"class M:\n    async def score(self, *_):\n        print('scoring')\n        return {{'m': {value}}}"
        )
        run(*overrides, "task.scorers.m._target_=metric.py:M", "name=s")
        return "scoring" in capsys.readouterr().out, only_cell(agentweb.load("s"))["metrics"]["m"]

    overrides = [*questions(), *serve().model()]
    assert [scored(1), scored(1), scored(0.5)] == [(True, 1), (False, 1), (True, 0.5)]


def test_a_larger_limit_and_more_trials_run_only_what_is_new(run, serve, questions):
    server = serve()
    run(*questions(30), *server.model(), "task.limit=10")
    cell = only_cell(run(*questions(30), *server.model(), "task.limit=20", "trials=2"))
    assert cell["scored"] == len(server.requests) == 40
    assert len({request["seed"] for request in server.requests}) == 40


def test_an_edited_question_runs_again_and_edited_gold_is_only_rescored(run, serve, questions):
    server = serve("--text", "42")
    overrides = [*questions(), *server.model()]
    run(*overrides)
    Path("questions.csv").write_text("id,question,answer\nq0,What is answer 0?,7\nq1,Something else?,42")
    results = run(*overrides)
    assert len(server.requests) == 4
    assert dict(results.episodes[["sample_id", "exact_match"]].values) == {"q0": 0, "q1": 1}


def test_lost_episodes_are_shown_apart_and_run_by_the_next_invocation(run, serve, questions):
    server = serve(
        reply=lambda r: "42" if asked(r) % 10 else "no", refuse=lambda r: asked(r) % 10 == 1 and (500, "oops")
    )
    overrides = [*questions(100), *server.model(), "model.retries=0"]
    results = run(*overrides)
    cell = only_cell(results)
    assert (cell["planned"], cell["scored"], cell["missing"], results.complete) == (100, 90, 10, False)
    assert (cell["metrics"]["f1"], cell["main_metric_if_missing_failed"]) == pytest.approx((80 / 90, 80 / 100))
    server.refuse, before = None, len(server.requests)
    assert run(*overrides).complete and len(server.requests) == before + 10


def test_spend_on_failed_attempts_is_shown_apart(run, serve, questions):
    server = serve("--tool-rounds", 1, refuse=lambda _: len(server.requests) == 2 and (500, "oops"))
    cell = only_cell(run(*questions(1), *server.model(), "task.tools=datetime", "model.retries=0"))
    assert cell["model_calls"] == 2 and cell["wasted"]["input_tokens"] > 0
    assert cell["input_tokens"] + cell["wasted"]["input_tokens"] == server.stats["prompt_tokens"]


def test_with_the_endpoint_down_episodes_are_missing_and_the_status_is_1(questions, capsys):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        model = ["model=qwen", f"model.base_url=http://127.0.0.1:{unused.getsockname()[1]}/v1", "model.backoff_s=0"]
        assert main(["run", *questions(200), *model, "tracking=none", "name=down"]) == 1
    cell = only_cell(agentweb.load("down"))
    assert (cell["missing"], cell["metrics"]) == (200, {})
    assert len(journalled()) <= 8 and re.search(r"cannot connect.*refused", capsys.readouterr().out)


def test_an_endpoint_that_always_fails_is_given_up_soon(run, serve, questions):
    server = serve(refuse=lambda _: (503, "busy"))
    run(*questions(200), *server.model(), "model.retries=0", "model.temperature=0,0.5,1")
    assert len(server.requests) < 30


def test_one_mishap_that_hits_every_episode_in_flight_stops_nothing(run, serve, questions):
    async def chat(body):
        if len(server.requests) < 8:
            server.requests.append(body)
            while len(server.requests) < 8:
                await asyncio.sleep(0.01)
            return None  # all eight connections drop at once
        return await working(body)

    server = serve("--latency-ms", 50)
    working, server.chat = server.chat, chat
    assert run(*questions(20), *server.model(), "model.retries=0").complete
    assert len(journalled()) == 28


def test_one_cells_failure_spares_the_rest(run, serve, questions):
    server = serve("--latency-ms", 20, refuse=lambda request: request["temperature"] == 1 and (400, "unsupported"))
    assert run(*questions(40), *server.model(), "model.temperature=1,0").cells["scored"].tolist() == [0, 40]


def test_cells_are_interleaved_within_the_concurrency(run, serve, questions):
    server = serve("--latency-ms", 100)
    run(*questions(12), *server.model(), "model.name=a,b", "executor.concurrency=4")
    assert server.stats["peak_concurrency"] == 4
    assert 4 <= [request["model"] for request in server.requests[:12]].count("a") <= 8


def test_a_budget_stops_the_sweep_and_a_larger_one_resumes_it(run, serve, questions):
    server = serve()
    overrides = [*questions(50), *server.model(), "executor.concurrency=1"]
    stopped = only_cell(run(*overrides, "budget.tokens=500"))
    assert 500 <= stopped["input_tokens"] + stopped["output_tokens"] < 600
    assert only_cell(run(*overrides, "budget.tokens=500"))["scored"] == stopped["scored"]
    assert run(*overrides, "budget.tokens=50000").complete and len(server.requests) == 50


def test_a_torn_journal_line_costs_only_its_episode(run, serve, questions, capsys):
    server = serve()
    overrides = [*questions(), *server.model()]
    run(*overrides)
    [journal] = Path("outputs").glob("cells/*/episodes.jsonl")
    journal.write_bytes(journal.read_bytes()[:-40])
    assert main(["run", *overrides, "tracking=none"]) == 0
    assert (len(server.requests), len(journalled())) == (4, 3)
    assert "line 4 is incomplete" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("room", "in_flight"), [pytest.param("160k", 1, marks=pytest.mark.soak), ("160k", 8), ("32k", 0)]
)
def test_a_full_disk_loses_nothing_that_was_recorded(run, serve, questions, room, in_flight):
    """With the least room, the disk is full before the first episode."""
    Path("small").mkdir()
    mounted = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        f'mount -t tmpfs -o size={room} none small && eval "$0"',
    ]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"], capture_output=True).returncode:
        pytest.skip("no small file system can be mounted")
    server = serve()
    overrides = [*questions(200), *server.model(), "tracking=none", f"executor.concurrency={in_flight or 1}"]
    script = f"{shlex.join([*AGENTWEB, 'run', *overrides, 'output_dir=small'])}; s=$?; cp -r small outputs; exit $s"
    done = subprocess.run([*mounted, script], capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert "No space left on device" in done.stderr and "make room, and resume" in done.stderr
    kept, sent = journalled(), len(server.requests)
    assert bool(kept) == bool(in_flight) and len(kept) < 200 and sent <= len(kept) + in_flight
    assert run(*overrides).complete
    assert journalled()[: len(kept)] == kept and len(server.requests) == sent + 200 - len(kept)


def test_a_journal_is_plain_json_with_each_message_once(run, serve, questions):
    run(*questions(1), *serve("--tool-rounds", 3).model(), "task.tools=datetime")
    [journal] = Path("outputs").glob("cells/*/episodes.jsonl")
    header, episode = map(json.loads, journal.read_text().splitlines())
    assert header["format"] == 2 and header["labels"]["framework"] == "plain"
    assert sum(isinstance(m, dict) and m["role"] == "system" for m in episode["messages"]) == 1


def test_a_journal_of_a_later_format_is_refused(run, serve, questions):
    overrides = [*questions(), *serve().model()]
    run(*overrides)
    [journal] = Path("outputs").glob("cells/*/episodes.jsonl")
    journal.write_text(journal.read_text().replace('"format": 2', '"format": 99'))
    with pytest.raises(agentweb.UserError, match="Upgrade agentweb"):
        run(*overrides)


def test_a_second_run_on_the_same_cells_is_refused(run, serve, questions):
    overrides = [*questions(), *serve().model()]
    run(*overrides)
    [cell] = Path("outputs/cells").iterdir()
    with locked(Path("outputs"), "first", [cell.name]), pytest.raises(agentweb.UserError, match="Another run"):
        run(*overrides, "name=second")


def test_a_hung_tool_is_an_error_result_and_a_hung_episode_is_missing(run, serve, questions):
    Path("slow.py").write_text("import time\ndef nap() -> str:\n    time.sleep(60)")
    server = serve("--tool-rounds", 1)
    overrides = [*questions(1), *server.model(), "task.tools=slow.py:nap", "executor.episode_retries=0"]
    assert only_cell(run(*overrides, "task.tool_timeout_s=0.05"))["scored"] == 1
    assert "no result in 0.05 s" in server.requests[-1]["messages"][-1]["content"]
    assert only_cell(run(*overrides, "executor.episode_timeout_s=0.2"))["missing"] == 1


@pytest.mark.parametrize("value", ["1 / 0", "open('absent')"])
def test_a_scorer_that_fails_gives_a_missing_score(run, serve, questions, value):
    Path("metric.py").write_text(f"class Odd:\n    async def score(self, *_): return {{'odd': {value}}}")
    results = run(*questions(), *serve().model(), "task.scorers.odd._target_=metric.py:Odd")
    cell = only_cell(results)
    assert (cell["missing_scores"], "odd" in cell["metrics"], "f1" in cell["metrics"]) == (3, False, True)
    assert not results.complete


def test_the_python_api_works_inside_a_running_loop(run, serve, questions):
    async def notebook_cell():
        return run(*questions(), *serve().model())

    assert asyncio.run(notebook_cell()).complete


@pytest.mark.parametrize("name", ["f1", "turns", "answer", "cell", "tusr"])
def test_a_metric_cannot_take_the_name_of_another_column(run, serve, questions, name):
    Path("metric.py").write_text(f"class M:\n    async def score(self, *_):\n        return {{'{name}': 7}}")
    results = run(*questions(1), *serve("--text", "42").model(), "task.scorers.m._target_=metric.py:M")
    assert results.episodes[["cell", "answer", "f1", "turns"]].values.tolist() == [[0, "42", 1, 1]]
    assert not results.complete and f"another column is called {name}" in results.summary["notes"][0]
