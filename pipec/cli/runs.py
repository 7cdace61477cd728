"""`pipec runs`, and those of its commands that only read."""

import io
from typing import Annotated

import typer
from msgspec import json
from msgspec.structs import asdict

from pipec.api import history
from pipec.api.failures import failures_of
from pipec.cli import options, report, runs_cleanup
from pipec.cli.console import command_console
from pipec.cli.outcome import show_failures
from pipec.project import Project
from pipec.render.failures import MOST_FAILURES_SHOWN
from pipec.render.logs import log_json, log_text
from pipec.render.next_steps import advice_lines
from pipec.render.runs import ask_lines, reply_command, run_list_lines
from pipec.render.step_tree import run_lines, step_lines
from pipec.render.text import harmless, path_text, table

runs = typer.Typer(no_args_is_help=True, help="List past and live runs, and show their status and logs.")
runs.add_typer(runs_cleanup.commands)
runs.add_typer(report.commands)
app = typer.Typer()
app.add_typer(runs, name="runs")


@runs.command("list")
def list_runs(
    pipeline: options.RunsOf = None,
    status: Annotated[
        str | None, typer.Option("--status", metavar="STATUS", help="Only those that are, say, failed.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only those that started since a time, or within one such as 7d.")
    ] = None,
    limit: Annotated[int | None, typer.Option(metavar="N", min=0, help="Only the newest N.")] = None,
    as_json: options.Json = False,
) -> None:
    """List the runs, newest first."""
    with command_console(as_json) as console:
        project = Project.at()
        found = history.list_runs(project, pipeline, status, since, limit)
        lines = run_list_lines(found, console.out.paint) if found else ()
        console.show(
            {"runs": found}, lines, otherwise=f"No {'such ' if status or since else ''}runs in {project.home}."
        )


@runs.command()
def show(
    run: options.RunId = "last",
    step: options.StepId = None,
    pipeline: options.RunsOf = None,
    as_json: options.Json = False,
) -> None:
    """Show a run's steps, or one step's arguments and result."""
    with command_console(as_json) as console:
        project = Project.at()
        run = history.run_id_of(project, run, pipeline)
        if as_json and console.out.file.isatty():
            console.out.json(history.show_run(project, run, step))
        elif as_json:
            for piece in history.run_as_json(project, run, step):
                console.out.write(piece.decode())
            console.out.write("\n")
        elif step is None:
            outline = history.outline_of(project, run)
            console.out.lines(run_lines(outline, history.graph_of(project, run), console.out.paint))
            if outline.run.error:
                show_failures(console.out, failures_of(project, run, MOST_FAILURES_SHOWN)[0])
            if outline.run.status == "interrupted":
                left = "so nothing is running"
                if history.has_live_jobs(project, run):
                    left = "but its batch jobs go on, unless `pipec stop` cancels them"
                advice = advice_lines(outline.run, (), False, console.out.paint)
                console.out.lines(["", f"Its process died, {left}.", *advice])
        else:
            console.out.lines(
                step_lines(history.outline_of(project, run, step), history.graph_of(project, run), console.out.paint)
            )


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
        project = Project.at()
        out = console.out
        as_it_is = not as_json and not out.file.isatty()
        errors = "surrogateescape" if as_it_is else "backslashreplace"
        if isinstance(out.file, io.TextIOWrapper):
            out.file.reconfigure(errors=errors)
        run = history.run_id_of(project, run, pipeline)
        pieces = history.logs_of(project, run, step, all_tries=all_tries, follow=follow, errors=errors)
        if not as_json:
            texts = log_text(pieces, step, out.paint, tries=all_tries or follow, escape=not as_it_is)
        else:
            texts = (f"{json.encode(piece).decode()}\n" for piece in pieces) if follow else log_json(pieces)
        text = None
        write = out.document if as_json else out.write
        for text in texts:
            write(text)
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
        project = Project.at()
        found = history.files_of(project, history.run_id_of(project, run, pipeline), step)
        console.show(
            {"files": [{"step": maker, "path": str(path)} for maker, path in found]},
            table([harmless(maker), path_text(path)] for maker, path in found),
            otherwise="No files.",
        )


@runs.command()
def asks(
    run: options.AnyRun = None,
    step: options.StepId = None,
    pipeline: options.RunsOf = None,
    as_json: options.Json = False,
) -> None:
    """List what waits for an answer or a signal, and how to reply."""
    with command_console(as_json) as console:
        found = history.questions_of(Project.at(), run, step, pipeline)
        console.show(
            {"asks": [asdict(each) | {"command": reply_command(each)} for each in found]},
            (line for each in found for line in ask_lines(each, console.out.paint)),
            otherwise="Nothing waits for an answer or a signal.",
        )
