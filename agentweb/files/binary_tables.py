"""The cells of Excel workbooks and the records of Parquet files."""

import itertools
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from agentweb.core.errors import UserError, describe
from agentweb.files.cell_formats import shown
from agentweb.files.text import MAX_WHOLE_BYTES, UserFile

_EXCELS_ROWS = 1 << 20


def parquet_records(file: UserFile) -> Iterator[tuple[str, Any]]:
    import pyarrow
    from pyarrow import parquet

    try:
        table = parquet.ParquetFile(file.path)
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        if file.most and sum(group.total_byte_size for group in groups) > file.most:
            raise UserError(f"{file}: once unpacked it is over the limit of {file.most >> 20} MB.")
        # A value that recurs is stored once, so a batch can be far larger than the file.
        batches = table.iter_batches(16 if file.most else 1024)
        for number, record in enumerate((record for batch in batches for record in batch.to_pylist()), 1):
            yield f"{file} row {number}", record
    except (pyarrow.ArrowException, OSError) as error:
        raise UserError(f"{file}: not a readable Parquet file ({error}).") from None


@contextmanager
def worksheets(file: UserFile) -> Iterator[list[Any]]:
    import openpyxl

    with file.path.open("rb") as raw:  # given a name, openpyxl goes by the extension
        try:
            _check_parts(zipfile.ZipFile(raw).infolist())
            book = openpyxl.load_workbook(raw, read_only=True, data_only=True)
        except Exception as error:
            raise UserError(f"{file}: not a readable Excel workbook ({describe(error)}).") from None
        yield book.worksheets


def _check_parts(parts: list[zipfile.ZipInfo]) -> None:
    """Sheets are streamed, and are mostly markup. The other parts are held whole."""
    held = sum(part.file_size for part in parts if "worksheets/" not in part.filename and "media/" not in part.filename)
    for size, most in ((held, MAX_WHOLE_BYTES), (sum(part.file_size for part in parts), 4 * MAX_WHOLE_BYTES)):
        if size > most:
            raise ValueError(f"it unpacks to more than the limit of {most >> 20} MB")


def sheet_rows(file: UserFile, sheet: Any, header_within: int) -> Iterator[tuple[str, list[Any]]]:
    """As wide as the first rows are filled. A cell that has only a colour may lie thousands of columns further."""
    sheet.reset_dimensions()  # some writers state a wrong size, and rows past it would be lost
    first_rows = itertools.islice(sheet.iter_rows(values_only=True), header_within)
    width = max((place for row in first_rows for place, value in enumerate(row, 1) if value is not None), default=1)
    empty: object = None
    for number, cells in enumerate(sheet.iter_rows(max_col=width), 1):
        if number > _EXCELS_ROWS:
            raise UserError(f"{file} sheet {sheet.title}: it has a row past Excel's own limit of {_EXCELS_ROWS:,}.")
        if cells is empty and number > header_within:  # openpyxl gives one object for every row that the file lacks
            continue
        values = [shown(cell.value, cell.number_format) if cell.value is not None else None for cell in cells]
        empty = cells if values.count(None) == len(values) else empty
        yield f"{file} sheet {sheet.title} row {number}", values
