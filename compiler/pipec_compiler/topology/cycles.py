"""Cycles. A knot is a set of nodes that all wait for each other; each gets one report, however many cycles it holds."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import TypeVar

from pipec_compiler.ir.wiring import Edge
from pipec_compiler.topology.shape import Shape
from pipec_grammar.diagnostic import Code, Diagnostic, Label, listed

CYCLE = Code("T0001", "graph.cycle", "warning")

MOST_LABELS = 8

Cause = TypeVar("Cause")
Key = TypeVar("Key", bound=Hashable)

# For each (first, second) pair: the edge that makes the second wait, and the pipeline that holds it.
_Waits = dict[tuple[str, str], tuple[Edge, str]]


def find_cycles(shapes: list[Shape]) -> list[Diagnostic]:
    """Pipelines that only join a file's definitions with arrows are taken together, and any other alone."""
    together = [shape for shape in shapes if shape.wiring.has_only_arrows]
    alone = ([shape] for shape in shapes if not shape.wiring.has_only_arrows)
    return [cycle for group in (together, *alone) for cycle in _cycles(group)]


def _cycles(shapes: list[Shape]) -> list[Diagnostic]:
    if len(shapes) == 1 and not shapes[0].has_cycle:
        return []
    waits: _Waits = {}
    from_own_body: set[Edge] = set()
    for shape in shapes:
        for first, second, edge in shape.waits():
            waits.setdefault((first, second), (edge, shape.wiring.name))
            if edge.target in shape.around(shape.source_scope(edge)) and edge.kind != "block":
                from_own_body.add(edge)
    return [_describe(knot, from_own_body) for knot in find_knots(waits)]


def find_knots(waits: dict[tuple[Key, Key], Cause]) -> list[dict[tuple[Key, Key], Cause]]:
    """The waits that are part of a cycle, knot by knot."""
    if not _has_cycle(waits):
        return []
    import networkx as nx

    graph: nx.DiGraph[Key] = nx.DiGraph(list(waits))
    components = nx.strongly_connected_components(graph)
    number_of = {name: number for number, component in enumerate(components) for name in component}
    knots: defaultdict[int, dict[tuple[Key, Key], Cause]] = defaultdict(dict)
    for (first, second), cause in waits.items():
        if number_of[first] == number_of[second]:
            knots[number_of[first]][first, second] = cause
    return list(knots.values())


def shortest_path(pairs: Iterable[tuple[Key, Key]], start: Key, end: Key) -> list[Key]:
    import networkx as nx

    graph: nx.DiGraph[Key] = nx.DiGraph(list(pairs))
    path: list[Key] = nx.shortest_path(graph, start, end)
    return path


def _has_cycle(waits: Iterable[tuple[Key, Key]]) -> bool:
    sorter: TopologicalSorter[Key] = TopologicalSorter()
    for first, second in waits:
        sorter.add(second, first)
    try:
        sorter.prepare()
    except CycleError:
        return True
    return False


def _describe(knot: _Waits, from_own_body: set[Edge]) -> Diagnostic:
    """Report at the knot's last connection, since that is the one that closed it."""
    last, first = next(reversed(knot))
    chain = [*shortest_path(knot, first, last), first]
    causes = [knot[step] for step in pairwise(chain)]
    message = "these connections form a cycle: " + " -> ".join(f"`{name}`" for name in chain)
    on_chain = set(chain)
    if others := [name for name in dict.fromkeys(name for pair in knot for name in pair) if name not in on_chain]:
        message += f"; further cycles tie in {listed(others, most=len(others))}"
    if len(pipelines := dict.fromkeys(pipeline for _, pipeline in causes)) > 1:
        message += f" (across the pipelines {listed(pipelines)})"
    help = "remove one of these connections; to repeat work, use a `while` loop"
    for loop, (edge, _) in zip(chain[1:], causes, strict=True):
        if edge in from_own_body:
            help = f"to end a pass, connect to `{edge.target}.end`"
            if edge.kind != "arrow":
                help = f"`{edge.target}` cannot read a node of its own body; to carry a value on, use a `while` loop"
        elif edge.target != loop:
            help = (
                f"`{loop}` waits for `{edge.source}`, as that feeds its body; a body cannot use what follows its loop"
            )
    related = [Label(edge.span, f"`{edge.target}` waits for `{edge.source}`") for edge, _ in causes[:-1][:MOST_LABELS]]
    return CYCLE.at(causes[-1][0].span, message, help=help, related=related)
