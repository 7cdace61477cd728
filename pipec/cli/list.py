"""`pipec list`."""

import typer

from pipec.api.listing import list_pipelines
from pipec.cli import options
from pipec.cli.console import command_console
from pipec.render.listing import listing_lines
from pipec.render.text import harmless

app = typer.Typer()


@app.command("list")
def list_file(file: options.File, as_json: options.Json = False) -> None:
    """Show a file's pipelines, with their inputs, outputs and documentation."""
    with command_console(as_json) as console:
        pipelines = list_pipelines(file)
        if as_json:
            console.out.json({"pipelines": pipelines})
        elif pipelines:
            console.out.lines(listing_lines(pipelines, console.out.paint))
        else:
            console.err.line(harmless(f"{file} has no pipeline."))
