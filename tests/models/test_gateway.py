import json
import re
from pathlib import Path

import pytest

import agentweb
from agentweb.cli.main import main
from agentweb.models import prompted
from tests import scripted_endpoint
from tests.support import call, journalled, only_cell, options, write_jsonl

KEY = "sk-canary-0123456789"


def test_faults_of_every_kind_change_no_score(run, serve, web):
    script = ("--tool-rounds", 2, "--text", '{"ids": $ids}', "--arguments", '{"query": "planets"}')
    sweep = (*web, "framework=all", "trials=4", "model.timeout_s=1.5", "executor.concurrency=16")
    faulty = serve(*script, "--fault-rate", 0.2, "--retry-after-s", 0, "--hang-s", 3)
    clean, tried = (run(*server.model(), *sweep) for server in (serve(*script), faulty))
    assert set(faulty.stats["faults_by_kind"]) == set(scripted_endpoint.FAULTS)
    columns = ["cell", "sample_id", "trial", "answer", "ndcg_at_3", "model_calls", "input_tokens", "output_tokens"]
    assert tried.episodes[columns].equals(clean.episodes[columns])
    assert clean.episodes["ndcg_at_3"].mean() > 0
    assert tried.episodes["model_retries"].sum() >= faulty.stats["faults"]


def test_retry_after_is_honoured_and_kept_out_of_the_time(run, serve, questions):
    server = serve(refuse=lambda _: len(server.requests) == 1 and (429, "wait", "Retry-After: 1\r\n"))
    metrics = only_cell(run(*questions(1), *server.model()))["metrics"]
    [episode] = journalled()
    assert metrics["wait_time_s"] >= 1
    assert metrics["convergence_time_s"] == pytest.approx(episode.duration_s - metrics["wait_time_s"])


@pytest.mark.parametrize(
    "refusal",
    [
        (401, "bad key"),
        (402, "pay"),
        (429, "insufficient_quota"),
        (404, "no model"),
        (400, "API key not valid. Please pass a valid API key."),
    ],
)
def test_a_model_that_cannot_serve_stops_at_once_and_spares_the_others(run, serve, questions, refusal):
    server = serve(refuse=lambda request: request["model"] == "bad" and refusal)
    cells = run(*questions(30), *server.model(), "model.name=bad,good", "executor.concurrency=2").summary["cells"]
    assert [cell["scored"] for cell in cells] == [0, 30]
    assert sum(request["model"] == "bad" for request in server.requests) <= 2


def test_an_answer_about_billing_is_just_an_answer(run, serve, questions):
    cell = only_cell(run(*questions(1), *serve("--text", "Error 402: billing, insufficient_quota").model()))
    assert cell["outcomes"] == {"answered": 1}


def test_the_key_is_sent_and_stored_nowhere(run, serve, questions, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    server = serve(refuse=lambda _: (401, f"Incorrect API key provided: {KEY}"))
    run(*questions(1), *server.model(), "model.api_key_env=MY_KEY")
    assert f"Bearer {KEY}" in server.heads[0]
    assert "Incorrect API key" in journalled()[0].error
    assert not [path for path in Path("outputs").rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


@pytest.mark.parametrize("override", [f"model.api_key_env={KEY}", f"model.base_url=http://me:{KEY}@127.0.0.1/v1"])
def test_a_key_in_the_config_is_refused_without_being_shown(run, override):
    with pytest.raises(agentweb.UserError) as error:
        run("model=endpoint", override)
    assert KEY not in str(error.value)


@pytest.mark.parametrize("model", [name for name in options("model") if name != "endpoint"])
def test_every_model_runs_at_a_base_url_and_its_providers_key_stays_home(run, serve, questions, monkeypatch, model):
    for name in ("HF_TOKEN", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"):
        monkeypatch.setenv(name, KEY)
    server = serve("--tool-rounds", 1)
    cell = only_cell(run(*questions(1), f"model={model}", f"model.base_url={server.url}", "task.tools=datetime"))
    assert (cell["model_calls"], cell["metrics"]["tool_calls"], cell["cost_usd"]) == (2, 1, None)
    assert KEY not in "".join(server.heads)


def test_requests_follow_each_providers_rules(run, serve, questions):
    def last_request(*overrides):
        server = serve("--tool-rounds", 9)
        run(*questions(1), *overrides, f"model.base_url={server.url}", "task.tools=datetime", "strategy.max_turns=2")
        return server.requests[-1]

    reasoning = last_request("model=gpt5_mini", "model.thinking=true")
    assert {"temperature", "max_tokens"}.isdisjoint(reasoning)
    assert (reasoning["max_completion_tokens"], reasoning["reasoning_effort"]) == (8192, "medium")
    mistral = last_request("model=mistral")
    assert [message["role"] for message in mistral["messages"]] == ["user", "assistant", "user"]
    assert "tools" not in mistral and "tools" not in last_request("model=ollama")
    assert last_request("model=anthropic")["tool_choice"] == "none"
    assert last_request("model=qwen3_14b", "model.thinking=false")["chat_template_kwargs"] == {"enable_thinking": False}


def test_uncounted_tokens_are_unknown_and_not_zero(run, serve, questions):
    reply = scripted_endpoint.http(200, {"choices": [{"message": {"content": "42"}}]})
    priced = ("model.price.input=1", "model.price.output=1")
    cell = only_cell(run(*questions(1), *serve(refuse=lambda _: reply).model(), *priced))
    assert (cell["metrics"]["f1"], cell["input_tokens"], cell["cost_usd"]) == (1, None, None)


def test_thinking_that_only_the_total_counts_is_output(run, serve, questions):
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 112}
    reply = scripted_endpoint.http(200, {"choices": [{"message": {"content": "42"}}], "usage": usage})
    assert only_cell(run(*questions(1), *serve(refuse=lambda _: reply).model()))["output_tokens"] == 102


def test_half_a_surrogate_pair_is_journalled_and_scored(run, serve, questions):
    server = serve("--tool-rounds", 1, reply=lambda request: "42 \ud83d" if len(request["messages"]) > 2 else None)
    assert run(*questions(1), *server.model(), "task.tools=datetime").complete
    assert journalled()[0].answer == "42 \ud83d"


def test_cost_follows_the_price(run, serve, questions):
    server = serve()
    cell = only_cell(run(*questions(), *server.model(), "model.price.input=2", "model.price.output=10"))
    assert cell["cost_usd"] == pytest.approx(
        (2 * server.stats["prompt_tokens"] + 10 * server.stats["completion_tokens"]) / 1e6
    )


@pytest.mark.parametrize("model", ["openai", "gpt5_mini", "anthropic", "gemini3_flash"])
def test_a_providers_price_is_for_its_own_model_only(questions, capsys, model):
    assert main(["plan", *questions(), f"model={model}", "budget.usd=1"]) == 0
    assert main(["plan", *questions(), f"model={model}", "budget.usd=1", "model.name=dearer"]) == 2
    assert "needs the price of dearer" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("refusal", "advice"),
    [
        ("Unsupported value: 'temperature' does not support 0 with this model.", "temperature=null"),
        ("Unsupported parameter: 'max_tokens' is not supported with this model.", "max_tokens_field="),
        ("Unsupported parameter: 'stop' is not supported with this model.", "omit=[stop]"),
        ("gemma:2b does not support tools", "tool_calls=prompted"),
        ('"auto" tool choice requires --enable-auto-tool-choice', "tool_calls=prompted"),
    ],
)
def test_a_refused_field_is_answered_with_the_setting_that_mends_it(run, serve, questions, refusal, advice):
    results = run(*questions(1), *serve(refuse=lambda _: (400, refusal)).model())
    assert only_cell(results)["missing"] == 1 and advice in results.summary["notes"][0]


@pytest.mark.parametrize("reason", ["error", "abort", "insufficient_system_resource"])
def test_a_reply_that_the_provider_broke_off_is_asked_for_again(run, serve, questions, reason):
    broken = scripted_endpoint.http(200, {"choices": [{"message": {"content": "4"}, "finish_reason": reason}]})
    server = serve("--text", "42", refuse=lambda _: len(server.requests) == 1 and broken)
    metrics = only_cell(run(*questions(1), *server.model()))["metrics"]
    assert (metrics["exact_match"], metrics["model_retries"]) == (1, 1)


@pytest.mark.parametrize(("question", "requests"), [("word " * 3000, 0), ("7" * 5000, 1)], ids=["long", "dense"])
def test_an_answer_to_a_prompt_that_ollama_cuts_is_not_scored(run, serve, question, requests):
    usage = {"prompt_tokens": 4096, "completion_tokens": 1}
    reply = scripted_endpoint.http(200, {"choices": [{"message": {"content": "no"}}], "usage": usage})
    server = serve(refuse=lambda _: reply)
    write_jsonl(Path("long.jsonl"), [{"question": question, "answer": "7"}])
    task = ("task=custom", "task.path=long.jsonl", "executor.episode_retries=0")
    results = run(*task, "model=ollama", f"model.base_url={server.url}")
    assert (only_cell(results)["missing"], len(server.requests)) == (1, requests)
    assert "context_window" in results.summary["notes"][0]


def test_tool_calls_written_as_text_are_explained(run, serve, questions):
    server = serve("--text", '<tool_call>{"name": "datetime", "arguments": {}}</tool_call>')
    notes = run(*questions(1), *server.model(), "task.tools=datetime").summary["notes"]
    assert "--tool-call-parser" in notes[-1]


@pytest.mark.slow
def test_reasoning_that_a_provider_needs_back_is_restored(run, serve, questions):
    first = call("datetime", {}, extra_content={"google": {"thought_signature": "s"}}) | {"reasoning_content": "hm"}
    server = serve(reply=lambda request: first if len(request["messages"]) == 2 else "42")
    run(*questions(1), *server.model(), "task.tools=datetime", "framework=langchain")
    echoed = server.requests[1]["messages"][2]
    assert echoed["reasoning_content"] == "hm" and echoed["tool_calls"][0]["extra_content"]


@pytest.fixture
def long_pages():
    pages = [
        {"id": n, "text": f"START{n} " + "filler words " * size + f"END{n}"} for n, size in enumerate((2000, 4000))
    ]
    write_jsonl("pages.jsonl", pages)
    write_jsonl("q.jsonl", [{"question": "filler", "answer": "a"}])
    return "corpus=files", "corpus.path=pages.jsonl", "task=qa", "task.path=q.jsonl"


def test_long_documents_lose_the_same_share_of_their_middles(run, serve, long_pages):
    server = serve("--tool-rounds", 1)
    run(*long_pages, *server.model(), "model.context_window=3000", "model.max_tokens=1000")
    texts = dict(re.findall(r"START(\d)(.*?)END\1", server.requests[1]["messages"][-1]["content"], re.S))
    assert len(texts["1"]) == pytest.approx(2 * len(texts["0"]), rel=0.02)
    assert 4000 < len(json.dumps(server.requests[1]["messages"])) < 2000 * 3


def test_documents_are_cut_further_when_the_server_still_refuses(run, serve, long_pages):
    server = serve("--tool-rounds", 1, refuse=lambda r: len(json.dumps(r)) > 30_000 and (400, "prompt is too long"))
    assert only_cell(run(*long_pages, *server.model()))["outcomes"] == {"answered": 1}


def test_a_first_prompt_that_is_too_long_is_no_score_of_zero(run, serve, questions):
    cell = only_cell(run(*questions(1), *serve(refuse=lambda _: (400, "maximum context length")).model()))
    assert (cell["scored"], cell["missing"]) == (0, 1)


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ('Let me look.\n```json\n{"tool": "f", "arguments": {"a": 1}}\n```', ['{"a": 1}']),
        ('{"tool": "f", "arguments": {"a": 1}}\n{"tool": "f"}', ['{"a": 1}', "{}"]),
        ('{"tool": "f", "arguments": {"a": ', ['{"a":']),
        ('{"ids": ["tool"]}', []),
    ],
)
def test_prompted_calls_are_read_from_text(text, arguments):
    assert [call["function"]["arguments"] for call in prompted.as_calls(text, 1).get("tool_calls", [])] == arguments
