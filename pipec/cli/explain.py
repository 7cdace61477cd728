"""`pipec explain`."""

from typing import Annotated

import typer

from pipec.api.explaining import explanation_of, explanations
from pipec.cli import suggestions
from pipec.cli.console import command_console
from pipec.render.explanations import explanation_lines, index_lines

app = typer.Typer()


@app.command()
def explain(
    code: Annotated[
        str | None,
        typer.Argument(
            metavar="CODE", autocompletion=suggestions.codes, help="A code or a name. Omit it for the list."
        ),
    ] = None,
) -> None:
    """Explain a diagnostic, with a wrong and a right example."""
    with command_console() as console:
        if code is None:
            console.out.lines(index_lines(explanations(), console.out.paint))
        else:
            console.out.lines(explanation_lines(explanation_of(code), console.out.paint))
