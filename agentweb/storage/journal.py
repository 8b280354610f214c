"""The durable record: append-only JSON Lines whose first line names the format."""

import json
import logging
import os
from collections.abc import Container, Iterator
from pathlib import Path

from agentweb.core.data import Json, decode
from agentweb.core.redaction import redacted_json
from agentweb.core.trace import Episode
from agentweb.storage.records import from_record, to_record
from agentweb.system.disk import PRIVATE, check_format

__all__ = ["FORMAT", "Journal", "Tail", "read_episodes", "to_record"]
FORMAT = 2
"""Format 2 adds conversations and state, and writes the start that a request shares with an earlier one only once."""
log = logging.getLogger(__name__)


class Journal:
    """One file. Whoever appends must hold its cell's lock; anyone may read."""

    def __init__(self, path: Path, header: Json | None = None) -> None:
        self.path = path
        self._header = {"format": FORMAT, **(header or {})}
        self._appended = False

    def read(self) -> Iterator[Json]:
        """Every whole record. A line torn by a crash or a full disk is passed over, and left where it is."""
        if not self.path.exists():
            return
        with self.path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                record = _parsed(line, self.path)
                if record is None:
                    log.warning("%s line %d is incomplete and is ignored; its work is done again.", self.path, number)
                elif "format" not in record:
                    yield record

    def append(self, record: Json) -> None:
        """Returns once the operating system has the record, which then survives the death of this process."""
        descriptor = os.open(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT, PRIVATE)  # a file object costs more
        try:
            lead = b"" if self._appended else self._lead(descriptor)
            self._appended = False  # until the whole line is known to be out
            unwritten = lead + redacted_json(record) + b"\n"
            while unwritten:
                unwritten = unwritten[os.write(descriptor, unwritten) :]
        finally:
            os.close(descriptor)
        self._appended = True

    def sync(self) -> None:
        """Push what was appended to the disk itself."""
        if self._appended:
            with self.path.open("ab") as file:
                os.fsync(file.fileno())

    def _lead(self, descriptor: int) -> bytes:
        """What must come before this process's first record: the end of a torn line, and a header that covers it."""
        header = json.dumps(decode(redacted_json(self._header))).encode() + b"\n"
        size = os.fstat(descriptor).st_size
        if size == 0:
            return header
        is_torn = os.pread(descriptor, 1, size - 1) != b"\n"
        header_is_torn = is_torn and size < len(header)
        # An older release must stop at a header of this format, before it meets a record that it would misread.
        this_format = b'{"format": %d' % FORMAT
        is_older = os.pread(descriptor, len(this_format), 0) != this_format
        lead = b"\n" if is_torn else b""
        if header_is_torn or is_older:
            lead += header
        return lead


class Tail:
    """Follows a journal that a run may be writing. It takes no lock, and waits in silence for an unfinished line."""

    def __init__(self, path: Path, offset: int = 0) -> None:
        self._path, self._offset = path, offset

    def episodes(self, keys: Container[str] | None = None) -> Iterator[Episode]:
        """The attempts that no earlier call has given."""
        if not self._path.exists():
            return
        with self._path.open("rb") as lines:
            lines.seek(self._offset)
            for line in lines:
                if not line.endswith(b"\n"):
                    return
                self._offset += len(line)
                record = _parsed(line, self._path)
                if record is None or "format" in record:
                    continue
                if keys is None or record["key"] in keys:
                    yield from_record(record)


def read_episodes(path: Path, keys: Container[str] | None = None) -> Iterator[Episode]:
    """Every attempt in a cell's journal, oldest first. All but an episode's last ended in `infra_error`."""
    for record in Journal(path).read():
        if keys is None or record["key"] in keys:
            yield from_record(record)


def _parsed(line: bytes, path: Path) -> Json | None:
    """A record or a header, or None for a torn line."""
    try:
        record = decode(line)
    except ValueError:
        return None
    if not isinstance(record, dict):
        return None
    if "format" in record:
        check_format(record["format"], FORMAT, path)
    return record
