"""What each way in which a server says no means: whose fault it is, and whether to ask again.

The patterns are matched against errors only, never against a model's text.
"""

import re
from contextlib import suppress
from typing import Any

from agentweb.core.data import Json, decode
from agentweb.core.errors import AgentError, FilteredError, InfraError, LimitError
from agentweb.core.redaction import redacted
from agentweb.models.endpoint import Endpoint
from agentweb.system.net import Reply, TransientError


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.I)


_TOO_LONG = _any_of(
    r"context[ _](length|window|size)|maximum context|(prompt|input) is too long|max_model_len|maximum model length",
    r"input token count|`inputs` tokens \+|exceed_context|maximum (allowed|prompt|input|sequence) (length|tokens)",
    r"too many (input |prompt )?tokens(?!,? per)|(prompt|input)( length| tokens)?.{0,40}(exceeds?|too (long|large))",
    r"token limit (exceeded|reached)|exceed(s|ed) .{0,20}token limit|reduce the length of|range of input length",
)
_SLOTS_ARE_FULL = _any_of(r"context size has been exceeded")
"""llama.cpp's slots share one context, so this prompt may fit once the others are done."""
_FORCING = _any_of(r"tool[ _]choice|forced tool|forces tool")
_ABOUT_THE_ROOM = _any_of(
    r"max(imum)?[ _]?(new|output|completion|gen)?[ _]?tokens|(completion|output) tokens",
    r"(in|for) the (completion|output)|num_predict|request too large",
)
_FILTERED = _any_of(
    r"content[ _-]?(filter|polic|management|exists risk|safety)|moderation|flagged|guardrail|usage (polic|guideline)",
    r"ResponsibleAI|prohibited[ _]content|inappropriate|data_inspection_failed|(sensitive|unsafe|harmful) content",
    r"safety[ _](system|filter|reason|check|polic)|\b(bio|cyber)_policy|(prompt|input|content) (was |is )?blocked",
    r"block_?reason",
)
_BAD_CALL = _any_of(
    r"tool_use_failed|output_parse_failed|json_validate_failed|tool call validation failed",  # Groq
    r"(error parsing|failed to parse) tool call|malformed_function_call",  # Ollama, llama.cpp, Gemini
)
_STALE_REASONING = _any_of(r"invalid_encrypted_content|signature.{0,20}thinking|thinking.{0,80}(modified|signature)")
_IN_FLIGHT = _any_of(r"in[ _-]?flight")
_MEANS = {
    401: _any_of(r"API_KEY_INVALID|pass a valid API key|incorrect API key|access_terminated|account_deactivated"),
    402: _any_of(r"insufficient_quota|credit balance is too low|billing_hard_limit|specified API usage limits"),
    404: _any_of(r"model_not_found|model_not_supported|model_decommissioned|not a valid model|model not exist"),
}
"""For providers that say so with another status."""
_ABOUT_THE_ACCOUNT = _any_of(r"\bkey|token|credential|permission|credit|quota|limit|billing|region|country")
_ADVICE = {
    401: "Check the key.",
    402: "The account has no credit left.",
    403: "Check that the key may use this model.",
    404: "Check the model's name, and that the address ends as the server expects, usually in /v1.",
    410: "The provider has withdrawn the model.",
}
_SETTINGS = {
    r"Unsupported \w+: '(temperature|top_p)'": r"\1=null",
    r"`?(temperature|top_p)`? is (deprecated|not supported)": r"\1=null",
    r"Unsupported \w+: 'max_tokens'": "max_tokens_field=max_completion_tokens",
    r"Unsupported \w+: '(seed|stop|tool_choice|response_format)'": r"omit=[\1]",
    r"does not support tools|support tool use|--enable-auto-tool-choice": "tool_calls=prompted",
    r"(use|only supported in) /?v1/responses": "api=responses",
    r"Encrypted content is not supported": "extra_body.include=[]",
    r"anthropic-workspace-id": "headers.anthropic-workspace-id=ID",
}
"""How providers refuse a field, and the setting that mends it."""
_QUOTING = ("failed_generation", "flagged_input", "input")
"""Fields of an error that repeat the model's or the user's text."""
_WAIT = re.compile(r"(?:retryDelay\W+|(?:retry|try again) (?:in|after) )((?:\d[\d.]* ?[a-z]+ ?)+)", re.I)
_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?(ms|milli|s|m|h)", re.I)
_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}
_FILTERED_FINISH = _any_of(
    r"^content_filter|^(refusal|safety|prohibited_content|blocklist|spii|recitation|sensitive|guardrail_intervened)$"
)
_ORDINARY = ("stop", "tool_calls")
_BROKEN_OFF = (
    "error",
    "network_error",
    "abort",
    "insufficient_system_resource",
    "schema_enforcement_failed",
    "pause_turn",
)


class ContextOverflowError(LimitError):
    """The server found the prompt too long."""


class BadCallError(AgentError):
    """The server rejected what its own model wrote."""


class BadRequestError(InfraError):
    """The server refused the request for no reason that is known here."""


class TooMuchRoomError(InfraError):
    """The server refused to allow a reply as long as the gateway asked for by default."""


class ForcedCallError(InfraError):
    """The server refused the request's `tool_choice`."""


class StaleReasoningError(InfraError):
    """The server refused earlier reasoning, since the messages before it have changed."""


def refusal(reply: Reply, endpoint: Endpoint, *, has_answered: bool, asks_for_room: bool = False) -> Exception:
    """For an error, also one that came with status 200.

    `has_answered` says that the key has worked before, and `asks_for_room` that the reply's limit is not the user's.
    """
    said = _own_words(reply.body)
    message = f"HTTP {reply.status}: {excerpt(reply)}"
    name = endpoint.model.name
    if _BAD_CALL.search(said):
        return BadCallError(f"the server rejected what the model wrote ({message})")
    if asks_for_room and reply.status in (400, 402, 413, 422, 500) and _ABOUT_THE_ROOM.search(said):
        return TooMuchRoomError(f"{name} refused the request: {message}")
    if reply.status == 402 and (reply.retry_after_s is not None or _IN_FLIGHT.search(said)):
        return TransientError(message, reply.retry_after_s, throttled=True)

    status = reply.status
    if status != 200:
        status = next((meant for meant, pattern in _MEANS.items() if pattern.search(said)), status)
    if status in (200, 400, 403, 422, 451) and _FILTERED.search(said):
        return FilteredError(f"{name}'s provider refused the prompt ({message})")
    if _SLOTS_ARE_FULL.search(said):
        return TransientError(message, throttled=True)
    if status in (200, 400, 413, 422, 500) and _TOO_LONG.search(said):
        return ContextOverflowError(f"the prompt exceeds the model's context ({message})")
    if status == 403 and has_answered and not _ABOUT_THE_ACCOUNT.search(said):  # such as a firewall, over one prompt
        return InfraError(f"{name} refused the request: {message}")

    fixes = _fixes(said)
    if status in _ADVICE or 300 <= status < 400:
        advice = fixes or _ADVICE.get(status, "Redirects are not followed: give the final address.")
        where = f" at {endpoint.url}" if endpoint.url else ""
        return InfraError(f"{name}{where}: {message} {advice}", model=endpoint.id)
    if status == 200 or reply.transient:
        wait_s = _wait_in(said) if reply.retry_after_s is None else reply.retry_after_s
        return TransientError(message, wait_s, throttled=status == 429)
    if _FORCING.search(said) and "tool_calls=prompted" not in fixes:
        return ForcedCallError(f"{name} refused the request: {message} {fixes}".strip())
    if fixes:
        return InfraError(f"{name} refused the request: {message} {fixes}")
    kind = StaleReasoningError if _STALE_REASONING.search(said) else BadRequestError
    return kind(f"{name} refused the request: {message}")


def check_finish(choice: Json, endpoint: Endpoint) -> None:
    """Raises if the reply ended for a reason that leaves it no answer."""
    if choice.get("finish_reason") in _ORDINARY and "native_finish_reason" not in choice:
        return
    reasons = [str(choice[name]).lower() for name in ("finish_reason", "native_finish_reason") if choice.get(name)]
    ended = f"finish reason {', '.join(dict.fromkeys(reasons))}"
    if any(_BAD_CALL.search(reason) for reason in reasons):
        raise BadCallError(f"the server rejected what the model wrote ({ended})")
    if any(_FILTERED_FINISH.search(reason) for reason in reasons):
        raise FilteredError(f"{endpoint.model.name}'s provider refused the prompt ({ended})")
    if any(reason in _BROKEN_OFF for reason in reasons):
        raise TransientError(f"the provider broke the reply off ({ended})", cut_short=True)


def excerpt(reply: Reply) -> str:
    return " ".join(redacted(reply.body.decode(errors="replace")).split())[:500]


def _own_words(body: bytes) -> str:
    with suppress(ValueError, RecursionError):
        return " ".join(_texts(decode(body)))[:20_000]
    return body[:20_000].decode(errors="replace")


def _texts(value: Any) -> list[str]:
    if isinstance(value, list):
        return [text for inner in value for text in _texts(inner)]
    if isinstance(value, dict):
        told: Json = {name: [] if name in _QUOTING else inner for name, inner in value.items() if inner}
        return [text for name, inner in told.items() for text in (name, *_texts(inner))]
    return [str(value)]


def _fixes(said: str) -> str:
    matches = ((re.search(pattern, said), setting) for pattern, setting in _SETTINGS.items())
    fixes = dict.fromkeys(found.expand(setting) for found, setting in matches if found)
    return " ".join(f"Give this model {fix}." for fix in fixes)


def _wait_in(said: str) -> float | None:
    """Such as Gemini's `"retryDelay": "34s"`, Groq's `try again in 1m2.5s`, or Azure's `retry after 6 seconds`."""
    found = _WAIT.search(said)
    durations = _DURATION.findall(found[1]) if found else []
    if not durations:
        return None
    return sum(float(number) * _SECONDS[unit.lower()] for number, unit in durations)
