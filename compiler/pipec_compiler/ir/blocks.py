"""A pipeline's body: its nodes, the arrows between them, and the blocks around both."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from pipec_grammar.expression import Expression, Name
from pipec_grammar.source import Span
from pipec_grammar.syntax import End, TypeName


class Read(Struct, eq=False):
    """One place where an expression names a node, a parameter or a loop's variable, as `path`.

    The port `ok` stands for a record of all outputs if it `is_record`. `field` is what is selected from the value
    there, and `indexed` counts the `[…]` that follow it.
    """

    span: Span
    path: str
    node: str
    port: str
    is_record: bool = False
    field: str | None = None
    indexed: int = 0


class Binding(Struct, eq=False):
    """An expression that gives a value to a node's `input`. The checker names one that is given by position."""

    input: Name | None
    value: Expression
    reads: list[Read] = []


class Block(Struct, eq=False):
    """A `for`'s body or a branch. Its nodes run only when their `owner` leaves by `port`."""

    owner: "Node"
    port: str
    body: "list[Statement]" = []


class Node(Struct, kw_only=True, eq=False):
    """A statement that makes a node. Unless it `is_named`, the checker numbers a `name` that is taken.

    A graph says of each node whether it `is_parallel`, and gives the `types` of a `let`'s or a `for`'s inputs.
    """

    span: Span
    name: Name
    bindings: list[Binding] = []
    blocks: list[Block] = []
    doc: str = ""
    is_named: bool = True
    is_parallel: bool = False
    types: dict[str, TypeName] = {}


class Use(Node, kw_only=True):
    """A use of a definition, which is called `name` too unless the use has an `as`. A `port` only has to exist."""

    definition: Name | None = None
    has_arguments: bool = False
    port: Name | None = None


class Let(Node, kw_only=True):
    """Its one input is `value`."""


class For(Node, kw_only=True):
    """Its inputs are `items`, and perhaps `key` and `concurrency`."""

    variable: Name


class If(Node, kw_only=True):
    """Each condition is bound to the name of its case. Its last block is that of `otherwise`."""


class Return(Struct, eq=False):
    """The checker splits a source's `value` into `bindings` of the outputs. A graph gives those."""

    span: Span
    value: Expression | None
    bindings: list[Binding] = []


class Arrow(Struct):
    """A connection whose ports may be left for the checker to work out.

    One that `is_chained` shares its statement with arguments. A graph's edge with an `alias` feeds an expression.
    """

    span: Span
    source: End
    target: End
    is_chained: bool = False
    alias: str | None = None


class Group(Struct):
    """`parallel`, around statements or before a `for`."""

    span: Span
    body: "list[Statement]"


Statement = Node | Return | Arrow | Group


def walk(
    body: Iterable[Statement], group: Span | None = None, block: Block | None = None
) -> Iterator[tuple[Node | Return | Arrow, Span | None, Block | None]]:
    """Each statement at any depth, in written order, with the innermost `parallel` and block around it."""
    for statement in body:
        if isinstance(statement, Group):
            yield from walk(statement.body, statement.span, block)
            continue
        yield statement, group, block
        for inner in statement.blocks if isinstance(statement, Node) else ():
            yield from walk(inner.body, group, inner)
