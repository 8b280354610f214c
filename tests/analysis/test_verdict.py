from pathlib import Path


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


def test_tasks_get_a_verdict_each(run, models):
    sweep = models("p90,p40")
    Path("more.csv").write_text("question,answer\nWhat is answer 0?,42\nAnd answer 1?,42")
    groups = run(*sweep, "task.path=questions.csv,more.csv").summary["verdict"]["groups"]
    assert [group["samples"] for group in groups] == [100, 2]
