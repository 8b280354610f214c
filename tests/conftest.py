import contextlib
import gc
import logging
import os
import re
import sys

import pytest
from hypothesis import settings

import agentweb
from tests.support import PAGES, QUERIES, ScriptedServer, write_jsonl

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # torch's threads spin while they wait for a core that another has
    # A worker has imported every framework, and at the default rate would spend a twentieth of its time walking them.
    gc.set_threshold(50_000)


def pytest_collection_modifyitems(items):
    for item in items:
        if {"web", "pages", "long_pages"} & set(item.fixturenames):  # these load the encoder
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["AGENTWEB_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every process that a test starts compiles agentweb again


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))  # a run adds its working folder
    keys = [f"{provider}_API_KEY" for provider in ("OPENAI", "ANTHROPIC", "GEMINI", "OPENROUTER", "AZURE_OPENAI")]
    for name in (*keys, "HF_TOKEN", "AZURE_OPENAI_ENDPOINT", "MLFLOW_TRACKING_URI"):
        monkeypatch.delenv(name, raising=False)
    imported = set(sys.modules)
    yield
    for name in sys.modules.keys() - imported:  # another test's project may have a module of the same name
        if str(tmp_path) in repr(vars(sys.modules[name] or sys).get("__spec__")):
            del sys.modules[name]
    logger = logging.getLogger("agentweb")  # the command line sets it up
    logger.handlers, logger.propagate, logger.level = [], True, logging.NOTSET


@pytest.fixture
def serve():
    """Start a scripted endpoint with the given command-line options."""
    with contextlib.ExitStack() as servers:
        yield lambda *options, **hooks: servers.enter_context(ScriptedServer(*options, **hooks))


@pytest.fixture
def run():
    """Run a sweep in this process, with no MLflow and no report."""
    return lambda *overrides, **options: agentweb.run(
        ["executor=local", "tracking=none", "report=false", *overrides], **options
    )


@pytest.fixture
def questions(tmp_path):
    """Overrides for task=custom on questions whose answer is 42."""

    def write(count=3):
        rows = [f"q{number},What is answer {number}?,42" for number in range(count)]
        (tmp_path / "questions.csv").write_text("\n".join(["id,question,answer", *rows]))
        return ["task=custom", "task.path=questions.csv"]

    return write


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


@pytest.fixture(scope="session")
def web(tmp_path_factory):
    """Overrides for a BEIR folder of nine pages on three sites."""
    folder = tmp_path_factory.mktemp("web")
    write_jsonl(folder / "corpus.jsonl", [{"_id": name, "site": site, "text": text} for name, site, text in PAGES])
    write_jsonl(folder / "queries.jsonl", [{"_id": name, "text": text} for name, text, _ in QUERIES])
    (folder / "qrels").mkdir()
    rows = [f"{name}\t{page}\t1" for name, _, page in QUERIES]
    (folder / "qrels/test.tsv").write_text("\n".join(["query-id\tcorpus-id\tscore", *rows]))
    return ["corpus=files", f"corpus.path={folder}"]
