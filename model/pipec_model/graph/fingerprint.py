"""What "means the same" means: a graph, or a part of one, less its positions, comments and location.

Cached results are filed under these digests, so they hang only on the graph's JSON and on Python's syntax: not on the
names or order of our classes and fields, nor on the version of Python.
"""

import ast
import hashlib
from functools import cache
from typing import Any

from msgspec import NODEFAULT, json
from msgspec.structs import fields

from pipec_model.graph.nodes import Graph, Part, Position, StageNode
from pipec_model.graph.stages import PYTHON

_WITHOUT_MEANING = ("doc", "meta", "schema", "triggers", "uses")
_LITERALS = ("default", "initial", "value")


def fingerprint(data: Any) -> str:
    """A digest of plain data, or of the meaning of the graph parts in it."""
    return digest(meaning(data))


def digest(plain_data: Any) -> str:
    return hashlib.sha256(json.encode(plain_data)).hexdigest()


def meaning(value: Any, as_written: bool = False, without: tuple[str, ...] = ()) -> Any:
    """Plain data. Fields at their default are left out, so that adding one to the format changes no fingerprint.

    The order of ports, record fields and arguments is left out too, unless `as_written`, as in the keys of 0.1.0. The
    order inside a literal always stays. `without` names more fields to leave out, of the value itself.
    """
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        is_of_parts = not as_written and isinstance(next(iter(value.values()), None), Part)
        return {key: meaning(value[key], as_written) for key in (sorted(value) if is_of_parts else value)}
    if isinstance(value, (list, tuple)):
        return [meaning(each, as_written) for each in value]
    if not isinstance(value, Part):
        return value
    found: dict[str, Any] = {"type": tag} if (tag := value.__struct_config__.tag) else {}
    for name, attribute, default in _fields_of(type(value), without):
        if (field := getattr(value, attribute)) != default and not isinstance(field, Position):
            if isinstance(field, dict) and not as_written and attribute not in _LITERALS:
                field = dict(sorted(field.items()))
            found[name] = field if type(field) is str else meaning(field, as_written)
    if isinstance(value, Graph):
        found.pop("folder", None)
        found.pop("file", None)
    if isinstance(value, StageNode) and value.stage == PYTHON and value.program and value.program.text:
        found["program"] = python_meaning(python_tree(value.program.text)) or found["program"]
    return found


def python_tree(source: str | bytes) -> ast.Module | None:
    """None for code that does not parse."""
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return None


def python_meaning(tree: ast.Module | None) -> Any:
    """Python code less its comments and layout, as plain data. None if there is no tree, or it is too deep."""
    try:
        return None if tree is None else _syntax(tree)
    except RecursionError:
        return None


def _syntax(node: Any) -> Any:
    """Unlike `ast.dump`, this leaves out what is empty, which is how a newer Python's additions show in older code."""
    if isinstance(node, list):
        return [_syntax(each) for each in node]
    if not isinstance(node, ast.AST):
        return ascii(node)
    parts = dict(ast.iter_fields(node))
    if isinstance(node, ast.JoinedStr):
        parts["values"] = [each for each in node.values if not isinstance(each, ast.Constant) or each.value]
    parts.pop("kind", None)
    if not parts.get("is_lazy"):
        # From Python 3.15, every import has this field.
        parts.pop("is_lazy", None)
    return type(node).__name__, {name: _syntax(part) for name, part in sorted(parts.items()) if part not in (None, [])}


@cache
def _fields_of(kind: type[Part], without: tuple[str, ...]) -> list[tuple[str, str, Any]]:
    """Each one's name in JSON, its attribute and its default."""
    return sorted(
        (each.encode_name, each.name, each.default if each.default_factory is NODEFAULT else each.default_factory())
        for each in fields(kind)
        if each.name not in _WITHOUT_MEANING and each.encode_name not in without
    )
