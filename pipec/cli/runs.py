"""`pipec runs`, and those of its commands that only read."""

import io
from typing import Annotated

import typer
from msgspec import json
from msgspec.structs import asdict

from pipec.api import history
from pipec.cli import keeping, options, report
from pipec.cli.console import command_console
from pipec.cli.following import show_failures
from pipec.render.failures import MOST_FAILURES_SHOWN
from pipec.render.logs import log_json, log_text
from pipec.render.outline import run_lines, step_lines
from pipec.render.runs import ask_lines, reply_command, run_list_lines
from pipec.render.text import harmless, path_text, table

runs = typer.Typer(no_args_is_help=True, help="Look after past and live runs.")
runs.add_typer(keeping.commands)
runs.add_typer(report.commands)
app = typer.Typer()
app.add_typer(runs, name="runs")


@runs.command("list")
def list_runs(pipeline: options.RunsOf = None, as_json: options.Json = False) -> None:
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
def show(
    run: options.RunId = "last",
    step: options.StepId = None,
    pipeline: options.RunsOf = None,
    as_json: options.Json = False,
) -> None:
    """Show a run's steps, or one step's arguments and result."""
    with command_console(as_json) as console:
        run = history.run_id_of(run, pipeline)
        if as_json:
            console.out.json(history.show_run(run, step))
        elif step is None:
            outline = history.outline_of(run)
            console.out.lines(run_lines(outline, console.out.paint))
            if outline.run.error:
                show_failures(console.out, history.failures_of(run, MOST_FAILURES_SHOWN)[0])
        else:
            console.out.lines(step_lines(history.outline_of(run, step), console.out.paint))


@runs.command()
def logs(
    run: options.RunId = "last",
    step: options.StepId = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the run stops running.")] = False,
    all_tries: Annotated[bool, typer.Option("--all-tries", help="Include each step's earlier tries.")] = False,
    pipeline: options.RunsOf = None,
    as_json: options.Json = False,
) -> None:
    """Print what a run's steps logged, and their tracebacks."""
    with command_console(as_json) as console:
        out = console.out
        as_it_is = not as_json and not out.file.isatty()
        errors = "surrogateescape" if as_it_is else "backslashreplace"
        if isinstance(out.file, io.TextIOWrapper):
            out.file.reconfigure(errors=errors)
        run = history.run_id_of(run, pipeline)
        pieces = history.logs_of(run, step, all_tries=all_tries, follow=follow, errors=errors)
        if not as_json:
            texts = log_text(pieces, step, out.paint, tries=all_tries or follow, tame=not as_it_is)
        else:
            texts = (f"{json.encode(piece).decode()}\n" for piece in pieces) if follow else log_json(pieces)
        text = None
        for text in texts:
            out.write(text)
            if out.is_gone:
                break
        if text is None:
            console.err.line("No logs: nothing was printed, or the logs were deleted.")


@runs.command()
def files(
    run: options.RunId = "last",
    step: options.StepId = None,
    pipeline: options.RunsOf = None,
    as_json: options.Json = False,
) -> None:
    """List the files that a run's steps made."""
    with command_console(as_json) as console:
        found = history.files_of(history.run_id_of(run, pipeline), step)
        if as_json:
            console.out.json({"files": [{"step": maker, "path": str(path)} for maker, path in found]})
        elif found:
            console.out.lines(table([harmless(maker), path_text(path)] for maker, path in found))
        else:
            console.err.line("No files.")


@runs.command()
def asks(
    run: options.AnyRun = None,
    step: options.StepId = None,
    pipeline: options.RunsOf = None,
    as_json: options.Json = False,
) -> None:
    """List the open questions and the waits for signals, with the command that replies to each."""
    with command_console(as_json) as console:
        found = history.questions_of(run, step, pipeline)
        if as_json:
            console.out.json({"asks": [asdict(each) | {"command": reply_command(each)} for each in found]})
        elif found:
            console.out.lines(line for each in found for line in ask_lines(each, console.out.paint))
        else:
            console.err.line("Nothing waits for an answer or a signal.")
