"""The app that one episode has: an instance of its own, or the shared server once it has been reset."""

import asyncio
import inspect
import json
import os
import random
import re
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

import aiohttp
from yarl import URL

from agentweb.core.app_places import APP_DIR, APP_URL
from agentweb.core.blame import BUSY_STATUSES
from agentweb.core.data import Json
from agentweb.core.errors import InfraError, describe
from agentweb.core.redaction import redacted
from agentweb.core.secrets import revealed
from agentweb.environments.app.settings import AppSettings, function_in
from agentweb.environments.functions.instance import as_json
from agentweb.system.children import supervised
from agentweb.system.program import Output, run_program
from agentweb.system.shipped_paths import local_path
from agentweb.system.threads import from_thread, in_episodes_thread, in_thread
from agentweb.system.user_code.command_line import on_this_node
from agentweb.system.user_code.file_use import watching
from agentweb.system.user_code.fresh_modules import episodes_copy
from agentweb.system.user_code.working_copy import episodes_folder

_PORTS = range(20_000, 30_000)
"""Below those that the system hands out by itself, so that no outgoing connection takes one meanwhile."""
_HOOK_S = 300
_MOST_PRINTED = 64 << 20


class RunningApp:
    def __init__(self, settings: AppSettings, folder: Path, url: str) -> None:
        self.settings, self.folder, self.url = settings, folder, url.rstrip("/")
        self._places = {"url": self.url, "port": URL(url).port, "dir": str(folder / "data")}
        self._process: subprocess.Popen[bytes] | None = None
        self._cwd = episodes_folder.get() if settings.start else None

    @classmethod
    async def of_an_episode(cls, settings: AppSettings, cleanup: AsyncExitStack) -> "RunningApp":
        try:
            folder = Path(tempfile.mkdtemp(prefix="agentweb-app-"))
            cleanup.push_async_callback(in_thread, partial(shutil.rmtree, folder, ignore_errors=True))
            url = revealed(settings.url) or f"http://127.0.0.1:{cleanup.enter_context(_free_port())}"
            app = cls(settings, folder, url)
            with watching(None):
                await in_thread(app._copy_seed)
            if settings.start:
                app._start(cleanup)
        except OSError as error:
            raise InfraError(f"the app could not be started: {error}") from error
        if settings.start:
            await app._until_it_answers(settings.start_timeout_s)
        if settings.reset:
            await app.run("task.app.reset")
        if not settings.start:
            await app._until_it_answers(min(30, settings.start_timeout_s))
        return app

    @property
    def variables(self) -> dict[str, str]:
        return {APP_URL: self.url, APP_DIR: str(self._places["dir"])}

    def address_of(self, path: str) -> str:
        """A path that begins with a slash is one of the host's, as in a link."""
        return urljoin(f"{self.url}/", path) if path else self.url

    async def state(self) -> Any:
        """With `{url}` and `{dir}` for what differs from one instance to the next."""
        self.check_it_is_up()
        if not self.settings.state:
            return None
        given = await self.run("task.app.state")
        text = given if isinstance(given, str) else json.dumps(as_json(given))
        try:
            return json.loads(text.replace(self.url, "{url}").replace(str(self._places["dir"]), "{dir}"))
        except ValueError:
            raise InfraError(f"task.app.state must print JSON, and printed: {redacted(text)[:300]!r}") from None

    def check_it_is_up(self) -> None:
        if self._process and self._process.poll() is not None:
            said = (self.folder / "log").read_text(errors="replace").strip()[-600:]
            raise InfraError(f"the app has ended with status {self._process.returncode}: {redacted(said)}")

    async def run(self, key: str, **offered: Any) -> Any:
        """What a hook's function returns, or what its command prints. A function is given what its parameters name."""
        words = self.settings.hooks[key]
        function = function_in(words)
        try:
            async with asyncio.timeout(_HOOK_S):
                return await (self._call(function, key, offered) if function else self._printed(words))
        except Exception as error:
            reason = f"it did not end in {_HOOK_S} s" if type(error) is TimeoutError else describe(error)
            raise InfraError(f"{key} failed: {reason}") from error

    async def _call(self, reference: str, key: str, offered: Json) -> Any:
        function = await in_episodes_thread(lambda: episodes_copy(reference, key))
        wanted = inspect.signature(function).parameters
        given = {name: value for name, value in (self._places | offered).items() if name in wanted}
        if inspect.iscoroutinefunction(function):
            return await function(**given)
        if "page" in given:
            given["page"] = _Blocking(given["page"], asyncio.get_running_loop())
        return await in_episodes_thread(lambda: function(**given))

    async def _printed(self, words: Sequence[str]) -> str:
        stdout, stderr = Output(_MOST_PRINTED, stops_the_program=True), Output(2000)
        status = await run_program(self._filled(words), os.environ, Path(os.devnull), stdout, stderr, self._cwd)
        if status or stdout.is_cut:
            raise InfraError(f"it exited with status {status}: {stderr.text.strip()[-600:]}")
        return stdout.text

    def _filled(self, words: Sequence[str]) -> list[str]:
        whole = on_this_node(revealed(list(words)))
        return [re.sub(r"\{(url|port|dir)\}", lambda place: str(self._places[place[1]]), word) for word in whole]

    def _copy_seed(self) -> None:
        data, seed = self.folder / "data", self.settings.seed and local_path(self.settings.seed)
        if seed and seed.is_dir():
            shutil.copytree(seed, data)
            return
        data.mkdir()
        if seed:
            shutil.copy2(seed, data)

    def _start(self, cleanup: AsyncExitStack) -> None:
        running = ExitStack()
        cleanup.push_async_callback(in_thread, running.close)
        words = self._filled(self.settings.start)
        self._process = running.enter_context(supervised(words, self.folder / "log", {}, self._cwd))

    async def _until_it_answers(self, timeout_s: float) -> None:
        deadline, last = time.monotonic() + timeout_s, "no reply"
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=timeout_s)) as session:
            while time.monotonic() < deadline:
                self.check_it_is_up()
                try:
                    async with session.get(self.url, allow_redirects=False) as reply:
                        if reply.status not in BUSY_STATUSES:
                            return
                        last = f"HTTP {reply.status}"
                except (aiohttp.ClientError, TimeoutError) as error:
                    last = describe(error)
                await asyncio.sleep(0.1)
        raise InfraError(f"the app at {redacted(self.url)} did not answer in {timeout_s:g} s ({last})")


@contextmanager
def _free_port() -> Iterator[int]:
    """The UDP port of the same number is held meanwhile, so that no other episode on this machine is given it."""
    for port in random.SystemRandom().sample(_PORTS, 200):
        with socket.socket(type=socket.SOCK_DGRAM) as claim:
            try:
                claim.bind(("127.0.0.1", port))
                with socket.socket() as trial:
                    trial.bind(("127.0.0.1", port))
            except OSError:
                continue
            yield port
            return
    raise OSError("no port is free")


class _Blocking:
    """A Playwright object of the worker's loop, for a plain function that uses it from a thread."""

    def __init__(self, thing: Any, loop: asyncio.AbstractEventLoop) -> None:
        self._thing, self._loop = thing, loop

    def __getattr__(self, name: str) -> Any:
        return self._wrapped(getattr(self._thing, name))

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        async def call() -> Any:
            result = self._thing(*arguments, **options)
            return await result if inspect.isawaitable(result) else result

        return self._wrapped(from_thread(self._loop, call()))

    def _wrapped(self, value: Any) -> Any:
        is_playwrights = callable(value) or type(value).__module__.startswith("playwright")
        return _Blocking(value, self._loop) if is_playwrights else value
