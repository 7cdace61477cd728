"""The tree of a CEL expression."""

from datetime import timedelta

from msgspec import Struct

from pipec_grammar.source import Span


class Node(Struct, frozen=True):
    span: Span


class Literal(Node, frozen=True):
    """A size such as `2GB` is its number of bytes, and a duration such as `90s` a `timedelta`."""

    value: bool | int | float | str | timedelta | None


class Name(Node, frozen=True):
    text: str


class Select(Node, frozen=True):
    operand: "Expression"
    field: Name


class Index(Node, frozen=True):
    operand: "Expression"
    index: "Expression"


class Call(Node, frozen=True):
    """`f(a)`, or `target.f(a)`. Macros such as `has` and `map` are calls too."""

    target: "Expression | None"
    function: Name
    arguments: "tuple[Expression, ...]"


class Unary(Node, frozen=True):
    """`!x` or `-x`. A minus directly before a number belongs to the literal."""

    operator: str
    operand: "Expression"


class Binary(Node, frozen=True):
    operator: str
    left: "Expression"
    right: "Expression"


class Conditional(Node, frozen=True):
    condition: "Expression"
    then: "Expression"
    otherwise: "Expression"


class ListLiteral(Node, frozen=True):
    elements: "tuple[Expression, ...]"


class LongList(Node, frozen=True):
    """A list literal of a thousand or more plain numbers and strings, which get no nodes of their own."""

    values: tuple[int | float | str, ...]


class MapLiteral(Node, frozen=True):
    entries: "tuple[tuple[Expression, Expression], ...]"


Expression = Literal | Name | Select | Index | Call | Unary | Binary | Conditional | ListLiteral | LongList | MapLiteral
