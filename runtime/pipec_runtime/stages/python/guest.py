"""Runs one Python step in an environment that has no pipec. `in_environment` holds the other end.

This file is passed to that interpreter as text, so it may use only the standard library, of Python 3.8 and later.
The request comes on descriptor 3. Each line of standard output is a message: any number of `item`, then `result` or
`error`. Both ways the data is JSON, in which an object whose key is `_TAG` stands for another type.
"""

from __future__ import annotations

import ast
import collections
import dataclasses
import datetime
import decimal
import enum
import importlib
import inspect
import json
import numbers
import os
import pathlib
import sys
import traceback
import types
import uuid
from collections.abc import AsyncIterator, Callable, ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any

_MAX_DEPTH = 250
_MODULE = "_pipec_step"
# No valid text holds it.
_TAG = "pipec\udc80"


def encode(value: Any, attributes: Iterable[str] = (), depth: int = 0) -> Any:
    """Plain data that keeps what the run needs to judge the value. Of any other object it takes the `attributes`."""

    def inner(part: Any) -> Any:
        return encode(part, attributes, depth + 1)

    if depth > _MAX_DEPTH:
        raise ValueError("the value holds itself, or is nested too deep")
    if isinstance(value, enum.Enum):
        return inner(value.value)
    if value is None or isinstance(value, (bool, str)):
        return value
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if type(value).__module__ == "numpy" and value.dtype.kind in "Mm":
        return inner(value.astype(value.dtype.name.replace("[ns", "[us")).tolist())
    if isinstance(value, uuid.UUID):
        return str(value)
    if isinstance(value, (numbers.Integral, numbers.Real)) and not hasattr(value, "dtype"):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if isinstance(value, os.PathLike):
        return {_TAG: ["path", os.fsdecode(value)]}
    for kind in (datetime.datetime, datetime.date, datetime.time):
        if isinstance(value, kind):
            return {_TAG: [kind.__name__, kind.isoformat(value)]}  # type: ignore[arg-type]
    if isinstance(value, datetime.timedelta):
        return {_TAG: ["timedelta", [value.days, value.seconds, value.microseconds]]}
    if isinstance(value, decimal.Decimal):
        return {_TAG: ["decimal", str(value)]}
    if isinstance(value, Mapping):
        if all(isinstance(key, str) for key in value):
            return {key: inner(part) for key, part in value.items()}
        return {_TAG: ["map", [[inner(key), inner(part)] for key, part in value.items()]]}
    if hasattr(value, "_asdict"):
        return {_TAG: ["namedtuple", inner(value._asdict())]}
    if isinstance(value, (list, tuple, range, collections.deque, KeysView, ValuesView, ItemsView)):
        return [inner(part) for part in value]
    if hasattr(type(value), "tolist"):
        if not hasattr(value, "to_dict"):
            return inner(value.tolist())
        is_named = getattr(value.index, "name", None) is not None
        return {_TAG: ["series", [inner(list(value.index)), inner(value.tolist()), is_named]]}
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
        return {_TAG: ["dataclass", {name: inner(getattr(value, name)) for name in names}]}
    if hasattr(value, "model_dump"):
        return inner(value.model_dump())
    found = {name: getattr(value, name) for name in attributes if hasattr(value, name)}
    return {_TAG: ["object", [type(value).__name__, {name: inner(part) for name, part in found.items()}]]}


def decode(text: str | bytes) -> Any:
    def restore(found: dict[str, Any]) -> Any:
        return _RESTORERS[found[_TAG][0]](found[_TAG][1]) if _TAG in found else found

    return json.loads(text, object_hook=restore)


def _named_tuple(fields: dict[str, Any]) -> Any:
    members = {**fields, "_asdict": lambda _: fields}
    return type("tuple", (tuple,), members)(fields.values())


def _dataclass(fields: dict[str, Any]) -> Any:
    names = tuple(fields)
    if names not in _dataclasses:
        _dataclasses[names] = dataclasses.make_dataclass("dataclass", names)
    return _dataclasses[names](**fields)


def _series(labels: list[Any], values: list[Any], is_named: bool) -> Any:
    labels = [tuple(label) if isinstance(label, list) else label for label in labels]
    members = {label: value for label, value in zip(labels, values) if isinstance(label, str)}  # noqa: B905
    members["index"] = type("Index", (list,), {"name": is_named or None})(labels)
    members.update(tolist=lambda _: values, to_dict=lambda _: dict(zip(labels, values)))  # noqa: B905
    return type("Series", (), {name: each for name, each in members.items() if not name.startswith("__")})()


_dataclasses: dict[tuple[str, ...], type] = {}
_RESTORERS: dict[str, Callable[[Any], Any]] = {
    "path": pathlib.Path,
    "datetime": datetime.datetime.fromisoformat,
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "timedelta": lambda parts: datetime.timedelta(*parts),
    "decimal": decimal.Decimal,
    "map": lambda pairs: {tuple(key) if isinstance(key, list) else key: part for key, part in pairs},
    "series": lambda parts: _series(*parts),
    "namedtuple": _named_tuple,
    "dataclass": _dataclass,
    "object": lambda parts: type(parts[0], (), parts[1])(),
}


class _Items:
    """A channel input, for `for` and `async for`."""

    def __init__(self, lines: Iterator[bytes]) -> None:
        self._lines = lines

    def __iter__(self) -> _Items:
        return self

    def __next__(self) -> Any:
        return decode(next(self._lines))

    def __aiter__(self) -> _Items:
        return self

    async def __anext__(self) -> Any:
        import asyncio

        line = await asyncio.get_running_loop().run_in_executor(None, next, self._lines, b"")
        if not line:
            raise StopAsyncIteration
        return decode(line)


def main() -> None:
    with open(3, "rb") as given:
        request = decode(given.read())
    pid = os.getpid()
    messages, items = open(os.dup(1), "w"), open(os.dup(0), "rb")  # noqa: SIM115
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def tell(kind: str, value: Any) -> None:
        if os.getpid() == pid:
            print(json.dumps([kind, encode(value, request["attributes"])]), file=messages, flush=True)

    try:
        arguments = {**request["arguments"], **dict.fromkeys(request["channel"], _Items(items))}
        _offer_context(request["context"])
        sys.path[0] = request["folder"]
        result = _function(request)(**arguments)
        tell("result", _finish(result, (lambda item: tell("item", item)) if request["sends"] else None))
    except BaseException as error:
        tell("error", _describe(error))


def _offer_context(facts: dict[str, Any]) -> None:
    context = types.SimpleNamespace(**facts)
    sys.modules["pipec"] = types.ModuleType("pipec")
    vars(sys.modules["pipec"]).update(context=lambda: context, StepContext=types.SimpleNamespace, stage=lambda f: f)


def _function(request: dict[str, Any]) -> Any:
    if request["function"]:
        module, _, name = request["function"].partition(":")
        found: Any = importlib.import_module(module)
        for part in name.split("."):
            found = getattr(found, part)
        return found
    body = ast.parse("\n" * (request["line"] - 1) + request["body"], request["file"]).body
    tree: Any = ast.parse("\n" * (request["line"] - 1) + request["header"])
    tree.body[0].body = body or tree.body[0].body
    names = vars(sys.modules.setdefault(_MODULE, types.ModuleType(_MODULE)))
    exec(compile(tree, request["file"], "exec", dont_inherit=True), names)
    return names["step"]


def _finish(result: Any, send: Callable[[Any], None] | None) -> Any:
    """Run a coroutine, and gather or send the items of a generator."""
    if inspect.iscoroutine(result) or (isinstance(result, AsyncIterator) and not isinstance(result, _Items)):
        import asyncio

        return asyncio.run(_finish_awaited(result, send))
    if send is None:
        return list(result) if isinstance(result, (types.GeneratorType, _Items)) else result
    if isinstance(result, (str, bytes, Mapping)) or not (result is None or isinstance(result, Iterable)):
        raise TypeError(f"it must yield its items or return a list of them, not a `{type(result).__name__}`")
    for item in () if result is None else result:
        send(item)
    return None


async def _finish_awaited(result: Any, send: Callable[[Any], None] | None) -> Any:
    if inspect.iscoroutine(result):
        result = await result
    if not isinstance(result, AsyncIterator):
        return _finish(result, send)
    gathered: list[Any] = []
    async for item in result:
        (send or gathered.append)(item)
    return gathered


def _describe(error: BaseException) -> dict[str, Any]:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").partition(".")[0] in _HIDDEN_MODULES:
        frames = frames.tb_next
    is_placed = frames or isinstance(error, SyntaxError)
    return {
        "classes": [[kind.__module__, kind.__name__] for kind in type(error).__mro__[:-1]],
        "detail": str(error),
        "traceback": "".join(traceback.format_exception(type(error), error, frames)) if is_placed else "",
        "retry_after": retry_after(error),
    }


def retry_after(error: BaseException) -> float | None:
    """The seconds that an exception asks to wait, as a number, a `timedelta` or the text of a `Retry-After` header."""
    try:
        wait = error.retry_after  # type: ignore[attr-defined]
        seconds = float(wait.total_seconds() if hasattr(wait, "total_seconds") else wait)
    except Exception:
        return None
    return seconds if 0 <= seconds < float("inf") else None


_HIDDEN_MODULES = ("__main__", "importlib", "asyncio")

if __name__ == "__main__":
    main()
