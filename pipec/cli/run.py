"""`pipec run`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from pipec.api.compiling import compile_file
from pipec.api.inputs import read_inputs
from pipec.api.running import run_options, start
from pipec.cli import options
from pipec.cli.console import command_console
from pipec.cli.following import conclude, copy_files, progress
from pipec.cli.run_flags import RunFlags, with_run_flags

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
    flags: RunFlags,
    output_dir: options.OutputDir = None,
    as_json: options.Json = False,
) -> None:
    """Run a pipeline, and print its result."""
    with command_console(as_json) as console:
        console.reserve_output()
        compiled = compile_file(file, pipeline)
        console.warnings(compiled.diagnostics)
        inputs = read_inputs(compiled.graph, assignments or (), inputs_file)
        chosen = run_options(**flags)
        began = time.monotonic()
        with progress(console, compiled.graph) as observer:
            finished = start(compiled, inputs, chosen, observer)
        seconds = time.monotonic() - began
        copy_files(console, compiled.graph, finished, output_dir)
        conclude(console, compiled.graph, finished, seconds)
