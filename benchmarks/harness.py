"""`make bench`: what the harness costs, beside Inspect AI and a bare loop. An episode is 3 model and 2 tool calls.

CPU per episode is the difference between a larger and a smaller run, over the difference in episodes. That leaves out
start-up, and counts every process but the endpoint's, scoring and the report included.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks.baselines.frameworks import FRAMEWORKS

HERE = Path(__file__).parent
AGENTWEB = str(Path(sys.executable).with_name("agentweb"))
SWEEP, DEFAULT_IN_FLIGHT = 4000, 8
TOOL = 'async def echo(text: str) -> str:\n    """Return the text unchanged."""\n    return text\n'

Command = Callable[[str, int, int, Path], list[str]]
"""From the endpoint's URL, the episodes, how many are in flight, and an empty folder."""


@dataclass(frozen=True)
class Used:
    cpu_s: float
    wall_s: float
    peak_mb: float
    first_request_s: float
    episodes_per_s: float
    """From the first request to the last reply."""
    after_last_reply_s: float


def agentweb(*overrides: str) -> Command:
    def command(url: str, episodes: int, in_flight: int, folder: Path) -> list[str]:
        rows = (f'{n},"Task {n}: use the tool, then answer.",42\n' for n in range(episodes))
        (folder / "questions.csv").write_text("id,question,answer\n" + "".join(rows))
        (folder / "tools.py").write_text(TOOL)
        task = ["task=custom", "task.path=questions.csv", "task.tools=tools.py:echo"]
        model = ["model=endpoint", "model.name=scripted", f"model.base_url={url}"]
        return [AGENTWEB, "run", *task, *model, f"executor.concurrency={in_flight}", "tracking=none", *overrides]

    return command


def baseline(script: str, *words: str, python: str = sys.executable) -> Command:
    def command(url: str, episodes: int, in_flight: int, folder: Path) -> list[str]:
        sizes = ["--episodes", str(episodes), "--concurrency", str(in_flight)]
        return [python, "-P", str(HERE / "baselines" / script), *words, "--base-url", url, *sizes, "--log-dir", "logs"]

    return command


@contextmanager
def endpoint(latency_ms: int, tool_rounds: int = 2) -> Iterator[str]:
    options = ["--tool-rounds", str(tool_rounds), "--latency-ms", str(latency_ms)]
    script = [str(HERE.parent / "tests/scripted_endpoint.py"), *options]
    with subprocess.Popen([sys.executable, *script], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def measured(words: list[str], folder: str) -> dict[str, float]:
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, "-P", str(HERE / "measure.py"), *words]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode or "Warning: " in done.stderr:
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr[-2000:]}")
    return dict(json.loads(done.stdout))


def run(
    command: Command, episodes: int, in_flight: int = 64, latency_ms: int = 0, *, again: bool = False
) -> list[Used]:
    """What a run used, and with `again` what running the finished sweep once more used."""
    with endpoint(latency_ms) as url, tempfile.TemporaryDirectory() as folder:
        words = command(url, episodes, in_flight, Path(folder))
        runs = [measured(words, folder) for _ in range(1 + again)]
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/stats") as reply:
            stats = json.load(reply)
    if (stats["requests"], stats["tool_calls"]) != (3 * episodes, 2 * episodes):
        sys.exit(f"{' '.join(words)} made {stats['requests']} requests for {episodes} episodes")
    first, rate = stats["first_request_at"], episodes / (stats["last_reply_at"] - stats["first_request_at"])
    return [
        Used(
            one["cpu_s"],
            one["wall_s"],
            one["peak_mb"],
            first_request_s=first - one["began"],
            episodes_per_s=rate,
            after_last_reply_s=one["began"] + one["wall_s"] - stats["last_reply_at"],
        )
        for one in runs
    ]


def cpu_ms(command: Command, few: int, many: int, repeats: int) -> float:
    small, large = (median(run(command, count)[0].cpu_s for _ in range(repeats)) for count in (few, many))
    return 1000 * (large - small) / (many - few)


@dataclass(frozen=True)
class Cost:
    start_s: float
    episode_ms: float

    @property
    def with_start_ms(self) -> float:
        return self.episode_ms + 1000 * self.start_s / SWEEP


def cost(command: Command, many: int, few: int = 50) -> Cost:
    small, large = (run(command, count, DEFAULT_IN_FLIGHT)[0].cpu_s for count in (few, many))
    episode_s = (large - small) / (many - few)
    return Cost(small - few * episode_s, 1000 * episode_s)


def cpu(args: argparse.Namespace) -> None:
    print(f"CPU an episode, in each of {args.repeats} rounds. Then with start-up, shared among {SWEEP:,} episodes")
    for _ in range(args.repeats):  # Inspect AI is measured again in each, since a machine's speed drifts
        inspect = cost(baseline("inspect_ai_task.py", python=args.inspect), 450)
        print(f"  {'Inspect AI':<28}{inspect.episode_ms:6.2f} ms{inspect.with_start_ms:16.2f} ms")
        for name, command in (
            ("the bare loop", baseline("bare_loop.py")),
            ("agentweb, tracking=none", agentweb()),
            ("agentweb, tracking=mlflow", agentweb("tracking=mlflow")),
        ):
            used = cost(command, SWEEP)
            alone = f"{used.episode_ms:6.2f} ms, 1/{inspect.episode_ms / used.episode_ms:<6.1f}"
            with_start = f"{used.with_start_ms:6.2f} ms, 1/{inspect.with_start_ms / used.with_start_ms:.1f}"
            print(f"  {name:<28}{alone}{with_start}")


def frameworks(args: argparse.Namespace) -> None:
    print("CPU an episode, under a framework")
    for name in args.frameworks:
        with ThreadPoolExecutor() as both:  # at the same time, so that a machine's changing speed hits both alike
            commands = baseline("frameworks.py", name), agentweb(f"framework={name}")
            alone, within = both.map(lambda command: cpu_ms(command, 100, 600, args.repeats), commands)
        print(f"  {name:<18}alone {alone:5.1f} ms, in agentweb {within:5.1f} ms ({within - alone:+.1f})")


def throughput(args: argparse.Namespace) -> None:
    print("At 200 ms a call and 200 episodes in flight")
    commands = {"the bare loop": baseline("bare_loop.py"), "local": agentweb(), "ray": agentweb("executor=ray")}
    rates: list[float] = []
    for name, command in commands.items():
        runs = [run(command, 4000, 200, 200)[0] for _ in range(args.repeats)]
        rates.append(median(one.episodes_per_s for one in runs))
        print(f"  {name:<16}{rates[-1]:5.0f} episodes/s, {rates[-1] / rates[0]:.0%} of the bare loop's")


def export(args: argparse.Namespace) -> None:
    """An export that keeps up leaves no more to do after a long run than after a short one."""
    print("MLflow's export, at about 20 episodes a second")
    for live in ("true", "false"):
        for count in (500, 2000):
            (used,) = run(agentweb("tracking=mlflow", f"tracking.live={live}"), count, in_flight=20, latency_ms=310)
            figures = f"{used.episodes_per_s:.1f} a second, done {used.after_last_reply_s:.1f} s after the last reply"
            print(f"  tracking.live={live}, {count:,} episodes: {figures}")


def start(args: argparse.Namespace) -> None:
    print("Start-up")
    for tracking in ("none", "mlflow"):
        first = median(run(agentweb(f"tracking={tracking}"), 10)[0].first_request_s for _ in range(args.repeats))
        print(f"  the first request, tracking={tracking}: {first:.2f} s")
    print(f"  --help: {median(measured([AGENTWEB, '--help'], '.')['wall_s'] for _ in range(5)):.2f} s")


def scale(args: argparse.Namespace) -> None:
    print("From 2,000 to 20,000 episodes")
    for tracking in args.tracking:
        command = agentweb(f"tracking={tracking}")
        idle = median(run(command, 100)[0].cpu_s for _ in range(args.repeats))
        for count in (2000, 20_000):
            first, second = run(command, count, again=True)
            each = 1000 * (first.cpu_s - idle) / (count - 100)
            figures = f"{each:.2f} ms an episode, {first.peak_mb:.0f} MB at most, resumed in {second.wall_s:.1f} s"
            print(f"  tracking={tracking}, {count:,}: {figures}")


PARTS = {part.__name__: part for part in (cpu, frameworks, throughput, export, start, scale)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--inspect", type=os.path.abspath, default=".venv-inspect/bin/python", help="its Python")
    parser.add_argument("--frameworks", nargs="+", choices=FRAMEWORKS, default=list(FRAMEWORKS))
    parser.add_argument("--tracking", nargs="+", default=["none", "mlflow"], help="for the part on scale")
    parser.add_argument("--repeats", type=int, default=3, help="rounds of the part on CPU; the others give the median")
    arguments = parser.parse_args()
    for part in arguments.parts:
        PARTS[part](arguments)
