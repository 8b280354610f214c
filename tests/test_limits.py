"""Input past a limit is refused, and no text acts on a terminal. `benchmarks/growth.py` times the same inputs."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from agentweb.cli.main import main
from agentweb.environments.json_query import json_parser
from benchmarks import growth
from tests.support import journalled, write_jsonl


@pytest.mark.parametrize("name", growth.PAST_A_LIMIT)
def test_input_past_a_limit_is_refused(name, capsys):
    growth.table(1, "q.csv")
    words = sorted(growth.PAST_A_LIMIT[name]().split(), key=lambda word: "=" in word)
    assert main(["plan", *words, "task=custom"]) == 2
    message = capsys.readouterr().err
    assert ("limit" in message or "10000" in message) and len(message) < 300


def test_a_cell_that_has_only_a_colour_changes_nothing():
    assert growth.coloured(30)().examples == growth.table(30, "q.xlsx")().examples


async def test_a_query_whose_result_is_too_large_is_refused():
    text = "x" * 1_000_000
    with pytest.raises(ValueError, match="too large"):
        await json_parser(f'["{text}"]', " | ".join(["[@,@][]"] * 4))


@pytest.mark.soak
async def test_a_query_that_doubles_forty_times_is_stopped():
    with pytest.raises(ValueError, match=r"too large|did not end"):
        await json_parser("[1]", " | ".join(["[@,@][]"] * 40))


def test_a_program_that_never_stops_writing_is_stopped_and_scored(run, serve, questions):
    run(*questions(1), *serve().model(), "framework=own/command", "framework.command=yes")
    [episode] = journalled()
    assert not episode.missing and "over 8 MB" in episode.error


def test_no_control_character_reaches_the_terminal_or_a_figure(serve, capsys):
    sly = "\x1b]0;title\x07\x9b2J"
    rows = [{"id": f"{sly}{n}", "question": f"{sly}{n}", "answer": sly, "level": sly} for n in range(3)]
    write_jsonl("rows.jsonl", [*rows, {"id": sly, "question": "No answer?"}])
    server = serve(reply=lambda _: sly, refuse=lambda request: "2J1" in str(request) and (400, sly))
    sweep = ["task=custom", "task.path=rows.jsonl", "task.group_by=level", *server.model(), f"model.name=a,'b{sly}'"]
    plumbing = ["executor=local", "tracking=none", "name=s", "executor.episode_retries=0"]
    statuses = [main(words) for words in (["plan", *sweep], ["run", *sweep, *plumbing], ["compare", "s:0", "s:1"])]
    assert [*statuses, main(["show", "s"]), main(["status", "s"])] == [0, 1, 3, 0, 0]
    assert main(["run", "task=custom", f"task.path='{sly}.csv'"]) == 2
    printed = "".join(capsys.readouterr())
    assert r"\x1b]0;title" in printed and not set(printed) & set("\x1b\x07\x9b")
    assert [ElementTree.parse(path) for path in Path("outputs/sweeps/s/figures").glob("*.svg")]
