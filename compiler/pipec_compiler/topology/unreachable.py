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
        causes = [(edge, described(decision, outcomes)) for edge, outcomes in _conflicting(guards, name, decision)]
        *earlier, (last, _) = causes
        fate = "can never be complete" if name == OUTPUT else "can never run"
        needs = ", and ".join(f"`{edge.origin}`, which comes only when {when}" for edge, when in causes[-MOST_LABELS:])
        through = " for its body" if last.target != name else ""
        related = [Label(edge.span, f"delivers only when {when}") for edge, when in earlier[:MOST_LABELS]]
        report(
            UNREACHABLE.at(
                last.span,
                f"`{name}` {fate}: it needs{through} {needs}",
                help="merge the branches into one port, or make the ports optional (`T?`)",
                related=[*related, Label(shape.mention(decision), f"`{decision}` takes only one branch")],
            )
        )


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
