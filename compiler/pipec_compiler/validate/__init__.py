"""Check a JSON graph as thoroughly as a source, since the runtime trusts it completely."""

import msgspec

from pipec_compiler.validate.declarations import check_calls, declare
from pipec_compiler.validate.flows import check_flow
from pipec_compiler.validate.site import Site
from pipec_grammar.diagnostic import Diagnostic
from pipec_grammar.source import Source
from pipec_model.graph.nodes import Flow, Graph
from pipec_model.graph.places import Places

_REPORTING_ORDER = (
    ("S0001",),
    ("S0006",),
    ("S0002", "S0005", "S0007", "S0011"),
    ("P0001", "P0003", "S0003", "S0004", "S0010"),
    ("T0002",),
    ("T0001",),
    ("T0005",),
    ("T0010",),
)
_RANK = {code: rank for rank, codes in enumerate(_REPORTING_ORDER) for code in codes}


def validate_graph(graph: Graph, source: Source | None) -> tuple[Graph, list[Diagnostic]]:
    """A copy of the graph with all that may be left out filled in, and what is wrong with it.

    `source` is the JSON text that it was read from. The copy is fit to run only if no diagnostic is an error.
    """
    graph = msgspec.convert(msgspec.to_builtins(graph), Graph)
    found: list[Diagnostic] = []
    root = Site(Places(source or Source("<graph>", "")), found.append)
    flows: list[tuple[str, Flow, Site]] = [(graph.name, graph, root)]
    flows += [
        (name, flow, root.at("pipelines", name).named(f"pipeline `{name}`")) for name, flow in graph.pipelines.items()
    ]
    declarations = declare(graph, root)
    check_calls(graph, root)
    for name, flow, site in flows:
        check_flow(name, flow, site, declarations)
    return graph, sorted(found, key=lambda each: _RANK.get(each.code.id, len(_REPORTING_ORDER)))
