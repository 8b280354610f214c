"""Keeping a prompt and its reply within a model's context."""

from collections.abc import Callable

from agentweb.core.data import Json, encode
from agentweb.core.documents import DOCUMENT
from agentweb.core.text import cut_middle
from agentweb.models import prompted
from agentweb.models.settings import Model

WOULD_CUT = "the prompt exceeds the model's context, and its server would read only a part"

ROOM_TO_THINK = 32_768
"""The most tokens of a reply where nobody has set a limit. Only a model that repeats itself gets there."""

LEAST_ROOM = 1024
"""What documents leave for such a reply."""

BYTES_PER_TOKEN = 3.0
"""On the low side for English, and about right for Chinese. A server that finds a prompt too long gets less."""

_MOST_BYTES_PER_TOKEN = 8
"""No tokenizer packs a text tighter, so fewer tokens than this allows mean that a part was not read."""


def fit(body: Json, model: Model, squeeze: float = 1.0) -> tuple[Json, bool]:
    """Cut the same fraction from the middle of every document, so that the prompt leaves room for the output.

    Also returns whether the context made it cut any.
    """
    longest = model.max_document_chars
    if longest:
        body = _with_documents_cut(body, lambda _: longest)

    if not model.context_window and squeeze == 1:
        return body, False
    size, room = size_of(body), float("inf")
    if model.context_window:
        room = (model.context_window - _kept_for_the_reply(model, model.context_window)) * BYTES_PER_TOKEN
    if size <= room and squeeze == 1:
        return body, False
    texts = map(prompted.text_of, body["messages"])
    documents = sum(_bytes(match["text"]) for text in texts for match in DOCUMENT.finditer(text))
    if not documents:
        return body, False
    keep = min(1.0, max(0.02, (room - (size - documents)) / documents)) * squeeze
    return _with_documents_cut(body, lambda length: int(length * keep)), True


def room_for_reply(body: Json, model: Model, asked_for: int | None) -> int:
    """For a model with no `max_tokens`. `asked_for` is what an agent's own program wants."""
    wanted = asked_for or ROOM_TO_THINK
    if not model.context_window:
        return wanted
    left = model.context_window - int(size_of(body) / BYTES_PER_TOKEN)
    return min(wanted, max(left, _kept_for_the_reply(model, model.context_window)))


def size_of(body: Json) -> int:
    """In bytes of UTF-8, which go with tokens better than characters do."""
    return sum(_bytes(prompted.text_of(message)) + 40 for message in body["messages"]) + len(
        encode(body.get("tools", ""))
    )


class SilentCuts:
    """One agent's prompts to a server that shortens a long one without a word. Each count foretells the next."""

    def __init__(self) -> None:
        self._last: Json = {"messages": []}
        self._last_tokens = 0

    def are_likely(self, body: Json, context: int) -> bool:
        known, new_bytes = self._known_and_new(body)
        return known + new_bytes / BYTES_PER_TOKEN > context

    def have_happened(self, body: Json, context: int, tokens: int | None) -> bool:
        """Such a server fills its context or half of it, or else drops whole messages."""
        if tokens is None:
            return False
        known, new_bytes = self._known_and_new(body)
        if known + new_bytes > context:  # a token has a byte at least
            is_half = 0 <= tokens - context // 2 <= 4
            if tokens >= context - 4 or is_half or tokens < known + new_bytes / _MOST_BYTES_PER_TOKEN:
                return True
        self._last, self._last_tokens = body | {"messages": list(body["messages"])}, tokens
        return False

    def _known_and_new(self, body: Json) -> tuple[int, int]:
        """The tokens of the last prompt if this one goes on from it, and the bytes of the rest."""
        earlier = self._last["messages"]
        if earlier and body["messages"][: len(earlier)] == earlier and body.get("tools") == self._last.get("tools"):
            return self._last_tokens, size_of(body) - size_of(self._last)
        return 0, size_of(body)


def _kept_for_the_reply(model: Model, context: int) -> int:
    """A server may have less context than `max_tokens` supposes."""
    wanted = model.max_tokens or LEAST_ROOM
    return wanted if wanted < context else context // 2


def _bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def _with_documents_cut(body: Json, allowed: Callable[[int], int]) -> Json:
    def shortened(text: str) -> str:
        return DOCUMENT.sub(lambda m: m["head"] + cut_middle(m["text"], allowed(len(m["text"]))) + m["tail"], text)

    def cut(message: Json) -> Json:
        if prompted.has_media(message):
            parts = [
                part | {"text": shortened(part["text"])} if "text" in part else part for part in message["content"]
            ]
            return {**message, "content": parts}
        text = prompted.text_of(message)
        short = shortened(text)
        return message if short == text else {**message, "content": short}

    return {**body, "messages": [cut(message) for message in body["messages"]]}
