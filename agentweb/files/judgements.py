"""Queries and their relevance judgements: BEIR's files, and TREC's topics and qrels."""

import itertools
import re
from collections.abc import Iterator

from agentweb.core.errors import UserError
from agentweb.core.samples import Dataset, Example, Gold, Sample
from agentweb.core.text import counted
from agentweb.files.columns import Columns, Row, as_string, plain_name
from agentweb.files.json_files import is_json
from agentweb.files.other_columns import kept_columns
from agentweb.files.rows import with_unique_ids
from agentweb.files.tables import read_rows
from agentweb.files.text import Source, UserFile, whole_file

QUERIES = Columns(
    {"id": ["qid", "query_id", "topic", "num"], "query": ["text", "question", "title"], "metadata": []},
    required=["id", "query"],
    keeps_others=True,
)
QRELS = Columns(
    {
        "query_id": ["qid", "query", "topic", "topic_id"],
        "doc_id": ["corpus_id", "docno", "document_id", "document", "pid"],
        "score": ["relevance", "rel", "label", "grade", "judgement", "judgment", "rating", "relevant", "gain"],
    },
    required=["query_id", "doc_id"],
    keeps_others=True,
)
_GRADES = dict.fromkeys(("yes", "y", "true", "relevant"), 1)
_GRADES |= dict.fromkeys(("no", "n", "false", "irrelevant", "notrelevant", "nonrelevant"), 0)
_NOT_GRADES = re.compile(r"(.*id|iter(ation)?|q0|0|round|rank|position|index|row|unnamed\d*|year|annotator|assessor)")
"""Columns of numbers that qrels have for other purposes."""


def read_judged_queries(queries: Source, qrels: Source) -> Dataset:
    """A sample for each query that has a relevant document."""
    queries, qrels = (file if isinstance(file, UserFile) else whole_file(file) for file in (queries, qrels))
    dataset = Dataset([], [*queries.notes(), *qrels.notes()])
    judged = _read_qrels(qrels, dataset.notes)
    rows = dict(with_unique_ids(_query_rows(queries), "query", dataset.notes))
    # TREC's topics are often 051 where its qrels say 51.
    unjudged = {_unpadded(name): row for name, row in rows.items() if name not in judged}
    rows |= {name: unjudged[_unpadded(name)] for name in judged if name not in rows and _unpadded(name) in unjudged}
    for name, relevance in judged.items():
        if name in rows and max(relevance.values()) > 0:
            dataset.examples.append(_example(name, rows[name], relevance))
    unknown = [name for name in judged if name not in rows]
    if unknown:
        dataset.notes.append(f"{qrels}: {counted(unknown, 'judged query')} not in {queries.path.name}.")
    if not dataset.examples:
        raise UserError(f"{qrels}: no query of {queries} has a relevant document. Do their query ids match?")
    return dataset


def _unpadded(name: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", name)


def _example(name: str, row: Row, relevance: dict[str, int]) -> Example:
    gold: Gold = {"relevance": {document: grade for document, grade in relevance.items() if grade > 0}}
    metadata = row.values.get("metadata")
    if isinstance(metadata, dict) and metadata.get("answer"):
        gold["answers"] = [str(metadata["answer"])]
    return Example(Sample(name, {"question": row.text("query")}), gold, columns=kept_columns(row.others))


def _read_qrels(file: UserFile, notes: list[str]) -> dict[str, dict[str, int]]:
    rows = list(_table(file, QRELS, {3: ["query_id", "doc_id", "score"], 4: ["query_id", "", "doc_id", "score"]}))
    is_graded = any("score" in row.values for row in rows)
    column = None if is_graded else _grade_column(rows, file, notes)
    judged: dict[str, dict[str, int]] = {}
    repeats = []
    for row in rows:
        query, document = row.id("query_id"), row.id("doc_id")
        written = row.others.get(column) if column else row.values.get("score")
        grade = grade_of(written) if is_graded or column else 1
        if grade is None:
            raise UserError(f"{row.where}: the relevance {as_string(written)!r} is not a whole number, a yes or a no.")
        if not query or not document:
            raise UserError(f"{row.where}: a judgement needs a query id and a document id.")
        if document in judged.setdefault(query, {}):
            if judged[query][document] != grade:
                raise UserError(f"{row.where}: {document} is judged twice for query {query}, with different grades.")
            repeats.append(f"{query}/{document}")
        judged[query][document] = grade
    if repeats:
        notes.append(f"{file}: {counted(repeats, 'duplicate judgement')} counted once.")
    return judged


def _grade_column(rows: list[Row], file: UserFile, notes: list[str]) -> str | None:
    """The column of grades that goes by none of their usual names, if there is one."""
    names = list(dict.fromkeys(name for row in rows for name in row.others))
    graded = [
        name
        for name in names
        if not _NOT_GRADES.fullmatch(plain_name(name))
        and 2 * sum(grade_of(row.others.get(name)) is not None for row in rows) > len(rows)
    ]
    if len(graded) > 1:
        raise UserError(f'{file}: any of {", ".join(graded)} could hold the grades. Call that column "relevance".')
    if graded:
        notes.append(f'{file}: the grades were read from the column "{graded[0]}".')
        return graded[0]
    if names:
        notes.append(f"{file}: no column holds grades (found: {', '.join(names)}), so every row counts as relevant.")
    return None


def grade_of(cell: object) -> int | None:
    text = as_string(cell)
    try:
        grade = float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return _GRADES.get(plain_name(text))
    return int(grade) if grade.is_integer() else None


def _query_rows(file: UserFile) -> Iterator[Row]:
    if not _is_plain_text(file) or "<top" not in "".join(itertools.islice(file.lines(), 30)).lower():
        yield from _table(file, QUERIES, {2: ["id", "query"]})
        return
    text = file.text()
    for number, topic in enumerate(re.finditer(r"<(top|topic)\b([^>]*)>(.*?)</\1>", text, re.S | re.I), 1):
        name = re.search(r'number="([^"]+)"', topic[2]) or re.search(
            r"<num>\s*(?:Number:)?\s*([^<\s]+)", topic[3], re.I
        )
        title = re.search(r"<(?:title|query)>\s*(?:Topic:)?([^<]+)", topic[3], re.I)
        if not name or not title:
            raise UserError(f"{file} topic {number}: it needs a <num> and a <title>.")
        yield Row(f"{file} topic {number}", {"id": name[1], "query": " ".join(title[1].split())})


def _table(file: UserFile, columns: Columns, layouts: dict[int, list[str]]) -> Iterator[Row]:
    """A table with a header, or else TREC's layouts, which have none and are told apart by their width."""
    head = list(itertools.islice(file.lines(), 30)) if _is_plain_text(file) else None
    if head is None or any(not columns.lacking(columns.find(re.split(r"[\t,;|]", line))) for line in head):
        yield from read_rows(file, columns)
        return
    widest, width = max(layouts), None
    for number, line in enumerate(file.lines(), 1):
        if not line.strip(" \t\n,;") or line.lstrip().startswith("#"):
            continue
        separator = r"\s+" if widest > 2 and len(line.split()) in layouts and not re.search("[,;]", line) else None
        separator = separator or ("\t" if "\t" in line else r"\s*[,;]\s*|\s+")
        cells = [cell.strip(' "') for cell in re.split(separator, line.strip(), maxsplit=1 if widest == 2 else 0)]
        if width is None and (len(cells) not in layouts or not columns.lacking(columns.find(cells))):
            continue  # a title, or a header separated by spaces
        width = width or len(cells)
        if len(cells) != width:
            raise UserError(f"{file} line {number}: {len(cells)} fields, but the lines above have {width}.")
        yield Row(f"{file} line {number}", dict(zip(layouts[width], cells, strict=True)))
    if width is None:
        raise UserError(f"{file}: no rows of {', '.join(filter(None, layouts[widest]))} were found.")


def _is_plain_text(file: UserFile) -> bool:
    return not file.binary_kind and not is_json(file)
