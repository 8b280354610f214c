"""Against real MLflow stores. Creating one takes seconds, so all but one test copy the same empty store."""

import asyncio
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

import agentweb
from agentweb.cli.main import main
from tests.support import AGENTWEB, ScriptedServer, call, export, only_cell, wait_for, write_jsonl

pytestmark = pytest.mark.slow
NOTE = "mlflow.note.content"


class Recorded:
    def __init__(self):
        import mlflow

        uri = f"sqlite:///{Path('mlflow.db').resolve()}"
        mlflow.set_tracking_uri(uri)
        self.client = mlflow.MlflowClient(uri)

    @property
    def experiments(self):
        return [experiment.experiment_id for experiment in self.client.search_experiments()]

    def runs(self):
        return self.client.search_runs(self.experiments)

    def parent(self):
        [parent] = [run for run in self.runs() if "mlflow.parentRunId" not in run.data.tags]
        return parent

    def children(self):
        children = [run for run in self.runs() if "mlflow.parentRunId" in run.data.tags]
        by_name = {run.info.run_name: run for run in children}
        assert len(by_name) == len(children), "a stack stands twice"
        return by_name

    def traces(self, run=None):
        return self.client.search_traces(locations=self.experiments, run_id=run and run.info.run_id, max_results=500)

    def trace(self, run, sample):
        [trace] = [trace for trace in self.traces(run) if trace.info.tags["sample_id"] == sample]
        return trace

    def mark(self, run, sample):
        """What a person can add in the UI."""
        import mlflow
        from mlflow.entities import AssessmentSource

        self.client.set_tag(run.info.run_id, NOTE, "my note")
        self.client.set_tag(run.info.run_id, "reviewed", "yes")
        trace_id = self.trace(run, sample).info.trace_id
        self.client.set_trace_tag(trace_id, "look", "here")
        mlflow.log_feedback(trace_id=trace_id, name="fair", value=True, source=AssessmentSource("HUMAN", "me"))

    def assert_marked(self, run, sample):
        assert (run.data.tags[NOTE], run.data.tags["reviewed"]) == ("my note", "yes")
        trace = self.trace(run, sample)
        assert trace.info.tags["look"] == "here" and scores(trace)["fair"] is True


def scores(trace):
    found = {assessment.name: assessment.value for assessment in trace.info.assessments}
    assert len(found) == len(trace.info.assessments), "a score stands twice"
    return found


@pytest.fixture(scope="module")
def empty_store(tmp_path_factory):
    import mlflow

    path = tmp_path_factory.mktemp("store") / "mlflow.db"
    mlflow.MlflowClient(f"sqlite:///{path}").search_experiments()
    return path


@pytest.fixture
def store(empty_store):
    shutil.copy(empty_store, "mlflow.db")
    return Recorded()


class Holding(ScriptedServer):
    """It answers the question numbered 7 only once `release` is set."""

    release = None

    async def chat(self, body):
        while b"answer 7?" in body and not self.release.is_set():
            await asyncio.sleep(0.05)
        return await super().chat(body)


def test_a_sweep_can_be_watched_while_it_runs_and_is_never_left_running(store, questions, capsys):
    with Holding("--text", "42") as server:
        server.release = threading.Event()
        sweep = [*questions(20), *server.model(), "name=live"]
        driver = subprocess.Popen([*AGENTWEB, "run", *sweep], stdout=subprocess.DEVNULL)
        try:
            wait_for(lambda: len(store.traces()) == 19, 300)
            wait_for(lambda: any(run.data.metrics.get("scored") == 19 for run in store.children().values()))
            [run] = store.children().values()
            assert (run.info.status, run.data.metrics["progress"], run.data.metrics["f1"]) == ("RUNNING", 0.95, 1)
            assert main(["status", "live"]) == 0
            assert "running" in (status := capsys.readouterr().out) and "19 of 20" in status
            assert main(["show", "live", "--sample", "q3"]) == 0
            assert "What is answer 3?" in (shown := capsys.readouterr().out) and "answers: 42" in shown
            store.mark(run, "q3")
        finally:
            driver.send_signal(signal.SIGKILL)
            driver.wait()
        wait_for(lambda: {run.info.status for run in store.runs()} == {"KILLED"})
        assert main(["status", "live"]) == 0 and "stopped" in capsys.readouterr().out

        store.client.update_run(run.info.run_id, "RUNNING")  # as after a power cut, which no process sees
        assert main(["report", "live", "tracking=none", "report=false"]) == 1
        export("live")
        assert {run.info.status for run in store.runs()} == {"FAILED"}

        server.release.set()
        agentweb.run(sweep)
    [run] = store.children().values()
    assert (run.info.status, run.data.metrics["scored"], len(store.traces())) == ("FINISHED", 20, 20)
    store.assert_marked(run, "q3")
    page = Path("outputs/sweeps/live/report.html").read_text()
    assert store.trace(run, "q7").info.trace_id[:-16] in page


def test_a_stack_keeps_one_run_as_its_sweep_grows_is_rescored_and_resumes(store, run, serve, questions):
    server = serve("--tool-rounds", 1, "--text", "42")
    sweep = [*server.model(), "framework=plain,tags", "task.tools=datetime", f"task.instructions={'long ' * 4000}"]
    small = run(*sweep, *questions(4), "task.limit=2")
    export(small.path.name)
    sample = small.episodes["sample_id"][0]
    store.mark(store.children()["plain"], sample)
    store.client.set_tag(store.parent().info.run_id, NOTE, f"Mine. {store.parent().data.tags[NOTE]}")

    name = run(*sweep, *questions(4)).path.name
    assert name != small.path.name and export(name) == "3 runs, 4 new traces"
    grown = run(*sweep, *questions(6), "executor.concurrency=2")
    assert export(name) == "3 runs, 4 new traces" and export(name) == "3 runs, 0 new traces"
    parent, plain = store.parent(), store.children()["plain"]
    assert (parent.info.run_name, len(store.runs()), len(store.traces())) == (name, 3, 12)
    assert parent.data.tags[NOTE].replace("\\", "") == f"Mine. {grown.verdict}"
    artifacts = {item.path for item in store.client.list_artifacts(parent.info.run_id)}
    assert {"summary.json", "episodes.parquet", "provenance.json"} <= artifacts
    assert (plain.data.metrics["scored"], plain.data.metrics["f1"], plain.info.status) == (6, 1, "FINISHED")
    assert len(store.client.get_metric_history(plain.info.run_id, "f1")) == 1
    trace = store.trace(plain, "q5")
    kinds = [span.span_type for span in sorted(trace.data.spans, key=lambda span: span.span_id)]
    assert kinds == ["CHAIN", "AGENT", "CHAT_MODEL", "TOOL", "CHAIN", "CHAT_MODEL"]
    assert {"exact_match": 1, "f1": 1}.items() <= scores(trace).items()
    assert sum(trace.info.token_usage["input_tokens"] for trace in store.traces()) == server.stats["prompt_tokens"]

    Path("graded.py").write_text(
        "class One:\n    async def score(self, episode, gold, judge): return {'mine': 1, 'brief': 1}\n"
        "class Two:\n    async def score(self, episode, gold, judge): return {'mine': 2}\n"
    )
    for scorer, expected in (("One", {"mine": 1, "brief": 1}), ("Two", {"mine": 2, "brief": None})):
        words = [f"task.scorers.own._target_=graded.py:{scorer}", "tracking=none", "report=false"]
        assert main(["score", name, *words]) == 0
        export(name)
        assert [{key: scores(trace).get(key) for key in expected} for trace in store.traces()] == [expected] * 12
    plain = store.children()["plain"]
    assert plain.data.metrics["mine"] == 2 and plain.data.metrics["brief"] != 1
    store.assert_marked(plain, sample)

    Path("questions.csv").write_text(Path("questions.csv").read_text().replace("answer 5?", "answer five?"))
    run(*sweep, "task=custom", "task.path=questions.csv")
    assert export(name) == "3 runs, 2 new traces" and len(store.traces()) == 12


def test_a_changed_stack_gets_a_new_run_and_the_old_one_says_so(store, run, serve, questions):
    sweep = [*questions(1), *serve().model(), "name=edited"]
    for words in ("Be brief.", "Be kind."):
        run(*sweep, f"task.instructions={words}")
        export("edited")
        Path("outputs/sweeps/edited/sweep.json").write_text("damaged")
    assert store.parent().info.status == "FINISHED"
    runs = {name.endswith("(earlier)"): run for name, run in store.children().items()}
    assert [runs[earlier].data.params["task.instructions"] for earlier in (True, False)] == ["Be brief.", "Be kind."]


def test_the_runs_that_an_earlier_release_doubled_become_one(store, run, serve, questions):
    """As 0.1.0 left a grown sweep: a run for each size, with no identity and no record of the verdict."""
    sweep = [*serve("--text", "42").model(), "name=old"]
    for count in (2, 3):
        run(*sweep, *questions(count))
        export("old")
        if count == 2:
            [first] = store.children().values()
            store.mark(first, "q1")
            store.client.set_tag(first.info.run_id, "agentweb.sweep", "hidden, so that the next export makes another")
    store.client.set_tag(first.info.run_id, "agentweb.sweep", store.parent().data.tags["agentweb.sweep"])
    for found in store.runs():
        for tag in [tag for tag in found.data.tags if tag.startswith("mlflow.agentweb.") or tag.endswith("identity")]:
            store.client.delete_tag(found.info.run_id, tag)
    assert (len(store.runs()), len(store.traces())) == (3, 5)

    grown = run(*sweep, *questions(4))
    export("old")
    [child] = store.children().values()
    assert (child.data.metrics["scored"], len(store.traces()), len(store.traces(child))) == (4, 4, 4)
    assert store.parent().data.tags[NOTE].replace("\\", "") == grown.verdict
    store.assert_marked(child, "q1")


@pytest.fixture
def varied(store, run, serve):
    """Odd text, tool calls, a failure and a price, in a sweep's journal."""
    texts = ["plain", "Zürich 北京 \U0001f600", 'a "quote" \\ and\na line', "nul \0", "half \ud83d", "go on for ever"]
    write_jsonl("odd.jsonl", [{"id": number, "question": text, "answer": "42"} for number, text in enumerate(texts)])

    def reply(request):
        if "for ever" in request["messages"][1]["content"]:
            return call("nothing", {})
        return call("datetime", {}) if len(request["messages"]) == 2 else f"42 {texts[1:5]}" + "".join(texts[1:5])

    task = ["task=custom", "task.path=odd.jsonl", "task.tools=datetime", "strategy.max_turns=3"]
    return run(*task, *serve(reply=reply).model(), "model.price={input: 3, output: 7}", "name=varied")


def test_traces_are_whole_whatever_their_text(store, varied):
    export("varied")
    traces = store.traces()
    assert sorted(len(trace.data.spans) for trace in traces) == [5, 6, 6, 6, 6, 6]
    assert {trace.info.state for trace in traces} == {"OK", "ERROR"}
    assert sum(trace.info.cost["total_cost"] for trace in traces) == pytest.approx(only_cell(varied)["cost_usd"])
    assert len(store.client.search_traces(locations=store.experiments, filter_string="span.type = 'TOOL'")) >= 5


def test_a_store_of_an_earlier_mlflow_is_brought_up_to_date_and_kept(empty_store, run, serve, questions):
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config

    shutil.copy(empty_store, "mlflow.db")
    command.downgrade(_get_alembic_config("sqlite:///mlflow.db"), "-2")
    with closing(sqlite3.connect("mlflow.db")) as database, database:
        database.execute("INSERT INTO experiment_tags VALUES ('mine', 'kept', 0)")
    before = Path("mlflow.db").read_bytes()
    run(*questions(), *serve().model(), "name=later")
    assert export("later") == "2 runs, 3 new traces"
    assert Recorded().client.get_experiment("0").tags == {"mine": "kept"}
    assert [path.read_bytes() for path in Path().glob("mlflow.db.before-*")] == [before]


@pytest.mark.parametrize("theirs", ["a run", "a model", "no MLflow's"])
def test_an_earlier_store_with_the_users_own_work_is_left_untouched(theirs, store, run, serve, questions):
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config

    if theirs == "a run":
        store.client.create_run("0")
    else:
        store.client.create_registered_model("mine")
    command.downgrade(_get_alembic_config("sqlite:///mlflow.db"), "-2")
    if theirs == "no MLflow's":
        Path("mlflow.db").unlink()
        with closing(sqlite3.connect("mlflow.db")) as database:
            database.execute("CREATE TABLE notes (text)")
    before = Path("mlflow.db").read_bytes()
    run(*questions(), *serve().model(), "name=later")
    with pytest.raises(agentweb.UserError, match=r"MLFLOW_TRACKING_URI.*tracking=none.*mlflow db upgrade"):
        export("later")
    assert Path("mlflow.db").read_bytes() == before


def test_an_earlier_store_with_only_agentwebs_runs_is_migrated(store, run, serve, questions):
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config

    sweep = [*serve("--tool-rounds", 1).model(), "task.tools=datetime", "name=own"]
    run(*questions(2), *sweep)
    export("own")
    command.downgrade(_get_alembic_config("sqlite:///mlflow.db"), "-2")
    run(*questions(3), *sweep, "tracking=mlflow")  # in a process of its own: this one has the earlier file open
    with closing(sqlite3.connect("mlflow.db")) as database:
        counts = [database.execute(f"select count(*) from {table}").fetchone()[0] for table in ("runs", "trace_info")]
    assert counts == [2, 3]


@pytest.mark.parametrize("name", [[], ["name=same"]])
def test_a_quick_run_leaves_a_larger_sweeps_run_and_traces_alone(name, store, run, serve, questions):
    sweep = [*questions(6), *serve().model(), *name]
    export(run(*sweep).path.name)
    [large] = store.children().values()
    export(run(*sweep, "task.limit=3").path.name)
    assert store.client.get_run(large.info.run_id).data.metrics["scored"] == len(store.traces(large)) == 6

    export(run(*sweep).path.name)
    assert len(store.traces(large)) == 6
    assert len(store.runs()) == (2 if name else 4)  # with no name, the quick run is a sweep of its own


EIGHT_EXPORTERS = """
import multiprocessing, pathlib
from agentweb.experiment.mlflow_export.exporter import Exporter
from agentweb.experiment.tracking import MLflow
from queue import SimpleQueue

def export(folder):
    return Exporter(MLflow(), folder.resolve(), SimpleQueue()).finish()

with multiprocessing.get_context("fork").Pool(8) as pool:
    pool.map(export, pathlib.Path("outputs/sweeps").iterdir(), chunksize=1)
"""


@pytest.mark.soak
def test_eight_runs_on_an_empty_store_are_each_recorded_once(run, serve, questions):
    """The exporters are forks of one process, so that MLflow is imported once and all reach the store together."""
    sweep = [*questions(1), *serve().model()]
    for number in range(8):
        run(*sweep, f"seed={number}", f"name=s{number}")
    subprocess.run([sys.executable, "-c", EIGHT_EXPORTERS], check=True)
    store = Recorded()
    assert (len(store.runs()), len(store.traces())) == (16, 8)


@pytest.mark.parametrize("state", [pytest.param("dead", marks=pytest.mark.soak), "silent"])
def test_a_failing_server_loses_nothing_and_is_not_waited_for(state, run, serve, questions, monkeypatch, caplog):
    with socket.socket() as tracker:
        tracker.bind(("127.0.0.1", 0))
        if state == "silent":
            tracker.listen()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{tracker.getsockname()[1]}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "3600")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        results = run(*questions(), *serve().model(), "tracking=mlflow", "tracking.wait_s=1")
    assert results.complete and "MLflow was not updated" in caplog.text
    assert "hunter2" not in caplog.text + (results.path / "mlflow.log").read_text()
