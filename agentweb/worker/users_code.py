"""The user's own code in a cell, and keeping its episodes apart."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import cached_property
from pathlib import Path
from typing import Any

from agentweb.core.agents import Service
from agentweb.core.errors import InfraError
from agentweb.core.interfaces import Task
from agentweb.own_agents.command import OwnCommand
from agentweb.own_agents.function import OwnFunction
from agentweb.system.threads import EpisodeThread, in_episodes_thread, in_thread, start_users_code
from agentweb.system.user_code.file_use import FileUse, watching
from agentweb.system.user_code.fresh_modules import FreshModules, Originals, episodes_modules
from agentweb.system.user_code.imports import is_library
from agentweb.system.user_code.loading import files_behind, locate, shared_use
from agentweb.system.user_code.project import is_the_users
from agentweb.system.user_code.working_copy import WorkingCopies, episodes_folder
from agentweb.worker.task_tools import Program, TaskTools


class UsersCode:
    """Functions, an environment and plug-ins, which run in the worker, and programs, which run beside it."""

    def __init__(self, parts: Mapping[str, Any], tools: TaskTools) -> None:
        self._tools = tools
        self._originals: Originals = {}
        task: Task = parts["task"]
        framework = parts.get("framework")
        self._agent = framework if isinstance(framework, OwnFunction) else None

        self._functions = tools.functions()
        """By reference, whether episodes share its modules."""
        if task.environment:
            self._functions[task.environment] = task.environment_shared
        if self._agent:
            self._functions[self._agent.function] = self._agent.shared
        self._plug_ins = [type(part) for part in parts.values() if not type(part).__module__.startswith("agentweb.")]

        self.programs = tools.programs()
        if isinstance(framework, OwnCommand):
            self.programs.append(Program(framework.scripts(), bool(framework.files), framework.shared))

    @property
    def references(self) -> list[str]:
        """Of the functions and classes that run in the worker."""
        return list(self._functions)

    @property
    def has_python(self) -> bool:
        return bool(self._functions or self._plug_ins)

    @property
    def is_shared(self) -> bool:
        """Whether the user has said that episodes may share something."""
        return any(self._functions.values()) or any(program.is_shared for program in self.programs)

    @cached_property
    def source_files(self) -> list[Path]:
        """Of what runs in the worker."""
        things = [*(locate(reference, "task.tools") for reference in self._functions), *self._plug_ins]
        return list(dict.fromkeys(file for thing in things for file in files_behind(thing) if not is_library(file)))

    def declared_files(self) -> list[str]:
        """What the user says that functions read, which Python may not see."""
        return [*self._tools.declared_files(), *(self._agent.needed_files() if self._agent else ())]

    @property
    def needs_set_up(self) -> bool:
        return not all([*self._functions.values(), *(program.is_shared for program in self.programs)])

    async def set_up(self, copies: WorkingCopies, cleanup: AsyncExitStack) -> tuple[Service, ...]:
        """Give the running episode its own modules and its own folder. Returns the task's tools, from those modules."""
        if not all(program.is_shared for program in self.programs):
            episodes_folder.set(await cleanup.enter_async_context(_working_copy(copies)))
        modules = FreshModules(self._originals)
        cleanup.callback(modules.close)
        episodes_modules.set(modules)
        thread = cleanup.enter_context(closing(EpisodeThread()))
        start_users_code.set(thread.start)

        def load() -> tuple[Service, ...]:
            if self._agent:  # first, since a metered function's module must be imported as such
                self._agent.load()
            return self._tools.services()

        return await in_episodes_thread(load)

    def report(self, use: FileUse, project: Path) -> dict[str, list[str]]:
        """What an episode used, as `Episode.files` has it."""
        if self._plug_ins or any(self._functions.values()):  # it may rely on what it read for an earlier one
            kept = shared_use(use)
            use.read, use.listed, use.run = use.read | kept.read, use.listed | kept.listed, use.run | kept.run
        kinds = {kind: paths.copy() for kind, paths in vars(use).items() if not kind.startswith("_")}
        return {
            kind: [os.path.relpath(path, project) for path in paths if is_the_users(Path(path), project)]
            for kind, paths in kinds.items()
        }


@asynccontextmanager
async def _working_copy(copies: WorkingCopies) -> AsyncIterator[Path]:
    try:
        with watching(None):
            folder = await in_thread(copies.take)
    except OSError as error:
        raise InfraError(f"the working folder could not be copied for the episode: {error}") from error
    try:
        yield folder
    finally:
        with watching(None):
            await in_thread(lambda: copies.give_back(folder))
