"""`pipec completion`."""

from enum import StrEnum
from typing import Annotated

import typer
from typer.completion import shell_complete

from pipec.cli import COMPLETION_VARIABLE, enable_completion

app = typer.Typer()


class Shell(StrEnum):
    BASH = "bash"
    ZSH = "zsh"
    FISH = "fish"


@app.command()
def completion(
    context: typer.Context, shell: Annotated[Shell, typer.Argument(metavar="SHELL", help="bash, zsh or fish.")]
) -> None:
    """Print the script that makes a shell complete pipec's commands."""
    enable_completion()
    raise typer.Exit(shell_complete(context.find_root().command, {}, "pipec", COMPLETION_VARIABLE, f"source_{shell}"))
