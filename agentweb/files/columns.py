"""Matching a file's column names to the ones that a reader wants."""

import contextlib
import datetime
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from agentweb.core.errors import UserError, suggest
from agentweb.core.text import encodable


def plain_name(name: object) -> str:
    """A column name without case, spacing or punctuation."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


@dataclass(frozen=True)
class Columns:
    names: Mapping[str, Sequence[str]]
    """Each column that is wanted, with the other names that it goes by, best first."""
    required: Sequence[str]
    renamed: Mapping[str, str] = field(default_factory=dict)
    """The user's own names, which replace those."""
    setting: str | None = None
    """The config key through which the user gives them."""

    def __post_init__(self) -> None:
        for column in self.renamed.keys() - self.names.keys():
            raise UserError(f"{self.setting}.{column} is not a column. {suggest(column, self.names)}")

    def find(self, header: Sequence[object]) -> dict[str, list[int]]:
        """For each wanted column that a header has, the positions that bear its best name."""
        plain = [plain_name(name) for name in header]
        found = {}
        for column, others in self.names.items():
            for name in [self.renamed[column]] if column in self.renamed else [column, *others]:
                if positions := [n for n, given in enumerate(plain) if given == plain_name(name)]:
                    found[column] = positions
                    break
        return found

    def lacking(self, found: Iterable[str]) -> list[str]:
        return [column for column in dict.fromkeys([*self.required, *self.renamed]) if column not in found]

    def positions(self, header: Sequence[object], where: str) -> dict[str, int]:
        found = self.find(header)
        for column in self.lacking(found):
            given = ", ".join(str(name)[:40] for name in header[:12] if name not in (None, "")) or "nothing"
            fix = f"Rename it, or set {self.setting}.{column}=NAME." if self.setting else "Rename it."
            raise UserError(f'{where}: no "{self.renamed.get(column, column)}" column (found: {given}). {fix}')
        for column, positions in found.items():
            exact = [n for n in positions if header[n] == self.renamed.get(column, column)]
            if len(positions) > 1 and len(exact) != 1:
                raise UserError(f'{where}: {len(positions)} columns are called "{header[positions[0]]}". Rename one.')
            found[column] = exact or positions
        return {column: positions[0] for column, positions in found.items()}


@dataclass(frozen=True, slots=True)
class Row:
    where: str
    """The file and line, for messages."""
    values: Mapping[str, Any]

    def text(self, column: str) -> str:
        return as_string(self.values.get(column))

    def id(self, column: str) -> str:
        return as_id(self.values.get(column))

    def items(self, column: str) -> list[Any]:
        """A list, given as one, as JSON in a cell, or as a single value."""
        value = self.values.get(column)
        if isinstance(value, str) and value.strip().startswith("["):
            with contextlib.suppress(ValueError):  # text may happen to start with a bracket
                value = json.loads(value)
        return [item for item in (value if isinstance(value, list | tuple) else [value]) if as_string(item)]

    def ids(self, column: str) -> list[str]:
        """A list of ids, which a cell may also separate by commas, semicolons or bars."""
        items = self.items(column)
        if len(items) == 1 and items[0] == self.values.get(column) and isinstance(items[0], str):
            items = [part.strip(" '\"") for part in re.split(r"[,;|\n]", items[0].strip().strip("[]"))]
        return list(dict.fromkeys(name for item in items if (name := as_id(item))))


def as_string(value: Any) -> str:
    """A cell as the text that its author saw: a spreadsheet's 7.0 is 7, and its midnight is a date."""
    if isinstance(value, str):
        return encodable(value.strip())
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict) else str(value)


def as_id(value: Any) -> str:
    """Ids are compared as text. pandas writes a whole number as 7.0 once its column has a gap."""
    text = as_string(value)
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text
