"""Check a JSON graph as thoroughly as a source, since the runtime trusts it completely."""

import msgspec

from pipec_compiler.validate.declarations import callees_first, declare
from pipec_compiler.validate.flows import check_flow
from pipec_compiler.validate.site import Site
from pipec_grammar.diagnostic import Diagnostic
from pipec_grammar.parse import PAST_LIMIT
from pipec_grammar.source import Source
from pipec_model.graph.nodes import Graph
from pipec_model.graph.places import Places

MAX_NODES = 250_000

_REPORTING_ORDER = (
    ("S0001",),
    ("S0006",),
    ("S0002", "S0005", "S0007", "S0011"),
    ("P0001", "P0003", "S0003", "S0004", "S0010"),
    ("T0002",),
    ("T0001",),
    ("T0005",),
    ("T0010",),
    ("T0012",),
    ("T0014",),
)
_RANK = {code: rank for rank, codes in enumerate(_REPORTING_ORDER) for code in codes}


def validate_graph(graph: Graph, source: Source | None) -> tuple[Graph, list[Diagnostic]]:
    """A copy of the graph with all that may be left out filled in, and what is wrong with it.

    `source` is the JSON text that it was read from. The copy is fit to run only if no diagnostic is an error.
    """
    found: list[Diagnostic] = []
    root = Site(Places(source or Source("<graph>", "")), found.append)
    if (size := sum(len(flow.nodes) for flow in (graph, *graph.pipelines.values()))) > MAX_NODES:
        message = f"this graph has {size:,} nodes, and the limit is {MAX_NODES:,}"
        root.at("name").refuse(PAST_LIMIT, message, "repeat work with a `map` or `call` node, in place of copies")
        return graph, found
    graph = msgspec.convert(msgspec.to_builtins(graph), Graph)
    declarations = declare(graph, root)
    for name in callees_first(graph, root):
        site = root.at("pipelines", name).named(f"pipeline `{name}`")
        declarations.touched[name] = check_flow(name, graph.pipelines[name], site, declarations)
    check_flow(graph.name, graph, root, declarations)
    return graph, sorted(found, key=lambda each: (_RANK.get(each.code.id, len(_REPORTING_ORDER)), each.span.start))
