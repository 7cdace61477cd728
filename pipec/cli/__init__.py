"""The `pipec` command. Each name in `COMMANDS` is a module here whose `app` holds that command."""

import io
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

COMMANDS = ("check", "build", "run", "runs")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and exit with its status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_options)
    for name in _commands_needed(arguments[0] if arguments else ""):
        app.add_typer(import_module(f"{__name__}.{name}").app)
    typer.main.get_command(app).main(arguments, prog_name="pipec")


def _commands_needed(first_argument: str) -> Sequence[str]:
    """Imports are most of a short command's time, so only help and a misspelt command load them all."""
    if first_argument == "--version":
        return ()
    return [first_argument] if first_argument in COMMANDS else COMMANDS


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"pipec {version('pipec')}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Check, build and run .pipe pipelines."""
