"""Reads a stage's specification from its function's annotations."""

import inspect
from collections import abc
from datetime import datetime, timedelta
from pathlib import Path
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    ClassVar,
    Literal,
    NotRequired,
    Required,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

from msgspec import UNSET, to_builtins

from pipec_model.graph.nodes import VALUE
from pipec_model.values.times import Duration
from pipec_model.values.types import (
    BOOL,
    DIR,
    DURATION,
    FILE,
    FLOAT,
    INT,
    JSON,
    TEXT,
    TIME,
    Field,
    ListOf,
    MapOf,
    Type,
    nullable,
)

_SCALARS: dict[Any, Type] = {int: INT, float: FLOAT, bool: BOOL, str: TEXT, Path: FILE, Any: JSON, object: JSON}
_SCALARS |= {datetime: TIME, timedelta: DURATION}
_LISTS = (list, abc.Sequence, abc.Iterable, abc.Iterator, abc.Generator)
_ASYNC_LISTS = (abc.AsyncIterable, abc.AsyncIterator, abc.AsyncGenerator)
_MAPS = (dict, abc.Mapping)


def read_annotations(function: abc.Callable[..., Any]) -> tuple[str, dict[str, Field], bool, dict[str, Type] | None]:
    """Its documentation, its arguments, whether it takes others too, and its outputs. Raises TypeError."""
    hints = get_type_hints(function, include_extras=True)
    arguments, takes_others = {}, False
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            takes_others = True
        elif parameter.kind is parameter.POSITIONAL_ONLY:
            raise TypeError(f"`{name}` cannot be passed by name")
        elif parameter.kind is not parameter.VAR_POSITIONAL:
            default = UNSET if parameter.default is parameter.empty else _as_data(parameter.default)
            arguments[name] = Field(_type(hints.get(name, Any), name), default)
    return inspect.getdoc(function) or "", arguments, takes_others, _outputs(hints.get("return", Any))


def _as_data(default: Any) -> Any:
    return str(Duration.of(default)) if isinstance(default, timedelta) else to_builtins(default, enc_hook=str)


def _outputs(hint: Any) -> dict[str, Type] | None:
    if hint is NoneType:
        return {}
    if hint is Any or (get_origin(hint) or hint) in _MAPS:
        return None
    if not (is_typeddict(hint) or hasattr(hint, "__dataclass_fields__") or hasattr(hint, "_fields")):
        return {VALUE: _type(hint, "return")}
    optional = getattr(hint, "__optional_keys__", ())
    return {
        name: nullable(_type(field, name)) if name in optional else _type(field, name)
        for name, field in get_type_hints(hint, include_extras=True).items()
        if get_origin(field) is not ClassVar
    }


def _type(hint: Any, place: str) -> Type:
    origin, inside = get_origin(hint) or hint, get_args(hint)
    if origin in (Annotated, Required, NotRequired):
        return DIR if inside[0] is Path and "Dir" in inside[1:] else _type(inside[0], place)
    if origin in _SCALARS:
        return _SCALARS[origin]
    if origin in (Union, UnionType, Literal):
        options = [type(each) for each in inside] if origin is Literal else inside
        types = {_type(each, place) for each in options if each is not NoneType}
        if len(types) != 1:
            return JSON
        return nullable(types.pop()) if NoneType in options else types.pop()
    if origin in _LISTS + _ASYNC_LISTS:
        return ListOf(_type(inside[0], place) if inside else JSON)
    if origin in _MAPS and inside and inside[0] is str and inside[1] is not Any:
        return MapOf(_type(inside[1], place))
    # A record fits only itself and `Json`, so `Json` is what lets a pipeline pass its own records.
    if origin in _MAPS or is_typeddict(hint):
        return JSON
    raise TypeError(f"no pipec type matches `{inspect.formatannotation(hint)}`, the annotation of `{place}`")
