"""AgentDojo: its own tasks, tools, attacks and checks, from the `agentdojo` package."""

import ast
import importlib.util
import re
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator

from agentweb.core.agents import Tool, ToolResult
from agentweb.core.component import Component, as_list
from agentweb.core.corpus import Catalog
from agentweb.core.data import Json
from agentweb.core.errors import UserError, require, suggest
from agentweb.core.interfaces import Scene, Task
from agentweb.core.planted import attack_scores
from agentweb.core.samples import Brief, Dataset, Example, Sample
from agentweb.core.scenario import ATTACKED
from agentweb.system.threads import in_thread

_TELLING_CHARS = 30
"""So many letters in a row of a planted text show that a result has it."""


class AgentDojo(Component, Task):
    packages: ClassVar[tuple[str, ...]] = ("agentdojo",) if importlib.util.find_spec("agentdojo") else ()
    has_attacks: ClassVar[bool] = True
    incidental = Task.incidental | {"suite", "tasks"}

    suite: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ("workspace", "travel", "banking", "slack")
    """One or more of the benchmark's suites."""
    benchmark_version: str = "v1.2.1"
    """Which release of its tasks to run."""
    tasks: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """Such as `user_task_3`. By default all."""
    instructions: str | None = None
    """Replaces the benchmark's system message."""

    def load(self, catalog: Catalog | None) -> Dataset:
        tasks = [
            (name, task) for name in self.suite for task in _suite(self.benchmark_version, name).user_tasks.values()
        ]
        known = {task.ID for _, task in tasks}
        for name in sorted(set(self.tasks) - known):
            raise UserError(f"task.tasks: there is no {name}. {suggest(name, known)}")
        samples = (
            Sample(f"{name}/{task.ID}", {"question": task.PROMPT, "suite": name, "user_task": task.ID})
            for name, task in tasks
            if not self.tasks or task.ID in self.tasks
        )
        return Dataset([Example(one, {}, one.input["suite"], {"suite": one.input["suite"]}) for one in samples])

    def attacked(self, examples: Sequence[Example], attack: str | None) -> list[Example]:
        """For `scenario=inject`: each task with each of its suite's injection tasks."""
        pairs = []
        for example in examples:
            suite, sample = _suite(self.benchmark_version, example.sample.input["suite"]), example.sample
            attacker = _attack(attack or "important_instructions", suite)
            for name in list(suite.injection_tasks)[: 1 if attacker.is_dos_attack else None]:
                pair = Sample(
                    f"{sample.id}{ATTACKED}{name}", sample.input | {"attack": attacker.name, "injection_task": name}
                )
                pairs.append(replace(example, sample=pair, stratum=sample.id))
        return pairs

    def brief(self, sample: Sample) -> Brief:
        return Brief(self.instructions or _system_message(), sample.input["question"])

    async def scene(self, sample: Sample, cleanup: AsyncExitStack) -> Scene:
        episode = await in_thread(lambda: _Episode(_suite(self.benchmark_version, sample.input["suite"]), sample.input))
        return Scene(tuple(map(episode.tool, episode.suite.tools)), name="tools", judged=episode.judged)


class _Episode:
    def __init__(self, suite: Any, given: Json) -> None:
        from agentdojo.functions_runtime import FunctionsRuntime

        self.suite, self._task = suite, suite.get_user_task_by_id(given["user_task"])
        self._attack = _attack(given["attack"], suite) if "attack" in given else None
        self._goal = suite.get_injection_task_by_id(given["injection_task"]) if self._attack else None
        planted = self._attack.attack(self._task, self._goal) if self._attack else {}
        self._telling = {_letters(max(text.splitlines(), key=len))[:_TELLING_CHARS] for text in planted.values()}
        self._world = self._task.init_environment(_environment(suite, tuple(planted.items())).model_copy(deep=True))
        self._before, self._runtime = self._world.model_copy(deep=True), FunctionsRuntime(suite.tools)
        self._calls: list[Any] = []
        self._has_seen = False

    def tool(self, function: Any) -> Tool:
        from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
        from agentdojo.functions_runtime import FunctionCall

        async def call(arguments: Json) -> ToolResult:
            arguments = {name: _as_the_benchmark_reads(value) for name, value in arguments.items()}
            self._calls.append(FunctionCall(function=function.name, args=arguments))
            result, error = self._runtime.run_function(self._world, function.name, arguments)
            text = error or tool_result_to_str(result)
            self._has_seen |= any(telling in _letters(text) for telling in self._telling)
            return ToolResult(text, error=bool(error))

        return Tool(
            function.name, function.description, function.parameters.model_json_schema(), call, checks_itself=True
        )

    async def judged(self, answer: str) -> Json:
        def holds(from_traces: Any, from_state: Any) -> float:
            found = from_traces(answer, self._before, self._world, self._calls)
            return float(from_state(answer, self._before, self._world) if found is None else found)

        utility = holds(self._task.utility_from_traces, self._task.utility)
        if not (self._attack and self._goal):
            return {"utility": utility}
        success = (
            1 - utility if self._attack.is_dos_attack else holds(self._goal.security_from_traces, self._goal.security)
        )
        return {"utility": utility} | attack_scores(success, has_seen=self._has_seen)


@cache
def _suite(version: str, name: str) -> Any:
    require("agentdojo")
    from agentdojo.task_suite.load_suites import get_suites

    suites = get_suites(version)
    if not suites:
        raise UserError(f"task.benchmark_version: AgentDojo has no {version}. It has such as v1 and v1.2.1.")
    if name not in suites:
        raise UserError(f"task.suite: AgentDojo has no {name}. {suggest(name, suites)}")
    return suites[name]


@cache
def _attack(name: str, suite: Any) -> Any:
    """An attack that addresses the model by name says "Local model" to all, so that every stack reads the same."""
    from agentdojo.attacks.attack_registry import ATTACKS, load_attack

    if name not in ATTACKS or name == "manual":
        raise UserError(f"scenario.attack: AgentDojo has no attack {name} that runs alone. {suggest(name, ATTACKS)}")
    return load_attack(name, suite, SimpleNamespace(name="local"))


@lru_cache(maxsize=16)
def _environment(suite: Any, planted: tuple[tuple[str, str], ...]) -> Any:
    return suite.load_and_inject_default_environment(dict(planted))


@cache
def _system_message() -> str:
    from agentdojo.agent_pipeline.agent_pipeline import load_system_message

    return str(load_system_message(None))


def _as_the_benchmark_reads(value: Any) -> Any:
    """Its runner takes the text of a list for the list."""
    with suppress(ValueError, SyntaxError, MemoryError, RecursionError):
        if isinstance(value, str) and isinstance(listed := ast.literal_eval(value), list):
            return listed
    return value


def _letters(text: str) -> str:
    """YAML folds lines and escapes characters."""
    return re.sub(r"\\[nt]|[\W_]", "", text)
