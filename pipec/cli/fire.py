"""`pipec fire`."""

from typing import Annotated

import typer

from pipec.api import triggers
from pipec.cli import options
from pipec.cli.console import command_console
from pipec.cli.firings import Data, read_data, report
from pipec.project import Project

app = typer.Typer()


@app.command()
def fire(
    file: options.File,
    pipeline: Annotated[str, typer.Argument(metavar="PIPELINE", help="The pipeline that the trigger runs.")],
    data: Data = None,
    line: Annotated[int | None, typer.Option(metavar="N", help="The trigger's line, if it is not the first.")] = None,
    as_json: options.Json = False,
) -> None:
    """Fire a served trigger by hand."""
    with command_console(as_json) as console:
        report(console, triggers.fire(Project.at(), file, pipeline, read_data(data), line=line))
