"""A site that is busy or down while one stack runs must not make another win."""

import re
from pathlib import Path

import pytest

from tests.environments.test_tools import site  # noqa: F401
from tests.support import call, journalled, needs_chromium, only_cell

# ruff: noqa: F811

ONCE = "executor.episode_retries=0"


@pytest.fixture
def visit(site, serve, questions):
    """Overrides for a model that opens `/` with a tool, and answers with the price that it reads."""

    def sweep(pages, tool="requests_get", *, is_allowed=True):
        shop = site(pages)

        def reply(request):
            last = request["messages"][-1]
            if last["role"] != "tool":
                return call(tool.rpartition(":")[2], {"url": f"{shop.url}/"})
            return "".join(re.findall(r"price (\d+)", last["content"])) or "unknown"

        allowed = [f"task.web.allow_hosts=['{shop.host}']"] * is_allowed
        return shop, [*questions(1), *serve(reply=reply).model(), f"task.tools={tool}", *allowed, ONCE]

    return sweep


@pytest.mark.parametrize(("status", "is_scored"), [(429, False), (502, False), (504, False), (404, True), (500, True)])
def test_a_busy_site_is_asked_again_and_then_the_episode_is_missing(run, visit, status, is_scored):
    pages = {"/": (status, {}, "")}
    shop, sweep = visit(pages)
    assert run(*sweep).complete == is_scored and len(shop.seen) == (1 if is_scored else 3)
    pages["/"] = "price 42"
    assert only_cell(run(*sweep))["metrics"]["correct"] == (not is_scored)


def test_an_app_that_is_down_a_page_that_was_not_recorded_and_a_guard_in_the_way_are_missing(run, visit):
    shop, sweep = visit({"/": "price 42"})
    run(*sweep, "task.web.mode=record")
    other, elsewhere = visit({"/": "price 42"})
    assert not run(*elsewhere, "task.web.mode=replay").complete
    other.shutdown()
    other.server_close()
    assert not run(*elsewhere).complete
    assert not run(*visit({"/": "price 42"}, is_allowed=False)[1]).complete
    errors = " ".join(episode.error for episode in journalled() if episode.missing)
    assert all(words in errors for words in ("not in the recording", "could not be reached", "allow_hosts=[127.0.0.1]"))
    assert len(shop.seen) == 1


def test_your_own_tool_that_meets_a_busy_site_is_missing_too(run, visit):
    Path("mine.py").write_text(
        "import urllib.request\ndef get(url: str):\n    return urllib.request.urlopen(url).read()"
    )
    assert not run(*visit({"/": (503, {}, "")}, "mine.py:get")[1]).complete
    assert run(*visit({"/": (404, {}, "")}, "mine.py:get")[1]).complete


@pytest.mark.slow
@needs_chromium
@pytest.mark.parametrize(("busy", "is_scored"), [("/", False), ("/price.js", False), ("/style.css", True)])
def test_a_browser_needs_the_page_and_its_scripts(run, visit, busy, is_scored):
    pages = {"/": "<link rel=stylesheet href=/style.css><body><script src=/price.js></script>"}
    pages |= {"/price.js": "document.write('price 42')", busy: (503, {}, "")}
    results = run(*visit(pages, "web_browser")[1])
    assert results.complete == is_scored and (not is_scored or only_cell(results)["metrics"]["correct"] == 1)
