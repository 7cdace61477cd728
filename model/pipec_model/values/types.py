"""The types of ports and expressions, and which fits which.

At run time a value is plain JSON data: a record or map is a dict, and a `File` or `Dir` is its absolute path as text.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import UNSET, Struct

from pipec_grammar.diagnostic import Code, Report
from pipec_grammar.syntax import TypeName
from pipec_model.traversal import reach

UNKNOWN_TYPE = Code("S0002", "type.unknown")


class Scalar(Struct, frozen=True):
    name: str

    def __str__(self) -> str:
        return self.name


class ListOf(Struct, frozen=True):
    element: "Type"

    def __str__(self) -> str:
        return f"List<{self.element}>"


class MapOf(Struct, frozen=True):
    element: "Type"

    def __str__(self) -> str:
        return f"Map<{self.element}>"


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
NULL = Scalar("null")
# Stands for whatever failed to check. It fits both ways, so that one mistake is reported once.
UNKNOWN = Scalar("unknown")

ERROR = Record("Error", {"code": Field(TEXT), "message": Field(TEXT), "step": Field(TEXT), "attempts": Field(INT)})
FLOW = Record("flow", {name: Field(TEXT) for name in ("name", "run_id", "step", "dir", "started_at")})
LOOP = Record("loop", {"index": Field(INT)})

PLAIN_TYPES: Mapping[str, Type] = {str(each): each for each in (INT, FLOAT, BOOL, TEXT, JSON, FILE, DIR, ERROR)}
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
        case (ListOf(), ListOf()) | (MapOf(), MapOf()):
            return fits(source.element, target.element)  # type: ignore[union-attr]
    return False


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
    plain = PLAIN_TYPES.get(name) or records.get(name)
    if plain is None:
        known = [*PLAIN_TYPES, *GENERIC_TYPES, *records]
        help = f"declare it with `type {name} {{ … }}`, or use Int, Float, Bool, Text, Json, File, Dir, List or Map"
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
}
