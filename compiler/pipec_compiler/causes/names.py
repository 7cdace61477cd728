"""One message for each unknown name, however often it is used."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from pipec_compiler.causes.missing import NearbySources
from pipec_compiler.topology.cycles import MOST_LABELS
from pipec_compiler.topology.references import UNKNOWN_NODE
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Diagnostic, Edit, Fix, Label, most_severe
from pipec_grammar.expression import Name
from pipec_model.values.types import UNKNOWN_TYPE


def joined_by_name(diagnostics: Sequence[Diagnostic], tree: syntax.File, nearby: NearbySources) -> list[Diagnostic]:
    by_name: defaultdict[str, list[Diagnostic]] = defaultdict(list)
    for each in dict.fromkeys(diagnostics):
        if each.unknown:
            by_name[each.unknown.name].append(each)
    found = [each for each in diagnostics if not each.unknown]
    declarations = _Declarations(tree)
    blamed = {each.span for each in diagnostics if each.severity == "error"}
    for name, uses in by_name.items():
        uses.sort(key=lambda use: (use.span.source is not tree.source, use.span.start))
        declared = declarations.unused(near for use in uses if use.unknown for near in use.unknown.near)
        if declared and declared.span in blamed:
            # As after `import Wrods`: correcting that name declares this one.
            continue
        if declared and not nearby.declaring(uses[0]):
            found.append(_either_side(name, uses, declared, declarations))
        else:
            found += _once(uses, tree)
    return found


class _Declarations:
    def __init__(self, tree: syntax.File) -> None:
        self._tree = tree

    def spellings(self, name: str) -> int:
        """Scripts, tests and comments count too, since they show which spelling the author means."""
        return self._words[name]

    def unused(self, names: Iterable[str]) -> Name | None:
        """The first of these that is declared, and is written nowhere else."""
        return next((self._names[each] for each in names if self._words[each] == 1 and each in self._names), None)

    @cached_property
    def _words(self) -> Counter[str]:
        return Counter(re.findall(r"\w+", self._tree.source.text))

    @cached_property
    def _names(self) -> dict[str, Name]:
        return {name.text: name for each in self._tree.declarations for name in _declared_names(each)}


def _declared_names(written: syntax.Declaration) -> Iterator[Name]:
    if isinstance(written, syntax.Import):
        yield from (each.alias or each.name for each in written.names)
    elif not isinstance(written, syntax.Trigger | syntax.Test | syntax.Broken):
        yield written.name
        yield from (each.name for each in syntax.fields_of(written))
    if isinstance(written, syntax.Switch):
        yield from (each.name for each in written.cases)
    for statement in syntax.walk(written.body) if isinstance(written, syntax.Pipeline) else ():
        if isinstance(statement, syntax.Let | syntax.For):
            yield statement.name if isinstance(statement, syntax.Let) else statement.variable
        if isinstance(statement, syntax.Use | syntax.For) and statement.alias:
            yield statement.alias


def _either_side(name: str, uses: list[Diagnostic], declared: Name, declarations: _Declarations) -> Diagnostic:
    """The spelling that the file has more often is taken to be right. In a tie, that is the declaration's."""
    renaming = Fix(f"Rename `{declared.text}` to `{name}`", (Edit(declared.span, name),))
    changing = _changing(uses, declared.text)
    if len(uses) == 1 and declarations.spellings(name) <= 1:
        related = (*uses[0].related, Label(declared.span, f"`{declared.text}` is declared here"))
        fix, *others = (*changing, renaming)
        help = f"did you mean `{declared.text}`?" if changing else uses[0].help
        return replace(uses[0], help=help, related=related, fix=fix, other_fixes=tuple(others))
    return replace(
        most_severe(uses),
        span=declared.span,
        message=f"this is declared as `{declared.text}`, but used as `{name}`",
        help=f"rename it to `{name}`, or write `{declared.text}` where it is used",
        related=tuple(Label(use.span, f"used as `{name}`") for use in uses[:MOST_LABELS]),
        fix=renaming,
        other_fixes=changing,
    )


def _changing(uses: list[Diagnostic], meant: str) -> tuple[Fix, ...]:
    """The fix that corrects every use, unless escapes disguise one."""
    spans = [use.unknown.span for use in uses if use.unknown and use.unknown.span.text == use.unknown.name]
    edits = tuple(Edit(span, meant) for span in dict.fromkeys(spans))
    return (Fix(f"Change to `{meant}`", edits),) if len(spans) == len(uses) else ()


def _once(uses: list[Diagnostic], tree: syntax.File) -> Iterator[Diagnostic]:
    """A task or a type belongs to the whole file. Other names in two declarations are two mistakes."""
    starts = [each.span.start for each in tree.declarations]
    alike: defaultdict[object, list[Diagnostic]] = defaultdict(list)
    for use in uses:
        is_global = use.code in (UNKNOWN_NODE, UNKNOWN_TYPE) or use.span.source is not tree.source
        alike[use.message, use.help, is_global or bisect_right(starts, use.span.start)].append(use)
    for first, *others in alike.values():
        related = (*first.related, *(Label(use.span, "also used here") for use in others[:MOST_LABELS]))
        edits = tuple(dict.fromkeys(edit for use in (first, *others) if use.fix for edit in use.fix.edits))
        yield replace(first, related=related, fix=first.fix and replace(first.fix, edits=edits))
