"""Matching a file's column names to the ones that a reader wants."""

import ast
import contextlib
import datetime
import json
import math
import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from agentweb.core.errors import UserError, suggest
from agentweb.core.text import encodable

_QUOTED = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_PRINTED_LIST = re.compile(rf"\[(?:\s*(?:{_QUOTED})\s*+,?)++\s*\]")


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
    keeps_others: bool = False
    """Rows also get the columns that are not wanted."""
    instead: Sequence[str] = ()
    """With one of these, a table needs none of the required columns."""

    def __post_init__(self) -> None:
        for column in self.renamed.keys() - self.names.keys():
            raise UserError(f"{self.setting}.{column} is not a column. {suggest(column, self.names)}")

    def find(self, header: Sequence[object]) -> dict[str, list[int]]:
        """For each wanted column that a header has, the positions that bear its best name."""
        positions: dict[str, list[int]] = {}
        for position, given in enumerate(header):
            positions.setdefault(plain_name(given), []).append(position)
        found = {}
        for column, others in self.names.items():
            for name in [self.renamed[column]] if column in self.renamed else [column, *others]:
                if plain_name(name) in positions:
                    found[column] = list(positions[plain_name(name)])
                    break
        return found

    def lacking(self, found: Container[str]) -> list[str]:
        required = () if any(column in found for column in self.instead) else self.required
        return [column for column in dict.fromkeys([*required, *self.renamed]) if column not in found]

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

    def others(self, header: Sequence[object], wanted: Mapping[str, int]) -> dict[str, int]:
        """The positions of the other named columns. A name that recurs is numbered."""
        others: dict[str, int] = {}
        taken = set(wanted.values())
        for position, name in enumerate(map(as_string, header) if self.keeps_others else ()):
            if name and position not in taken:
                others[f"{name} ({position + 1})" if name in others else name] = position
        return others


class Shown(str):
    """A spreadsheet's number or date as its format shows it."""

    value: Any

    def __new__(cls, text: str, value: Any) -> Self:
        shown = super().__new__(cls, text)
        shown.value = value
        return shown


@dataclass(frozen=True, slots=True)
class Row:
    where: str
    """The file and line, for messages."""
    values: Mapping[str, Any]
    others: Mapping[str, Any] = field(default_factory=dict)
    """The columns that were not wanted, under the file's names for them."""
    names: Mapping[str, str] = field(default_factory=dict)
    """What the file calls each wanted column."""

    def text(self, column: str) -> str:
        return as_string(self.values.get(column))

    def id(self, column: str) -> str:
        return as_id(self.values.get(column))

    def items(self, column: str) -> list[Any]:
        """A list, given as one, as the text of one, or as a single value."""
        value = unpacked(self.values.get(column))
        return [item for item in (value if isinstance(value, list | tuple) else [value]) if as_string(item)]

    def ids(self, column: str) -> list[str]:
        """A list of ids, which a cell may also separate by commas, semicolons or bars."""
        items = self.items(column)
        if len(items) == 1 and items[0] == self.values.get(column) and isinstance(items[0], str):
            items = [part.strip(" '\"") for part in re.split(r"[,;|\n]", items[0].strip().strip("[]"))]
        return list(dict.fromkeys(filter(None, map(as_id, items))))


def unpacked(value: Any) -> Any:
    """The list that a cell spells out, in JSON or as Python and NumPy print one. Any other value stays as it is."""
    if not isinstance(value, str) or not value.lstrip().startswith("["):
        return value
    with contextlib.suppress(ValueError, RecursionError):  # text may happen to start with a bracket
        return json.loads(value)
    with contextlib.suppress(ValueError, SyntaxError, RecursionError, MemoryError, TypeError):
        if _PRINTED_LIST.fullmatch(value.strip()):
            return [ast.literal_eval(quoted) for quoted in re.findall(_QUOTED, value)]
        if re.match(r"\s*\[\s*\{'", value):
            return ast.literal_eval(value.strip())
    return value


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
    if isinstance(value, Shown) and not re.fullmatch(r"[\w-]+", value):
        value = value.value  # other files name it without the thousands or the decimals that this one shows
    text = as_string(value)
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text
