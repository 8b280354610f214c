"""`agentweb serve` as pages, llms.txt, /ask, WebMCP tools and sketches."""

import json
import re
import subprocess
from pathlib import Path

import httpx
import pytest

from agentweb import UserError
from agentweb.cli.main import main
from agentweb.corpora.published_sketch import fetch_sketches
from agentweb.corpora.search.encoder import Encoder
from agentweb.corpora.site_list import read_sketch_addresses
from agentweb.protocols.webmcp.browser import shared_browser
from tests.support import AGENTWEB, PAGES, QUERIES, ScriptedServer, needs_chromium, write_jsonl

pytestmark = pytest.mark.slow

MARKUP = "</main><script>document.title = 'ran'</script> [a](http://b.example)"
ODD_IDS = ["a/mcp", "a b", "a%20b", "https://space.example/x?y=1#z"]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """The corpus's overrides, and the list of its sites."""
    folder = tmp_path_factory.mktemp("served")
    pages = [{"_id": name, "site": site, "text": text} for name, site, text in PAGES]
    pages += [{"_id": name, "site": "odd.example", "title": MARKUP, "text": f"{MARKUP} {name}!"} for name in ODD_IDS]
    write_jsonl(folder / "corpus.jsonl", pages)
    corpus = ["corpus=files", f"corpus.path={folder / 'corpus.jsonl'}"]
    script = (
        "--tool-rounds",
        1,
        "--arguments",
        '{"query": "red planet"}',
        "--text",
        '{"summary": "Red.", "ids": $ids}',
    )
    with ScriptedServer(*script) as model:
        command = [*AGENTWEB, "serve", "--port", "0", *corpus, *model.model()]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=folder) as process:
            try:
                yield corpus, get(process.stdout.readline().split()[-1]).json()
            finally:
                process.terminate()


def get(url, **options):
    return httpx.get(url, trust_env=False, **options)


def root_of(served, site):
    return next(entry["nlweb"] for entry in served[1] if entry["site"] == site).removesuffix("ask")


def test_ask_replies_validate_against_nlweb_cores_models(served):
    models = pytest.importorskip("nlweb_core.protocol.models")
    url = root_of(served, "space.example") + "ask"

    def ask(text, mode="list", **query):
        request = models.AskRequest(query=models.Query(text=text, **query), prefer=models.Prefer(mode=mode))
        return httpx.post(url, json=request.model_dump(by_alias=True), trust_env=False, timeout=60).json()

    listed = models.AnswerResponseConvSearch.model_validate(ask("red planet", max_results=2)).results
    assert (len(listed), listed[0].text) == (2, PAGES[3][2])
    summarized = models.AnswerResponseConvSearch.model_validate(ask("red planet", "summarize")).results
    assert [item.text for item in summarized[:2]] == ["Summary: Red.", PAGES[3][2]]
    assert "empty" in models.FailureResponse.model_validate(ask(" ")).error.message
    for body in (b"{", b"{}", b'{"query": {"text": 3}}'):
        refused = httpx.post(url, content=body, trust_env=False)
        assert refused.status_code == 400
        assert models.FailureResponse.model_validate(refused.json()).error.code == "INVALID_QUERY"

    deep = httpx.post(url.replace("/ask", "/mcp"), content=b"[" * 100_000, trust_env=False)
    assert deep.status_code == 400 and "100 levels" in deep.text

    older = get(url, params={"query": "red planet"}).json()["results"][0]
    assert older.keys() >= {"url", "name", "site", "score", "description", "schema_object"}
    streamed = get(url, params={"query": "red planet", "streaming": "true"}).text
    assert json.loads(streamed.splitlines()[0].removeprefix("data: "))["results"][0] == older


def test_llms_txt_parses_and_leads_to_every_page(served):
    parse = pytest.importorskip("llms_txt").parse_llms_file
    root = root_of(served, "odd.example")
    sites = parse(get(root.partition("sites/")[0] + "llms.txt").text).sections["Sites"]
    assert len(sites) == 4 and f"{root}llms.txt" in [link["url"] for link in sites]
    parsed = parse(get(f"{root}llms.txt").text)
    assert parsed.title == "odd.example"
    pages = [get(link["url"]).text for link in parsed.sections["Pages"]]
    assert sorted(re.search(r"b\.example\) ([^<]*)!</main>", page)[1] for page in pages) == sorted(ODD_IDS)
    assert get(f"{root}pages/mars").status_code == 404  # another site's


@needs_chromium
async def test_in_a_browser_a_pages_text_stays_text_and_its_tools_work(served):
    home = get(root_of(served, "odd.example") + "pages/a%20b")

    async def fulfil(route):
        sent = route.request
        reply = httpx.request(sent.method, sent.url, content=sent.post_data_buffer, trust_env=False, timeout=60)
        await route.fulfill(body=reply.content, content_type=reply.headers["content-type"])

    async with shared_browser() as browser, browser.page(is_ours=False) as page:
        await page.route("**/*", fulfil)
        await page.goto(str(home.url))
        assert (await page.title(), await page.inner_text("main")) == (MARKUP, f"{MARKUP} a b!")
        search = """async () => {
            const tool = (await document.modelContext.getTools()).find((tool) => tool.name == "search");
            return document.modelContext.executeTool(tool, {query: "title"});
        }"""
        assert "<document id=" in json.loads(await page.evaluate(search))["content"][0]["text"]


@pytest.mark.parametrize("protocol", ["mcp", "nlweb", pytest.param("webmcp", marks=needs_chromium)])
def test_routing_to_remote_sites_ranks_as_it_does_at_home(run, served, protocol):
    corpus, listing = served
    write_jsonl("sites.jsonl", [{key: entry[key] for key in ("site", "sketch", protocol)} for entry in listing])
    write_jsonl("q.jsonl", [{"question": text, "doc_ids": [page]} for _, text, page in QUERIES[:2]])
    sweep = ["task.path=q.jsonl", "strategy=routed,tool_e", "strategy.agent=false", "strategy.fan_out=1"]
    columns = ["strategy", "ndcg_at_1", "sites_contacted", "sketch_bytes"]
    remote = run(*sweep, "corpus=remote", "corpus.sites_file=sites.jsonl").cells
    assert remote[columns].values.tolist() == run(*sweep, *corpus).cells[columns].values.tolist()
    assert list(remote["ndcg_at_1"]) == [1, 1] and (remote["wire_messages"] > 0).all()


def test_a_sketch_of_another_encoder_or_none_at_all_is_refused(served):
    write_jsonl("sites.jsonl", served[1])
    with pytest.raises(UserError, match="made with the encoder all-MiniLM-L6-v2"):
        fetch_sketches(read_sketch_addresses(Path("sites.jsonl")), Encoder(name="another/encoder"))
    write_jsonl("sites.jsonl", [{"site": "a", "sketch": root_of(served, "odd.example") + "llms.txt"}])
    with pytest.raises(UserError, match="is not a sketch"):
        fetch_sketches(read_sketch_addresses(Path("sites.jsonl")), Encoder())


@pytest.mark.parametrize(
    "headers", [{"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}, {"Referer": "https://b.example/"}]
)
def test_another_sites_page_cannot_make_the_model_answer(served, headers):
    url = root_of(served, "space.example")
    asked = {"query": "red planet", "mode": "summarize", "streaming": "false"}
    assert get(url + "ask", params=asked, headers=headers).status_code == 403
    assert get(url + "llms.txt", headers=headers).status_code == 200


def test_serving_keeps_to_the_budget(served, serve):
    model = serve("--text", '{"summary": "Red.", "ids": []}')
    command = [*AGENTWEB, "serve", "--port", "0", *served[0], *model.model(), "budget.tokens=1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = root_of((None, get(process.stdout.readline().split()[-1]).json()), "space.example") + "ask"
            for _ in range(3):
                get(url, params={"query": "red planet", "mode": "summarize", "streaming": "false"})
            assert len(model.requests) == 1 and "Mars" in get(url, params={"query": "red planet"}).text
        finally:
            process.terminate()


@pytest.mark.parametrize("target", ["../../private/diary.md", "../../private"])
def test_serving_follows_no_link_out_of_the_corpus(target, capsys):
    for name in ("pages/help/a.md", "private/diary.md"):
        Path(name).parent.mkdir(parents=True)
        Path(name).write_text("Some words.")
    Path("pages/help/inside.md").symlink_to("a.md")
    Path("pages/help/more.md").symlink_to(target)
    assert main(["serve", "--port", "0", "--no-agents", "corpus=files", "corpus.path=pages"]) == 2
    assert "more.md" in capsys.readouterr().err
