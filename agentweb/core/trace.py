"""The record of an episode, and the recorder that makes it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, cast, overload

from typing_extensions import TypeVar

from agentweb.core.attachments import Attachments
from agentweb.core.data import Json, decode, encode
from agentweb.core.errors import InfraError, describe
from agentweb.core.span_data import AgentData, CallData, ConnectData, ModelData, RouteData

Outcome = Literal["answered", "no_answer", "limit", "agent_error", "infra_error", "filtered"]
MISSING: tuple[Outcome, ...] = ("infra_error", "filtered")
"""The outcomes that are never scored."""
SpanKind = Literal["agent", "model", "tool", "request", "retrieval", "connect", "route", "environment"]
Data = TypeVar("Data", default=Any)
_WAITS: tuple[SpanKind, ...] = ("model", "tool", "retrieval", "connect", "route", "environment")


@dataclass(slots=True)
class Span(Generic[Data]):
    id: int
    parent: int | None
    kind: SpanKind
    """A `tool` is what an agent calls; a `request` crosses a boundary; a `retrieval` reads an index."""
    name: str
    start_s: float
    """Since the episode began."""
    duration_s: float = 0.0
    error: str | None = None
    data: Data = field(default_factory=lambda: cast(Any, {}))
    """A dictionary, whose keys `span_data.py` lists for each kind."""


@dataclass(slots=True)
class Episode:
    key: str
    sample_id: str
    trial: int
    input: Json
    outcome: Outcome
    started_at: float
    duration_s: float = 0.0
    answer: str = ""
    error: str | None = None
    spans: list[Span] = field(default_factory=list)
    messages: list[Any] = field(default_factory=list)
    """Each distinct message or tool list once. Model spans point into it."""
    dead_model: str | None = None
    """See `InfraError.model`."""
    conversation: list[Json] = field(default_factory=list)
    """What the user and the agent said to each other, by `role` and `content`. Empty if there was one message."""
    first_state: Any = None
    state: Any = None
    """The task's environment before and after, where it has state."""
    files: dict[str, list[str]] = field(default_factory=dict)
    """For the driver, and not stored: the fields of `FileUse`, with paths from the working folder."""
    images: dict[str, bytes] = field(default_factory=dict)
    """For the driver too, which stores each once: the images that it names, by their hashes."""

    @property
    def missing(self) -> bool:
        return self.outcome in MISSING

    @overload
    def of_kind(self, kind: Literal["agent"]) -> list[Span[AgentData]]: ...
    @overload
    def of_kind(self, kind: Literal["model"]) -> list[Span[ModelData]]: ...
    @overload
    def of_kind(self, kind: Literal["tool", "request", "retrieval"]) -> list[Span[CallData]]: ...
    @overload
    def of_kind(self, kind: Literal["connect"]) -> list[Span[ConnectData]]: ...
    @overload
    def of_kind(self, kind: Literal["route"]) -> list[Span[RouteData]]: ...
    @overload
    def of_kind(self, kind: SpanKind) -> list[Span]: ...
    def of_kind(self, kind: SpanKind) -> list[Span]:
        return [span for span in self.spans if span.kind == kind]


_current: ContextVar[Span | None] = ContextVar("span", default=None)


class Trace:
    """Collects one episode's spans, and remembers a fault that a framework may swallow."""

    def __init__(self) -> None:
        self.started_at = time.time()
        self.spans: list[Span] = []
        self.messages: list[Any] = []
        self.attachments = Attachments()
        self.fault: InfraError | None = None
        self.closed = False
        self.reasoning: dict[Any, Any] = {}
        """The gateway's own: what each model wants back in later turns. It is not part of the record."""
        self._waits = 0
        self._waited_s = self._waiting_since = 0.0
        self._origin = time.perf_counter()
        self._positions: dict[str, list[int]] = {}  # by content

    def now(self) -> float:
        return round(time.perf_counter() - self._origin, 6)

    def waited_s(self) -> float:
        """For how long the agent has been kept waiting so far, by a model, a tool or agentweb."""
        return self._waited_s + (self.now() - self._waiting_since if self._waits else 0)

    def _count_wait(self, change: int, now_s: float) -> None:
        if self._waits:
            self._waited_s += now_s - self._waiting_since
        self._waiting_since = now_s
        self._waits += change

    @contextmanager
    def before_the_start(self) -> Iterator[None]:
        """For agentweb's own preparations, which are no part of the episode's time."""
        self._count_wait(1, self.now())
        yield
        self.started_at, self._origin = time.time(), time.perf_counter()
        self._waits, self._waited_s = 0, 0.0

    def check(self) -> None:
        """Refuse more work for an episode that has failed or ended."""
        if self.fault:
            raise self.fault
        if self.closed:
            raise InfraError("the episode has ended")

    def fail(self, error: InfraError) -> InfraError:
        """Make the episode missing, whatever a framework does with the error. Returns it, to be raised."""
        if not self.closed:
            self.fault = self.fault or error
        return error

    @contextmanager
    def span(self, kind: SpanKind, name: str, /, parent: Span | None = None, **data: Any) -> Iterator[Span]:
        """Record a step, under `parent` or else under the enclosing span."""
        self.check()
        parent = parent or _current.get()
        span = Span(len(self.spans), parent.id if parent else None, kind, name, self.now(), data=data)
        self.spans.append(span)
        token, is_a_wait = _current.set(span), kind in _WAITS
        self._count_wait(is_a_wait, span.start_s)
        try:
            yield span
        except BaseException as error:
            span.error = describe(error)
            if isinstance(error, InfraError):
                self.fault = self.fault or error
            raise
        finally:
            _current.reset(token)
            ended_s = self.now()
            self._count_wait(-is_a_wait, ended_s)
            span.duration_s = round(ended_s - span.start_s, 6)

    @staticmethod
    def annotate(**data: Any) -> None:
        """Add to the enclosing span."""
        span = _current.get()
        if span:
            span.data |= data

    def store(self, message: Any) -> int:
        """The position of a message in `messages`."""
        content = message.get("content") if isinstance(message, dict) else None
        alike = self._positions.setdefault(content if isinstance(content, str) else "", [])
        for position in alike:
            if self.messages[position] == message:
                return position
        is_flat = isinstance(message, dict) and all(type(value) is str for value in message.values())
        copy = dict(message) if is_flat else decode(encode(message))  # frameworks edit their messages in place
        alike.append(len(self.messages))
        self.messages.append(copy)
        return alike[-1]
