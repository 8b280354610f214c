import csv
import re
from pathlib import Path

import pytest

import agentweb
from agentweb.analysis.report.blocks import Table
from agentweb.cli.main import main
from tests.support import CHROMIUM, needs_chromium


def page_text(results):
    return re.sub(r"<(script|style).*?</\1>|<[^>]*>", " ", (results.path / "report.html").read_text(), flags=re.S)


@pytest.mark.slow
@pytest.mark.parametrize("case", ["one cell", "one sample", "constant", "unbalanced", "all missing", "no gold"])
def test_odd_sweeps_give_a_sensible_report(run, models, case):
    sweep = {
        "one cell": lambda: models("p50", count=5),
        "one sample": lambda: models("p99,p00", count=1),
        "constant": lambda: [*models("p00,p00x", count=5), "trials=2"],
    }.get(case, lambda: [*models("p90,p50,p10", count=12), "model.temperature=0,1"])()
    if case == "unbalanced":
        models.server.refuse = lambda r: (r["model"] == "p10" or (r["temperature"] and r["seed"] % 2)) and (400, "no")
    if case == "all missing":
        models.server.refuse = lambda _: (401, "no")
    if case == "no gold":
        Path("questions.csv").write_text("question\nWhat is answer 1?")
    results = run(*sweep, "report=true")
    text = page_text(results) + "".join(path.read_text() for path in results.path.glob("tables/*"))
    assert results.verdict.split()[-1] in text and not re.search(r"\b(nan|NaN|None|inf)\b", text)


@pytest.mark.slow
def test_a_report_is_the_same_each_time_and_can_span_sweeps(run, models):
    first = run(*models("p90,p60"), "name=a", "report=true")
    page = (first.path / "report.html").read_bytes()
    assert main(["report", "a", "tracking=none"]) == 0
    assert (first.path / "report.html").read_bytes() == page
    assert {"leaderboard.svg", "leaderboard.pdf"} <= {path.name for path in first.path.glob("figures/*")}
    assert r"model.name=p90 & 0.900" in (first.path / "tables/leaderboard.tex").read_text()
    run(*models("p60,p20"), "name=b")
    assert main(["report", "a", "b"]) == 0
    together = agentweb.Results.load(Path("outputs/reports/a+b"))
    assert "a: model.name=p90" in page_text(together) and "beats all 2 others" in together.verdict


@pytest.mark.slow
@needs_chromium
def test_the_report_works_in_a_browser_and_text_stays_text(run, serve, questions):
    from playwright.sync_api import sync_playwright

    markup = "</script><img src=x onerror=console.error(1)><b>bold</b> $x^$"
    server = serve(reply=lambda request: "42" if request["model"] == "good" else markup)
    Path("mine/model").mkdir(parents=True)
    for option, name in (("-1+2", "bad"), ("good", "good")):
        Path(f"mine/model/{option}.yaml").write_text(f"name: {name}\nbase_url: {server.url}")
    sweep = [*questions(), "model=-1+2,good", f"task.instructions='{markup}','=1+1'", "report=true"]
    results = run(*sweep, config_dir="mine")
    stacks = [row["stack"] for row in csv.DictReader((results.path / "tables/leaderboard.csv").open())]
    assert sum(stack.startswith("'-1+2") for stack in stacks) == 2
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        events = []
        for event in ("console", "pageerror", "request"):
            page.on(event, lambda found: events.append(getattr(found, "url", found)))
        page.goto(address := (results.path / "report.html").resolve().as_uri())
        board = page.locator("table").first
        assert board.locator("td").first.inner_text().startswith("good")
        board.get_by_role("button", name="stack").click()
        board.get_by_role("link").first.click()
        assert page.locator("#left .answer pre").inner_text() == markup
        assert page.locator("#right .answer pre").inner_text() == "42"
        assert page.locator("b").count() == 0 and events == [address]


def test_a_leading_equals_sign_stays_text_in_csv():
    assert Table("t", [{"=name": "=SUM(A1)", "x": -1.5}]).csv().split() == ["'=name,x", "'=SUM(A1),-1.5"]
