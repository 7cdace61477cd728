"""The code behind a step that is not in the graph: Python modules, and the version of a stage."""

import ast
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from pipec_model.graph import stages
from pipec_model.graph.fingerprint import digest, python_meaning, python_tree
from pipec_model.graph.nodes import StageNode
from pipec_model.graph.python_code import locate_module


class _Imports(Struct):
    files: list[Path] = []
    elsewhere: set[str] = set()

    def add(self, root: Path, dotted: str) -> None:
        found = list(_files_of(root, dotted))
        self.files += found
        if not found:
            self.elsewhere.add(dotted.partition(".")[0])


class _Module(Struct):
    source: bytes
    digest: str
    imports: _Imports


class Code:
    """Reads each module once, as an attempt imports it once. `folder` is the graph's."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._behind: dict[tuple[str, str, str | None], dict[str, str]] = {}
        self._modules: dict[tuple[Path, Path], _Module] = {}

    def behind(self, node: StageNode) -> dict[str, str]:
        """A digest or version for each piece, under its label in a key."""
        if node.stage == stages.PYTHON:
            assert node.program is not None
            start = node.module, (node.program.function or "").partition(":")[0], node.program.text
            if start not in self._behind:
                self._behind[start] = {f"module.{name}": each.digest for name, _, each in self._modules_of(node)}
            return self._behind[start]
        with suppress(stages.StageUnavailable):
            if (spec := stages.find_stage(node.stage)) and not spec.takes_program and node.stage != stages.EMPTY:
                return {f"stage.{node.stage}": spec.version}
        return {}

    def was_edited(self, node: StageNode) -> bool:
        """Whether a module differs from when it was first read, so that either form may have run."""
        modules = self._modules_of(node) if node.stage == stages.PYTHON else ()
        return any(_read(path) != module.source for _, path, module in modules)

    def sources(self, nodes: Iterable[StageNode]) -> dict[str, bytes]:
        """By path, the files that another machine needs to run these nodes and to quote them in a traceback."""
        in_python = [node for node in nodes if node.stage == stages.PYTHON]
        quoted = {os.path.abspath(os.path.join(self._folder, node.source.file)) for node in in_python if node.source}
        modules = {str(path): module.source for node in in_python for _, path, module in self._modules_of(node)}
        return modules | {path: _read(Path(path)) for path in quoted if os.path.isfile(path)}

    def needs(self, node: StageNode) -> tuple[list[Path], set[str]]:
        """The modules of a Python node that lie beside its source, and the top-level names imported from elsewhere."""
        root, start = self._start(node)
        modules = dict(self._reached(root, start.files))
        return list(modules), start.elsewhere.union(*(each.imports.elsewhere for each in modules.values()))

    def _modules_of(self, node: StageNode) -> Iterator[tuple[str, Path, _Module]]:
        assert node.program is not None
        root, start = self._start(node)
        if node.program.function and not start.files:
            name = node.program.function.partition(":")[0]
            if (installed := locate_module(name, root)) and installed.suffix == ".py":
                yield name, installed, self._module(installed.parent, installed)
        for path, module in self._reached(root, start.files):
            yield os.path.relpath(path, self._folder), path, module

    def _start(self, node: StageNode) -> tuple[Path, _Imports]:
        """The folder of the node's modules, and what the node itself imports."""
        assert node.program is not None
        root = Path(os.path.normpath(os.path.join(self._folder, os.path.dirname(node.module))))
        imports, text = _Imports(), node.program.text or ""
        if node.program.function:
            imports.add(root, node.program.function.partition(":")[0])
        elif "import" in text:
            imports = _imports_of(python_tree(text), root, root)
        return root, imports

    def _reached(self, root: Path, files: list[Path]) -> Iterator[tuple[Path, _Module]]:
        pending, visited = list(files), set()
        while pending:
            if (path := pending.pop()) not in visited:
                visited.add(path)
                module = self._module(root, path)
                pending += module.imports.files
                yield path, module

    def _module(self, root: Path, path: Path) -> _Module:
        if (root, path) not in self._modules:
            source = _read(path)
            tree = python_tree(source)
            module = _Module(source, digest(python_meaning(tree) or source), _imports_of(tree, root, path.parent))
            self._modules.setdefault((root, path), module)
        return self._modules[root, path]


def _read(path: Path) -> bytes:
    """A module that cannot be read fails its step, with Python's own message."""
    with suppress(OSError):
        return path.read_bytes()
    return b""


def _imports_of(tree: ast.Module | None, root: Path, package: Path) -> _Imports:
    imports = _Imports()
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Import):
            for alias in node.names:
                imports.add(root, alias.name)
        elif isinstance(node, ast.ImportFrom):
            start = Path(os.path.normpath(package.joinpath(*[os.pardir] * (node.level - 1)))) if node.level else root
            names = [alias.name for alias in node.names]
            if names == ["*"]:
                names += _star_imports(start.joinpath(*(node.module or "").split(".")))
            for name in (f"{node.module}.{each}" if node.module else each for each in names):
                if node.level:
                    imports.files += _files_of(start, name)
                else:
                    imports.add(root, name)
    return imports


def _star_imports(package: Path) -> list[str]:
    """The modules that `from package import *` may load: those in `__all__`, or all of them if that is computed."""
    source = _read(package / "__init__.py")
    if b"__all__" not in source:
        return []
    names = sorted(path.stem for path in package.iterdir() if path.suffix == ".py" or path.is_dir())
    tree = python_tree(source)
    for statement in tree.body if tree and source.count(b"__all__") == 1 else ():
        match statement:
            case ast.Assign([ast.Name("__all__")], value):
                with suppress(ValueError, TypeError):
                    return sorted(set(ast.literal_eval(value)) & set(names))
    return names


def _files_of(folder: Path, dotted: str) -> Iterator[Path]:
    """The files below `folder` that importing this name runs: each package's, then the module's own."""
    for part in dotted.split("."):
        folder = folder / part
        yield from [path for path in (folder / "__init__.py", Path(f"{folder}.py")) if os.path.isfile(path)][:1]
