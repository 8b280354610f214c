"""Python functions as tools."""

import asyncio
import inspect
import io
import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from agentweb.core.agents import Tool, ToolResult
from agentweb.core.attachments import cut_sparing_images, image_in, image_kind, image_mark
from agentweb.core.blame import is_an_outage
from agentweb.core.data import Json
from agentweb.core.errors import InfraError, UserError, describe
from agentweb.core.schemas import encodable_arguments
from agentweb.core.text import encodable
from agentweb.core.time_limits import tools_deadline
from agentweb.environments.functions.containment import UsersCodeError
from agentweb.environments.functions.isolated_call import NoResultError, run_isolated
from agentweb.environments.functions.signatures import defined_by, signature_of
from agentweb.system import shipped_paths
from agentweb.system.threads import start_users_code
from agentweb.system.user_code.loading import locate

MAX_RESULT_CHARS = 50_000
MAX_YIELDED = 10_000
"""How many items are taken from a generator, which may have no end."""


def users_function(reference: str) -> tuple[str, Callable[..., Any]]:
    function, name = locate(reference, "task.tools"), re.split(r"[.:]", reference)[-1]
    if not callable(function):
        raise UserError(f"task.tools: {reference} is not a function.")
    if not re.fullmatch(r"[A-Za-z0-9_]{1,58}", name):
        raise UserError(f"task.tools: model APIs take only short ASCII tool names, which {name} is not.")
    return name, function


def function_tool(name: str, function: Callable[..., Any], timeout_s: float, description: str | None = None) -> Tool:
    """A function as a tool: its signature is the schema, its docstring the description, its exceptions results."""
    signature, source = signature_of(name, function), defined_by(function)
    # The built-in async tools never block, and use a browser and connections that belong to the worker's loop.
    is_built_in = inspect.iscoroutinefunction(source) and source.__module__.startswith("agentweb.")
    isolated = partial(run_isolated, start=start_users_code.get())  # now, since a call over a wire has another context
    run = _run_here if is_built_in else isolated
    is_async_def = inspect.isfunction(function) and inspect.iscoroutinefunction(function) and not is_built_in
    run_function = partial(isolated, async_code=function.__code__) if is_async_def else run

    async def call(arguments: Json) -> ToolResult:
        def work() -> Any:
            positional, keywords = signature.bind(encodable_arguments(arguments))
            return function(*positional, **keywords)

        try:
            value = await run_function(work, timeout_s)
            is_text = isinstance(value, str) and not value.startswith("data:image/")
            text = value if is_text else await run(lambda: _as_text(value), timeout_s)
        except NoResultError:
            return ToolResult.failure(f"no result in {timeout_s:g} s.")
        except UsersCodeError as error:
            return _failure(error.raised)
        return ToolResult(_for_models(text))

    return Tool(name, description or " ".join((inspect.getdoc(source) or name).split()), signature.schema, call)


async def _run_here(work: Callable[[], Any], timeout_s: float) -> Any:
    deadline = asyncio.timeout(timeout_s)
    token = tools_deadline.set(deadline)
    try:
        async with deadline:
            value = work()
            return await value if inspect.isawaitable(value) else value
    except Exception as error:
        if deadline.expired():
            raise NoResultError from None
        raise UsersCodeError(error) from None
    finally:
        tools_deadline.reset(token)


def _failure(raised: BaseException) -> ToolResult:
    if isinstance(raised, InfraError):
        raise raised
    if is_an_outage(raised):
        raise InfraError(describe(raised))
    if shipped_paths.active() and isinstance(raised, FileNotFoundError | ImportError):
        raise InfraError(f"{describe(raised)}. Workers get only code, and what executor.files names.")
    if isinstance(raised, ModuleNotFoundError):  # the environment's fault, and it may be only this stack's environment
        raise InfraError(describe(raised))
    if isinstance(raised, SystemExit):
        return ToolResult.failure(_for_models(f"tried to exit the process: {raised}"))
    return ToolResult.failure(_for_models(describe(raised)))


def _for_models(text: str) -> str:
    return encodable(cut_sparing_images(text, MAX_RESULT_CHARS))


def _as_text(value: Any) -> str | Awaitable[str]:
    """It runs the user's code too: a generator's body, or an object's `__str__`."""
    if isinstance(value, AsyncIterator):
        return _yielded(value)
    if isinstance(value, Iterator):
        value = [item for _, item in zip(range(MAX_YIELDED), value, strict=False)]
    if _image_of(value) or isinstance(value, str):
        return _not_json(value)
    try:
        return json.dumps(value, ensure_ascii=False, default=_not_json)
    except (TypeError, ValueError):  # such as a tuple for a key, or a list that holds itself
        return str(value)


def _not_json(value: Any) -> str:
    image = _image_of(value)
    return image_mark(image) if image else str(value)


def _image_of(value: Any) -> bytes | None:
    """An image's bytes, its path or its data URL, or what can draw itself for a notebook, as Pillow's images can."""
    if isinstance(value, str):
        return image_in(value) if value.startswith("data:image/") else None
    if isinstance(value, Path) and value.suffix.lower() in (".png", ".jpg", ".jpeg", ".gif", ".webp"):
        value = value.read_bytes() if value.is_file() else None
    elif isinstance(value, io.BytesIO):
        value = value.getvalue()
    elif hasattr(type(value), "_repr_png_"):
        value = value._repr_png_()
    return bytes(value) if isinstance(value, bytes | bytearray) and image_kind(bytes(value)) else None


async def _yielded(items: AsyncIterator[Any]) -> str:
    taken = []
    async for item in items:
        taken.append(item)
        if len(taken) == MAX_YIELDED:
            break
    return str(_as_text(taken))
