"""The typer application that reads a command line."""

from collections.abc import Iterable
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from pipec.cli import COMMANDS, GROUPS


def command_of(names: Iterable[str]) -> Any:
    """`pipec`, with these commands."""
    app = typer.Typer(
        cls=_GroupedCommands,
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_options)
    for name in names:
        app.add_typer(import_module(f"{__package__}.{name}").app)
    return typer.main.get_command(app)


class _GroupedCommands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for heading, names in GROUPS.items():
            with formatter.section(heading):
                rows = [(name.ljust(width), self.commands[name]) for name in names if name in self.commands]
                formatter.write_dl([(name, command.get_short_help_str(formatter.width)) for name, command in rows])


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"pipec {version('pipec')}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Check, build and run .pipe pipelines."""
