"""`pipec triggers`."""

from pathlib import Path
from typing import Annotated

import typer

from pipec.api.triggers import RECENT_FIRINGS, clear_queues, is_served, list_triggers, switch_triggers
from pipec.cli import options
from pipec.cli.console import command_console
from pipec.project import Project
from pipec.render.text import counted, harmless
from pipec.render.triggers import history_lines, switch_line, trigger_lines

triggers = typer.Typer(
    no_args_is_help=True, help="List a file's triggers with their histories, switch them, or clear them."
)
app = typer.Typer()
app.add_typer(triggers, name="triggers")


Line = Annotated[int | None, typer.Option(metavar="N", help="Only the trigger on this line.")]


@triggers.command("list")
def list_all(
    file: options.File,
    line: Line = None,
    history: Annotated[
        int, typer.Option(metavar="N", min=0, max=10_000, help="How many of each trigger's firings to show.")
    ] = RECENT_FIRINGS,
    as_json: options.Json = False,
) -> None:
    """List a file's triggers, with their queues, next ticks and latest firings."""
    with command_console(as_json) as console:
        project = Project.at()
        found = list_triggers(project, file, line=line, most=history)
        lines = [*trigger_lines(found), switch_line(found), *history_lines(found.triggers, console.out.paint)]
        console.show(found, lines if found.triggers else (), otherwise="No triggers.")
        if found.triggers and found.on and not as_json and not is_served(project):
            console.err.line("No server is running here, and nothing fires without `pipec serve`.")


@triggers.command()
def on(file: options.File, line: Line = None, as_json: options.Json = False) -> None:
    """Let a file's triggers fire again."""
    _switch(file, True, line, as_json)


@triggers.command()
def off(file: options.File, line: Line = None, as_json: options.Json = False) -> None:
    """Keep a file's triggers from firing. Their runs go on, and queued events wait."""
    _switch(file, False, line, as_json)


@triggers.command()
def clear(file: options.File, line: Line = None, as_json: options.Json = False) -> None:
    """Drop the events that a file's triggers have queued."""
    with command_console(as_json) as console:
        cleared = clear_queues(Project.at(), file, line)
        console.show(cleared, [harmless(f"Dropped {counted(cleared.cleared, 'queued event')} of {cleared.file}.")])


def _switch(file: Path, on: bool, line: int | None, as_json: bool) -> None:
    with command_console(as_json) as console:
        switched = switch_triggers(Project.at(), file, on, line)
        if as_json:
            console.out.json(switched)
        else:
            console.err.line(switch_line(switched, line))
