"""Rows from CSV, JSON, JSON Lines, Excel or Parquet. The content decides which, not the extension."""

import csv
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from agentweb.core.errors import UserError
from agentweb.files.binary_tables import parquet_records, sheet_rows, worksheets
from agentweb.files.columns import Columns, Row, as_string
from agentweb.files.json_files import is_json, json_records
from agentweb.files.text import MAX_LINE_CHARS, Source, UserFile

HEADER_WITHIN = 30
"""Lines that may stand above the header."""
MAX_COLUMNS = 2000
"""Of a file whose other columns are kept."""
_Cells = Iterable[tuple[str, Sequence[Any]]]
_WRAPPERS = ("item", "vars", "inputs", "outputs")
"""The objects in which OpenAI's evals, promptfoo and LangSmith keep a record's fields."""


class _Fitness(NamedTuple):
    """Of a row, to be the header."""

    usable: bool
    wanted: int
    filled: int


def read_rows(source: Source, columns: Columns) -> Iterator[Row]:
    """Every row that is not blank, with the wanted columns under their own names."""
    file = UserFile.of(source)
    if file.binary_kind == "parquet":
        return _within_limit(rows_of(parquet_records(file), columns), file)
    if file.binary_kind == "xlsx":
        return _within_limit(_excel(file, columns), file)
    if file.binary_kind == "xls":
        raise UserError(f"{file}: an old or encrypted Excel file. Save it as .xlsx or CSV.")
    if is_json(file):
        return rows_of(json_records(file), columns)
    return _delimited(file, columns)


def records_of(file: UserFile) -> Iterator[tuple[str, Any]]:
    """Each record with all its fields, whatever they are called."""
    if is_json(file):
        return json_records(file)
    return ((row.where, dict(row.others)) for row in read_rows(file, Columns({}, (), keeps_others=True)))


def _within_limit(rows: Iterator[Row], file: UserFile) -> Iterator[Row]:
    """These formats store a repeated value once, so only their rows tell their size."""
    size = 0
    for row in rows:
        if file.most:
            size += sum(len(str(value)) for value in (*row.values.values(), *row.others.values()))
            if size > file.most:
                raise UserError(f"{file}: once unpacked it is over the limit of {file.most >> 20} MB.")
        yield row


def rows_of(records: Iterable[tuple[str, Any]], columns: Columns) -> Iterator[Row]:
    layouts: dict[tuple[str, ...], _Layout] = {}
    for where, record in records:
        if not isinstance(record, dict):
            raise UserError(f"{where}: expected an object with named fields, found {json.dumps(record)[:60]}.")
        if any(isinstance(record.get(name), dict) for name in _WRAPPERS) and columns.lacking(columns.find([*record])):
            record = _unwrapped(record)
        keys = tuple(record)
        if not keys:
            continue
        if keys not in layouts:
            layouts[keys] = _Layout(keys, columns, where)
        yield layouts[keys].row(where, list(record.values()))


def _unwrapped(record: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in record.items():
        fields = value if name in _WRAPPERS and isinstance(value, dict) else {name: value}
        # What an agent is given and what it should return may both be called messages.
        flat |= {
            "answer" if name == "outputs" and key in record.get("inputs", ()) else key: one
            for key, one in fields.items()
        }
    return flat


class _Layout:
    """Where a header has each column."""

    def __init__(self, header: Sequence[Any], columns: Columns, where: str) -> None:
        if (
            columns.keeps_others
            and len(header) > MAX_COLUMNS
            and sum(bool(as_string(name)) for name in header) > MAX_COLUMNS
        ):
            raise UserError(f"{where}: more than the limit of {MAX_COLUMNS:,} columns. Keep those that you need.")
        self._wanted = columns.positions(header, where)
        self._others = columns.others(header, self._wanted)
        self._names = {column: as_string(header[position]) for column, position in self._wanted.items()}

    def row(self, where: str, cells: Sequence[Any]) -> Row:
        def named(positions: Mapping[str, int]) -> dict[str, Any]:
            return {name: cells[position] for name, position in positions.items() if position < len(cells)}

        return Row(where, named(self._wanted), named(self._others), self._names)


def _excel(file: UserFile, columns: Columns) -> Iterator[Row]:
    with worksheets(file) as every_sheet:
        sheets = [sheet for sheet in every_sheet if _header(sheet_rows(file, sheet, HEADER_WITHIN), columns)[0].usable]
        if len(sheets) > 1:
            names = ", ".join(sheet.title for sheet in sheets)
            raise UserError(f"{file}: several sheets hold such a table ({names}). Save the one you mean by itself.")
        yield from _from_cells(
            lambda: sheet_rows(file, (sheets or every_sheet)[0], HEADER_WITHIN), file, columns, strict=False
        )


def _delimited(file: UserFile, columns: Columns) -> Iterator[Row]:
    csv.field_size_limit(MAX_LINE_CHARS)
    head = list(itertools.islice(file.lines(), HEADER_WITHIN))

    def fitness(delimiter: str) -> _Fitness:
        return _header((("", next(csv.reader([line], delimiter=delimiter), [])) for line in head), columns)[0]

    delimiter = max(",\t;|", key=fitness)
    if fitness(delimiter) == _Fitness(usable=True, wanted=1, filled=1):
        delimiter = "\x1f"  # one column: a comma is then part of the text

    quoted = delimiter not in "\t\x1f" or _is_quoted(file, delimiter)
    return _from_cells(lambda: _split(file, delimiter, quoted), file, columns, strict=True)


def _is_quoted(file: UserFile, delimiter: str) -> bool:
    """Tab-separated files are often written with no quoting, and a cell may then begin with a quotation mark."""
    try:
        for _ in csv.reader(file.lines(), delimiter=delimiter, strict=True):
            pass
    except csv.Error:
        return False
    return True


def _split(file: UserFile, delimiter: str, quoted: bool) -> _Cells:
    lines = (re.sub(r'(?<=")[ \xa0]+$', "", line) for line in file.lines())
    quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)  # type: ignore[arg-type]
    start = 1
    try:
        for row in reader:
            yield f"{file} line {start}", row
            start = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f'{file} line {start}: a quoted cell is not closed properly ({error}). Write " inside one as "".'
        ) from None


def _header(rows: _Cells, columns: Columns) -> tuple[_Fitness, int]:
    """The likeliest header, and its position."""
    best, best_position = _Fitness(usable=False, wanted=0, filled=0), 0
    for position, (_, cells) in enumerate(itertools.islice(rows, HEADER_WITHIN)):
        found = columns.find(cells)
        fitness = _Fitness(not columns.lacking(found), len(found), sum(bool(as_string(cell)) for cell in cells))
        is_data_under_it = best.usable and fitness.wanted == best.wanted and best.filled > 1
        if fitness > best and not is_data_under_it:
            best, best_position = fitness, position
    return best, best_position


def _from_cells(cells: Callable[[], _Cells], file: UserFile, columns: Columns, *, strict: bool) -> Iterator[Row]:
    (usable, wanted, filled), position = _header(cells(), columns)
    if not filled:
        raise UserError(f"{file}: the file is empty.")
    rows = (
        row
        for row in itertools.islice(cells(), position if usable or wanted else 0, None)
        if any(map(as_string, row[1]))
    )
    where, header = next(rows)
    layout = _Layout(header, columns, where)
    for where, row in rows:
        if strict and any(map(as_string, row[len(header) :])):
            raise UserError(
                f"{where}: {len(row)} cells, but the header has {len(header)}. Quote a cell that holds the separator."
            )
        is_repeated_header = list(row) == list(header)  # as in joined exports
        ends_a_code_fence = list(row) == ["```"]
        if not is_repeated_header and not ends_a_code_fence:
            yield layout.row(where, row)
