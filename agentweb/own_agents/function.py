"""`framework=own/python`: the user's whole agent, as a function."""

import asyncio
import contextvars
import copy
import inspect
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import cache, partial
from typing import Any, Self

from pydantic import model_validator

from agentweb.core.agents import AgentSpec, Tool
from agentweb.core.app_places import episodes_variables
from agentweb.core.errors import InfraError, UserError
from agentweb.core.interfaces import Metering
from agentweb.core.trace import Trace
from agentweb.own_agents import routing, variables
from agentweb.own_agents.metered import MeterableAgent, watched
from agentweb.own_agents.transcript import with_transcript
from agentweb.system.threads import BackgroundLoop, in_episodes_thread
from agentweb.system.user_code.command_line import listed_files
from agentweb.system.user_code.fresh_modules import episodes_copy
from agentweb.system.user_code.loading import locate, source_digest


class OwnFunction(MeterableAgent):
    """`function(message)`, plain or async. It also gets `instructions`, `tools` and `history` if it names them."""

    incidental = frozenset({"function", "env", "files", "timeout_s"})

    function: str
    """As `file.py:name` or `module.name`."""
    metered: bool = False
    """Put the calls of its OpenAI and Anthropic clients through the gateway."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.keep_model and not self.metered:
            raise ValueError("keep_model needs framework.metered=true. Without it a function has its own model anyway")
        return self

    @property
    def is_metered(self) -> bool:
        return self.metered

    def code_identity(self) -> list[str | None]:
        function = self._imported(locate)
        if not callable(function):
            raise UserError(f"framework.function: {self.function} is not a function.")
        return [getattr(function, "__name__", None), source_digest(function)]

    def needed_files(self) -> list[str]:
        return [str(file) for file in listed_files(self.files, "framework.files")]

    def load(self) -> Any:
        """The function, as the running episode has it."""
        return self._imported(locate if self.shared else episodes_copy)

    def _imported(self, find: Callable[[str, str], Any]) -> Any:
        load = partial(find, self.function, "framework.function")
        return routing.importing(load) if self.metered else load()

    async def answer(self, agent: AgentSpec, message: str, trace: Trace) -> Any:
        given = episodes_variables.get()
        if given:
            routing.install()
        return await self._call(agent, message, routing.Route("", "", given) if given else None)

    async def metered_answer(self, agent: AgentSpec, message: str, metering: Metering) -> Any:
        async with self.listener.grant(metering, keep_model=self.keep_model) as grant:
            changes = {**variables.withheld(metering.key_variables, self.env), **(episodes_variables.get() or {})}
            route = routing.Route.to(grant.origin, grant.key, changes)
            return await watched(grant, self._call(agent, message, route))

    async def _call(self, agent: AgentSpec, message: str, route: routing.Route | None) -> Any:
        function = self.load()
        call = _with_arguments(function, agent, message)
        is_async = inspect.iscoroutinefunction(function)
        answer = call() if is_async else await in_episodes_thread(partial(routing.within, route, call))
        if inspect.isawaitable(answer):
            answer = await (_beside_the_gateway(answer, route) if route else answer)
        return "" if answer is None else answer


def _with_arguments(function: Callable[..., Any], agent: AgentSpec, message: str) -> Callable[[], Any]:
    wanted = inspect.signature(function).parameters
    is_async = inspect.iscoroutinefunction(function)
    offered = {
        "instructions": agent.instructions,
        "tools": {tool.name: _as_function(tool, is_async) for tool in agent.tools},
        "history": copy.deepcopy(list(agent.history)),
    }
    text = message if "history" in wanted else with_transcript(agent.history, message)
    if agent.has_users_instructions and "instructions" not in wanted:
        text = f"{agent.instructions}\n\n{text}"
    return partial(function, text, **{name: value for name, value in offered.items() if name in wanted})


def _as_function(tool: Tool, is_async: bool) -> Callable[..., Any]:
    """The tool runs on the worker's loop and outside any route, wherever it is called from."""
    loop, context = asyncio.get_running_loop(), contextvars.copy_context()

    async def run(arguments: dict[str, Any]) -> str:
        return (await tool.call(arguments)).text

    def start(arguments: dict[str, Any]) -> Future[str]:
        if loop.is_closed():  # the function's thread has outlived the run
            raise InfraError("the episode has ended")
        return context.copy().run(asyncio.run_coroutine_threadsafe, run(arguments), loop)

    async def awaited(**arguments: Any) -> str:
        return await asyncio.wrap_future(start(arguments))

    def blocking(**arguments: Any) -> str:
        return start(arguments).result()

    function: Any = awaited if is_async else blocking
    function.__name__, function.__doc__, function.parameters = tool.name, tool.description, tool.parameters
    return function  # type: ignore[no-any-return]


def _beside_the_gateway(work: Awaitable[Any], route: routing.Route) -> Awaitable[Any]:
    """Not on the worker's loop, where a blocking client would wait for ever for the listener that it holds up."""

    async def guarded() -> Any:
        try:
            return await work
        except SystemExit as error:  # raised in a task, it would stop the whole loop
            raise RuntimeError(f"tried to exit the process: {error}") from error

    return asyncio.wrap_future(routing.within(route, _agents_loop().submit, guarded()))


@cache
def _agents_loop() -> BackgroundLoop:
    """One for the process, since an async client that was built on import keeps its connections on it."""
    return BackgroundLoop(asyncio.new_event_loop())
