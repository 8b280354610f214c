"""The real command, with Ray and MLflow, under signals and under strace."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import uuid
from collections import deque
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import agentweb
from agentweb.system.weights import fetch_weights
from tests.support import AGENTWEB, ROOT, all_end, command, journalled, needs_chromium, only_cell, options, wait_for

pytestmark = pytest.mark.slow


def start(*words):
    return subprocess.Popen([*AGENTWEB, "run", *words], stderr=subprocess.PIPE, text=True, start_new_session=True)


FATAL_ONCE = """
import os

class Counter:
    def __init__(self):
        self.calls = 0

    def risky(self) -> str:
        self.calls += 1
        if not os.path.exists("died"):
            open("died", "w").close()
            os.kill(os.getpid(), 9)
        return "fine"
"""


@pytest.mark.soak
def test_a_killed_worker_is_replaced_and_after_kill_9_only_episodes_in_flight_repeat(serve, questions):
    Path("fatal.py").write_text(FATAL_ONCE)
    server = serve("--tool-rounds", 1, "--latency-ms", 150)
    sweep = [
        "-m",
        *questions(30),
        *server.model(),
        "framework=plain,tags",
        "task.environment=fatal.Counter",
        "name=killed",
    ]
    sweep += ["executor.workers=1", "report=false"]
    driver = start(*sweep, "executor.concurrency=4")
    wait_for(lambda: len(server.requests) > 30)
    children = psutil.Process(driver.pid).children(recursive=True)
    assert any("raylet" in child.name() for child in children)
    driver.kill()
    driver.communicate()
    assert all_end(children)
    assert any("worker was lost" in (episode.error or "") for episode in journalled())

    def answered():
        return {(episode.key, episode.started_at) for episode in journalled() if episode.outcome == "answered"}

    before = answered()
    assert command("run", *sweep).returncode == 0
    assert len(answered()) == 60 and before and before < answered()
    assert all(episode.state == {"calls": 1} for episode in journalled() if not episode.missing)  # each began afresh
    assert len(server.requests) <= 2 * (60 + 4 + 4)  # four were in flight at each death
    assert [cell["model_calls"] for cell in agentweb.load("killed").summary["cells"]] == [60, 60]


def test_the_embedded_server_dies_with_a_killed_driver(questions):
    fetch_weights("HuggingFaceTB/SmolLM2-135M-Instruct")
    driver = start(*questions(50), "model=smol_135m", "tracking=none")

    def has_its_server():
        with suppress(psutil.Error):  # a short-lived child, such as git, ends while it is asked
            return any("agentweb.models.embedded" in child.cmdline() for child in psutil.Process(driver.pid).children())

    try:
        wait_for(has_its_server)
        children = psutil.Process(driver.pid).children()
    finally:
        driver.kill()
        driver.communicate()
    assert all_end(children)


@needs_chromium
def test_the_browser_dies_with_a_killed_driver(serve):
    server = serve("--latency-ms", 60_000)
    driver = start("task=miniwob", "task.limit=1", *server.model(), "tracking=none")
    wait_for(lambda: server.requests)
    children = psutil.Process(driver.pid).children(recursive=True)
    assert any("chrom" in child.name().lower() for child in children)
    driver.kill()
    driver.communicate()
    assert all_end(children)


@pytest.mark.parametrize("executor", ["local", pytest.param("ray", marks=pytest.mark.soak)])
def test_ctrl_c_stops_cleanly(serve, questions, executor):
    server = serve("--latency-ms", 200)
    workers = ["executor.workers=1"] if executor == "ray" else []
    sweep = [*questions(500), *server.model(), "framework=crewai", "tracking=none"]
    driver = start(*sweep, f"executor={executor}", *workers)
    wait_for(lambda: len(server.requests) > 20)
    children = psutil.Process(driver.pid).children(recursive=True)
    os.killpg(driver.pid, signal.SIGINT)
    shown = driver.communicate(timeout=60)[1]
    assert (driver.returncode, "Traceback" in shown, "resumes" in shown) == (130, False, True)
    assert all_end(children)
    assert {episode.outcome for episode in journalled()} == {"answered"}


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
@pytest.mark.soak
def test_a_whole_run_under_uv_from_a_long_path_copies_no_venv_and_connects_to_loopback_only(serve, web, run, tmp_path):
    run(*web, "strategy=classic_ir")  # downloads the encoder
    folder = tmp_path / (uuid.uuid4().hex * 5)
    folder.mkdir()
    server = serve("--tool-rounds", 1)
    # strace stops a thread at every call until it makes a traced one. Each begins with set_robust_list.
    traced = "trace=connect,sendto,sendmsg,bind,set_robust_list"
    trace = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", traced, "-s", "0", "-o", "calls"]
    (folder / "pyproject.toml").write_text("[project]\nname = 'study'\nversion = '1'\ndependencies = ['absent-7f3a']")
    uv = [str(Path(sys.executable).with_name("uv")), "run", "--offline", "--no-sync", "--active"]
    words = ["run", "-m", *web, "model=qwen,mistral", f"model.base_url={server.url}", "framework=all"]
    words += ["executor.workers=1"]  # each worker imports every framework
    bare = {name: value for name, value in os.environ.items() if name not in agentweb.system.quiet.QUIET}
    env = bare | {"TMPDIR": str(folder), "VIRTUAL_ENV": sys.prefix}
    done = subprocess.run([*trace, *uv, *AGENTWEB, *words], cwd=folder, env=env, capture_output=True, text=True)
    cells = 2 * len(options("framework"))
    assert done.returncode == 0 and f"{cells + 1} runs, {3 * cells} new traces" in done.stderr, done.stderr
    assert not list(folder.rglob("pyvenv.cfg"))
    calls = (folder / "calls").read_text()
    addresses = set(re.findall(r'inet_addr\("([^"]+)"|inet_pton\(AF_INET6, "([^"]+)"', calls))
    assert {"127.0.0.1"} <= {v4 or v6 for v4, v6 in addresses} <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


@pytest.mark.soak
def test_20000_episodes_stay_within_the_limit_in_flat_memory_and_are_priced_from_local_files(serve, questions):
    server, peaks = serve(), []
    server.requests, server.heads = deque(maxlen=1), deque(maxlen=1)
    for count in (2000, 20_000):
        sweep = [*questions(count), *server.model(), "executor.concurrency=50", "tracking=none", f"name=n{count}"]
        words = [sys.executable, ROOT / "benchmarks/measure.py", *AGENTWEB, "run", *sweep, f"output_dir={count}"]
        done = subprocess.run([*words, "model.price={input:1,output:1}"], capture_output=True, check=True)
        peaks.append(json.loads(done.stdout)["peak_mb"])
    assert server.stats["peak_concurrency"] <= 50 and server.stats["requests"] == 22_000
    assert (peaks[1] - peaks[0]) * 1024 / 18_000 < 6  # kB an episode: its answer and scores, and no transcript

    server.__exit__()
    Path("2000/sweeps/n2000/summary.json").unlink()
    assert command("score", "n2000", "output_dir=2000", "tracking=none", "report=false").returncode == 0
    costs = [agentweb.load(f"n{count}", str(count)).summary["cells"][0]["cost_usd"] for count in (2000, 20_000)]
    assert sum(costs) == pytest.approx((server.stats["prompt_tokens"] + server.stats["completion_tokens"]) / 1e6)


def test_a_ray_that_does_not_start_is_an_error_that_says_what_to_do(serve, questions):
    late = "import ray, sys; from agentweb.cli.main import main\ndef init(**_): raise Exception('node timed out')\n"
    script = late + "ray.init = init; sys.exit(main(sys.argv[1:]))"
    words = ["run", *questions(1), *serve().model(), "executor=ray", "tracking=none"]
    done = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True)
    assert done.returncode == 2
    assert "node timed out" in done.stderr
    assert "executor=local" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_sweep_stays_within_its_concurrency_and_is_priced_as_the_server_counted(run, serve, questions):
    server = serve("--latency-ms", 20)
    results = run(*questions(200), *server.model(), "executor.concurrency=50", "model.price={input:1,output:1}")
    tokens = server.stats["prompt_tokens"] + server.stats["completion_tokens"]
    assert server.stats["peak_concurrency"] <= 50 and only_cell(results)["cost_usd"] == pytest.approx(tokens / 1e6)
