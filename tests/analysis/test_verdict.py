import csv
import re
from pathlib import Path

import pytest

import agentweb
from agentweb.analysis.report.blocks import Table
from agentweb.cli.main import main
from agentweb.experiment.executors.local import Local
from tests.support import CHROMIUM, needs_chromium


@pytest.fixture
def models(serve, questions):
    """Overrides for a sweep in which a model such as `p70` is right on 70% of the questions."""

    def reply(request):
        number = int(re.search(r"answer (\d+)", request["messages"][1]["content"])[1])
        return "42" if number * 37 % 100 < int(request["model"][1:3]) else "no" + " and so on" * len(request["model"])

    server = serve(reply=reply)

    def sweep(names, count=100):
        return [*questions(count), *server.model(), f"model.name={names}"]

    sweep.server = server
    return sweep


def test_the_verdict_names_the_best_and_the_cheapest_of_those(run, models):
    results = run(*models("p90_wordy,p89,p40"))
    [group] = results.summary["verdict"]["groups"]
    assert (results.summary["verdict"]["best"], group["leader"], group["cheapest"]) == ([0, 1], 0, 1)
    assert "cannot name one best" in results.verdict and "cheapest is model.name=p89" in results.verdict
    assert "prices are not known" in results.verdict


def test_a_clear_winner_and_the_axis_that_matters(run, models):
    assert run(*models("p90,p40")).verdict.startswith("The best stack is model.name=p90, with f1 0.900")
    assert "choice of model.name matters most: 100%" in run(*models("p90,p40"), "model.temperature=0,1").verdict


def test_too_few_samples_are_said_to_be_so(run, models):
    results = run(*models("p99,p00", count=4))
    assert "4 samples are too few" in results.verdict and len(results.summary["verdict"]["best"]) == 2
    assert results.summary["verdict"]["groups"][0]["samples_needed"] >= 30


def test_the_samples_needed_allow_for_a_close_rival_whose_gap_has_not_varied(run, serve, questions):
    def reply(request):
        uneven = "42" if "answer 0" in request["messages"][1]["content"] else "no"
        return {"right": "42", "close": "42 euros", "uneven": uneven}[request["model"]]

    results = run(*questions(4), *serve(reply=reply).model(), "model.name=right,close,uneven")
    assert "would show a difference of 0.333" in results.verdict


@pytest.mark.parametrize(("count", "status"), [(20, 3), (200, 0)])
def test_equal_scores_pass_a_strict_gate_only_on_enough_samples(run, models, count, status):
    run(*models("p90,p90_again", count), "name=s")
    assert main(["compare", "s:0", "s:1", "--margin", "0.02", "--strict"]) == status


def test_tasks_get_a_verdict_each(run, models):
    sweep = models("p90,p40")
    Path("more.csv").write_text("question,answer\nWhat is answer 0?,42\nAnd answer 1?,42")
    groups = run(*sweep, "task.path=questions.csv,more.csv").summary["verdict"]["groups"]
    assert [group["samples"] for group in groups] == [100, 2]


@pytest.mark.slow
def test_a_race_drops_the_beaten_agrees_with_the_full_sweep_and_resumes(run, models, monkeypatch):
    sweep = models("p90,p88,p50,p10", count=200)
    raced = run(*sweep, "search=race")
    cells, spent = raced.summary["cells"], len(models.server.requests)
    assert [cell.get("stopped") for cell in cells] == [None, None, "beaten", "beaten"]
    assert raced.complete and spent == sum(cell["planned"] for cell in cells) < 550
    with monkeypatch.context() as patch:
        patch.setattr(Local, "start", None)  # with nothing left to do, no worker starts
        assert run(*sweep, "search=race").summary == raced.summary
    assert run(*sweep).summary["verdict"]["best"] == raced.summary["verdict"]["best"] == [0, 1]
    assert len(models.server.requests) == 800


@pytest.mark.slow
@pytest.mark.parametrize("searcher", ["random", "optuna"])
def test_tune_finds_the_best_stops_the_worst_early_and_resumes(run, models, searcher):
    space = "search.space={model:{name:[p90,p50,p10],temperature:{uniform:[0,1]}},framework:[plain,langchain]}"
    sweep = [*models("p00", count=30), "search=tune", space, "search.candidates=8", f"search.searcher={searcher}"]
    results = run(*sweep)
    cells, spent = results.summary["cells"], len(models.server.requests)
    assert len(cells) == 8 and results.complete and spent < 8 * 30
    assert cells[results.summary["verdict"]["groups"][0]["leader"]]["settings"]["model.name"] == "p90"
    assert {request["temperature"] for request in models.server.requests} == {
        c["settings"]["model.temperature"] for c in cells
    }
    assert (run(*sweep).summary, len(models.server.requests)) == (results.summary, spent)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("{model:{temperature:{uniform:[0,9]}}}", "temperature=9"),
        ("{model:{top_p:{uniform:[1]}}}", "takes .low, high."),
    ],
)
def test_a_bad_search_space_fails_before_any_request(run, models, space, message):
    with pytest.raises(agentweb.UserError, match=message):
        run(*models("p00"), "search=tune", f"search.space={space}")
    assert not models.server.requests


@pytest.mark.slow
def test_compare_is_a_regression_gate(run, models, capsys):
    run(*models("p90,p89,p60"), "name=s")
    for name, model in (("old", "p90"), ("new", "p60")):
        run(*models(model), f"name={name}", "model.temperature=0,1")
    statuses = {
        ("s:0", "s:model.name=p60"): 1,
        ("s:2", "s:0"): 0,
        ("s:0", "s:1"): 0,
        ("s:0", "s:1", "--strict"): 3,
        ("s:0", "s:1", "--strict", "--margin", "0.03"): 3,
        ("s:0", "s:1", "--strict", "--margin", "0.07"): 0,
        ("s:0", "s:2", "--margin", "0.4"): 0,
        ("s:0", "s:2", "--metric", "output_tokens"): 1,
        ("old", "new"): 1,
        ("new", "old"): 0,
        ("s:0", "s:nonsense"): 2,
        ("s:0", "s:1", "--metric", "f2"): 2,
    }
    assert {words: main(["compare", *words]) for words in statuses} == statuses
    assert "WORSE. f1 -0.300" in capsys.readouterr().out
    models.server.refuse = lambda _: (401, "no")
    run(*models("p91"), "name=down")
    assert main(["compare", "s:0", "down"]) == 3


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
