"""What the conditions around a block show not to be null, so that `if x != null { use A(x) }` checks."""

import re

from pipec_compiler import ir
from pipec_compiler.check.nodes import blocks_around
from pipec_compiler.check.reads import Place
from pipec_grammar.expression import Binary, Call, Expression, Literal, Name, Select
from pipec_model.values.cel.paths import known_present, with_parts_replaced


def present_at(place: Place, pipeline: ir.Pipeline) -> frozenset[str]:
    """The text of each such expression."""
    if place.block is None:
        return frozenset()
    present: set[str] = set()
    # State may have changed since the test, and a loop's variable hides what the name meant outside.
    changed = {"state", place.variable or "state"}
    for block in blocks_around(place.block, pipeline):
        if isinstance(block.owner, ir.For):
            changed.add(block.owner.variable.text)
        elif isinstance(block.owner, ir.If):
            names = re.compile(rf"(?<![\w.])({'|'.join(map(re.escape, changed))})\b")
            present.update(text for text in _present_in(block) if not names.search(text))
    return frozenset(present)


def _present_in(branch: ir.Block) -> set[str]:
    """Its own condition was true, and those before it false."""
    present: set[str] = set()
    for condition in branch.owner.bindings:
        is_own = bool(condition.input and condition.input.text == branch.port)
        present |= known_present(_has_as_test(condition.value), is_own)
        if is_own:
            break
    return present


def _has_as_test(tree: Expression) -> Expression:
    match tree:
        case Call(span, None, Name(_, "has"), (Select() as field,)):
            return Binary(span, "!=", field, Literal(span, None))
    return with_parts_replaced(tree, _has_as_test)
