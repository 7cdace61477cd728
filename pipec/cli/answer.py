"""`pipec answer`."""

import time
from typing import Annotated

import typer
from msgspec import UNSET

from pipec.api.history import id_and_graph
from pipec.api.replies import leave_answer
from pipec.api.resume import carry_on
from pipec.cli import options
from pipec.cli.console import command_console
from pipec.cli.outcome import finish, report
from pipec.cli.progress import progress
from pipec.cli.run_flags import OutputFlags, with_run_flags
from pipec.filesystem import invalid
from pipec.project import Project
from pipec_runtime.runs.reply import Typed

app = typer.Typer()


@app.command()
@with_run_flags
def answer(
    *,
    run: options.RunId,
    step: Annotated[str | None, typer.Argument(metavar="STEP", help="The step that asks, if several do.")] = None,
    value: Annotated[str | None, typer.Option(metavar="V", help="The answer, read by the question's type.")] = None,
    decline: Annotated[bool, typer.Option("--decline", help="Give no answer, which fails the step.")] = False,
    output_flags: OutputFlags,
    as_json: options.Json = False,
) -> None:
    """Answer a run's question, and carry the run on."""
    with command_console(as_json) as console:
        project = Project.at()
        if decline == (value is not None):
            raise invalid("give the answer as `--value V`, or else `--decline`")
        console.reserve_output()
        run_id, graph = id_and_graph(project, run)
        leave_answer(project, run_id, step, UNSET if value is None else Typed(value), decline)
        began = time.monotonic()
        carried_here: list[str] = []
        with progress(project, console, graph, quiet=output_flags.quiet, began=carried_here.append) as host:
            carried = carry_on(project, run_id, host)
        if carried_here:
            finish(project, console, graph, carried, time.monotonic() - began, output_flags)
        unwritten = ", so no result or file is written here" if output_flags.output or output_flags.output_dir else ""
        console.err.line(f"The answer was handed to the run's own process{unwritten}.")
        report(project, console, graph, carried, None)
        if as_json:
            console.out.json(carried)
