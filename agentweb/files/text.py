"""A user's file as bytes and as text, unpacked if it is gzipped."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Annotated

from pydantic import AfterValidator

from agentweb.core.errors import UserError

MAX_WHOLE_BYTES = 256 << 20
"""For a file that has to be held in memory at once."""
MAX_LINE_CHARS = 16 << 20
_EXAMINED_BYTES = 32 << 20
_BINARY_KINDS = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xls"}


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError("it should name an encoding, such as utf-8, gbk, shift_jis or cp1251") from None
    return name


Encoding = Annotated[str, AfterValidator(_known_encoding)]


@dataclass(frozen=True)
class UserFile:
    path: Path
    encoding: str | None = None
    """As the user gave it."""
    encoding_key: str | None = None
    """The config key through which the user can give it."""
    most: int | None = None
    """The limit on its bytes once unpacked. One that is streamed needs none."""

    @classmethod
    def of(cls, source: "Source") -> "UserFile":
        return source if isinstance(source, UserFile) else cls(source)

    def __post_init__(self) -> None:
        if self.most:
            self.check_size(self.most)

    def __str__(self) -> str:
        return str(self.path)

    def check_size(self, most: int, fix: str = "") -> None:
        size = self.path.stat().st_size if self.path.is_file() else 0
        if size > most:
            raise UserError(f"{self}: {size >> 20} MB is over the limit of {most >> 20} MB. {fix}".strip())
        if size and self.is_longer_than(most):
            raise UserError(f"{self}: once unpacked it is over the limit of {most >> 20} MB. {fix}".strip())

    def is_longer_than(self, most: int) -> bool:
        """Once unpacked. Seeking unpacks a piece at a time, and keeps none."""
        with self.open_bytes() as file:
            file.seek(most)
            return bool(file.read(1))

    def count_lines(self) -> int:
        with self.open_bytes() as file:
            return sum(piece.count(b"\n") for piece in iter(lambda: file.read(1 << 20), b""))

    @contextmanager
    def open_bytes(self) -> Iterator[IO[bytes]]:
        try:
            if self.path.exists() and not self.path.is_file():
                kind = "a folder" if self.path.is_dir() else "not a regular file"
                raise UserError(f"{self} is {kind}; a file is needed.")
            with self.path.open("rb") as raw:
                yield gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw  # type: ignore[misc]
        except FileNotFoundError:
            raise UserError(f"{self}: no such file.") from None
        except UnicodeError:
            fix = f"Set {self.encoding_key} to its encoding, or save it" if self.encoding_key else "Save it"
            raise UserError(f"{self}: not a text file in {self.read_as}. {fix} as UTF-8.") from None
        except (OSError, EOFError, zlib.error) as error:
            raise UserError(f"{self}: cannot be read ({getattr(error, 'strerror', None) or error}).") from None

    @cached_property
    def binary_kind(self) -> str | None:
        """Which binary table it is, by its first bytes."""
        with self.open_bytes() as file:
            return _BINARY_KINDS.get(file.read(4))

    @cached_property
    def read_as(self) -> str:
        """Its encoding."""
        if self.encoding:
            return self.encoding
        import chardet

        with self.open_bytes() as file:
            start = file.read(_EXAMINED_BYTES)
        # Offered the encodings of DOS and mainframes too, it takes short Western files for those.
        found = chardet.detect(start, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=_EXAMINED_BYTES)
        return "utf-8" if found["encoding"] in (None, "ascii") else str(found["encoding"])

    @property
    def is_guessed(self) -> bool:
        """It is text, not in UTF-8, and the user has not said in what."""
        return not (self.encoding or self.binary_kind or self.read_as.lower().startswith("utf-8"))

    def notes(self) -> list[str]:
        if not self.is_guessed:
            return []
        fix = f"set {self.encoding_key} (such as gbk, shift_jis or cp1254)" if self.encoding_key else "save it as UTF-8"
        return [f"{self} is not UTF-8, and was read as {self.read_as}. If its text looks garbled, {fix}."]

    @contextmanager
    def open_text(self) -> Iterator[IO[str]]:
        with self.open_bytes() as file:
            yield io.TextIOWrapper(file, self.read_as)

    def start(self, characters: int) -> str:
        with self.open_text() as file:
            return file.read(characters).lstrip("\ufeff")

    def text(self) -> str:
        self.check_size(self.most or MAX_WHOLE_BYTES)
        return self.start(-1)

    def lines(self) -> Iterator[str]:
        with self.open_text() as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARS + 1), ""), 1):
                if len(line) > MAX_LINE_CHARS:
                    raise UserError(f"{self} line {number}: longer than the limit of {MAX_LINE_CHARS >> 20} MB.")
                # Without the marks of joined files, DOS's end of file, and the padding of fixed-width exports.
                yield line.lstrip("\ufeff").rstrip("\x1a").replace("\0", "")


Source = Path | UserFile


def whole_file(path: Path, encoding: str | None = None, encoding_key: str | None = None) -> UserFile:
    """A file whose content will all be held in memory."""
    return UserFile(path.expanduser(), encoding, encoding_key, MAX_WHOLE_BYTES)


def read_text(path: Path) -> str:
    return UserFile(path).text()
