"""`pipec check`."""

from typing import Annotated

import typer

from pipec.cli import options
from pipec.cli.checking import Format, run_check
from pipec.filesystem import UNNAMED

app = typer.Typer()


@app.command()
def check(
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="PATH...", help="Sources, graphs, folders, or - for standard input. By default `.`"),
    ] = None,
    format: Annotated[Format, typer.Option(help="How to print the diagnostics.")] = Format.TEXT,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    fix: Annotated[bool, typer.Option("--fix", help="First apply the fixes that cannot change the meaning.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Check again after each change, until Ctrl-C.")] = False,
    stdin_filename: options.StdinFilename = UNNAMED,
) -> None:
    """Report the mistakes in sources and graphs. Nothing runs."""
    run_check(paths or [], format, strict, fix, watch, stdin_filename)
