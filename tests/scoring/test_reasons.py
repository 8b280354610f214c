"""No winner rests on a guess, a score says why, and a judge's slips lose no vote."""

import json
from pathlib import Path

import pytest

from agentweb.cli.main import main
from agentweb.core.schemas import object_schema
from agentweb.experiment.results.votes import vote_in
from tests.support import export, write_jsonl

VOTE = object_schema(reason={"type": "string"}, correct={"type": "boolean"})


@pytest.fixture
def sweep(serve):
    """`whole` gives each gold, `part` only its surname, and `wrong` neither."""
    write_jsonl("rows.jsonl", [{"id": n, "question": f"Who is clerk {n}?", "answer": "Ida Berg"} for n in range(40)])
    replies = {"whole": "Ida Berg", "part": "Berg", "wrong": "Nobody"}
    return ["task=custom", "task.path=rows.jsonl", *serve(reply=lambda request: replies[request["model"]]).model()]


@pytest.mark.parametrize("search", ["full", "race"])
def test_a_stack_beats_another_only_if_it_does_without_its_loose_matches(run, sweep, search):
    loosely = run(*sweep, "model.name=part,wrong", f"search={search}")
    assert loosely.cells[["correct", "correct_unsure"]].values.tolist() == [[1, 1], [0, 0]]
    assert loosely.summary["verdict"]["best"] == [0, 1] and "only loosely" in loosely.verdict
    assert run(*sweep, "model.name=whole,wrong", f"search={search}").summary["verdict"]["best"] == [0]


def test_the_reasons_of_correct_of_the_judge_and_of_your_scorer_are_shown(run, serve, sweep, capsys):
    Path("mine.py").write_text(
        "from agentweb.plugin import Score\n"
        "class Mine:\n    async def score(self, episode, gold, judge): return {'tone': Score(1, '\\x1b[2Jpolite')}"
    )
    judge = serve(reply=lambda _: json.dumps({"reason": "The surname will do.", "correct": True}))
    scorers = ["~task.scorers.rubric", "task.scorers.mine._target_=mine.py:Mine"]
    results = run(*sweep, "model.name=part", "task.limit=1", *judge.model("judge"), *scorers, "name=s")
    [episode] = results.episodes.itertuples()
    assert (episode.accuracy_reason, episode.correct_reason[:7]) == ("The surname will do.", "unsure:")
    assert main(["show", "s", "--sample", episode.sample_id]) == 0
    shown = capsys.readouterr().out
    assert all(words in shown for words in ("The surname will do.", episode.correct_reason, r"\x1b[2Jpolite"))


@pytest.mark.slow
def test_reasons_reach_mlflow_and_follow_a_new_score(run, sweep):
    import mlflow

    def reasons():
        client = mlflow.MlflowClient(f"sqlite:///{Path('mlflow.db').resolve()}")
        traces = client.search_traces(locations=[client.get_experiment_by_name("agentweb").experiment_id])
        return {one.rationale for trace in traces for one in trace.info.assessments if one.name == "correct"}

    results = run(*sweep, "model.name=part", "task.limit=3", "name=s")
    export("s")
    assert reasons() == set(results.episodes["correct_reason"])
    assert main(["score", "s", "task.match=exact", "tracking=none", "report=false"]) == 0
    export("s")
    assert reasons() == {"it does not give the gold"}


@pytest.mark.parametrize(
    ("reply", "correct"),
    [
        (r'{"reason": "\(\sqrt{2}\) is right.", "correct": true}', True),
        ('{"reason": "It says "Rhine", not "Aare".", "correct": false}', False),
        ('```json\n{"reason": "Fine.", "correct": true,}\n```', True),
        ('{"reason": "Fine.", "correct": "True", "confidence": 0.9}', True),
        ("My vote: {'reason': 'No.', 'correct': False}", False),
        ('{"reason": "It says "correct": true, but it is not.", "correct": false}', None),
        ('{"reason": "Hard to say."}', None),
        ("It is correct.", None),
    ],
)
def test_a_vote_is_read_despite_slips_but_never_guessed(reply, correct):
    assert (vote_in(reply, VOTE, is_cut_off=False) or {}).get("correct") is correct


def test_a_reply_that_was_cut_off_is_not_mended():
    assert vote_in('{"correct": true, "reason": "At first it seems', VOTE, is_cut_off=True) is None
