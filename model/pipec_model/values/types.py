"""The types of ports and expressions, and which fits which.

At run time a value is plain JSON data: a record or map is a dict, and a `File` or `Dir` is its absolute path as text.
A `Time` or `Duration` is text too: see `times`.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec import UNSET, Struct

from pipec_grammar.diagnostic import Code, Report, nearest_name
from pipec_grammar.syntax import TypeName
from pipec_model.traversal import reach

UNKNOWN_TYPE = Code("S0002", "type.unknown")
MAX_SHAPE_SIZE = 1000


class Scalar(Struct, frozen=True):
    name: str

    def __str__(self) -> str:
        return self.name


class Choice(Scalar, frozen=True, cache_hash=True):
    """Text that is one of `choices`."""

    choices: tuple[str, ...]


class FileType(Scalar, frozen=True):
    """A file with companions. Each is a suffix to its name, or after `^` one that replaces its last extension."""

    companions: tuple[str, ...]


class ListOf(Struct, frozen=True):
    element: "Type"

    def __str__(self) -> str:
        return f"List<{self.element}>"


class MapOf(Struct, frozen=True):
    element: "Type"

    def __str__(self) -> str:
        return f"Map<{self.element}>"


class Shape(MapOf, frozen=True, cache_hash=True):
    """The type of a map literal with constant keys: a `Map` that also knows the type of each entry. See `shape`."""

    fields: "tuple[tuple[str, Type], ...]"
    size: int

    def __str__(self) -> str:
        return "{" + ", ".join(f"{json.dumps(name, ensure_ascii=False)}: {type}" for name, type in self.fields) + "}"


class Nullable(Struct, frozen=True):
    inner: "Type"

    def __str__(self) -> str:
        return f"{self.inner}?"


class Channel(Struct, frozen=True):
    kind: str
    element: "Type"

    def __str__(self) -> str:
        return f"{self.kind}<{self.element}>"


class Field(Struct, frozen=True):
    type: "Type"
    default: Any = UNSET
    doc: str = ""

    @property
    def is_required(self) -> bool:
        return self.default is UNSET and not isinstance(self.type, Nullable)


class Record:
    """A record fits only itself. Its fields are filled in after it is made, since they may refer to it."""

    def __init__(self, name: str, fields: Mapping[str, Field] | None = None) -> None:
        self.name = name
        self.fields = dict(fields or {})

    def __repr__(self) -> str:
        return self.name


Type = Scalar | ListOf | MapOf | Nullable | Channel | Record

INT = Scalar("Int")
FLOAT = Scalar("Float")
BOOL = Scalar("Bool")
TEXT = Scalar("Text")
JSON = Scalar("Json")
FILE = Scalar("File")
DIR = Scalar("Dir")
TIME = Scalar("Time")
DURATION = Scalar("Duration")
NULL = Scalar("null")
# Stands for whatever failed to check. It fits both ways, so that one mistake is reported once.
UNKNOWN = Scalar("unknown")

ERROR = Record("Error", {"code": Field(TEXT), "message": Field(TEXT), "step": Field(TEXT), "attempts": Field(INT)})
FLOW = Record("flow", {name: Field(TEXT) for name in ("name", "run_id", "step", "dir", "started_at")})
LOOP = Record("loop", {"index": Field(INT)})

PLAIN_TYPES: Mapping[str, Type] = {str(each): each for each in (INT, FLOAT, BOOL, TEXT, JSON, FILE, DIR, ERROR)}
# These came after the first release, so a declaration may have the same name, and then hides them.
HIDEABLE_TYPES: Mapping[str, Type] = {str(each): each for each in (TIME, DURATION)}
CHANNEL_KINDS = ("chan", "queue", "stream")
GENERIC_TYPES = ("List", "Map", *CHANNEL_KINDS)


def fits(source: Type, target: Type) -> bool:
    """Whether a value of type `source` may go where `target` is declared."""
    if source == target or UNKNOWN in (source, target):
        return True
    match source, target:
        case Channel(), Channel():
            return source.kind == target.kind and fits(source.element, target.element)
        case (Channel(), _) | (_, Channel()):
            return False
        case _ if JSON in (source, target):
            return True
        case _, Nullable(inner):
            return source == NULL or fits(required(source), inner)
        case Shape() as literal, Record() | Shape() as wanted:
            return not any(misfits(literal, wanted))
        case _, Shape():
            return False
        case Choice(choices=given), Choice(choices=allowed):
            return set(given) <= set(allowed)
        case FileType(companions=given), FileType(companions=needed):
            return set(given) >= set(needed)
        case Choice() | FileType(), _:
            return base_of(source) == target
        case Shape(fields=fields), MapOf(element) if not all(_enters(each, element) for _, each in fields):
            return False
        case (ListOf(), ListOf()) | (MapOf(), MapOf()):
            return fits(source.element, target.element)  # type: ignore[union-attr]
    return False


def accepts(expected: Type, found: Type) -> bool:
    """The rule for an expression's result. It is `fits`, but text is a valid path or choice, and a path valid text."""
    match expected, found:
        case Nullable(inner), _:
            return found == NULL or accepts(inner, required(found))
        case Shape(), _:
            return fits(found, expected)
        case MapOf(wanted), Shape(fields=fields) if not all(_enters(each, wanted) for _, each in fields):
            return False
        case (ListOf(wanted), ListOf(given)) | (MapOf(wanted), MapOf(given)):
            return accepts(wanted, given)
    return fits(found, expected) or (TEXT in (expected, found) and is_text(expected) and is_text(found))


def misfits(source: Shape, target: Record | Shape) -> Iterator[str]:
    """Why a map literal does not fit. As wherever data enters, an entry that the target lacks is dropped."""
    given = dict(source.fields)
    wanted = target.fields if isinstance(target, Record) else {name: Field(type) for name, type in target.fields}
    for name, field in wanted.items():
        if name in given:
            if not _enters(given[name], field.type):
                yield f"its `{name}` is `{given[name]}`, and must be `{field.type}`"
        elif other := nearest_name(name, given.keys() - wanted.keys()):
            yield f"it has `{other}` where `{name}` is expected"
        elif field.is_required:
            yield f"it has no `{name}`"


def _enters(found: Type, expected: Type) -> bool:
    """An entry was typed with no knowledge of where it would go, so a literal in it may stand for another type."""
    match found, required(expected):
        case (ListOf(given), ListOf(wanted)):
            return _enters(given, wanted)
        case pair if pair in ((INT, FLOAT), (TEXT, TIME), (TEXT, DURATION)):
            return True
    return accepts(expected, found)


def common_type(left: Type, right: Type, *, comparing: bool = False) -> Type | None:
    """The type that holds the values of both, if they have one short of `Json`."""
    for absorbing in (UNKNOWN, JSON):
        if absorbing in (left, right):
            return absorbing
    match left, right:
        case _ if left == right:
            return left
        case _ if NULL in (left, right):
            return nullable(right if left == NULL else left)
        case (Nullable(), _) | (_, Nullable()):
            inner = common_type(required(left), required(right), comparing=comparing)
            return inner and nullable(inner)
        case Shape(first, ours), Shape(second, theirs) if dict(ours).keys() == (others := dict(theirs)).keys():
            element = common_type(first, second, comparing=comparing)
            return element and shape({name: element_type([each, others[name]]) for name, each in ours}, element)
        case (ListOf(first), ListOf(second)) | (MapOf(first), MapOf(second)):
            element = common_type(first, second, comparing=comparing)
            return element and (ListOf(element) if isinstance(left, ListOf) else MapOf(element))
        case (Record(), MapOf()) | (MapOf(), Record()) if comparing:
            return JSON
    if comparing and left in (INT, FLOAT) and right in (INT, FLOAT):
        return FLOAT
    if base_of(left) == base_of(right) == FILE:
        return FILE
    return TEXT if is_text(left) and is_text(right) else None


def element_type(types: Sequence[Type]) -> Type:
    """The element type of a literal that holds these."""
    result = types[0] if types else JSON
    for each in dict.fromkeys(types[1:]):
        result = common_type(result, each) or JSON
    return result


def shape(fields: Mapping[str, Type], element: Type | None = None) -> MapOf:
    """The type of a map with these entries. A very large one is a plain `Map`, since types can double at each step."""
    element = element or element_type(list(fields.values()))
    size = sum(map(_size, fields.values()))
    return Shape(element, tuple(fields.items()), size) if 0 < size <= MAX_SHAPE_SIZE else MapOf(element)


def _size(type: Type) -> int:
    if isinstance(type, Shape):
        return 1 + type.size
    return 1 if isinstance(type, Record) else 1 + sum(map(_size, _directly_inside(type)))


def without_shapes(type: Type) -> Type:
    """The nearest type that a source can write."""
    match type:
        case ListOf(element):
            return ListOf(without_shapes(element))
        case MapOf(element):
            return MapOf(without_shapes(element))
        case Nullable(inner):
            return Nullable(without_shapes(inner))
    return type


def base_of(type: Type) -> Type:
    """`Text` for a choice, `File` for a file with companions, and any other type itself."""
    return TEXT if isinstance(type, Choice) else FILE if isinstance(type, FileType) else type


def is_path(type: Type) -> bool:
    """Whether it is a `File` of any kind, or a `Dir`, optional or not."""
    return base_of(required(type)) in (FILE, DIR)


def is_file_list(type: Type) -> bool:
    """Whether a pattern can give it."""
    return isinstance(whole := required(type), ListOf) and base_of(whole.element) == FILE


def is_text(type: Type) -> bool:
    """Whether an expression reads it as `Text`."""
    return base_of(type) in (TEXT, FILE, DIR)


def is_written_bare(type: Type) -> bool:
    """Whether a command line, a script or a sheet writes it as it is, without JSON's quotes."""
    return is_text(required(type)) or required(type) in (TIME, DURATION)


def nullable(inner: Type) -> Type:
    return inner if isinstance(inner, Nullable) or inner in (NULL, UNKNOWN) else Nullable(inner)


def required(type: Type) -> Type:
    return type.inner if isinstance(type, Nullable) else type


def as_read(type: Type) -> Type:
    """An expression, a template or a stage gets a channel as the list of all its items."""
    return ListOf(type.element) if isinstance(type, Channel) else type


def parts(type: Type) -> Iterable[Type]:
    """The type and every type inside it, each once."""
    return reach([type], _directly_inside)


def _directly_inside(type: Type) -> list[Type]:
    match type:
        case Shape():
            return [each for _, each in type.fields]
        case ListOf(inside) | MapOf(inside) | Nullable(inside) | Channel(_, inside):
            return [inside]
        case Record():
            return [field.type for field in type.fields.values()]
    return []


def resolve_type(written: TypeName, records: Mapping[str, Type], report: Report, *, channel: bool = False) -> Type:
    """The type that was written, or `UNKNOWN` after a report. `channel` says whether it may be one."""
    name, argument = written.name.text, written.argument

    def malformed(message: str, help: str) -> Type:
        report(UNKNOWN_TYPE.at(written.span, message, help=help))
        return UNKNOWN

    if written.fields:
        found: Type = shape({key.value: resolve_type(each, records, report) for key, each in written.fields})
        return nullable(found) if written.optional else found
    if name in GENERIC_TYPES:
        if argument is None:
            return malformed(f"`{name}` needs the type of its elements", f"write it as in `{name}<Text>`")
        if name in CHANNEL_KINDS and (written.optional or not channel):
            return malformed(
                "a channel can only be the whole type of a task's or loop's port",
                f"use `List<{argument.span.text}>` here",
            )
        element = resolve_type(argument, records, report)
        found = ListOf(element) if name == "List" else MapOf(element) if name == "Map" else Channel(name, element)
        return nullable(found) if written.optional else found
    plain = PLAIN_TYPES.get(name) or records.get(name) or HIDEABLE_TYPES.get(name)
    if plain is None:
        known = [*PLAIN_TYPES, *HIDEABLE_TYPES, *records]
        if argument is not None or name.lower() in _NAMES_ELSEWHERE or not nearest_name(name, known):
            known = [*GENERIC_TYPES, *(() if argument else known)]
        help = (
            f"declare it with `type {name} {{ … }}`, or use Int, Float, Bool, Text, Json, File, Dir, Time, List or Map"
        )
        meant = _NAMES_ELSEWHERE.get(name.lower(), name)
        report(UNKNOWN_TYPE.unknown(written.name.span, f"there is no type `{name}`", meant, known, help=help))
        return UNKNOWN
    if argument is not None:
        return malformed(f"`{name}` takes no element type", f"write `{name}`, or `List<{argument.span.text}>`")
    return nullable(plain) if written.optional else plain


_NAMES_ELSEWHERE = {
    "string": "Text",
    "str": "Text",
    "integer": "Int",
    "double": "Float",
    "number": "Float",
    "boolean": "Bool",
    "path": "File",
    "directory": "Dir",
    "array": "List",
    "dict": "Map",
    "any": "Json",
    "timestamp": "Time",
    "datetime": "Time",
    "date": "Time",
    "timedelta": "Duration",
}
