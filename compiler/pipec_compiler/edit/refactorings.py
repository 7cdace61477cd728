"""The operations that can be done to a selection of text. Each is offered only if its result has no new fault."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pipec_compiler.edit.draft import Draft, fresh, tried
from pipec_compiler.edit.extract import new_fault
from pipec_compiler.edit.operations import Extract, Operation, Unwrap, perform
from pipec_compiler.edit.rename import Refused
from pipec_compiler.workspace import Workspace
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Edit, Fix, has_errors
from pipec_grammar.edits.bodies import Body
from pipec_grammar.edits.text import holds
from pipec_grammar.expression import Node as Statement


def refactorings(workspace: Workspace, path: Path, start: int, end: int) -> list[Fix]:
    """What can be done with the text between two offsets."""
    for name, pipeline in workspace.module(path).pipelines.items():
        span = pipeline.written.span
        if span.start <= end and start < span.end and pipeline.wiring and not has_errors(workspace.check(path)):
            return list(_offers(Draft(workspace, path, name), start, end))
    return []


def _offers(draft: Draft, start: int, end: int) -> Iterator[Fix]:
    selected, body = _selection(draft, start, end)
    with suppress(Refused):
        if isinstance(body.owner, syntax.Parallel):
            yield _fix("Unwrap `parallel`", draft, Unwrap(draft.rewrite.bodies.index(body)))
        elif selected:
            draft.rewrite.wrap(selected, "parallel")
            edits = draft.rewrite.edits()
            yield _without_faults("Wrap in `parallel`", draft, edits, tried(draft.workspace, draft.path, edits))
    callee = fresh("Extracted", draft.taken_names())
    for names in _nodes_in(draft, selected):
        with suppress(Refused):
            yield _fix(f"Extract into pipeline `{callee}`", draft, Extract(list(names), callee))
            return


def _selection(draft: Draft, start: int, end: int) -> tuple[Sequence[Statement], Body]:
    """The neighbours that the selection touches, and the innermost body that holds them. A cursor selects none."""
    body, last = draft.body(0), max(end, start + 1)
    while True:
        touched = [each for each in body.statements if each.span.start < last and start < each.span.end]
        inner = (each for each in draft.rewrite.bodies if len(touched) == 1 and each.holder is touched[0])
        for each in inner:
            if isinstance(each.owner, syntax.Parallel) or (each.span.start <= start and end <= each.span.end):
                body = each
                break
        else:
            return touched if start < end else [], body


def _nodes_in(draft: Draft, selected: Sequence[Statement]) -> list[tuple[str, ...]]:
    """All the nodes that are named; and then those that no other statement names."""
    inside = {
        name: [any(holds(each.span, mention.span) for each in selected) for mention in draft.mentions(name)]
        for name in draft.shape.members
    }
    choices = (tuple(name for name in inside if rule(inside[name])) for rule in (any, all))
    return [names for names in dict.fromkeys(choices) if names]


def _fix(title: str, draft: Draft, operation: Operation) -> Fix:
    performed = perform(draft.workspace, draft.path, draft.pipeline.name, operation)
    return _without_faults(title, draft, performed.edits, performed.workspace)


def _without_faults(title: str, draft: Draft, edits: list[Edit], trial: Workspace) -> Fix:
    if fault := new_fault(draft.workspace.check(draft.path), trial.check(draft.path)):
        raise Refused(fault.message)
    return Fix(title, tuple(sorted(edits, key=lambda edit: (edit.span.start, edit.span.end))))
