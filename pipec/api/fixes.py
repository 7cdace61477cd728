"""Applying the fixes that cannot change a source's meaning."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from pipec.api.compile import check_files
from pipec.filesystem import Loader, is_graph_file, write_file
from pipec_compiler.check.paths import identity
from pipec_grammar.diagnostic import Diagnostic, Fix
from pipec_grammar.edits.text import edited_file


class Repair(Struct):
    """A source after its fixes, counted by title. With `held_back`, further fixes would have left more errors."""

    data: bytes
    applied: Counter[str]
    held_back: bool = False


def fix_files(files: Sequence[Path], unsaved: Mapping[Path, bytes]) -> dict[Path, Repair]:
    """Repair the files, but not others that they import. Those in `unsaved` are not written."""
    contents, repairs = dict(unsaved), dict[Path, Repair]()
    sources = {identity(path): path for path in files if not is_graph_file(path)}
    # Mending one file can bring to light the mistakes of another that imports it.
    while True:
        load = Loader(contents)
        fixable = {_file_of(found) for found in check_files(sources.values(), load) if _safe_fix(found)}
        paths = [path for file, path in sources.items() if file in fixable and path not in repairs]
        if not paths:
            return repairs
        for path in paths:
            repairs[path] = repair = _repair(path, load(path), contents)
            contents[path] = repair.data
            if repair.applied and path not in unsaved:
                write_file(path, repair.data)


def _repair(path: Path, data: bytes, others: Mapping[Path, bytes]) -> Repair:
    """Fix until nothing is left to fix, and keep the last text that has no more errors than the first."""

    def check(data: bytes) -> list[Diagnostic]:
        file = identity(path)
        return [found for found in check_files([path], Loader({**others, path: data})) if _file_of(found) == file]

    diagnostics, applied = check(data), Counter[str]()
    best, most_errors = Repair(data, Counter()), _errors(diagnostics)
    while fixes := _apart(filter(None, map(_safe_fix, diagnostics))):
        data = edited_file(data, [edit for fix in fixes for edit in fix.edits])
        applied.update(fix.title for fix in fixes)
        diagnostics = check(data)
        if _errors(diagnostics) <= most_errors:
            best = Repair(data, applied.copy())
    best.held_back = best.applied != applied
    return best


def _safe_fix(found: Diagnostic) -> Fix | None:
    """A fix that would take a comment away is left to the author."""
    fix = found.fix
    return fix if fix and fix.safe and not any("//" in edit.span.text for edit in fix.edits) else None


def _apart(fixes: Iterable[Fix]) -> list[Fix]:
    """Those that do not overlap an earlier one, in source order. The others come up again in the next round."""
    chosen: list[Fix] = []
    for fix in sorted(fixes, key=lambda fix: fix.edits[0].span.start):
        if not chosen or chosen[-1].edits[-1].span.end <= fix.edits[0].span.start:
            chosen.append(fix)
    return chosen


def _file_of(found: Diagnostic) -> Path:
    return identity(Path(found.span.source.name))


def _errors(diagnostics: Iterable[Diagnostic]) -> int:
    return sum(found.severity == "error" for found in diagnostics)
