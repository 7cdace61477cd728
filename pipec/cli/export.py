"""`pipec export`."""

from pathlib import Path
from typing import Annotated

import typer

from pipec.archive.pack import export_archive
from pipec.archive.summary import summary_of
from pipec.cli import options
from pipec.cli.console import command_console
from pipec.project import Project
from pipec.render.archives import amount, package_warnings
from pipec.render.text import harmless

app = typer.Typer()


@app.command()
def export(
    file: options.File,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="ZIP", readable=False, help="The file to write.")],
    include: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", readable=False, help="Also pack this data file or folder. May be repeated."),
    ] = None,
    with_state: Annotated[bool, typer.Option("--with-state", help="Also pack stored persistent variables.")] = False,
    as_json: options.Json = False,
) -> None:
    """Pack a source or graph, and all it needs, as one archive."""
    with command_console(as_json) as console:
        manifest, diagnostics = export_archive(Project.at(), file, output, include or (), with_state)
        summary = summary_of(manifest)
        console.warnings(diagnostics)
        if as_json:
            console.out.json(summary)
        else:
            console.err.lines([*package_warnings(summary), harmless(f"Exported {amount(summary)} to {output}.")])
