"""Whether a sweep's results are still those that scoring would give, so that a finished sweep is not scored again."""

import hashlib
from functools import cache
from pathlib import Path

from agentweb.core.data import digest
from agentweb.storage.sweep import Sweep, cell_folder
from agentweb.system.disk import PACKAGE, write_whole
from agentweb.system.user_code.loading import locate, source_digest

_STAMP = ".scored"
_RESULTS = ("sweep.json", "summary.json", "episodes.parquet")


def is_fresh(sweep: Sweep, *, report: bool) -> bool:
    needed = [_STAMP, *_RESULTS]
    if report:
        needed.append("report.html")
    present = all((sweep.folder / name).exists() for name in needed)
    return present and (sweep.folder / _STAMP).read_text() == _stamp(sweep)


def mark_fresh(sweep: Sweep) -> None:
    write_whole(sweep.folder / _STAMP, _stamp(sweep))


@cache
def _own_code() -> list[Path]:
    return sorted(path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".j2"))


def _stamp(sweep: Sweep) -> str:
    journals = [
        path for cell in sweep.cells for path in sorted(cell_folder(sweep.output_dir, cell.identity).glob("*.jsonl"))
    ]
    scorers = sorted({config["_target_"] for cell in sweep.cells for config in cell.scorers.values()})
    labels = list(sweep.folder.glob("labels.json"))
    return digest(
        [hashlib.sha256((sweep.folder / name).read_bytes()).hexdigest() for name in _RESULTS],
        [(stat.st_size, stat.st_mtime_ns) for stat in map(Path.stat, (*journals, *labels, *_own_code()))],
        [source_digest(locate(target, "task.scorers")) for target in scorers],
    )
