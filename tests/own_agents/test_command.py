import asyncio
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from agentweb import UserError, parts
from agentweb.core.agents import AgentSpec
from agentweb.core.interfaces import Metering
from agentweb.core.trace import Trace
from agentweb.own_agents.command import OwnCommand
from tests.support import AGENTWEB, ROOT, all_end, journalled, only_cell, wait_for

PYTHON = f"{sys.executable} -S"
ASK = """
import json, os, sys, urllib.error, urllib.request

def post(url, body, headers={}):
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream", **headers}
    with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as reply:
        return json.load(reply)

def ask(text, **more):
    body = {"model": "its-own", "messages": [{"role": "user", "content": text}], **more}
    key = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    return post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, key)["choices"][0]["message"]["content"]
"""
TREE = "(setsid sleep 600 & echo $! > orphan); sleep 600 & echo $! $$ $(cat orphan) > ids.tmp; mv ids.tmp ids\n"
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt its descendants")


def program(code):
    Path("agent.py").write_text(ASK + code)
    return ["framework=own/command", f"framework.command={PYTHON} agent.py"]


def script(text):
    Path("agent.sh").write_text(text)
    return ["framework=own/command", "framework.command=sh agent.sh", "executor.episode_retries=0"]


def identity(command, **settings):
    return parts.identity(OwnCommand(command=command, **settings), {})


def test_a_program_runs_under_each_model_beside_a_framework_and_resumes(run, serve, questions):
    server = serve("--text", "42")
    own = program("print('thinking aloud', file=sys.stderr); print(ask(sys.stdin.read(), temperature=1))")
    sweep = [*questions(2), *server.model(), "model.name=a,b", "model.price={input:1,output:2}", *own]
    results = run(*sweep, "framework=plain,own/command")
    cells = [cell for cell in results.summary["cells"] if cell["framework"] == "own/command"]
    assert [(cell["metrics"]["exact_match"], cell["model_calls"]) for cell in cells] == [(1, 2)] * 2
    assert all(cell["cost_usd"] == (cell["input_tokens"] + 2 * cell["output_tokens"]) / 1e6 > 0 for cell in cells)
    sent = [request for request in server.requests if len(request["messages"]) == 1]
    assert sorted((request["model"], request["messages"][0]["content"]) for request in sent) == [
        (model, f"What is answer {number}?") for model in "ab" for number in range(2)
    ]
    assert {request["seed"] for request in sent} == {request["seed"] for request in server.requests}
    noted = [episode.spans[0].data for episode in journalled() if "stderr" in episode.spans[0].data]
    assert [(data["stderr"], data["set_aside"]) for data in noted] == [("thinking aloud", ["temperature"])] * 4
    run(*sweep)
    assert len(server.requests) == 8


def test_a_program_may_keep_its_own_model_and_is_not_costed_as_another(run, serve, questions):
    server = serve()
    priced = [*server.model(), "model.price={input:1,output:2}"]
    cell = only_cell(run(*questions(1), *priced, *program("print(ask('hello'))"), "framework.keep_model=true"))
    assert [request["model"] for request in server.requests] == ["its-own"]
    assert cell["input_tokens"] > 0 and cell["cost_usd"] is None


def test_no_providers_key_reaches_a_program_and_its_own_reaches_no_journal(run, serve, questions, monkeypatch):
    hidden = {
        "MINE": "secret-model",
        "COPY": "secret-model",
        "JUDGES": "secret-judge",
        "GEMINI_API_KEY": "secret-other",
    }
    for name, value in (hidden | {"ANTHROPIC_AUTH_TOKEN": "secret-token", "HF_TOKEN": "asked-for"}).items():
        monkeypatch.setenv(name, value)
    server = serve()
    keys = [*server.model(), "model.api_key_env=MINE", *server.model("judge"), "judge.api_key_env=JUDGES"]
    results = run(
        *questions(1),
        *keys,
        *script(f"env > {Path.cwd()}/seen; env >&2; echo $OPENAI_API_KEY"),
        "framework.env=[HF_TOKEN]",
    )
    seen, journal = Path("seen").read_text(), repr(journalled())
    assert "secret-" not in seen and "HF_TOKEN=asked-for" in seen and "ANTHROPIC_API_KEY=sk-agentweb-" in seen
    assert "sk-agentweb-" not in journal and "asked-for" not in journal and "OPENAI_API_KEY=[key]" in journal
    assert only_cell(results)["cost_usd"] is only_cell(results)["input_tokens"] is None
    assert "no call through the gateway in 1 episode" in json.dumps(results.summary)


def test_the_tasks_tools_are_at_an_mcp_address(run, serve, questions):
    code = """
url = json.load(open(os.environ["AGENTWEB_MCP_FILE"]))["mcpServers"]["agentweb"]["url"]
assert url == os.environ["AGENTWEB_MCP_URL"]
[tool] = post(url, {"jsonrpc": "2.0", "id": 1, "method": "tools/list"})["result"]["tools"]
call = {"name": tool["name"], "arguments": {"product": "lamp"}}
print(post(url, {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call})["result"]["content"][0]["text"])
"""
    run(*questions(1), *serve().model(), *program(code), f"task.tools={ROOT}/examples/shop.py:price_of")
    [episode] = journalled()
    [agent], [tool] = episode.of_kind("agent"), episode.of_kind("tool")
    assert (episode.answer, tool.name, tool.parent) == ("40 euros", "price_of", agent.id)


def test_each_way_of_ending_is_blamed_on_whoever_caused_it(run, serve, tmp_path):
    endings = {
        "ask('hello'); raise KeyError('price')": ("agent_error", "status 1: KeyError: 'price'"),
        "raise KeyError('price')": ("infra_error", "before its first model call: the command exited with status 1"),
        "ask('hello'); import absent": ("agent_error", "No module named 'absent'"),
        "import absent": ("infra_error", "could not begin its work: ModuleNotFoundError"),
        "os.kill(os.getpid(), 9)": ("infra_error", "was killed"),
        "pass": ("no_answer", None),
        "print('x' * (9 << 20))": ("agent_error", "over 8 MB"),
        "for ever in iter(int, 1): insist('hello')": ("limit", "no answer in 3 turns"),
        "for ever in iter(int, 1): insist('fail')": ("infra_error", "HTTP 500"),
        "insist('hello', n=2); print(42)": ("infra_error", "cannot translate the field `n`"),
    }
    Path("ways.jsonl").write_text("\n".join(json.dumps({"question": code, "answer": "42"}) for code in endings))
    own = program(
        "def insist(text, **more):\n    try:\n        ask(text, **more)\n    except urllib.error.HTTPError:\n"
        "        pass\nexec(sys.stdin.read())"
    )
    server = serve(refuse=lambda request: request["messages"][0]["content"] == "fail" and (500, "down"))
    limits = ["strategy.max_turns=3", "model.retries=0", "executor.episode_retries=0", "executor.concurrency=9"]
    run("task=custom", "task.path=ways.jsonl", *server.model(), *own, *limits)
    ended = {episode.input["question"]: episode for episode in journalled()}
    for code, (outcome, words) in endings.items():
        assert ended[code].outcome == outcome and (words is None or words in ended[code].error), code


async def test_a_program_gets_the_instructions_and_the_conversation():
    history = ({"role": "user", "content": "Grüß dich"}, {"role": "assistant", "content": "Hello"})
    agent, trace = AgentSpec("agent", "Be brief.", history=history), Trace()
    shown = "sh -c 'cat; echo; cat $AGENTWEB_INSTRUCTIONS_FILE; echo; cat $AGENTWEB_HISTORY_FILE'"
    command = OwnCommand(command=shown, with_instructions=True)
    with trace.span("agent", "agent") as span:
        lines = (await command.metered_answer(agent, "$(id) 'x", Metering(None, trace, span, frozenset()))).splitlines()
    await command.stop_metering()
    assert lines[:5] == ["Be brief.", "", "The conversation so far:", "User: Grüß dich", "Assistant: Hello"]
    assert lines[-3:-1] == ["$(id) 'x", "Be brief."] and json.loads(lines[-1]) == list(history)


def living(ids):
    return [int(number) for number in ids.split() if psutil.pid_exists(int(number))]


@needs_linux
@pytest.mark.parametrize("ending", ["echo 42", "wait"])
async def test_nothing_that_a_program_started_outlives_its_answer_or_its_episode(ending):
    Path("agent.sh").write_text(f"echo began >&2; {TREE}{ending}")
    command, trace = OwnCommand(command="sh agent.sh"), Trace()
    with trace.span("agent", "agent") as span:
        metering = Metering(None, trace, span, frozenset())
        answer = asyncio.ensure_future(command.metered_answer(AgentSpec("agent", ""), "", metering))
        await asyncio.to_thread(wait_for, Path("ids").exists)
        if ending == "wait":
            answer.cancel()  # as the episode's timeout does
        await asyncio.wait([answer])
    await command.stop_metering()
    assert answer.cancelled() if ending == "wait" else answer.result() == "42"
    assert len(Path("ids").read_text().split()) == 3 and living(Path("ids").read_text()) == []
    assert span.data["stderr"] == "began"


@needs_linux
def test_a_killed_driver_ends_the_programs_whole_tree(serve, questions):
    sweep = [
        *questions(1),
        *serve().model(),
        *script(f"cd {Path.cwd()}; {TREE}wait"),
        "executor=local",
        "tracking=none",
    ]
    with subprocess.Popen([*AGENTWEB, "run", *sweep]) as driver:
        try:
            wait_for(Path("ids").exists)
            tree = [psutil.Process(number) for number in living(Path("ids").read_text())]
        finally:
            driver.kill()
    assert len(tree) == 3 and all_end(tree)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("no-such-program --fast", "no program no-such-program"),
        (" ", "is empty"),
        ("plain.py", "Put its interpreter first"),
        ("./plain.py", "Put its interpreter first"),
        ("./odd", "asks for no-such-interpreter"),
        (f"{sys.executable} -u missing.py", "no file missing.py"),
        (f"{sys.executable} -m no_such_module.cli", "no module no_such_module.cli"),
        ("cat | wc", "without a shell"),
        ("DEBUG=1 cat", "without a shell"),
    ],
)
def test_a_command_that_cannot_start_says_why(command, message):
    Path("plain.py").write_text("print(42)")
    Path("odd").write_text("#!/usr/bin/env no-such-interpreter\n")
    Path("odd").chmod(0o755)
    with pytest.raises(UserError, match=message):
        identity(command)


def test_it_is_an_error_when_planning(run, serve, questions):
    server = serve()
    with pytest.raises(UserError, match="no program absent"):
        run(*questions(), *server.model(), "framework=plain,own/command", "framework.command=absent")
    assert server.requests == []


@pytest.mark.parametrize(
    ("command", "edited", "is_new"),
    [
        ("sh agent.sh", "agent.sh", True),
        ("./agent.sh", "agent.sh", True),
        ("sh -c 'cat|sh agent.sh'", "agent.sh", True),
        ("sh agent.sh --config=settings.yaml", "settings.yaml", True),
        ("sh agent.sh", "prompt.txt", True),
        (f"{sys.executable} agent.py", "helper.py", True),
        (f"{sys.executable} -m agent", "helper.py", True),
        (f"{sys.executable} agent.py", "unused.py", False),
        ("sh agent.sh --log log.txt", "log.txt", False),
    ],
)
def test_identity_follows_the_code_and_not_what_it_writes(command, edited, is_new):
    for name in ("agent.sh", "settings.yaml", "prompt.txt", "helper.py", "unused.py", "log.txt"):
        Path(name).write_text("#!/bin/sh\n" if name == "agent.sh" else "")
    Path("agent.py").write_text("import helper")
    Path("agent.sh").chmod(0o755)
    before = identity(command, files="prompt.txt")
    with open(edited, "a") as file:
        file.write("changed = True")
    assert (identity(command, files="prompt.txt") != before) is is_new


@pytest.mark.slow
def test_the_example_agent_runs_unchanged(run, serve, monkeypatch, tmp_path):
    server = serve("--tool-rounds", 1, "--arguments", '{"product": "Lamp"}', "--text", "40 euros")
    shutil.copytree(ROOT / "examples", "examples")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    own = ["framework=own/command", "framework.command=python examples/shop_assistant.py"]
    cells = run("+sweeps=shop", f"model.base_url={server.url}", "task.limit=1", *own, config_dir="examples").cells
    assert cells[["model_calls", "tusr"]].values.tolist() == [[2, 1]]
    assert server.requests[-1]["messages"][-1]["content"] == "40 euros"
    assert "agentweb" not in Path("examples/shop_assistant.py").read_text()
