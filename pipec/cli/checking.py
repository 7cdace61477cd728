"""What `pipec check` does once its flags are read. It needs no typer, which takes longer to load than a small check."""

import time
from collections.abc import Mapping, Sequence
from enum import StrEnum
from pathlib import Path

from pipec.api.compile import check_files, find_files
from pipec.api.diagnostics import published
from pipec.cli.console import EXIT_CANCELLED, EXIT_FAILED, Console, Stream, command_console
from pipec.filesystem import UNNAMED, Loader, invalid, read_piped
from pipec.render.diagnostics import closing_count, explain_hint
from pipec.render.text import counted, harmless
from pipec_grammar.diagnostic import Diagnostic
from pipec_model.errors import PipecError

_CLEAR_SCREEN = "\x1b[H\x1b[2J"


class Format(StrEnum):
    TEXT = "text"
    CONCISE = "concise"
    JSON = "json"
    SARIF = "sarif"
    GITHUB = "github"


def run_check(
    paths: Sequence[str],
    format: Format = Format.TEXT,
    strict: bool = False,
    fix: bool = False,
    watch: bool = False,
    stdin_filename: str = UNNAMED,
) -> None:
    with command_console(as_json=format is Format.JSON) as console:
        paths = paths or ["."]
        if watch:
            if "-" in paths:
                raise invalid("standard input cannot be watched; give --watch files or folders")
            _watch([Path(path) for path in paths], format, fix, console)
        piped, unsaved = read_piped(stdin_filename) if "-" in paths else (None, {})
        files = find_files(piped if piped and path == "-" else Path(path) for path in paths)
        report = console.out
        if fix:
            unsaved |= _fix(files, unsaved, console)
            if piped:
                console.out.document(unsaved[piped])
                report = console.err
        diagnostics = check_files(files, Loader(unsaved))
        _show(diagnostics, len(files), format, report)
        if format is Format.TEXT:
            console.err.lines(explain_hint(diagnostics))
        failing = ("error", "warning") if strict else ("error",)
        if any(found.severity in failing for found in diagnostics):
            raise SystemExit(EXIT_FAILED)


def _fix(files: Sequence[Path], unsaved: Mapping[Path, bytes], console: Console) -> dict[Path, bytes]:
    """Apply the safe fixes and say so. Returns the new contents."""
    from pipec.api.fixes import fix_files

    repairs = fix_files(files, unsaved)
    for path, repair in repairs.items():
        for title, count in repair.applied.items():
            console.err.line(harmless(f"Fixed {path}: {title} ({counted(count, 'place')})"))
        if repair.held_back:
            console.err.line(harmless(f"Held back fixes in {path}: it would have more errors with them"))
    return {path: repair.data for path, repair in repairs.items()}


def _watch(paths: Sequence[Path], format: Format, fix: bool, console: Console) -> None:
    from pipec.api.watch import Watch

    while not console.out.is_gone:
        watch, diagnostics = Watch(paths), []
        if console.out.is_terminal:
            console.out.write(_CLEAR_SCREEN)
        try:
            files = find_files(paths)
            if fix:
                _fix(files, {}, console)
            diagnostics = check_files(files, watch.load)
            _show(diagnostics, len(files), format, console.out)
        except PipecError as error:
            console.refusal(error)
        console.err.line(console.err.paint(f"{time.strftime('%X')} Watching for changes; Ctrl-C stops.", "dim"))
        if not console.out.is_gone:
            watch.wait(diagnostics)
    raise SystemExit(EXIT_CANCELLED)


def _show(diagnostics: Sequence[Diagnostic], file_count: int, format: Format, stream: Stream) -> None:
    match format:
        case Format.TEXT:
            stream.diagnostics(diagnostics)
            stream.line(f"Checked {counted(file_count, 'file')}: {closing_count(diagnostics)}.")
        case Format.CONCISE:
            stream.lines(harmless(str(published(found))) for found in diagnostics)
        case Format.JSON:
            stream.json({"diagnostics": [published(found) for found in diagnostics]})
        case Format.SARIF:
            from pipec.render.sarif import sarif_log

            stream.json(sarif_log([published(found) for found in diagnostics]))
        case Format.GITHUB:
            from pipec.render.github import annotation

            stream.lines(annotation(published(found)) for found in diagnostics)
