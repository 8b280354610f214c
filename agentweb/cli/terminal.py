"""Printing text that came from a model or a user's file, which must not act on the terminal."""

from collections.abc import Iterable, Sequence
from typing import TextIO

from rich.cells import cell_len

from agentweb.core.text import inert


def say(text: object, file: TextIO | None = None) -> None:
    print(inert(str(text)), file=file, flush=True)


def print_table(headings: Sequence[str] | None, rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    """The first `text_columns` are set to the left and the others to the right. No line is folded, so grep works."""
    every_row = [headings, *rows] if headings else rows
    table = [[inert(" ".join(text.split())) for text in row] for row in every_row]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for row in table:
        padded = []
        for place, (text, width) in enumerate(zip(row, widths, strict=True)):
            gap = " " * (width - cell_len(text))
            padded.append(text + gap if place < text_columns else gap + text)
        print(f"  {'  '.join(padded)}".rstrip())
