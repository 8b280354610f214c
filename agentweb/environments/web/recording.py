"""Replies from the web, kept in one SQLite file so that every stack sees the same ones."""

import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from agentweb.core.errors import InfraError, UserError
from agentweb.core.redaction import redacted
from agentweb.environments.web.page import Page
from agentweb.system.disk import PRIVATE, check_format, keep_out_of_git, private_dir
from agentweb.system.sqlite_damage import is_damage

FORMAT = 1
_PAGES = "CREATE TABLE IF NOT EXISTS pages (key TEXT PRIMARY KEY, url TEXT, status INT, headers TEXT, body BLOB)"
_CHECKSUMS = "CREATE TABLE IF NOT EXISTS checksums (key TEXT PRIMARY KEY, crc INT)"
"""SQLite does not notice a garbled body. The replies that 0.1.0 recorded have no checksum."""


class Recording:
    """Its failures are `InfraError`s: a model must not read one as the web's reply."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            private_dir(path.parent, "Set task.web.recording.")
            keep_out_of_git(path)
            path.touch(PRIVATE)
        self._path = path
        with self._guarded():
            self._database = sqlite3.connect(path, timeout=60, check_same_thread=False)
            found = self._database.execute("PRAGMA user_version").fetchone()[0]
            if found:
                check_format(found, FORMAT, path)
            else:
                self._database.executescript(f"{_PAGES}; PRAGMA user_version = {FORMAT}")

    def get(self, key: str) -> Page | None:
        with self._guarded():
            query = "SELECT url, status, headers, body FROM pages WHERE key = ?"
            found = self._database.execute(query, (key,)).fetchone()
            return Page(found[0], found[1], json.loads(found[2]), found[3]) if found else None

    def keep(self, key: str, page: Page) -> Page:
        """Returns the copy that is kept: another episode may have got there first."""
        row = key, redacted(page.url), page.status, redacted(json.dumps(page.headers)), _without_secrets(page.body)
        with self._guarded(), self._database:
            self._database.execute(_CHECKSUMS)
            if self._database.execute("INSERT OR IGNORE INTO pages VALUES (?, ?, ?, ?, ?)", row).rowcount:
                self._database.execute("INSERT OR REPLACE INTO checksums VALUES (?, ?)", (key, _checksum(row)))
        return self.get(key) or page

    def forget(self, page: Page) -> None:
        with self._guarded(), self._database:
            self._database.execute(
                "DELETE FROM pages WHERE url = ? AND body = ?", (redacted(page.url), _without_secrets(page.body))
            )

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, ValueError) as error:
            raise InfraError(_explained(self._path, error)) from None


def check_recording(path: Path) -> None:
    """Before any model is called. Unlike a cache it cannot be made again, since the web has moved on."""
    status = path.stat()
    _check(path.resolve(), status.st_size, status.st_mtime_ns)


@cache  # each cell asks
def _check(path: Path, size: int, modified: int) -> None:
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            _read_through(database, path)
    except (sqlite3.DatabaseError, ValueError, TypeError) as error:
        raise UserError(_explained(path, error)) from None


def _read_through(database: sqlite3.Connection, path: Path) -> None:
    version = database.execute("PRAGMA user_version").fetchone()[0]
    if version < 1:
        raise ValueError("it holds no recording")
    check_format(version, FORMAT, path)
    if database.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
        raise ValueError("it fails SQLite's check")
    has_checksums = database.execute("SELECT 1 FROM sqlite_master WHERE name = 'checksums'").fetchone()
    checksums = dict(database.execute("SELECT key, crc FROM checksums")) if has_checksums else {}
    for row in database.execute("SELECT key, url, status, headers, body FROM pages"):
        json.loads(row[3])
        if row[0] in checksums and checksums[row[0]] != _checksum(row):
            raise ValueError("a reply in it has changed")


def _without_secrets(body: bytes) -> bytes:
    return redacted(body.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def _checksum(row: tuple[Any, ...]) -> int:
    *fields, body = row
    return zlib.crc32(body, zlib.crc32(json.dumps(fields).encode()))


def _explained(path: Path, error: Exception) -> str:
    if isinstance(error, sqlite3.DatabaseError) and not is_damage(error):
        return f"task.web.recording: cannot use {path} ({error})."
    return (
        f"task.web.recording: {path} is damaged ({error}). Restore a copy, or move it away and run with "
        "task.web.mode=record to make a new one. Finished episodes are kept."
    )
