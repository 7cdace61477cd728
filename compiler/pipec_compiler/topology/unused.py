"""Nodes whose missing connections are allowed, and yet defeat their purpose: a question, and a clean-up."""

from collections.abc import Container

from pipec_compiler.topology.shape import Shape
from pipec_grammar.diagnostic import Code, Report
from pipec_model.graph.nodes import AFTER, INPUT, OK, OUTPUT

UNREAD_ANSWER = Code("T0017", "graph.unread_answer", "warning")
UNCONNECTED_CLEANUP = Code("T0018", "graph.unconnected_cleanup", "warning")


def check_answers(shape: Shape, questions: Container[str], report: Report) -> None:
    """`questions` are the nodes that ask for a value, and keep it nowhere but in their outputs."""
    for name in (name for name in shape.members if name in questions):
        outputs = shape.nodes[name].outputs
        is_read = any(
            (edge.port in outputs and edge.input != AFTER) or (edge.port == OK and edge.kind == "read")
            for edge in shape.leaving[name]
        )
        if not is_read:
            message = f"nothing reads the answer to `{name}`, so the run goes on alike whatever it is"
            help = f"branch on it, as in `if {name} {{ … }}`, or pass it on; only `--decline` stops the run"
            report(UNREAD_ANSWER.at(shape.mention(name), message, help=help))


def check_cleanups(shape: Shape, report: Report) -> None:
    cleanups = [name for name in shape.members if shape.nodes[name].always]
    others = [name for name in shape.members if not shape.nodes[name].always] if cleanups else []
    if not others:
        return
    between = (edge for edge in shape.edges if edge.source != INPUT and edge.target != OUTPUT)
    joined = {name for edge in between for name in (edge.source, edge.target)}
    for name in (name for name in cleanups if name not in joined):
        message = f"`{name}` says `always`, but waits for no other node, so it is ready from the start"
        help = f"connect what it cleans up after, as in `use {others[-1]} -> {name}.after`"
        report(UNCONNECTED_CLEANUP.at(shape.mention(name), message, help=help))
