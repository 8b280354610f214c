"""What today's servers garble, refuse or count in their own way."""

import json
import shutil
import time
from pathlib import Path

import pytest

from agentweb.core.schemas import json_format
from agentweb.models.gateway.apis import messages
from agentweb.models.gateway.apis.chat import usage_of
from agentweb.models.gateway.apis.output_schemas import with_possible_strictness
from tests.scripted_endpoint import error, http, said
from tests.support import ScriptedServer, call, journalled, only_cell, options, write_jsonl

ONCE = ["model.retries=0", "executor.episode_retries=0"]
PRICES = (
    'def price(item: str) -> str:\n    "The price."\n    return "costs " + {"tea": "3", "jam": "8", "oil": "5"}[item]'
)


@pytest.fixture
def shop(questions):
    Path("tools.py").write_text(PRICES)
    return [*questions(1), "task.tools=tools.py:price"]


class Raw(ScriptedServer):
    """Any API. `answer(request)` gives the body of a reply, or a whole response."""

    def __init__(self, answer):
        super().__init__()
        self._answer = answer

    async def route(self, method, path, body):
        if method != "POST":
            return error(404, "no such route")
        self.requests.append(json.loads(body))
        reply = self._answer(self.requests[-1])
        return reply if isinstance(reply, bytes) else http(200, reply)


def saying(message):
    usage = {"prompt_tokens": 10, "completion_tokens": 5}
    return http(200, {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage})


def anthropics(text, stop_reason="end_turn", **usage):
    usage = {"input_tokens": 100, "output_tokens": 20} | usage
    return {"content": [{"type": "text", "text": text}], "stop_reason": stop_reason, "usage": usage}


@pytest.mark.slow
def test_calls_that_share_an_id_or_were_encoded_twice_each_get_their_result(run, serve, shop):
    def reply(request):
        sent = json.dumps(request["messages"])
        if "costs 3" not in sent:
            tea, jam = (call("price", {"item": item})["tool_calls"][0] for item in ("tea", "jam"))
            return {"role": "assistant", "content": None, "tool_calls": [tea, jam]}
        if "costs 5" not in sent:
            return call("price", json.dumps({"item": "oil"}))
        return "42" if "costs 8" in sent else "lost"

    names = [name for name in options("framework") if name != "tags"]
    cells = run(*shop, *serve(reply=reply).model(), f"framework={','.join(names)}").cells
    assert cells[["correct", "successful_tool_calls"]].values.tolist() == [[1, 3]] * len(names)


def test_a_server_gets_one_system_message(run, serve):
    chat = [
        ("system", "Be brief."),
        ("developer", "No files."),
        ("user", "Hi"),
        ("system", "It is late."),
        ("user", "?"),
    ]
    Path("mine.py").write_text(
        "class Loop:\n    async def run(self, agent, message, llm):\n"
        f"        await llm.chat({{'messages': [dict(role=role, content=text) for role, text in {chat}]}})\n"
        "        return '42'"
    )
    write_jsonl("rows.jsonl", [{"question": "?", "answer": "42"}])
    server = serve()
    run("task=custom", "task.path=rows.jsonl", *server.model(), "framework._target_=mine.py:Loop")
    sent = [(message["role"], message["content"]) for message in server.requests[0]["messages"]]
    assert sent == [("system", "Be brief.\n\nNo files."), ("user", "Hi\n\nIt is late.\n\n?")]


@pytest.mark.parametrize(
    ("setting", "outcome"),
    [
        ("model.thinking=false", "answered"),
        ("model.extra_body.chat_template_kwargs.enable_thinking=false", "answered"),
        ("model.thinking=true", "no_answer"),
    ],
)
def test_with_thinking_off_the_reasoning_field_holds_the_answer(run, serve, questions, setting, outcome):
    server = serve(refuse=lambda _: saying({"content": None, "reasoning_content": "42"}))
    assert only_cell(run(*questions(1), *server.model(), setting))["outcomes"] == {outcome: 1}


@pytest.mark.parametrize(
    ("status", "words", "is_shortened"),
    [
        (400, "Input length (3150 tokens) exceeds the maximum allowed length (2042 tokens).", True),
        (500, "the request exceeds the available context size", True),
        (400, "too many tokens: total number of tokens in the prompt cannot exceed 4081", True),
        (500, "Context size has been exceeded.", False),  # llama.cpp's slots are full
    ],
)
def test_an_overflow_in_any_words_is_shortened_and_a_full_server_is_asked_again(
    run, serve, status, words, is_shortened
):
    write_jsonl("rows.jsonl", [{"question": f'<document id="a">\n{"word " * 999}\n</document>', "answer": "42"}])
    server = serve("--text", "42", refuse=lambda _: len(server.requests) == 1 and (status, words))
    assert only_cell(run("task=custom", "task.path=rows.jsonl", *server.model()))["metrics"]["correct"] == 1
    first, second = (request["messages"][-1]["content"] for request in server.requests)
    assert (len(second) < len(first)) == is_shortened


def test_time_in_a_servers_queue_is_not_the_stacks(run, serve, questions):
    def after_a_wait(_):
        time.sleep(1)
        return said("42", timings={"prompt_ms": 30, "predicted_ms": 20})

    [episode] = run(*questions(1), *serve(refuse=after_a_wait).model()).episodes.itertuples()
    assert episode.model_time_s == pytest.approx(0.05, abs=0.04) and episode.wait_time_s > 0.9


def test_a_model_that_repeats_itself_on_responses_gets_each_reasoning_back_once(run):
    def answer(request):
        ids = [item["id"] for item in request["input"] if "id" in item]
        if len(set(ids)) < len(ids):
            return error(400, "Duplicate item found")
        number = len(server.requests)
        thought = {"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": "x"}
        text = {"type": "message", "id": f"msg_{number}", "content": [{"type": "output_text", "text": "Let me see."}]}
        return {"output": [thought, text], "usage": {"input_tokens": 9, "output_tokens": 3}}

    write_jsonl("rows.jsonl", [{"question": "?", "answer": "42"}])
    with Raw(answer) as server:
        sweep = [*server.model(), "model.api=responses", "framework=tags", "strategy.max_turns=4"]
        assert only_cell(run("task=custom", "task.path=rows.jsonl", *sweep))["outcomes"] == {"limit": 1}
    assert [item["id"] for item in server.requests[-1]["input"] if item.get("type") == "reasoning"] == [
        "rs_1",
        "rs_2",
        "rs_3",
    ]


@pytest.mark.parametrize("stop_reason", ["schema_enforcement_failed", "pause_turn"])
def test_a_reply_that_did_not_end_is_no_answer(run, questions, stop_reason):
    with Raw(lambda _: anthropics("Let me", stop_reason) if len(server.requests) == 1 else anthropics("42")) as server:
        cell = only_cell(run(*questions(1), *server.model(), "model.api=messages"))
    assert cell["metrics"]["correct"] == 1 and len(server.requests) == 2


@pytest.mark.slow
def test_smolagents_forces_no_call_on_claude_or_on_a_server_that_refuses_that(run, serve, shop):
    def refuse(request):
        is_refused = request["model"] == "strict" and request["tool_choice"] == "required"
        return is_refused and (400, 'tool_choice: type "tool" and "any" are not supported for this model.')

    server = serve(reply=lambda _: "42", refuse=refuse)
    cells = run(
        *shop, *server.model(), "framework=smolagents", "model.name=anthropic/claude-haiku-5.5,strict,other"
    ).cells
    last = {request["model"]: request["tool_choice"] for request in server.requests}
    assert list(cells["correct"]) == [1] * 3
    assert last == {"anthropic/claude-haiku-5.5": "auto", "strict": "auto", "other": "required"}


@pytest.mark.slow
def test_only_calls_that_were_lost_are_noted_as_text(run, serve, shop):
    def reply(request):
        is_done = "costs 3" in json.dumps(request["messages"])
        name, arguments = ("final_answer", {"answer": "42"}) if is_done else ("price", {"item": "tea"})
        return json.dumps({"name": name, "arguments": arguments})

    for framework, is_lost in (("smolagents", False), ("plain", True)):
        results = run(*shop, *serve(reply=reply).model(), f"framework={framework}")
        assert ("as plain text" in str(results.summary["notes"])) == is_lost == (not results.cells["correct"][0])


def test_output_schemas_are_made_fit_for_each_api():
    pet = {"type": "object", "properties": {"age": {"type": "integer", "minimum": 0}, "format": {"type": "string"}}}
    schema = {"type": "object", "properties": {"pets": {"type": "array", "items": {"$ref": "#/$defs/pet"}}}}
    schema |= {"required": ["pets"], "$defs": {"pet": pet}}
    body = {"messages": [], "response_format": json_format("pets", schema)}

    sent = messages.request(body)["output_config"]["format"]["schema"]
    assert sent["additionalProperties"] is sent["$defs"]["pet"]["additionalProperties"] is False
    assert sent["$defs"]["pet"]["properties"] == {"age": {"type": "integer"}, "format": {"type": "string"}}
    as_anthropic_takes_it = body | {"response_format": json_format("pets", sent)}
    loose = with_possible_strictness(as_anthropic_takes_it)["response_format"]["json_schema"]
    assert (loose["strict"], loose["schema"]) == (False, sent)
    sent["$defs"]["pet"]["required"] = ["age", "format"]
    assert with_possible_strictness(as_anthropic_takes_it) == as_anthropic_takes_it


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        ({"prompt_tokens": 0, "completion_tokens": 0, "cost": 0}, {"input_tokens": None, "output_tokens": None}),
        ({"completion_tokens": 0}, {"input_tokens": None, "output_tokens": None}),
        ({"cached_tokens": 80}, {"cached_tokens": 80}),
        ({"num_cached_tokens": 80, "prompt_tokens_details": None}, {"cached_tokens": 80}),
        ({"prompt_tokens_details": {"cached_tokens": 0}, "cache_read_input_tokens": 80}, {"cached_tokens": 80}),
        ({"cache_read_input_tokens": 900}, {"input_tokens": 1000, "cached_tokens": 900}),
        ({"prompt_tokens_details": {"cache_creation_input_tokens": 70}}, {"cache_write_tokens": 70}),
    ],
)
def test_usage_is_read_wherever_a_server_puts_it(usage, expected):
    completion = {
        "choices": [{"message": {"content": "42"}}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 5} | usage,
    }
    assert usage_of(completion) == {"input_tokens": 100, "output_tokens": 5} | expected


def listed(server, price_list, name):
    return [
        "model=endpoint",
        f"model.name={name}",
        f"model.provider.url={server.url}",
        f"model.provider.price_list={price_list}",
    ]


@pytest.mark.parametrize("price", [[], ["model.price={input:1,output:5,cache_write:1.25}"]])
def test_the_one_hour_cache_has_its_own_price(run, questions, price):
    written = {"ephemeral_5m_input_tokens": 4000, "ephemeral_1h_input_tokens": 20_000}
    with Raw(lambda _: anthropics("42", cache_creation_input_tokens=24_000, cache_creation=written)) as server:
        cell = only_cell(
            run(*questions(1), *listed(server, "anthropic", "claude-haiku-4-5"), "model.api=messages", *price)
        )
    assert cell["cost_usd"] == pytest.approx((100 + 20 * 5 + 4000 * 1.25 + 20_000 * 2) / 1e6)


@pytest.mark.parametrize(
    ("asked", "served", "usd"),
    [
        ("flex", "flex", 0.0075),
        ("flex", None, 0.0075),
        ("priority", "default", 0.015),
        ("auto", "priority", 0.03),
        ("auto", "scale", None),
    ],
)
def test_a_call_is_priced_by_the_tier_that_served_it(run, serve, questions, asked, served, usd):
    usage = {"prompt_tokens": 10_000, "completion_tokens": 1000}
    server = serve(refuse=lambda _: said("42", usage=usage, service_tier=served))
    cell = only_cell(
        run(*questions(1), *listed(server, "openai", "gpt-6.1-terra"), f"model.extra_body.service_tier={asked}")
    )
    assert cell["cost_usd"] == (usd and pytest.approx(usd))


def test_replies_that_an_earlier_run_paid_for_are_not_paid_again(run, serve, questions):
    server = serve()
    sweep = [*questions(2), *server.model(), "model.price={input:1,output:2}", "reuse_calls=true"]
    assert run(*sweep).summary["reuse"]["paid"]["model_calls"] == 2
    shutil.rmtree("outputs/cells")
    summary = run(*sweep).summary
    assert summary["reuse"]["paid"] == {"model_calls": 0, "tokens": 0, "cost_usd": 0}
    assert summary["spent"]["tokens"] == 0 and len(server.requests) == 2


@pytest.mark.parametrize("reply", [{"content": None, "refusal": "I cannot play a user."}, {"content": " "}])
def test_a_simulators_refusal_or_silence_is_missing_and_is_never_reused(run, serve, reply):
    write_jsonl("rows.jsonl", [{"id": "1", "goal": "You want a refund.", "answer": "42"}])
    agent, user = serve("--text", "42"), serve(refuse=lambda _: saying(reply))
    sweep = ["task=custom", "task.path=rows.jsonl", *agent.model(), *user.model("simulator"), "reuse_calls=true", *ONCE]
    assert not run(*sweep).complete and agent.requests == []
    assert "the simulator" in journalled()[0].error

    user.refuse = None
    user.reply = lambda request: "###STOP###" if "42" in json.dumps(request) else "A refund, please."
    assert run(*sweep).complete
