"""`task.environment`: a user's class, of which each episode gets an instance whose methods are the agent's tools."""

import asyncio
import inspect
import re
from collections.abc import Callable
from contextlib import AsyncExitStack
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import replace
from functools import wraps
from pathlib import Path
from types import FunctionType
from typing import Any

from agentweb import parts
from agentweb.core.agents import Tool, ToolResult
from agentweb.core.data import Json
from agentweb.core.errors import InfraError, UserError, describe
from agentweb.core.interfaces import Environment, Scene
from agentweb.core.samples import Sample
from agentweb.environments.functions.instance import Instance, as_json
from agentweb.environments.functions.tools import function_tool
from agentweb.files.columns import plain_name
from agentweb.system.user_code.fresh_modules import episodes_copy
from agentweb.system.user_code.imports import is_library
from agentweb.system.user_code.loading import files_behind, locate, source_digest

_instance: ContextVar[Instance] = ContextVar("instance")
"""Whose method a tool call runs."""


class UsersEnvironment:
    def __init__(self, reference: str, timeout_s: float, *, is_shared: bool = False) -> None:
        written = locate(reference, "task.environment")
        if not isinstance(written, type):
            raise UserError(f"task.environment: {reference} is not a class.")
        self._written, self._timeout_s = written, timeout_s
        self._reference, self._is_shared = reference, is_shared
        self._parameters = [one for one in inspect.signature(written).parameters.values() if _is_named(one)]
        self._tools = self._tools_of(written)

    def _tools_of(self, written: type) -> list[Tool]:
        return [function_tool(name, _method(written, name), self._timeout_s) for name in _tool_names(written)]

    @property
    def shares(self) -> str | None:
        """A name for what its instances share, if they do."""
        return self._written.__name__ if parts.completed(self._written, Environment).one_at_a_time else None  # type: ignore[attr-defined]

    def identity(self) -> Json:
        return {"source": source_digest(self._written), "tools": [tool.spec() for tool in self._tools]}

    def tool_names(self) -> list[str]:
        return [tool.name for tool in self._tools]

    def arguments(self, sample: Sample) -> Json:
        """For the constructor, by the names of its parameters: `sample` itself, or a column of it."""
        offered = sample.input | {"sample": sample}
        for parameter in self._parameters:
            alike = [name for name in sample.input if plain_name(name) == plain_name(parameter.name)]
            if parameter.name not in offered and alike:
                raise UserError(
                    f"task.environment: sample {sample.id} has a column {alike[0]}, and {self._written.__name__} "
                    f"takes {parameter.name}. Give the column that name."
                )
            if parameter.name not in offered and parameter.default is parameter.empty:
                raise UserError(
                    f"task.environment: {self._written.__name__} needs {parameter.name}, and sample {sample.id} has "
                    f"no such column (it has: {', '.join(sample.input)}). Add it, or give the parameter a default."
                )
        return {one.name: offered[one.name] for one in self._parameters if one.name in offered}

    def may_add(self, part: str) -> bool:
        """Whether its code assigns to a part of the state, which a tool may then add."""
        sources = (file.read_text(errors="replace") for file in files_behind(self._written))
        name = re.escape(part)
        assigned = re.compile(rf"""self\.{name} *[:=]|\[["']{name}["']\] *=[^=]|setdefault\(["']{name}["']""")
        return any(map(assigned.search, sources))

    async def scene(self, sample: Sample, cleanup: AsyncExitStack) -> Scene:
        arguments = deepcopy(self.arguments(sample))  # trials share the sample
        instance = Instance()
        cleanup.push_async_callback(self._close, instance)
        written = self._written
        if not self._is_shared:
            written = await instance.run(lambda _: episodes_copy(self._reference, "task.environment"))
        await self._step("be set up", instance.create(lambda: parts.completed(written, Environment)(**arguments)))
        # Its tools' arguments must be of this copy's classes.
        tools = self._tools if written is self._written else self._tools_of(written)

        async def state() -> Any:
            return await self._step("give its state", instance.run(_state_of))

        def is_over() -> bool:
            return bool(instance.value.conversation_over)

        return Scene(tuple(_on(instance, tool) for tool in tools), name="environment", state=state, is_over=is_over)

    async def _close(self, instance: Instance) -> None:
        await self._step("be closed", instance.end(lambda environment: environment.close()))

    async def _step(self, what: str, work: "asyncio.Future[Any]") -> Any:
        """Outside a tool call, a failure is not the agent's."""
        try:
            async with asyncio.timeout(self._timeout_s):
                return await asyncio.shield(work)
        except Exception as error:
            reason = describe(error) if work.done() else f"it was still busy after {self._timeout_s:g} s"
            raise InfraError(f"{self._written.__name__} could not {what}: {reason}") from error


def _is_named(parameter: inspect.Parameter) -> bool:
    return parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)


def _tool_names(kind: type) -> list[str]:
    """The public methods in the order written, less those of `Environment`, and those of a library's base class."""
    own_bases = [base for base in reversed(kind.__mro__) if base is kind or _is_the_users(base)]
    members = {name: member for base in own_bases for name, member in vars(base).items()}
    public = (name for name in members if not name.startswith("_") and name not in vars(Environment))
    return [name for name in public if isinstance(members[name], FunctionType | staticmethod | classmethod)]


def _is_the_users(base: type) -> bool:
    module = inspect.getmodule(base)
    file = vars(module).get("__file__") if module else None
    return not (file and is_library(Path(file)))


def _method(kind: type, name: str) -> Callable[..., Any]:
    """A function with the method's signature, which runs it on the instance of the episode that calls."""
    written = inspect.getattr_static(kind, name).__get__(kind, kind)

    @wraps(written)
    def call(**arguments: Any) -> Any:
        return _instance.get().wait_for(lambda environment: getattr(environment, name)(**arguments))

    return call


def _on(instance: Instance, tool: Tool) -> Tool:
    async def call(arguments: Json) -> ToolResult:
        async with instance.in_order:
            _instance.set(instance)
            return await tool.call(arguments)

    return replace(tool, call=call)


async def _state_of(environment: Environment) -> Any:
    state: Any = environment.state
    state = state() if callable(state) else state
    return as_json(await state if inspect.isawaitable(state) else state)
