"""`pipec message`."""

from typing import Annotated

import typer

from pipec.api.triggers import send_message
from pipec.cli import options
from pipec.cli.console import command_console
from pipec.cli.firings import Data, read_data, report
from pipec.project import Project

app = typer.Typer()


@app.command()
def message(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The name that an `on message` gives.")],
    data: Data = None,
    as_json: options.Json = False,
) -> None:
    """Send a message to the triggers that are being served."""
    with command_console(as_json) as console:
        report(console, send_message(Project.at(), name, read_data(data)))
