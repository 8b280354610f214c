"""Where caches live, and writes that a crash cannot leave half done."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs

from agentweb.core.errors import UserError

PACKAGE = Path(__file__).parent.parent
"""The folder of agentweb's own code."""


PRIVATE = 0o600
"""The mode of a new file. Results hold the user's questions, and machines are shared."""

_IGNORE_ALL = "# Made by agentweb.\n*\n"


def cache_root() -> Path:
    return Path(os.environ.get("AGENTWEB_CACHE") or platformdirs.user_cache_dir("agentweb")).resolve()


def cache_dir(*parts: str) -> Path:
    """A folder under `AGENTWEB_CACHE`, or under the user's cache folder."""
    fix = "Set AGENTWEB_CACHE to another folder."
    root = cache_root()
    return private_dir((root if root.is_dir() else private_dir(root, fix)).joinpath(*parts), fix)


def private_dir(path: Path, fix: str) -> Path:
    """One that is made here can be opened by its user alone, and git ignores it. One that exists stays as it is."""
    is_new = not os.path.exists(path)
    writable_dir(path, fix, 0o700)
    if is_new and not any(map(is_made_by_agentweb, path.resolve().parents)):
        (path / ".gitignore").write_text(_IGNORE_ALL)
    return path


def is_made_by_agentweb(folder: Path) -> bool:
    with suppress(OSError):
        return (folder / ".gitignore").read_bytes() == _IGNORE_ALL.encode()
    return False


def writable_dir(path: Path, fix: str, mode: int = 0o777) -> Path:
    try:
        for folder in (*reversed(path.parents), path):  # with `parents`, only the last would get the mode
            if not folder.is_dir():
                folder.mkdir(mode, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot create {path}: {error.strerror}. {fix}") from error
    if not os.access(path, os.W_OK | os.X_OK):
        raise UserError(f"Cannot write to {path}. {fix}")
    return path


def keep_out_of_git(file: Path) -> None:
    """For a new store that lies among the user's files. The rule goes where no commit will have it."""

    def git(*words: str) -> "subprocess.CompletedProcess[str]":
        return subprocess.run(["git", *words], cwd=file.parent, capture_output=True, text=True, timeout=20)

    with suppress(OSError, ValueError, subprocess.SubprocessError):
        if git("check-ignore", "--quiet", f"./{file.name}").returncode != 1:  # ignored already, or in no repository
            return
        rules, within = git("rev-parse", "--git-path", "info/exclude", "--show-prefix").stdout.split("\n")[:2]
        (file.parent / rules).parent.mkdir(exist_ok=True)
        with (file.parent / rules).open("a", encoding="utf-8") as exclude:
            name = re.sub(r"([\\*?\[])", r"\\\1", within + file.name)
            exclude.write(f"\n/{name}\n/{name}[.-]*\n")  # with SQLite's side files, its lock and its backups


def write_whole(path: Path, content: str | bytes | Iterable[str], mode: int = PRIVATE) -> None:
    """Replace a file in one step. A long text may come in pieces. A file that exists keeps its mode."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
            for piece in [content] if isinstance(content, str | bytes) else content:
                file.write(piece.encode("utf-8", "replace") if isinstance(piece, str) else piece)
        with suppress(FileNotFoundError):
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_format(found: object, supported: int, path: Path) -> None:
    """`supported` is the latest version. A reader goes on reading every earlier one."""
    if found not in range(1, supported + 1):
        raise UserError(f"{path} has format {found}, and this agentweb reads format {supported}. Upgrade agentweb.")
