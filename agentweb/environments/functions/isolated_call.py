"""Running a user's function apart from the worker, so that one that blocks or hangs spoils no other episode."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from types import CodeType
from typing import Any

from agentweb.core.errors import InfraError, describe
from agentweb.core.trace import Trace
from agentweb.environments.functions.containment import Call, Stopped, UsersCodeError
from agentweb.environments.functions.tool_loop import ToolLoop, shared_loop
from agentweb.system.threads import StartThread, start_thread

TICK_S = 0.1
"""How often a waiting call looks at who has the shared loop."""
HELD_UP_S = 1.0
"""A wait for others that is long enough to have made a call fail, by a timeout of its own."""
GRACE_S = 5.0
"""How long the code of a call that has ended may go on blocking the shared loop, before the others get a new one."""
_blockers: set[CodeType | None] = set()
"""The functions that have done so, or that have held it for a tick without ever waiting."""


class NoResultError(Exception):
    """The call used up its time."""


async def run_isolated(
    work: Callable[[], Any], timeout_s: float, start: StartThread, async_code: CodeType | None = None
) -> Any:
    """What `work()` returns, awaited if it can be. It is called in a thread, and awaited on a loop for users' code.

    If all that it does is to call an `async def` function, `async_code` is that function's, and no thread is needed.
    Raises `UsersCodeError` with whatever it raised, `NoResultError`, or `InfraError` if another call spoilt this one.
    """
    run = _Run(timeout_s)
    try:
        if async_code:
            return await run.awaited(_awaiting(work), async_code)
        value = await run.in_own_thread(work, start)
        if not inspect.isawaitable(value):
            return value
        return await run.awaited(value, value.cr_code if inspect.iscoroutine(value) else None)
    except UsersCodeError as error:
        if run.is_anothers_doing(error.raised):
            raise InfraError(f"another episode's async tool blocked this one: {describe(error.raised)}") from None
        raise
    finally:
        run.call.ended_at = time.monotonic()
        if run.call.printed:
            Trace.annotate(printed=run.call.printed)


async def _awaiting(work: Callable[[], Awaitable[Any]]) -> Any:
    return await work()


class _Run:
    """One call and its clock, which stands still while another call has the loop or the whole interpreter."""

    def __init__(self, timeout_s: float) -> None:
        self.call = Call()
        self._left_s = timeout_s
        self._is_async = False
        self._held_up_s = 0.0
        self._last_holder: Call | None = None
        self._held_since = 0.0

    async def in_own_thread(self, work: Callable[[], Any], start: StartThread = start_thread) -> Any:
        def main() -> Any:
            with self.call.contained(), self.call.owning_this_thread():
                return work()

        try:
            return await self._result(start(main), None)
        finally:
            self.call.stop_its_thread()

    async def awaited(self, awaitable: Any, code: CodeType | None) -> Any:
        self._is_async, self.call.code = True, code
        while not self._runs_alone():
            with suppress(_LoopLostError):
                return await self._on_shared_loop(awaitable)
        return await self.in_own_thread(lambda: asyncio.run(awaitable))

    def _runs_alone(self) -> bool:
        """Whether its function has shown that it would block the shared loop."""
        return self.call.code is not None and self.call.code in _blockers

    async def _on_shared_loop(self, awaitable: Awaitable[Any]) -> Any:
        """Raises `_LoopLostError` if this call cannot begin there."""
        loop, has_begun = shared_loop(), False

        async def main() -> Any:
            nonlocal has_begun
            if loop.lost or self._runs_alone():
                raise _LoopLostError
            has_begun, began_at = True, time.monotonic()
            has_waited = asyncio.Event()
            asyncio.get_running_loop().call_soon(has_waited.set)
            try:
                with self.call.contained():
                    return await awaitable
            finally:
                if not has_waited.is_set() and time.monotonic() - began_at > TICK_S:
                    _blockers.add(self.call.code)

        try:
            return await self._result(loop.submit(self.call, main()), loop)
        except _LoopLostError:
            if has_begun:
                raise InfraError("another episode's async tool blocked this one for good") from None
            raise

    def is_anothers_doing(self, raised: BaseException) -> bool:
        if not self._is_async:
            return False
        said = describe(raised).lower()
        timed_out = self._held_up_s >= HELD_UP_S and ("timeout" in said or "timed out" in said)
        return timed_out or isinstance(raised, Stopped) or "bound to a different event loop" in said

    async def _result(self, started: Future[Any], loop: ToolLoop | None) -> Any:
        future = asyncio.wrap_future(started)
        try:
            while not started.done():
                await self._tick(future, loop)
            return await future
        except (asyncio.CancelledError, NoResultError):
            if loop and loop.holder() is self.call:
                loop.interrupt()
            raise
        finally:
            future.cancel()

    async def _tick(self, future: asyncio.Future[Any], loop: ToolLoop | None) -> None:
        if self._left_s <= 0:
            raise NoResultError
        if loop and loop.lost:
            raise _LoopLostError
        began = time.monotonic()
        await asyncio.wait([future], timeout=min(TICK_S, self._left_s))
        passed_s = time.monotonic() - began
        holder = loop.holder() if loop else None
        if holder is not self._last_holder:
            self._last_holder, self._held_since = holder, time.monotonic()
        if loop is None or holder is None or holder is self.call:
            self._left_s -= min(passed_s, 5 * TICK_S)
            return
        self._held_up_s += passed_s
        if holder.ended_at is not None and time.monotonic() - max(holder.ended_at, self._held_since) > GRACE_S:
            _blockers.add(holder.code)
            loop.lost = True


class _LoopLostError(Exception):
    pass
