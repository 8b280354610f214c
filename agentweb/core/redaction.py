"""The secrets that this process has read, so that whatever quotes one can be stored without it."""

import json
import re
from typing import Any
from urllib.parse import quote, quote_plus

from agentweb.core.data import decode, encode

SHORTEST = 8
"""A shorter value is no key, and hiding it would garble messages."""
_PLAIN_WORDS = re.compile(r"[A-Z]?[a-z]{1,11}( [A-Za-z][a-z]{0,11}){0,3}")
_shown_as: dict[str, str] = {}


def hide(secret: str, shown_as: str) -> None:
    """From now on `redacted` replaces it, also as a URL or JSON would spell it."""
    if len(secret) < SHORTEST or secret in _shown_as:
        return
    in_json = json.dumps(secret)[1:-1]
    in_urls = quote(secret, safe=""), quote(secret), quote_plus(secret)
    for spelling in (secret, in_json, json.dumps(in_json)[1:-1], *in_urls):
        _shown_as[spelling] = shown_as


def is_plain_words(value: str) -> bool:
    """Such as `production` or `New York`. That is a setting, and hiding it would garble answers."""
    return bool(_PLAIN_WORDS.fullmatch(value))


def redacted_json(value: Any) -> bytes:
    """A record as it may be stored."""
    text = encode(value)
    if not any(secret.encode(errors="replace") in text or not secret.isascii() for secret in _shown_as):
        return text
    return encode(_redacted_within(decode(text)))


def _redacted_within(value: Any) -> Any:
    if isinstance(value, dict):  # a plain name is a field's, which readers depend on
        return {key if is_plain_words(key) else redacted(key): _redacted_within(one) for key, one in value.items()}
    if isinstance(value, list):
        return [_redacted_within(one) for one in value]
    return redacted(value) if isinstance(value, str) else value


def redacted(text: str) -> str:
    for secret in sorted(_shown_as, key=len, reverse=True):  # one may be a part of another
        text = text.replace(secret, _shown_as[secret])
    return text
