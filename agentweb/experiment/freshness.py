"""Whether a sweep's results are still those that scoring would give, so that a finished sweep is not scored again."""

import hashlib
from pathlib import Path

import agentweb
from agentweb.core.data import digest
from agentweb.core.disk import write_whole
from agentweb.core.loading import locate, source_digest
from agentweb.experiment.sweep import Sweep, cell_folder

_STAMP = ".scored"
_RESULTS = ("sweep.json", "summary.json", "episodes.parquet")


def is_fresh(sweep: Sweep, *, report: bool) -> bool:
    needed = (_STAMP, *_RESULTS, *["report.html"] * report)
    present = all((sweep.folder / name).exists() for name in needed)
    return present and (sweep.folder / _STAMP).read_text() == _stamp(sweep)


def mark_fresh(sweep: Sweep) -> None:
    write_whole(sweep.folder / _STAMP, _stamp(sweep))


def _stamp(sweep: Sweep) -> str:
    journals = [
        path for cell in sweep.cells for path in sorted(cell_folder(sweep.output_dir, cell.identity).glob("*.jsonl"))
    ]
    scorers = sorted({config["_target_"] for cell in sweep.cells for config in cell.scorers.values()})
    code = sorted(path for path in Path(agentweb.__file__).parent.rglob("*") if path.suffix in (".py", ".j2"))
    return digest(
        [hashlib.sha256((sweep.folder / name).read_bytes()).hexdigest() for name in _RESULTS],
        [((found := path.stat()).st_size, found.st_mtime_ns) for path in (*journals, *code)],
        [source_digest(locate(target, "task.scorers")) for target in scorers],
    )
