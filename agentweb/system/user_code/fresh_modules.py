"""An episode's own copies of the project's modules, so that the state which they keep meets no other episode."""

import builtins
import importlib
import importlib.util
import itertools
import logging
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

from agentweb.core.errors import InfraError, describe
from agentweb.system.user_code.imports import is_library
from agentweb.system.user_code.live_objects import is_live
from agentweb.system.user_code.loading import code_of, locate, module_and_name

episodes_modules: ContextVar["FreshModules | None"] = ContextVar("episodes_modules", default=None)

Originals = dict[str, tuple[ModuleType, str]]
"""By reference, the module that is copied and the name in it. A cell's episodes share this, and look each up once."""

_numbers = itertools.count()


def episodes_copy(reference: str, key: str) -> Any:
    """What `locate` finds, but in the running episode's own modules."""
    modules = episodes_modules.get()
    if modules is None:
        return locate(reference, key)
    if reference not in modules.originals:
        modules.originals[reference] = module_and_name(reference, key)
    module, name = modules.originals[reference]
    if is_live(module):  # there is no file from which to make a copy
        return locate(reference, key)
    try:
        return getattr(modules.copy_of(module), name)
    except (Exception, SystemExit) as error:
        raise InfraError(
            f"{key}: {reference} cannot be imported again for each episode ({describe(error)}). If episodes may "
            "share its state, say shared: true"
        ) from error


class FreshModules:
    """Each is run anew from its source, and its imports of the project's other modules give this episode's copies."""

    def __init__(self, originals: Originals) -> None:
        self.originals = originals
        self._copies: dict[str, ModuleType] = {}
        self._suffix = f"__episode{next(_numbers)}"
        self._builtins = vars(builtins) | {"__import__": self._import}
        self._lock = threading.RLock()

    def copy_of(self, module: ModuleType) -> ModuleType:
        """A library's module is not copied."""
        spec = vars(module).get("__spec__")
        if module is importlib:
            return self._importlib()
        if spec is None or module.__name__ == "__main__" or not _is_the_projects(_places(spec)):
            return module

        with self._lock:
            package, _, last = spec.name.rpartition(".")
            parent = self.copy_of(sys.modules[package]) if package in sys.modules else None
            if spec.name not in self._copies:
                self._run_anew(module)
                if parent is not None and parent is not sys.modules[package]:
                    setattr(parent, last, self._copies[spec.name])
            return self._copies[spec.name]

    def close(self) -> None:
        for copy in self._copies.copy().values():
            sys.modules.pop(copy.__name__, None)
            for logger in _loggers(copy):
                if self._suffix in logger.name:
                    _drop(logger, logger.handlers[:])

    def _run_anew(self, module: ModuleType) -> None:
        spec = module.__spec__
        assert spec
        copy = self._copies[spec.name] = importlib.util.module_from_spec(spec)
        # Under a name of its own, since dataclasses, pydantic and pickle look a class's module up by name.
        vars(copy).update(__name__=spec.name + self._suffix, __builtins__=self._builtins)
        sys.modules[copy.__name__] = copy
        if spec.has_location:
            with _no_more_log_handlers(module):
                exec(code_of(Path(str(spec.origin))), vars(copy))

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        found = builtins.__import__(name, globals, locals, fromlist, level)
        copy = self.copy_of(found)
        if copy is found or found is importlib:
            return copy
        if not fromlist:  # `import a.b` gives a, which must then have b
            self.copy_of(sys.modules[name])
        for item in vars(copy).get("__all__", ()) if "*" in (fromlist or ()) else fromlist or ():
            inner = sys.modules.get(f"{found.__name__}.{item}")
            if inner is not None and item not in vars(copy):
                setattr(copy, item, self.copy_of(inner))
        return copy

    def _importlib(self) -> ModuleType:
        def import_module(name: str, package: str | None = None) -> ModuleType:
            return self.copy_of(importlib.import_module(name, package and package.removesuffix(self._suffix)))

        stand_in = ModuleType("importlib")
        vars(stand_in).update(import_module=import_module, __getattr__=lambda name: getattr(importlib, name))
        return stand_in


def _places(spec: Any) -> tuple[str, ...]:
    """Its source file, or the folders of a package that has no `__init__.py`."""
    if spec.has_location:
        return (spec.origin,) if spec.origin.endswith(".py") else ()
    return tuple(spec.submodule_search_locations or ())


@lru_cache(maxsize=8192)
def _is_the_projects(places: tuple[str, ...]) -> bool:
    return bool(places) and not any(is_library(Path(place).resolve()) for place in places)


@contextmanager
def _no_more_log_handlers(module: ModuleType) -> Iterator[None]:
    """A logger outlives the episode, and has its handlers from the first import. Each copy would repeat every line."""
    before = {logger: logger.handlers[:] for logger in (logging.getLogger(), *_loggers(module))}
    try:
        yield
    finally:
        for logger, handlers in before.items():
            _drop(logger, [handler for handler in logger.handlers if handler not in handlers])


def _loggers(module: ModuleType) -> list[logging.Logger]:
    return [value for value in list(vars(module).values()) if type(value) is logging.Logger]


def _drop(logger: logging.Logger, handlers: Sequence[logging.Handler]) -> None:
    for handler in handlers:
        logger.removeHandler(handler)
        handler.close()
