"""A required output that some branch leaves empty, though the run does not fail."""

from collections import defaultdict

from pipec_compiler.ir.wiring import Edge
from pipec_compiler.topology.cycles import MOST_LABELS
from pipec_compiler.topology.decisions import described
from pipec_compiler.topology.guards import Guards
from pipec_compiler.topology.scenarios import Scenario, Scenarios, delivers
from pipec_compiler.topology.shape import Shape
from pipec_grammar.diagnostic import Code, Diagnostic, Label, Report, listed
from pipec_grammar.source import Span
from pipec_model.graph.nodes import END, INPUT, OUTPUT
from pipec_model.traversal import reach
from pipec_model.values.types import UNKNOWN, Nullable

OUTPUT_MAY_BE_MISSING = Code("T0013", "graph.output_may_be_missing", "warning")

_Branch = tuple[str, str]


def check_missing_outputs(shape: Shape, guards: Guards, report: Report) -> None:
    # A connection that did not resolve may have been the way to a `fail`.
    if shape.wiring.loose_sources or not guards.decisions:
        return
    for loop in shape.bodies:
        if loop in guards.of_node and shape.nodes[loop].is_declared_loop:
            _check_passes(shape, guards, loop, report)
    if OUTPUT not in guards.of_node:
        return
    scenarios = Scenarios(shape, guards)
    emptied: defaultdict[tuple[_Branch, ...], list[Edge]] = defaultdict(list)
    blamed: set[str] = set()
    for need in guards.needs[OUTPUT]:
        if need[0].input not in blamed and (scenario := scenarios.without(need)):
            emptied[_causes(shape, guards, scenario, need)].append(need[0])
            blamed.add(need[0].input)
    for causes, edges in emptied.items():
        first, outputs = edges[0], [edge.input for edge in edges]
        port = shape.nodes[OUTPUT].inputs[outputs[0]]
        subject = f"outputs {listed(outputs)} get" if len(outputs) > 1 else f"output `{port.name}` gets"
        help = f"connect that branch to `output` too, end it in a `fail` task, or declare the output as `{port.type}?`"
        if first.kind != "arrow":
            help = f"give it a fallback that always has a value, with `??`, or declare the output as `{port.type}?`"
        report(
            _may_be_missing(shape, causes, f"the {subject}", port.span if first.kind == "arrow" else first.span, help)
        )


def never_succeeds(shape: Shape, guards: Guards) -> bool:
    """Whether no run is found that completes, so that a call of this pipeline counts as a `fail`."""
    return any(node.never_succeeds for node in shape.nodes.values()) and Scenarios(shape, guards).without([]) is None


def _check_passes(shape: Shape, guards: Guards, loop: str, report: Report) -> None:
    """A pass that brings no value to an `end` that needs one fails its loop."""
    node = shape.nodes[loop]
    wanted = node.takes(END)
    need = [edge for edge in shape.feeds[loop].get(END, ()) if shape.carried(edge)]
    if not need or wanted in (None, UNKNOWN) or isinstance(wanted, Nullable):
        return
    if scenario := Scenarios(shape, guards, loop).without(need):
        optional = f", or declare the result as `List<{wanted}?>`" if node.kind == "map" else ""
        help = f"connect that branch to `{loop}.end` too, or end it in a `fail` task{optional}"
        report(_may_be_missing(shape, _causes(shape, guards, scenario, need), f"`{loop}.end` gets", need[0].span, help))


def _causes(shape: Shape, guards: Guards, scenario: Scenario, need: list[Edge]) -> tuple[_Branch, ...]:
    """The branches taken where the ways to an output break off, in lane order."""

    scope = shape.target_scope(need[0])

    def unmet_sources(name: str) -> list[str]:
        needs = [] if name in scenario or shape.loop_of.get(name) != scope else guards.needs[name]
        return [edge.source for each in needs if not any(is_delivered(edge) for edge in each) for edge in each]

    def is_delivered(edge: Edge) -> bool:
        return edge.source in scenario and delivers(shape, edge, scenario[edge.source])

    upstream = reach((edge.source for edge in need), unmet_sources)
    return tuple(branch for branch in scenario.items() if branch[0] in upstream and branch[0] != INPUT)


def _may_be_missing(shape: Shape, causes: tuple[_Branch, ...], subject: str, span: Span, help: str) -> Diagnostic:
    shown = {decision: described(shape.nodes[decision], [outcome]) for decision, outcome in causes[-MOST_LABELS:]}
    return OUTPUT_MAY_BE_MISSING.at(
        span,
        f"in `{shape.wiring.name}`, {subject} no value when {' and '.join(shown.values())}",
        help=help,
        related=[Label(shape.mention(decision), f"when {when}") for decision, when in shown.items()],
    )
