"""Writes what a release stores, for every later one to open: `python -m tests.released.write VERSION`."""

import os
import shutil
import sys
from pathlib import Path

import agentweb
from agentweb.cli.main import main
from tests.support import PAGES, QUERIES, ScriptedServer, write_jsonl

SWEEP = [
    "corpus=files",
    "corpus.path=pages.jsonl",
    "task=qa",
    "task.path=questions.jsonl",
    "task.tools=[requests_get]",
    "task.web.mode=record",
    "task.web.recording=web.sqlite",
    "strategy=classical,routed",
    "model.deployment=scripted",
    "judge.deployment=scripted",
    "executor=local",
    "tracking=none",
    "report=false",
    "name=kept",
]
SCRIPT = ("--tool-rounds", 1, "--arguments", '{"query": "red planet"}', "--text", "mars")
CONVERSATION = [
    "task=custom",
    "task.path=turns.jsonl",
    "task.environment=notebook.py:Notebook",
    "protocol=standard,mcp",
    "reuse_calls=true",
    "model.deployment=scripted",
    "executor=local",
    "tracking=none",
    "report=false",
    "output_dir=later",
    "name=talk",
]
"""Stored since 0.2.0, with its baseline."""
NOTEBOOK = '''class Notebook:
    def __init__(self) -> None:
        self.notes: list[str] = []

    def note(self, query: str) -> str:
        """Keep a note."""
        self.notes.append(query)
        return "Kept."
'''

if __name__ == "__main__":
    folder = Path(__file__).parent / sys.argv[1]
    folder.mkdir()
    os.chdir(folder)
    os.environ["AGENTWEB_CACHE"] = "cache"
    write_jsonl("pages.jsonl", [{"id": name, "site": site, "text": text} for name, site, text in PAGES])
    write_jsonl("questions.jsonl", [{"id": name, "question": text, "answer": page} for name, text, page in QUERIES])
    write_jsonl("turns.jsonl", [{"turns": ["Note the planet.", "Which?"], "expected_calls": ["note"]}])
    Path("notebook.py").write_text(NOTEBOOK)
    with ScriptedServer(*SCRIPT) as server:
        agentweb.run([*server.model(), *server.model("judge"), *SWEEP])
        agentweb.run([*server.model(), *CONVERSATION])
    main(["baseline", "later/sweeps/talk"])
    for path in folder.rglob("provenance.json"):
        path.write_text(path.read_text().replace(str(folder), "."))
    for name in ("sources", "vectors"):  # the first is named by this machine's paths, and an index needs neither
        shutil.rmtree(f"cache/{name}")
    for path in [*folder.rglob("lock"), *folder.rglob(".scored"), *folder.rglob(".gitignore")]:
        path.unlink()
