"""Check a JSON graph as thoroughly as a source, since the runtime trusts it completely."""

from contextlib import suppress

from pipec_compiler.limits import Limits, PastLimit
from pipec_compiler.validate.declarations import callees_first, declare
from pipec_compiler.validate.flows import check_flow
from pipec_compiler.validate.site import Site
from pipec_grammar.diagnostic import Diagnostic
from pipec_grammar.source import Source
from pipec_model.graph.document import read_graph
from pipec_model.graph.json_spans import Places
from pipec_model.graph.nodes import Graph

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


def validate_graph(source: Source) -> tuple[Graph, list[Diagnostic]]:
    """The graph that a JSON text holds, with all that may be left out filled in, and what is wrong with it.

    It is fit to run only if no diagnostic is an error. Raises ParseError if the text is no graph at all.
    """
    graph = read_graph(source)
    found: list[Diagnostic] = []
    limits = Limits(found)
    root = Site(Places(source), limits.report, limits)
    with suppress(PastLimit):
        declarations = declare(graph, root)
        for name in callees_first(graph, root):
            site = root.at("pipelines", name).named(f"pipeline `{name}`")
            declarations.touched[name] = check_flow(name, graph.pipelines[name], site, declarations)
        check_flow(graph.name, graph, root, declarations)
    return graph, sorted(found, key=lambda each: (_RANK.get(each.code.id, len(_REPORTING_ORDER)), each.span.start))
