"""`pipec triggers`."""

from pathlib import Path

import typer

from pipec.api.triggers import is_served, list_triggers, switch_triggers
from pipec.cli import options
from pipec.cli.console import command_console
from pipec.project import Project
from pipec.render.triggers import switch_line, trigger_lines

triggers = typer.Typer(no_args_is_help=True, help="List a file's triggers, or switch them on or off.")
app = typer.Typer()
app.add_typer(triggers, name="triggers")


@triggers.command("list")
def list_all(file: options.File, as_json: options.Json = False) -> None:
    """List a file's triggers, with their queues and next ticks."""
    with command_console(as_json) as console:
        project = Project.at()
        found = list_triggers(project, file)
        lines = [*trigger_lines(found.triggers), switch_line(found)] if found.triggers else ()
        console.show(found, lines, otherwise="No triggers.")
        if found.triggers and found.on and not as_json and not is_served(project):
            console.err.line("No server is running here, and nothing fires without `pipec serve`.")


@triggers.command()
def on(file: options.File, as_json: options.Json = False) -> None:
    """Let a file's triggers fire again."""
    _switch(file, True, as_json)


@triggers.command()
def off(file: options.File, as_json: options.Json = False) -> None:
    """Keep a file's triggers from firing. Their runs go on, and queued events wait."""
    _switch(file, False, as_json)


def _switch(file: Path, on: bool, as_json: bool) -> None:
    with command_console(as_json) as console:
        switched = switch_triggers(Project.at(), file, on)
        if as_json:
            console.out.json(switched)
        else:
            console.err.line(switch_line(switched))
