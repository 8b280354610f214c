"""The servers that are up, and the endpoints that lead to them."""

import asyncio
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

from agentweb.core.errors import InfraError, UserError
from agentweb.experiment.executors.cluster import Cluster
from agentweb.experiment.model_servers import placement
from agentweb.experiment.model_servers.on_gpus import GpuServer, gpu_nodes, start_vllm, stop_vllm
from agentweb.experiment.model_servers.placement import GpuNode, Gpus
from agentweb.experiment.model_servers.served_model import ServedModel
from agentweb.models.embedded.launch import EmbeddedServer, start_embedded
from agentweb.models.endpoint import Endpoint, Unavailable
from agentweb.models.local_servers import as_its_server_has_it
from agentweb.models.settings import Model
from agentweb.models.supervisor import Supervisor
from agentweb.system.weights import fetch_weights


class Servers:
    """Nothing is started, and Ray is not asked, until a model needs it."""

    def __init__(self, cluster: Cluster, logs: Path) -> None:
        self._cluster, self._logs = cluster, logs
        self._embedded: dict[str, tuple[Supervisor, EmbeddedServer]] = {}
        self._unfetched: dict[str, Unavailable] = {}
        self._on_gpus: dict[str, tuple[Model, GpuServer]] = {}
        self._gpus: Gpus | None = None
        self._nodes: list[GpuNode] = []
        self._asked: dict[str, Endpoint] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def waves(
        self, cells: Sequence[Sequence[ServedModel]], judge: ServedModel | None, *, together: bool
    ) -> list[list[int]]:
        """The positions of the cells whose models fit at one time. Fails if a cell's, or the judge, fit nowhere."""
        needs, judges = [_on_gpus(cell) for cell in cells], _on_gpus([judge] if judge else [])
        if not any(needs) and not judges:
            return [list(range(len(cells)))]
        everything = [model for need in (*needs, judges) for model in need]
        all_gpus, free_gpus = self._cluster_gpus
        # On a shared cluster, more waves on what is free are better than a wait for what others hold.
        groups = [everything] if together else [*needs, judges]
        self._nodes = free_gpus if all(placement.fits(group, free_gpus) for group in groups) else all_gpus
        placement.check_fits(judges, self._nodes)
        found = placement.waves(needs, self._nodes)
        if together and not placement.fits(everything, self._nodes):
            raise UserError(
                "A search needs all its models and the judge up at once, and the GPUs cannot hold them. "
                "Use search=full, which runs them in waves."
            )
        return found

    def start(self, models: Sequence[ServedModel]) -> None:
        """Those that are not up yet. They load in the background."""
        self.start_embedded(models)
        wanted = {key: model for key, model in placement.distinct(_on_gpus(models)).items() if key not in self._on_gpus}
        if not wanted:
            return
        self._nodes = self._nodes or self._cluster_gpus[0]
        self._gpus = self._gpus or Gpus(self._nodes)
        places = self._gpus.take(wanted)
        if places is None:
            placement.check_fits(list(wanted.values()), self._nodes)
            raise UserError(f"There is no room for {next(iter(wanted.values())).name} beside the models that are up.")
        for key, place in places.items():
            self._on_gpus[key] = wanted[key], start_vllm(self._cluster, wanted[key], place)

    def start_embedded(self, models: Sequence[ServedModel]) -> None:
        names = {str(served.model.name) for served in models if served.server == "embedded"}
        folders = {}
        for name in sorted(names - self._embedded.keys() - self._unfetched.keys()):
            try:
                folders[name] = fetch_weights(name)
            except UserError as error:
                self._unfetched[name] = Unavailable(str(error))
        if folders:
            log_file = self._logs / f"embedded-server{len(self._embedded) or ''}.log"
            self._embedded |= dict.fromkeys(folders, start_embedded(folders, self._cluster.host, log_file))

    async def loaded(self) -> None:
        """A model that cannot be loaded stops only its own cells, which find that out at their first call."""
        for supervisor, _ in set(self._embedded.values()):
            try:
                await supervisor.wait()
            except InfraError as error:
                raise UserError(f"The embedded server did not start: {error}") from None
        await asyncio.gather(*(server.address() for _, server in self._on_gpus.values()), return_exceptions=True)

    async def endpoint(self, served: ServedModel) -> Endpoint:
        name = str(served.model.name)
        if served.gone:
            return Endpoint(served.model, Unavailable(served.retirement_notice))
        if served.server == "embedded":
            return Endpoint(served.model, self._unfetched.get(name) or self._embedded[name][1])
        if served.server == "vllm":
            model = served.model.model_copy(update={"context_window": served.model.context_to_serve})
            return Endpoint(model, self._on_gpus[placement.server_key(served.model)][1])
        settings = served.model.model_dump_json()
        if settings not in self._asked:
            self._asked[settings] = await as_its_server_has_it(Endpoint(served.model))
        return self._asked[settings]

    def stop(self, but: ServedModel | None = None) -> None:
        kept = self._embedded.get(str(but.model.name)) if but and but.server == "embedded" else None
        for supervisor, _ in set(self._embedded.values()) - {kept}:
            supervisor.stop()
        self._embedded = {name: server for name, server in self._embedded.items() if server is kept}
        spared = {
            key
            for key, model in placement.distinct(_on_gpus([but] if but else [])).items()
            if key in self._on_gpus and model.context_to_serve <= self._on_gpus[key][0].context_to_serve
        }
        ending = [self._on_gpus.pop(key)[1] for key in self._on_gpus.keys() - spared]
        if ending:
            stop_vllm(self._cluster, ending)
        self._gpus = None

    @cached_property
    def _cluster_gpus(self) -> tuple[list[GpuNode], list[GpuNode]]:
        return gpu_nodes(self._cluster)


def _on_gpus(models: Iterable[ServedModel]) -> list[Model]:
    return [served.model for served in models if served.server == "vllm"]
