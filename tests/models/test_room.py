"""Our defaults handicap no stack: a reply has room, and a prompt is cut only to a context that is known."""

import json
from pathlib import Path

import pytest

from tests import scripted_endpoint
from tests.support import call, journalled, only_cell

PROGRAM = """import json, os, sys, urllib.request
body = {"model": "x", "max_tokens": 8000, "messages": [{"role": "user", "content": sys.stdin.read()}]}
headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
request = urllib.request.Request(url, json.dumps(body).encode(), headers)
print(json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"])
"""


def test_a_reasoning_model_has_room_to_think(run, serve, questions):
    def think(request):
        is_cut = request["max_tokens"] < 20_000
        return scripted_endpoint.said("" if is_cut else "42", "length" if is_cut else "stop", tokens=20_000)

    assert only_cell(run(*questions(1), *serve(refuse=think).model()))["metrics"]["correct"] == 1


@pytest.mark.parametrize(("setting", "sent"), [("null", 8000), ("100", 100)])
def test_a_program_gets_the_room_that_it_asks_for_unless_the_user_has_set_a_limit(setting, sent, run, serve, questions):
    Path("agent.py").write_text(PROGRAM)
    server = serve()
    agent = ["framework=own/command", "framework.command=python3 agent.py"]
    run(*questions(1), *server.model(), *agent, f"model.max_tokens={setting}")
    assert [request["max_tokens"] for request in server.requests] == [sent]


@pytest.mark.parametrize(
    "refusal",
    [
        (400, "max_tokens is too large: 32768. This model supports at most 16384 completion tokens"),
        (
            400,
            "The maximum context length is 4096 tokens. You requested 32800 (32768 in the completion).",
        ),
        (402, "This request requires more credits, or fewer max_tokens."),
    ],
)
def test_a_server_that_refuses_so_much_room_is_left_to_its_own_limit(refusal, run, serve, questions):
    server = serve("--text", "42", refuse=lambda request: "max_tokens" in request and refusal)
    results = run(*questions(3), *server.model(), "executor.concurrency=1")
    assert results.complete and only_cell(results)["metrics"]["correct"] == 1 and len(server.requests) == 4


def reading(text, turns=1):
    """Overrides for a tool whose document has the answer in its middle, and a model that reads it `turns` times."""
    document = f'<document id="a">\n{text} the code is 42 {text}\n</document>'
    Path("tools.py").write_text(f"def read() -> str:\n    return {document!r}", encoding="utf-8")

    def reply(request):
        results = [message["content"] for message in request["messages"] if message["role"] == "tool"]
        return call("read", {}) if len(results) < turns else "42" if "code is 42" in results[0] else "unknown"

    return "task.tools=tools.py:read", reply


def test_documents_are_not_cut_to_a_context_that_is_only_assumed(run, serve, questions):
    tools, reply = reading("word " * 4500, turns=4)
    assert only_cell(run(*questions(1), *serve(reply=reply).model(), tools))["metrics"]["correct"] == 1


class Local:
    """A server with routes that tell of it."""

    def __init__(self, server, routes):
        self.asked, route = [], server.route

        async def with_routes(method, path, body):
            if path not in routes:
                return await route(method, path, body)
            self.asked.append(path)
            return scripted_endpoint.http(200, routes[path])

        server.route = with_routes


def ollama(context, capabilities=("tools",), name="scripted:latest", digest="a"):
    listed = {"models": [{"name": name, "digest": digest, "context_length": context}]}
    return {
        "/api/version": {"version": "0.24.0"},
        "/api/show": {"capabilities": capabilities},
        "/api/tags": listed,
        "/api/ps": listed,
    }


def llama_cpp(context, *, tools=True, slots=2):
    props = {"default_generation_settings": {"n_ctx": context}, "total_slots": slots}
    return {"/props": props | {"chat_template_caps": {"supports_tools": tools}}}


def vllm(context):
    return {"/v1/models": {"data": [{"id": "scripted", "max_model_len": context}]}}


@pytest.mark.parametrize("kind", [ollama, llama_cpp, vllm])
@pytest.mark.parametrize("word", ["word ", "灯塔"])
def test_a_local_server_is_asked_for_its_context(kind, word, run, serve, questions):
    tools, reply = reading(word * 2000)
    server = serve(reply=reply)
    Local(server, kind(2048))
    assert run(*questions(1), *server.model(), tools).complete
    last = server.requests[-1]
    prompt_bytes = len(json.dumps(last["messages"], ensure_ascii=False).encode())
    assert 2000 < prompt_bytes < 3 * 1024 + 300 and last["max_tokens"] <= 1100


def test_ollama_with_a_larger_context_than_the_presets_reads_more(run, serve, questions):
    tools, reply = reading("word " * 2000)
    server = serve(reply=reply)
    Local(server, ollama(32768))
    results = run(*questions(1), "model=ollama", f"model.base_url={server.url}", "model.name=scripted", tools)
    assert only_cell(results)["metrics"]["correct"] == 1


@pytest.mark.parametrize("counted", [4096, 2050, 17])
def test_a_prompt_that_the_server_cut_in_silence_is_shortened_and_asked_again(counted, run, serve, questions):
    tools, reply = reading("1 2 " * 1000)

    def cutting(request):
        if "code is 42" in request["messages"][-1]["content"]:
            return scripted_endpoint.said("garbled", usage={"prompt_tokens": counted, "completion_tokens": 3})

    server = serve(reply=reply, refuse=cutting)
    Local(server, ollama(4096))
    assert run(*questions(1), *server.model(), tools).episodes["answer"].tolist() == ["unknown"]


@pytest.mark.parametrize("routes", [llama_cpp(4096, tools=False), ollama(4096, ["completion"])])
def test_a_server_that_takes_no_tools_gets_them_as_text(routes, run, serve, questions):
    server = serve("--tool-rounds", 1, "--text", "42")
    Local(server, routes)
    results = run(*questions(1), *server.model(), "task.tools=datetime")
    assert only_cell(results)["metrics"]["tool_calls"] == 1 and not any("tools" in sent for sent in server.requests)


def test_calls_wait_for_a_slot_here_and_that_is_not_the_stacks_time(run, serve, questions):
    server = serve("--latency-ms", 50)
    Local(server, llama_cpp(4096, slots=2))
    metrics = run(*questions(8), *server.model(), "model.name=a,b", "executor.concurrency=16").cells
    assert server.stats["peak_concurrency"] == 2 and (metrics["wait_time_s"] > 0.1).all()


def test_other_weights_or_more_context_on_the_server_run_the_episodes_they_touch_again(run, serve, questions):
    server = serve("--text", "42")
    Local(server, ollama(4096))
    run(*questions(2), *server.model())
    Local(server, ollama(8192))
    run(*questions(3), *server.model())
    assert len(server.requests) == 3
    Local(server, ollama(8192, digest="b"))
    assert run(*questions(4), *server.model()).complete and len(server.requests) == 3 + 4


def test_the_defining_command_runs_on_ollama_or_says_what_it_lacks(run, serve, questions, monkeypatch):
    from agentweb import UserError

    sweep = [*questions(1), "model=qwen,mistral"]
    with pytest.raises(UserError, match=r"(?s)export HF_TOKEN.*serve=vllm.*serve=ollama"):
        run(*sweep)
    monkeypatch.setenv("OLLAMA_HOST", "127.0.0.1:9")
    with pytest.raises(UserError, match="ollama serve"):
        run(*sweep, "serve=ollama")

    server = serve()
    monkeypatch.setenv("OLLAMA_HOST", server.url.removesuffix("/v1"))
    routes = ollama(4096, name="qwen2.5:7b")
    Local(server, routes)
    with pytest.raises(UserError, match="ollama pull ministral-3:8b"):
        run(*sweep, "serve=ollama")
    routes["/api/tags"]["models"].append({"name": "ministral-3:8b"})
    assert run(*sweep, "serve=ollama", "budget.usd=1").complete and len(journalled()) == 2
    assert {request["model"] for request in server.requests} == {"qwen2.5:7b", "ministral-3:8b"}
