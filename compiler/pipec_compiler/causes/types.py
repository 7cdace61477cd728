"""Guesses at a declared type that is not the one meant.

A message about types quotes them, as in "expected `Int`, but this is `Text`". So where a declaration near the message
has one of the quoted types, each of the others is tried in its place.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import permutations

from msgspec import Struct
from msgspec.structs import replace

from pipec_compiler import ir
from pipec_compiler.causes.trials import Guess
from pipec_compiler.topology.cycles import MOST_LABELS
from pipec_compiler.topology.edge_types import CHANNEL_MISMATCH, TYPE_MISMATCH
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Diagnostic, Edit, Fix, Label, most_severe
from pipec_grammar.edits.text import edited, holds
from pipec_grammar.source import Span
from pipec_model.values.types import GENERIC_TYPES, HIDEABLE_TYPES, PLAIN_TYPES

_QUOTED = re.compile(r"`(?:\w+: )?((\w+)[\w<>?]*)`")


class _Declared(Struct, frozen=True):
    """A written type. `subject` says in a message what has it, and `name` is how other places speak of that."""

    type: syntax.TypeName
    subject: str
    name: str
    owner: Span


def other_types(module: ir.Module, diagnostics: list[Diagnostic]) -> Iterator[Guess]:
    names = {*PLAIN_TYPES, *HIDEABLE_TYPES, *GENERIC_TYPES, *module.types}
    quoted = {each: [found[1] for found in _QUOTED.finditer(each.message) if found[2] in names] for each in diagnostics}
    changes = {change: None for types in quoted.values() for pair in permutations(types, 2) for change in _apart(*pair)}
    # "`Text` has no field `id`" does not say what would have one.
    records = [form.format(name) for name in module.types for form in ("{}", "List<{}>")]
    changes |= {(types[0], record): None for types in quoted.values() if len(types) == 1 for record in records}
    scores: Counter[tuple[_Declared, Span, str]] = Counter()
    for declared in _declared(module.tree) if changes else ():
        for written in _with_elements(declared.type):
            about = [each for each in diagnostics if any(written.text in type for type in quoted[each])]
            score = sum(_nearness(declared, each) for each in about)
            scores.update({(declared, written, new): score for old, new in changes if old == written.text and score})
    for (declared, written, new), _ in scores.most_common():
        edit = Edit(written, new)
        yield Guess([edit], partial(_wrong_type, declared, edit))


def _apart(first: str, second: str) -> Iterator[tuple[str, str]]:
    """Two types, after the elements in which they differ: `Int` and `Text` for `List<Int>` and `List<Text>`."""
    one, other = (re.fullmatch(r"\w+<(.*)>\??", each) for each in (first, second))
    if one and other:
        yield from _apart(one[1], other[1])
    if first != second:
        yield first, second
    if one and not other:
        yield from _apart(one[1], second)


def _declared(tree: syntax.File) -> Iterator[_Declared]:
    for written in tree.declarations:
        for field in syntax.fields_of(written):
            yield _Declared(field.type, f"`{field.name.text}`", field.name.text, written.span)
        match written:
            case syntax.State(name=name, type=type):
                yield _Declared(type, f"`state.{name.text}`", name.text, written.span)
            case (
                syntax.Task(name=name, outputs=syntax.TypeName() as type)
                | syntax.Pipeline(name=name, outputs=syntax.TypeName() as type)
                | syntax.Loop(name=name, result=syntax.TypeName() as type)
            ):
                yield _Declared(type, f"the result of `{name.text}`", name.text, written.span)


def _with_elements(type: syntax.TypeName | None) -> Iterator[Span]:
    while type:
        yield type.span
        type = type.argument


def _nearness(declared: _Declared, found: Diagnostic) -> float:
    """How strongly a message points at a declared type. Above zero, since a value may have come a long way."""
    places = [found.span, *(label.span for label in found.related)]
    is_marked = any(each.source is declared.owner.source and each.line == declared.type.span.line for each in places)
    is_named = declared.name in re.findall(r"\w+", found.message + found.span.source.line(found.span.line))
    return 0.1 + is_marked + is_named + holds(declared.owner, found.span) / 2


def _wrong_type(declared: _Declared, edit: Edit, removed: list[Diagnostic]) -> Diagnostic:
    whole = declared.type.span
    meant = edited(whole, [edit])
    fix = Fix(f"Declare {declared.subject} as `{meant}`", (edit,))
    if len(removed) == 1:
        (found,) = removed
        is_shown = any(each.line == whole.line for each in (found.span, *(label.span for label in found.related)))
        label = () if is_shown else (Label(whole, f"{declared.subject} is declared as `{whole.text}` here"),)
        return replace(found, related=(*found.related, *label), fix=found.fix or fix)
    first = most_severe(sorted(removed, key=lambda each: each.code not in (TYPE_MISMATCH, CHANNEL_MISMATCH)))
    return replace(
        first,
        span=whole,
        message=f"{declared.subject} is declared as `{whole.text}`, but used as `{meant}`",
        help=f"declare it as `{meant}`, or change the places that use it",
        related=tuple(Label(each.span, each.message) for each in removed[:MOST_LABELS]),
        fix=fix,
    )
