"""`task.tools`: built-in tools, the user's functions, and the user's MCP servers."""

import re
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator

from agentweb import parts
from agentweb.core.agents import Service, Tool
from agentweb.core.app_places import at_the_app, needs_the_app, with_stand_ins
from agentweb.core.component import Settings, as_list
from agentweb.core.data import Json, digest
from agentweb.core.errors import InfraError, UserError, suggest
from agentweb.core.interfaces import Task
from agentweb.core.remote import Remote
from agentweb.core.secrets import revealed
from agentweb.environments.app.instance import RunningApp
from agentweb.environments.app.settings import AppSettings, function_in
from agentweb.environments.built_in import BROWSER, BROWSER_VERSION, ON_THE_WEB, STATELESS, check_machine, web_function
from agentweb.environments.functions.tools import function_tool, users_function
from agentweb.environments.web.settings import WebSettings
from agentweb.system.threads import Loop
from agentweb.system.user_code.command_line import code_files, files_digest, listed_files
from agentweb.system.user_code.fresh_modules import episodes_copy
from agentweb.system.user_code.imports import project_files
from agentweb.system.user_code.loading import source_digest
from agentweb.system.user_code.project import fingerprint
from agentweb.tasks.web_app import WebApp

_KEPT_AS_WRITTEN = ("url", "headers", "command", "description")
"""The first three may hold a key, and the last is sent to the model."""


class _Named(Settings):
    name: str
    description: str | None = None
    shared: bool = False
    """Episodes share its modules, and whatever state those keep."""
    files: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """What it reads through native code, where Python does not see it."""


class Program(NamedTuple):
    """A command of the user's: an agent, or an MCP server over stdio."""

    scripts: list[Path]
    names_its_files: bool
    """If not, it may read any file of the project."""
    is_shared: bool


class TaskTools:
    def __init__(self, task: Task) -> None:
        settings = parts.TaskSettings.of(task)
        self.timeout_s = settings.tool_timeout_s
        self.web = parts.validate(WebSettings, settings.web, "task.web")
        self.app = task.app if isinstance(task, WebApp) else None
        self._named: list[_Named] = []
        self._servers: list[Remote] = []
        for given in (name for entry in settings.tools for name in (BROWSER if entry == "browser" else [entry])):
            entry = _spelt_out(given) if isinstance(given, str) else given
            entry = {key: value if key in _KEPT_AS_WRITTEN else revealed(value) for key, value in entry.items()}
            if self.app:
                entry |= {key: with_stand_ins(entry[key]) for key in ("url", "command") if key in entry}
            if "name" in entry and not entry.keys() & {"url", "command"}:
                self._named.append(parts.validate(_Named, entry, "task.tools"))
            else:
                self._servers.append(parts.validate(Remote, entry, "task.tools"))
        self._servers = _with_agents_told_apart(self._servers)
        self.on_the_web = {tool.name: tool.description for tool in self._named if tool.name in ON_THE_WEB}

    @property
    def built_in(self) -> set[str]:
        return {tool.name for tool in self._named} & {*STATELESS, *ON_THE_WEB}

    @property
    def protocols(self) -> set[str]:
        """Those of its servers."""
        return {remote.protocol for remote in self._servers}

    @property
    def shows_images(self) -> bool:
        return self.web.observation != "tree" and bool(self.on_the_web.keys() & set(BROWSER))

    def check_machine(self) -> None:
        check_machine(dict.fromkeys(tool.name for tool in self._named), self.web)

    def files(self) -> list[str]:
        """What may be the paths of files that the tools need."""
        recording = [str(self.web.recording)] if self.web.mode == "replay" else []
        words = [word for remote in self._servers for word in remote.revealed_command()[1:]]
        imported = [str(file) for remote in self._servers for path in _scripts(remote) for file in project_files(path)]
        declared = [str(file) for remote in self._servers for file in listed_files(remote.files, "task.tools")]
        own = [*self.web.files_to_upload().values(), *filter(None, [self.web.storage_state])]
        own += [*self.app.code(), *self.app.seed_files()] if self.app else []
        return [*map(str, own), *recording, *words, *imported, *declared, *self.declared_files()]

    def declared_files(self) -> list[str]:
        return [str(file) for tool in self._named for file in listed_files(tool.files, "task.tools")]

    def functions(self) -> dict[str, bool]:
        """The user's own, by reference, each with whether it is shared."""
        hooks = filter(None, map(function_in, self.app.hooks.values() if self.app else ()))
        tools = {tool.name: tool.shared for tool in self._named if tool.name not in (*STATELESS, *ON_THE_WEB)}
        return dict.fromkeys(hooks, False) | tools

    def programs(self) -> list[Program]:
        started = (remote for remote in self._servers if remote.command)
        programs = [Program(code_files(one.revealed_command()), bool(one.files), one.shared) for one in started]
        if self.app:  # a shared server's hooks act on the real folder, and its behaviour rests on no file here
            programs.append(Program(self.app.code(), bool(self.app.files or self.app.url), bool(self.app.url)))
        return programs

    def services(self) -> tuple[Service, ...]:
        """One for the functions that need no web, and one for each server."""
        tools = tuple(self._tool(named) for named in self._named if named.name not in ON_THE_WEB)
        services = [Service("task tools", "The task's own tools.", tools)] if tools else []
        for number, remote in enumerate(self._servers, 1):
            timed = remote.model_copy(update={"timeout_s": remote.timeout_s or self.timeout_s})
            services.append(Service(f"server {number} ({remote.label})", "", (), remote=timed))
        return tuple(services)

    @cached_property
    def _originals(self) -> dict[str, tuple[str, Callable[..., Any]]]:
        return {named.name: _function(named.name) for named in self._named if named.name not in ON_THE_WEB}

    def _tool(self, named: _Named) -> Tool:
        name, function = self._originals[named.name]
        if named.name not in STATELESS and not named.shared:
            function = episodes_copy(named.name, "task.tools")
        return function_tool(name, function, self.timeout_s, named.description)

    def identity(self) -> list[Json]:
        """What the model sees of each tool, and the code or server behind it, but not where that code lies."""
        specs: list[Json] = []
        for tool in self._named:
            name, code = _function(tool.name)
            specs.append(function_tool(name, code, 1, tool.description).spec() | {"source": source_digest(code)})
            if tool.shared:
                specs[-1]["shared"] = True
            if tool.name in BROWSER:
                uploads = {name: fingerprint(file) for name, file in self.web.files_to_upload().items()}
                specs[-1] |= {"browser": BROWSER_VERSION, "uploads": uploads}
        for remote in self._servers:
            app = self.app if needs_the_app(remote) else None
            behind = _behind(remote) | ({"app": app.identity()} if app else {})
            specs += (spec | behind for spec in _discovered(remote, digest(behind), app and app.model_dump_json()))
        return specs

    def names(self, *, searches: bool) -> tuple[str, ...]:
        """Those of all the tools that an agent can have."""
        names = tuple(spec["function"]["name"] for spec in self.identity())
        if searches:
            names = ("search", *names)
        for name in {name for name in names if names.count(name) > 1}:
            raise UserError(
                f"task.tools: the agent would have two tools called {name}. Leave one out, rename your function, "
                "or give a server a name or a prefix, as in {url: ..., prefix: shop_}."
            )
        return names


def _spelt_out(entry: str) -> Json:
    if entry.startswith("stdio:"):
        return {"command": entry.removeprefix("stdio:")}
    if re.match("https?://", revealed(entry)):
        return {"url": entry}
    if revealed(entry).startswith("stdio:"):
        return {"command": revealed(entry).removeprefix("stdio:")}
    return {"name": entry}


def _with_agents_told_apart(servers: list[Remote]) -> list[Remote]:
    """An A2A agent's tool is `ask`. Several that the user has not named are `agent_1_ask`, `agent_2_ask` and so on."""

    def would_be_ask(remote: Remote) -> bool:
        is_named = remote.name or remote.prefix
        return remote.protocol == "a2a" and not is_named and "ask" in (remote.tools or ["ask"])

    places = [place for place, remote in enumerate(servers) if would_be_ask(remote)]
    if len(places) < 2:
        return servers
    told_apart = list(servers)
    for number, place in enumerate(places, 1):
        told_apart[place] = servers[place].model_copy(update={"prefix": f"agent_{number}_"})
    return told_apart


def _scripts(remote: Remote) -> list[Path]:
    paths = (Path(word) for word in remote.revealed_command() if word.endswith(".py"))
    return [path for path in paths if path.is_file()]


def _behind(remote: Remote) -> Json:
    behind: Json = {"source": remote.url or remote.command}
    if remote.command:
        words = remote.revealed_command()
        code = files_digest([*code_files(words), *listed_files(remote.files, "task.tools")])
        behind |= {"code": code, "shared": remote.shared}
    if remote.headers:
        behind["headers"] = dict(remote.headers)
    return behind


def _function(reference: str) -> tuple[str, Callable[..., Any]]:
    if reference in STATELESS:
        return reference, STATELESS[reference]
    if reference in ON_THE_WEB:
        return reference, web_function(reference)
    if not re.search(r"[.:]", reference):
        raise UserError(
            f"task.tools: there is no built-in tool {reference!r}. {suggest(reference, [*STATELESS, *ON_THE_WEB])} "
            "Name your own function as module.function or file.py:function."
        )
    return users_function(reference)


@cache
def _discovered(remote: Remote, behind: str, app: str | None) -> list[Json]:
    """`behind` changes with the server's code, which may then offer other tools. `app` is `task.app` as JSON."""
    from agentweb.protocols.remote import discover

    async def with_the_app(settings: AppSettings) -> list[Json]:
        async with AsyncExitStack() as cleanup:
            try:
                running = await RunningApp.of_an_episode(settings.model_copy(update={"reset": ()}), cleanup)
            except InfraError as error:
                raise UserError(f"task.tools needs the app to list its tools, and {error}") from None
            return await discover(at_the_app(remote, running.variables))

    with Loop() as loop:
        return loop.run(with_the_app(AppSettings.model_validate_json(app)) if app else discover(remote))
