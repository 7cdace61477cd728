"""Whether an id in `steps["…"]` can name a step of a test's run."""

import re
from collections.abc import Container, Mapping, Sequence

from pipec_compiler import ir
from pipec_compiler.ir.members import members_of
from pipec_grammar.diagnostic import Report, listed, nearest_name
from pipec_grammar.expression import Expression
from pipec_grammar.source import Span
from pipec_model.graph.nodes import KEY
from pipec_model.traversal import reach
from pipec_model.values.cel.paths import paths_read
from pipec_model.values.codes import UNKNOWN_NAME

_PART = re.compile(r"(.*?)(?:\[([^\[\]]*)\])?", re.DOTALL)
_NUMBER = re.compile(r"0|[1-9][0-9]*")


def check_step_ids(
    condition: Expression, pipeline: ir.Task | ir.Pipeline, mocks: Sequence[ir.Mock], report: Report
) -> None:
    mocked = {(mock.task, mock.node) for mock in mocks if mock.when is None}
    for root, *fields in paths_read(condition):
        if root == "steps" and fields and (help := _fault(fields[0], pipeline, mocked)):
            message = f"no step of `{pipeline.name}` can have the id `{fields[0]}`"
            report(UNKNOWN_NAME.at(_place(fields[0], condition.span), message, help=help))


def _fault(step: str, pipeline: ir.Task | ir.Pipeline, mocked: Container[tuple[ir.Task, str | None]]) -> str | None:
    """Follow the id into loops and calls, and say what to do where it goes astray."""
    owner: ir.Task | ir.Pipeline = pipeline
    loop: str | None = None
    parts = step.split("/")
    for depth, part in enumerate(parts, start=1):
        found = _PART.fullmatch(part)
        assert found
        name, key = found.groups()
        nodes: dict[str, object] = {**(owner.nodes if isinstance(owner, ir.Pipeline) else {}), **members_of(owner)}
        node, loop_of = nodes.get(name), innermost_loops(owner)
        if node is None:
            nearest = nearest_name(name, nodes)
            return f"did you mean `{nearest}`?" if nearest else f"`{owner.name}` has {listed(nodes) or 'no nodes'}"
        if loop_of.get(name) != loop:
            if name in loop_of:
                inward = reversed(_loops_of(name, loop_of))
                way = "".join(f"{each}[{'KEY' if has_key(nodes.get(each)) else 0}]/" for each in inward)
                return f"`{name}` is in the body of `{loop_of[name]}`: name a pass, as in `{way}{name}`"
            return f"`{name}` is not in the body of `{loop}`"
        if key is not None and not isinstance(node, ir.Loop | ir.For):
            return f"`{name}` is no loop, so it has no passes"
        if key is not None and not (has_key(node) or _NUMBER.fullmatch(key)):
            return f"`{name}` has no `key`, so its passes are numbered from 0"
        if depth == len(parts):
            return None if key is None else f"a pass is no step: name one in it, as in `{part}/…`"
        if isinstance(node, ir.Loop | ir.For):
            # With no pass, the id is that of a body which was never entered.
            loop = name
        elif not (isinstance(node, ir.Task) and isinstance(node.action, ir.Call)):
            return f"`{name}` is neither a loop nor a call, so it has no steps inside"
        elif (node, None) in mocked or (node, name) in mocked:
            return f"`{name}` is mocked, so it has no steps inside"
        else:
            owner, loop = node.action.callee, None
    return None


def _loops_of(name: str, loop_of: Mapping[str, str]) -> list[str]:
    """From the inside out."""
    return list(reach([loop_of[name]], lambda loop: [loop_of[loop]] if loop in loop_of else []))


def has_key(node: object) -> bool:
    return isinstance(node, ir.For) and any(each.input and each.input.text == KEY for each in node.bindings)


def innermost_loops(owner: ir.Task | ir.Pipeline) -> Mapping[str, str]:
    bodies = owner.layout.bodies if isinstance(owner, ir.Pipeline) and owner.layout else {}
    return {member: loop for loop, body in bodies.items() for member in body}


def _place(step: str, condition: Span) -> Span:
    """Where the id is written, or the whole condition if escapes disguise it."""
    found = re.search(rf"""(?<=["'.]){re.escape(step)}(?![\w/\[])""", condition.text)
    return condition.source.span(condition.start + found.start(), condition.start + found.end()) if found else condition
