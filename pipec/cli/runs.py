"""`pipec runs`."""

from typing import Annotated

import typer

from pipec.api import history
from pipec.cli import options
from pipec.cli.console import command_console
from pipec.cli.following import show_failures
from pipec.render.failures import MOST_FAILURES_SHOWN
from pipec.render.outline import run_lines, step_lines
from pipec.render.runs import run_list_lines
from pipec.render.text import harmless, harmless_lines, path_text, table

runs = typer.Typer(no_args_is_help=True, help="Look at past and live runs.")
app = typer.Typer()
app.add_typer(runs, name="runs")


@runs.command("list")
def list_runs(
    pipeline: Annotated[
        str | None, typer.Option("--pipeline", "-p", metavar="NAME", help="Only this pipeline's runs.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """List the runs, newest first."""
    with command_console(as_json) as console:
        found = history.list_runs(pipeline)
        if as_json:
            console.out.json({"runs": found})
        elif found:
            console.out.lines(run_list_lines(found, console.out.paint))
        else:
            console.err.line("No runs.")


@runs.command()
def show(run: options.RunId = "last", step: options.StepId = None, as_json: options.Json = False) -> None:
    """Show a run's steps, or one step's arguments and result."""
    with command_console(as_json) as console:
        if as_json:
            console.out.json(history.show_run(run, step))
        elif step is None:
            outline = history.outline_of(run)
            console.out.lines(run_lines(outline, console.out.paint))
            if outline.run.error:
                show_failures(console.out, history.failures_of(outline.run.run_id, MOST_FAILURES_SHOWN)[0])
        else:
            console.out.lines(step_lines(history.outline_of(run, step), console.out.paint))


@runs.command()
def logs(run: options.RunId = "last", step: options.StepId = None, as_json: options.Json = False) -> None:
    """Print what a run's steps logged, and their tracebacks."""
    with command_console(as_json) as console:
        found = history.logs_of(run, step)
        if as_json:
            console.out.json({"logs": found})
            return
        if not found:
            console.err.line("Nothing was logged.")
        for log in found:
            if log.step != step or len(found) > 1:
                console.out.line(console.out.paint(f"==> {log.step}", "bold"))
            for text in filter(None, (log.text, log.traceback)):
                console.out.lines(harmless_lines(text) if console.out.file.isatty() else [text.removesuffix("\n")])


@runs.command()
def files(run: options.RunId = "last", step: options.StepId = None, as_json: options.Json = False) -> None:
    """List the files that a run's steps made."""
    with command_console(as_json) as console:
        found = history.files_of(run, step)
        if as_json:
            console.out.json({"files": [{"step": maker, "path": str(path)} for maker, path in found]})
        elif found:
            console.out.lines(table([harmless(maker), path_text(path)] for maker, path in found))
        else:
            console.err.line("No files.")
