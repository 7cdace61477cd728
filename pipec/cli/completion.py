"""`pipec completion`. Typer documents no way to print its script, so this module alone uses its undocumented ones."""

from enum import StrEnum
from typing import Annotated

import typer
from typer.completion import shell_complete

from pipec.cli import COMPLETION_VARIABLE

app = typer.Typer()


def enable_completion() -> None:
    """Typer learns the shells as it makes its own completion options, which `pipec completion` replaces."""
    typer.main.get_install_completion_arguments()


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
