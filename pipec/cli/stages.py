"""`pipec stages`."""

import typer

from pipec.api.interfaces import list_stages
from pipec.cli import options
from pipec.cli.console import command_console
from pipec.render.listing import listing_lines

app = typer.Typer()


@app.command()
def stages(as_json: options.Json = False) -> None:
    """Show the stages, with their inputs and outputs."""
    with command_console(as_json) as console:
        # A package may print as it is imported.
        console.reserve_output()
        found = list_stages()
        console.show({"stages": found}, listing_lines(found, console.out.paint))
