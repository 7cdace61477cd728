"""The view that topology rules read: nodes, typed ports and edges."""

from collections import defaultdict
from typing import Literal

from msgspec import Struct, field

from pipec_grammar.source import Span
from pipec_model.graph import nodes
from pipec_model.graph.nodes import AFTER, BODY_PORTS, END, ERROR, OK
from pipec_model.values import types
from pipec_model.values.types import Type

Kind = Literal["task", "switch", "map", "filter", "foreach", "while", "for", "let", "input", "output", "unknown"]


class Port(Struct, frozen=True):
    """`type` is None on a port that carries no value."""

    name: str
    type: Type | None
    span: Span
    has_default: bool = False


class Node(Struct, frozen=True, kw_only=True):
    """`inputs` are the parameters and `outputs` the declared results or cases; `after`, `ok` and `error` are implied.

    A loop's `outputs` are `item` or `start`, `index` and `done`, and `end` is what a pass gives back. A node of kind
    "unknown" failed to check: it has every port, and nothing is reported about it. An `if` is a switch with
    `conditions`: the text of each case's. A node `is_local` unless it is a definition under its own name.
    """

    name: str
    kind: Kind
    span: Span
    inputs: dict[str, Port] = {}
    outputs: dict[str, Port] = {}
    end: Port | None = None
    conditions: dict[str, str] = {}
    is_local: bool = False
    has_arguments: bool = False
    always: bool = False
    never_succeeds: bool = False
    concurrent: bool = False
    reads: frozenset[str] = frozenset()
    writes: frozenset[str] = frozenset()

    @property
    def is_loop(self) -> bool:
        return self.kind in ("map", "filter", "foreach", "while", "for")

    @property
    def is_declared_loop(self) -> bool:
        """Its body is not a block, but follows from its connections."""
        return self.kind in ("map", "filter", "foreach", "while")

    @property
    def source_ports(self) -> list[str]:
        return [*self.outputs, *self._implied_sources]

    @property
    def target_ports(self) -> list[str]:
        return [*self.inputs, *self._implied_targets]

    def has_source_port(self, port: str) -> bool:
        return port in self.outputs or port in self._implied_sources

    def has_target_port(self, port: str) -> bool:
        return port in self.inputs or port in self._implied_targets

    def gives(self, port: str) -> Type | None:
        """The type of the value that leaves by a port, if one does."""
        if port in self.outputs:
            return self.outputs[port].type
        return types.ERROR if port == ERROR else None

    def takes(self, port: str) -> Type | None:
        """The type of the value that a port takes, if it takes one."""
        found = self.end if port == END and self.is_declared_loop else self.inputs.get(port)
        return found.type if found else None

    def starts_pass(self, port: str) -> bool:
        return port in BODY_PORTS and self.is_loop

    def ends_pass(self, port: str) -> bool:
        return port == END and self.is_declared_loop

    def ordering_port(self, port: str) -> str:
        """What a source port comes to when its value is not used: `ok`, unless it settles differently."""
        is_error = port == ERROR and self.kind != "input"
        return port if is_error or self.kind == "switch" or self.starts_pass(port) else OK

    @property
    def _implied_sources(self) -> tuple[str, ...]:
        return () if self.kind == "output" else (OK,) if self.kind == "input" else (OK, ERROR)

    @property
    def _implied_targets(self) -> tuple[str, ...]:
        return () if self.kind == "input" else (END, AFTER) if self.is_declared_loop else (AFTER,)


class Edge(Struct, frozen=True):
    """A connection with both ports settled. One that only orders has the input `after` (or a loop's `end`).

    `span` is where it is written, and `group` the innermost `parallel` around an arrow that is a statement of its own,
    or else the edge's own span. Its `kind` says how it is written:

    - "arrow", or a graph's edge with no `as`;
    - "argument": one that is just the name or port `path`;
    - "read": the expression at `input` reads it as `path`, and may then index it so many times;
    - "block": the target stands in the source's block. The graph has a list for this, and no edge.
    """

    source: str
    port: str
    target: str
    input: str
    span: Span
    group: Span | None = None
    kind: Literal["arrow", "argument", "read", "block"] = "arrow"
    path: str = ""
    indexed: int = 0

    @property
    def origin(self) -> str:
        return f"{self.source}.{self.port}"

    def in_graph(self) -> nodes.Edge:
        alias = self.path if self.kind == "read" else None
        return nodes.Edge(source=self.source, port=self.port, target=self.target, input=self.input, alias=alias)

    @property
    def shown(self) -> str:
        """Its source, in the terms that were written."""
        return self.path or self.origin


class Argument(Struct, frozen=True):
    """The checked expression that gives an input its value. It is dead if all edges of any one of its `needs` are."""

    text: str
    span: Span
    needs: list[list[Edge]]


class Wiring(Struct, kw_only=True):
    """One pipeline. `nodes` are in the order first named, after `input` and `output`; `edges` keep their repeats.

    `mentions` says where each node is first named. A connection that did not resolve is no edge: its ends are kept in
    `loose_sources` and `loose_targets` as (node, port), with None for a port that is not known, so that no rule reports
    what its absence causes. `arguments` go by node and input, and `blocks` holds the edge from each node's block.
    """

    name: str
    span: Span
    nodes: dict[str, Node]
    edges: list[Edge]
    parallel: set[str]
    arguments: defaultdict[str, dict[str, Argument]] = field(default_factory=lambda: defaultdict(dict))
    blocks: dict[str, Edge] = {}
    mentions: dict[str, Span] = {}
    loose_sources: set[tuple[str, str | None]] = set()
    loose_targets: set[tuple[str, str | None]] = set()
    # The required inputs that nothing feeds, which count as loose once they are reported.
    unconnected: list[tuple[str, str]] = []

    @property
    def has_only_arrows(self) -> bool:
        is_plain = not any(self.arguments.values()) and all(edge.kind == "arrow" for edge in self.edges)
        return is_plain and not any(node.is_local or node.has_arguments for node in self.nodes.values())

    def may_be_fed(self, node: str, port: str) -> bool:
        """Whether a connection that did not resolve may have been meant for this port."""
        return (node, port) in self.loose_targets or (node, None) in self.loose_targets


class Layout(Struct, kw_only=True):
    """What the analysis works out for the graph to spell out. `gathers` holds (node, input) pairs.

    `bodies` lists the nodes whose innermost loop each loop is, and `branches` those directly in each (switch, case).
    """

    edges: list[Edge]
    order: list[str]
    gathers: set[tuple[str, str]]
    alternatives: dict[str, list[list[str]]]
    bodies: dict[str, list[str]]
    units: list[list[str]]
    branches: dict[tuple[str, str], list[str]] = {}
    never_succeeds: bool = False
