"""`pipec run`."""

import gc
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace

from pipec.api.compile import compile_file
from pipec.api.inputs import prepare_inputs, read_inputs
from pipec.api.outputs import check_pruning
from pipec.api.run import dry_run, start
from pipec.cli import options
from pipec.cli.console import command_console
from pipec.cli.progress import follow
from pipec.cli.run_flags import OutputFlags, RunFlags, with_run_flags
from pipec.filesystem import DASH, UNNAMED, Loader, invalid, read_piped, refuse_replacing
from pipec.project import Project
from pipec.render.dry_run import dry_run_lines
from pipec_runtime.dry_run.selection import Choice

app = typer.Typer()


@app.command(context_settings={"allow_extra_args": True})
@with_run_flags
def run(
    *,
    context: typer.Context,
    file: options.FileOrDash,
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
    is_dry: Annotated[bool, typer.Option("--dry-run", "-n", help="Only say which steps would run, and why.")] = False,
    stdin_filename: options.StdinFilename = UNNAMED,
    profile: options.Profile = None,
    flags: RunFlags,
    output_flags: OutputFlags,
    as_json: options.Json = False,
) -> None:
    """Run a pipeline, and print its result."""
    with command_console(as_json) as console:
        project = Project.at(profile=profile)
        if context.args:
            raise invalid(f"`{context.args[0]}` is an argument too many; each input needs its own `-i NAME=VALUE`")
        refuse_replacing([output_flags.output], [file, inputs_file])
        check_pruning(output_flags.prune, output_flags.output_dir, bool(until or only))
        console.reserve_output()
        if file != DASH:
            compiled = compile_file(file, pipeline)
        elif any(str(each).endswith("/dev/stdin") for each in (inputs_file, *(assignments or ()))):
            raise invalid("standard input holds the pipeline, so it cannot hold an input too")
        else:
            name, piped = read_piped(stdin_filename)
            # With no file, a resume has nothing to compare the run's graph with.
            compiled = replace(compile_file(name, pipeline, Loader(piped)), file=None)
        # What the compiler made stays until the process ends, so it need not be searched for garbage, even then.
        gc.freeze()
        console.warnings(compiled.diagnostics)
        given = read_inputs(compiled.graph, assignments or (), inputs_file, console.err.warning)
        inputs = prepare_inputs(project, compiled.graph, given, console.err.warning)
        chosen = project.options(**flags)
        choice = Choice(reuse=reuse, until=until or (), only=only or ())
        if is_dry:
            found = dry_run(project, compiled, inputs, chosen, choice)
            console.show(found, dry_run_lines(found, console.out.paint))
        else:
            follow(
                project,
                console,
                compiled.graph,
                lambda host: start(project, compiled, inputs, chosen, host, choice),
                output_flags,
            )
