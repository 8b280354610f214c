"""How each reader and parser grows with its input, and how soon input past a limit is refused.

Each is timed on an input and on ten times that, as the least CPU time of three runs. Each refusal is a whole
`agentweb plan`, in a process that may have 2 GB of data.
"""

import gzip
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

import openpyxl
import pandas as pd
from openpyxl.styles import PatternFill

import agentweb
from agentweb.core.answers import json_values, parse_ranking, without_thinking
from agentweb.core.schemas import object_schema
from agentweb.experiment.results.votes import vote_in
from agentweb.files.judgements import read_judged_queries
from agentweb.files.pages import html_text, read_page
from agentweb.frameworks.tags import actions_in
from agentweb.models.prompted import as_calls
from agentweb.scoring.matching import grade
from agentweb.tasks.custom import Custom
from tests.support import AGENTWEB

MOST_GROWTH, MOST_MEMORY, SOON_S = 15, 2 << 30, 10
Work = Callable[[], object]


def written(name: str, text: str) -> Path:
    Path(name).write_text(text)
    return Path(name)


def rows(count: int) -> list[dict[str, str]]:
    return [{"question": f"What is {number}?", "answer": str(number)} for number in range(count)]


def reading(path: Path) -> Work:
    return lambda: Custom(path=path).load(None)


def table(count: int, name: str) -> Work:
    frame = pd.DataFrame(rows(count))
    {"csv": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}[name.rpartition(".")[2]](
        name, index=False
    )
    return reading(Path(name))


def coloured(count: int) -> Work:
    book = openpyxl.Workbook()
    for number, row in enumerate([{"question": "question", "answer": "answer"}, *rows(count)], 1):
        book.active.append(list(row.values()))
        book.active.cell(number, 16384).fill = PatternFill("solid", fgColor="FFFF00")
    book.save("coloured.xlsx")
    return reading(Path("coloured.xlsx"))


def wide(count: int) -> Work:
    pd.DataFrame([row | {f"c{number}": "x" for number in range(count)} for row in rows(3)]).to_csv(
        "wide.csv", index=False
    )
    written("agent.py", "def answer(message):\n    return '1'")
    sweep = "task=custom task.path=wide.csv framework=own/python framework.function=agent.py:answer tracking=none"
    return lambda: agentweb.run(f"{sweep} output_dir={tempfile.mkdtemp(dir='.')}")


def spans(count: int) -> Work:
    said = {"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": "Hello"}
    made = [{"traceId": str(number // 10), "attributes": said} for number in range(count)]
    return reading(written("spans.json", json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": made}]}]})))


def judged(count: int) -> Work:
    topics = written("topics.tsv", "".join(f"{number}\tquery {number}\n" for number in range(count)))
    qrels = written("qrels.txt", "".join(f"{number} 0 d{number} 1\n" for number in range(count)))
    return lambda: read_judged_queries(topics, qrels)


def on(parse: Callable[[str], object], piece: str) -> Callable[[int], Work]:
    return lambda count: lambda: parse(piece * count)


def graded(gold: str) -> Callable[[str], object]:
    return lambda reply: grade(reply, {"answers": [gold]}, "Which is it?")


VOTE = object_schema(reason={"type": "string"}, correct={"type": "boolean"})
GROWING: dict[str, tuple[Callable[[int], Work], int]] = {
    "CSV, rows": (lambda count: table(count, "q.csv"), 1000),
    "Excel, rows": (lambda count: table(count, "q.xlsx"), 500),
    "Excel with a coloured cell in column XFD, rows": (coloured, 30),
    "Parquet, rows": (lambda count: table(count, "q.parquet"), 1000),
    "JSON, rows": (lambda count: reading(written("q.json", json.dumps(rows(count)))), 1000),
    "JSON Lines, rows": (lambda count: reading(written("q.jsonl", "\n".join(map(json.dumps, rows(count))))), 1000),
    "a whole run with its report, columns": (wide, 190),
    "OpenTelemetry, spans": (spans, 2000),
    "TREC topics and qrels, queries": (judged, 1000),
    "HTML, rows of a table": (on(html_text, "<tr><td>a kettle</td><td>25 euros</td></tr>"), 400),
    "HTML, scripts": (on(html_text, "<script>a()</script><p>text"), 400),
    "HTML, open tags": (on(html_text, "<div><b>text"), 400),
    "Markdown with JSX, lines": (on(lambda text: read_page(written("p.mdx", text)), "<Note a `b ``` c\n"), 2000),
    "tags, <answer> with no end": (on(lambda text: actions_in(text, ["answer"]), "<answer>"), 12_500),
    "prompted calls, openings": (on(lambda text: as_calls(text, 1), '{"tool": "a", '), 1000),
    "JSON in a reply, brackets": (on(lambda text: list(json_values(text)), '[{"a": '), 1000),
    "a ranking, brackets": (on(parse_ranking, "[a, "), 1000),
    "reasoning, openings": (on(without_thinking, "<think>a"), 5000),
    "a judge's vote, quotation marks": (
        on(lambda text: vote_in(f'{{"reason": "{text}', VOTE, is_cut_off=False), 'a "b" '),
        150,
    ),
    "correct, words": (on(graded("New York"), "not new or york, "), 100),
    "correct, numbers": (on(graded("12"), "11 or 12, "), 150),
    "correct, codes": (on(graded("KT-2041-BL"), "KT-2041-B a-"), 150),
    "correct, addresses": (on(graded("ann@shop.example"), "a.b@c."), 300),
    "correct, items": (on(graded("red, green, blue"), "red, green, blue, "), 100),
}


def least_time(work: Work) -> float:
    times = []
    for _ in range(3):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def far_row() -> str:
    table(1, "near.xlsx")
    with zipfile.ZipFile("near.xlsx") as near, zipfile.ZipFile("far.xlsx", "w") as far:
        for name in near.namelist():
            far.writestr(name, near.read(name).replace(b'<row r="2"', b'<row r="2000000000"'))
    return "task.path=far.xlsx"


def many_rows() -> str:
    with gzip.open("many.csv.gz", "wb") as file:
        file.writelines([b"question,answer\n", *[b"What is the price of a kettle?,25 euros\n" * 50_000] * 100])
    return "task.path=many.csv.gz task.limit=5"


def preset(text: str) -> str:
    Path("mine/sweeps").mkdir(parents=True, exist_ok=True)
    written("mine/sweeps/big.yaml", f"# @package _global_\n{text}")
    return "--config-dir mine +sweeps=big task.path=q.csv"


def with_row(row: dict[str, str]) -> str:
    return f"task.path={written('row.jsonl', json.dumps({'question': '?'} | row))}"


ALIASES = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(5))
PAST_A_LIMIT: dict[str, Callable[[], str]] = {
    "5,000 columns": lambda: with_row({f"c{number}": "x" for number in range(5000)}),
    "a gold of 10 MB": lambda: with_row({"answer": "word " * 2_000_000}),
    "a question of 10 MB": lambda: with_row({"question": "word " * 2_000_000}),
    "an Excel row numbered 2,000,000,000": far_row,
    "200 MB of rows, gzipped": many_rows,
    "trials=100000000": lambda: "task.path=q.csv trials=100000000",
    "a preset nested 200 deep": lambda: preset("a: " + "[" * 200 + "]" * 200),
    "a preset with five levels of ten aliases": lambda: preset(ALIASES),
}


def refusal(words: str) -> tuple[float, str]:
    """How long it took, and its message. Empty if it was no refusal."""

    def capped() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))

    began = time.monotonic()
    command = [*AGENTWEB, "plan", *sorted(["task=custom", *words.split()], key=lambda word: "=" in word)]
    ended = subprocess.run(
        command, capture_output=True, text=True, preexec_fn=capped, env=os.environ | {"COLUMNS": "200"}
    )
    return time.monotonic() - began, ended.stderr.strip() if ended.returncode == 2 else ""


def main() -> None:
    passed = True
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, (make, count) in GROWING.items():
            small, large = least_time(make(count)), least_time(make(10 * count))
            passed &= large <= MOST_GROWTH * small
            print(f"{name:<48}{count:>7,}: {small:7.4f} s   x10: {large:7.4f} s   {large / small:4.1f} times")
        for name, words in PAST_A_LIMIT.items():
            seconds, message = refusal(words())
            passed &= bool(message) and seconds < SOON_S
            print(f"{name:<44}{seconds:5.1f} s  {message[:130] or 'NOT REFUSED'}")
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
