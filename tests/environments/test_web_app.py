"""`task=web_app`, on the example shop and on a small app with a login."""

import json
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from agentweb import UserError
from tests.environments.shoppers import SHOP, following, shopper
from tests.environments.test_tools import site  # noqa: F401
from tests.support import (
    AGENTWEB,
    CHROMIUM,
    ROOT,
    all_end,
    journalled,
    needs_chromium,
    only_cell,
    wait_for,
    write_jsonl,
)

# ruff: noqa: F811

SHOP_DIR = ROOT / "examples/web_shop"
ITS_OWN = [
    f"task.app.start='{sys.executable} {SHOP_DIR}/app.py {{port}} {{dir}}'",
    f"task.app.seed={SHOP_DIR}/seed",
    f"task.app.state='{sys.executable} {SHOP_DIR}/store.py {{dir}}'",
]
ONCE = "executor.episode_retries=0"


def flows(*rows):
    write_jsonl("flows.jsonl", [{"id": str(number), **row} for number, row in enumerate(rows)])
    return ["task=web_app", "task.path=flows.jsonl"]


def shop_flows(*names):
    rows = map(json.loads, (SHOP_DIR / "flows.jsonl").read_text().splitlines())
    return [*flows(*(row for row in rows if row["id"] in names)), *ITS_OWN]


@pytest.mark.soak
@needs_chromium
def test_the_example_shop_is_solved_by_browsing_and_by_tools_and_doing_nothing_scores_0(
    run, serve, monkeypatch, tmp_path
):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")  # the shop's commands say `python`
    server = serve(reply=lambda request: shopper(request) if request["model"] == "able" else "Done.")
    sweep = ["+sweeps=web_shop", *server.model(), "model.name=able,idle", f"output_dir={tmp_path}"]
    cells = run(*sweep, config_dir="examples").cells
    assert sorted(cells[["scored", "reward"]].values.tolist()) == [[12, 0], [12, 0], [12, 1], [12, 1]]


@pytest.mark.slow
@needs_chromium
def test_each_episode_has_its_own_app_a_failed_check_is_named_and_the_report_has_a_film(run, serve):
    from playwright.sync_api import sync_playwright

    scripts = {"able": following(SHOP), "hasty": following({"Cancel order": [*SHOP["Cancel order"][:2], "dismiss"]})}
    server = serve(reply=lambda request: scripts[request["model"]](request))
    results = run(
        *shop_flows("cancel"),
        *server.model(),
        "model.name=able,hasty",
        "task.web.keep_pages=1",
        "protocol=mcp",
        "report=true",
    )
    rows = results.episodes.sort_values("reward")
    assert rows["reward"].tolist() == [0, 1] and "orders[?id == `102`]" in rows["reward_reason"].iloc[0]
    assert not any("app.py" in " ".join(child.cmdline()) for child in psutil.Process().children(recursive=True))
    last = json.dumps(server.requests[-1]["messages"])
    assert last.count('heading \\"') == 1 and last.count("no longer shown") == 2 and "[page:" not in last
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        page.goto((results.path / "report.html").resolve().as_uri())
        page.locator("#grid a").first.click()
        page.locator(".film").nth(1).wait_for()
        assert page.locator(".film .acted-on").count() == 2
        assert (
            page.locator(".film img").first.evaluate("(image) => image.decode().then(() => image.naturalWidth)") == 1280
        )


@pytest.mark.slow
def test_an_mcp_server_acts_on_the_episodes_own_app(run, serve):
    tools = f"task.tools='stdio:{sys.executable} {SHOP_DIR}/mcp_server.py {{dir}}'"
    assert only_cell(run(*shop_flows("order"), tools, *serve(reply=shopper).model()))["metrics"]["reward"] == 1


@pytest.mark.slow
def test_no_app_outlives_a_killed_driver(serve):
    server = serve("--latency-ms", 600_000)
    sweep = [*shop_flows("price"), "task.tools=[]", *server.model(), "executor=local", "tracking=none"]
    driver = subprocess.Popen([*AGENTWEB, "run", *sweep])
    wait_for(lambda: server.requests)
    children = psutil.Process(driver.pid).children(recursive=True)
    assert any("app.py" in " ".join(child.cmdline()) for child in children)
    driver.kill()
    driver.wait()
    assert all_end(children)


def test_an_app_that_does_not_start_is_missing_with_its_last_words(run, serve):
    Path("app.py").write_text("raise SystemExit('no database')")
    sweep = [*flows({"question": "?", "answer": "1"}), f"task.app.start='{sys.executable} app.py {{port}}'"]
    assert not run(*sweep, "task.tools=[]", *serve().model(), ONCE).complete
    assert "no database" in journalled()[0].error


HOOKS = '''
import json, os, time
from pathlib import Path
BASKET = Path(os.environ["BASKET"])
def reset(): BASKET.write_text("0")
def state(): return {"lamps": int(BASKET.read_text())}
def add() -> str:
    """Add a lamp."""
    lamps = int(BASKET.read_text())
    time.sleep(0.05)
    BASKET.write_text(str(lamps + 1))
    return "Added."
'''


def test_a_shared_server_serves_one_episode_at_a_time_and_one_that_begins_wrongly_is_missing(
    run, serve, site, monkeypatch, tmp_path_factory
):
    monkeypatch.setenv("BASKET", str(basket := tmp_path_factory.mktemp("server") / "basket"))
    Path("hooks.py").write_text(HOOKS)
    sweep = flows(*({"question": f"Add lamp {n}.", "expected_state": {"lamps": 1}} for n in range(5)))
    sweep += [f"task.app.url={site({'/': 'Up'}).url}", "task.app.state=hooks.py:state", "task.tools=hooks.py:add"]
    sweep += [*serve("--tool-rounds", 1).model(), "executor.concurrency=8", ONCE]
    cell = only_cell(run(*sweep, "task.app.reset=hooks.py:reset"))
    assert (cell["scored"], cell["metrics"]["reward"]) == (5, 1)
    basket.write_text("0")
    cell = only_cell(run(*sweep))
    assert (cell["scored"], cell["missing"], cell["metrics"]["reward"]) == (1, 4, 1)
    assert all("starting state" in episode.error for episode in journalled() if episode.missing)


LOGIN = "<form action=/in method=post><label>User <input name=u></label><input type=password name=password>"
LOGIN += "<button>Go</button></form>"
HOME = "<a href='OTHER'>Away</a><script>document.write(document.cookie ? 'Code 42' : 'Sign in')</script>"
OWN_AGENT = """
import os
from playwright.sync_api import sync_playwright
with sync_playwright() as playwright:
    [page] = playwright.chromium.connect_over_cdp(os.environ["AGENTWEB_CDP_URL"]).contexts[0].pages
    assert page.url.startswith(os.environ["AGENTWEB_APP_URL"]) and "PASSWORD" not in os.environ
    print(page.inner_text("body").split()[-1])
    page.goto(os.environ["AGENTWEB_APP_URL"] + "/login")
"""


@pytest.fixture
def signed_in(site, monkeypatch):
    monkeypatch.setenv("PASSWORD", "a-very-secret-word")
    other = site({"/": "Elsewhere"})
    entered = (302, {"Location": "/", "Set-Cookie": "id=7"}, "")
    app = site({"/": HOME.replace("OTHER", other.url), "/login": LOGIN, "/in": entered})
    form = "task.app.login={path: /login, fields: {User: ada, password: '${oc.env:PASSWORD}'}}"
    yield app, form
    written = (file.read_bytes() for file in Path("outputs").rglob("*") if file.is_file())
    assert not other.seen and not any(b"a-very-secret-word" in content for content in written)


@pytest.mark.slow
@needs_chromium
def test_each_way_to_sign_in_and_the_agent_stays_on_the_app(run, serve, signed_in):
    app, form = signed_in
    cookie = {"name": "id", "value": "7", "url": app.url}
    Path("saved.json").write_text(json.dumps({"cookies": [cookie], "origins": []}))
    Path("login.py").write_text("def by_page(page, url):\n    page.goto(url + '/in')")
    server = serve(reply=following({"code": ["click Away", ("web_browser", {}), r"say Code (\d+)"]}))
    sweep = [*flows({"question": "The code?", "answer": "42", "expected_url": "/"}), f"task.app.url={app.url}"]
    for login in (form, "task.web.storage_state=saved.json", "task.app.login=login.py:by_page"):
        assert only_cell(run(*sweep, login, *server.model(), ONCE))["metrics"]["reward"] == 1
    sent = json.dumps(server.requests)
    assert "is no part of this app" in sent and "a-very-secret-word" not in sent


@pytest.mark.slow
@needs_chromium
def test_an_own_agent_drives_our_browser_once_it_is_signed_in(run, serve, signed_in):
    app, form = signed_in
    Path("agent.py").write_text(OWN_AGENT)
    sweep = [*flows({"question": "The code?", "answer": "42", "expected_url": "/login"}), f"task.app.url={app.url}"]
    own = ["framework=own/command", f"framework.command='{sys.executable} agent.py'", *serve().model()]
    assert only_cell(run(*sweep, form, *own, ONCE))["metrics"]["reward"] == 1


@pytest.mark.parametrize(
    ("row", "overrides", "words"),
    [
        ({}, ITS_OWN, "expects nothing"),
        ({"checks": ["orders[0] ==="]}, ITS_OWN, "is not JMESPath"),
        ({"checks": ['address == "Hull"']}, ITS_OWN, "Write 'text'"),
        ({"checks": ["basket"]}, ITS_OWN[:2], "Set task.app.state"),
        ({"answer": "1", "start": "https://other.example/"}, ITS_OWN, "a path within the app"),
        ({"answer": "1"}, ["task.app.start='python app.py'"], r"must have \{port\}"),
        ({"answer": "1"}, ["task.app.start='nowhere {port}'"], "no program nowhere"),
        ({"answer": "1"}, [*ITS_OWN, "task.app.login={fields: {Password: hunter2}}"], "would be stored"),
        ({"answer": "1"}, [*ITS_OWN, "task.web.observation=marks", "model.vision=false"], "reads only text"),
    ],
)
def test_a_mistake_is_named_when_planning(run, serve, row, overrides, words):
    server = serve()
    with pytest.raises(UserError, match=words):
        run(*flows({"question": "?", **row}), *server.model(), *overrides)
    assert not server.requests
