"""Tokens and dollars."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

from agentweb.core.agents import SIMULATOR
from agentweb.core.data import Json, encode
from agentweb.core.trace import Episode
from agentweb.models.settings import Price

Prices = Mapping[str, Price | None]
"""By agent role."""
ESTIMATED, LOST = "estimated_tokens", "lost_tokens"
"""In a model span, as input and output: a guess where the server counted none, and one for attempts with no answer."""

_CACHE_COUNTS = ("cached_tokens", "cache_write_tokens", "cache_write_1h_tokens")
USAGE = ("input_tokens", "output_tokens", *_CACHE_COUNTS, "cost_usd", ESTIMATED, LOST)
"""What a model span, or a judge's record, says of its call. Only the first two are always there."""
REPLY_ID = "reply_id"
"""In a model span, with `reuse_calls=true`. Spans with the same one got one reply, which was paid for once."""


SHORT_OF_CONTEXT = "short_of_context"
"""In a model span: its documents were shortened, or its prompt was too long."""

_BYTES_PER_TOKEN = 4
_TOKENS_PER_SECOND = 50


def estimated_tokens(size_in_bytes: int) -> int:
    return math.ceil(size_in_bytes / _BYTES_PER_TOKEN)


def estimate(prompt_bytes: int, reply: Json) -> list[int]:
    return [estimated_tokens(prompt_bytes), estimated_tokens(len(encode(reply)))]


def estimate_unanswered(prompt_bytes: int, waited_s: float, most: int) -> list[int]:
    """A provider charges for what it wrote before the connection ended."""
    return [estimated_tokens(prompt_bytes), min(most, int(waited_s * _TOKENS_PER_SECOND))]


def stored_prices(records: Mapping[str, Json | None]) -> Prices:
    return {role: Price(**price) if price else None for role, price in records.items()}


def cost_of(call: Json, price: Price | None) -> float | None:
    """By the user's price, or else as recorded with the call, or else by the estimate. `call` is a span's data."""
    if "own_model" in call:  # the price is another model's
        price = None
    by_price = None
    if price and call["input_tokens"] is not None and call["output_tokens"] is not None:
        by_price = price.of(call["input_tokens"], call["output_tokens"], *(call.get(name, 0) for name in _CACHE_COUNTS))
        if not price.estimate:
            return by_price
    recorded: float | None = call.get("cost_usd", by_price)
    return recorded


@dataclass
class Spend:
    """What was counted. A call whose tokens or price are unknown adds nothing, and is noted."""

    input_tokens: int = 0
    output_tokens: int = 0
    usd: float = 0.0
    unpriced: bool = False

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cost_usd(self) -> float | None:
        return None if self.unpriced else self.usd

    def add(self, episode: Episode, prices: Prices) -> Self:
        """The calls of the episode's agents."""
        self.unpriced |= any(span.data.get("metered") is False for span in episode.spans)
        for call in answered_calls(episode):
            if call["role"] != SIMULATOR:
                self.add_call(call, prices.get(call["role"]))
        return self

    def add_simulator(self, episode: Episode, prices: Prices) -> Self:
        for call in answered_calls(episode):
            if call["role"] == SIMULATOR:
                self.add_call(call, prices.get(SIMULATOR))
        return self

    def add_call(self, call: Json, price: Price | None) -> None:
        self.input_tokens += call["input_tokens"] or 0
        self.output_tokens += call["output_tokens"] or 0
        usd = cost_of(call, price)
        if usd is None:
            self.unpriced = True
        else:
            self.usd += usd


def costs(episode: Episode, prices: Prices) -> dict[str, float | None]:
    """An episode's metrics of cost."""
    metrics = {"cost_usd": Spend().add(episode, prices).cost_usd}
    if any(call["role"] == SIMULATOR for call in answered_calls(episode)):
        metrics["simulator_cost_usd"] = Spend().add_simulator(episode, prices).cost_usd
    return metrics


def answered_calls(episode: Episode) -> Iterator[Json]:
    return (span.data for span in episode.spans if span.kind == "model" and "reply" in span.data)
