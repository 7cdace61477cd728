"""`pipec check`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from pipec.api.compiling import check_files, find_files
from pipec.api.diagnostics import published
from pipec.cli.console import EXIT_FAILED, command_console
from pipec.project import Loader, read_bounded
from pipec.render.diagnostics import closing_count
from pipec.render.text import counted, harmless

app = typer.Typer()


class Format(StrEnum):
    TEXT = "text"
    CONCISE = "concise"
    JSON = "json"


@app.command()
def check(
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="PATH", help="Sources, graphs, folders, or - for standard input. By default `.`"),
    ] = None,
    format: Annotated[Format, typer.Option(help="How to print the diagnostics.")] = Format.TEXT,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    stdin_filename: Annotated[
        str, typer.Option(metavar="PATH", help="The file that standard input stands for.")
    ] = "<stdin>",
) -> None:
    """Report the mistakes in sources and graphs, without running anything."""
    with command_console(as_json=format is Format.JSON) as console:
        paths = paths or ["."]
        unsaved = {Path(stdin_filename): read_bounded(sys.stdin.buffer)} if "-" in paths else {}
        files = find_files(Path(stdin_filename if path == "-" else path) for path in paths)
        diagnostics = check_files(files, Loader(unsaved))
        match format:
            case Format.TEXT:
                console.out.diagnostics(diagnostics)
                console.out.line(f"Checked {counted(len(files), 'file')}: {closing_count(diagnostics)}.")
            case Format.CONCISE:
                console.out.lines(harmless(str(published(found))) for found in diagnostics)
            case Format.JSON:
                console.out.json({"diagnostics": [published(found) for found in diagnostics]})
        failing = ("error", "warning") if strict else ("error",)
        if any(found.severity in failing for found in diagnostics):
            raise typer.Exit(EXIT_FAILED)
