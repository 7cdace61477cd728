"""A node that needs branches which exclude each other."""

from pipec_compiler.ir.wiring import Edge
from pipec_compiler.topology.cycles import MOST_LABELS
from pipec_compiler.topology.decisions import described
from pipec_compiler.topology.guards import Guards
from pipec_compiler.topology.shape import Shape
from pipec_grammar.diagnostic import Code, Label, Report
from pipec_model.graph.nodes import OUTPUT

UNREACHABLE = Code("T0012", "graph.unreachable")


def check_unreachable(shape: Shape, guards: Guards, report: Report) -> None:
    for name, guard in guards.unreachable.items():
        decision = guards.decisions.first_conflict(guard)
        node = shape.nodes[decision]
        causes = [(edge, described(node, outcomes)) for edge, outcomes in _conflicting(guards, name, decision)]
        *earlier, (last, _) = causes
        fate = "can never be complete" if name == OUTPUT else "can never run"
        needs = ", and ".join(_needed(edge, when) for edge, when in causes[-MOST_LABELS:])
        through = " for its body" if last.target != name else ""
        related = [Label(edge.span, f"delivers only when {when}") for edge, when in earlier[:MOST_LABELS]]
        is_read = any(edge.kind != "arrow" for edge, _ in causes)
        join = "give each value a fallback with `??`" if is_read else "merge the branches into one port"
        if last.kind == "block":
            join = f"move `{name}` out of its block, or {join}"
        report(
            UNREACHABLE.at(
                next(edge.span for edge, _ in reversed(causes) if edge.kind != "block" or edge is causes[0][0]),
                f"`{name}` {fate}: it needs{through} {needs}",
                help=f"{join}, or make the ports optional (`T?`)",
                related=[*related, Label(shape.mention(decision), f"`{decision}` takes only one branch")],
            )
        )


def _needed(edge: Edge, when: str) -> str:
    if edge.kind == "block":
        return f"its own block, which runs only when {when}"
    return f"`{edge.shown}`, which comes only when {when}"


def _conflicting(guards: Guards, name: str, decision: str) -> list[tuple[Edge, list[str]]]:
    """An edge of each need that rules out more of a decision's outcomes, with those that the need allows."""
    found = []
    left = set(guards.decisions.outcomes(decision))
    for need in guards.needs[name]:
        allowed = guards.decisions.outcomes(decision, guards.of_need(need))
        if not left.issubset(allowed):
            left.intersection_update(allowed)
            found.append((need[0], allowed))
    return found
