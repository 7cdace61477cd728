"""`pipec inspect`."""

import typer

from pipec.archive.read import open_archive
from pipec.archive.summary import summary_of
from pipec.cli import options
from pipec.cli.console import command_console
from pipec.render.archives import contents_lines, package_warnings

app = typer.Typer()


@app.command()
def inspect(path: options.Archive, as_json: options.Json = False) -> None:
    """Check an archive, and show what it holds and needs. Nothing in it runs."""
    with command_console(as_json) as console:
        with open_archive(path) as archive:
            summary = summary_of(archive.manifest)
        if as_json:
            console.out.json(summary)
        else:
            console.out.lines(contents_lines(summary))
            console.err.lines(package_warnings(summary))
