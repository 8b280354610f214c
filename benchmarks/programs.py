"""Claude Code, Codex and browser-use, each run by the command in docs/agents.md against a scripted model."""

import functools
import http.server
import json
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agentweb.core.data import Json
from agentweb.models.prompted import text_of
from tests.support import ScriptedServer, call

EXAMPLES = Path(__file__).parent.parent / "examples"
COMMANDS = {
    "claude": """sh -c "claude -p --mcp-config $AGENTWEB_MCP_FILE --allowedTools mcp__agentweb\"""",
    "codex": (
        'sh -c "codex exec --skip-git-repo-check -c model_provider=gateway -c model_providers.gateway.name=gateway '
        "-c model_providers.gateway.base_url=$OPENAI_BASE_URL -c model_providers.gateway.env_key=OPENAI_API_KEY "
        "-c mcp_servers.agentweb.url=$AGENTWEB_MCP_URL "
        '-c mcp_servers.agentweb.default_tools_approval_mode=approve"'
    ),
    "browser-use": "python browser_agent.py",
}
TOOL = '''def shelf_of(item: str) -> str:
    """The shelf on which an item is kept."""
    return "shelf K" + str(len(item))
'''
_SHELF = re.compile(r"shelf (K\d+)")


class ShelfServer(ScriptedServer):
    """Has the program look an item's shelf up, and repeats it. Nothing but the tool or the page knows the shelf."""

    def __init__(self, site: str) -> None:
        super().__init__(reply=self.next_message)
        self._site = site
        self.tokens: dict[str, list[int]] = {}
        """Input and output, by model."""

    def next_message(self, request: Json) -> Json | str:
        said = "\n".join(map(text_of, request["messages"]))
        tools = [tool["function"]["name"] for tool in request.get("tools", ())]
        found, item = _SHELF.search(said), re.findall(r"Where is the (\w+)", said)[0]
        if "response_format" in request:  # browser-use writes its actions as JSON
            opening = {"navigate": {"url": f"{self._site}/{item}.html", "new_tab": False}}
            action = {"done": {"text": found[1], "success": True}} if found else opening
            notes = dict.fromkeys(("thinking", "evaluation_previous_goal", "memory", "next_goal"), "")
            return json.dumps(notes | {"action": [action]})
        if found:
            return found[1]
        if "exec" in tools:  # Codex calls tools from JavaScript
            return dict(call("exec", {"input": f"text(await tools.mcp__agentweb__shelf_of({{item: '{item}'}}))"}))
        if "mcp__agentweb__shelf_of" in tools:
            return dict(call("mcp__agentweb__shelf_of", {"item": item}))
        return dict(call("ToolSearch", {"query": "select:mcp__agentweb__shelf_of", "max_results": 1}))

    async def chat(self, body: bytes) -> bytes:
        reply: bytes = await super().chat(body)
        usage = json.loads(reply.partition(b"\r\n\r\n")[2])["usage"]
        counts = self.tokens.setdefault(json.loads(body)["model"], [0, 0])
        counts[0] += usage["prompt_tokens"]
        counts[1] += usage["completion_tokens"]
        return reply


class _QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def shelves(folder: Path) -> Iterator[str]:
    """A project with a question, a tool and a page, and the address of its site."""
    (folder / "questions.csv").write_text("question,answer\nWhere is the lantern?,K7\n")
    (folder / "tools.py").write_text(TOOL)
    (folder / "lantern.html").write_text("<title>Lantern</title><p>It is on shelf K7.")
    (folder / "browser_agent.py").write_bytes((EXAMPLES / "browser_agent.py").read_bytes())
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(_QuietHandler, directory=folder)) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{site.server_port}"
        site.shutdown()


@contextmanager
def bare_environment(home: Path, programs: Path) -> Iterator[None]:
    """No login, no settings and no key."""
    before = dict(os.environ)
    os.environ.clear()
    os.environ |= {"HOME": str(home), "PATH": f"{programs}{os.pathsep}{before['PATH']}"}
    try:
        yield
    finally:
        os.environ.clear()
        os.environ |= before
