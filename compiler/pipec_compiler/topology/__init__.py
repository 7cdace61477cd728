"""The rules of wiring, a pass to a module. Arrows and arguments, in sources and graphs, go through the same passes.

`Shape` indexes a pipeline's `Wiring`: its edges, its loops' bodies and its order. `Guards` says under which outcomes
each node runs. `analyse` calls each pass, and gives the `Layout` that the graph spells out. For `if c { use A }` with
`return A`, the guard of `A` is the first branch, so `missing_outputs` finds a run that leaves the output empty.

Importing networkx takes longer than checking a small file, so a pass imports it only once it has work for it.
"""

from msgspec.structs import replace

from pipec_compiler.ir.wiring import Layout
from pipec_compiler.topology.channel_groups import check_stalls, find_units
from pipec_compiler.topology.cycles import find_cycles
from pipec_compiler.topology.duplicate_edges import check_repeats
from pipec_compiler.topology.edge_types import check_edge_types, find_gathers
from pipec_compiler.topology.gaps import check_gaps
from pipec_compiler.topology.guards import Guards
from pipec_compiler.topology.loops import check_loops
from pipec_compiler.topology.merges import check_merges
from pipec_compiler.topology.missing_outputs import check_missing_outputs, never_succeeds
from pipec_compiler.topology.races import check_races
from pipec_compiler.topology.shape import Shape
from pipec_compiler.topology.unconnected import check_unconnected
from pipec_compiler.topology.unreachable import check_unreachable
from pipec_grammar.diagnostic import Diagnostic, Report


def analyse(shape: Shape, report: Report) -> Layout:
    """Check one pipeline and lay it out. The layout of one that holds a cycle is incomplete."""
    if len(shape.edges) < len(shape.wiring.edges):
        check_repeats(shape.wiring, report)
    malformed = check_loops(shape, report)
    check_edge_types(shape, malformed, report)
    check_unconnected(shape, report)
    guards = Guards(shape, malformed)
    check_merges(shape, guards, malformed, report)
    check_unreachable(shape, guards, report)
    check_missing_outputs(shape, guards, report)
    check_gaps(shape, guards, report)
    check_races(shape, guards, report)
    units = find_units(shape)
    check_stalls(shape, units, malformed, report)
    return Layout(
        edges=shape.edges,
        order=shape.order,
        gathers=find_gathers(shape),
        alternatives=guards.alternatives,
        bodies=shape.bodies,
        units=units,
        branches=shape.branches,
        never_succeeds=never_succeeds(shape, guards),
    )


def cycles(shape: Shape) -> list[Diagnostic]:
    """The cycles that keep this pipeline from running, as errors."""
    return [replace(cycle, severity="error") for cycle in find_cycles([shape])]
