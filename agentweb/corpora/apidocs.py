"""`corpus=apidocs`: real pages with their authors' labels, and nothing to download."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Any, ClassVar

from agentweb.core.documents import Document
from agentweb.corpora.api_labels import api_labels
from agentweb.corpora.api_pages import LIBRARIES, api_pages
from agentweb.corpora.local import Findings, LocalCorpus


class ApiDocs(LocalCorpus):
    packages: ClassVar[tuple[str, ...]] = LIBRARIES
    default_limit: ClassVar[int | None] = 20

    def fingerprint(self) -> Any:
        return "apidocs", self.version, {name: version(name) for name in (*LIBRARIES, "numpydoc")}

    def read(self, findings: Findings) -> Iterator[tuple[str, Document]]:
        pages = api_pages()
        findings.labels = api_labels(pages)
        return ((name, Document(name, page.text, name, page.site)) for name, page in pages.items())
