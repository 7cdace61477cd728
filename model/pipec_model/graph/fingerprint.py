"""What "means the same" means: a graph, or a part of one, less its positions, comments and location."""

import ast
import hashlib
from contextlib import suppress
from functools import cache
from typing import Any

from msgspec import NODEFAULT, json
from msgspec.structs import astuple, fields

from pipec_model.graph.nodes import Graph, Part, Position, StageNode
from pipec_model.graph.stages import PYTHON

_UNORDERED = ("types", "state", "pipelines")


def fingerprint(data: Any) -> str:
    """A digest of plain data, or of the meaning of the graph parts in it."""
    return digest(meaning(data))


def digest(plain_data: Any) -> str:
    return hashlib.sha256(json.encode(plain_data)).hexdigest()


def meaning(value: Any) -> Any:
    """Plain data. Fields at their default are left out, so that adding one to the format changes no fingerprint."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return {key: meaning(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [meaning(each) for each in value]
    if not isinstance(value, Part):
        return value
    found = {"": type(value).__name__}
    for (name, default), field in zip(_defaults(type(value)), astuple(value), strict=True):
        if field != default and name != "doc" and not isinstance(field, Position):
            found[name] = meaning(field)
    if isinstance(value, Graph):
        found.pop("folder", None)
        found.pop("file", None)
        found |= {name: meaning(sorted(getattr(value, name).items())) for name in _UNORDERED}
    if isinstance(value, StageNode) and value.stage == PYTHON and value.program and value.program.text:
        with suppress(SyntaxError, RecursionError):
            found["program"] = ast.dump(ast.parse(value.program.text))
    return found


@cache
def _defaults(kind: type[Part]) -> list[tuple[str, Any]]:
    return [
        (each.name, each.default if each.default_factory is NODEFAULT else each.default_factory())
        for each in fields(kind)
    ]
