"""Imports the Python code that lies beside a pipeline.

`sys.path` and `sys.modules` are shared by every thread, yet two folders may each hold a `helpers.py`, and a module may
change between two runs. So each folder of each run becomes a package with a name of its own, and its code gets an
`__import__` that looks in that package first.
"""

import builtins
import importlib
import importlib.util
import itertools
import linecache
import re
import sys
import threading
from collections.abc import Mapping, Sequence
from importlib import machinery
from types import CodeType, ModuleType
from typing import Any

_PREFIX = "_pipec_code_"
_PACKAGE_IN_TEXT = re.compile(rf"{_PREFIX}\d+\.")


class Modules:
    """The code folders of one run."""

    def __init__(self) -> None:
        self._folders: dict[str, CodeFolder] = {}

    def folder(self, path: str) -> "CodeFolder":
        with _lock:
            if path not in self._folders:
                self._folders[path] = CodeFolder(path)
            return self._folders[path]

    def release(self) -> None:
        with _lock:
            packages = {folder.package for folder in self._folders.values()}
            for name in list(sys.modules) if packages else ():
                if name.partition(".")[0] in packages:
                    del sys.modules[name]
            for package in packages:
                del _folders[package]
            self._folders.clear()


class CodeFolder:
    """`builtins` goes into the globals of the folder's code, to make its `import` statements look here first."""

    def __init__(self, path: str) -> None:
        self.package = f"{_PREFIX}{next(_numbers)}"
        self.builtins = vars(builtins) | {"__import__": self._import}
        self._is_here: dict[str, bool] = {}
        self._path = path
        spec = machinery.ModuleSpec(self.package, None, is_package=True)
        spec.submodule_search_locations = [path]
        sys.modules[self.package] = importlib.util.module_from_spec(spec)
        _folders[self.package] = self
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)

    def load(self, name: str) -> ModuleType:
        """The module of that name here or, failing that, in the environment."""
        return importlib.import_module(f"{self.package}.{name}" if self._holds(name.partition(".")[0]) else name)

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        top = name.partition(".")[0]
        if level or not self._holds(top):
            return builtins.__import__(name, globals, locals, fromlist or (), level)
        module = builtins.__import__(f"{self.package}.{name}", globals, locals, fromlist or ())
        return module if fromlist else sys.modules[f"{self.package}.{top}"]

    def _holds(self, top: str) -> bool:
        if top not in self._is_here:
            spec = None if top in sys.builtin_module_names else _find(top, self._path)
            # As in Python itself, a plain folder such as `html/` never hides an installed module.
            self._is_here[top] = spec is not None and (spec.loader is not None or not _is_installed(top))
        return self._is_here[top]


def as_written(text: str) -> str:
    """The text with modules named as their author names them."""
    return _PACKAGE_IN_TEXT.sub("", text)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> machinery.ModuleSpec | None:
        if not name.startswith(_PREFIX):
            return None
        return next(filter(None, (_find(name, folder) for folder in path or ())), None)


class _Loader(machinery.SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """Cached bytecode is trusted by size and whole seconds, which misses a quick edit, so none is used."""
        linecache.cache.pop(self.path, None)
        return self.source_to_code(self.get_data(self.path), self.path)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = _folders[module.__name__.partition(".")[0]].builtins
        super().exec_module(module)


def _find(name: str, folder: str) -> machinery.ModuleSpec | None:
    loaders = (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES), (_Loader, machinery.SOURCE_SUFFIXES)
    return machinery.FileFinder(folder, *loaders).find_spec(name)


def _is_installed(name: str) -> bool:
    spec = importlib.util.find_spec(name)
    return spec is not None and spec.origin is not None


_folders: dict[str, CodeFolder] = {}
_numbers = itertools.count(1)
_lock = threading.Lock()
