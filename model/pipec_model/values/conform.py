"""Data where it enters: checked against a type, and copied as plain JSON data."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache, lru_cache
from math import isfinite, isnan
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET

from pipec_grammar.diagnostic import listed, nearest_name
from pipec_model.values.data import (
    KINDS,
    MAX_CHARACTERS,
    MAX_DEPTH,
    MAX_ELEMENTS,
    MAX_INT,
    MIN_INT,
    describe,
    is_empty_cell,
    labelled,
    plain,
    quoted,
)
from pipec_model.values.times import Duration, Time
from pipec_model.values.types import (
    BOOL,
    DURATION,
    FLOAT,
    INT,
    JSON,
    NULL,
    TEXT,
    TIME,
    Channel,
    Choice,
    Field,
    ListOf,
    MapOf,
    Nullable,
    Record,
    Shape,
    Type,
    is_path,
    parts,
    required,
)

MAX_LITERAL_ELEMENTS = 2_000_000
_LONG_LIST = 1000


class Mismatch(Exception):
    """A value does not fit its type. `place` leads to the part at fault, outermost key first."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.problem = problem
        self.place: list[str | int] = []

    @property
    def message(self) -> str:
        steps = [f".{key}" if str(key).isidentifier() else f"[{_key(key)}]" for key in self.place]
        if len(steps) > 12:
            steps[8:] = ["…"]
        return f"at `{''.join(steps).removeprefix('.')}`: {self.problem}" if steps else self.problem

    def __str__(self) -> str:
        return self.message


@lru_cache(maxsize=4096)
def conformer(
    type: Type, on_path: Callable[[str, Type], Any] | None = None, *, unchanging: bool = False
) -> Callable[[Any], Any]:
    """A function that gives a value as plain data of this type, or raises `Mismatch`.

    It does not look at the disk. A path stays as written, or becomes what `on_path` makes of it and its type.
    If no code of the user's can reach the values, they are `unchanging`, and a long list that recurs is checked once.
    """
    convert, on_path = _converter(type), on_path or _as_written
    if required(type) in _SCALARS:
        # A scalar leaves its walk as it was, and making one would be most of the cost of a channel's item.
        idle = _Walk(on_path)
        return lambda value: convert(value, idle)
    return lambda value: convert(value, _Walk(on_path, unchanging=unchanging))


class Literals:
    """Conforms one file's literals at compile time, when paths stay as written and need not exist.

    They share one limit, since the defaults of records multiply each other.
    """

    def __init__(self) -> None:
        self._walk = _Walk(_as_written, MAX_LITERAL_ELEMENTS)

    @property
    def exhausted(self) -> bool:
        return self._walk.elements > MAX_LITERAL_ELEMENTS

    def conform(self, value: Any, type: Type) -> Any:
        self._walk.depth = 0
        return _converter(type)(value, self._walk)


@lru_cache(maxsize=4096)
def to_python(type: Type) -> Callable[[Any], Any]:
    """A function that gives a step its own copy of a conformed value, with `Path`, `datetime` and `timedelta` in it."""
    if not has_python_form(type):
        # On plain data, this is a deep copy.
        return msgspec.to_builtins
    convert = _converter(type)
    return lambda value: convert(value, _Walk(lambda path, _: Path(path), on_time=lambda time: time.to_python()))


def has_python_form(type: Type) -> bool:
    """Whether Python gets a value of this type as more than plain data."""
    return any(is_path(part) or part in (TIME, DURATION) for part in parts(type))


def paths_in(value: Any, type: Type) -> Iterator[str]:
    """Each `File` and `Dir` in a conformed value, in order."""
    return (path for path, _ in typed_paths_in(value, type))


def typed_paths_in(value: Any, type: Type) -> list[tuple[str, Type]]:
    if isinstance(value, str) and is_path(type):
        return [(value, type)]
    found: list[tuple[str, Type]] = []
    if value is not None and holds_paths(type):
        _converter(type)(value, _Walk(lambda path, its_type: found.append((path, its_type))))
    return found


def with_paths(value: Any, type: Type, change: Callable[[str], Any]) -> Any:
    """A conformed value with each `File` and `Dir` in it changed."""
    if isinstance(value, str) and is_path(type):
        return change(value)
    return _converter(type)(value, _Walk(lambda path, _: change(path))) if holds_paths(type) else value


@lru_cache(maxsize=4096)
def holds_paths(type: Type) -> bool:
    return any(map(is_path, parts(type)))


class _CheckedList(NamedTuple):
    """What a converter made of a list at some depth, and what that added to the walk's counts."""

    given: list[Any]
    converter: object
    depth: int
    result: list[Any]
    elements: int
    characters: int


_checked_lists: deque[_CheckedList] = deque(maxlen=8)


class _Walk:
    """One pass over a value: what it does with paths and times, and how far it has gone."""

    __slots__ = ("characters", "depth", "elements", "most", "on_path", "on_time", "unchanging")

    def __init__(
        self,
        on_path: Callable[[str, Type], Any],
        most: int = 0,
        on_time: Callable[[Any], Any] = str,
        unchanging: bool = False,
    ) -> None:
        self.unchanging = unchanging
        self.on_path = on_path
        self.on_time = on_time
        self.most = most or MAX_ELEMENTS
        self.depth = self.elements = self.characters = 0

    def enter(self, size: int) -> None:
        self.depth += 1
        self.elements += size
        if self.depth > MAX_DEPTH:
            raise Mismatch(f"the value holds itself, or is nested more than {MAX_DEPTH} deep")
        if self.elements > self.most:
            raise Mismatch(f"the value has more than {self.most:,} elements; pass it as a File")


_Converter = Callable[[Any, _Walk], Any]


@lru_cache(maxsize=4096)
def _converter(type: Type) -> _Converter:
    match type:
        case Nullable(inner):
            convert = _converter(inner)
            return lambda value, walk: None if _is_null(value) else convert(value, walk)
        case ListOf(element) | Channel(_, element):
            return _list_of(_converter(element), type)
        case Shape():
            return _record(Record(str(type), {name: Field(each) for name, each in type.fields}))
        case Choice():
            return _choice(type)
        case MapOf(element):
            return _map_of(_converter(element), type)
        case Record():
            return _record(type)
    return _path(type) if is_path(type) else _SCALARS.get(type, _json)


def _is_null(value: Any) -> bool:
    return value is None or (type(value) not in _NEVER_EMPTY and is_empty_cell(value))


def _labelled(value: Any) -> Any:
    try:
        return labelled(value)
    except ValueError as error:
        raise Mismatch(str(error)) from None


def _as(kind: type, value: Any, expected: Type) -> Any:
    found = _labelled(value) if kind is dict else plain(value)
    if type(found) is not kind:
        raise Mismatch(f"expected {expected}, but got {describe(found)}")
    return found


def _int(value: Any, _: _Walk) -> Any:
    if type(value) is not int:
        is_whole = isinstance(value, Decimal) and value.is_finite() and value.adjusted() < 20 and value == int(value)
        value = int(value) if is_whole else _as(int, value, INT)
    if not MIN_INT <= value <= MAX_INT:
        raise Mismatch("the whole number does not fit in 64 bits")
    return value


def _float(value: Any, _: _Walk) -> Any:
    if type(value) is not float:
        try:
            is_number = type(plain(value)) is int or (isinstance(value, Decimal) and not value.is_snan())
            value = float(value) if is_number else _as(float, value, FLOAT)
        except OverflowError:
            raise Mismatch("the number is too large for a Float") from None
    if not isfinite(value):
        advice = "; an optional type takes that as null" if isnan(value) else ""
        raise Mismatch(f"expected a finite number, but got {value}{advice}")
    return value


def _text(value: Any, walk: _Walk) -> Any:
    if type(value) is not str:
        value = _written(plain(value)) or _as(str, value, TEXT)
    if walk.characters + len(value) > MAX_CHARACTERS:
        raise Mismatch(f"the value has more than {MAX_CHARACTERS:,} characters of text; pass it as a File")
    if walk.depth:
        walk.characters += len(value)
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError as error:
            raise Mismatch(f"the text is not valid Unicode: character {error.start + 1} is a lone surrogate") from None
    return value


def _written(value: Any) -> str | None:
    """The text of a Python value that has one standard way to be written."""
    if isinstance(value, date | time) and not is_empty_cell(value):
        return value.isoformat()
    return str(value) if isinstance(value, Decimal) or type(value).__name__ == "UUID" else None


def _choice(expected: Choice) -> _Converter:
    choices = frozenset(expected.choices)

    def convert(value: Any, _: _Walk) -> Any:
        text = _as(str, value, expected)
        if text not in choices:
            nearest = nearest_name(text, expected.choices)
            advice = f"; did you mean `{nearest}`?" if nearest else ""
            raise Mismatch(f"expected {listed(expected.choices, 'or')}, but got {quoted(text)}{advice}")
        return text

    return convert


def _time(value: Any, walk: _Walk) -> Any:
    try:
        value = _present(value, TIME)
        return walk.on_time(Time.of(value) if isinstance(value, date) else Time.parse(_as(str, value, TIME)))
    except ValueError as error:
        raise Mismatch(str(error)) from None


def _duration(value: Any, walk: _Walk) -> Any:
    if type(value) in (int, float):
        raise Mismatch(f'expected a Duration with its unit, such as "90s", but got {describe(value)}')
    try:
        is_python = isinstance(value := _present(value, DURATION), timedelta)
        return walk.on_time(Duration.of(value) if is_python else Duration.parse(_as(str, value, DURATION)))
    except ValueError as error:
        raise Mismatch(str(error)) from None


def _present(value: Any, expected: Type) -> Any:
    if type(value) is not str and is_empty_cell(value):
        raise Mismatch(f"expected {expected}, but got {describe(value)}")
    return plain(value)


def _path(expected: Type) -> _Converter:
    def convert(value: Any, walk: _Walk) -> Any:
        path = os.fsdecode(value) if isinstance(value, os.PathLike) else _as(str, value, expected)
        if not path:
            raise Mismatch(f"expected {expected}, but got an empty path")
        return walk.on_path(_text(path, walk), expected)

    return convert


def _as_written(path: str, _: Type) -> str:
    return path


def _list_of(element: _Converter, expected: Type) -> _Converter:
    def convert(value: Any, walk: _Walk) -> Any:
        items = value if type(value) is list else _as(list, value, expected)
        walk.enter(len(items))
        result: list[Any] = []
        try:
            for item in items:
                result.append(element(item, walk))
        except Mismatch as mismatch:
            mismatch.place.insert(0, len(result))
            raise
        walk.depth -= 1
        return result

    def convert_once(value: Any, walk: _Walk) -> Any:
        if not walk.unchanging or type(value) is not list or len(value) < _LONG_LIST:
            return convert(value, walk)
        elements, characters = walk.elements, walk.characters
        for known in _checked_lists.copy():
            fits = elements + known.elements <= walk.most and characters + known.characters <= MAX_CHARACTERS
            if known.given is value and known.converter is convert and known.depth == walk.depth and fits:
                walk.elements, walk.characters = elements + known.elements, characters + known.characters
                return known.result
        result = convert(value, walk)
        counts = walk.elements - elements, walk.characters - characters
        _checked_lists.append(_CheckedList(value, convert, walk.depth, result, *counts))
        return result

    # A file may be gone by the next time.
    return convert if holds_paths(expected) else convert_once


def _map_of(element: _Converter, expected: Type) -> _Converter:
    def convert(value: Any, walk: _Walk) -> Any:
        entries = value if type(value) is dict else _as(dict, value, expected)
        walk.enter(len(entries))
        result = {}
        for key, item in entries.items():
            if type(key) is not str or not key.isascii():
                if not isinstance(key, str):
                    raise Mismatch(f"the keys of a map must be Text, but one is {describe(key)}")
                key = _text(key, walk)
            try:
                result[key] = element(item, walk)
            except Mismatch as mismatch:
                mismatch.place.insert(0, key)
                raise
        walk.depth -= 1
        return result

    return convert


def _record(record: Record) -> _Converter:
    @cache  # Made at first use, since a field may lead back to this record.
    def converters() -> list[tuple[str, _Converter]]:
        return [(name, _converter(field.type)) for name, field in record.fields.items()]

    def convert(value: Any, walk: _Walk) -> Any:
        given = value if type(value) is dict else _fields_of(value, record)
        walk.enter(len(record.fields))
        result = {}
        for name, convert_field in converters():
            item = given[name] if name in given else _absent(record, name, given)
            try:
                result[name] = convert_field(item, walk)
            except Mismatch as mismatch:
                mismatch.place.insert(0, name)
                raise
        walk.depth -= 1
        return result

    return convert


def _fields_of(value: Any, record: Record) -> Any:
    if hasattr(value, "_asdict"):
        return value._asdict()
    if hasattr(type(value), "tolist"):
        return _as(dict, value, record)
    if type(plain(value)) in KINDS or isinstance(value, os.PathLike | bytes | set):
        return _as(dict, value, record)
    return {name: getattr(value, name) for name in record.fields if hasattr(value, name)}


def _absent(record: Record, name: str, given: dict[Any, Any]) -> Any:
    field = record.fields[name]
    if field.default is not UNSET:
        return field.default
    if isinstance(field.type, Nullable):
        return None
    present = f"it has {listed(given)}" if given else "it has no fields"
    raise Mismatch(f"{record} needs the field `{name}`; {present}")


def _json(value: Any, walk: _Walk) -> Any:
    convert = _JSON_KINDS.get(type(value))
    if convert is None:
        value = _json_form(value)
        convert = _JSON_KINDS[type(value)]
    return convert(value, walk)


def _json_form(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    # NaN may be a number that went wrong, so only a declared `?` makes it null.
    if is_empty_cell(value) and type(plain(value)) is not float:
        return None
    if isinstance(value, Decimal):
        return _exact_number(value)
    if isinstance(value := _labelled(value), datetime | timedelta):
        return conformer(DURATION if isinstance(value, timedelta) else TIME)(value)
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value)
    if hasattr(type(value), "__dataclass_fields__"):
        from dataclasses import fields

        return {field.name: getattr(value, field.name) for field in fields(value)}
    found = _written(value) or value
    if type(found) not in KINDS:
        raise Mismatch(f"expected JSON data, but got {describe(found)}")
    return found


def _exact_number(value: Decimal) -> float:
    if not value.is_finite() or Decimal(repr(float(value))) != value:
        raise Mismatch(f"no JSON number is exactly the decimal {value:.30}; declare it as a Float, or as Text")
    return float(value)


_NEVER_EMPTY = frozenset((str, int, bool, list, dict))
_SCALARS: dict[Type, _Converter] = {
    INT: _int,
    FLOAT: _float,
    TEXT: _text,
    TIME: _time,
    DURATION: _duration,
    BOOL: lambda value, _: _as(bool, value, BOOL),
    NULL: lambda value, _: _as(type(None), value, NULL),
}
_JSON_KINDS: dict[type, _Converter] = {
    int: _int,
    float: _float,
    str: _text,
    bool: _SCALARS[BOOL],
    type(None): _SCALARS[NULL],
    list: _list_of(_json, JSON),
    dict: _map_of(_json, JSON),
}


def _key(key: str | int) -> str:
    return quoted(key) if isinstance(key, str) else str(key)
