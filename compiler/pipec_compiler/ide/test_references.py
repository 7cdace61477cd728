"""The mentions that only a test has: its mocks, and the steps that it looks at."""

import re
from collections.abc import Iterator

from pipec_compiler import ir
from pipec_compiler.ide import symbols
from pipec_compiler.ide.expression_references import in_expression, in_result, spelled
from pipec_compiler.ide.scopes import Scopes
from pipec_compiler.ide.symbols import Mention
from pipec_compiler.ir.members import members_of, with_callees
from pipec_grammar import syntax
from pipec_grammar.expression import Binary, Expression, Index, Literal, Name, Select
from pipec_grammar.source import Span
from pipec_model.values.cel.paths import parts_of


def mockable(pipeline: ir.Named | None) -> dict[str, ir.Task]:
    """The tasks that a pipeline reaches, by the names under which it does."""
    callees = with_callees(pipeline) if isinstance(pipeline, ir.Pipeline) else ()
    return {name: node for each in callees for name, node in members_of(each).items() if isinstance(node, ir.Task)}


def in_mock(mock: syntax.Mock, pipeline: ir.Named | None, scopes: Scopes) -> Iterator[Mention]:
    task = scopes.module.names.get(mock.task.text) or mockable(pipeline).get(mock.task.text)
    if not isinstance(task, ir.Task):
        return
    yield Mention(mock.task.span, symbols.declared(task))
    yield from in_expression(mock.returns, scopes.of_node(task), scopes)
    yield from in_expression(mock.when, scopes.of_node(task), scopes)
    # With a `return`, the mock gives what that reads, and not the task's outputs.
    giver = task if task.returns is None else task.action.callee if isinstance(task.action, ir.Call) else None
    if mock.returns and giver:
        yield from in_result(mock.returns, symbols.named_outputs(giver))


def in_expectation(node: Expression, pipeline: ir.Named | None) -> Iterator[Mention]:
    """The nodes in step ids, and the ports that are read from those steps."""
    match node:
        case Binary(_, "==" | "!=", Select(_, Name(_, "error"), Name(_, "step")), Literal(span, str())):
            yield from (Mention(place, symbols.declared(member)) for place, member in _path(span, pipeline))
        case (
            Select(_, Select(_, step, Name(_, field)), Name(span, name))
            | Index(_, Select(_, step, Name(_, field)), Literal(span, str(name)))
            | Binary(_, "==" | "!=", Select(_, step, Name(_, field)), Literal(span, str(name)))
        ) if field in ("arguments", "result", "port"):
            for _, member in _path(_step_id(step), pipeline)[-1:]:
                ports = symbols.parameters(member) if field == "arguments" else symbols.named_outputs(member)
                if name in ports and isinstance(node, Binary) == (field == "port"):
                    yield spelled(span, ports[name])
    yield from (Mention(place, symbols.declared(member)) for place, member in _path(_step_id(node), pipeline))
    for part in parts_of(node):
        yield from in_expectation(part, pipeline)


def _step_id(node: Expression) -> Span | None:
    match node:
        case Index(_, Name(_, "steps"), Literal(span, str())) | Select(_, Name(_, "steps"), Name(span)):
            return span
    return None


def _path(step_id: Span | None, owner: ir.Named | None) -> list[tuple[Span, ir.Definition]]:
    """Each node that an id names, on its way through loops and calls."""
    if step_id is None:
        return []
    found = []
    for word in re.compile(r"""[^"'/\[\]]+""").finditer(step_id.source.text, step_id.start, step_id.end):
        if isinstance(owner, ir.Task | ir.Pipeline) and (member := members_of(owner).get(word[0])):
            found.append((step_id.source.span(*word.span()), member))
            if isinstance(member, ir.Task) and isinstance(member.action, ir.Call):
                owner = member.action.callee
    return found
