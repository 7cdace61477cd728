"""Imports the Python code that lies beside a pipeline.

Two folders may each hold a `helpers.py`, one may hold a `json.py`, and a module may change between two runs. So a
folder's code gets an `__import__` that looks in the folder first, and its modules are forgotten when the run ends. A
module goes by its own name if no other has that name, which `pickle` and `multiprocessing` rely on. Otherwise it goes
into a package that is made up for the folder.
"""

import builtins
import importlib
import importlib.util
import itertools
import linecache
import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import machinery
from types import CodeType, ModuleType
from typing import Any

from pipec_runtime.stages.python.process_state import surroundings

_PREFIX = "_pipec_code_"
_PACKAGE_IN_TEXT = re.compile(rf"{_PREFIX}\d+\.")


class CodeFolder:
    """`builtins` goes into the globals of the folder's code, to make its `import` statements look here first."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.package = f"{_PREFIX}{next(_numbers)}"
        self.builtins = vars(builtins) | {"__import__": self._import}
        self._prefixes: dict[str, str] = {}
        self._loaded: dict[str, ModuleType] = {}
        spec = machinery.ModuleSpec(self.package, None, is_package=True)
        spec.submodule_search_locations = [path]
        sys.modules[self.package] = importlib.util.module_from_spec(spec)
        _owners[self.package] = self
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)
        # For the interpreters that `multiprocessing` spawns. With no importer for it, this one passes it over.
        self._entry = os.path.join(path, os.curdir)
        sys.path_importer_cache[self._entry] = None
        sys.path.append(self._entry)

    def load(self, name: str) -> ModuleType:
        """The module of that name here or, failing that, in the environment."""
        if name not in self._loaded:
            with surroundings.importing():
                self._loaded[name] = importlib.import_module(self.prefix_of(name.partition(".")[0]) + name)
        return self._loaded[name]

    def prefix_of(self, top: str) -> str:
        """What goes before a top-level name in `sys.modules`. If the name is free, asking takes it for this folder."""
        if top not in self._prefixes:
            prefix = ""
            if top not in sys.builtin_module_names and (here := _find(top, self.path)):
                rivals = _installed(top) - _places(here)
                if rivals and here.loader is None:
                    # As in Python itself, a plain folder such as `html/` never hides an installed module.
                    pass
                elif _owners.get(top) is not self and (
                    top in sys.modules or rivals or _owners.setdefault(top, self) is not self
                ):
                    prefix = f"{self.package}."
            self._prefixes[top] = prefix
        return self._prefixes[top]

    def release(self) -> None:
        names = {name for name, owner in list(_owners.items()) if owner is self}
        for name in list(sys.modules):
            if name.partition(".")[0] in names:
                del sys.modules[name]
        for name in names:
            del _owners[name]
        with suppress(ValueError):
            sys.path.remove(self._entry)

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        top = name.partition(".")[0]
        prefix = "" if level else self.prefix_of(top)
        try:
            with surroundings.importing():
                module = builtins.__import__(prefix + name, globals, locals, fromlist or (), level)
        except ModuleNotFoundError as error:
            importer = (globals or {}).get("__file__")
            if error.name == top and importer and _find(top, os.path.dirname(importer)):
                error.msg += f"; for the one beside {os.path.basename(importer)}, write `from . import {top}`"
            raise
        if not (level or prefix) and _owners.get(top, self) is not self and not _installed(top):
            raise ModuleNotFoundError(
                f"No module named {top!r}; the one in {_owners[top].path} is that folder's own", name=top
            )
        return sys.modules[prefix + top] if prefix and not fromlist else module


def as_written(text: str) -> str:
    """The text with modules named as their author names them."""
    return _PACKAGE_IN_TEXT.sub("", text)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> machinery.ModuleSpec | None:
        if path is None:
            # `importlib.import_module` and `pickle` pass no folder's `__import__`.
            for folder in list(_owners.values()):
                folder.prefix_of(name)
        if (owner := _owners.get(name.partition(".")[0])) is None:
            return None
        return next(filter(None, (_find(name, folder) for folder in path or [owner.path])), None)


class _Loader(machinery.SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """Cached bytecode is trusted by size and whole seconds, which misses a quick edit, so none is used."""
        linecache.cache.pop(self.path, None)
        return self.source_to_code(self.get_data(self.path), self.path)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = _owners[module.__name__.partition(".")[0]].builtins
        super().exec_module(module)


def _find(name: str, folder: str) -> machinery.ModuleSpec | None:
    loaders = (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES), (_Loader, machinery.SOURCE_SUFFIXES)
    return machinery.FileFinder(folder, *loaders).find_spec(name)


def _installed(name: str) -> set[str]:
    """Where the environment has a module of that name."""
    specs = (finder.find_spec(name, None) for finder in sys.meta_path if finder is not _Finder)
    return next(map(_places, filter(None, specs)), set())


def _places(spec: machinery.ModuleSpec) -> set[str]:
    """A module's file, or the folders of a namespace package."""
    return set(map(os.path.realpath, [spec.origin] if spec.origin else spec.submodule_search_locations or ()))


# The folder behind each top-level name in `sys.modules` that is ours.
_owners: dict[str, CodeFolder] = {}
_numbers = itertools.count(1)
