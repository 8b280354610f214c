"""The browser tools: each episode has a context of its own."""

import asyncio
import json
import re
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import Field
from yarl import URL

from agentweb.core.errors import InfraError, describe
from agentweb.core.samples import LocalPage
from agentweb.core.text import cut_middle
from agentweb.environments.web.chromium import Chromium
from agentweb.environments.web.guard import RefusedError, SiteDownError, checked_url
from agentweb.environments.web.visit import MAX_REDIRECTS, Visit

MAX_SNAPSHOT_CHARS = 16_000
LOCAL = "http://task.invalid/"
_NO_FORMS = """
addEventListener("submit", (e) => { e.preventDefault(); e.stopImmediatePropagation(); agentwebRefused(); }, true);
HTMLFormElement.prototype.submit = () => agentwebRefused();
"""


class Tab:
    """One episode's browser tools. A docstring is the description that the model sees."""

    def __init__(self, chromium: Chromium, visit: Visit, local: LocalPage | None) -> None:
        self._chromium, self._visit, self._local = chromium, visit, local
        self._context: Any = None
        self._notices: list[str] = []
        self._navigations = self._redirects = 0
        self._redirecting = False
        self._turn = asyncio.Lock()
        self._outage: SiteDownError | None = None

    async def web_browser(self, url: str = "") -> str:
        """Open a URL in the browser, or with no URL look at the page again. Returns the page's elements, each with a
        ref. Use it before interacting with a page, not to search."""
        is_bare = re.fullmatch(r"[\w-]+(\.[\w-]+)+(/.*)?", url)
        target = str(checked_url(f"https://{url}" if is_bare else url)) if url else ""
        return await self._act(lambda page: page.goto(target, wait_until="commit") if target else asyncio.sleep(0))

    async def web_interaction(
        self,
        action: Literal["click", "type", "select", "hover"],
        ref: Annotated[str, Field(pattern=r"^(f[0-9]+)?e[0-9]+$")],
        text: str = "",
    ) -> str:
        """Click, type text into, select an option of, or hover over the element with a ref such as e5, on the open
        page. Returns the page as it then is. Do not use it only to read."""

        def act(page: Any) -> Any:
            element = page.locator(f"aria-ref={ref}")
            if action in ("click", "hover"):
                return getattr(element, action)()
            return element.fill(text) if action == "type" else element.select_option(text)

        return await self._act(act)

    async def keyboard_interaction(self, keys: list[str], text: str = "") -> str:
        """Type text at the focus, then press keys such as Tab, Enter or Shift+Tab, on the open page. Returns the page
        as it then is. Use it where a mouse will not do, not only to read."""

        async def act(page: Any) -> None:
            await page.keyboard.type(text)
            for key in keys:
                await page.keyboard.press(key)

        return await self._act(act)

    async def begin(self) -> str:
        """Set up the task's own page, and return what it asks with what it shows."""
        assert self._local
        page = await self._page()
        await page.goto(LOCAL + self._local.path)
        return f"{await page.evaluate(self._local.start)}\n\n{await self._snapshot(page)}"

    async def reward(self) -> Any:
        assert self._local
        return await self._context.pages[0].evaluate(self._local.reward)

    async def close(self) -> None:
        if self._context:
            with suppress(Exception):  # a browser that has died has nothing to close
                await self._context.close()

    async def _act(self, action: Any) -> str:
        from playwright.async_api import Error

        async with self._turn:
            self._notices.clear()
            self._redirects, self._redirecting = 0, False
            try:
                await action(await self._page())
                for _ in range(200):  # for what the action has set off
                    await asyncio.sleep(0.1)
                    if not (self._navigations or self._redirecting):
                        break
                snapshot = await self._snapshot(await self._page())
            except Error as error:
                if self._outage:
                    raise self._outage from None
                if self._context is None or not self._context.browser.is_connected():
                    raise InfraError(f"the browser failed: {describe(error)}") from None
                raise ValueError(self._notices[0] if self._notices else error.message.partition("\n")[0]) from None
            if self._outage:
                raise self._outage
            return "\n".join([snapshot, *dict.fromkeys(self._notices)][:6])

    async def _page(self) -> Any:
        """The newest tab."""
        if self._context is None:
            browser = await self._chromium.running()
            self._context = await browser.new_context(service_workers="block", accept_downloads=False)
            self._context.set_default_timeout(5_000)
            self._context.set_default_navigation_timeout(30_000)
            await self._context.route("**/*", self._serve)
            if not (self._local or self._visit.settings.submit_forms):
                await self._context.expose_function(
                    "agentwebRefused", lambda: self._notices.append("Submitting forms is turned off.")
                )
                await self._context.add_init_script(_NO_FORMS)
        return self._context.pages[-1] if self._context.pages else await self._context.new_page()

    async def _snapshot(self, page: Any) -> str:
        from playwright.async_api import Error

        for last in (False, False, True):  # the page may be navigating
            try:
                await page.wait_for_load_state("domcontentloaded")
                elements = await page.locator(self._local.area if self._local else "body").aria_snapshot(mode="ai")
                break
            except Error:
                if last:
                    raise
        return ("" if self._local else f"URL: {page.url}\n") + cut_middle(elements, MAX_SNAPSHOT_CHARS)

    async def _serve(self, route: Any, request: Any) -> None:
        from playwright.async_api import Error

        navigation = request.is_navigation_request()
        if navigation:
            self._navigations += 1
            self._redirecting = False
        with suppress(Error):  # the page has closed meanwhile
            try:
                await route.fulfill(**await self._response(request))
            except SiteDownError as error:
                if _is_part_of_the_page(request):
                    self._outage = self._outage or error
                await route.abort("aborted")
            except (OSError, ValueError) as error:
                if navigation:
                    self._notices.append(str(error))
                await route.abort("aborted")
        self._navigations -= navigation

    async def _response(self, request: Any) -> dict[str, Any]:
        if self._local:
            root = self._local.folder.resolve()
            file = (root / checked_url(request.url).path.lstrip("/")).resolve()
            if not (request.url.startswith(LOCAL) and file.is_relative_to(root) and file.is_file()):
                raise RefusedError("this task has only its own page")
            if request.is_navigation_request() and request.frame.url.startswith(LOCAL):
                raise RefusedError("this task's page cannot be left or loaded again")
            return {"path": file}
        if request.resource_type in ("image", "media", "font"):
            raise RefusedError("the model reads only text")
        if request.method not in ("GET", "HEAD", "OPTIONS") and not self._visit.settings.submit_forms:
            raise RefusedError("Submitting forms is turned off.")
        headers = {
            name: value
            for name, value in (await request.all_headers()).items()
            if name not in ("host", "accept-encoding", "content-length", "user-agent")
        }
        navigation = request.is_navigation_request()
        page = await self._visit.fetch(
            request.url, request.method, request.post_data_buffer, headers, follow=not navigation
        )
        if page.redirect:
            # Playwright does not intercept the request that follows a redirect, so a script leads on instead.
            if self._redirects >= MAX_REDIRECTS:
                raise RefusedError(f"{request.url} redirects too often")
            target = json.dumps(str(checked_url(page.redirect))).replace("<", "\\u003c")
            self._redirects, self._redirecting = self._redirects + 1, True
            cookies = {name: value for name, value in page.headers.items() if name == "set-cookie"}
            return {
                "content_type": "text/html",
                "headers": cookies,
                "body": f"<body><script>onload = () => location.replace({target})</script>",
            }
        return {"status": page.status, "headers": dict(page.headers), "body": page.body}


def _is_part_of_the_page(request: Any) -> bool:
    """The page itself, or its own site's scripts and data. Advertisements and trackers may fail, and often do."""
    top = request.frame.page.main_frame
    if request.is_navigation_request() and request.frame == top:
        return True
    is_content = request.resource_type in ("document", "script", "xhr", "fetch")
    return is_content and URL(request.url).host == URL(top.url).host
