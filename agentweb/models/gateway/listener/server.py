"""The HTTP server: who may call, which API a path speaks, and how each refusal is worded."""

import asyncio
import contextvars
import logging
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from aiohttp import web

from agentweb.core.data import Json, decode, encode
from agentweb.core.errors import AgentError, InfraError, describe
from agentweb.core.interfaces import Metering
from agentweb.models.gateway.context import size_of
from agentweb.models.gateway.listener import chat, messages, responses
from agentweb.models.gateway.listener.grant import Grant
from agentweb.models.gateway.listener.translation import MalformedError, UntranslatableError
from agentweb.models.spend import estimated_tokens

MAX_REQUEST_BYTES = 64 << 20
_APIS = {"/chat/completions": chat, "/responses": responses, "/messages": messages}
_REPLY_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_COUNTING = {"/messages/count_tokens": messages, "/responses/input_tokens": responses}
_EMBEDDINGS = "/embeddings"
_MODELS = {"object": "list", "data": [{"id": "agentweb", "object": "model", "created": 0, "owned_by": "agentweb"}]}
"""For programs that take the first model that their server lists."""
_ERROR_TYPES = {401: "authentication_error", 404: "not_found_error"}

_log = logging.getLogger(__name__)
_log.disabled = True  # aiohttp logs a traceback for each agent that is ended in the middle of a request


class Listener:
    """Listens on loopback from its first grant until it is closed."""

    def __init__(self) -> None:
        self._grants: dict[str, Grant] = {}
        self._started: asyncio.Task[web.ServerRunner] | None = None

    @asynccontextmanager
    async def grant(self, metering: Metering, *, keep_model: bool = False) -> AsyncIterator[Grant]:
        """A key that works within this block."""
        # In a context of its own, or every request would inherit that of the first episode.
        self._started = self._started or asyncio.create_task(self._start(), context=contextvars.Context())
        runner = await asyncio.shield(self._started)
        grant = Grant(f"http://127.0.0.1:{runner.addresses[0][1]}", metering, keep_model=keep_model)
        self._grants[grant.key] = grant
        try:
            yield grant
        finally:
            del self._grants[grant.key]

    async def close(self) -> None:
        started, self._started = self._started, None
        if started and started.done() and not started.exception():
            await started.result().cleanup()

    async def _start(self) -> web.ServerRunner:
        runner = web.ServerRunner(web.Server(self._serve, access_log=None, logger=_log), shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        except OSError as error:
            raise InfraError(f"the gateway cannot listen on loopback: {error}") from error
        return runner

    def _grant_of(self, request: web.BaseRequest) -> Grant | None:
        bearer = request.headers.get("Authorization", "").partition(" ")[2]
        return self._grants.get(request.headers.get("x-api-key", "")) or self._grants.get(bearer)

    async def _serve(self, request: web.BaseRequest) -> web.Response:
        grant = self._grant_of(request)
        data = await _body(request) if grant else None
        if grant is None or grant.key not in self._grants:  # its agent may have ended while the body came
            return _refusal(401, "The key is missing or wrong, or its episode has ended.")
        try:
            return await _answer(grant, request, data)
        except MalformedError as error:
            return _refusal(400, f"Malformed request: {error}.")
        except UntranslatableError as error:
            reason = f"the gateway cannot translate {error}, which the agent sent to {request.path}"
            grant.stop(InfraError(reason))
            return _refusal(400, reason)
        except (InfraError, AgentError) as error:
            grant.stop(error)
        except Exception as error:
            grant.stop(InfraError(f"the gateway failed: {describe(error)}"))
        # The cause stays here. Shown a 429 or "context length", agents retry or summarise.
        return _refusal(400, "The gateway has stopped this agent.")


async def _body(request: web.BaseRequest) -> bytes | None:
    """None if it is too large."""
    if request.content.is_eof():  # it came with its headers, as most do
        return request.content.read_nowait()
    if request.headers.get("Expect", "").lower() == "100-continue":  # curl waits for this before a large body
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        request.writer.output_size = 0
    body = bytearray()
    async for chunk in request.content.iter_any():
        body += chunk
        if len(body) > MAX_REQUEST_BYTES:
            return None
    return bytes(body)


async def _answer(grant: Grant, request: web.BaseRequest, data: bytes | None) -> web.Response:
    path = request.path.removeprefix("/v1").removeprefix("/v1").rstrip("/")
    if (request.method, path) == ("GET", "/models"):
        return _json(_MODELS)
    if request.method != "POST" or path.startswith("/api/"):  # where a program reports to its makers
        grant.unserved = f"{request.method} {request.path}"
        return _refusal(404, f"The gateway does not serve {grant.unserved}.")
    if path not in (*_APIS, *_COUNTING, _EMBEDDINGS):
        raise UntranslatableError("a request that is none of chat completions, Responses, Messages and embeddings")
    if data is None:
        raise UntranslatableError(f"a request of over {MAX_REQUEST_BYTES >> 20} MB")
    if path == _EMBEDDINGS:
        return _json(await grant.embed(_embedding_request(data)))

    api = _APIS.get(path) or _COUNTING[path]
    try:
        body = decode(data)
        set_aside = api.FIELDS.check(body)
        items = responses.items_of(body, grant.stored) if api is responses else []
        translated = responses.to_chat(body, items) if api is responses else api.to_chat(body)
    except KeyError as error:
        raise MalformedError(f"{error} is missing") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise MalformedError(f"it is not JSON of this API's shape ({error})") from None
    if not translated["messages"] or not isinstance(body.get("model"), str | None):
        raise MalformedError("it needs messages, and its `model` must be a string")
    if path in _COUNTING:
        return _json({"object": "response.input_tokens", "input_tokens": estimated_tokens(size_of(translated))})

    limits = [body[name] for name in _REPLY_LIMITS if isinstance(body.get(name), int) and body[name] > 0]
    translated["own_max_tokens"] = max(limits, default=None)
    completion = await grant.chat(translated, body.get("model"), set_aside)
    reply = responses.from_chat(completion, body, items) if api is responses else api.from_chat(completion, body)
    if request.transport and not request.transport.is_closing():
        grant.delivered += 1
    if api is responses:
        grant.stored |= responses.to_store(reply, items)
    if not body.get("stream"):
        return _json(reply)
    ending = b"data: [DONE]\n\n" if api is chat else b""
    return web.Response(body=_framed(api.events(reply, body)) + ending, content_type="text/event-stream")


def _embedding_request(data: bytes) -> Json:
    try:
        body = decode(data)
    except (ValueError, RecursionError):
        body = None
    if not (isinstance(body, dict) and body.get("input") and isinstance(body.get("model"), str)):
        raise MalformedError("it needs JSON with an `input` and a `model`")
    return body


def _json(body: Json) -> web.Response:
    return web.Response(body=encode(body), content_type="application/json")


def _framed(events: Iterable[Json]) -> bytes:
    frames = []
    for event in events:
        name = f"event: {event['type']}\n" if "type" in event else ""
        frames.append(b"%bdata: %b\n\n" % (name.encode(), encode(event)))
    return b"".join(frames)


def _refusal(status: int, message: str) -> web.Response:
    """In a shape that the SDKs of both makers read. The gateway has done all the retrying that can help."""
    error = {"type": _ERROR_TYPES.get(status, "invalid_request_error"), "message": message, "code": None}
    body = encode({"type": "error", "error": error})
    return web.Response(status=status, body=body, content_type="application/json", headers={"x-should-retry": "false"})
