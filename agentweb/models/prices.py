"""Providers' list prices, from the table inside genai-prices. Nothing is fetched."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from agentweb.core.data import Json
from agentweb.core.errors import UserError
from agentweb.core.urls import address_of, is_loopback
from agentweb.models.endpoint import Endpoint
from agentweb.models.settings import Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider


_TIER_FIELDS = ("service_tier", "speed")
_STANDARD = ("auto", "default", "standard", "standard_only", "on_demand")


def tier_of(*holders: Json) -> dict[str, str]:
    """What a call is billed by, where that is not the standard. The first of the holders to name a field decides."""
    named = {name: holder[name] for holder in reversed(holders) for name in _TIER_FIELDS if holder.get(name)}
    return {name: str(value) for name, value in named.items() if value not in _STANDARD}


def listed_price(endpoint: Endpoint) -> Price | None:
    """Today's, for a short prompt: for estimates, and for calls that were recorded without a cost."""
    found, tier = _find(endpoint.price_list, endpoint.url, str(endpoint.model.name)), tier_of(endpoint.model.extra_body)
    if found is None or not _lists(*found, tier):
        return None
    rates = found[1].get_prices(datetime.now(UTC), tier)
    return Price(
        input=_lowest(rates.input_mtok) or 0,
        output=_lowest(rates.output_mtok) or 0,
        cached_input=_lowest(rates.cache_read_mtok),
        cache_write=_lowest(rates.cache_write_mtok),
        cache_write_1h=_lowest(rates.cache_write_1h_mtok),
        estimate=True,
    )


def listed_cost(endpoint: Endpoint, usage: Json, origin: Json) -> Json:
    """For the span of a call that is made now. Its `cost_usd` is None if the list has the model, but not its tier.

    The reply's own name for the model comes first: Azure's deployments have any name.
    """
    found = _find(endpoint.price_list, endpoint.url, origin["revision"]) if "revision" in origin else None
    found = found or _find(endpoint.price_list, endpoint.url, str(endpoint.model.name))
    if found is None or usage["input_tokens"] is None:
        return {}
    tier = tier_of(origin)
    if not _lists(*found, tier):
        return {"cost_usd": None}
    from genai_prices import Usage

    provider, model = found
    counted = Usage(
        input_tokens=usage["input_tokens"],
        output_tokens=usage["output_tokens"],
        cache_read_tokens=usage.get("cached_tokens"),
        cache_write_tokens=usage.get("cache_write_tokens"),
        cache_write_1h_tokens=usage.get("cache_write_1h_tokens"),
    )
    return {"cost_usd": float(model.calc_price(counted, provider, price_context=tier).total_price)}


def _lists(provider: "Provider", model: "ModelInfo", tier: dict[str, str]) -> bool:
    """For a tier that it lacks, the library gives the standard price."""
    variants = model.price_variants or () if any(model is own for own in provider.models) else ()
    return all(any(variant.when.get(name) == value for variant in variants) for name, value in tier.items())


@cache
def _find(price_list: str | None, url: str | None, name: str) -> "tuple[Provider, ModelInfo] | None":
    """By the list's name, or else by the server's address. A model's name alone says nothing of who charges for it."""
    with suppress(LookupError, UserError):
        address = None if price_list else address_of(url or "")
        if address is not None and not _may_be_a_provider(address):
            return None
        from genai_prices.data_snapshot import get_snapshot  # it takes a quarter of a second

        return get_snapshot().find_provider_model(name, None, price_list, address)
    return None


def _may_be_a_provider(address: str) -> bool:
    parts = urlsplit(address)
    return parts.scheme == "https" and not is_loopback(parts.hostname or "")


def _lowest(rate: Any) -> float | None:
    from genai_prices.types import TieredPrices

    if rate is None:
        return None
    return float(rate.base if isinstance(rate, TieredPrices) else rate)
