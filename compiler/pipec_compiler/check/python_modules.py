"""What a Python module defines, as far as its text tells. Nothing is imported, and doubt is never a mistake."""

import ast
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from pathlib import Path

from msgspec import UNSET, Struct

from pipec_compiler.check import paths
from pipec_model.graph.python_code import in_own_scope, locate_module
from pipec_model.values.types import UNKNOWN, Field

Function = ast.FunctionDef | ast.AsyncFunctionDef


class PythonModule(Struct, frozen=True):
    """`names` gives the definition of each plain function, and None for a name that may hold anything.

    An `open` module may have other names too. `error` says why the module does not parse. `defined` are its own
    public functions, plain or not.
    """

    path: Path
    names: dict[str, Function | None] = {}
    open: bool = True
    error: SyntaxError | None = None
    defined: list[str] = []
    # For the names that are bound only once: the full name of each import, and each class.
    imports: dict[str, str] = {}
    classes: dict[str, ast.ClassDef] = {}


class PythonModules:
    """Finds and parses each module once."""

    def __init__(self, load: Callable[[Path], bytes]) -> None:
        self._load = load
        self._paths: dict[tuple[str, Path], Path | None] = {}
        self._modules: dict[Path, PythonModule] = {}

    def find(self, name: str, folder: Path) -> PythonModule | None:
        if (name, folder) not in self._paths:
            self._paths[name, folder] = locate_module(name, folder)
        path = self._paths[name, folder]
        if path is None:
            return None
        if path not in self._modules:
            self._modules[path] = self._read(path)
        return self._modules[path]

    def invalidate(self, path: Path) -> None:
        """Forget a file's text, and where modules are: a new file may now be found first."""
        file = paths.identity(path)
        self._modules = {each: module for each, module in self._modules.items() if paths.identity(each) != file}
        self._paths.clear()
        PathFinder.invalidate_caches()

    def _read(self, path: Path) -> PythonModule:
        if path.suffix != ".py":
            return PythonModule(path)
        try:
            with parsing_python():
                tree = ast.parse(self._load(path))
        except OSError:
            return PythonModule(path)
        except SyntaxError as error:
            return PythonModule(path, error=error)
        bindings: dict[str, list[ast.AST]] = defaultdict(list)
        for name, node in _bindings(tree):
            bindings[name].append(node)
        names = {
            name: first if isinstance(first, Function) and not first.decorator_list and not others else None
            for name, (first, *others) in bindings.items()
        }
        defined = sorted(name for name, nodes in bindings.items() if name[0] != "_" and isinstance(nodes[0], Function))
        once = {name: first for name, (first, *others) in bindings.items() if not others}
        return PythonModule(
            path,
            names,
            open="*" in names or "__getattr__" in names,
            defined=defined,
            imports={name: full for name, full in _imports(tree) if name in once},
            classes={name: node for name, node in once.items() if isinstance(node, ast.ClassDef)},
        )


@contextmanager
def parsing_python() -> Iterator[None]:
    """Keep Python's warnings off the terminal, and turn each way in which it refuses a text into a SyntaxError."""
    with warnings.catch_warnings(action="ignore"):
        try:
            yield
        except (RecursionError, MemoryError) as error:
            raise SyntaxError("the code is nested too deeply") from error
        except ValueError as error:
            raise SyntaxError(str(error)) from error


def named_parameters(function: Function) -> dict[str, Field]:
    """The parameters that can be given by name. Those with a default have the default None."""
    signature = function.args
    first_default = len(signature.args) - len(signature.defaults)
    optional = {each.arg: index >= first_default for index, each in enumerate(signature.args)}
    for each, default in zip(signature.kwonlyargs, signature.kw_defaults, strict=True):
        optional[each.arg] = default is not None
    return {name: Field(UNKNOWN, None if has_default else UNSET) for name, has_default in optional.items()}


def needs_positional(function: Function) -> bool:
    signature = function.args
    return bool(signature.posonlyargs) and len(signature.defaults) < len(signature.posonlyargs) + len(signature.args)


def _imports(tree: ast.Module) -> Iterator[tuple[str, str]]:
    for node in in_own_scope(tree.body):
        if isinstance(node, ast.ImportFrom) and not node.level:
            yield from ((each.asname or each.name, f"{node.module}.{each.name}") for each in node.names)
        for each in node.names if isinstance(node, ast.Import) else ():
            top = each.name.partition(".")[0]
            yield (each.asname, each.name) if each.asname else (top, top)


def _bindings(tree: ast.Module) -> Iterator[tuple[str, ast.AST]]:
    """Each name that the module's top level binds. `*` stands for names that its text does not show."""
    for node in in_own_scope(tree.body):
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name) | ast.Name(name, ast.Store()):
                yield name, node
            case ast.alias(name, alias):
                yield alias or name.partition(".")[0], node
    for node in ast.walk(tree):
        match node:
            case ast.Global(names):
                yield from ((name, node) for name in names)
            case ast.Name("globals" | "exec") | ast.Attribute(ast.Name("sys"), "modules"):
                yield "*", node
