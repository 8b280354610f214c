"""Asking a server on this machine or its network what it is, through its own routes. No model is called."""

import os
import re
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any
from urllib.parse import urlsplit

import aiohttp

from agentweb.core.data import Json, decode, digest
from agentweb.core.errors import InfraError
from agentweb.core.secrets import revealed
from agentweb.core.urls import address_of, http_origin, is_loopback
from agentweb.models.endpoint import Endpoint
from agentweb.models.gateway.upstream import headers_for
from agentweb.models.limits import Limits
from agentweb.models.settings import Model
from agentweb.system.net import TransientError, fetch, new_session

_OLLAMA_PORT = 11434
_PATIENCE_S = 5


@dataclass(frozen=True)
class ServerFacts:
    """What a server says of one model. None is what it does not say."""

    context: int | None = None
    takes_tools: bool | None = None
    slots: int | None = None
    weights: str | None = None
    cuts_prompts: bool = False


def ollama_url() -> str:
    """Where Ollama's own client would look."""
    given = os.environ.get("OLLAMA_HOST", "").strip().rstrip("/")
    if "://" in given:
        return f"{given}/v1"
    parts = urlsplit(f"//{given}")
    host = "127.0.0.1" if parts.hostname in (None, "0.0.0.0", "::") else str(parts.hostname)
    return f"{http_origin(host, parts.port or _OLLAMA_PORT)}/v1"


async def as_its_server_has_it(endpoint: Endpoint) -> Endpoint:
    """The endpoint with the context, the style of tool calls and the concurrency that its server can take."""
    is_hosted = not endpoint.model.base_url and endpoint.key_env
    if not endpoint.url or is_hosted or not _is_local(address_of(endpoint.url)):
        return endpoint
    async with new_session() as session:
        facts = await _Questions(session, endpoint).facts()

    model = endpoint.model
    changes: Json = {"cuts_prompts": model.cuts_prompts or facts.cuts_prompts}
    if facts.context:
        # Beside `cuts_prompts`, the setting is a guess at the server's. Otherwise it is the user's own limit.
        wanted = None if model.cuts_prompts else model.context_window
        changes["context_window"] = min(facts.context, wanted or facts.context)
    if facts.takes_tools is False:
        changes["tool_calls"] = "prompted"
    if facts.cuts_prompts:  # Ollama ignores tool_choice, so on an agent's last turn the tools are withheld
        changes["omit"] = tuple(dict.fromkeys([*model.omit, "tool_choice"]))
    has_slots = bool(facts.slots and not model.limits.concurrency)
    if has_slots:  # a call then waits here, where the wait is seen, and not in the server's queue
        changes["limits"] = Limits(**model.limits.model_dump() | {"concurrency": facts.slots})
    return Endpoint(model.model_copy(update=changes), weights=facts.weights, shares_slots=has_slots)


async def ollama_has(model: Model) -> bool | None:
    """Whether it has pulled the model. None if Ollama does not answer."""
    async with new_session() as session:
        listed = await _Questions(session, Endpoint(model)).get("/api/tags")
    return _entry(listed, str(model.name)) is not None if "models" in listed else None


def _is_local(url: str) -> bool:
    """Hosted providers have none of these routes, and all of them use https."""
    parts = urlsplit(url)
    return parts.scheme == "http" or is_loopback(parts.hostname or "")


def _entry(listed: Json, name: str) -> Json | None:
    tagged = (name if ":" in name else f"{name}:latest").casefold()
    return next((entry for entry in listed.get("models") or () if str(entry.get("name")).casefold() == tagged), None)


def _count(given: Any) -> int | None:
    return int(given) if str(given).isdecimal() and int(given) > 0 else None


class _Questions:
    def __init__(self, session: aiohttp.ClientSession, endpoint: Endpoint) -> None:
        self._session, self._endpoint, self._name = session, endpoint, str(endpoint.model.name)
        self._root = address_of(str(endpoint.url), "/").rstrip("/").removesuffix("/v1")

    async def facts(self) -> ServerFacts:
        try:
            return await self._of_llama_cpp() or await self._of_ollama() or await self._of_any()
        except (LookupError, TypeError, AttributeError):  # another program has a route of the same name
            return ServerFacts()

    async def get(self, route: str, body: Json | None = None, timeout_s: float = _PATIENCE_S) -> Json:
        """Empty if the server has no such route. One that is down is found out by the first call."""
        method, options = "POST" if body else "GET", {"json": body, "params": revealed(self._endpoint.model.query)}
        try:
            headers = headers_for(self._endpoint, await self._endpoint.address())
            reply = await fetch(self._session, method, self._root + route, timeout_s, headers=headers, **options)
            said = decode(reply.body) if reply.status == 200 else None
        except (TransientError, InfraError, ValueError):
            return {}
        return said if isinstance(said, dict) else {}

    async def _of_llama_cpp(self) -> ServerFacts | None:
        said = await self.get("/props")
        if "default_generation_settings" not in said and "chat_template_caps" not in said:
            return None
        listed = (await self.get("/v1/models")).get("data") or [{}]
        size = (listed[0].get("meta") or {}).get("size")
        return ServerFacts(
            context=_count(said.get("default_generation_settings", {}).get("n_ctx")),
            takes_tools=said.get("chat_template_caps", {}).get("supports_tools"),
            slots=_count(said.get("total_slots")),
            weights=digest(PurePath(said.get("model_path", "")).name, size, said.get("chat_template")),
        )

    async def _of_ollama(self) -> ServerFacts | None:
        if "version" not in await self.get("/api/version"):
            return None
        shown = await self.get("/api/show", {"model": self._name})
        if not shown:
            return None
        return ServerFacts(
            context=await self._ollamas_context(shown),
            takes_tools="tools" in shown["capabilities"] if "capabilities" in shown else None,
            slots=_count(os.environ.get("OLLAMA_NUM_PARALLEL")) or 1,  # it does not say, and its default is 1
            weights=(_entry(await self.get("/api/tags"), self._name) or {}).get("digest"),
            cuts_prompts=True,
        )

    async def _ollamas_context(self, shown: Json) -> int:
        """It chooses one as it loads the model, which a request with no prompt makes it do."""
        loaded = _entry(await self.get("/api/ps"), self._name)
        if loaded is None:
            await self.get("/api/generate", {"model": self._name}, self._endpoint.model.timeout_s)
            loaded = _entry(await self.get("/api/ps"), self._name)
        own = re.search(r"^num_ctx\s+(\d+)", shown.get("parameters", ""), re.M)
        return _count((loaded or {}).get("context_length")) or _count(own and own[1]) or 4096

    async def _of_any(self) -> ServerFacts:
        """vLLM and SGLang list each model's context, and the weights that it was started with."""
        for entry in (await self.get("/v1/models")).get("data") or ():
            if entry.get("id") == self._name:
                root = entry.get("root")
                return ServerFacts(_count(entry.get("max_model_len")), weights=root and digest(root))
        return ServerFacts()
