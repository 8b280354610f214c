"""Blocking work from asyncio."""

import asyncio
import contextvars
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, Self, TypeVar

import uvloop

from agentweb.system.process_state import at_the_end

T = TypeVar("T")


def in_thread(work: Callable[[], T]) -> "asyncio.Future[T]":
    """Run work in a thread of its own. Unlike a pool's, it never queues, and never holds up exit if it hangs."""
    return asyncio.wrap_future(start_thread(work))


def from_thread(loop: asyncio.AbstractEventLoop, coroutine: Coroutine[Any, Any, T]) -> T:
    """From another thread, run a coroutine on the loop and wait for it."""
    try:
        future = asyncio.run_coroutine_threadsafe(coroutine, loop)
    except RuntimeError:  # the thread has outlived the run
        coroutine.close()
        raise
    return future.result()


class Loop:
    """An event loop for blocking code to use again and again. Ctrl-C cancels what runs on it, and waits for that."""

    def __init__(self) -> None:
        self._runner = asyncio.Runner(loop_factory=uvloop.new_event_loop)
        try:
            asyncio.get_running_loop()
            self._beside = True  # in a notebook this thread's loop is taken
        except RuntimeError:
            self._beside = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._beside:
            start_thread(self._runner.close).result()
        else:
            self._runner.close()

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        if not self._beside:
            return self._runner.run(coroutine)
        started: Future[asyncio.Task[Any]] = Future()

        async def main() -> T:
            task = asyncio.current_task()
            assert task
            started.set_result(task)
            return await coroutine

        finished = start_thread(lambda: self._runner.run(main()))
        try:
            return finished.result()
        except KeyboardInterrupt:
            task = started.result()
            task.get_loop().call_soon_threadsafe(task.cancel)
            finished.exception()
            raise


def start_thread(work: Callable[[], T]) -> Future[T]:
    """`in_thread`, for a caller with no loop."""
    future: Future[T] = Future()
    threading.Thread(target=contextvars.copy_context().run, args=(settle, future, work), daemon=True).start()
    return future


def settle(future: Future[T], work: Callable[[], T]) -> None:
    """Do the work, unless the future is cancelled, and give the future its outcome."""
    if not future.set_running_or_notify_cancel():
        return
    try:
        future.set_result(work())
    except StopIteration as error:  # asyncio cannot hand it on, and would leave the caller waiting
        future.set_exception(RuntimeError(f"raised {error!r}"))
    except SystemExit as error:  # raised in a task, it would stop the whole event loop
        failure = RuntimeError(f"tried to exit the process: {error}")
        failure.__cause__ = error
        future.set_exception(failure)
    except BaseException as error:
        future.set_exception(error)


class EpisodeThread:
    """It imports an episode's modules and runs its plain functions, since what a module opens, such as a SQLite
    connection, may work on no other thread. Work that finds it taken gets a new thread, and so never waits."""

    def __init__(self) -> None:
        self._inbox: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._latest: Future[Any] | None = None
        self._is_closed = False
        threading.Thread(target=self._serve, daemon=True).start()

    def start(self, work: Callable[[], T]) -> Future[T]:
        if self._is_closed or (self._latest and not self._latest.done()):
            return start_thread(work)
        future: Future[T] = Future()
        self._latest = future
        self._inbox.put(partial(contextvars.copy_context().run, settle, future, work))
        return future

    def close(self) -> None:
        self._is_closed = True
        self._inbox.put(None)

    def _serve(self) -> None:
        while work := self._inbox.get():
            work()


StartThread = Callable[[Callable[[], Any]], Future[Any]]
start_users_code: contextvars.ContextVar[StartThread] = contextvars.ContextVar("start_users_code", default=start_thread)
"""On the running episode's own thread, if it has one."""


def in_episodes_thread(work: Callable[[], T]) -> "asyncio.Future[T]":
    return asyncio.wrap_future(start_users_code.get()(work))


class _ThreadForEach(ThreadPoolExecutor):
    """For `asyncio.to_thread`. In a pool, the calls that hang would leave no thread for the others."""

    def submit(self, work: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Future[T]:
        return start_thread(lambda: work(*arguments, **keywords))


class BackgroundLoop:
    """An event loop with a thread of its own, which rests between runs. A client that a module keeps stays on it."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        loop.set_default_executor(_ThreadForEach())
        self.thread: threading.Thread | None = None
        self._is_wanted = False

    def submit(self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        if not self._is_wanted:
            self._is_wanted = True
            at_the_end(self._rest)
        if not (self.thread and self.thread.is_alive()):
            self.thread = threading.Thread(target=self._serve, daemon=True)
            contextvars.Context().run(self.thread.start)
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop)

    def _serve(self) -> None:
        while self._is_wanted:
            with suppress(BaseException):  # such as an exit in a task that the user's code has started
                self.loop.run_forever()

    def _rest(self) -> None:
        assert self.thread
        self._is_wanted = False
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join(1)  # a call may be blocking it for good
