"""`pipec retry`."""

from typing import Annotated

import typer

from pipec.api.history import id_and_graph
from pipec.api.resume import retry_run
from pipec.cli import options
from pipec.cli.console import command_console
from pipec.cli.progress import follow
from pipec.cli.run_flags import OutputFlags, RunFlags, with_run_flags
from pipec.project import Project

app = typer.Typer()


@app.command()
@with_run_flags
def retry(
    *,
    run: options.RunId,
    first: Annotated[
        str | None, typer.Option("--from", metavar="STEP", help="Redo this step and all downstream of it.")
    ] = None,
    confirmed: options.Confirmed = False,
    profile: options.Profile = None,
    flags: RunFlags,
    output_flags: OutputFlags,
    as_json: options.Json = False,
) -> None:
    """Repeat what failed in a run, or redo a part of it."""
    with command_console(as_json) as console:
        project = Project.at(profile=profile)
        console.reserve_output()
        run_id, graph = id_and_graph(project, run)
        follow(
            project,
            console,
            graph,
            lambda host: retry_run(project, run_id, flags, confirmed, first, host),
            output_flags,
        )
