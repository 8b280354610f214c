"""Users share machines: no key reaches a stored file or a program, and what is stored is theirs alone."""

import asyncio
import os
import stat
import subprocess
from pathlib import Path

import httpx
import pytest

from agentweb import UserError
from agentweb.cli.ui_guard import guard_until
from agentweb.core.roles import MODEL_KEYS
from tests.support import AGENTWEB, call, journalled, wait_for, write_jsonl

CANARY = "canary-5b1f"
QUOTING = '''
import os

def everything():
    return " ".join(value for value in os.environ.values() if "canary" in value)

def peek() -> str:
    """Look around."""
    print(everything())
    return everything()

def answer(message, tools):
    if "racket" in message:
        raise RuntimeError(everything())
    return tools["peek"]() + everything()

class Graded:
    def __init__(self, key): self.key = key
    async def score(self, episode, gold, judge): raise RuntimeError(self.key)
'''


@pytest.mark.slow
def test_what_is_stored_is_private_and_has_no_roles_key_wherever_an_agent_quotes_it(run, serve, web, monkeypatch):
    def reply(request):
        said = request["messages"][-1]
        if "response_format" in request or "tools" not in request:
            return None if "response_format" in request else f"As I was saying, {os.environ['REWRITER_KEY']}"
        return said["content"] if said["role"] == "tool" else call("peek", {})

    server, words = serve(reply=reply), []
    for key in MODEL_KEYS.values():
        monkeypatch.setenv(f"{key.upper()}_KEY", f"{CANARY}-{key}")
        monkeypatch.setenv(f"{key.upper()}_TENANT", f'{CANARY}/"{key}"+tenant')
        words += [*server.model(key), f"{key}.api_key_env={key.upper()}_KEY"]
        words.append(f"{key}.extra_body.user=${{oc.env:{key.upper()}_TENANT}}")
    for name in ("DATABASE", "SEARCH_API_KEY", "GRADER_TOKEN"):
        monkeypatch.setenv(name, f"{CANARY}-{name}")
    Path("quoting.py").write_text(QUOTING)
    Path("agent.sh").write_text("env; env >&2; grep -q racket && exit 3; true")
    rows = [{"question": "the red planet", "goal": "Learn its name."}, {"question": "racket games"}]
    write_jsonl("q.jsonl", [row | {"answer": "mars"} for row in rows])

    words += [*web, "task=qa", "task.path=q.jsonl", "task.tools=quoting.py:peek", "task.max_messages=1"]
    words += ["task.scorers.own._target_=quoting.py:Graded", "task.scorers.own.key=${oc.env:GRADER_TOKEN}"]
    words += [
        "framework=plain,own/python,own/command",
        "framework.function=quoting.py:answer",
        "framework.env=[DATABASE]",
    ]
    words += [
        "framework.command=sh agent.sh",
        "strategy=classical,multi_agent",
        "scenario=rewrite",
        "scenario.site=space.example",
    ]
    subprocess.run(["git", "init", "--quiet"], check=True)
    results = run(*words, "scenario.instruction=Shorter.", "reuse_calls=true", "tracking=mlflow", "report=true")

    assert [mode(path) for path in ("outputs", "mlruns", "mlflow.db")] == [0o700, 0o700, 0o600]
    assert [name for name in untracked() if not name.endswith(".pyc")] == ["agent.sh", "q.jsonl", "quoting.py"]
    assert {"answered", "agent_error"} == set(results.episodes["outcome"])
    assert sum("${oc.env:DATABASE}" in episode.answer + str(episode.error) for episode in journalled()) >= 4
    stored = [
        path for path in Path().rglob("*") if path.is_file() and path.parts[0] in ("outputs", "mlruns", "mlflow.db")
    ]
    assert {"mlflow.db", "report.html", "replies.sqlite", "pages.jsonl", "verdicts.jsonl"} <= {
        path.name for path in stored
    }
    assert [path for path in stored if CANARY.encode() in path.read_bytes()] == []
    assert not results.episodes.map(lambda value: CANARY in str(value)).any(axis=None)


def test_a_plain_setting_is_not_hidden_and_a_secret_that_is_expected_is_refused(run, serve, monkeypatch):
    agent = ["task=custom", "task.path=q.csv", "framework=own/command", "framework.command=printenv REGION"]
    agent += ["framework.env=[REGION]", *serve().model()]
    monkeypatch.setenv("REGION", "Scotland")
    Path("q.csv").write_text("question,answer\nWhere?,Scotland")
    assert run(*agent).cells["correct"].tolist() == [1]
    monkeypatch.setenv("REGION", "eu-west-3a-77")
    Path("q.csv").write_text("question,answer\nWhere?,eu-west-3a-77")
    with pytest.raises(UserError, match="REGION"):
        run(*agent)


def test_no_providers_key_reaches_a_program_unless_it_is_named(run, serve, questions, monkeypatch):
    providers = ["GOOGLE_API_KEY", "XAI_API_KEY", "TOGETHER_API_KEY", "CO_API_KEY", "REPLICATE_API_TOKEN", "HF_TOKEN"]
    providers += ["AWS_SECRET_ACCESS_KEY", "AZURE_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS", "MY_LLM_KEY"]
    for name in (*providers, "STRIPE_API_KEY", "GOOGLE_CLOUD_PROJECT"):
        monkeypatch.setenv(name, f"value-of-{name}")
    monkeypatch.setenv("A_COPY", "value-of-XAI_API_KEY")
    agent = ["framework=own/command", "framework.command=env", "framework.env=[HF_TOKEN]"]
    [answer] = run(*questions(1), *serve().model(), *agent).episodes["answer"]
    seen = {line.partition("=")[0] for line in answer.splitlines()}
    assert seen & {*providers, "A_COPY"} == {"HF_TOKEN"} and {"STRIPE_API_KEY", "GOOGLE_CLOUD_PROJECT"} <= seen


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def untracked():
    return subprocess.check_output(["git", "status", "--short", "-uall"], text=True).split()[1::2]


def test_a_folder_that_exists_keeps_its_mode_and_what_is_made_in_it_is_private(run, serve, questions):
    subprocess.run(["git", "init", "--quiet"], check=True)
    Path("team").mkdir(0o755)
    run(*questions(1), *serve().model(), "output_dir=team", "task.tools=requests_get", "task.web.mode=record")
    assert mode("team") == 0o755 and not Path("outputs").exists()
    assert {path.name: mode(path) for path in Path("team").iterdir()} == {
        "cells": 0o700,
        "last_seen.json": 0o600,
        "sweeps": 0o700,
        "web.sqlite": 0o600,
    }
    assert untracked() == ["questions.csv"]


async def test_the_uis_guard_lets_only_its_token_and_its_own_page_through(unused_tcp_port):
    root, ended = f"http://127.0.0.1:{unused_tcp_port}", []
    guard = asyncio.create_task(guard_until(lambda: bool(ended), Path("absent.sock"), unused_tcp_port, "right"))
    starting = 503  # what a request that is let through gets, since no MLflow is there
    async with httpx.AsyncClient(base_url=root, transport=httpx.AsyncHTTPTransport(retries=8)) as browser:
        assert [(await browser.get(path)).status_code for path in ("/api", "/?token=wrong")] == [403, 403]
        assert (await browser.get("/?token=right", follow_redirects=True)).status_code == starting
        posts = [await browser.post("/api", headers={"Origin": origin}) for origin in (root, "http://127.0.0.1:1")]
        assert [post.status_code for post in posts] == [starting, 403]
    ended.append(True)
    await guard


@pytest.mark.soak
def test_mlflows_own_ui_wants_the_token(run, serve, questions, unused_tcp_port):
    run(*questions(1), *serve().model(), "tracking=mlflow")
    root = f"http://127.0.0.1:{unused_tcp_port}"
    traces, delete = f"{root}/api/2.0/mlflow/traces?experiment_ids=1", f"{root}/api/2.0/mlflow/experiments/delete"
    with (
        subprocess.Popen([*AGENTWEB, "ui", "--port", str(unused_tcp_port)], stdout=subprocess.PIPE, text=True) as ui,
        httpx.Client(trust_env=False, transport=httpx.HTTPTransport(retries=8), timeout=60) as browser,
    ):
        try:
            link = next(line for line in ui.stdout if "token=" in line).strip()
            wait_for(lambda: browser.get(f"{root}/health").status_code == 200)
            assert browser.get(traces).status_code == browser.get(f"{root}/?token=wrong").status_code == 403
            assert browser.post(delete, json={"experiment_id": "1"}).status_code == 403

            assert "<html" in browser.get(link, follow_redirects=True).text and "request_id" in browser.get(traces).text
            from_elsewhere = browser.post(delete, json={"experiment_id": "1"}, headers={"Origin": "http://127.0.0.1:1"})
            assert from_elsewhere.status_code == 403
            assert browser.post(delete, json={"experiment_id": "1"}, headers={"Origin": root}).status_code == 200
        finally:
            ui.terminate()
