"""`pipec lsp`."""

from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def lsp(
    # Many clients pass this flag unasked.
    stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = True,
) -> None:
    """Serve an editor over standard input and output."""
    from pipec.lsp.server import serve

    raise typer.Exit(serve())
