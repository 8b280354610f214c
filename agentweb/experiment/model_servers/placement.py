"""Which vLLM server goes on which GPUs, and which must take turns. It is arithmetic only."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from agentweb.core.data import digest
from agentweb.core.errors import UserError
from agentweb.models.settings import Model


@dataclass(frozen=True)
class GpuNode:
    id: str
    gpus: float
    memory_gb: float
    """Of each GPU."""


@dataclass(frozen=True)
class Place:
    node: str
    gpus: float


def server_key(model: Model) -> str:
    """Cells that differ only in sampling or context share a server."""
    return digest(model.name, model.vllm.model_dump())


def distinct(models: Iterable[Model]) -> dict[str, Model]:
    """By server, the model with the longest context."""
    return {server_key(model): model for model in sorted(models, key=lambda model: model.context_to_serve)}


class Gpus:
    """What is left of each GPU. A fraction goes to the fullest GPU that has room, as it does in Ray."""

    def __init__(self, nodes: Sequence[GpuNode]) -> None:
        self._nodes = nodes
        self._free = {node.id: [min(1, node.gpus - n) for n in range(math.ceil(node.gpus))] for node in nodes}

    def take(self, models: Mapping[str, Model]) -> dict[str, Place] | None:
        """A place for each, the largest first, or None if they do not all fit."""
        places = {}
        for key, model in sorted(models.items(), key=lambda item: -size(item[1], self._nodes)):
            place = self._take_one(model)
            if place is None:
                return None
            places[key] = place
        return places

    def _take_one(self, model: Model) -> Place | None:
        options = []
        for node in self._nodes:
            need, free = _need(model, node), self._free[node.id]
            roomy = sorted((n for n, left in enumerate(free) if left >= min(1, need)), key=free.__getitem__)
            chosen = roomy[: math.ceil(need)]
            if len(chosen) >= need:
                options.append((free[chosen[0]], need, len(roomy), node.id, chosen))
        if not options:
            return None
        _, need, _, node_id, chosen = min(options)
        for number in chosen:
            self._free[node_id][number] = round(self._free[node_id][number] - min(1, need), 4)
        return Place(node_id, need)


def size(model: Model, nodes: Sequence[GpuNode]) -> float:
    return min((_need(model, node) for node in nodes), default=1)


def fits(models: Iterable[Model], nodes: Sequence[GpuNode]) -> bool:
    return Gpus(nodes).take(distinct(models)) is not None


def check_fits(models: Sequence[Model], nodes: Sequence[GpuNode]) -> None:
    """For models that must be up at the same time."""
    if fits(models, nodes):
        return
    if not nodes:
        raise UserError("serve=vllm needs a GPU, and Ray finds none. Set executor.address, or use serve=auto.")
    needs = " and ".join(f"{model.name} ({size(model, nodes):g} GPUs)" for model in distinct(models).values())
    largest = max(nodes, key=lambda node: node.gpus * node.memory_gb)
    raise UserError(
        f"There is no room for {needs}: the largest of {len(nodes)} nodes has {largest.gpus:g} GPUs of "
        f"{largest.memory_gb:.0f} GB. Lower model.context_window, or set model.vllm.gpus."
    )


def waves(needs: Sequence[Sequence[Model]], nodes: Sequence[GpuNode]) -> list[list[int]]:
    """Given the models of each cell, the positions of the cells that run together. Those with none go first."""
    found: list[tuple[dict[str, Model], list[int]]] = []
    for position in sorted(range(len(needs)), key=lambda n: -sum(size(model, nodes) for model in needs[n])):
        wanted = distinct(needs[position])
        # A wave that has the cell's servers already is tried first.
        for models, cells in sorted(found, key=lambda wave: not wanted.keys() <= wave[0].keys()):
            both = [*models.values(), *wanted.values()]
            if fits(both, nodes):
                models |= distinct(both)
                cells.append(position)
                break
        else:
            check_fits(needs[position], nodes)
            found.append((wanted, [position]))
    return [sorted(cells) for _, cells in found]


def _need(model: Model, node: GpuNode) -> float:
    return model.vllm.gpus_needed(model.context_to_serve, node.memory_gb)
