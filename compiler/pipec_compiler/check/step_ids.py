"""Whether an id in `steps["…"]` can name a step of a test's run."""

import re
from collections.abc import Container, Mapping

from pipec_compiler import ir
from pipec_compiler.ir.members import members_of
from pipec_grammar.diagnostic import Report, listed, nearest_name
from pipec_grammar.expression import Expression
from pipec_grammar.source import Span
from pipec_model.values.cel.paths import paths_read
from pipec_model.values.codes import UNKNOWN_NAME

_PASS = re.compile(r"\[(?:0|[1-9][0-9]*)\]$")


def check_step_ids(condition: Expression, pipeline: ir.Pipeline, mocked: Container[ir.Task], report: Report) -> None:
    for root, *fields in paths_read(condition):
        if root == "steps" and fields and (help := _fault(fields[0], pipeline, mocked)):
            message = f"no step of `{pipeline.name}` can have the id `{fields[0]}`"
            report(UNKNOWN_NAME.at(_place(fields[0], condition.span), message, help=help))


def _fault(step: str, pipeline: ir.Pipeline, mocked: Container[ir.Task]) -> str | None:
    """Follow the id into loops and calls, and say what to do where it goes astray."""
    owner: ir.Task | ir.Pipeline = pipeline
    loop: str | None = None
    parts = step.split("/")
    for depth, part in enumerate(parts, start=1):
        name = _PASS.sub("", part)
        members, loop_of = members_of(owner), _loops_around(owner)
        if name not in members:
            nearest = nearest_name(name, members)
            return f"did you mean `{nearest}`?" if nearest else f"`{owner.name}` has {listed(members) or 'no nodes'}"
        if loop_of.get(name) != loop:
            if name in loop_of:
                return f"`{name}` is in the body of `{loop_of[name]}`: name a pass, as in `{loop_of[name]}[0]/{name}`"
            return f"`{name}` is not in the body of `{loop}`"
        node = members[name]
        if name != part and not isinstance(node, ir.Loop):
            return f"`{name}` is no loop, so it has no passes"
        if depth == len(parts):
            return None if name == part else f"a pass is no step: name one in it, as in `{part}/…`"
        if isinstance(node, ir.Loop):
            # With no pass, the id is that of a body which was never entered.
            loop = name
        elif not (isinstance(node, ir.Task) and isinstance(node.action, ir.Call)):
            return f"`{name}` is neither a loop nor a call, so it has no steps inside"
        elif node in mocked:
            return f"`{name}` is mocked, so it has no steps inside"
        else:
            owner, loop = node.action.callee, None
    return None


def _loops_around(owner: ir.Task | ir.Pipeline) -> Mapping[str, str]:
    bodies = owner.layout.bodies if isinstance(owner, ir.Pipeline) and owner.layout else {}
    return {member: loop for loop, body in bodies.items() for member in body}


def _place(step: str, condition: Span) -> Span:
    """Where the id is written, or the whole condition if escapes disguise it."""
    found = re.search(rf"""(?<=["'.]){re.escape(step)}(?![\w/\[])""", condition.text)
    return condition.source.span(condition.start + found.start(), condition.start + found.end()) if found else condition
