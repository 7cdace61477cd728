"""Nodes with many arrows out or in."""

from collections import Counter, defaultdict

from pipec_compiler.ir.wiring import Edge, Node
from pipec_compiler.topology.shape import Shape
from pipec_grammar.diagnostic import Code, Report, listed
from pipec_model.graph.nodes import INPUT, OUTPUT

FAN_OUT = Code("T0003", "graph.fan_out", "info")
FAN_IN = Code("T0004", "graph.fan_in", "info")

WIDE = 4

# A node's name, after its pipeline's for a node that is that pipeline's own.
_Key = tuple[str, str]
_Fans = defaultdict[_Key, dict[tuple[_Key, str], Edge]]


def check_fans(shapes: list[Shape], report: Report) -> None:
    nodes: dict[_Key, Node] = {}
    outward: _Fans = defaultdict(dict)
    inward: _Fans = defaultdict(dict)
    # Counting is far quicker than listing, and most files have no wide node.
    arrows = [edge for shape in shapes for edge in shape.edges if edge.kind == "arrow"]
    ends = Counter(edge.source for edge in arrows), Counter(edge.target for edge in arrows)
    wide = {name for counts in ends for name, count in counts.items() if count >= WIDE}
    for shape in shapes if wide else ():
        keys = {name: (shape.wiring.name if _is_own(node) else "", name) for name, node in shape.nodes.items()}
        nodes |= {keys[name]: node for name, node in shape.nodes.items()}
        for edge in (x for x in shape.edges if x.kind == "arrow" and (x.source in wide or x.target in wide)):
            outward[keys[edge.source]].setdefault((keys[edge.target], edge.input), edge)
            inward[keys[edge.target]].setdefault((keys[edge.source], edge.port), edge)
    for code, fans, verb in ((FAN_OUT, outward, "feeds"), (FAN_IN, inward, "is fed by")):
        for key, fan in fans.items():
            if len(fan) < WIDE:
                continue
            widening, declared = list(fan.values())[WIDE - 1].span, nodes[key].span
            # An allowance can only be written in this file, so an imported node is reported where it is used.
            is_local = declared.source is widening.source and not nodes[key].is_local
            place = f"the declaration of `{key[0] or key[1]}`" if is_local else "this connection"
            report(
                code.at(
                    declared if is_local else widening,
                    f"`{key[1]}` {verb} {len(fan)} ports: {listed(f'{name}.{port}' for (_, name), port in fan)}",
                    help=f"if that is as meant, write `// pipec: allow {code.id}` above {place}",
                )
            )


def _is_own(node: Node) -> bool:
    return node.is_local or node.name in (INPUT, OUTPUT)
