"""A gate passes only on evidence, and no command destroys what the user has."""

import json
import shutil
from pathlib import Path

import pytest

import agentweb
from agentweb.cli.main import main

QUIET = ["tracking=none", "report=false"]


@pytest.fixture
def gated(run, serve, questions):
    """The overrides of a sweep called ci, which has run and has a baseline."""
    sweep = [*questions(4), *serve().model(), "name=ci"]
    run(*sweep)
    assert main(["baseline", "ci"]) == main(["compare", "baseline.json", "ci"]) == 0
    return sweep


def test_a_gate_is_undecided_when_samples_of_the_baseline_did_not_run(gated, run):
    run(*gated, "task.limit=3")
    assert main(["compare", "baseline.json", "ci"]) == 3


@pytest.mark.parametrize("mistake", ["task.path=gone.csv", "modle=x", "framework=nonsense", "task.tools=gone.py:f"])
def test_a_gate_is_undecided_after_a_run_that_was_refused(mistake, gated, run, capsys):
    assert main(["run", *gated, *QUIET, mistake]) == 2
    assert main(["compare", "baseline.json", "ci"]) == 3 and "last run was refused" in capsys.readouterr().out
    assert main(["baseline", "ci"]) == 2
    run(*gated)
    assert main(["compare", "baseline.json", "ci"]) == 0


def test_a_baseline_is_not_replaced_by_one_with_holes(gated, run):
    good = Path("baseline.json").read_bytes()
    run(*gated, "model.base_url=http://127.0.0.1:9/v1", "model.retries=0")
    assert main(["baseline", "ci"]) == 1 and Path("baseline.json").read_bytes() == good


@pytest.mark.parametrize(
    ("words", "file"),
    [
        (["baseline", "ci", "--to"], "questions.csv"),
        (["compare", "baseline.json", "ci", "--junit"], "questions.csv"),
        (["compare", "baseline.json", "ci", "--markdown"], "baseline.json"),
        (["label", "ci", "--to"], "questions.csv"),
    ],
)
def test_no_command_writes_over_a_file_that_it_did_not_make(words, file, gated):
    before = Path(file).read_bytes()
    assert main([*words, file]) == 2 and Path(file).read_bytes() == before


def test_a_gates_own_reports_are_replaced(gated):
    for _ in range(2):
        assert main(["compare", "baseline.json", "ci", "--junit", "gate.xml", "--markdown", "gate.md"]) == 0


@pytest.mark.parametrize("command", ["report", "score"])
@pytest.mark.parametrize("place", ["mail/ci", "mail/sweeps/ci"])
def test_a_sweep_that_was_copied_without_its_journals_keeps_its_results(command, place, gated, capsys):
    shutil.copytree("outputs/sweeps/ci", place)
    files = {path: path.read_bytes() for path in Path("mail").rglob("*") if path.is_file()}
    assert main([command, place, *QUIET]) == 2 and "left as they are" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path("mail").rglob("*") if path.is_file()} == files
    assert main(["compare", "baseline.json", place]) == 0


@pytest.mark.parametrize("lost", ["episodes.jsonl", "verdicts.jsonl"])
def test_results_are_not_rebuilt_from_journals_that_have_lost_lines(lost, gated, run, serve):
    run(*gated, *serve().model("judge"))
    [journal] = Path("outputs/cells").glob(f"*/{lost}")
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:2]))
    assert main(["report", "ci", *QUIET]) == 2 and agentweb.load("ci").complete


@pytest.mark.slow
def test_a_report_of_two_sweeps_has_a_row_for_each_ones_run_of_a_stack(gated, run):
    run(*gated, "output_dir=colleague")
    assert main(["report", "ci", "colleague/sweeps/ci"]) == 0
    cells = json.loads(Path("outputs/reports/ci+ci/summary.json").read_text())["cells"]
    assert [cell["name"].partition(":")[0] for cell in cells] == ["outputs/sweeps/ci", "colleague/sweeps/ci"]
