"""`pipec run`."""

import gc
import time
from pathlib import Path
from typing import Annotated

import typer

from pipec.api.compiling import compile_file
from pipec.api.inputs import read_inputs
from pipec.api.running import dry_run, run_options, start
from pipec.cli import options
from pipec.cli.console import command_console
from pipec.cli.following import conclude, copy_files, progress
from pipec.cli.run_flags import RunFlags, with_run_flags
from pipec.render.dry_run import dry_run_lines
from pipec_runtime.reuse.partial import Choice

app = typer.Typer()


@app.command()
@with_run_flags
def run(
    *,
    file: options.File,
    pipeline: options.Pipeline = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--input", "-i", metavar="NAME=VALUE", help="An input, read by its type. Repeat it for a list."),
    ] = None,
    inputs_file: Annotated[
        Path | None, typer.Option("--inputs", metavar="FILE", readable=False, help="Inputs in JSON, TOML or YAML.")
    ] = None,
    reuse: Annotated[
        str | None, typer.Option(metavar="RUN", help="Take this run's results wherever they still hold.")
    ] = None,
    until: Annotated[
        list[str] | None, typer.Option(metavar="NODE", help="Run only this node and what it needs. May be repeated.")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="NODE", help="Run only this node, fed by --reuse or -i NODE.PORT=VALUE. May be repeated."),
    ] = None,
    is_dry: Annotated[bool, typer.Option("--dry-run", help="Only say which steps would run, and why.")] = False,
    flags: RunFlags,
    output_dir: options.OutputDir = None,
    as_json: options.Json = False,
) -> None:
    """Run a pipeline, and print its result."""
    with command_console(as_json) as console:
        console.reserve_output()
        compiled = compile_file(file, pipeline)
        # What the compiler made stays until the process ends, so it need not be searched for garbage, even then.
        gc.freeze()
        console.warnings(compiled.diagnostics)
        inputs = read_inputs(compiled.graph, assignments or (), inputs_file)
        chosen = run_options(**flags)
        choice = Choice(reuse=reuse, until=until or (), only=only or ())
        if is_dry:
            found = dry_run(compiled, inputs, chosen, choice)
            console.out.json(found) if as_json else console.out.lines(dry_run_lines(found, console.out.paint))
            return
        began = time.monotonic()
        with progress(console, compiled.graph) as host:
            finished = start(compiled, inputs, chosen, host, choice)
        seconds = time.monotonic() - began
        copy_files(console, compiled.graph, finished, output_dir)
        conclude(console, compiled.graph, finished, seconds)
