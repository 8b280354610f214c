"""Holding back the episodes in which a program failed before its first model call, until it is known what that means.

For a program that calls a model they are missing. For one that never does, each is a crash like any other.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from agentweb.core.blame import failed_before_its_first_call, has_called_a_model
from agentweb.core.trace import Episode
from agentweb.experiment.ledger import Job
from agentweb.experiment.planning.cells import Cell
from agentweb.own_agents.command import OwnCommand
from agentweb.own_agents.metered import MeterableAgent
from agentweb.storage.journal import read_episodes
from agentweb.storage.sweep import episodes_file

_USES_A_MODEL = re.compile(
    rb"openai|anthropic|litellm|langchain|llama_index|browser_use|pydantic_ai|crewai|ai-sdk|claude|codex", re.I
)

Result = tuple[Job, Episode]


class EarlyFailures:
    def __init__(self, output_dir: Path) -> None:
        self._output_dir = output_dir
        self._held: dict[str, list[Result]] = defaultdict(list)
        self._cells: dict[str, Cell] = {}
        self._calling: set[str] = set()
        self._answering: set[str] = set()

    def settled_by(self, cell: Cell, job: Job, episode: Episode) -> list[Result]:
        """The results that can now be journalled."""
        if not isinstance(cell.parts.get("framework"), MeterableAgent):
            return [(job, episode)]
        if cell.identity not in self._cells:
            self._cells[cell.identity] = cell
            for stored in read_episodes(episodes_file(self._output_dir, cell.identity)):
                self._learn_from(cell, stored)
        self._learn_from(cell, episode)

        settled: list[Result] = []
        if failed_before_its_first_call(episode):
            self._held[cell.identity].append((job, episode))
        else:
            settled.append((job, episode))
        if cell.identity in self._calling:
            settled += map(_as_missing, self._held.pop(cell.identity, ()))
        return settled

    def rest(self) -> Iterator[Result]:
        """Once no other episode is to come. Where every one has failed, the program's source must tell."""
        while self._held:
            identity, held = self._held.popitem()
            is_a_caller = identity not in self._answering and _names_a_models_client(self._cells[identity])
            yield from map(_as_missing, held) if is_a_caller else held

    def _learn_from(self, cell: Cell, episode: Episode) -> None:
        if has_called_a_model(episode):
            self._calling.add(cell.identity)
        elif episode.outcome == "answered":
            self._answering.add(cell.identity)


def _as_missing(result: Result) -> Result:
    episode = result[1]
    episode.outcome, episode.error = "infra_error", f"the agent failed before its first model call: {episode.error}"
    return result


def _names_a_models_client(cell: Cell) -> bool:
    framework = cell.parts["framework"]
    if not isinstance(framework, OwnCommand):  # a function is metered only if its user says that it calls a model
        return True
    sources = [Path(name).read_bytes() for name in framework.needed_files() if Path(name).is_file()]
    return any(map(_USES_A_MODEL.search, [" ".join(framework.command).encode(), *sources]))
