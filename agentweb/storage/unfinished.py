"""A note that a sweep's last run was refused or broke off, so that the results before it do not pass for its own."""

from pathlib import Path

from agentweb.core.data import decode
from agentweb.core.redaction import redacted_json
from agentweb.system.disk import check_format, write_whole

FORMAT = 1
_NOTE = ".unfinished"


def mark_unfinished(folder: Path, reason: str) -> None:
    write_whole(folder / _NOTE, redacted_json({"format": FORMAT, "reason": reason}))


def clear_unfinished(folder: Path) -> None:
    (folder / _NOTE).unlink(missing_ok=True)


def why_unfinished(folder: Path) -> str | None:
    if not (folder / _NOTE).exists():
        return None
    note = decode((folder / _NOTE).read_bytes())
    check_format(note["format"], FORMAT, folder / _NOTE)
    return str(note["reason"])
