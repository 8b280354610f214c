"""Tools that ask an outside service. A docstring is the description that the model sees."""

import asyncio
import io
import json
import re
from collections.abc import Iterable
from typing import Any
from xml.etree import ElementTree

from yarl import URL

from agentweb.core.errors import InfraError
from agentweb.core.text import cut_middle
from agentweb.core.threads import from_thread, in_thread
from agentweb.environments.web.page import Page
from agentweb.environments.web.readers import MAX_CHARS
from agentweb.environments.web.visit import Visit

RESULTS = 5
_YOUTUBE = "https://www.youtube.com"


class Services:
    def __init__(self, visit: Visit) -> None:
        self._visit, self._settings = visit, visit.settings

    async def web_search(self, query: str) -> str:
        """Search the web, and return titles, addresses and snippets. Use it to find pages or recent facts, not when
        you already have the address or the answer."""
        from bs4 import BeautifulSoup

        if self._settings.searxng_url:
            found = _json(await self._visit.ask(f"{self._settings.searxng_url}/search", 0, q=query, format="json"))
            return _listed((hit["title"], hit["url"], hit.get("content", "")) for hit in found["results"])
        page = await self._visit.ask(f"{self._settings.duckduckgo_url}/", 2, q=query)
        results = []
        for hit in BeautifulSoup(page.text, "html.parser").select(".result:not(.result--ad)"):
            if link := hit.select_one("a.result__a"):
                address, snippet = str(link["href"]), hit.select_one(".result__snippet")
                results.append(
                    (link.get_text(), URL(address).query.get("uddg", address), snippet.get_text() if snippet else "")
                )
        return _listed(results)

    async def wikipedia(self, query: str) -> str:
        """Return the openings of the Wikipedia articles that best match a query. Use it for settled knowledge, not
        for news."""
        search: dict[str, Any] = {"generator": "search", "gsrsearch": query, "gsrlimit": 3}
        extracts: dict[str, Any] = {"prop": "extracts|info", "exintro": 1, "explaintext": 1, "inprop": "url"}
        page = await self._visit.ask(
            self._settings.wikipedia_url, 0.2, action="query", format="json", formatversion=2, **search, **extracts
        )
        if error := _json(page).get("error"):
            busy = re.search("ratelimited|maxlag|readonly|internal_api|too-busy|backend", str(error.get("code")))
            raise (InfraError if busy else ValueError)(f"Wikipedia: {error.get('info')}")
        pages = sorted(_json(page).get("query", {}).get("pages", ()), key=lambda one: one["index"])
        return _listed((one["title"], one["fullurl"], one.get("extract", "")) for one in pages)

    async def arxiv(self, query: str) -> str:
        """Find papers on arXiv by keywords, with their abstracts. Use it for research in physics, mathematics and
        computing, not for general questions."""
        import feedparser

        terms = " AND ".join(f"all:{word}" for word in re.findall(r"\w+", query))
        if not terms:  # arXiv would answer with its error message, as an entry
            return _listed(())
        page = await self._visit.ask(self._settings.arxiv_url, 3, search_query=terms, start=0, max_results=RESULTS)
        # Given bytes, feedparser would first try them as a file's name.
        entries = feedparser.parse(io.BytesIO(page.body)).entries
        return _listed((entry.title, entry.id, entry.summary) for entry in entries)

    async def pubmed(self, query: str) -> str:
        """Find biomedical papers on PubMed, with their abstracts. Use it for medical research, not for other fields."""
        base, common = self._settings.pubmed_url, {"db": "pubmed", "tool": "agentweb"}
        page = await self._visit.ask(
            f"{base}/esearch.fcgi", 0.34, term=query, retmax=RESULTS, retmode="json", sort="relevance", **common
        )
        if not (ids := _json(page)["esearchresult"].get("idlist")):
            return _listed(())
        page = await self._visit.ask(f"{base}/efetch.fcgi", 0.34, id=",".join(ids), retmode="xml", **common)

        def text(article: ElementTree.Element, tag: str) -> str:
            return " ".join("".join(element.itertext()) for element in article.iter(tag))

        return _listed(
            (
                text(one, "ArticleTitle"),
                f"https://pubmed.ncbi.nlm.nih.gov/{one.findtext('.//PMID')}/",
                text(one, "AbstractText"),
            )
            for one in ElementTree.fromstring(page.body).iter("PubmedArticle")
        )

    async def youtube_transcript(self, url: str, language: str = "en") -> str:
        """Return what is said in a YouTube video, from its captions. Do not use it for a video's title or comments."""
        from youtube_transcript_api import RequestBlocked, YouTubeTranscriptApi

        if not (video := re.search(r"(?:^|v=|/)([\w-]{11})(?:$|[?&#])", url.strip())):
            raise ValueError("that is not the address of a YouTube video")
        api = YouTubeTranscriptApi(http_client=self._youtube_session())
        try:
            transcript = await in_thread(lambda: api.fetch(video[1], [language]))
        except (RequestBlocked, ConnectionError) as error:
            raise InfraError(f"YouTube does not serve this machine ({type(error).__name__})") from None
        return cut_middle(" ".join(snippet.text for snippet in transcript), 2 * MAX_CHARS)

    def _youtube_session(self) -> Any:
        """The library's requests, made to pass the guard and the recording."""
        import requests

        loop, visit, base = asyncio.get_running_loop(), self._visit, self._settings.youtube_url

        class Adapter(requests.adapters.HTTPAdapter):
            def send(self, request: Any, *_: Any, **__: Any) -> Any:
                own = request.url.startswith(f"{_YOUTUBE}/")
                url = base + request.url.removeprefix(_YOUTUBE) if own else request.url
                page = from_thread(
                    loop,
                    visit.fetch(url, request.method, request.body, dict(request.headers), pause_s=0.5 if own else None),
                )
                response = requests.Response()
                response.status_code, response.url, response.raw = page.status, page.url, io.BytesIO(page.body)
                response.encoding = "utf-8"
                return response

        session = requests.Session()
        session.trust_env = False
        for scheme in ("http://", "https://"):
            session.mount(scheme, Adapter())
        return session


def _json(page: Page) -> Any:
    try:
        return json.loads(page.body)
    except ValueError:
        raise InfraError(f"{URL(page.url).host} sent a reply that is not JSON") from None


def _listed(results: Iterable[tuple[str, str, str]]) -> str:
    lines = [
        f"{' '.join(title.split())}\n{url}\n{cut_middle(' '.join(text.split()), 1500)}" for title, url, text in results
    ]
    return "\n\n".join(lines[:RESULTS]) or "No results."
