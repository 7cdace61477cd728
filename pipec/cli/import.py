"""`pipec import`."""

from pathlib import Path
from typing import Annotated

import typer
from msgspec import structs

from pipec.archive.summary import summary_of
from pipec.archive.unpack import import_archive
from pipec.cli import options
from pipec.cli.console import command_console
from pipec.project import Project
from pipec.render.archives import amount, package_warnings
from pipec.render.text import harmless

app = typer.Typer()


@app.command("import")
def import_into(
    path: options.Archive,
    folder: Annotated[Path, typer.Argument(metavar="DIR", readable=False, help="The folder, made if need be.")],
    as_json: options.Json = False,
) -> None:
    """Unpack an archive. It writes all or nothing, replaces no other file, and runs nothing."""
    with command_console(as_json) as console:
        manifest, written = import_archive(Project.at(), path, folder)
        summary = summary_of(manifest)
        if as_json:
            console.out.json(structs.asdict(summary) | {"written": written})
        else:
            closing = harmless(f"Imported {amount(summary)}; the entry is {folder / summary.entry}.")
            console.err.lines([*package_warnings(summary), closing])
