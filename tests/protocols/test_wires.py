import asyncio
import json
import random
from collections import Counter
from contextlib import AsyncExitStack
from pathlib import Path

import httpx
import pytest

from agentweb.core.agents import Service, Tool, ToolResult
from agentweb.core.errors import InfraError
from agentweb.core.trace import Trace
from agentweb.protocols.wired import Wired
from tests.support import CHROMIUM, call, journalled, only_cell, write_jsonl

pytestmark = pytest.mark.slow

WIRES = ("standard", "mcp", "a2a", "mcp_a2a")
EVERY_WIRE = (*WIRES, "nlweb", "webmcp") if CHROMIUM else (*WIRES, "nlweb")
ANSWER = '{"summary": "found", "ids": $ids}'
SEARCH = json.dumps({"query": "red planet é", "websites": ["space.example", "food.example"]})


def requests_under_each_wire(run, serve, script, *sweep, wires=EVERY_WIRE):
    seen = {}
    for wire in wires:
        server = serve(*script)
        results = run(*sweep, *server.model(), f"protocol={wire}", "task.limit=1")
        assert results.complete
        wired = results.cells[results.cells["protocol"] == wire]
        assert (wired["wire_messages"].sum() > 0) == (wire != "standard")
        seen[wire] = Counter(json.dumps(request) for request in server.requests)
    return seen


@pytest.mark.parametrize(
    ("stacks", "wires"),
    [
        ("strategy=all framework=plain", ("standard", "mcp_a2a")),
        ("strategy=multi_agent framework=tags", WIRES),
        pytest.param("strategy=all framework=plain", EVERY_WIRE, marks=pytest.mark.soak),
        pytest.param("strategy=multi_agent framework=crewai", WIRES, marks=pytest.mark.soak),
    ],
)
def test_no_wire_changes_a_request_under_any_strategy(run, serve, web, stacks, wires):
    """Each agent makes one bad call, then a good one. The frameworks' contract has each of them under each wire."""
    script = ("--tool-rounds", 2, "--arguments", SEARCH, "--text", ANSWER, "--mistake", "missing_argument")
    seen = requests_under_each_wire(run, serve, script, *web, *stacks.split(), wires=wires)
    assert seen == dict.fromkeys(wires, seen["standard"])


TOOLS = """
import enum, pydantic, sys
class Speed(enum.Enum):
    fast = "overnight"
class Parcel(pydantic.BaseModel):
    speed: Speed
    note: str | None = "none given"
def show(z: int, a: float, big: int, text: str, items: list[int], gap: str | None = None):
    return repr((z, a, big, text, items, gap))
def nested(self: Parcel, config: dict[str, int], kernel: int | str):
    return repr((self.speed.name, self.note, config, kernel))
def fail(text: str):
    raise KeyError(text)
def leave(text: str):
    sys.exit(text[:0])
"""


def test_no_wire_changes_a_users_tool_its_arguments_or_its_errors(run, serve, questions):
    Path("tools.py").write_text(TOOLS)
    text = ' {"a": 1}\r\n'
    calls = [
        call("show", {"z": 3, "a": 0.1, "big": 2**60 + 1, "text": text, "items": [1, 2]}),
        call("nested", {"self": {"speed": "overnight", "note": None}, "config": {"b": 1, "a": 2}, "kernel": "7"}),
        call("fail", {"text": text}),
        call("fail", {"text": "half \ud800"}),
        call("leave", {"text": ""}),
        "42",
    ]
    tools = "task.tools=[tools.py:show,tools.py:nested,tools.py:fail,tools.py:leave]"

    def scripted():
        return serve(reply=lambda request: calls[len(request["messages"]) // 2 - 1])

    seen = requests_under_each_wire(run, scripted, (), *questions(), tools)
    assert seen == dict.fromkeys(EVERY_WIRE, seen["standard"])
    shown, nested, failed, _, left = (m["content"] for m in json.loads(max(seen["a2a"], key=len))["messages"][3::2])
    assert shown == repr((3, 0.1, 2**60 + 1, text, [1, 2], None))
    assert nested == "('fast', None, {'b': 1, 'a': 2}, '7')"
    assert failed.startswith("Error: KeyError") and left.startswith("Error: tried to exit")


def test_tools_go_over_mcp_and_agents_over_a2a(run, serve, web):
    server = serve("--tool-rounds", 1, "--arguments", SEARCH, "--text", ANSWER)
    metrics = only_cell(run(*web, *server.model(), "protocol=mcp_a2a", "strategy=multi_agent", "task.limit=1"))[
        "metrics"
    ]
    [episode] = journalled()
    wires = {span.name: span.data["protocol"] for span in episode.of_kind("connect")}
    assert (wires["space.example agent"], wires["space.example index"]) == ("a2a", "mcp")
    # A request and a reply each: the card and a task; initialize, initialized, tools/list and tools/call.
    assert metrics["wire_messages"] == 2 * (2 * 2 + 2 * 4)
    assert min(metrics["wire_bytes"], metrics["wire_handshake_s"], metrics["wire_call_s"]) > 0


@pytest.mark.parametrize(
    ("wire", "discovery", "result"), [("mcp", "inputSchema", "isError"), ("a2a", "skills", "artifacts")]
)
def test_the_raw_view_shows_real_documents_once(run, serve, web, wire, discovery, result):
    for strategy in ("classical", "tool_e"):
        server = serve("--tool-rounds", 2)
        fan_out = ["strategy.fan_out=1"] if strategy == "tool_e" else []
        run(
            *web,
            *server.model(),
            f"protocol={wire}",
            "protocol.view=raw",
            "task.limit=1",
            f"strategy={strategy}",
            *fan_out,
        )
        messages = server.requests[-1]["messages"]
        assert "".join(message["content"] or "" for message in messages).count(f'"{discovery}"') == 1
        assert result in json.loads(messages[-1]["content"].splitlines()[-1])


@pytest.mark.parametrize(("protocol", "method"), [("mcp_prompt", "tools/call"), ("a2a_prompt", "SendMessage")])
def test_the_envelope_is_only_in_the_prompt(run, serve, questions, protocol, method):
    server = serve("--tool-rounds", 1)
    cell = only_cell(run(*questions(1), *server.model(), f"protocol={protocol}", "task.tools=datetime"))
    sent = server.requests[0]["messages"][1]["content"]
    assert (json.loads(sent)["method"], "What is answer 0?" in sent, cell["metrics"]["wire_messages"]) == (
        method,
        True,
        0,
    )


@pytest.mark.soak
def test_a_hundred_sites_and_64_episodes_at_once_attribute_every_call(run, serve):
    write_jsonl("c.jsonl", [{"id": f"page{n}", "site": f"site{n}", "text": f"Page {n}"} for n in range(100)])
    write_jsonl("q.jsonl", [{"id": n, "question": f"question{n}", "doc_ids": ["page0"]} for n in range(64)])

    def sites_for(question):
        return [f"site{n}" for n in random.Random(question).sample(range(100), 2)]

    def reply(request):
        question = request["messages"][1]["content"]
        if len(request["messages"]) == 2:
            user = "websites" in json.dumps(request["tools"])
            return call("search", {"query": question} | ({"websites": sites_for(question)} if user else {}))

    server = serve("--text", ANSWER, "--latency-ms", 100, reply=reply)
    sweep = ("corpus=files", "corpus.path=c.jsonl", "task.path=q.jsonl", "task.limit=null", "strategy=multi_agent")
    results = run(*sweep, *server.model(), "protocol=mcp,a2a", "executor.concurrency=64")
    assert results.complete
    episodes = journalled()
    in_flight = (
        sum(0 <= one.started_at - other.started_at < other.duration_s for other in episodes) for one in episodes
    )
    assert max(in_flight) >= 64
    assert sum(cell["model_calls"] for cell in results.summary["cells"]) == len(server.requests) == 2 * 64 * 6
    for episode in episodes:
        sites = sites_for(episode.input["question"])
        assert {span.name for span in episode.of_kind("connect")} == {
            f"{s} {k}" for s in sites for k in ("agent", "index")
        }
        assert json.loads(episode.answer)["ids"] == [site.replace("site", "page") for site in sites]
        for span in episode.of_kind("model"):
            system, asked = (episode.messages[number]["content"] for number in span.data["messages"][:2])
            assert asked == episode.input["question"]
            if span.data["role"] == "content":
                request = episode.spans[episode.spans[span.parent].parent]
                assert request.kind == "request" and f"website is {request.data['site']}:" in system


def test_no_model_call_is_made_for_an_episode_that_has_ended(run, serve, web):
    user = serve("--tool-rounds", 1, "--arguments", SEARCH)
    content = serve("--tool-rounds", 99, "--latency-ms", 1000)  # CrewAI itself ends an agent after five such calls
    sweep = [
        *web,
        *user.model(),
        *content.model("content_model"),
        "strategy=multi_agent",
        "protocol=" + ",".join(WIRES),
    ]
    # A content agent that outlived one of the first four episodes would call during the next four, off the record.
    limits = ["executor.episode_timeout_s=3", "executor.episode_retries=0", "executor.concurrency=4", "task.limit=2"]
    cells = run(*sweep, *limits, "framework=crewai", "strategy.content_max_turns=99").cells
    assert list(cells["missing"]) == [2] * len(WIRES)
    recorded = [
        (span, episode)
        for episode in journalled()
        for span in episode.of_kind("model")
        if span.data["role"] == "content"
    ]
    assert len({request["seed"] for request in content.requests}) == 2
    assert len(content.requests) <= sum(span.start_s < episode.duration_s for span, episode in recorded)


async def test_an_internal_server_refuses_strangers_and_times_only_the_wire():
    async def slow(arguments):
        await asyncio.sleep(3.3)
        if arguments:
            raise InfraError("the index is gone")
        return ToolResult("done")

    service = Service("s", "", (Tool("slow", "", {"type": "object"}, slow),))
    calls = []
    async with AsyncExitStack() as cleanup:
        for wire in ("mcp", "a2a"):
            warm, protocol = Wired(tools=wire, agents=wire), Wired(tools=wire, agents=wire, timeout_s=3)
            cleanup.push_async_callback(warm.close)
            cleanup.push_async_callback(protocol.close)
            await warm.connect(service, Trace(), cleanup)  # the imports are not the wire's time
            [tool] = (await protocol.connect(service, Trace(), cleanup)).tools
            async with httpx.AsyncClient(trust_env=False) as stranger:
                refused = await stranger.post(f"http://127.0.0.1:{await protocol._loopback._port}/0/{wire}")
            assert refused.status_code == 401
            calls += [tool.call({}), tool.call({"fail": 1})]
        results = await asyncio.gather(*calls, return_exceptions=True)
    assert [done.text for done in results[::2]] == ["done"] * 2
    assert [str(failed) for failed in results[1::2]] == ["the index is gone"] * 2
