"""Documents, and the one markup in which a model sees them."""

import html
import re
from collections.abc import Iterable
from dataclasses import dataclass

# It also matches a document inside a JSON string, as the raw view shows it.
DOCUMENT = re.compile(
    r'(?P<head><document id=\\?"(?P<id>[^"]*?)\\?">(?:\n|\\n))(?P<text>.*?)(?P<tail>(?:\n|\\n)</document>)', re.S
)
_OWN_TAG = re.compile(r"<(?=/?document\b)", re.I)


@dataclass(frozen=True, slots=True)
class Document:
    id: str
    text: str
    title: str = ""
    site: str = ""
    url: str = ""
    score: float | None = None


def show_documents(documents: Iterable[Document]) -> str:
    """Documents as a model reads them."""
    shown = []
    for document in documents:
        titled = document.title and document.title != document.id and not document.text.startswith(document.title)
        text = f"{document.title}\n{document.text}" if titled else document.text
        name = document.id.replace('"', "&quot;").replace("<", "&lt;").replace(">", "&gt;")
        shown.append(f'<document id="{name}">\n{as_text(text)}\n</document>')
    return "\n".join(shown) or "No documents found."


def as_text(text: str) -> str:
    """Text that cannot pass for document markup."""
    return _OWN_TAG.sub("&lt;", text)


def shown_ids(text: str) -> list[str]:
    """The ids of the documents in a text."""
    return [unescape_id(match["id"]) for match in DOCUMENT.finditer(text)]


def unescape_id(name: str) -> str:
    # Not html.unescape on the whole id: it would read the "&copy" of a URL's query as an entity.
    return re.sub(r"&(?:quot|lt|gt);", lambda match: html.unescape(match[0]), name)
