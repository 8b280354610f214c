"""Locks that make a run the only writer of its sweep and its cells."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from agentweb.core.errors import UserError
from agentweb.storage.sweep import cell_folder, sweep_folder
from agentweb.system.disk import private_dir

_FIX = "Set output_dir to a folder that you can write to."


class Locks:
    """The folders of which this process is the only writer. The system frees the locks however it ends."""

    def __init__(self, output_dir: Path, locks: ExitStack) -> None:
        self._output_dir, self._locks = output_dir, locks
        self._held: set[Path] = set()

    def add(self, identities: Iterable[str]) -> None:
        folders = sorted({cell_folder(self._output_dir, identity) for identity in identities} - self._held)
        _allow_open_files(len(self._held) + len(folders) + 4096)
        for folder in folders:
            self.take(folder)

    def take(self, folder: Path) -> None:
        try:
            self._locks.enter_context(FileLock(private_dir(folder, _FIX) / "lock", timeout=0))
        except Timeout:
            raise UserError(f"Another run is using {folder}. Wait for it to end, then run this again.") from None
        except OSError as error:
            raise UserError(f"Cannot write to {folder}: {error.strerror}. {_FIX}") from None
        self._held.add(folder)


@contextmanager
def locked(output_dir: Path, name: str, identities: Iterable[str]) -> Iterator[Locks]:
    with ExitStack() as held:
        for folder in ("", "sweeps", "cells"):
            private_dir(output_dir.expanduser() / folder, _FIX)
        locks = Locks(output_dir, held)
        locks.take(sweep_folder(output_dir, name))
        locks.add(identities)
        yield locks


def _allow_open_files(count: int) -> None:
    """A lock a cell and a socket an episode soon pass macOS's default of 256."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard))
