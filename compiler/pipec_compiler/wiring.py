"""The view that topology rules read: nodes, typed ports and edges. Both the IR and a JSON graph give one."""

from typing import Literal

from msgspec import Struct

from pipec_grammar.source import Span
from pipec_model.values.types import Type

Kind = Literal["task", "switch", "map", "filter", "foreach", "while", "input", "output", "unknown"]


class Port(Struct, frozen=True):
    """`type` is None on a port that carries no value."""

    name: str
    type: Type | None
    span: Span
    has_default: bool = False


class Node(Struct, frozen=True, kw_only=True):
    """`inputs` are the parameters and `outputs` the declared results or cases; `after`, `ok` and `error` are implied.

    A loop's `outputs` are `item` or `start`, `index` and `done`, and `end` is what a pass gives back. A node of kind
    "unknown" failed to check: it has every port, and nothing is reported about it.
    """

    name: str
    kind: Kind
    span: Span
    inputs: dict[str, Port] = {}
    outputs: dict[str, Port] = {}
    end: Port | None = None
    always: bool = False
    never_succeeds: bool = False
    concurrent: bool = False
    reads: frozenset[str] = frozenset()
    writes: frozenset[str] = frozenset()


class Edge(Struct, frozen=True):
    """A connection with both ports settled. One that only orders has the input `after` (or a loop's `end`)."""

    source: str
    port: str
    target: str
    input: str
    span: Span


class Wiring(Struct, kw_only=True):
    """One pipeline. `nodes` are in the order first named, after `input` and `output`; `edges` keep their repeats."""

    name: str
    span: Span
    nodes: dict[str, Node]
    edges: list[Edge]
    parallel: set[str]


class Layout(Struct, kw_only=True):
    """What the analysis works out for the graph to spell out. `gathers` holds (node, input) pairs."""

    edges: list[Edge]
    order: list[str]
    gathers: set[tuple[str, str]]
    alternatives: dict[str, list[list[str]]]
    bodies: dict[str, list[str]]
    units: list[list[str]]
