"""`pipec list`."""

import typer

from pipec.api.interfaces import list_pipelines
from pipec.cli import options
from pipec.cli.console import command_console
from pipec.render.listing import listing_lines

app = typer.Typer()


@app.command("list")
def list_file(file: options.File, as_json: options.Json = False) -> None:
    """Show a file's pipelines, with their inputs and outputs."""
    with command_console(as_json) as console:
        found = list_pipelines(file)
        console.show(
            {"pipelines": found}, listing_lines(found, console.out.paint), otherwise=f"{file} has no pipeline."
        )
