"""`pipec resume`."""

from typing import Annotated

import typer

from pipec.api.history import id_and_graph
from pipec.api.resume import resume_run
from pipec.cli import options
from pipec.cli.console import command_console
from pipec.cli.progress import follow
from pipec.cli.run_flags import OutputFlags, RunFlags, with_run_flags
from pipec.project import Project

app = typer.Typer()


@app.command()
@with_run_flags
def resume(
    *,
    run: options.RunId,
    step: Annotated[bool, typer.Option("--step", help="Run one step, and leave the run waiting.")] = False,
    confirmed: options.Confirmed = False,
    profile: options.Profile = None,
    flags: RunFlags,
    output_flags: OutputFlags,
    as_json: options.Json = False,
) -> None:
    """Continue an interrupted, cancelled or waiting run."""
    with command_console(as_json) as console:
        project = Project.at(profile=profile)
        console.reserve_output()
        run_id, graph = id_and_graph(project, run)
        follow(
            project,
            console,
            graph,
            lambda host: resume_run(project, run_id, flags, confirmed, step, host),
            output_flags,
            paused=step,
        )
