"""All that each kind of part may offer.

An abstract method is required, and every other member has its default here. A class need not inherit from its
interface: `parts.build` gives it the defaults that it lacks.
"""

from abc import abstractmethod
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, AsyncExitStack
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, Protocol

from pydantic import BeforeValidator, PositiveFloat, PositiveInt

from agentweb.core.agents import AgentSpec, Service, Tool
from agentweb.core.component import Part, as_list
from agentweb.core.corpus import Catalog, Corpus
from agentweb.core.data import Json
from agentweb.core.metrics import Metric
from agentweb.core.samples import Brief, Dataset, Dialogue, Example, Gold, LocalPage, Sample, ScoredAnswer, TaskInfo
from agentweb.core.span_data import AgentData
from agentweb.core.trace import Episode, Span, SpanKind, Trace

AXES = ("model", "protocol", "framework", "strategy", "task")
UNUSED = "none"
"""The label of an axis that a strategy does not use."""
Axis = Literal["model", "content_model", "framework", "protocol"]
"""What a strategy may or may not use."""


# What a part is given.


class ModelHandle(Protocol):
    """One agent's way to its model, through the gateway."""

    @property
    def context_window(self) -> int: ...

    async def chat(self, request: Json) -> Json:
        """A chat completions request and its reply. The gateway sets the model, sampling and key.

        A loop whose actions are `<name>...</name>` tags sends `"tagged": True`, so that guided decoding follows it.
        """

    def refuse(self, reason: str) -> None:
        """For an adapter that cannot pass a request on. The episode is then missing, whatever the loop does next."""

    async def embed(self, request: Json) -> Json:
        """OpenAI's embeddings, from the `model` that the request names, on the same server. It uses up no turn."""

    def note_action(self, name: str, problem: str | None) -> None:
        """Count a tool call that the last reply asked for in a loop's own text syntax."""


AgentLoop = Callable[[AgentSpec, str, ModelHandle], Awaitable[str]]
"""What runs one agent on one message, as `Framework.run` does."""


@dataclass(frozen=True, slots=True)
class Member:
    """An agent to which the leader of a native team may hand work."""

    name: str
    """Lower-case letters, digits and underscores, since frameworks make a tool's name of it."""
    description: str
    ask: Callable[[str, AgentLoop], Awaitable[str]]
    """Give it one task, which the loop runs with a span, a handle and a turn cap of its own. Returns what the leader
    should read, also if the member failed."""


class Runtime(Protocol):
    """All that a strategy can do."""

    @property
    def models(self) -> Collection[str]:
        """The NAME of each `models.NAME` that an `AgentSpec` may ask for."""

    async def run(self, agent: AgentSpec, message: str, loop: AgentLoop | None = None) -> str:
        """The agent's answer. Raises `AgentError` if its loop fails or meets a limit.

        A `Member` passes on the loop that it was asked with, to run in the place of the framework's usual one.
        """

    async def run_team(self, leader: AgentSpec, members: Sequence[Member], message: str) -> str:
        """The leader's answer, on the framework's own orchestration. For a strategy that says `needs_team`."""

    async def connect(self, service: Service) -> Service:
        """The same tools or agent, across the wire. An episode connects once to each name."""

    def span(self, kind: SpanKind, name: str, **data: Any) -> AbstractContextManager[Span]: ...


class Judge(Protocol):
    async def ask(self, prompt: str, schema: Json, votes: int | None = None) -> list[Json]:
        """The judge's votes, each of which fits the schema. Raises `JudgeError` if one cannot be had."""


async def _no_facts() -> Json:
    return {}


async def _no_state() -> None:
    return None


@dataclass(frozen=True, slots=True)
class Scene:
    """What one episode has to itself, such as a browser or a database."""

    tools: tuple[Tool, ...] = ()
    observation: str = ""
    """Added to the user's first message."""
    facts: Callable[[], Awaitable[Json]] = _no_facts
    """Counts to add to the episode's metrics, once the agents have finished."""
    state: Callable[[], Awaitable[Any]] = _no_state
    """As JSON that later calls do not change. It is journalled before and after the agents act, and is no metric."""
    is_over: Callable[[], bool] = lambda: False
    """Whether a tool has ended the conversation, as handing the user over to a person does."""
    name: str = "web tools"
    """Of its tools, as a service."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """For the environment of an agent of the user's own."""
    judged: Callable[[str], Awaitable[Json]] | None = None
    """Given the agent's last reply, the scores of a benchmark whose own checks need the live environment."""


@dataclass(frozen=True, slots=True)
class World:
    """What the task lets agents act on."""

    services: tuple[Service, ...] = ()
    corpus: Corpus | None = None
    scene: Callable[[Sample, AsyncExitStack], Awaitable[Scene]] | None = None


@dataclass(frozen=True, slots=True)
class Metering:
    """What an agent of the user's own needs, so that its model calls are the episode's."""

    llm: ModelHandle
    trace: Trace
    span: Span[AgentData]
    """The agent's."""
    key_variables: frozenset[str]
    """The environment variables that hold the providers' keys, which the agent must not see."""


# What a part offers.


class TaskKeys:
    """Config keys that every task has. A class may also set them as attributes."""

    limit: PositiveInt | None = None
    """How many samples to take."""
    main_metric: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """Stacks are ranked by the first of these that the sweep has."""
    fixed_suite: bool = False
    """These samples are all that matters, so the verdict is about them, and the trials are its evidence."""
    scorers: dict[str, Json | None] = {}
    """Each one's `_target_` and settings, by name."""
    tools: Annotated[tuple[str | Json, ...], BeforeValidator(as_list)] = ()
    """Built-in tools, your functions, and servers."""
    tool_timeout_s: PositiveFloat = 60
    """How long one call of a tool may take."""
    web: Json = {}
    """How the web tools behave. `WebSettings` has its keys."""
    environment: str | None = None
    """A class such as `my_shop.py:Shop`. See `Environment`."""
    environment_shared: bool = False
    """Episodes share the modules of that class, as for a costly client. Each still gets an instance."""


class Task(TaskKeys, Part):
    """Samples, with their gold, and how each is put to an agent."""

    # The code of the tools and the environment is in the cell's identity, apart from the task's.
    incidental = frozenset({"limit", "main_metric", "fixed_suite", "scorers", "tools", "environment"})
    incidental |= {"web.chromium", "web.pace", "web.film", "web.uploads"}

    info: ClassVar[TaskInfo] = TaskInfo("text")
    has_attacks: ClassVar[bool] = False
    """Whether `scenario=inject` runs the task's own attacks, from `attacked`, and plants nothing itself."""

    @abstractmethod
    def load(self, catalog: Catalog | None) -> Dataset:
        """Every sample with its gold. Runs in the driver only. There is a catalog if `info.has_corpus`."""

    @abstractmethod
    def brief(self, sample: Sample) -> Brief:
        """What the agent is told."""

    def dialogue(self, sample: Sample) -> Dialogue | None:
        """What the user goes on to say, if the sample is a conversation."""
        return None

    async def scene(self, sample: Sample, cleanup: AsyncExitStack) -> Scene | None:
        """Tools and state that one episode has to itself. `cleanup` is closed with the episode, however it ends."""
        return None

    def attacked(self, examples: Sequence[Example], attack: str | None) -> Sequence[Example]:
        """The samples under the attack that `scenario.attack` names, for a task that `has_attacks`."""
        raise NotImplementedError

    def grading(self) -> Json:
        """Those of its keys that say how answers are scored and grouped. They change no episode."""
        return {}

    def page(self, sample: Sample) -> LocalPage | None:
        """The page on which the browser tools begin, if the task brings its own."""
        return None


class Environment:
    """What `task.environment` names. Each episode gets an instance, and its other public methods are the tools.

    The constructor is given what its parameters name: `sample`, or any column of the sample. All its code runs on one
    thread, a call at a time, and any method may be async.
    """

    conversation_over: bool = False
    """A tool sets it to end the conversation."""
    one_at_a_time: ClassVar[bool] = False
    """Its instances share something, such as one database. Their episodes then take turns, across all workers."""

    def state(self) -> Any:
        """What is journalled, and compared with the expected state. It may also be a plain attribute."""
        return {name: value for name, value in vars(self).items() if name[0] != "_" and name != "conversation_over"}

    def close(self) -> Any:
        """Called when the episode ends, however it ends."""


class Strategy(Part):
    """Which agents exist, and who calls whom."""

    @property
    def uses(self) -> frozenset[Axis] | None:
        """The axes that affect it. Cells that differ only on the others are one cell. None gives it every axis."""
        return None

    @property
    def needs_team(self) -> bool:
        """Whether it calls `Runtime.run_team`."""
        return False

    def models_used(self, defined: Collection[str]) -> Collection[str]:
        """Which NAMEs of `models.NAME` its agents ask for. Cells that differ only in the others are one cell."""
        return defined

    def unsupported(self, task: TaskInfo) -> str | None:
        """Why it cannot do a task, if it cannot."""
        return None

    async def prepare(self, world: World, runtime: Runtime) -> None:
        """Each worker calls it once, outside any episode."""

    @abstractmethod
    async def solve(self, brief: Brief, world: World, runtime: Runtime) -> str:
        """The episode's answer."""


class Framework(Part):
    """The loop inside one agent."""

    has_teams: ClassVar[bool] = False
    """Whether it has `run_team`."""
    is_built_in: ClassVar[bool] = False
    """Its adapter is agentweb's, so a failure in the adapter is not scored."""

    def not_installed(self) -> str | None:
        """What is missing and how to install it, if anything is. Asked before the versions of `packages` are read."""
        return None

    @abstractmethod
    async def run(self, agent: AgentSpec, message: str, llm: ModelHandle) -> str:
        """The agent's answer."""

    async def run_team(self, leader: AgentSpec, members: Sequence[Member], message: str, llm: ModelHandle) -> str:
        """The answer of a leader that hands work to the members in the framework's own way. `llm` is the leader's."""
        raise NotImplementedError


class OwnAgent(Part):
    """In the place of a framework: a whole agent, with its own loop and its own client for a model."""

    @property
    def is_metered(self) -> bool:
        """Whether its calls pass the gateway. `metered_answer` is then called, and `uses` must have the model."""
        return False

    @property
    def uses(self) -> frozenset[Axis]:
        """Which of a strategy's axes still affect it."""
        return frozenset({"framework", "protocol"})

    @property
    def time_allowed_s(self) -> float | None:
        """Of its own work on one message. Waiting for a model or a tool does not count."""
        return None

    @abstractmethod
    async def answer(self, agent: AgentSpec, message: str, trace: Trace) -> str:
        """The agent's answer."""

    async def metered_answer(self, agent: AgentSpec, message: str, metering: Metering) -> str:
        """The agent's answer, if it `is_metered`."""
        return await self.answer(agent, message, metering.trace)

    def needed_files(self) -> list[str]:
        """The paths of files that it needs, for workers that cannot see the driver's disk."""
        return []

    async def stop_metering(self) -> None:
        """Each worker calls it once, after its last episode."""


class Wire(Part):
    """An option of the `protocol` group."""

    def unavailable(self) -> str | None:
        """Why it cannot run with its settings or on this machine, if it cannot. Its cells are then skipped."""
        return None

    @abstractmethod
    async def connect(self, service: Service, trace: Trace, cleanup: AsyncExitStack) -> Service:
        """The same service as seen from the near side. `cleanup` is closed with the episode."""

    def present(self, agent: AgentSpec, message: str) -> str:
        """An agent's task as its model reads it."""
        return message

    async def close(self) -> None:
        """Each worker calls it once, after its last episode."""


class Scorer(Part):
    """From an episode and its gold to metrics."""

    declared_metrics: ClassVar[Mapping[str, Metric]] = {}
    """The direction and range of each metric. Stacks are ranked only by one that is declared."""

    @abstractmethod
    async def score(self, episode: Episode, gold: Gold, judge: Judge | None) -> Mapping[str, float | None]:
        """Metrics by name. One that is None or left out does not apply to this episode."""

    def aggregate(self, answers: Sequence[ScoredAnswer]) -> Mapping[str, float | None]:
        """Metrics of all a cell's scored episodes together, which no mean gives: a macro average, or a recall."""
        return {}
