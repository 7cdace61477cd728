"""`pipec schema`."""

import typer

from pipec.cli import options
from pipec.cli.console import command_console
from pipec_model.graph.schema import schema_text

app = typer.Typer()


@app.command()
def schema(output: options.Output = None) -> None:
    """Print the JSON Schema of a graph."""
    with command_console() as console:
        console.result(schema_text(), output)
