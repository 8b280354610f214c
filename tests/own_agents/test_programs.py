"""What Claude Code, Codex and their kin send. `benchmarks/own_agents.py` runs the programs themselves."""

import json

import openai
import pytest

from benchmarks.programs import COMMANDS
from tests.own_agents.test_command import program
from tests.own_agents.test_listener import HELLO, SMALLEST, gateway  # noqa: F401
from tests.scripted_endpoint import error, http
from tests.support import ROOT, ScriptedServer, call, journalled, only_cell

# ruff: noqa: F811


def offered(request):
    return [tool["function"]["name"] for tool in request["tools"]]


def test_the_manual_has_the_commands_that_the_benchmark_runs():
    page = " ".join((ROOT / "docs/agents.md").read_text().replace("\\\n", "").split())
    assert [name for name, command in COMMANDS.items() if command.removeprefix("python ") not in page] == []


@pytest.mark.parametrize("path", SMALLEST)
async def test_a_field_that_cannot_change_the_reply_is_set_aside_and_listed(gateway, path):
    fields = {"client_metadata": {"turn": "1"}, "chat_template_kwargs": {"enable_thinking": False}, "trace_id": "t"}
    async with gateway.agent() as (grant, trace):
        assert (await gateway.post(grant, path, SMALLEST[path] | fields))[0] == 200
    assert trace.spans[0].data["set_aside"] == list(fields) and not fields.keys() & gateway.server.requests[0].keys()


async def test_a_deferred_tool_is_offered_once_the_conversation_has_loaded_it(gateway):
    tools = [
        {"name": name, "input_schema": {"type": "object"}, "defer_loading": name != "find"}
        for name in ("find", "a", "b")
    ]
    search = {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "find", "input": {}}]}
    found = {"type": "tool_result", "tool_use_id": "1", "content": [{"type": "tool_reference", "tool_name": "b"}]}
    async with gateway.agent() as (grant, _):
        for messages in (HELLO, [*HELLO, search, {"role": "user", "content": [found]}]):
            await gateway.post(grant, "messages", {"messages": messages, "tools": tools})
    assert list(map(offered, gateway.server.requests)) == [["find"], ["find", "b"]]


async def test_custom_and_namespaced_tools_go_to_the_model_and_come_back_as_what_they_are(gateway):
    spaces = [
        {"type": "namespace", "name": "functions", "tools": [{"type": "custom", "name": "exec"}]},
        {"type": "namespace", "name": "clock", "tools": [{"type": "function", "name": "sleep"}]},
    ]
    items = [{"type": "additional_tools", "role": "developer", "tools": spaces}, *HELLO]
    replies = iter([call("exec", {"input": "1 + 1"}), call("clock__sleep", {"ms": 1}), "Done"])
    gateway.server.reply = lambda _: next(replies)
    async with (
        gateway.agent() as (grant, _),
        openai.AsyncOpenAI(base_url=f"{grant.origin}/v1", api_key=grant.key) as client,
    ):
        for kind in ("custom_tool_call", "function_call", "message"):
            async with client.responses.stream(model="any", input=items) as stream:
                [item] = (await stream.get_final_response()).output
            assert item.type == kind
            if kind != "message":
                result = {"type": f"{kind}_output", "call_id": item.call_id, "output": "2"}
                items += [item.model_dump(exclude_none=True, warnings=False), result]
    assert (items[2]["input"], items[4]["namespace"], items[4]["name"]) == ("1 + 1", "clock", "sleep")
    last = gateway.server.requests[-1]
    sent = [one["function"]["name"] for message in last["messages"] for one in message.get("tool_calls", ())]
    assert offered(last) == sent == ["exec", "clock__sleep"]


@pytest.mark.parametrize(
    ("path", "field"), [("messages/count_tokens", "messages"), ("responses/input_tokens", "input")]
)
async def test_tokens_are_counted_with_no_call(gateway, path, field):
    async with gateway.agent() as (grant, _):
        status, reply = await gateway.post(grant, path, {field: [{"role": "user", "content": "the cat sat " * 500}]})
    assert status == 200 and reply["input_tokens"] == pytest.approx(1500, rel=0.1) and not gateway.server.requests


class Embedding(ScriptedServer):
    async def route(self, method, path, body):
        if path != "/v1/embeddings":
            return await super().route(method, path, body)
        if json.loads(body)["model"] != "text-embedding-3-small":
            return error(404, "no such model")
        return http(200, {"data": [{"embedding": [42]}], "usage": {"prompt_tokens": 1000, "total_tokens": 1000}})


@pytest.mark.parametrize("name", ["text-embedding-3-small", "other"])
def test_embeddings_are_passed_on_and_metered_and_use_up_no_turn(run, questions, name):
    code = f"""
key = {{"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}}
for _ in range(3):
    reply = post(os.environ["OPENAI_BASE_URL"] + "/embeddings", {{"model": "{name}", "input": ["tea"]}}, key)
print(reply["data"][0]["embedding"][0])"""
    with Embedding() as server:
        model = [
            "model=endpoint",
            "model.name=gpt-6-luna",
            f"model.provider.url={server.url}",
            "model.provider.price_list=openai",
        ]
        cell = only_cell(run(*questions(1), *model, *program(code), "strategy.max_turns=1", "report=true"))
    if name == "other":
        assert all(episode.missing and "no embeddings from other" in episode.error for episode in journalled())
    else:
        assert (cell["metrics"]["correct"], cell["input_tokens"], cell["cost_usd"]) == (1, 3000, pytest.approx(6e-5))
