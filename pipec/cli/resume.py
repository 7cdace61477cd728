"""`pipec resume`."""

import time
from typing import Annotated

import typer

from pipec.api.carrying import id_and_graph, request_for, resume_run
from pipec.cli import options
from pipec.cli.console import command_console
from pipec.cli.following import conclude, copy_files, progress
from pipec.cli.run_flags import RunFlags, given_flags, with_run_flags

app = typer.Typer()


@app.command()
@with_run_flags
def resume(
    *,
    run: options.RunId,
    step: Annotated[bool, typer.Option("--step", help="Run one step, and leave the run waiting.")] = False,
    confirmed: options.Confirmed = False,
    flags: RunFlags,
    output_dir: options.OutputDir = None,
    as_json: options.Json = False,
) -> None:
    """Continue an interrupted, cancelled or waiting run."""
    with command_console(as_json) as console:
        console.reserve_output()
        run_id, graph = id_and_graph(run)
        began = time.monotonic()
        with progress(console, graph) as host:
            request = request_for(given_flags(flags), confirmed, one_step=step, host=host)
            finished = resume_run(run_id, request)
        seconds = time.monotonic() - began
        copy_files(console, graph, finished, output_dir)
        conclude(console, graph, finished, seconds, paused=step)
