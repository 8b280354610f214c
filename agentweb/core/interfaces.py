"""What each kind of plug-in must offer. They are structural: nothing has to inherit from them."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractContextManager, AsyncExitStack
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

from agentweb.core.agents import AgentSpec, Service, Tool
from agentweb.core.corpus import Catalog, Corpus
from agentweb.core.data import Json
from agentweb.core.records import Episode, Span, SpanKind, Trace
from agentweb.core.samples import Brief, Dataset, Gold, Sample, TaskInfo

AXES = ("model", "protocol", "framework", "strategy", "task")
UNUSED = "none"
"""The label of an axis that a strategy does not use."""
Axis = Literal["model", "content_model", "framework", "protocol"]
"""What a strategy may or may not use."""


class ModelHandle(Protocol):
    """One agent's way to its model, through the gateway."""

    @property
    def context_window(self) -> int: ...

    async def chat(self, request: Json) -> Json:
        """A chat completions request and its reply. The gateway sets the model, sampling and key.

        A loop whose actions are `<name>...</name>` tags sends `"tagged": True`, so that guided decoding follows it.
        """

    def note_action(self, name: str, problem: str | None) -> None:
        """Count a tool call that the last reply asked for in a loop's own text syntax."""


class Framework(Protocol):
    async def run(self, agent: AgentSpec, message: str, llm: ModelHandle) -> str: ...


@runtime_checkable
class OwnAgent(Protocol):
    """In the place of a framework: a whole agent that brings its own model, so its calls cannot be metered."""

    @property
    def uses(self) -> frozenset[Axis]: ...

    async def answer(self, agent: AgentSpec, message: str, trace: Trace) -> str: ...


class Wire(Protocol):
    """An option of the `protocol` group."""

    async def connect(self, service: Service, trace: Trace, cleanup: AsyncExitStack) -> Service:
        """The same service as seen from the near side. `cleanup` is closed with the episode."""

    def present(self, agent: AgentSpec, message: str) -> str:
        """An agent's task as its model reads it."""

    async def close(self) -> None: ...


class Runtime(Protocol):
    """All that a strategy can do."""

    async def run(self, agent: AgentSpec, message: str) -> str:
        """The agent's answer. Raises `AgentError` if its loop fails or meets a limit."""

    async def connect(self, service: Service) -> Service:
        """The same tools or agent, across the wire. An episode connects once to each name."""

    def span(self, kind: SpanKind, name: str, **data: Any) -> AbstractContextManager[Span]: ...


@dataclass(frozen=True, slots=True)
class Scene:
    """What one episode has to itself, such as a browser."""

    tools: tuple[Tool, ...]
    observation: str
    """Added to the sample's message."""
    facts: Callable[[], Awaitable[Json]]
    """What to record of it once the agents have finished."""


@dataclass(frozen=True, slots=True)
class World:
    """What the task lets agents act on."""

    services: tuple[Service, ...] = ()
    corpus: Corpus | None = None
    scene: Callable[[Sample, AsyncExitStack], Awaitable[Scene]] | None = None


class Strategy(Protocol):
    """It may also have `async prepare(world, runtime)`, which each worker calls once, outside any episode."""

    @property
    def uses(self) -> frozenset[Axis]:
        """The axes that affect it. Cells that differ only on the others are one cell."""

    def unsupported(self, task: TaskInfo) -> str | None: ...

    async def solve(self, brief: Brief, world: World, runtime: Runtime) -> str: ...


class Task(Protocol):
    @property
    def info(self) -> TaskInfo: ...

    def load(self, catalog: Catalog | None) -> Dataset:
        """Every sample with its gold. Runs in the driver only."""

    def brief(self, sample: Sample) -> Brief: ...


class Judge(Protocol):
    async def ask(self, prompt: str, schema: Json, votes: int | None = None) -> list[Json]:
        """A verdict that fits the schema for each vote. Raises `JudgeError` if one cannot be had."""


class Scorer(Protocol):
    async def score(self, episode: Episode, gold: Gold, judge: Judge | None) -> Mapping[str, float | None]:
        """Metrics by name. One that is None or left out does not apply to this episode."""
