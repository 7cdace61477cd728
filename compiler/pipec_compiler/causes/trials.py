"""Checks a file again with each guessed edit, to see which messages it removes."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice

from msgspec import Struct
from msgspec.structs import replace

from pipec_compiler import ir
from pipec_compiler.topology.cycles import CYCLE
from pipec_grammar.diagnostic import Diagnostic, Edit, Fix, has_errors
from pipec_grammar.edits.text import edited
from pipec_grammar.source import Source

# Each trial is a whole check, so their number is limited, and so is the text that they read together.
_MOST_TRIALS = 24
_MOST_CHARACTERS = 160_000
_LARGEST_SOURCE = 40_000

Check = Callable[[Source], list[Diagnostic]]


class Guess(Struct, frozen=True):
    """`explain` words the messages that the edits remove as one, or gives None if the guess does not explain them."""

    edits: Sequence[Edit]
    explain: Callable[[list[Diagnostic]], Diagnostic | None]


Guesser = Callable[[ir.Module, list[Diagnostic]], Iterable[Guess]]


def joined_by_trial(
    module: ir.Module, diagnostics: list[Diagnostic], guessers: Iterable[Guesser], check: Check
) -> list[Diagnostic]:
    """`diagnostics` stand for the module's own, of which some may be joined already."""
    source = module.tree.source
    if len(source.text) > _LARGEST_SOURCE:
        return diagnostics
    # One that already explains itself is a cause, and needs no guess.
    open_ = [each for each in diagnostics if not each.fix and each.severity != "info"]
    guesses = chain(_offered(diagnostics), *(islice(each(module, open_), _MOST_TRIALS // 2) for each in guessers))
    explained: list[tuple[list[Diagnostic], Diagnostic]] = []
    for guess in islice(guesses, min(_MOST_TRIALS, _MOST_CHARACTERS // (len(source.text) + 1))):
        removed = _removed(module, diagnostics, guess.edits, check)
        cause = guess.explain(removed) if removed else None
        if cause and has_errors([cause]) == has_errors(removed):
            explained.append((removed, cause))
            if len(removed) == len(diagnostics):
                break
    left, causes = dict.fromkeys(diagnostics), []
    for removed, cause in sorted(explained, key=lambda pair: -len(pair[0])):
        if all(each in left for each in removed):
            left = {each: None for each in left if each not in removed}
            causes.append(cause)
    return [*left, *causes]


def _offered(diagnostics: list[Diagnostic]) -> Iterator[Guess]:
    """What goes away with a message's own fix followed from that mistake. Of several near names, one may fit best."""
    with_fixes = (each for each in diagnostics if each.fix and each.severity != "info")
    for found in islice(with_fixes, _MOST_TRIALS // 4):
        choices = [found, *_respellings(found)]
        for each in choices if len(diagnostics) > 1 or len(choices) > 1 else ():
            yield Guess(each.fixes[0].edits, partial(_reworded, found, each))


def _respellings(found: Diagnostic) -> Iterator[Diagnostic]:
    near, edits = found.unknown.near if found.unknown else (), found.fixes[0].edits
    for name in near[1:] if near and not found.other_fixes and edits[0].text == near[0] else ():
        fix = Fix(f"Change to `{name}`", tuple(Edit(edit.span, name) for edit in edits))
        yield replace(found, help=f"did you mean `{name}`?", fix=fix)


def _reworded(found: Diagnostic, cause: Diagnostic, removed: list[Diagnostic]) -> Diagnostic | None:
    return cause if found in removed else None


def _removed(module: ir.Module, diagnostics: list[Diagnostic], edits: Sequence[Edit], check: Check) -> list[Diagnostic]:
    """The messages that the edits remove, or none if they bring a new error or a cycle."""
    source = module.tree.source
    if any(edit.span.source is not source for edit in edits):
        return []

    def place(found: Diagnostic) -> tuple[str, str, int]:
        """Where it stands after the edits."""
        start = found.span.start
        if found.span.source is source:
            start += sum(len(edit.text) - len(edit.span.text) for edit in edits if edit.span.end <= found.span.start)
        return found.code.id, found.span.source.name, start

    trial = Source(source.name, edited(source.span(0, len(source.text)), edits))
    after = check(trial)
    before = Counter(map(place, module.diagnostics))
    if Counter(place(each) for each in after if each.severity == "error" or each.code is CYCLE) - before:
        return []
    remaining = set(map(place, after))
    # A message that was joined from several stands at none of their places, and goes when they do.
    return [each for each in diagnostics if place(each) not in remaining and not _is_still_unknown(each, after)]


def _is_still_unknown(found: Diagnostic, after: list[Diagnostic]) -> bool:
    return any(found.unknown and each.unknown and each.unknown.name == found.unknown.name for each in after)
