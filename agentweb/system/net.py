"""HTTP to the hosts that a user configured: checked addresses, and requests that are tried again."""

import asyncio
import random
import time
import urllib.request
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any, TypeVar
from urllib.parse import urlsplit

import aiohttp

from agentweb.core.errors import describe
from agentweb.core.redaction import redacted
from agentweb.core.urls import is_loopback

T = TypeVar("T")
MAX_REPLY_BYTES = 64 << 20
MAX_WAIT_S = 120.0
_RETRIES_OF_A_TIMEOUT = 1
"""The server may be doing the work each time, and charging for it."""
_WHEN_THROTTLED = 8
"""Most rate limits are by the minute, and with this factor the default tries last longer than that."""


class TransientError(Exception):
    """A request failed in a way that may pass."""

    def __init__(
        self,
        message: str,
        retry_after_s: float | None = None,
        *,
        unreachable: bool = False,
        throttled: bool = False,
        cut_short: bool = False,
    ) -> None:
        super().__init__(redacted(message))
        self.retry_after_s = retry_after_s
        self.unreachable = unreachable
        self.throttled = throttled
        self.cut_short = cut_short
        """The server had the request, and may have done the work and charged for it."""


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    body: bytes
    retry_after_s: float | None = None
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def transient(self) -> bool:
        return self.status in (408, 409, 425, 429) or self.status >= 500


def new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar())


async def fetch(session: aiohttp.ClientSession, method: str, url: str, timeout_s: float, **options: Any) -> Reply:
    """One request. Redirects are not followed: they would lead to a host that nobody chose."""
    try:
        async with session.request(
            method, url, timeout=_timeout(timeout_s), allow_redirects=False, proxy=proxy_for(url), **options
        ) as response:
            body = bytearray()
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    raise TransientError(f"the reply is larger than {MAX_REPLY_BYTES >> 20} MB")
            return Reply(
                response.status, bytes(body), seconds_to_wait(response.headers.get("Retry-After")), response.headers
            )
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        cause = getattr(error, "os_error", None) or "no reply"  # such as an unknown name, or a bad certificate
        cause = "refused" if isinstance(cause, ConnectionRefusedError) else cause
        host = urlsplit(url).netloc.rpartition("@")[2]
        raise TransientError(f"cannot connect to {host} ({cause})", unreachable=True) from error
    except TimeoutError as error:
        raise TransientError(f"no reply in {timeout_s:g} s", cut_short=True) from error
    except (aiohttp.ClientError, OSError) as error:
        raise TransientError(f"the connection broke ({describe(error)})", cut_short=True) from error


async def retrying(attempt: Callable[[], Awaitable[T]], retries: int, backoff_s: float, faults: list[str]) -> T:
    """Try until it works, waiting as the server asks or else twice as long each time. Failures go to `faults`."""
    timeouts = 0
    for number in range(retries):
        try:
            return await attempt()
        except TransientError as error:
            timeouts += isinstance(error.__cause__, TimeoutError) and error.cut_short
            if timeouts > _RETRIES_OF_A_TIMEOUT:
                raise
            faults.append(str(error))
            backoff = backoff_s * 2**number * random.uniform(0.5, 1)
            if error.throttled and error.retry_after_s is None:
                backoff *= _WHEN_THROTTLED
            wait = max(error.retry_after_s or 0, backoff)
            await asyncio.sleep(min(wait, MAX_WAIT_S))
    return await attempt()


@cache
def _timeout(seconds: float) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(total=seconds, sock_connect=min(seconds, 10))


def seconds_to_wait(retry_after: str | None) -> float | None:
    if not retry_after:
        return None
    try:
        if retry_after.strip().replace(".", "", 1).isdigit():
            return float(retry_after)
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    except ValueError:
        return None


@cache
def proxy_for(url: str) -> str | None:
    # aiohttp's own trust_env looks this up in a thread for every request.
    parts = urlsplit(url)
    if is_loopback(parts.hostname or "") or urllib.request.proxy_bypass(parts.hostname or ""):
        return None
    return urllib.request.getproxies().get(parts.scheme)
