"""The wiring of a graph that has been checked already, for those who show it."""

from pipec_compiler.limits import Limits
from pipec_compiler.validate.declarations import declare
from pipec_compiler.validate.signatures import signature_of
from pipec_compiler.validate.site import Site
from pipec_compiler.validate.wirings import wiring_of
from pipec_compiler.wiring import Wiring
from pipec_grammar.source import Source
from pipec_model.graph.json_spans import Places
from pipec_model.graph.nodes import Flow, Graph


def wirings_of(graph: Graph) -> dict[str | None, Wiring]:
    """The graph's own wiring under None, then that of each of its `pipelines`."""
    site = Site(Places(Source("<graph>", "")), lambda _: None, Limits([]))
    declarations = declare(graph, site)

    def rewire(name: str, flow: Flow) -> Wiring:
        signatures = {node.id: signature_of(node, site, declarations) for node in flow.nodes}
        inputs, outputs = declarations.inputs(flow.inputs, site), declarations.inputs(flow.outputs, site)
        return wiring_of(name, flow, site, inputs, outputs, signatures)

    return {None: rewire(graph.name, graph), **{name: rewire(name, flow) for name, flow in graph.pipelines.items()}}
