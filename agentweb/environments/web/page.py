"""One reply from the web."""

from collections.abc import Mapping
from dataclasses import dataclass

from yarl import URL


@dataclass(frozen=True)
class Page:
    url: str
    status: int
    headers: Mapping[str, str]
    """In lower case. Repeated ones are joined by line breaks."""
    body: bytes

    @property
    def redirect(self) -> str | None:
        moved = self.status in (301, 302, 303, 307, 308) and "location" in self.headers
        return str(URL(self.url).join(URL(self.headers["location"]))) if moved else None

    @property
    def text(self) -> str:
        charset = self.headers.get("content-type", "").partition("charset=")[2].strip('"; ')
        try:
            return self.body.decode(charset or "utf-8", "replace")
        except LookupError:
            return self.body.decode(errors="replace")
