"""What a cell's episodes depended on that no config shows: the files that were read, and the models that answered."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from agentweb.core.data import Json
from agentweb.core.errors import UserError
from agentweb.system.disk import check_format, keep_out_of_git, write_whole

FORMAT = 1


@dataclass
class Conditions:
    """`conditions.json`, beside a cell's journal."""

    files: dict[str, str | None] = field(default_factory=dict)
    """The hash of each, by its path from the working folder. None for one that was looked for, and was not there."""
    listings: dict[str, list[str]] = field(default_factory=dict)
    """What each glob pattern matched."""
    servers: dict[str, list[str]] = field(default_factory=dict)
    """For each thing that a server says of a model, such as its name, the values that the episodes met."""
    limits: dict[str, int] = field(default_factory=dict)
    """The models' settings that an identity leaves out."""
    timeouts: dict[str, float] = field(default_factory=dict)
    """By its key, the lowest of each timeout that an episode has used up."""

    def save(self, folder: Path) -> None:
        _write(folder / "conditions.json", asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        stored = _read(folder / "conditions.json", "Move its folder away, and the cell runs again.")
        return None if stored is None else cls(**stored)


@dataclass
class Latest:
    """`last_seen.json`: what the runs of one `output_dir` have last seen."""

    servers: dict[str, Json] = field(default_factory=dict)
    """For each thing that a server says: its `value`, `at` what time, and whether it `has_changed` at any time."""
    written: list[str] = field(default_factory=list)
    """The project's files that runs write to. They are logs, and no input."""

    def value(self, fact: str) -> str | None:
        return self.servers[fact]["value"] if fact in self.servers else None

    def see(self, fact: str, value: str, at: float) -> bool:
        """Returns whether that is news."""
        known = self.servers.setdefault(fact, {"value": None, "at": at, "has_changed": False})
        if at < known["at"]:
            return False
        is_news = bool(known["value"] != value)
        known |= {"has_changed": known["has_changed"] or (is_news and known["value"] is not None)}
        known |= {"value": value, "at": at}
        return is_news

    def save(self, output_dir: Path) -> None:
        """With what other runs have added meanwhile."""
        other = self.load(output_dir)
        merged = Latest(other.servers | self.servers, sorted({*other.written, *self.written}))
        path = _latest_file(output_dir)
        is_new = not path.exists()
        _write(path, asdict(merged))
        if is_new:
            keep_out_of_git(path)

    @classmethod
    def load(cls, output_dir: Path) -> Self:
        return cls(**_read(_latest_file(output_dir), "Delete it: no episode is lost.") or {})


def _latest_file(output_dir: Path) -> Path:
    return output_dir.expanduser() / "last_seen.json"


def _write(path: Path, record: Json) -> None:
    write_whole(path, json.dumps({"format": FORMAT} | record, indent=1, sort_keys=True) + "\n")


def _read(path: Path, fix: str) -> Json | None:
    try:
        record: Json = json.loads(path.read_bytes())
        check_format(record.pop("format"), FORMAT, path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{path} is damaged ({error}). {fix}") from None
    return record
