"""vLLM servers, each owned by a Ray actor that holds its share of the GPUs."""

import asyncio
import logging
import os
import secrets
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from filelock import FileLock

from agentweb.core.data import digest
from agentweb.core.errors import InfraError, UserError
from agentweb.experiment.executors.cluster import Cluster, on_node, reason_of
from agentweb.experiment.model_servers.placement import GpuNode, Place, server_key
from agentweb.models import vllm
from agentweb.models.endpoint import Address
from agentweb.models.settings import Model
from agentweb.models.supervisor import Supervisor, base_url
from agentweb.system.disk import cache_dir

log = logging.getLogger(__name__)

ASSUMED_MEMORY_GB = 80.0
"""Of a GPU on a node without nvidia-smi."""


class _Turn:
    """vLLM measures a GPU's free memory while it loads, so two servers must not load on one GPU together."""

    def __init__(self, gpus: Sequence[object]) -> None:
        self._locks = [FileLock(cache_dir("gpus") / digest(gpu)) for gpu in sorted(map(str, gpus))]
        self._held = ExitStack()

    def __enter__(self) -> None:
        for lock in self._locks:
            self._held.enter_context(lock)

    def __exit__(self, *_: object) -> None:
        self._held.close()


class _Owner:
    """The actor. If its node is lost, Ray builds it again on another."""

    def __init__(self, model: Model, gpus: float, env: dict[str, str]) -> None:
        import ray

        os.environ.update(env)
        self._token = secrets.token_urlsafe()
        log_file = cache_dir("logs") / f"vllm-{server_key(model)}.log"
        log_file.write_text("")
        self._supervisor = Supervisor(
            model.vllm.command_line(str(model.name), model.context_to_serve, gpus),
            ray.util.get_node_ip_address(),
            {**vllm.ENVIRONMENT, **os.environ, "VLLM_API_KEY": self._token},
            log_file,
            model.vllm.start_timeout_s,
            _Turn(ray.get_gpu_ids()),
        )

    async def placed(self) -> None:
        """Returns once the actor has its GPUs."""

    async def address(self) -> Address:
        await self._supervisor.wait()
        return Address(base_url(self._supervisor.host, self._supervisor.port), self._token)

    async def stop(self) -> None:
        self._supervisor.stop()


@dataclass(frozen=True)
class GpuServer:
    actor: Any
    gpus: float
    timeout_s: float

    async def address(self) -> Address:
        try:
            async with asyncio.timeout(self.timeout_s):
                address: Address = await self.actor.address.remote()
        except TimeoutError:
            raise InfraError(f"it did not answer in {self.timeout_s:g} s") from None
        except Exception as error:
            raise InfraError(reason_of(error)) from None
        return address


def gpu_nodes(cluster: Cluster) -> tuple[list[GpuNode], list[GpuNode]]:
    """The nodes with all their GPUs, and with those that nobody holds now."""
    ray = cluster.ray()
    totals = {node["NodeID"]: node["Resources"]["GPU"] for node in cluster.nodes() if node["Resources"].get("GPU")}
    asked = [ray.remote(_memory_gb).options(num_cpus=0, **on_node(node)).remote() for node in totals]
    try:
        memory = dict(zip(totals, ray.get(asked, timeout=300), strict=True))
    except ray.exceptions.RayError as error:
        raise UserError(f"Cannot ask the nodes about their GPUs: {reason_of(error)}") from None
    free = ray._private.state.available_resources_per_node()  # Ray marks it as an API for developers
    return (
        [GpuNode(node, gpus, memory[node]) for node, gpus in totals.items()],
        [GpuNode(node, free.get(node, {}).get("GPU", 0), memory[node]) for node in totals],
    )


def start_vllm(cluster: Cluster, model: Model, place: Place) -> GpuServer:
    """Returns once it has its GPUs, so that Ray fills them in the planned order. It loads in the background."""
    ray, timeout_s = cluster.ray(), model.vllm.start_timeout_s
    log.info("Starting vLLM for %s on %g GPUs", model.name, place.gpus)
    options = {"num_cpus": 0, "num_gpus": place.gpus, "max_restarts": -1, "max_task_retries": -1}
    owner = ray.remote(_Owner).options(**options, **on_node(place.node, or_elsewhere=True))
    server = GpuServer(owner.remote(model, place.gpus, cluster.environment(["HF_TOKEN"])), place.gpus, timeout_s)
    placed = server.actor.placed.remote()
    if not ray.wait([placed], timeout=min(30, timeout_s))[0]:
        log.info("Waiting for a GPU that others hold")
    try:
        ray.get(placed, timeout=max(0, timeout_s - 30))
    except ray.exceptions.RayError as error:
        ray.kill(server.actor)
        late = isinstance(error, ray.exceptions.GetTimeoutError)
        reason = f"no GPU came free in {timeout_s:g} s" if late else reason_of(error)
        raise UserError(f"vLLM did not start for {model.name}: {reason}") from None
    return server


def stop_vllm(cluster: Cluster, servers: Sequence[GpuServer]) -> None:
    ray = cluster.ray()
    with _until_freed(ray, sum(server.gpus for server in servers)):
        with suppress(ray.exceptions.RayError):
            ray.get([server.actor.stop.remote() for server in servers], timeout=15)
        for server in servers:
            ray.kill(server.actor)


@contextmanager
def _until_freed(ray: Any, gpus: float) -> Iterator[None]:
    """Ray takes a moment to see that GPUs are free, and the next wave would be placed around the last."""
    wanted = ray.available_resources().get("GPU", 0) + gpus - 1e-3
    yield
    deadline = time.monotonic() + 5
    while ray.available_resources().get("GPU", 0) < wanted and time.monotonic() < deadline:
        time.sleep(0.05)


def _memory_gb() -> float:
    query = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    try:
        return min(map(float, subprocess.check_output(query, text=True, timeout=60).split())) * 2**20 / 1e9
    except (OSError, ValueError, subprocess.SubprocessError):
        return ASSUMED_MEMORY_GB
