import pytest

from agentweb.cli.main import main


@pytest.mark.parametrize(("count", "status"), [(20, 3), (200, 0)])
def test_equal_scores_pass_a_strict_gate_only_on_enough_samples(run, models, count, status):
    run(*models("p90,p90_again", count), "name=s")
    assert main(["compare", "s:0", "s:1", "--margin", "0.02", "--strict"]) == status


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
