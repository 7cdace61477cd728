"""`pipec run`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from pipec.api.compiling import compile_file
from pipec.api.inputs import read_inputs
from pipec.api.outputs import copy_outputs
from pipec.api.running import run_options, start
from pipec.cli import options
from pipec.cli.console import command_console
from pipec.cli.following import conclude, progress
from pipec.render.text import counted, path_text

app = typer.Typer()


@app.command()
def run(
    file: options.File,
    pipeline: options.Pipeline = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--input", "-i", metavar="NAME=VALUE", help="An input, read by its type. Repeat it for a list."),
    ] = None,
    inputs_file: Annotated[
        Path | None, typer.Option("--inputs", metavar="FILE", readable=False, help="Inputs in JSON, TOML or YAML.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", metavar="N", help="The most steps that work at once.")
    ] = None,
    keep_going: Annotated[
        bool, typer.Option("--keep-going", help="After a failure, let independent branches go on.")
    ] = False,
    output_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", readable=False, help="Copy the files among the outputs here.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Run a pipeline, and print its result."""
    with command_console(as_json) as console:
        console.reserve_output()
        compiled = compile_file(file, pipeline)
        console.warnings(compiled.diagnostics)
        inputs = read_inputs(compiled.graph, assignments or (), inputs_file)
        chosen = run_options(jobs=jobs, keep_going=keep_going)
        began = time.monotonic()
        with progress(console, compiled.graph.name) as watch:
            finished = start(compiled, inputs, chosen, watch)
        seconds = time.monotonic() - began
        if output_dir and (copies := copy_outputs(compiled.graph, finished, output_dir)):
            console.err.line(f"Copied {counted(len(copies), 'output')} to {path_text(output_dir)}")
        conclude(console, compiled.graph, finished, seconds)
