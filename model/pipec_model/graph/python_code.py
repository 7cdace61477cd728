"""Finding and shaping a step's Python code without running any of it, alike for checking and for running."""

import ast
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from pipec_model.observations import observed


@observed
def locate_module(name: str, folder: Path) -> Path | None:
    """What holds a module, looking in `folder` and then in the environment.

    That is a file, the folder of a namespace package, or the interpreter for a module that is part of it.
    """
    top, *inner = name.split(".")
    spec = PathFinder.find_spec(top, [str(folder.absolute()), *sys.path]) or _from_import_hooks(top)
    for part in inner:
        if spec is None:
            break
        if spec.submodule_search_locations is None:
            # Only the standard library makes up submodules of a plain module, as with `os.path`.
            return Path(sys.executable) if top in sys.stdlib_module_names and name in sys.modules else None
        spec = PathFinder.find_spec(part, list(spec.submodule_search_locations))
    if spec is None:
        return None
    if spec.has_location and spec.origin:
        return Path(spec.origin)
    return Path(next(iter(spec.submodule_search_locations or ()), sys.executable))


def function_source(body: str, parameters: Iterable[str]) -> ast.Module:
    """A body written in place, as a function named `step` that keeps the body's line numbers. Raises SyntaxError."""
    statements = ast.parse(body).body
    module = ast.parse("async def step(): pass" if _awaits(statements) else "def step(): pass")
    function = module.body[0]
    assert isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef)
    function.args.args = [ast.arg(name) for name in parameters]
    function.body = statements or function.body
    return ast.fix_missing_locations(module)


def in_own_scope(statements: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Every node of the statements, but for the insides of the functions and classes that they define."""
    pending = list(statements)
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.ClassDef):
            pending += ast.iter_child_nodes(node)


def _from_import_hooks(name: str) -> ModuleSpec | None:
    """Built-in modules and some editable installs are on no path."""
    return next((spec for finder in sys.meta_path if (spec := finder.find_spec(name, None))), None)


def _awaits(statements: list[ast.stmt]) -> bool:
    return any(
        isinstance(node, ast.Await | ast.AsyncFor | ast.AsyncWith)
        or (isinstance(node, ast.comprehension) and node.is_async)
        for node in in_own_scope(statements)
    )
