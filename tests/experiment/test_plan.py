from collections import Counter
from pathlib import Path

import pytest

import agentweb
from agentweb.cli.main import main
from agentweb.core.samples import Example, Sample
from agentweb.experiment.config.compose import Composer
from agentweb.experiment.config.overrides import default_name
from agentweb.experiment.planning.plan import Plan, in_sampling_order
from tests.support import only_cell, options


def plan(*overrides):
    return Plan(overrides, [], multirun=True, need_keys=False)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["framwork=plain"], "framwork is not a setting. Did you mean framework?"),
        (["framework=plain,crewia"], "no framework called 'crewia'. Did you mean crewai?"),
        (["model.temprature=1"], "model.temprature is not a setting. Did you mean temperature?"),
        (["+strategy.dept=1"], "strategy.dept is not a setting. Did you mean depth?"),
        (["corpus.encoder.nam=x"], "corpus.encoder.nam is not a setting. Did you mean name?"),
        (["strategy.max_turns=1,2,many"], "strategy.max_turns='many'"),
        (["task.limit=0"], "task.limit=0"),
        (["trials=1,2"], "trials belongs to the whole sweep"),
        (["serve=cloud"], "serve='cloud'"),
        (["name=../up"], "name='../up'"),
        (["+sweeps=demon"], "Did you mean demo?"),
        (["judge=openia"], "Did you mean openai?"),
        (["judge=openai"], "OPENAI_API_KEY is not set"),
        (["task.tools=[datetme]"], "Did you mean datetime?"),
        (["task.tools=[nowhere.py:f]"], "cannot import nowhere.py"),
        (["task.path=absent.csv"], "absent.csv: no such file"),
        (["task.path=null"], "task.path"),
        (["strategy=classic_ir"], "strategy=classic_ir cannot do task=custom"),
        (["output_dir=questions.csv/out"], "Set output_dir"),
        (["model.base_url=localhost:8000"], "model.base_url: must be an address"),
        (["model.base_url=null"], "needs a server"),
        (["model=openai", "model.thinking=true"], "not known to think"),
        (["budget.usd=1"], "budget.usd needs the price"),
        (["task.scorers.mine._target_=os.getcwd"], "is not a class"),
        (["task.scorers.mine._target_=json.JSONDecoder"], "has no score method"),
        (["model.limits.requests_per_second=1"], "Did you mean requests_per_minute?"),
        (["executor.address=ray://head:10001"], "use ray job submit"),
        (["executor.address=slurm"], "Submit it with sbatch"),
        (["executor.files=[absent.txt]"], "absent.txt does not exist"),
        (["model.vllm.gpus=1.5"], "a fraction of one GPU, or a whole number"),
        (["oops"], "Write KEY=VALUE"),
    ],
)
def test_a_mistake_is_named_before_any_request(serve, questions, capsys, overrides, message):
    server = serve()
    assert main(["run", *questions(), *server.model(), *overrides]) == 2
    assert message in capsys.readouterr().err
    assert not server.requests


def test_the_thinking_fields_that_are_sent_tell_cells_apart(run, serve, questions):
    cells = run(*questions(1), *serve().model(), "model.thinking=true,null", "model.thinking_on.effort=low,high").cells
    assert len(cells) == 3


def test_no_key_and_no_address_says_how_to_get_going(capsys):
    assert main(["run", "-m", "model=qwen,mistral", "framework=glob(*)"]) == 2
    advice = capsys.readouterr().err
    assert all(way in advice for way in ("HF_TOKEN", "model.base_url", "model=smol"))


def test_the_plan_needs_no_key_and_writes_nothing(web, capsys):
    assert main(["plan", "-m", *web, "model=openai,qwen", "strategy=classical,classic_ir", "task=web_search"]) == 0
    shown = capsys.readouterr().out
    assert "3 cells, 9 episodes" in shown and "same as" in shown and "unknown cost for Qwen" in shown
    assert not Path("outputs").exists()


def test_all_is_the_glob(questions):
    ids = [[cell.entry for cell in plan(*questions(), f"framework={value}").cells] for value in ("all", "glob(*)")]
    assert ids[0] == ids[1] and len(set(ids[0])) == len(options("framework"))


def test_unused_axes_and_foreign_keys_make_no_new_cells(web):
    made = plan(*web, "framework=plain,crewai", "strategy=classic_ir,tool_e", "strategy.fan_out=1,2")
    assert Counter(cell.labels["strategy"] for cell in made.cells) == {"classic_ir": 1, "tool_e": 4}
    assert made.cells[0].labels["framework"] == made.cells[0].labels["model"] == "none"


def test_unsupported_cells_are_listed_skips_in_a_sweep(questions):
    made = plan(*questions(), "strategy=classical,tool_p")
    assert (len(made.cells), made.skipped) == (1, [("tool_p", "unsupported: the task has no corpus of sites")])


@pytest.mark.parametrize(
    ("change", "same"),
    [
        (["task.limit=1", "trials=3", "executor.concurrency=1", "judge=smol", "model.timeout_s=5"], True),
        (["model.temperature=0", "strategy.depth=3", "model.price={input:1,output:1}"], True),
        (["model.thinking_on.effort=high"], True),
        (["task.web.chromium=/opt/chrome", "model.limits.concurrency=1", "model.vllm.gpus=2"], True),
        (["task.web.submit_forms=true"], False),
        (["model.temperature=0.5"], False),
        (["model.base_url=http://127.0.0.1:2/v1"], False),
        (["model.base_url=null"], False),
        (["task.instructions=Be brief"], False),
        (["task.tools=datetime"], False),
        (["seed=1"], False),
    ],
)
def test_identity_holds_what_affects_behaviour_and_nothing_else(questions, change, same):
    base = [*questions(), "model=qwen", "model.base_url=http://127.0.0.1:1/v1"]
    assert (plan(*base).cells[0].identity == plan(*base, *change).cells[0].identity) is same


def test_a_deployment_label_survives_a_new_address(questions):
    cells = plan(*questions(), "model.deployment=lab", "model.base_url=http://127.0.0.1:1,http://127.0.0.1:2").cells
    assert len(cells) == 1


def test_the_default_name_ignores_order_and_speed():
    assert default_name(["model=a", "seed=1"]) == default_name(["seed=1", "executor.concurrency=2", "model=a"])
    assert default_name(["model=a", "seed=1"]) != default_name(["model=a", "seed=2"])


def test_samples_come_stratified_whatever_the_order_of_the_file():
    examples = [Example(Sample(str(n), {}), {}, "rare" if n < 20 else "common") for n in range(100)]
    order = in_sampling_order(examples, seed=0)
    assert sum(example.stratum == "rare" for example in order[:10]) == 2
    assert order == in_sampling_order(examples[::-1], seed=0) != in_sampling_order(examples, seed=1)


def test_a_path_needs_no_quoting(run, serve):
    Path("Fragen für's (neu).csv").write_text("question\nWhy?")
    assert only_cell(run("task=custom", "task.path=Fragen für's (neu).csv", *serve().model()))["scored"] == 1


def test_a_folder_may_be_named_by_a_number(run, serve, questions):
    assert run(*questions(1), *serve().model(), "output_dir=2026", "name=7").path == Path("2026/sweeps/7")


def test_what_one_preset_or_run_sets_reaches_no_other():
    Path("conf/sweeps").mkdir(parents=True)
    swept = {"first": "{trials: '2,3', budget.tokens: 5}", "second": "{model.temperature: 1}"}
    for name, params in swept.items():
        Path(f"conf/sweeps/{name}.yaml").write_text(f"# @package _global_\nhydra: {{sweeper: {{params: {params}}}}}")

    def settings(*overrides):
        cells = Composer([Path("conf")]).cells(overrides)
        return [(cell.config["trials"], cell.config["budget"]["tokens"]) for cell in cells]

    assert settings("+sweeps=first,second") == [(2, 5), (3, 5), (1, None)]
    assert settings("trials=4", "budget.tokens=7") == [(4, 7)] and settings() == [(1, None)]


def test_users_bring_their_own_options_and_presets(serve, questions):
    server = serve()
    files = {
        "mine/own_loop.py": "class Loop:\n    def __init__(self, reply): self.reply = reply\n"
        "    async def run(self, agent, message, llm): return self.reply\n",
        "mine/framework/own.yaml": "_target_: own_loop.Loop\nreply: '42'",
        "mine/model/lab.yaml": f"name: lab\nbase_url: {server.url}",
        "mine/sweeps/study.yaml": "# @package _global_\ndefaults:\n  - override /executor: local\n"
        "  - override /model: lab\n  - override /tracking: none\n"
        "name: study\nhydra: {sweeper: {params: {framework: 'own,plain'}}}",
    }
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    overrides = ["+sweeps=study", *questions()]
    assert type(Plan(overrides, [Path("mine")], multirun=True, need_keys=True).executor).__name__ == "Local"
    agentweb.run(overrides, config_dir="mine")
    cells = agentweb.load("study").cells
    assert cells[["framework", "exact_match", "model_calls"]].values.tolist() == [["own", 1, 0], ["plain", 0, 1]]


def test_broken_yaml_is_a_users_mistake(capsys):
    Path("mine/model").mkdir(parents=True)
    Path("mine/model/bad.yaml").write_text("name: [unclosed")
    assert main(["plan", "model=bad", "--config-dir", "mine"]) == 2
    assert "bad.yaml" in capsys.readouterr().err
