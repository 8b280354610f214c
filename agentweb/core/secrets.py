"""References to values in the environment, which stay references until a request is sent.

In a URL, a header, a query or `extra_body`, composing leaves `${oc.env:NAME}` as it is. Config, identities and
records hold only that text. Reveal config alone: never a model's text, a page, or a row of a file.
"""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, cast
from urllib.parse import parse_qsl, urlsplit

from agentweb.core.data import digest
from agentweb.core.errors import UserError
from agentweb.core.redaction import hide, is_plain_words

T = TypeVar("T")
REFERENCE = re.compile(r"\$\{oc\.env:([^{}@]+)(?:@\w+)?\}")
_SHORTEST_IN_A_PATH = 12
"""Shorter parts of a path are words such as `openai` and `deployments`."""

_KEY_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD)(_?\d*$|_)|(^|_)(AUTH|CREDENTIALS?|PASS|PAT)$", re.I)
_SHORTEST_UNNAMED = 12
"""Of a key in a variable that the config does not name."""


def reference(name: str) -> str:
    """For a whole address it has a hash of the host and port: a new server is a new cell, and a new key is not."""
    value = os.environ.get(name, "").strip()
    if _is_on_disk(value):
        return value
    _remember(name, value)
    if not _is_address(value):
        return f"${{oc.env:{name}}}"
    host = urlsplit(value).netloc.rpartition("@")[2]
    return f"${{oc.env:{name}@{digest(host)[:8]}}}"


def is_named_like_a_key(name: str) -> bool:
    return bool(_KEY_NAME.search(name))


def hide_variables(named: Iterable[str]) -> None:
    """Keep out of all that is stored the values of these variables, and of any other that looks like a key's."""
    for name in named:
        _remember(name, os.environ.get(name, "").strip())
    for name, value in os.environ.items():
        if is_named_like_a_key(name) and len(value) >= _SHORTEST_UNNAMED and not is_plain_words(value):
            _remember(name, value.strip())


def variables(config: Any) -> set[str]:
    """The names of those that a value refers to, at any depth."""
    if isinstance(config, str):
        return set(REFERENCE.findall(config))
    if isinstance(config, Mapping):
        config = list(config.values())
    if isinstance(config, list | tuple):
        return {name for inner in config for name in variables(inner)}
    return set()


def revealed(config: T) -> T:
    """With each reference replaced by its value. From then on, `describe` keeps that value out of errors."""
    if not config:
        return config
    if isinstance(config, str):
        return cast(T, REFERENCE.sub(_value, config))
    if isinstance(config, dict):
        return cast(T, {key: revealed(inner) for key, inner in config.items()})
    if isinstance(config, list | tuple):
        return cast(T, [revealed(inner) for inner in config])
    return config


def _value(found: re.Match[str]) -> str:
    name = found[1]
    if name not in os.environ:
        raise UserError(f"The config reads {name} from the environment, and it is not set.")
    value = os.environ[name].strip()
    _remember(name, value)
    return value


def _remember(name: str, value: str) -> None:
    if _is_on_disk(value) or (is_plain_words(value) and not is_named_like_a_key(name)):
        return
    hide(value, f"${{oc.env:{name}}}")
    if "://" not in value:
        return
    # A server that quotes a request quotes only a part of the address.
    try:
        address = urlsplit(value)
    except ValueError:
        return
    in_path = [part for part in address.path.split("/") if len(part) >= _SHORTEST_IN_A_PATH]
    in_query = [part for _, part in parse_qsl(address.query)]
    hide(address.password or address.username or "", f"[from {name}]")
    for part in (*in_path, *in_query):
        if not is_plain_words(part):
            hide(part, f"[from {name}]")


def _is_address(value: str) -> bool:
    return value.startswith(("http://", "https://"))


def _is_on_disk(value: str) -> bool:
    """A command often has a folder such as HOME. That is no key, and another folder is another cell."""
    return os.path.isabs(value) and os.path.exists(value)
