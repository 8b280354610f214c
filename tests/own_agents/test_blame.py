"""Whose fault each failure is, for a command and a function alike."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from agentweb.cli.main import main
from tests.own_agents.test_command import ASK, PYTHON, needs_linux
from tests.support import AGENTWEB, all_end, journalled, only_cell, wait_for, write_jsonl

KINDS = {
    "command": ["framework=own/command", f"framework.command={PYTHON} agent.py"],
    "function": ["framework=own/python", "framework.function=agent.py:answer", "framework.metered=true"],
}
ONCE = "executor.episode_retries=0"
FULL_DISK = "raise OSError(28, 'No space left on device')"
REFUSED = "import socket; socket.create_connection(('127.0.0.1', 1))"
NO_BROWSER = "raise RuntimeError('BrowserType.launch: Target page, context or browser has been closed')"
BUSY = "raise urllib.error.HTTPError('http://shop.example', 503, 'Service Unavailable', {}, None)"
OUTAGES = [FULL_DISK, REFUSED, NO_BROWSER, BUSY, "sys.exit(75)", "import absent"]
CRASH = "raise KeyError('price')"


@pytest.fixture(params=KINDS)
def agent(request):
    """It runs its question as Python, and then answers 42."""
    body = "import time\ndef answer(message):\n    exec(message)\n    return '42'\n"
    Path("agent.py").write_text(f"{ASK}{body}if __name__ == '__main__':\n    print(answer(sys.stdin.read()))")
    return KINDS[request.param]


def asked(*questions):
    write_jsonl("rows.jsonl", [{"id": n, "question": code, "answer": "42"} for n, code in enumerate(questions)])
    return ["task=custom", "task.path=rows.jsonl"]


def outcomes():
    return {episode.input["question"]: episode.outcome for episode in journalled()}


def test_an_agent_that_calls_a_model_is_scored_only_for_a_crash_after_its_first_call(run, serve, agent):
    expected = {"ask('hi')": "answered", f"ask('hi'); {CRASH}": "agent_error", CRASH: "infra_error"}
    expected |= dict.fromkeys([f"ask('hi'); {code}" for code in (FULL_DISK, BUSY, "sys.exit(75)")], "infra_error")
    expected |= dict.fromkeys(OUTAGES, "infra_error")
    run(*asked(*expected), *serve().model(), *agent, ONCE, "executor.concurrency=16")
    assert outcomes() == expected
    assert "KeyError: 'price'" in next(one.error for one in journalled() if one.input["question"] == CRASH)


def test_an_agent_that_never_calls_a_model_is_scored_for_any_crash_of_its_own(run, serve, agent):
    expected = {"pass": "answered", CRASH: "agent_error"} | dict.fromkeys(OUTAGES, "infra_error")
    run(*asked(*expected), *serve().model(), *agent, ONCE, "executor.concurrency=16")
    assert outcomes() == expected


@pytest.mark.parametrize("key", ["framework.timeout_s", "executor.episode_timeout_s"])
def test_a_hang_is_scored_at_its_first_try_and_a_higher_timeout_runs_it_again(run, serve, agent, key, tmp_path):
    hangs_once = f"os.path.exists({str(tmp_path.parent / tmp_path.name)!r} + '.well') or time.sleep(20)"
    sweep = [*asked("ask('hi')", hangs_once), *(server := serve()).model(), *agent, "name=s"]
    assert only_cell(run(*sweep, f"{key}=1.5"))["outcomes"] == {"answered": 1, "limit": 1}

    Path(f"{tmp_path}.well").touch()
    assert only_cell(run(*sweep, f"{key}=1.5"))["metrics"]["correct"] == 0.5
    assert only_cell(run(*sweep, f"{key}=30"))["metrics"]["correct"] == 1 and len(server.requests) == 1


def test_time_spent_waiting_for_the_model_is_not_the_agents(run, serve, agent):
    server = serve(reply=lambda _: time.sleep(2.5))
    assert only_cell(run(*asked("ask('hi')"), *server.model(), *agent, "framework.timeout_s=2"))["metrics"]["correct"]


def test_a_sweep_of_timeouts_runs_each(run, serve, agent):
    cells = run(*asked("time.sleep(1)"), *serve().model(), *agent, "framework.timeout_s=0.3,30").cells
    assert list(cells["correct"]) == [0, 1]


def test_an_agent_that_hangs_now_and_then_fails_the_gate(run, serve):
    Path("agent.py").write_text("import time\ndef answer(message):\n    return '42'")
    sweep = [*asked(*(f"Q{n}" for n in range(20))), "framework=own/python", "framework.function=agent.py:answer"]
    run(*sweep, "name=before")
    Path("agent.py").write_text(
        "import time\ndef answer(message):\n    time.sleep(5 * (int(message[1:]) < 8))\n    return '42'"
    )
    assert only_cell(run(*sweep, "name=after", "executor.episode_timeout_s=0.5"))["metrics"]["correct"] == 0.6
    assert main(["compare", "before", "after"]) == 1


SIGNALLED = {
    "programs first": [("programs", signal.SIGTERM), ("driver", signal.SIGTERM)],
    "driver first": [("driver", signal.SIGTERM), ("programs", signal.SIGTERM)],
    "hang-up": [("supervisors", signal.SIGHUP), ("programs", signal.SIGHUP), ("driver", signal.SIGHUP)],
    "supervisors killed": [("supervisors", signal.SIGKILL)],
    "supervisors ended": [("supervisors", signal.SIGTERM)],
}
USUAL = ("programs first", "supervisors killed")


@needs_linux
@pytest.mark.parametrize(
    "order", [pytest.param(order, marks=() if order in USUAL else pytest.mark.soak) for order in SIGNALLED]
)
def test_a_schedulers_signals_score_nothing_and_leave_nothing_running(order, run, serve, tmp_path_factory):
    """The program makes an ordinary failure of its signal, as many do."""
    marks = tmp_path_factory.mktemp("marks")
    waiting = f"sleep 600 & echo $$ $! > {marks}/$$.tmp; mv {marks}/$$.tmp {marks}/$$.ids; wait"
    Path("agent.sh").write_text(f"trap 'exit 1' TERM HUP\nif test -e {marks}/well; then echo 42; else {waiting}; fi")
    sweep = [*asked("a", "b", "c"), *serve().model(), "framework=own/command", "framework.command=sh agent.sh"]
    plumbing = ["executor=local", "tracking=none", "report=false", ONCE]
    with subprocess.Popen([*AGENTWEB, "run", *sweep, *plumbing]) as driver:
        try:
            wait_for(lambda: len(list(marks.glob("*.ids"))) == 3)
            programs = [psutil.Process(int(one)) for file in marks.glob("*.ids") for one in file.read_text().split()]
            supervisors = [one for one in psutil.Process(driver.pid).children(recursive=True) if one not in programs]
            processes = {"programs": programs, "supervisors": supervisors, "driver": [driver]}
            for name, sent in SIGNALLED[order]:
                for process in processes[name]:
                    with suppress(ProcessLookupError):
                        os.kill(process.pid, sent)
                time.sleep(0.1)
            driver.wait(60)
        finally:
            driver.kill()
    assert all_end(programs) and all(episode.missing for episode in journalled())
    (marks / "well").touch()
    assert only_cell(run(*sweep))["metrics"]["correct"] == 1


@pytest.mark.parametrize(
    ("sent", "outcome"), [("TERM", "infra_error"), ("INT", "infra_error"), ("SEGV", "agent_error")]
)
def test_only_a_signal_from_outside_is_forgiven(run, serve, sent, outcome):
    Path("agent.py").write_text(f"{ASK}import signal\nask('hi'); os.kill(os.getpid(), signal.SIG{sent})")
    run(*asked("a"), *serve().model(), "framework=own/command", f"framework.command={sys.executable} -S agent.py", ONCE)
    assert outcomes() == {"a": outcome}
