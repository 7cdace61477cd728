"""`pipec stop`."""

from typing import Annotated

import typer

from pipec.api.history import id_and_graph
from pipec.api.resume import stop_run
from pipec.cli import options
from pipec.cli.console import EXIT_FAILED, command_console
from pipec.cli.outcome import report
from pipec.cli.progress import progress
from pipec.project import Project

app = typer.Typer()


@app.command()
def stop(
    run: options.RunId,
    step: Annotated[
        str | None, typer.Option(metavar="ID", help="Stop only this step, loop or call; other branches go on.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Stop a run, and let its `always` tasks clean up."""
    with command_console(as_json) as console:
        project = Project.at()
        console.reserve_output()
        run_id, graph = id_and_graph(project, run)
        with progress(project, console, graph, prompts=False) as host:
            stopped = stop_run(project, run_id, step, host=host)
        target = next((each for each in stopped.steps if each.id == step), stopped)
        has_stopped = target.status not in ("running", "waiting")
        if not has_stopped:
            console.err.line("The stop is recorded, but has not taken full effect yet.")
        report(project, console, graph, stopped, None)
        if as_json:
            console.out.json(stopped)
        raise typer.Exit(0 if has_stopped else EXIT_FAILED)
