"""A graph's pipeline as the topology rules see it."""

from collections.abc import Iterator, Mapping
from typing import cast

from pipec_compiler import wiring
from pipec_compiler.topology.references import (
    MOST_SUGGESTIONS,
    UNKNOWN_NODE,
    UNKNOWN_PORT,
    check_source_port,
    check_target_port,
)
from pipec_compiler.validate.signatures import Signature
from pipec_compiler.validate.site import Site
from pipec_grammar.source import Span
from pipec_model.graph import nodes
from pipec_model.graph.nodes import END, INPUT, OUTPUT
from pipec_model.values.types import UNKNOWN, Type


def wiring_of(
    name: str,
    flow: nodes.Flow,
    site: Site,
    inputs: Mapping[str, Type],
    outputs: Mapping[str, Type],
    signatures: Mapping[str, Signature],
) -> wiring.Wiring:
    """The outputs count as having defaults, since one with no edge is read from the frame."""
    start, finish = site.at("inputs").span, site.at("outputs").span
    members = {
        INPUT: wiring.Node(name=INPUT, kind="input", span=start, outputs=_ports(inputs, start)),
        OUTPUT: wiring.Node(
            name=OUTPUT,
            kind="output",
            span=finish,
            inputs={port: wiring.Port(port, type, finish, True) for port, type in outputs.items()},
        ),
    }
    members |= {id: _node(signature) for id, signature in signatures.items()}
    parallel = {id for id, signature in signatures.items() if signature.node.parallel}
    made = wiring.Wiring(name=name, span=site.span, nodes=members, edges=[], parallel=parallel)
    for edge, here in _edges(flow, site, signatures):
        if (resolved := _resolve(edge, here, made, signatures)) is None:
            made.loose_sources.add((edge.source, None))
            made.loose_targets.add((edge.target, None))
        else:
            made.edges.append(resolved)
    return made


def _ports(types: Mapping[str, Type | None], span: Span) -> dict[str, wiring.Port]:
    return {name: wiring.Port(name, type, span) for name, type in types.items()}


def _node(signature: Signature) -> wiring.Node:
    node, span = signature.node, signature.site.at("id").span
    is_control = isinstance(node, nodes.ControlNode)
    return wiring.Node(
        name=node.id,
        kind=cast(wiring.Kind, node.__struct_config__.tag) if is_control else "task",
        span=span,
        inputs={
            name: wiring.Port(name, type, span, node.inputs[name].has_default)
            for name, type in signature.inputs.items()
        },
        outputs=_ports(signature.outputs, span),
        end=wiring.Port(END, signature.end, span) if signature.end else None,
        always=isinstance(node, nodes.TaskNode) and node.always,
        never_succeeds=signature.never_succeeds,
        concurrent=isinstance(node, nodes.ListLoopNode) and node.concurrency not in (None, "1"),
        reads=frozenset(signature.state.reads),
        writes=frozenset(signature.state.writes),
    )


def _edges(flow: nodes.Flow, site: Site, signatures: Mapping[str, Signature]) -> Iterator[tuple[nodes.Edge, Site]]:
    for number, edge in enumerate(nodes.all_edges(flow)):
        if number < len(flow.edges):
            yield edge, site.at("edges", number)
        elif edge.source in signatures:
            yield edge, signatures[edge.source].site.at("next")


def _resolve(
    edge: nodes.Edge, site: Site, made: wiring.Wiring, signatures: Mapping[str, Signature]
) -> wiring.Edge | None:
    source, target, span = made.nodes.get(edge.source), made.nodes.get(edge.target), site.span
    for name in dict.fromkeys(name for name in (edge.source, edge.target) if name not in made.nodes):
        message = f"the edge from `{edge.source}` to `{edge.target}` names `{name}`, which is no node"
        has_port = name.rpartition(".")[0] in made.nodes
        help = "write the port apart, as `port` or `input`" if has_port else "name the `id` of one of `nodes`"
        known = made.nodes if len(made.loose_targets) < MOST_SUGGESTIONS and not has_port else ()
        site.report(UNKNOWN_NODE.unknown(span, message, name, known, help=help))
    signature = signatures.get(edge.source)
    is_unknown = signature and signature.action and signature.action.output == UNKNOWN
    if source and is_unknown and not source.has_source_port(edge.port):
        return None
    leaves = source and check_source_port(edge.source, source, edge.port, span, site.report)
    enters = target and check_target_port(edge.target, target, edge.input, span, site.report)
    if not (source and target and leaves and enters):
        return None
    if target.takes(edge.input) is None or source.gives(edge.port) is None:
        return wiring.Edge(edge.source, source.ordering_port(edge.port), edge.target, edge.input, span)
    if signature and edge.port not in signature.node.outputs:
        message = f"the edge to `{edge.target}` carries `{edge.source}.{edge.port}`, which is written to no variable"
        help = f'add `"{edge.port}": "{edge.source}.{edge.port}"` to the `outputs` of `{edge.source}`'
        site.refuse(UNKNOWN_PORT, message, help)
    return wiring.Edge(edge.source, edge.port, edge.target, edge.input, span)
