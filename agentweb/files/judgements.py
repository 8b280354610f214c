"""Queries and their relevance judgements: BEIR's files, and TREC's topics and qrels."""

import itertools
import math
import re
from collections.abc import Iterator
from pathlib import Path

from agentweb.core.errors import UserError
from agentweb.core.samples import Dataset, Example, Sample
from agentweb.core.text import counted
from agentweb.files.columns import Columns, Row
from agentweb.files.json_files import is_json
from agentweb.files.rows import with_unique_ids
from agentweb.files.tables import read_rows
from agentweb.files.text import binary_kind, check_size, read_lines, read_text

QUERIES = Columns(
    {"id": ["qid", "query_id", "topic", "num"], "query": ["text", "question", "title"], "metadata": []},
    required=["id", "query"],
)
QRELS = Columns(
    {
        "query_id": ["qid", "query", "topic", "topic_id"],
        "doc_id": ["corpus_id", "docno", "document_id", "document", "pid"],
        "score": ["relevance", "rel", "label", "grade", "judgement", "judgment"],
    },
    required=["query_id", "doc_id"],
)


def read_judged_queries(queries: Path, qrels: Path) -> Dataset:
    """A sample for each query that has a relevant document."""
    check_size(queries)
    dataset = Dataset([])
    judged = _read_qrels(qrels, dataset.notes)
    rows = dict(with_unique_ids(_query_rows(queries), "query", dataset.notes))
    if not judged.keys() & rows.keys():  # TREC's topics are often 051 where its qrels say 51
        rows = {name.lstrip("0") or "0": row for name, row in rows.items()}
    for name, relevance in judged.items():
        if name in rows and max(relevance.values()) > 0:
            gold = {"relevance": {document: grade for document, grade in relevance.items() if grade > 0}}
            metadata = rows[name].values.get("metadata")
            if isinstance(metadata, dict) and metadata.get("answer"):
                gold["answers"] = [str(metadata["answer"])]  # type: ignore[assignment]
            dataset.examples.append(Example(Sample(name, {"question": rows[name].text("query")}), gold))
    if unknown := [name for name in judged if name not in rows]:
        dataset.notes.append(f"{qrels}: {counted(unknown, 'judged query')} not in {queries.name}.")
    if not dataset.examples:
        raise UserError(f"{qrels}: no query of {queries} has a relevant document. Do their query ids match?")
    return dataset


def _read_qrels(path: Path, notes: list[str]) -> dict[str, dict[str, int]]:
    check_size(path)
    judged: dict[str, dict[str, int]] = {}
    repeats = []
    for row in _table(path, QRELS, {3: ["query_id", "doc_id", "score"], 4: ["query_id", "", "doc_id", "score"]}):
        query, document = row.id("query_id"), row.id("doc_id")
        grade = _grade(row) if "score" in row.values else 1
        if not query or not document:
            raise UserError(f"{row.where}: a judgement needs a query id and a document id.")
        if document in judged.setdefault(query, {}):
            if judged[query][document] != grade:
                raise UserError(f"{row.where}: {document} is judged twice for query {query}, with different grades.")
            repeats.append(f"{query}/{document}")
        judged[query][document] = grade
    if repeats:
        notes.append(f"{path}: {counted(repeats, 'duplicate judgement')} counted once.")
    return judged


def _grade(row: Row) -> int:
    try:
        grade = float(row.text("score").replace(",", ".").replace("−", "-"))
    except ValueError:
        grade = math.nan
    if not grade.is_integer():
        raise UserError(f"{row.where}: the relevance {row.text('score')!r} is not a whole number.")
    return int(grade)


def _query_rows(path: Path) -> Iterator[Row]:
    if not _is_plain_text(path) or "<top" not in "".join(itertools.islice(read_lines(path), 30)).lower():
        yield from _table(path, QUERIES, {2: ["id", "query"]})
        return
    text = read_text(path)
    for number, topic in enumerate(re.finditer(r"<(top|topic)\b([^>]*)>(.*?)</\1>", text, re.S | re.I), 1):
        name = re.search(r'number="([^"]+)"', topic[2]) or re.search(
            r"<num>\s*(?:Number:)?\s*([^<\s]+)", topic[3], re.I
        )
        title = re.search(r"<(?:title|query)>\s*(?:Topic:)?([^<]+)", topic[3], re.I)
        if not name or not title:
            raise UserError(f"{path} topic {number}: it needs a <num> and a <title>.")
        yield Row(f"{path} topic {number}", {"id": name[1], "query": " ".join(title[1].split())})


def _table(path: Path, columns: Columns, layouts: dict[int, list[str]]) -> Iterator[Row]:
    """A table with a header, or else TREC's layouts, which have none and are told apart by their width."""
    head = list(itertools.islice(read_lines(path), 30)) if _is_plain_text(path) else None
    if head is None or any(not columns.lacking(columns.find(re.split(r"[\t,;|]", line))) for line in head):
        yield from read_rows(path, columns)
        return
    widest, width = max(layouts), None
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip(" \t\n,;") or line.lstrip().startswith("#"):
            continue
        separator = r"\s+" if widest > 2 and len(line.split()) in layouts and not re.search("[,;]", line) else None
        separator = separator or ("\t" if "\t" in line else r"\s*[,;]\s*|\s+")
        cells = [cell.strip(' "') for cell in re.split(separator, line.strip(), maxsplit=1 if widest == 2 else 0)]
        if width is None and (len(cells) not in layouts or not columns.lacking(columns.find(cells))):
            continue  # a title, or a header separated by spaces
        if len(cells) != (width := width or len(cells)):
            raise UserError(f"{path} line {number}: {len(cells)} fields, but the lines above have {width}.")
        yield Row(f"{path} line {number}", dict(zip(layouts[width], cells, strict=True)))
    if width is None:
        raise UserError(f"{path}: no rows of {', '.join(filter(None, layouts[widest]))} were found.")


def _is_plain_text(path: Path) -> bool:
    return not binary_kind(path) and not is_json(path)
