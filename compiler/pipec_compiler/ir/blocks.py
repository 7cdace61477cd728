"""A pipeline's body: the uses of definitions, the arrows between them, and the blocks around both."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from pipec_grammar.source import Span
from pipec_grammar.syntax import End


class Use(Struct):
    """A node that is named with no arrow. It may name one of its ports too, which only has to exist."""

    span: Span
    node: End


class Arrow(Struct):
    """A connection whose ports may be left for the checker to work out."""

    span: Span
    source: End
    target: End


class Group(Struct):
    """`parallel { … }`."""

    span: Span
    body: "list[Statement]"


Statement = Use | Arrow | Group


def walk(body: Iterable[Statement], group: Span | None = None) -> Iterator[tuple[Use | Arrow, Span | None]]:
    """Each statement in written order, with the innermost `parallel` around it."""
    for statement in body:
        if isinstance(statement, Group):
            yield from walk(statement.body, statement.span)
        else:
            yield statement, group
