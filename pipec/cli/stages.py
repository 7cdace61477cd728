"""`pipec stages`."""

import typer

from pipec.api.listing import list_stages
from pipec.cli import options
from pipec.cli.console import command_console
from pipec.render.listing import listing_lines

app = typer.Typer()


@app.command()
def stages(as_json: options.Json = False) -> None:
    """Show the built-in and installed stages, with their inputs, outputs and documentation."""
    with command_console(as_json) as console:
        # A package may print as it is imported.
        console.reserve_output()
        found = list_stages()
        if as_json:
            console.out.json({"stages": found})
        else:
            console.out.lines(listing_lines(found, console.out.paint))
