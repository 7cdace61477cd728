"""`pipec runs report`."""

import typer

from pipec.cli import options
from pipec.cli.console import command_console
from pipec.project import Project

commands = typer.Typer()


@commands.command()
def report(run: options.RunId = "last", output: options.Output = None, pipeline: options.RunsOf = None) -> None:
    """Write a run's picture, timeline and values as one HTML page."""
    # The other `runs` commands need neither the compiler nor templates.
    from pipec.api.report import report_of
    from pipec.render.pictures.report import as_report

    with command_console() as console:
        console.result(as_report(report_of(Project.at(), run, pipeline)), output)
