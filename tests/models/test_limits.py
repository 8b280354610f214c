import asyncio
import time

import pytest

from agentweb.models.limits import Limits, LocalLimiters
from tests.support import command, journalled, only_cell


def recording(serve, *options, **hooks):
    """A server that notes when each request came."""
    times = []
    server = serve(*options, reply=lambda _: times.append(time.monotonic()), **hooks)
    return server, times


def test_concurrency_holds_and_the_queue_is_not_in_an_episodes_time(run, serve, questions):
    server = serve("--latency-ms", 50)
    metrics = only_cell(run(*questions(12), *server.model(), "model.limits.concurrency=2", "executor.concurrency=12"))[
        "metrics"
    ]
    assert server.stats["peak_concurrency"] == 2 and metrics["wait_time_s"] > 0.1
    mean_s = sum(episode.duration_s for episode in journalled()) / 12
    assert metrics["convergence_time_s"] == pytest.approx(mean_s - metrics["wait_time_s"])


def test_requests_are_spaced(run, serve, questions):
    server, times = recording(serve)
    run(*questions(21), *server.model(), "model.limits.requests_per_minute=2400")
    assert times[-1] - times[0] > 0.7 * 20 / 40


def test_the_token_rate_follows_the_servers_own_count(run, serve, questions):
    server, times = recording(serve, "--text", "long " * 800)  # ten times the prompt, which alone is known beforehand
    run(*questions(20), *server.model(), "model.limits.tokens_per_minute=1500000", "executor.concurrency=1")
    tokens = server.stats["prompt_tokens"] + server.stats["completion_tokens"]
    assert times[-1] - times[0] > 0.7 * tokens / 25_000


def test_with_no_limit_set_a_server_that_says_429_is_soon_asked_less(run, serve, questions):
    server = serve("--latency-ms", 30, refuse=lambda _: server.active >= 3 and (429, "too many at once"))
    results = run(*questions(120), *server.model(), "executor.concurrency=60", "model.retries=10")
    assert results.complete and len(server.requests) < 3 * 120


async def test_retry_after_holds_back_every_caller():
    limiters = LocalLimiters()
    limiters.release(await limiters.acquire("a", Limits(), 1), None, 0.2)
    began = time.monotonic()
    await limiters.acquire("a", Limits(), 1)
    assert time.monotonic() - began > 0.15


async def test_what_a_lost_worker_held_or_waited_for_is_freed():
    limiters, one = LocalLimiters(), Limits(concurrency=1)
    await limiters.acquire("a", one, 1, "lost")
    waiting = [asyncio.create_task(limiters.acquire("a", one, 1, owner)) for owner in ("lost", "alive")]
    await asyncio.sleep(0.01)
    assert not any(task.done() for task in waiting)
    limiters.forget("lost")
    await asyncio.wait_for(asyncio.gather(*waiting), 10)


@pytest.mark.parametrize("executor", ["executor=local", pytest.param("executor.workers=3", marks=pytest.mark.soak)])
def test_limits_hold_across_workers_and_cells(serve, questions, executor):
    server, times = recording(serve, "--latency-ms", 200)
    limits = ["model.limits.concurrency=3", "model.limits.requests_per_minute=1200", "executor.concurrency=12"]
    sweep = ["-m", *questions(12), *server.model(), "model.temperature=0,1", executor, *limits]
    assert command("run", *sweep, "tracking=none", "report=false").returncode == 0
    assert server.stats["peak_concurrency"] == 3 and times[-1] - times[0] > 0.7 * 23 / 20
