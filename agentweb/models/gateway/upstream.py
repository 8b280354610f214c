"""One exchange with a model's server, in its own API."""

from dataclasses import dataclass, replace

import aiohttp

from agentweb.core.data import Json, decode, encode
from agentweb.core.redaction import hide
from agentweb.core.secrets import revealed
from agentweb.core.urls import address_of
from agentweb.models.endpoint import Address, Endpoint
from agentweb.models.gateway.apis import APIS
from agentweb.models.gateway.apis.chat import even_out, usage_of
from agentweb.models.gateway.refusals import check_finish, excerpt, refusal
from agentweb.models.prices import tier_of
from agentweb.models.settings import Model
from agentweb.system.net import Reply, TransientError, fetch

WORKED_S = "server_worked_s"
_WRITTEN = ("tool_calls", "reasoning_content", "reasoning")


@dataclass(frozen=True, slots=True)
class Answer:
    message: Json
    finish_reason: str | None
    usage: Json
    origin: Json
    """What the reply says of who served it: `provider`, `revision`, `fingerprint`, `weights`, and its tier."""


def payload(body: Json, model: Model) -> bytes:
    """Only here does `extra_body` get its secrets."""
    return encode(APIS[model.api].request(body | revealed(model.extra_body)))


async def exchange(
    session: aiohttp.ClientSession, endpoint: Endpoint, address: Address, data: bytes, **circumstances: bool
) -> Answer:
    """A well-formed answer, or the error that says whose fault its lack is. `circumstances` are `refusal`'s."""
    model = endpoint.model
    reply = await post(session, endpoint, address, APIS[model.api].route, data)
    if reply.status != 200:
        raise refusal(reply, endpoint, **circumstances)
    try:
        answer = _answer(reply, endpoint)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise TransientError(f"the reply is not one of model.api={model.api}: {excerpt(reply)}") from None
    if _is_empty(answer):
        raise TransientError("the reply is empty, with no tokens")
    return answer


async def post(session: aiohttp.ClientSession, endpoint: Endpoint, address: Address, route: str, data: bytes) -> Reply:
    model = endpoint.model
    options = {"data": data, "headers": headers_for(endpoint, address), "params": revealed(model.query) or None}
    return await fetch(session, "POST", address_of(address.url, route), model.timeout_s, **options)


def headers_for(endpoint: Endpoint, address: Address) -> dict[str, str]:
    model = endpoint.model
    api = APIS[model.api]
    headers = {"Content-Type": "application/json", **api.headers}
    if address.key:
        hide(address.key, f"${{oc.env:{endpoint.key_env}}}" if endpoint.key_env else "[key]")
        name = "Authorization" if endpoint.server else model.key_header or api.key_header
        headers[name] = f"Bearer {address.key}" if name.lower() == "authorization" else address.key
    if not model.headers:
        return headers
    own = revealed(model.headers)
    replaced = {name.lower() for name in own}
    return {name: value for name, value in headers.items() if name.lower() not in replaced} | own


def _answer(reply: Reply, endpoint: Endpoint) -> Answer:
    body = decode(reply.body)
    _check_for_error(body, reply, endpoint)
    completion = APIS[endpoint.model.api].completion(body)
    choice = completion["choices"][0]
    _check_for_error(choice, reply, endpoint)
    check_finish(choice, endpoint)
    even_out(completion)
    named = {
        "provider": completion.get("provider") or reply.headers.get("X-Inference-Provider"),
        "revision": completion.get("model"),
        "fingerprint": completion.get("system_fingerprint"),
    }
    origin = {key: value for key, value in named.items() if value and isinstance(value, str)}
    origin |= tier_of(completion, completion.get("usage") or {}, endpoint.model.extra_body)
    origin |= _time_at_work(completion)
    if endpoint.weights:
        origin["weights"] = endpoint.weights
    if origin.get("revision") == endpoint.model.name:
        del origin["revision"]
    return Answer(choice["message"], choice.get("finish_reason"), usage_of(completion), origin)


def _time_at_work(completion: Json) -> Json:
    """llama.cpp and Groq say how long they worked on a request. The rest of its time was spent in their queues."""
    timings, usage = completion.get("timings") or {}, completion.get("usage") or {}
    if "predicted_ms" in timings:
        return {WORKED_S: (timings.get("prompt_ms", 0) + timings["predicted_ms"]) / 1000}
    return {WORKED_S: usage["total_time"]} if "queue_time" in usage and "total_time" in usage else {}


def _check_for_error(holder: Json, reply: Reply, endpoint: Endpoint) -> None:
    if holder.get("error"):
        alone = replace(reply, body=encode({"error": holder["error"]}))  # without what the model had written
        raise refusal(alone, endpoint, has_answered=True)


def _is_empty(answer: Answer) -> bool:
    """As some providers reply while a model starts. A model that spent tokens on saying nothing has answered."""
    wrote = (answer.message["content"] or "").strip() or any(answer.message.get(key) for key in _WRITTEN)
    return not (wrote or answer.usage["output_tokens"] or answer.finish_reason == "length")
