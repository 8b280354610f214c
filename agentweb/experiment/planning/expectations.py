"""Refusing a slip in what a row expects, for which every agent would get 0."""

from collections.abc import Iterable, Sequence
from contextlib import AsyncExitStack
from typing import Any

from agentweb.core.data import Json
from agentweb.core.errors import InfraError, UserError, suggest
from agentweb.core.samples import Example
from agentweb.experiment.planning.cells import Cell
from agentweb.own_agents.metered import MeterableAgent
from agentweb.system.threads import Loop
from agentweb.system.user_code.fresh_modules import FreshModules, episodes_modules
from agentweb.worker.environment import UsersEnvironment


def check_expectations(cell: Cell, examples: Sequence[Example]) -> None:
    if any("calls" in example.gold for example in examples) and not cell.parts["task"].info.has_corpus:
        specs = [*cell.tools.identity(), *(cell.environment.identity()["tools"] if cell.environment else ())]
        schemas = {spec["function"]["name"]: spec["function"]["parameters"] for spec in specs if "function" in spec}
        # A program may have tools of its own, whose calls the gateway sees.
        has_others = isinstance(cell.parts.get("framework"), MeterableAgent) and cell.parts["framework"].is_metered
        for example in examples:
            _check_calls(example, schemas, has_others=has_others)
    if cell.environment and not cell.tools.app:
        _check_states(cell.environment, (one for one in examples if isinstance(one.gold.get("state"), dict)))


def _check_calls(example: Example, schemas: Json, *, has_others: bool) -> None:
    about = f"Sample {example.sample.id}: expected_calls names"
    for call in example.gold.get("calls", ()):
        name = call["name"]
        if name not in schemas:
            if has_others and not suggest(name, schemas).startswith("Did you mean"):
                continue
            hint = suggest(name, schemas) if schemas else "It has none: set task.tools or task.environment."
            raise UserError(f"{about} the tool {name}, which the agent does not have. {hint}")
        known = schemas[name].get("properties", {})
        takes_others = schemas[name].get("additionalProperties", not known)
        for argument in () if takes_others else sorted(call["arguments"].keys() - known.keys()):
            raise UserError(f"{about} the argument {argument}, which {name} does not take. {suggest(argument, known)}")


def _check_states(environment: UsersEnvironment, examples: Iterable[Example]) -> None:
    """A sample is set up only if it names a part that no earlier one's state had."""
    seen: set[str] = set()
    for example in examples:
        if example.gold["state"].keys() <= seen:
            continue
        with Loop() as loop:
            state = loop.run(_first_state(environment, example))
        if state is None:
            return
        if not isinstance(state, dict):
            raise UserError(f"Sample {example.sample.id}: expected_state has named parts, and the state has none.")
        seen |= state.keys()
        for part in sorted(example.gold["state"].keys() - seen):
            if not environment.may_add(part):
                raise UserError(
                    f"Sample {example.sample.id}: expected_state names {part}, which the state lacks. "
                    f"{suggest(part, state)}"
                )
            seen.add(part)


async def _first_state(environment: UsersEnvironment, example: Example) -> Any:
    """None if it cannot be set up here. Its episodes will then say why."""
    modules = FreshModules({})
    episodes_modules.set(modules)
    try:
        async with AsyncExitStack() as cleanup:
            cleanup.callback(modules.close)
            return await (await environment.scene(example.sample, cleanup)).state()
    except InfraError:
        return None
