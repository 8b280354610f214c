"""Records from JSON and JSON Lines."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import Any

from agentweb.core.errors import UserError, describe
from agentweb.files.text import MAX_LINE_CHARS, MAX_WHOLE_BYTES, UserFile

# What hands add to JSON: a comment or a code fence on a line of its own, and a comma before a closing bracket.
_REMARK = re.compile(r"^[ \t]*(?://|#|```).*", re.M)
_LAST_COMMA = re.compile(r'("(?:[^"\\]|\\.)*+")|,(?=\s*(?:[\]}]|\Z))')
STREAMED_FROM = 32 << 20
_DECODER = json.JSONDecoder(strict=False)
_FIELDS_OF_A_RECORD = {"id", "_id", "question", "text", "turns", "goal", "expected_calls", "choices", "options"}
_FIELDS_OF_A_RECORD |= {"trace", "traceID", "final_output", "run_type"}
_JSON_START = re.compile(r'\s*(\[\s*[\[{\]"]|\{\s*["}])')


def is_json(file: UserFile) -> bool:
    return not file.binary_kind and bool(_JSON_START.match(_REMARK.sub("", file.start(4096))))


def json_records(file: UserFile) -> Iterator[tuple[str, Any]]:
    """The lines of JSON Lines, streamed, or the items of a JSON array (which one object may wrap)."""
    with file.open_text() as opened:
        lines = (line.lstrip("\ufeff") for line in iter(lambda: opened.readline(MAX_LINE_CHARS), ""))
        first = next((line for line in lines if _REMARK.sub("", line).strip()), "")
        more = bool(opened.read(4096).strip())
    if more and isinstance(_parsed(first), dict):
        for number, line in enumerate(file.lines(), 1):
            if line.strip() and not _REMARK.match(line):
                yield f"{file} line {number}", _loads(line, file, number)
        return
    if first.lstrip().startswith("[") and _is_large(file):
        yield from _streamed(file)
        return
    file.check_size(MAX_WHOLE_BYTES, fix="Save it as JSON Lines, which is streamed.")
    text = file.text()
    if first.rstrip() == "{" and re.search(r"^\}\s*^\{", text, re.M):  # indented objects, one after another
        text = "[" + re.sub(r"(?m)^\}(?=\s*^\{)", "},", text) + "]"
    whole = _loads(text, file, 1)
    if isinstance(whole, dict):
        whole = _wrapped(whole) or [whole]
    for number, record in enumerate(whole, 1):
        yield f"{file} record {number}", record


def _wrapped(whole: dict[str, Any]) -> list[Any] | None:
    """The one list of records that an object holds, unless the object is itself a record."""
    lists = [value for value in whole.values() if value and isinstance(value, list) and isinstance(value[0], dict)]
    if len(lists) != 1 or _FIELDS_OF_A_RECORD & whole.keys():
        return None
    are_messages = "role" in lists[0][0] or {"from", "value"} <= lists[0][0].keys()
    return None if are_messages else lists[0]


def _is_large(file: UserFile) -> bool:
    return file.path.stat().st_size > STREAMED_FROM or file.is_longer_than(MAX_WHOLE_BYTES)


def _streamed(file: UserFile) -> Iterator[tuple[str, Any]]:
    import ijson

    records = ijson.sendable_list()
    parser = ijson.items_coro(records, "item", use_float=True)
    count = in_this_record = 0
    with file.open_bytes() as raw:
        raw.seek(3 if raw.read(3) == codecs.BOM_UTF8 else 0)
        try:
            # The parser reads an unfinished string again with each piece, so pieces grow with the record.
            while True:
                piece = raw.read(max(1 << 20, in_this_record))
                if not piece:
                    break
                in_this_record += len(piece)
                if in_this_record > MAX_WHOLE_BYTES:
                    raise UserError(f"{file} record {count + 1}: over the limit of {MAX_WHOLE_BYTES >> 20} MB.")
                parser.send(piece)
                for record in records:
                    count, in_this_record = count + 1, 0
                    yield f"{file} record {count}", record
                records.clear()
            parser.close()
        except ijson.JSONError as error:
            reason = str(error).partition("\n")[0]
            raise UserError(f"{file} record {count + len(records) + 1}: not valid JSON in UTF-8 ({reason}).") from None


def _decoded(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError:
        return _DECODER.decode(_LAST_COMMA.sub(lambda match: match[1] or "", _REMARK.sub("", text)))


def _parsed(line: str) -> Any:
    try:
        return _decoded(line)
    except (ValueError, RecursionError):
        return None


def _loads(text: str, file: UserFile, first_line: int) -> Any:
    try:
        return _decoded(text.rstrip("\x1a\n"))
    except json.JSONDecodeError as error:
        raise UserError(f"{file} line {first_line + error.lineno - 1}: not valid JSON ({error.msg}).") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{file} line {first_line}: not valid JSON ({describe(error)}).") from None
