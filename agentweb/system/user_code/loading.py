"""Finding the classes and functions that config names."""

import importlib
import importlib.util
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from agentweb.core.data import digest
from agentweb.core.errors import UserError, describe, suggest
from agentweb.system.shipped_paths import local_path
from agentweb.system.user_code.file_use import FileUse, watching
from agentweb.system.user_code.imports import is_library, project_files
from agentweb.system.user_code.live_objects import PREFIX, fingerprint_of, is_live
from agentweb.system.user_code.project import fingerprint, is_the_users

located: set[ModuleType] = set()
"""The modules that config has named, which workers will need too."""
_named_in: dict[int, tuple[Any, ModuleType]] = {}
"""What config has named, by its `id`, with the module in which it was found."""
_hashed: dict[tuple[Path, ...], list[bytes]] = {}
"""The files behind each part, and what they held when this process first hashed them."""
_importing = threading.RLock()

_shared_use: dict[Path, tuple[FileUse, dict[str, str | None]]] = {}
"""By working folder: what the modules that outlive an episode have read, and what each file then held."""


def locate(reference: str, key: str) -> Any:
    """The object named by `package.module.name`, `package.module:name` or `folder/file.py:name`."""
    module, name = module_and_name(reference, key)
    thing = getattr(module, name)
    _named_in[id(thing)] = thing, module
    return thing


def module_and_name(reference: str, key: str) -> tuple[ModuleType, str]:
    source, _, name = reference.rpartition(":" if ":" in reference else ".")
    if not source or reference.endswith(".py"):
        raise UserError(f"{key}: {reference!r} names nothing. Write module.name or file.py:name.")
    # What a scorer reads changes no episode.
    use = None if source.startswith("agentweb.") or key.startswith("task.scorers") else FileUse()
    try:
        with watching(use):
            module = (
                _run_file(local_path(source).resolve()) if source.endswith(".py") else importlib.import_module(source)
            )
    except Exception as error:
        if source.startswith(PREFIX):
            raise UserError(
                f"{key}: {name} was given to agentweb.evaluate, and has no file. Call that again."
            ) from None
        raise UserError(f"{key}: cannot import {source} ({describe(error)}).") from error
    if not is_live(module):
        located.add(module)
    if use:
        shared_use(use)
    if not hasattr(module, name):
        public = [item for item in vars(module) if not item.startswith("_")]
        raise UserError(f"{key}: {source} has no {name!r}. {suggest(name, public)}")
    return module, name


def shared_use(more: FileUse) -> FileUse:
    """All that the user's code has read and may have kept, on import or since, with `more` added."""
    project = Path.cwd()
    use, held = _shared_use.setdefault(project, (FileUse(), {}))
    with watching(None):
        more.read = {path for path in more.read.copy() if is_the_users(Path(path), project)}
        held |= {path: fingerprint(Path(path)) for path in more.read - held.keys()}
    use.add(more)
    return use


@cache
def code_of(file: Path) -> CodeType:
    """As the file was when this run first needed it."""
    return compile(file.read_bytes(), file, "exec", dont_inherit=True)


def files_behind(thing: Any) -> list[Path]:
    """The project's files that hold the code of a user's class or function."""
    defined_in = getattr(thing, "__module__", "") or ""
    if defined_in.startswith("agentweb."):
        return []

    home = _file_of(sys.modules.get(defined_in))
    files = project_files(home) if home else []
    # What a decorator, a `partial` or a factory made is defined in another file than the one that config names.
    _, module = _named_in.get(id(thing), (None, None))
    named = _file_of(module)
    if named and not is_library(named):
        files += [file for file in project_files(named) if file not in files]
    return files


def source_digest(thing: Any) -> str | None:
    """A hash of the code behind a user's class or function, so that an edit starts new episodes."""
    if is_live(_named_in.get(id(thing), (None, None))[1]) or is_live(sys.modules.get(getattr(thing, "__module__", ""))):
        return fingerprint_of(thing)
    files = files_behind(thing)
    if not files:
        return None
    _hashed.setdefault(tuple(files), [file.read_bytes() for file in files])
    return _digest_of(files)


def script_digest(path: Path) -> str:
    return _digest_of(project_files(path))


def _file_of(module: ModuleType | None) -> Path | None:
    name = getattr(module, "__dict__", {}).get("__file__")
    is_source = isinstance(name, str) and name.endswith(".py") and Path(name).is_file()
    return Path(str(name)).resolve() if is_source else None


def _digest_of(files: Sequence[Path]) -> str:
    """Where the project lies is no part of it. A file that stands alone is hashed by its text alone."""
    own, *others = (file.read_text(encoding="utf-8", errors="replace") for file in files)
    return digest(own, *sorted(zip((file.name for file in files[1:]), others, strict=True)))


def _forget_edited_code() -> None:
    """A program that runs a sweep, edits a file and runs again must not run the old code under the new identity."""
    code_of.cache_clear()
    _, held = _shared_use.get(Path.cwd(), (None, {}))
    stale = {Path(path).resolve() for path, then in held.items() if fingerprint(Path(path)) != then}
    has_stale_data = bool(stale)
    if has_stale_data:
        stale.update(Path(path).resolve() for path in _shared_use.pop(Path.cwd())[1])
    for files, contents in list(_hashed.items()):
        if has_stale_data or [file.read_bytes() for file in files if file.is_file()] != contents:
            stale.update(files)
            del _hashed[files]
    if not stale:
        return
    for name, module in list(sys.modules.items()):
        is_installed = "site-packages" in str(getattr(module, "__dict__", {}).get("__file__"))
        file = None if is_installed else _file_of(module)  # thousands are, and to resolve their paths takes seconds
        if file and file in stale and name != "__main__" and not is_library(file):
            del sys.modules[name]
            located.discard(module)
            with suppress(OSError):  # bytecode is checked by the second, which misses a quick edit
                Path(importlib.util.cache_from_source(str(file))).unlink()
    importlib.invalidate_caches()


def _run_file(path: Path) -> ModuleType:
    name = f"agentweb_user_{digest(str(path))}"
    with _importing:
        if name in sys.modules:
            return sys.modules[name]
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
        return module


def make_importable(config_dirs: Sequence[Path]) -> list[Path]:
    """Users name modules that lie in the working folder or beside their configs. Returns those folders."""
    _forget_edited_code()
    folders = [folder.resolve() for folder in (Path.cwd(), *config_dirs)]
    for folder in folders:
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
    return folders
