"""The mentions that only a test has: its mocks, and the steps that it looks at."""

import re
from collections.abc import Iterator

from pipec_compiler import ir
from pipec_compiler.ide import symbols
from pipec_compiler.ide.expression_references import in_expression, in_result, spelled
from pipec_compiler.ide.scopes import Scopes
from pipec_compiler.ide.symbols import Mention, Symbol
from pipec_compiler.ir.members import members_of, with_callees
from pipec_grammar import syntax
from pipec_grammar.expression import Binary, Expression, Index, Literal, Name, Select
from pipec_grammar.source import Span
from pipec_model.values.cel.paths import parts_of

_PART = re.compile(r"""(?P<name>[^"'/\[\]]+)(?:\[[^\]]*\])?""")


def mockable(subject: ir.Named | None, scopes: Scopes) -> dict[str, tuple[Symbol, ir.Task]]:
    """What a `mock` can name: the tasks that a run reaches, and their uses with an `as`."""
    found: dict[str, tuple[Symbol, ir.Task]] = {}
    for callee in with_callees(subject) if isinstance(subject, ir.Pipeline | ir.Task) else ():
        for name, task in members_of(callee).items():
            if isinstance(task, ir.Task):
                made = callee.nodes.get(name) if isinstance(callee, ir.Pipeline) else None
                if isinstance(made, ir.Use) and made.definition:
                    used = task.callee if isinstance(task, ir.PipelineCall) else task
                    found.setdefault(made.definition.text, (symbols.declared(used), task))
                if symbol := _step(callee, name, scopes):
                    found.setdefault(name, (symbol, task))
    return found


def in_mock(mock: syntax.Mock, pipeline: ir.Named | None, scopes: Scopes) -> Iterator[Mention]:
    named, found = scopes.module.names.get(mock.task.text), mockable(pipeline, scopes).get(mock.task.text)
    # The file's own name for a task comes first, unless it is a node's.
    if isinstance(named, ir.Task) and not (found and found[0].span != found[1].span):
        found = symbols.declared(named), named
    if found is None:
        return
    symbol, task = found
    yield Mention(mock.task.span, symbol)
    yield from in_expression(mock.returns, scopes.of_mock(task), scopes)
    yield from in_expression(mock.when, scopes.of_mock(task), scopes)
    # With a `return`, the mock gives what that reads, and not the task's outputs.
    giver = task if task.returns is None else task.action.callee if isinstance(task.action, ir.Call) else None
    if mock.returns and giver:
        yield from in_result(mock.returns, symbols.named_outputs(giver))


def in_expectation(node: Expression, pipeline: ir.Named | None, scopes: Scopes) -> Iterator[Mention]:
    """The nodes in step ids, and the ports that are read from those steps."""
    match node:
        case Binary(_, "==" | "!=", Select(_, Name(_, "error"), Name(_, "step")), Literal(span, str())):
            yield from _in_step_id(span, pipeline, scopes)
        case (
            Select(_, Select(_, step, Name(_, field)), Name(span, name))
            | Index(_, Select(_, step, Name(_, field)), Literal(span, str(name)))
            | Binary(_, "==" | "!=", Select(_, step, Name(_, field)), Literal(span, str(name)))
        ) if field in ("arguments", "result", "port"):
            path = list(follow(step_id.text, pipeline)) if (step_id := _step_id(step)) else []
            if path and (member := members_of(path[-1][0]).get(path[-1][1]["name"])):
                ports = symbols.parameters(member) if field == "arguments" else symbols.named_outputs(member)
                if name in ports and isinstance(node, Binary) == (field == "port"):
                    yield spelled(span, ports[name])
    if step_id := _step_id(node):
        yield from _in_step_id(step_id, pipeline, scopes)
    for part in parts_of(node):
        yield from in_expectation(part, pipeline, scopes)


def follow(step_id: str, owner: ir.Named | None) -> Iterator[tuple[ir.Task | ir.Pipeline, re.Match[str]]]:
    """Each `name` in an id, with the pipeline or task to which it belongs, on the way through loops and calls."""
    for part in _PART.finditer(step_id):
        if isinstance(owner, ir.Task | ir.Pipeline):
            yield owner, part
            member = members_of(owner).get(part["name"])
            if isinstance(member, ir.Task) and isinstance(member.action, ir.Call):
                owner = member.action.callee


def _step_id(node: Expression) -> Span | None:
    match node:
        case Index(_, Name(_, "steps"), Literal(span, str())) | Select(_, Name(_, "steps"), Name(span)):
            return span
    return None


def _in_step_id(step_id: Span, subject: ir.Named | None, scopes: Scopes) -> Iterator[Mention]:
    for owner, part in follow(step_id.text, subject):
        if symbol := _step(owner, part["name"], scopes):
            yield Mention(step_id.source.span(*(step_id.start + at for at in part.span("name"))), symbol)


def _step(owner: ir.Task | ir.Pipeline, name: str, scopes: Scopes) -> Symbol | None:
    if isinstance(owner, ir.Pipeline):
        return scopes.of_pipeline(owner).node(name)
    return symbols.declared(owner) if name == owner.name else None
