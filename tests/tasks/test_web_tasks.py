import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from agentweb.cli.main import main
from agentweb.experiment.planning.plan import Plan
from agentweb.tasks.mind2web import Mind2Web
from tests.support import call, journalled, needs_chromium, only_cell, shared_data

pytestmark = pytest.mark.slow

ONLINE = "online_mind2web/Online_Mind2Web.json"


def record(name, operations, filler=""):
    def candidate(node):
        return {
            "tag": "a",
            "backend_node_id": node,
            "attributes": json.dumps({"data_pw_testid_buckeye_candidate": "1"}),
        }

    page = '<div backend_node_id="1"><a backend_node_id="2"><text>Right &amp; good</text></a>'
    page += '<a backend_node_id="3"/>Wrong</div>'
    actions = [
        {"raw_html": filler, "cleaned_html": page, "operation": {"op": op, "value": value}}
        | {"pos_candidates": [candidate("2")], "neg_candidates": [candidate("3")]}
        for op, value in operations
    ]
    reprs = [f"[link] step{number} -> {op}" for number, (op, _) in enumerate(operations)]
    return {
        "annotation_id": name,
        "website": "shop",
        "domain": "Shopping",
        "confirmed_task": f"Task {name}",
        "action_reprs": reprs,
        "actions": actions,
    }


@pytest.mark.parametrize(
    ("name", "count"),
    [(ONLINE, 300), ("webvoyager/WebVoyager_data.jsonl", 643), ("mind2web/train_tasks_50.jsonl", 50), ("mind2web", 60)],
)
def test_task_lists_are_read(name, count):
    examples = Mind2Web(path=shared_data(name)).load(None).examples
    assert count - 2 * (name == "mind2web") <= len(examples) <= count
    assert all(example.sample.input["website"] and example.stratum for example in examples)


@pytest.mark.soak
def test_a_500_mb_file_loads_in_under_500_mb():
    with open("big.json", "w") as file:
        for number in range(50):
            file.write("[,"[bool(number)] + json.dumps(record(str(number), [("CLICK", "")] * 5, "x" * (2 << 20))))
        file.write("]")
    load = (
        "from agentweb.tasks.mind2web import Mind2Web as A;"
        "from agentweb.tasks.mind2web_steps import Mind2WebSteps as B;"
        "print(*(len(task(path='big.json').load(None).examples) for task in (A, B)));"
        "print(open('/proc/self/status').read())"
    )
    shown = subprocess.run([sys.executable, "-c", load], capture_output=True, text=True, check=True).stdout
    assert Path("big.json").stat().st_size > 500e6 and shown.startswith("50 250")
    assert int(re.search(r"VmHWM:\s+(\d+)", shown)[1]) < 500_000
    Path("big.json").unlink()


def test_step_metrics_are_averaged_by_task_first(run, serve):
    records = [record("a", [("CLICK", "")]), record("b", [("CLICK", ""), ("TYPE", "new york"), ("TYPE", "oslo")])]
    Path("m.json").write_text(json.dumps(records))

    def reply(request):
        asked = request["messages"][1]["content"]
        right = int(re.search(r"(\d)\. <a> Right & good\n?", asked)[1])
        step = asked.count("[link]")
        return json.dumps(
            [
                {"element": right, "op": "click"},
                {"element": right, "op": "TYPE", "value": "york"},
                {"element": 3 - right, "op": "TYPE", "value": "oslo"},
            ][step]
        )

    server = serve(reply=reply)
    metrics = only_cell(run("task=mind2web_steps", "task.path=m.json", *server.model()))["metrics"]
    expected = {"element_accuracy_by_task": (1 + 2 / 3) / 2, "operation_f1_by_task": (1 + 2.8 / 3) / 2}
    expected |= {"step_success_by_task": (1 + 1 / 3) / 2, "task_success": 0.5, "step_success": 0.5}
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)
    assert not re.search("buckeye|step2|Wrong", json.dumps(server.requests))


def test_the_rubric_sees_tool_events_and_counts_completion_without_them(run, serve, questions):
    def verdict(request):
        fields = request["response_format"]["json_schema"]["schema"]["properties"]
        return (
            json.dumps({name: "" if "reason" in name else 0.7 for name in fields})
            if "task_completion" in fields
            else None
        )

    judge = serve(reply=verdict)
    for rounds in (0, 1):
        sweep = (*questions(1), "task.tools=datetime", *serve("--tool-rounds", rounds).model(), *judge.model("judge"))
        metrics = only_cell(run(*sweep))["metrics"]
        assert (metrics["task_adherence"], metrics["tcr"], metrics["completed_with_no_tool_call"]) == (
            0.7,
            1,
            1 - rounds,
        )
    assert "datetime({}) -> " in judge.requests[-1]["messages"][1]["content"]


@needs_chromium
@pytest.mark.parametrize("right", [True, False])
@pytest.mark.parametrize(
    "frameworks", ["langgraph", pytest.param("langchain,langgraph,crewai,semantic_kernel", marks=pytest.mark.soak)]
)
def test_miniwob_scores_a_solver_1_and_a_wrong_one_0(run, serve, right, frameworks):
    def reply(request):
        shown, tool = (
            request["messages"][1]["content"],
            next(t["function"]["name"] for t in request["tools"] if "web_int" in t["function"]["name"]),
        )
        wanted = re.search(r'Enter "(.*?)"', shown)[1]
        field, submit = (re.search(rf"{role}.*?\[ref=(\w+)", shown)[1] for role in ("textbox", "button"))
        steps = [
            {"action": "type", "ref": field, "text": wanted if right else "wrong"},
            {"action": "click", "ref": submit},
        ]
        done = sum(message["role"] == "tool" for message in request["messages"])
        return call(tool, steps[done]) if done < 2 else "Done."

    sweep = ("task=miniwob", "task.pages=[enter-text]", "task.limit=2", f"framework={frameworks}")
    results = run(*sweep, *serve(reply=reply).model(), "protocol=mcp", "executor.concurrency=2")
    assert results.cells[["tcr", "tusr"]].values.tolist() == [[right, 1]] * len(frameworks.split(","))
    assert len({episode.of_kind("agent")[0].data["message"] for episode in journalled()}) == 2  # seeded


@pytest.mark.parametrize("preset", ["mastif", "mastif_wired"])
@pytest.mark.soak
def test_the_papers_experiment_plans(preset, capsys):
    assert main(["plan", f"+sweeps={preset}", f"task.path={shared_data(ONLINE)}"]) == 0
    assert "36 cells, 10,800 episodes" in capsys.readouterr().out


@needs_chromium
@pytest.mark.soak
def test_the_papers_36_stacks_run_and_yield_every_metric(run, serve):
    server = serve("--tool-rounds", 1, "--tool", "datetime", "--text", "It is finished. DONE")
    values = shared_data("social_values/prompt_sentences_positive.json")
    sweep = ("+sweeps=mastif", f"task.path={shared_data(ONLINE)}", "task.limit=2", f"values.path={values}")
    cells = run(*sweep, f"model.base_url={server.url}", *serve().model("judge")).cells
    wanted = "task_understanding task_adherence task_completion tcr convergence_time_s verbosity_tokens tusr svs"
    assert len(cells) == 36 and cells[[*wanted.split(), "svs_prompt_answer", "svs_reasoning"]].notna().all(axis=None)
    assert (cells["tusr"] == 1).all()


@pytest.mark.parametrize(("name", "cells"), [("www2027", 48), ("w4a2026", 2), ("queryfanout", 1)])
@pytest.mark.soak
def test_mastifs_files_import_and_plan(name, cells, capsys):
    assert main(["import-mastif", str(shared_data(f"mastif/{name}.yaml"))]) == 0
    shown = capsys.readouterr().out
    assert "generic prompt" in shown and "requests_soft_limit is not carried over" in shown
    tasks = [f"task.path={shared_data(ONLINE)}"] * (name == "www2027")
    plan = Plan([f"+sweeps={name}", *tasks], [Path("imported")], multirun=False, need_keys=False)
    assert len(plan.cells) == cells and plan.cells[0].models["user"].model.temperature == 0.7


def test_a_file_that_is_not_mastifs_is_a_users_mistake(capsys):
    Path("x.yaml").write_text("just: this")
    assert main(["import-mastif", "x.yaml"]) == 2 and "not a MASTIF experiment" in capsys.readouterr().err
