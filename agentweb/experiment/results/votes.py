"""Reading a vote out of a judge's reply, despite slips in its JSON."""

import re
from typing import Any

from agentweb.core.answers import json_values
from agentweb.core.data import Json
from agentweb.core.schemas import violation

_LONGEST_MENDED = 50_000
_SPELT_OUT = {"true": True, "false": False}


def vote_in(reply: str, schema: Json, *, is_cut_off: bool) -> Json | None:
    """Two different votes are none: one of them may be quoted from the text being judged."""
    votes = _fitting(list(json_values(reply)), schema)
    if not votes and not is_cut_off and len(reply) <= _LONGEST_MENDED and not _contradicts_itself(reply, schema):
        votes = _fitting(_mended(reply), schema)
    return votes[0] if votes and all(other == votes[0] for other in votes) else None


def _mended(reply: str) -> list[Any]:
    import json_repair

    try:
        found = json_repair.loads(reply[reply.index("{") :])
    except (ValueError, RecursionError):
        return []
    return found if isinstance(found, list) else [found]


def _contradicts_itself(reply: str, schema: Json) -> bool:
    """With its quotation marks astray, nothing shows which of two values is the judge's own."""
    names = [name for name, kind in schema.get("properties", {}).items() if kind.get("type") != "object"]
    given = (re.findall(rf"""\b{re.escape(name)}\\?["']?\s*:\s*["']?([\w.]+)""", reply) for name in names)
    return any(len({value.lower() for value in values}) > 1 for values in given)


def _fitting(values: list[Any], schema: Json) -> list[Json]:
    return [vote for vote in (_as_asked(value, schema) for value in values) if not violation(vote, schema)]


def _as_asked(value: Any, schema: Any) -> Any:
    """Without keys that nobody asked for, and with "true" or "7" as what the schema wants."""
    kind = schema.get("type") if isinstance(schema, dict) else None
    if isinstance(value, dict) and kind == "object" and schema.get("additionalProperties") is False:
        wanted = schema.get("properties", {})
        return {name: _as_asked(inner, wanted[name]) for name, inner in value.items() if name in wanted}
    if isinstance(value, str) and kind == "boolean":
        return _SPELT_OUT.get(value.lower(), value)
    if isinstance(value, str) and kind in ("integer", "number") and re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", value):
        return float(value) if "." in value else int(value)
    return value
